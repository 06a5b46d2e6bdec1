//! 95% point reads and 5% writes over many users, with one replica a group: how many reads the replicas take.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Server, connect};

use crate::table::{Table, count, decimal};
use crate::timing::{Timings, median};

const CLIENTS: usize = 32;
const ONE_WRITE_IN: u32 = 20;
const LEVELS: [&str; 3] = ["fresh", "own-writes", "eventual"];
/// Longer than a proxy takes to find that it is alone.
const WARM_UP: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[group(id = "read-split")]
pub struct Settings {
    /// The length of one level's load in one round
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=100))]
    split_seconds: u64,
}

struct Sample {
    replica_share: f64,
    statements_per_second: f64,
    reads: Timings,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let length = Duration::from_secs(settings.read_split.split_seconds);
    for users in settings.sizes(&[100_000]) {
        let cluster = load(users).await;
        let title = format!("95% point reads and 5% writes, {} users, {CLIENTS} clients", count(users));
        let headings = ["Proxies", "Level", "Reads on replicas", "Statements/s", "Read p50 ms", "Read p99 ms"];
        let mut table = Table::new(title, &headings);
        compare(&mut table, &cluster, &[cluster.url()], users, settings.rounds, length).await?;
        let other = cluster.start_another_proxy().await;
        compare(&mut table, &cluster, &[cluster.url(), other.url()], users, settings.rounds, length).await?;
        table.print();
    }
    Ok(())
}

async fn load(users: u32) -> Cluster {
    eprintln!("read-split: loading {} users", count(users));
    let cluster = crate::cluster(r#"users = { key = "id" }"#).server_option("--performance-schema=ON");
    let cluster = cluster
        .server_option("--performance-schema-consumer-statements-digest=ON")
        .replicas()
        .without_proxy()
        .start()
        .await;
    let statements = |shard| {
        let rows: Vec<_> = (shard..users).step_by(Cluster::SHARDS as usize).map(|id| format!("({id}, 0)")).collect();
        let definition = "CREATE TABLE users (id BIGINT NOT NULL PRIMARY KEY, visits BIGINT NOT NULL)".to_owned();
        let insert = (!rows.is_empty()).then(|| format!("INSERT INTO users VALUES {}", rows.join(",")));
        [definition].into_iter().chain(insert).collect()
    };
    cluster.on_every_shard(statements).await;
    cluster.start_proxy().await;
    cluster
}

async fn compare(
    table: &mut Table,
    cluster: &Cluster,
    urls: &[String],
    users: u32,
    rounds: u32,
    length: Duration,
) -> Result<()> {
    let mut clients =
        try_join_all(urls.iter().cycle().take(CLIENTS).map(|url| connect(url))).await.into_diagnostic()?;
    measure(cluster, &mut clients, LEVELS[0], users, WARM_UP).await?;
    let mut samples = LEVELS.map(|_| Vec::new());
    for round in 1..=rounds {
        eprintln!("read-split: through {}, round {round} of {rounds}", urls.len());
        for (level, samples) in LEVELS.iter().zip(&mut samples) {
            samples.push(measure(cluster, &mut clients, level, users, length).await?);
        }
    }
    for (level, samples) in LEVELS.iter().zip(&samples) {
        let share = format!("{:.1}%", 100.0 * median(samples.iter().map(|sample| sample.replica_share)));
        let speed = count(median(samples.iter().map(|sample| sample.statements_per_second)) as u64);
        let [p50, p99] =
            [0.5, 0.99].map(|at| decimal(median(samples.iter().map(|sample| sample.reads.milliseconds_at(at)))));
        table.add([&urls.len(), level, &share, &speed, &p50, &p99]);
    }
    Ok(())
}

async fn measure(cluster: &Cluster, clients: &mut [Conn], level: &str, users: u32, length: Duration) -> Result<Sample> {
    let choice = format!("SET rhumb_consistency = '{level}'");
    try_join_all(clients.iter_mut().map(|client| client.query_drop(&choice))).await.into_diagnostic()?;
    cluster.catch_up().await;
    let (before, start) = (reads_by_role(cluster).await?, Instant::now());
    let tallies = try_join_all(clients.iter_mut().map(|client| browse(client, users, start + length))).await?;
    let seconds = start.elapsed().as_secs_f64();
    let after = reads_by_role(cluster).await?;
    let [on_primaries, on_replicas] = [0, 1].map(|role| (after[role] - before[role]) as f64);
    let (reads, writes): (Vec<_>, Vec<u64>) = tallies.into_iter().unzip();
    let reads: Timings = reads.into_iter().sum();
    Ok(Sample {
        replica_share: on_replicas / (on_primaries + on_replicas),
        statements_per_second: (reads.count() + writes.iter().sum::<u64>()) as f64 / seconds,
        reads,
    })
}

/// Gives the times of its reads, and the number of its writes.
async fn browse(client: &mut Conn, users: u32, end: Instant) -> Result<(Timings, u64)> {
    let (mut reads, mut writes) = (Timings::new(), 0);
    while Instant::now() < end {
        let user = fastrand::u32(..users);
        if fastrand::u32(..ONE_WRITE_IN) == 0 {
            client
                .query_drop(format!("UPDATE users SET visits = visits + 1 WHERE id = {user}"))
                .await
                .into_diagnostic()?;
            writes += 1;
        } else {
            let sql = format!("SELECT visits FROM users WHERE id = {user}");
            let visits: Option<u64> = reads.time(async { client.query_first(sql).await.into_diagnostic() }).await?;
            ensure!(visits.is_some(), "user {user} was not found");
        }
    }
    Ok((reads, writes))
}

/// On the primaries and on the replicas, as the servers themselves count.
async fn reads_by_role(cluster: &Cluster) -> Result<[u64; 2]> {
    let mut reads = [0; 2];
    for group in ["a", "b"] {
        reads[0] += lookups_by_clients(cluster.primary(group)).await?;
        reads[1] += lookups_by_clients(cluster.replica(group)).await?;
    }
    Ok(reads)
}

/// The plain status counters would take in probes and replication too.
async fn lookups_by_clients(server: &Server) -> Result<u64> {
    let sql = "SELECT CAST(IFNULL(SUM(sum_rows_sent), 0) AS UNSIGNED) FROM performance_schema.events_statements_summary_by_digest
        WHERE digest_text LIKE 'SELECT%visits%'";
    let mut connection = server.connect().await.into_diagnostic()?;
    let lookups = connection.query_first(sql).await.into_diagnostic()?;
    connection.disconnect().await.into_diagnostic()?;
    Ok(lookups.unwrap_or_default())
}
