//! The console's pages in Chromium with 1,024 shards and 3,000 triggers, and memory under ever new statements.

use std::process::Command;
use std::time::Instant;

use futures_util::future::try_join_all;
use miette::{IntoDiagnostic, Result};
use mysql_async::prelude::Queryable;
use rhumb_sdk::{Client, Job, Jobs, Launch, Schedule, Schedules, Trigger};
use rhumb_tests::{Cluster, Output, RulesFile};

use crate::process::resident_bytes;
use crate::table::{Table, count, decimal};
use crate::timing::median;

const SHARDS: u32 = 1024;
const TRIGGERS: u32 = 3000;
const DISTINCT: u32 = 1_000_000;
const CLIENTS: u32 = 8;
const PAGES: [(&str, &str); 6] = [
    ("Overview", "overview"),
    ("Statements", "statements"),
    ("Rules", "rules"),
    ("Jobs", "jobs"),
    ("A job with its triggers", "jobs?job=promotion"),
    ("A run over all shards", "jobs?job=sweep&run=once"),
];

pub async fn run(settings: &crate::Settings) -> Result<()> {
    eprintln!("console: creating {SHARDS} shards");
    let cluster = crate::cluster(crate::items::RULE).shards(SHARDS).user_option("admin = true").start().await;
    let mut client = cluster.client().await;
    client.query_drop("CREATE TABLE items (id BIGINT PRIMARY KEY)").await.into_diagnostic()?;
    add_jobs(&cluster).await.into_diagnostic()?;
    flood(&cluster).await?;
    load_pages(&cluster, settings.rounds).await;
    Ok(())
}

async fn add_jobs(cluster: &Cluster) -> Result<(), rhumb_sdk::Error> {
    let promotion = Job::once("promotion", |_| async { Ok(()) }).parameter("city", 0);
    let (sweep, client) = (Job::per_shard("sweep", |_| async { Ok(()) }), Client::new(&cluster.url())?);
    sweep.run(&client, Launch::run("once")).await?;
    let jobs = Jobs::new(cluster.url()).with(promotion).with(sweep);
    let (schedules, daily) = (Schedules::new(&client), Schedule::cron("0 0 10 * * ?")?);
    schedules.publish(&jobs).await?;
    let trigger = |city| Trigger::new(format!("city-{city:04}"), daily.clone()).parameter("city", city);
    schedules.add("promotion", (0..TRIGGERS).map(trigger)).await
}

/// Each statement has a column name, and so a fingerprint, of its own, and a key of its own.
async fn flood(cluster: &Cluster) -> Result<()> {
    let mut table =
        Table::new("Distinct statements, each with a new key".into(), &["After", "Proxy RSS MB", "/metrics ms"]);
    let mut done = 0;
    for total in [0, DISTINCT / 10, DISTINCT / 2, DISTINCT] {
        eprintln!("console: {} distinct statements", count(total));
        let send = async |first: u32| {
            let mut client = cluster.client().await;
            for number in (first..total).step_by(CLIENTS as usize) {
                client.query_drop(format!("SELECT id AS c{number} FROM items WHERE id = {number}")).await?;
            }
            client.disconnect().await
        };
        try_join_all((done..done + CLIENTS).map(send)).await.into_diagnostic()?;
        done = total;
        let began = Instant::now();
        cluster.admin_page("/metrics").await;
        let scrape = decimal(began.elapsed().as_secs_f64() * 1e3);
        table.add([&count(total), &decimal(resident_bytes(cluster.proxy_pid())? / 1e6), &scrape]);
    }
    table.print();
    Ok(())
}

async fn load_pages(cluster: &Cluster, rounds: u32) {
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/browser/timing.js"));
    node.args([RulesFile::USER, RulesFile::PASSWORD, &rounds.to_string()]).args(PAGES.map(|(_, address)| address));
    node.env("RHUMB_CONSOLE", format!("http://127.0.0.1:{}/", cluster.admin_port()));
    let report = Output::of(&mut node).await.succeeded();
    let title = format!("Pages with {} shards and {} triggers", count(SHARDS), count(TRIGGERS));
    let mut table = Table::new(title, &["Page", "Empty cache ms", "Reload ms"]);
    for (name, address) in PAGES {
        let own = || report.lines().map(|line| line.split(' ').collect::<Vec<_>>()).filter(|words| words[0] == address);
        let [cold, warm] = [1, 2].map(|at| count(median(own().filter_map(|words| words[at].parse().ok())) as u64));
        table.add([&name, &cold, &warm]);
    }
    table.print();
}
