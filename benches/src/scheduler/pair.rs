//! Two schedulers of one kind, as processes that take triggers and tell of each fire.

use std::process::Stdio;

use miette::{Context, IntoDiagnostic, Result, miette};
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Program, Server};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

const QUARTZ: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/quartz/target");

pub struct Pair {
    /// A program and its arguments.
    command: Vec<String>,
    nodes: Vec<Child>,
    sender: UnboundedSender<(u32, String)>,
    lines: UnboundedReceiver<(u32, String)>,
}

/// Times are microseconds since 1970.
pub struct Fire {
    pub pid: u32,
    pub due: i64,
    pub began: i64,
}

impl Pair {
    pub async fn rhumb(cluster: &Cluster) -> Result<Self> {
        Self::start(vec![Program::built_as("rhumb-scheduler-node").path().display().to_string(), cluster.url()]).await
    }

    /// Straight to the server that has Rhumb's job tables.
    pub async fn quartz(cluster: &Cluster, threads: u32) -> Result<Self> {
        let server = cluster.primary_of(0);
        let mut connection = server.connect().await.into_diagnostic()?;
        connection.query_drop("DROP DATABASE IF EXISTS quartz; CREATE DATABASE quartz").await.into_diagnostic()?;
        let url = format!(
            "jdbc:mariadb://127.0.0.1:{}/quartz?user={}&password={}&allowPublicKeyRetrieval=true\
             &useServerPrepStmts=true&transactionIsolation=READ-COMMITTED",
            server.port(),
            Server::USER,
            server.password()
        );
        let libraries = std::fs::read_to_string(format!("{QUARTZ}/class-path")).into_diagnostic();
        let class_path =
            format!("{}:{QUARTZ}/classes", libraries.wrap_err("scripts/bench builds Quartz's node")?.trim());
        let command = [
            "java",
            "-XX:+UseParallelGC",
            "-Duser.timezone=UTC",
            "-cp",
            &class_path,
            "Node",
            &url,
            &threads.to_string(),
        ];
        Self::start(command.map(str::to_owned).to_vec()).await
    }

    pub fn pids(&self) -> Vec<u32> {
        self.nodes.iter().filter_map(Child::id).collect()
    }

    /// Adds or replaces the triggers `prefix-0` and so on.
    pub async fn set(&mut self, prefix: &str, count: usize, cron: &str) -> Result<()> {
        let input = self.nodes[0].stdin.as_mut().ok_or_else(|| miette!("a scheduler has no input"))?;
        input.write_all(format!("{prefix}|{count}|{cron}\n").as_bytes()).await.into_diagnostic()?;
        self.next_line("ready").await.map(drop)
    }

    pub async fn next_fire(&mut self, prefix: &str) -> Result<Fire> {
        let (pid, line) = self.next_line(&format!("fired {prefix}-")).await?;
        let [_, _, due, began] = line.split(' ').collect::<Vec<_>>()[..] else { miette::bail!("cannot read {line}") };
        Ok(Fire { pid, due: due.parse().into_diagnostic()?, began: began.parse().into_diagnostic()? })
    }

    pub fn kill(&mut self, pid: u32) {
        self.nodes.retain(|node| node.id() != Some(pid));
    }

    pub async fn fill_up(&mut self) -> Result<()> {
        while self.nodes.len() < 2 {
            let mut command = Command::new(&self.command[0]);
            command.args(&self.command[1..]).arg(if self.nodes.is_empty() { "first" } else { "further" });
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
            let mut node = command.spawn().into_diagnostic()?;
            let (pid, output) = node.id().zip(node.stdout.take()).ok_or_else(|| miette!("a scheduler has ended"))?;
            let (mut lines, sender) = (BufReader::new(output).lines(), self.sender.clone());
            tokio::spawn(async move {
                while let Ok(Some(line)) = lines.next_line().await {
                    let _ = sender.send((pid, line));
                }
                let _ = sender.send((pid, String::new()));
            });
            self.nodes.push(node);
            self.next_line("ready").await?;
        }
        Ok(())
    }

    async fn start(command: Vec<String>) -> Result<Self> {
        let (sender, lines) = unbounded_channel();
        let mut pair = Self { command, nodes: Vec::new(), sender, lines };
        pair.fill_up().await.map(|()| pair)
    }

    async fn next_line(&mut self, start: &str) -> Result<(u32, String)> {
        while let Some((pid, line)) = self.lines.recv().await {
            miette::ensure!(!line.is_empty() || !self.pids().contains(&pid), "{} has ended", self.command[0]);
            if line.starts_with(start) {
                return Ok((pid, line));
            }
        }
        Err(miette!("the schedulers have ended"))
    }
}
