//! One cluster of 8 shards, in which each test takes tables of its own.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mysql_async::prelude::{FromRow, Queryable};
use rhumb_sandbox::Process;
use rhumb_sdk::{Client, Error, Job, Run, Runs, Status};
use rhumb_tests::{Cluster, Output, Program, Shared, eventually};
use tempfile::TempDir;

pub const SHARDS: u64 = 8;
const PLAIN_TABLES: usize = 80;
/// For tests that count calls: a busy machine must not cost them a lease.
pub const LONG_LEASE: Duration = Duration::from_secs(60);

pub static CLUSTER: Shared<Cluster> = Shared::new(|| Box::pin(start()));

async fn start() -> Cluster {
    let mut tables: String = (0..PLAIN_TABLES).map(|number| format!("t{number} = {{ key = \"id\" }}\n")).collect();
    tables += r#"
        split = { key = "user_id", tables = 3, unique_per_shard = ["PRIMARY"] }
        split_names = { key = "user_id", tables = 3, unique_per_shard = ["PRIMARY"] }
        [users.narrow]
        password = "narrow"
        databases = ["shop"]
        max_shards = 1
    "#;
    Cluster::builder(&tables).shards(SHARDS as u32).replicas().start().await
}

pub fn client(cluster: &Cluster) -> Client {
    Client::new(&cluster.url()).unwrap()
}

pub async fn run(cluster: &Cluster, sql: &str) {
    cluster.client().await.query_drop(sql).await.unwrap_or_else(|error| panic!("{sql:.300}: {error}"));
}

pub async fn rows<T: FromRow + Send + 'static>(cluster: &Cluster, sql: &str) -> Vec<T> {
    cluster.client().await.query(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
}

pub async fn number(cluster: &Cluster, sql: &str) -> u64 {
    rows(cluster, sql).await[0]
}

/// A new sharded table with the ids from 0, each with `n` at 0. Its name also serves as a job's.
pub async fn counters(cluster: &Cluster, count: u64) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let table = format!("t{}", NEXT.fetch_add(1, Relaxed));
    let values: Vec<_> = (0..count).map(|id| format!("({id})")).collect();
    run(cluster, &format!("CREATE TABLE {table} (id BIGINT PRIMARY KEY, n INT NOT NULL DEFAULT 0)")).await;
    run(cluster, &format!("INSERT INTO {table} (id) VALUES {}", values.join(","))).await;
    table
}

/// Each value of `n`, with how many rows have it.
pub async fn tally(cluster: &Cluster, table: &str) -> Vec<(u64, u64)> {
    rows(cluster, &format!("SELECT n, COUNT(*) FROM {table} GROUP BY n ORDER BY n")).await
}

pub fn quick(job: Job) -> Job {
    job.backoff(Duration::from_millis(1)).lease(LONG_LEASE)
}

#[track_caller]
pub fn unsuccessful(outcome: Result<Status, Error>) -> Run {
    match outcome {
        Err(Error::Unsuccessful(run)) => *run,
        other => panic!("{other:?}"),
    }
}

/// Waits until the run exists and meets `condition`.
pub async fn await_status(cluster: &Cluster, job: &str, id: &str, condition: impl Fn(&Status) -> bool) {
    let runs = Runs::new(&client(cluster));
    eventually(&format!("run {id} of {job}"), || async {
        runs.status(job, id).await.is_ok_and(|status| condition(&status))
    })
    .await;
}

/// A jobs file in a folder of its own.
pub struct JobsFile {
    pub folder: TempDir,
    pub path: String,
    workers: AtomicUsize,
}

impl JobsFile {
    pub fn new(url: &str, jobs: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("jobs.toml").display().to_string();
        std::fs::write(&path, format!("url = \"{url}\"\n{jobs}")).unwrap();
        Self { folder, path, workers: AtomicUsize::new(0) }
    }

    /// With a job of the table's name that adds 1 to each row.
    pub fn adding(url: &str, table: &str, options: &str) -> Self {
        Self::new(
            url,
            &format!(
                "[jobs.{table}]\nscan.table = '{table}'\neach = 'UPDATE {table} SET n = n + 1 WHERE id = :id'\n{options}"
            ),
        )
    }

    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The lines of a file that commands write to, in order.
    pub fn lines_of(&self, name: &str) -> Vec<String> {
        let mut lines: Vec<_> =
            std::fs::read_to_string(self.beside(name)).unwrap_or_default().lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }

    /// `line` is a command and what follows the file's name.
    pub async fn run(&self, line: &str) -> Output {
        Program::under_test().run(&self.arguments(line)).await
    }

    pub fn start(&self, line: &str) -> Process {
        self.start_with(&[], line)
    }

    pub fn start_with(&self, variables: &[&str], line: &str) -> Process {
        let program = Program::under_test().path().display().to_string();
        let arguments = [variables, &[&program], &self.arguments(line)].concat();
        Process::spawn("env", arguments, &self.beside(&format!("{}.log", self.workers.fetch_add(1, Relaxed)))).unwrap()
    }

    fn arguments<'a>(&'a self, line: &'a str) -> Vec<&'a str> {
        let mut words = line.split_whitespace();
        ["jobs", words.next().unwrap(), &self.path].into_iter().chain(words).collect()
    }
}

pub async fn exit_code(worker: &Process) -> Option<i32> {
    eventually("the worker's end", || async { worker.exit_status().unwrap().is_some() }).await;
    worker.exit_status().unwrap().unwrap().code()
}

pub async fn await_log(worker: &Process, text: &str) {
    let has_printed = || async { worker.log().contains(text).then_some(()).ok_or(()) };
    worker.wait_until_ready(has_printed).await.unwrap_or_else(|error| panic!("{text}: {error}"));
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "no {part:?} in:\n{}", text.to_string());
}
