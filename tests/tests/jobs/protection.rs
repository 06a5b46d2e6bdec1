//! Limits. They are checked as lower bounds on time, which a slow machine cannot break.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use mysql_async::prelude::Queryable;
use parking_lot::Mutex;
use rhumb_sdk::{Context, Job, Launch, Observer, Scan, ShardState};
use rhumb_tests::eventually;

use crate::external::Calls;
use crate::fixture::*;
use crate::transactional::adding;

#[derive(Default)]
struct Notes(Mutex<String>);

impl Observer for Notes {
    fn note(&self, line: &str) {
        *self.0.lock() += line;
    }
}

#[tokio::test]
async fn the_rate_holds_over_all_workers_and_runs() {
    let cluster = CLUSTER.get().await;
    let (table, client) = (counters(&cluster, 400).await, client(&cluster));
    let inside = adding(&table, |_, _| async { Ok(()) }).rate(400);
    let outside = Calls::default().job(&table, |_| async { Ok(()) }).rate(400);
    let began = Instant::now();
    let [a, b] = [Launch::run("a"), Launch::run("b")];
    tokio::try_join!(
        inside.run(&client, a.clone()),
        inside.run(&client, a),
        outside.run(&client, b.clone()),
        outside.run(&client, b)
    )
    .unwrap();
    assert!(began.elapsed() > Duration::from_millis(1900), "{:?}", began.elapsed());
}

#[tokio::test]
async fn concurrency_is_capped_in_one_worker_and_over_all() {
    let cluster = CLUSTER.get().await;
    let client = client(&cluster);
    let (busy, most) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicU32::new(0)));
    let noted = most.clone();
    let job = quick(Job::per_shard("capped", move |_: Context| {
        noted.fetch_max(busy.fetch_add(1, SeqCst) + 1, SeqCst);
        let busy = busy.clone();
        async move {
            tokio::time::sleep(Duration::from_millis(200)).await;
            busy.fetch_sub(1, SeqCst);
            Ok(())
        }
    }));
    job.clone().concurrency(3).run(&client, Launch::default()).await.unwrap();
    assert!((2..=3).contains(&most.swap(0, SeqCst)));
    let job = job.total_concurrency(2);
    futures_util::future::try_join_all((0..4).map(|_| job.run(&client, Launch::run("all")))).await.unwrap();
    assert!((1..=2).contains(&most.load(SeqCst)));
}

#[tokio::test]
async fn a_run_out_of_time_fails_and_can_be_finished_later() {
    let cluster = CLUSTER.get().await;
    let (table, client) = (counters(&cluster, 800).await, client(&cluster));
    let job = adding(&table, |_, _| async { Ok(()) });
    let hurried = job.clone().rate(50).timeout(Duration::from_millis(500));
    assert_contains(unsuccessful(hurried.run(&client, Launch::run("r")).await).error.unwrap(), "time limit of 500 ms");
    job.run(&client, Launch::run("r")).await.unwrap();
    assert_eq!(tally(&cluster, &table).await, [(1, 800)]);
}

#[tokio::test]
async fn a_lagging_replica_slows_its_group_and_serves_only_scans_that_ask_for_it() {
    let cluster = CLUSTER.exclusive().await;
    let (table, client) = (counters(&cluster, 8).await, client(&cluster));
    cluster.catch_up().await;
    cluster.replica("b").pause_replication().await.unwrap();
    run(&cluster, &format!("UPDATE {table} SET n = 1")).await;
    let lags = || async {
        client.shards().await.unwrap().iter().map(|shard| shard.lag.unwrap().as_millis() > 300).collect::<Vec<_>>()
    };
    eventually("the lag", || async { lags().await == [false, false, false, false, true, true, true, true] }).await;

    let (notes, began) = (Arc::new(Notes::default()), Instant::now());
    let job = adding(&table, |_, _| async { Ok(()) }).max_lag(Duration::from_millis(300));
    let slowed = job.run(&client, Launch::default().observer(notes.clone())).await;
    let (took, stale) = (began.elapsed(), Scan::table(&table).columns(["id"]).filter("n = 0", ()).replica());
    let on_replicas = Job::external("stale", stale, |_: u64, _| async { Ok(()) }).max_lag(Duration::ZERO);
    cluster.replica("a").catch_up_with(cluster.primary("a")).await.unwrap();
    let read = on_replicas.run(&client, Launch::default()).await;
    cluster.replica("b").resume_replication().await.unwrap();
    slowed.unwrap();
    assert!(took >= Duration::from_secs(1), "{took:?}");
    assert_contains(notes.0.lock().clone(), "a replica of group b is more than 300 ms behind");
    assert_eq!(read.unwrap().rows(), 4);
}

#[tokio::test]
async fn a_group_that_is_down_holds_up_no_other() {
    let cluster = CLUSTER.exclusive().await;
    let (table, client) = (counters(&cluster, 800).await, client(&cluster));
    let job = adding(&table, |_, _| async { Ok(()) }).lease(Duration::from_secs(3));
    cluster.primary("b").kill();
    let mending = async {
        let done = format!(
            "SELECT COUNT(*) FROM _rhumb_checkpoints WHERE job = '{table}' AND shard IN (0, 1, 2, 3) AND state = 'succeeded'"
        );
        eventually("group a", || async { cluster.client().await.query_first(&done).await.ok() == Some(Some(4)) }).await;
        cluster.primary("b").restart().await.unwrap();
    };
    let status = tokio::join!(job.run(&client, Launch::default()), mending).0.unwrap();
    cluster.catch_up().await;
    assert_eq!((status.with_state(ShardState::Succeeded).count(), tally(&cluster, &table).await), (8, vec![(1, 800)]));
}
