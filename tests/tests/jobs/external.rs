//! Handlers with effects outside the database.

use std::collections::{BTreeMap, HashSet};
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use rhumb_sdk::{Breaker, Call, Error, Job, Launch, Outcome, Scan, Stop};
use rhumb_tests::eventually;
use tokio::sync::Semaphore;

use crate::fixture::*;

/// The idempotency keys of each row's calls.
#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<BTreeMap<u64, Vec<String>>>>);

impl Calls {
    pub fn job<F>(&self, table: &str, then: impl Fn(u64) -> F + Send + Sync + 'static) -> Job
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let calls = self.clone();
        quick(Job::external(table, Scan::table(table).columns(["id"]), move |id: u64, call: Call| {
            calls.0.lock().entry(id).or_default().push(call.idempotency_key().to_owned());
            then(id)
        }))
    }

    /// The rows, the calls and the different keys.
    pub fn counts(&self) -> [usize; 3] {
        let calls = self.0.lock();
        [calls.len(), calls.values().flatten().count(), calls.values().flatten().collect::<HashSet<_>>().len()]
    }
}

#[tokio::test]
async fn thousands_are_in_flight_and_no_more_than_the_limit() {
    let cluster = CLUSTER.get().await;
    let (table, client, calls) = (counters(&cluster, 4000).await, client(&cluster), Calls::default());
    let gate = Arc::new(Semaphore::new(0));
    let waited = gate.clone();
    let job = calls.job(&table, move |_| {
        let gate = waited.clone();
        async move { Ok(gate.acquire().await.map(drop)?) }
    });
    let opening = async {
        eventually("the calls", || async { calls.counts()[1] >= 2500 }).await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        assert_eq!(calls.counts()[1], 2500);
        gate.add_permits(1);
    };
    let job = job.in_flight(2500).concurrency(8);
    assert_eq!(tokio::join!(job.run(&client, Launch::default()), opening).0.unwrap().rows(), 4000);
    assert_eq!(calls.counts(), [4000; 3]);
    job.run(&client, Launch::default()).await.unwrap();
    assert_eq!(calls.counts(), [4000, 8000, 8000], "another run has other keys");
}

#[tokio::test]
async fn a_stop_repeats_nothing_and_a_crash_repeats_with_the_same_keys() {
    let cluster = CLUSTER.get().await;
    let (table, client, calls) = (counters(&cluster, 1600).await, client(&cluster), Calls::default());
    let job = calls.job(&table, |id| async move {
        tokio::time::sleep(Duration::from_millis(id % 30)).await;
        Ok(())
    });
    let (job, stop) = (job.in_flight(20), Stop::default());
    let stopping = async {
        eventually("some calls", || async { calls.counts()[0] > 100 }).await;
        stop.request();
    };
    let stopped = tokio::join!(job.run(&client, Launch::run("r").stop(stop.clone())), stopping).0;
    assert!(matches!(stopped, Err(Error::Stopped { .. })), "{stopped:?}");
    let called = calls.counts()[1];
    await_status(&cluster, &table, "r", |status| status.rows() == called as u64).await;

    let short = job.clone().lease(Duration::from_secs(1));
    tokio::select! {
        outcome = short.run(&client, Launch::run("r")) => panic!("{outcome:?}"),
        () = eventually("more calls", || async { calls.counts()[0] > called + 300 }) => {}
    }
    assert_eq!(job.in_flight(500).run(&client, Launch::run("r")).await.unwrap().rows(), 1600);
    let [rows, all, keys] = calls.counts();
    assert!(rows == 1600 && keys == 1600 && all > 1600, "{:?}", calls.counts());
}

#[tokio::test]
async fn the_checkpoint_never_passes_a_row_that_has_failed() {
    let cluster = CLUSTER.get().await;
    let (table, client, calls) = (counters(&cluster, 800).await, client(&cluster), Calls::default());
    let job = calls.job(&table, |id| async move {
        match id {
            82 => std::future::pending().await,
            43 => panic!("a bug"),
            _ => Ok(()),
        }
    });
    let job = job.row_timeout(Duration::from_millis(100));
    let run = unsuccessful(job.run(&client, Launch::run("r")).await);
    assert_eq!(run.error.unwrap(), "2 of 8 shards, first shard 2: row id = 82: the handler took more than 100 ms");
    assert_eq!((run.rows, calls.0.lock()[&43].len()), (600 + 10 + 5, 3));
    let status = job.skip_rows(1).run(&client, Launch::run("r")).await.unwrap();
    assert_eq!((status.rows(), status.skipped(), status.shards[3].skips[0].row.as_str()), (798, 2, "id = 43"));
}

#[tokio::test]
async fn rows_wait_for_the_breaker_and_are_never_skipped_for_it() {
    let cluster = CLUSTER.get().await;
    let (table, client, calls) = (counters(&cluster, 800).await, client(&cluster), Calls::default());
    let is_down = Arc::new(AtomicBool::new(true));
    let (down, breaker) = (is_down.clone(), Breaker::new(5, Duration::from_millis(300)));
    let job = calls.job(&table, move |_| ready(if down.load(Relaxed) { Err("refused".into()) } else { Ok(()) }));
    let job = job.breaker(breaker.clone()).in_flight(10).retries(5).skip_rows(1000);
    let run = unsuccessful(job.clone().patience(Duration::from_secs(1)).run(&client, Launch::run("r")).await);
    assert_contains(run.error.unwrap(), "the circuit breaker stayed open for 1000 ms, after: refused");
    assert!(breaker.is_open() && calls.counts()[1] < 100, "{:?}", calls.counts());

    is_down.store(false, Relaxed);
    let status = job.run(&client, Launch::run("r")).await.unwrap();
    assert_eq!((status.rows(), status.skipped(), calls.counts()[2]), (800, 0, 800));
}

#[tokio::test]
async fn the_breakers_trials_use_no_retries() {
    let cluster = CLUSTER.get().await;
    let (table, calls) = (counters(&cluster, 1).await, Calls::default());
    let counted = calls.clone();
    let job = calls.job(&table, move |_| ready(if counted.counts()[1] < 8 { Err("down".into()) } else { Ok(()) }));
    let job = job.breaker(Breaker::new(2, Duration::ZERO)).retries(2).skip_rows(1);
    let status = job.run(&client(&cluster), Launch::default()).await.unwrap();
    assert_eq!((status.rows(), status.skipped(), calls.counts()[1]), (1, 0, 8));
}

#[tokio::test]
async fn the_retries_of_bad_rows_do_not_open_the_breaker() {
    let cluster = CLUSTER.get().await;
    let (table, calls) = (counters(&cluster, 80).await, Calls::default());
    let (counted, breaker) = (calls.clone(), Breaker::new(4, Duration::from_secs(600)));
    // Three rows fail, and are tried again only after all others are done.
    let job = calls.job(&table, move |id| {
        let calls = counted.clone();
        async move {
            let is_bad = |id: &u64| [0, 8, 16].contains(id);
            if is_bad(&id) && calls.0.lock()[&id].len() > 1 {
                eventually("the other rows", || async { calls.counts()[0] == 80 }).await;
            }
            if is_bad(&id) { Err("no such number".into()) } else { Ok(()) }
        }
    });
    let job = job.breaker(breaker.clone()).concurrency(8).skip_rows(3).patience(Duration::from_secs(20));
    let status = job.run(&client(&cluster), Launch::default()).await.unwrap();
    assert_eq!((status.rows(), status.skipped(), breaker.is_open()), (77, 3, false));
}
