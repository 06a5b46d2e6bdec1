//! What Linux tells of a process, and the cores that it may use.

use std::fs;
use std::process::Command;
use std::time::Duration;

use miette::{Context, IntoDiagnostic, Result, miette};
use rhumb_tests::Output;

/// The unit of times in /proc, whatever the kernel's own tick.
const TICK: Duration = Duration::from_millis(10);

/// User and system time of all threads so far.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let stat = read(pid, "stat")?;
    // The program's name comes before these, in brackets, and may hold spaces.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: Result<u32, _> = fields.skip(11).take(2).map(str::parse::<u32>).sum();
    Ok(TICK * ticks.into_diagnostic()?)
}

/// The most resident memory since the process started, in millions of bytes.
pub fn peak_megabytes(pid: u32) -> Result<f64> {
    let kibibytes: f64 = status_field(pid, "VmHWM:")?.parse().into_diagnostic()?;
    Ok(kibibytes * 1024.0 / 1e6)
}

pub fn resident_bytes(pid: u32) -> Result<f64> {
    Ok(status_field(pid, "VmRSS:")?.parse::<f64>().into_diagnostic()? * 1024.0)
}

/// Has [`peak_megabytes`] start again from what is resident now.
pub fn forget_peak(pid: u32) -> Result<()> {
    fs::write(format!("/proc/{pid}/clear_refs"), "5").into_diagnostic()
}

/// A list of cores as `taskset` takes it.
pub struct Cores(String);

impl Cores {
    pub fn all() -> Result<Self> {
        status_field(std::process::id(), "Cpus_allowed_list:").map(Self)
    }

    /// The last, since the first often handles interrupts.
    pub fn one() -> Result<Self> {
        Ok(Self(Self::all()?.0.rsplit([',', '-']).next().unwrap_or_default().to_owned()))
    }

    /// Moves every thread of a process. Threads that it starts later follow.
    pub async fn confine(&self, pid: u32) -> Result<()> {
        let mut taskset = Command::new("taskset");
        taskset.args(["--all-tasks", "--pid", "--cpu-list", &self.0, &pid.to_string()]);
        // It fails if a thread ends under it, which a server's idle ones do.
        if !Output::of(&mut taskset).await.success {
            let output = Output::of(&mut taskset).await;
            miette::ensure!(output.success, "cannot pin process {pid}: {}", output.stderr);
        }
        Ok(())
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", &self.0, program]);
        command
    }
}

fn status_field(pid: u32, name: &str) -> Result<String> {
    let status = read(pid, "status")?;
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    value.map(str::to_owned).ok_or_else(|| miette!("process {pid} has no {name}"))
}

fn read(pid: u32, file: &str) -> Result<String> {
    let path = format!("/proc/{pid}/{file}");
    fs::read_to_string(&path).into_diagnostic().wrap_err_with(|| format!("cannot read {path}"))
}
