//! How soon writes resume after a promotion, and what a frozen group does to the other one.

use std::cell::Cell;
use std::fmt;
use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use miette::{IntoDiagnostic, Result};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;
use tokio::time::sleep;

use crate::table::{Table, count, decimal};
use crate::timing::{Timings, median, within_deadline};

/// The only row on group `a`, and the only one on `b`.
const KEYS: [u32; 2] = [0, Cluster::SHARDS / 2];
const WRITERS: usize = 4;
const WRITERS_PAUSE: Duration = Duration::from_millis(5);
/// Time for the proxy to see the members in their new roles.
const REST: Duration = Duration::from_millis(500);
const BYSTANDERS: usize = 8;
/// More than a pool has connections.
const SCATTERERS: usize = 100;

#[derive(clap::Args)]
#[group(id = "fail-over")]
pub struct Settings {
    /// How long a group stays frozen in one round. The proxy gives up on it after 3
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=100))]
    frozen_seconds: u64,
}

#[derive(Clone, Copy)]
enum Cause {
    Planned,
    Kill,
    Freeze,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    eprintln!("fail-over: starting two groups of three servers");
    let cluster = crate::cluster(r#"counters = { key = "id" }"#).semi_sync_replicas().replicas_a_group(2).start().await;
    let mut client = cluster.client().await;
    let rows = format!("INSERT INTO counters VALUES ({}, 0), ({}, 0)", KEYS[0], KEYS[1]);
    for sql in ["CREATE TABLE counters (id BIGINT NOT NULL PRIMARY KEY, n BIGINT NOT NULL)", &rows] {
        client.query_drop(sql).await.into_diagnostic()?;
    }
    compare_causes(&cluster, settings.rounds).await?;
    compare_neighbours(&cluster, settings.rounds, Duration::from_secs(settings.fail_over.frozen_seconds)).await
}

async fn compare_causes(cluster: &Cluster, rounds: u32) -> Result<()> {
    let title = format!("From a promotion to the first acknowledged write, {WRITERS} writers, semi-sync");
    let mut table = Table::new(title, &["Old primary", "Median ms", "Longest ms"]);
    for cause in [Cause::Planned, Cause::Kill, Cause::Freeze] {
        let mut times = Vec::new();
        for round in 1..=rounds {
            eprintln!("fail-over: {cause}, round {round} of {rounds}");
            times.push(within_deadline(time_to_resume(cluster, cause)).await?.as_secs_f64() * 1000.0);
        }
        let longest = times.iter().copied().fold(0.0, f64::max);
        table.add([&cause, &count(median(times.into_iter()) as u64), &count(longest as u64)]);
    }
    table.print();
    Ok(())
}

/// The old primary goes while it is idle, so that it has no commit of its own and can serve in the next round. The
/// writers begin at once, and so are held or stuck on it.
async fn time_to_resume(cluster: &Cluster, cause: Cause) -> Result<Duration> {
    let (group, old) = (cluster.group("a"), cluster.primary("a"));
    let mut writers = join_all((0..WRITERS).map(|_| cluster.client())).await;
    let write = format!("UPDATE counters SET n = n + 1 WHERE id = {}", KEYS[0]);
    sleep(REST).await;
    try_join_all(writers.iter_mut().map(|writer| writer.query_drop(&write))).await.into_diagnostic()?;
    cluster.catch_up().await;
    match cause {
        Cause::Planned => old.set_read_only(true).await.into_diagnostic()?,
        Cause::Kill => old.kill(),
        Cause::Freeze => old.freeze().into_diagnostic()?,
    }
    let promotion = async {
        match cause {
            Cause::Planned => group.switch_over(cluster.replica("a")).await?,
            Cause::Kill | Cause::Freeze => drop(group.fail_over().await?),
        }
        rhumb_sandbox::Result::Ok(Instant::now())
    };
    let insist = async |writer: &mut Conn| {
        while writer.query_drop(&write).await.is_err() {
            sleep(WRITERS_PAUSE).await;
        }
        Instant::now()
    };
    let (promoted, acknowledged) = tokio::join!(promotion, join_all(writers.iter_mut().map(insist)));
    let promoted = promoted.into_diagnostic()?;
    if !old.is_running() {
        old.restart().await.into_diagnostic()?;
        group.rejoin(old).await.into_diagnostic()?;
    }
    Ok(acknowledged.into_iter().min().unwrap_or(promoted) - promoted)
}

async fn compare_neighbours(cluster: &Cluster, rounds: u32, length: Duration) -> Result<()> {
    let title = format!("Point reads and writes on group b, {BYSTANDERS} clients");
    let mut table = Table::new(title, &["Group a", "Clients that scatter", "Statements/s", "p50 ms", "p99 ms"]);
    let states = [(false, 0), (true, 0), (true, SCATTERERS)];
    let mut samples = states.map(|_| Vec::new());
    for round in 1..=rounds {
        eprintln!("fail-over: beside a frozen group, round {round} of {rounds}");
        for (&(is_frozen, scatterers), samples) in states.iter().zip(&mut samples) {
            samples.push(within_deadline(time_bystanders(cluster, is_frozen, scatterers, length)).await?);
        }
    }
    for ((is_frozen, scatterers), samples) in states.into_iter().zip(&samples) {
        let speed = median(samples.iter().map(|sample| sample.count() as f64 / length.as_secs_f64()));
        let [p50, p99] = [0.5, 0.99].map(|at| decimal(median(samples.iter().map(|sample| sample.milliseconds_at(at)))));
        table.add([&if is_frozen { "Frozen" } else { "Well" }, &scatterers, &count(speed as u64), &p50, &p99]);
    }
    table.print();
    Ok(())
}

async fn time_bystanders(cluster: &Cluster, is_frozen: bool, scatterers: usize, length: Duration) -> Result<Timings> {
    let mut clients = join_all((0..BYSTANDERS + scatterers).map(|_| cluster.client())).await;
    let (bystanders, scatterers) = clients.split_at_mut(BYSTANDERS);
    let frozen = || cluster.group("a").members().filter(|_| is_frozen);
    sleep(REST).await;
    frozen().try_for_each(|member| member.freeze()).into_diagnostic()?;
    let (end, is_over) = (Instant::now() + length, Cell::new(false));
    let scatter = async |client: &mut Conn| {
        while !is_over.get() {
            // These are meant to hang or fail. The pause keeps those that fail from taking the machine's time.
            let _ = client.query_drop("SELECT SUM(n) FROM counters").await;
            sleep(REST).await;
        }
    };
    let work = async {
        let timings = try_join_all(bystanders.iter_mut().map(|client| work_on_group_b(client, end))).await;
        is_over.set(true);
        frozen().try_for_each(|member| member.thaw()).into_diagnostic().and(timings)
    };
    Ok(tokio::join!(work, join_all(scatterers.iter_mut().map(scatter))).0?.into_iter().sum())
}

async fn work_on_group_b(client: &mut Conn, end: Instant) -> Result<Timings> {
    let (read, write) = ("SELECT n FROM counters", "UPDATE counters SET n = n + 1");
    let mut timings = Timings::new();
    for sql in [read, read, read, write].iter().cycle().take_while(|_| Instant::now() < end) {
        let sql = format!("{sql} WHERE id = {}", KEYS[1]);
        timings.time(async { client.query_drop(sql).await.into_diagnostic() }).await?;
    }
    Ok(timings)
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Planned => "Made read-only",
            Self::Kill => "Killed",
            Self::Freeze => "Frozen",
        })
    }
}
