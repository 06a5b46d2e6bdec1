//! Runs sysbench's `oltp_point_select`, and reads its report.

use miette::{Result, ensure, miette};
use rhumb_tests::Output;

use crate::process::Cores;
use crate::query::Form;

pub const CLIENTS: u32 = 32;

/// The table `sbtest1` behind one port on loopback.
#[derive(Clone)]
pub struct Sysbench {
    pub port: u16,
    pub user: &'static str,
    pub password: String,
    pub database: &'static str,
    pub rows: u32,
}

pub struct Report {
    pub queries: f64,
    pub seconds: f64,
    pub p99_milliseconds: f64,
}

impl Sysbench {
    pub async fn prepare(&self) -> Result<()> {
        self.invoke(&Cores::all()?, &["--auto-inc=off", "prepare"]).await.map(drop)
    }

    pub async fn run(&self, form: Form, seconds: u32, cores: &Cores) -> Result<Report> {
        let mode = match form {
            Form::Text => "--db-ps-mode=disable",
            Form::Prepared => "--db-ps-mode=auto",
        };
        let (clients, time) = (format!("--threads={CLIENTS}"), format!("--time={seconds}"));
        let report = self.invoke(cores, &[mode, &clients, &time, "--percentile=99", "run"]).await?;
        let figure = |label: &str| {
            let value = report.lines().find_map(|line| line.trim().strip_prefix(label)?.split_whitespace().next());
            let value = value.and_then(|value| value.trim_end_matches('s').parse::<f64>().ok());
            value.ok_or_else(|| miette!("sysbench reported no `{label}`:\n{report}"))
        };
        ensure!(figure("ignored errors:")? == 0.0, "some queries failed:\n{report}");
        let (queries, seconds) = (figure("queries:")?, figure("total time:")?);
        Ok(Report { queries, seconds, p99_milliseconds: figure("99th percentile:")? })
    }

    async fn invoke(&self, cores: &Cores, arguments: &[&str]) -> Result<String> {
        let mut command = cores.command("sysbench");
        command.args(["oltp_point_select", "--db-driver=mysql", "--mysql-host=127.0.0.1"]).args([
            format!("--mysql-port={}", self.port),
            format!("--mysql-user={}", self.user),
            format!("--mysql-password={}", self.password),
            format!("--mysql-db={}", self.database),
            format!("--table-size={}", self.rows),
        ]);
        let output = Output::of(command.args(arguments)).await;
        ensure!(output.success, "sysbench failed:\n{}{}", output.stdout, output.stderr);
        Ok(output.stdout)
    }
}
