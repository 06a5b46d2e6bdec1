//! Jobs over a table of users, with their workers in processes of their own.

pub mod faults;
pub mod messages;
pub mod sql;

use std::time::{Duration, Instant};

use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::prelude::Queryable;
use rhumb_sandbox::Process;
use rhumb_tests::Cluster;

use crate::process::peak_megabytes;
use crate::table::count;
use crate::timing::within_deadline;

const ROWS_PER_INSERT: usize = 10_000;
const POLL: Duration = Duration::from_millis(10);
/// A batch of these is one statement.
const ADD_ONE: &str = "UPDATE users SET points = points + 1 WHERE user_id = :user_id";
/// The same, as a statement that only runs row by row.
const ADD_ONE_BY_ROW: &str = "UPDATE users SET points = points + SIGN(:user_id) WHERE user_id = :user_id";

/// A cluster with users 1 to `rows`, each with no points.
async fn load(rows: u32) -> Cluster {
    eprintln!("loading {} users", count(rows));
    let cluster = crate::cluster(r#"users = { key = "user_id" }"#).without_proxy().start().await;
    let statements = |shard| {
        let ids = (shard..=rows).step_by(Cluster::SHARDS as usize).filter(|&id| id > 0);
        let tuples: Vec<_> = ids.map(|id| format!("({id},'User {id}',0)")).collect();
        let create = "CREATE TABLE users (user_id BIGINT PRIMARY KEY, name VARCHAR(40) NOT NULL, points INT NOT NULL)";
        let insert = |tuples: &[String]| format!("INSERT INTO users VALUES {}", tuples.join(","));
        [create.to_owned()].into_iter().chain(tuples.chunks(ROWS_PER_INSERT).map(insert)).collect()
    };
    cluster.on_every_shard(statements).await;
    cluster.start_proxy().await;
    cluster
}

/// Starts `rhumb jobs run` on a job `add` that runs `each` for every user. `options` are further lines of the job.
fn start_sql_worker(cluster: &Cluster, each: &str, options: &str, run: &str) -> Result<Process> {
    let path = cluster.sandbox().folder().join(format!("jobs-{}.toml", fastrand::u64(..)));
    let text = format!("url = '{}'\n[jobs.add]\nscan.table = 'users'\neach = '{each}'\n{options}", cluster.url());
    std::fs::write(&path, text).into_diagnostic()?;
    let arguments = ["jobs", "run", &path.display().to_string(), "add", "--run", run];
    Process::spawn(crate::proxy_program().path(), arguments, &path.with_extension("log")).into_diagnostic()
}

/// Waits for a worker's success. Returns the seconds that took, and its peak memory.
async fn finish(worker: &Process) -> Result<(f64, f64)> {
    let (start, mut peak) = (Instant::now(), 0.0);
    within_deadline(async {
        loop {
            // It cannot be read once the process has ended.
            peak = peak_megabytes(worker.pid()).unwrap_or(peak);
            if let Some(status) = worker.exit_status().into_diagnostic()? {
                ensure!(status.success(), "a worker has failed:\n{}", worker.log());
                return Ok((start.elapsed().as_secs_f64(), peak));
            }
            tokio::time::sleep(POLL).await;
        }
    })
    .await
}

/// Each number of points, with how many users have it.
async fn tally(cluster: &Cluster) -> Result<Vec<(u32, u32)>> {
    cluster.client().await.query("SELECT points, COUNT(*) FROM users GROUP BY points").await.into_diagnostic()
}
