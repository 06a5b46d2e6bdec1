//! A SQL job beside the loop that teams write by hand: pages of 1,000, and one autocommit UPDATE a row.

use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};
use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use super::{ADD_ONE, ADD_ONE_BY_ROW, finish, load, start_sql_worker};
use crate::table::{Table, count, decimal};
use crate::timing::{median, within_deadline};

/// A job's default concurrency.
const SHARDS_AT_ONCE: u32 = 4;
/// What goes row by row would take minutes over a large table, so it does whole shards up to about this many rows.
const SAMPLE_ROWS: u32 = 100_000;

#[derive(Clone, Copy)]
enum Contender {
    Loop { shards_at_once: u32 },
    Job { each: &'static str },
}

const CONTENDERS: [(Contender, &str); 4] = [
    (Contender::Loop { shards_at_once: 1 }, "Loop, 1 shard at a time"),
    (Contender::Loop { shards_at_once: SHARDS_AT_ONCE }, "Loop, 4 shards at a time"),
    (Contender::Job { each: ADD_ONE }, "SQL job"),
    (Contender::Job { each: ADD_ONE_BY_ROW }, "SQL job, row by row"),
];

struct Sample {
    rows: u64,
    seconds: f64,
    peak: Option<f64>,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let headings = ["Table rows", "Contender", "Rows changed", "Rows/s", "/ loop of 1", "/ loop of 4", "Peak RSS MB"];
    let mut table = Table::new("Adding 1 to every row".into(), &headings);
    for rows in settings.sizes(&[100_000, 5_000_000]) {
        let cluster = load(rows).await;
        let mut samples = CONTENDERS.map(|_| Vec::new());
        for round in 1..=settings.rounds {
            eprintln!("sql-job: round {round} of {}", settings.rounds);
            for ((contender, _), samples) in CONTENDERS.iter().zip(&mut samples) {
                let before = points(&cluster).await?;
                let (seconds, peak) = within_deadline(contender.add_one(&cluster, rows)).await?;
                samples.push(Sample { rows: points(&cluster).await? - before, seconds, peak });
            }
        }
        ensure!(samples[2].iter().all(|sample| sample.rows == u64::from(rows)), "the job did not add 1 a row");
        let speeds = samples.each_ref().map(|all| median(all.iter().map(|one| one.rows as f64 / one.seconds)));
        for (((_, name), samples), speed) in CONTENDERS.iter().zip(&samples).zip(speeds) {
            let peak = samples.iter().filter_map(|sample| sample.peak).reduce(f64::max).map(decimal);
            let (changed, ratios) = (count(samples[0].rows), [0, 1].map(|base| decimal(speed / speeds[base])));
            let (speed, peak) = (count(speed as u64), peak.unwrap_or_default());
            table.add([&count(rows), name, &changed, &speed, &ratios[0], &ratios[1], &peak]);
        }
    }
    table.print();
    Ok(())
}

impl Contender {
    /// Returns the seconds, and a worker's peak memory.
    async fn add_one(self, cluster: &Cluster, rows: u32) -> Result<(f64, Option<f64>)> {
        match self {
            Self::Loop { shards_at_once } => {
                let wanted = (Cluster::SHARDS * SAMPLE_ROWS).div_ceil(rows).next_multiple_of(SHARDS_AT_ONCE);
                // The two groups take turns, as under a job.
                let shards = (0..wanted.min(Cluster::SHARDS)).map(|turn| turn / 2 + turn % 2 * Cluster::SHARDS / 2);
                let start = Instant::now();
                let loops = stream::iter(shards).map(|shard| loop_over(cluster, shard));
                loops.buffer_unordered(shards_at_once as usize).try_collect::<()>().await.into_diagnostic()?;
                Ok((start.elapsed().as_secs_f64(), None))
            }
            Self::Job { each } => {
                let run = fastrand::u64(..).to_string();
                let worker = start_sql_worker(cluster, each, "", &run)?;
                if each == ADD_ONE || rows <= SAMPLE_ROWS {
                    return finish(&worker).await.map(|(seconds, peak)| (seconds, Some(peak)));
                }
                let runs = rhumb_sdk::Runs::new(&rhumb_sdk::Client::new(&cluster.url()).into_diagnostic()?);
                let cancelling = async {
                    while !runs.status("add", &run).await.is_ok_and(|status| status.rows() >= SAMPLE_ROWS.into()) {
                        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
                    }
                    let peak = crate::process::peak_megabytes(worker.pid())?;
                    runs.cancel("add", &run).await.into_diagnostic().map(|_| peak)
                };
                let (start, peak) = (Instant::now(), cancelling.await?);
                // A cancelled worker ends with a failure.
                let _ = finish(&worker).await;
                Ok((start.elapsed().as_secs_f64(), Some(peak)))
            }
        }
    }
}

async fn loop_over(cluster: &Cluster, shard: u32) -> mysql_async::Result<()> {
    let (mut connection, mut last) = (cluster.client_of(&format!("{}:{shard}", Cluster::DATABASE)).await, 0);
    loop {
        let page = "SELECT user_id FROM users WHERE user_id > ? ORDER BY user_id LIMIT 1000";
        let ids: Vec<u64> = connection.exec(page, (last,)).await?;
        for &id in &ids {
            connection.exec_drop("UPDATE users SET points = points + 1 WHERE user_id = ?", (id,)).await?;
        }
        match ids.last() {
            Some(&id) => last = id,
            None => return connection.disconnect().await,
        }
    }
}

async fn points(cluster: &Cluster) -> Result<u64> {
    let sum = cluster.client().await.query_first("SELECT SUM(points) FROM users").await.into_diagnostic()?;
    Ok(sum.unwrap_or_default())
}
