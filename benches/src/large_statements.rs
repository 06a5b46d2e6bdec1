//! A long IN list and a long INSERT over all shards, beside the same on one plain table.

use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use rhumb_tests::{Cluster, connect};

use crate::items;
use crate::process::{cpu_time, peak_megabytes};
use crate::table::{Table, decimal};
use crate::timing::{Timings, turns};

const KEYS: usize = 10_000;
const INSERT_BYTES: usize = 16_000_000;

#[derive(Clone, Copy)]
enum Statement {
    List,
    PreparedList,
    Insert,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let cluster = crate::cluster(items::RULE).start().await;
    items::load(&cluster).await?;
    let headings = ["Statement", "Direct ms", "Rhumb ms", "Ratio", "Proxy CPU ms", "Proxy peak RSS MB"];
    let mut table = Table::new("Large statements".into(), &headings);
    for (name, statement) in [
        ("IN list of 10,000, text", Statement::List),
        ("IN list of 10,000, prepared", Statement::PreparedList),
        ("INSERT of 16 MB", Statement::Insert),
    ] {
        eprintln!("large-statements: {name}");
        // A new process, so that the peak is this statement's alone.
        cluster.start_proxy().await;
        let ([direct, proxied], cpu) = measure(&cluster, statement, settings.rounds).await?;
        let peak = peak_megabytes(cluster.proxy_pid())?;
        table.add([
            &name,
            &decimal(direct),
            &decimal(proxied),
            &decimal(proxied / direct),
            &decimal(cpu),
            &decimal(peak),
        ]);
    }
    table.print();
    Ok(())
}

/// In milliseconds: both medians, and the proxy's mean CPU time.
async fn measure(cluster: &Cluster, statement: Statement, rounds: u32) -> Result<([f64; 2], f64)> {
    let mut sides = Vec::new();
    for url in [items::unsharded_url(cluster), cluster.url()] {
        sides.push((connect(&url).await.into_diagnostic()?, Timings::new()));
    }
    let (before, mut random) = (cpu_time(cluster.proxy_pid())?, fastrand::Rng::with_seed(1));
    for turn in turns(rounds) {
        let mut keys = random.choose_multiple(0..items::ROWS, KEYS);
        random.shuffle(&mut keys);
        let list = |members: Vec<String>| format!("SELECT id, note FROM items WHERE id IN ({})", members.join(", "));
        let sql = match statement {
            Statement::List => list(keys.iter().map(u32::to_string).collect()),
            Statement::PreparedList => list(vec!["?".to_owned(); KEYS]),
            Statement::Insert => {
                let first = (turn + 1) * 1_000_000;
                let row_bytes = items::insert(first..first + 1000).len() / 1000;
                items::insert((first..).take(INSERT_BYTES / row_bytes))
            }
        };
        for (client, timings) in &mut sides {
            timings.time(send(client, statement, &sql, &keys)).await?;
        }
    }
    let cpu = (cpu_time(cluster.proxy_pid())? - before).as_secs_f64() * 1000.0 / sides[1].1.count() as f64;
    Ok(([0, 1].map(|side| sides[side].1.median_milliseconds()), cpu))
}

async fn send(client: &mut Conn, statement: Statement, sql: &str, keys: &[u32]) -> Result<()> {
    let rows: Vec<Row> = match statement {
        Statement::Insert => return client.query_drop(sql).await.into_diagnostic(),
        Statement::List => client.query(sql).await.into_diagnostic()?,
        Statement::PreparedList => client.exec(sql, keys.to_vec()).await.into_diagnostic()?,
    };
    ensure!(rows.len() == KEYS, "{} rows came for {KEYS} keys", rows.len());
    Ok(())
}
