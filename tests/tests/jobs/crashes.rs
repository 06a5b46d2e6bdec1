//! Workers and proxies that are killed, frozen and woken.

use std::time::Duration;

use mysql_async::prelude::Queryable;
use rhumb_sandbox::Process;
use rhumb_sdk::{Launch, Runs, ShardState};
use rhumb_tests::{Cluster, eventually};
use rustix::process::Signal;

use crate::fixture::*;
use crate::transactional::adding;

/// Its one batch a shard changes its rows, and then waits inside the transaction for the row of `gate`.
fn gated(url: &str, table: &str, gate: &str) -> JobsFile {
    let each =
        format!("['UPDATE {table} SET n = n + 1 WHERE id = :id', 'SELECT * FROM {gate} WHERE id = :id FOR UPDATE']");
    JobsFile::new(url, &format!("[jobs.{table}]\nscan.table = '{table}'\neach = {each}"))
}

/// Freezes `victim` while `worker` has changed row 0 and not committed, lets another worker end the run, and wakes it.
async fn freeze_inside(cluster: &Cluster, url: &str, victim: Option<&Process>) {
    let (table, gate) = (counters(cluster, 16).await, counters(cluster, 1).await);
    let mut holder = cluster.client().await;
    holder.query_drop(format!("BEGIN; UPDATE {gate} SET n = 1 WHERE id = 0")).await.unwrap();
    let file = gated(url, &table, &gate);
    let worker = file.start(&format!("run {table} --run r"));
    let uncommitted = format!("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; SELECT n FROM {table} WHERE id = 0");
    eventually("the change", || async {
        let (mut shard, (setting, select)) = (cluster.shard(0).await, uncommitted.split_once(';').unwrap());
        shard.query_drop(setting).await.unwrap();
        shard.query_first(select).await.unwrap() == Some(1)
    })
    .await;
    let victim = victim.unwrap_or(&worker);
    victim.signal(Signal::STOP).unwrap();
    holder.query_drop("COMMIT").await.unwrap();

    let status = adding(&table, |_, _| async { Ok(()) }).run(&client(cluster), Launch::run("r")).await.unwrap();
    assert_eq!(status.shards[0].takeovers, 1);
    victim.signal(Signal::CONT).unwrap();
    assert_eq!(exit_code(&worker).await, Some(0), "{}", worker.log());
    assert_eq!(tally(cluster, &table).await, [(1, 16)]);
}

#[tokio::test]
async fn a_worker_frozen_inside_its_transaction_is_replaced_and_commits_nothing() {
    let cluster = CLUSTER.get().await;
    freeze_inside(&cluster, &cluster.url(), None).await;
}

#[tokio::test]
async fn so_is_one_whose_proxy_is_frozen() {
    let cluster = CLUSTER.get().await;
    let proxy = cluster.start_another_proxy().await;
    freeze_inside(&cluster, &proxy.url(), Some(&proxy.process())).await;
}

#[tokio::test]
async fn a_lost_lease_or_a_lost_step_rolls_the_batch_back() {
    let cluster = CLUSTER.get().await;
    for change in ["lease = 1, lease_until = UTC_TIMESTAMP()", "step = step + 1"] {
        let (table, gate) = (counters(&cluster, 1).await, counters(&cluster, 1).await);
        let mut holder = cluster.client().await;
        holder.query_drop(format!("BEGIN; UPDATE {gate} SET n = 1 WHERE id = 0")).await.unwrap();
        let file = gated(&cluster.url(), &table, &gate);
        let worker = file.start(&format!("run {table} --run r"));
        await_status(&cluster, &table, "r", |status| status.shards[0].state == ShardState::Running).await;
        run(&cluster, &format!("UPDATE _rhumb_checkpoints SET {change} WHERE job = '{table}' AND shard = 0")).await;
        holder.query_drop("COMMIT").await.unwrap();
        assert_eq!(exit_code(&worker).await, Some(0));
        assert_contains(worker.log(), "going back to its checkpoint");
        assert_eq!(tally(&cluster, &table).await, [(1, 1)]);
    }
}

#[tokio::test]
async fn the_idle_limit_ends_with_its_transaction() {
    let cluster = CLUSTER.get().await;
    let (table, proxy) = (counters(&cluster, 8).await, cluster.start_another_proxy().await);
    let mut client = proxy.client().await;
    client.query_drop(format!("START TRANSACTION WITH IDLE LIMIT 1; UPDATE {table} SET n = 5")).await.unwrap();
    run(&cluster, &format!("UPDATE {table} SET n = n + 1")).await;
    client.query_drop("COMMIT").await.unwrap_err();
    client
        .query_drop(format!("START TRANSACTION WITH IDLE LIMIT 2, READ WRITE; UPDATE {table} SET n = n + 1; COMMIT"))
        .await
        .unwrap();
    let limits: Vec<u32> = client.query(format!("SELECT @@net_write_timeout FROM {table}")).await.unwrap();
    assert_eq!((limits, tally(&cluster, &table).await), (vec![60; 8], vec![(2, 8)]));
    assert_contains(client.query_drop("START TRANSACTION WITH IDLE LIMIT 0").await.unwrap_err(), "from 1 to");
}

#[tokio::test]
async fn every_row_is_changed_once_through_kills_freezes_and_restarts() {
    const ROWS: u64 = 16_000;
    let cluster = CLUSTER.get().await;
    let (table, proxy) = (counters(&cluster, ROWS).await, cluster.start_another_proxy().await);
    let file = JobsFile::adding(&proxy.url(), &table, "rate = 2000\nbatch_rows = 20\nlease_ms = 1000\nconcurrency = 2");
    let start = || file.start(&format!("run {table} --run r"));
    let (mut workers, mut random) = ([start(), start(), start()], fastrand::Rng::with_seed(8));
    for turn in 0..9 {
        await_status(&cluster, &table, "r", |status| status.rows() >= 100 + turn * ROWS / 12).await;
        let worker = &mut workers[random.usize(..3)];
        match turn % 3 {
            0 => *worker = start(),
            1 => {
                worker.signal(Signal::STOP).unwrap();
                tokio::time::sleep(Duration::from_millis(1500)).await;
                worker.signal(Signal::CONT).unwrap();
            }
            _ => proxy.start().await,
        }
    }
    for worker in &workers {
        assert_eq!(exit_code(worker).await, Some(0), "{}", worker.log());
    }
    let status = Runs::new(&client(&cluster)).status(&table, "r").await.unwrap();
    assert!(status.shards.iter().any(|shard| shard.takeovers > 0));
    assert_eq!((status.rows(), tally(&cluster, &table).await), (ROWS, vec![(1, ROWS)]));
}
