//! Handlers whose effects commit with the checkpoint.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use mysql_async::prelude::Queryable;
use rhumb_sdk::{Client, Job, Launch, Outcome, RunState, Runs, Scan, ShardState, Timestamp, Transaction};
use rhumb_tests::eventually;

use crate::fixture::*;

/// Adds 1 to a row, and then does what `also` does.
pub fn adding<F>(table: &str, also: impl Fn(u64, Transaction) -> F + Send + Sync + 'static) -> Job
where
    F: Future<Output = Outcome> + Send + 'static,
{
    let (sql, also) = (Arc::new(format!("UPDATE {table} SET n = n + 1 WHERE id = ?")), Arc::new(also));
    quick(Job::transactional(table, Scan::table(table).columns(["id"]), move |id: u64, tx: Transaction| {
        let (sql, also) = (sql.clone(), also.clone());
        async move {
            assert_eq!(tx.execute(&sql, (id,)).await?, 1);
            also(id, tx).await
        }
    }))
}

#[tokio::test]
async fn workers_share_a_run_and_a_run_that_has_succeeded_is_left_alone() {
    let cluster = CLUSTER.get().await;
    let table = counters(&cluster, 800).await;
    let moment: Timestamp = "2026-03-01T02:00:00Z".parse().unwrap();
    let job = adding(&table, move |id, tx| async move {
        assert_eq!((u64::from(tx.shard()), tx.scheduled_at(), tx.run_id()), (id % SHARDS, moment, "march"));
        assert_eq!(tx.parameter("days").and_then(|days| days.integer()), Some(7));
        Ok(())
    });
    // This user may ask only one shard at a time.
    let narrow = Client::new(&cluster.url().replace("app:app", "narrow:narrow")).unwrap();
    let (job, launch) =
        (job.parameter("days", 30).concurrency(1), Launch::run("march").scheduled_at(moment).parameter("days", 7));
    let (first, second) = tokio::join!(job.run(&narrow, launch.clone()), job.run(&narrow, launch.clone()));
    assert_eq!((first.unwrap().rows(), second.unwrap().rows()), (800, 800));
    assert_eq!(job.run(&narrow, Launch::run("march")).await.unwrap().run.state, RunState::Succeeded);
    assert_eq!(tally(&cluster, &table).await, [(1, 800)]);
    assert_contains(
        job.run(&narrow, launch.parameter("days", 8)).await.unwrap_err(),
        "began with another value of days",
    );
}

#[tokio::test]
async fn an_error_or_a_panic_fails_its_shard_at_the_row_and_a_retry_goes_on_from_there() {
    let cluster = CLUSTER.get().await;
    let (table, client) = (counters(&cluster, 800).await, client(&cluster));
    let (is_mended, calls) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicU32::new(0)));
    let (mended, counted) = (is_mended.clone(), calls.clone());
    let job = adding(&table, move |id, _| {
        let is_bad = !mended.load(Relaxed);
        counted.fetch_add(u32::from(id == 401), Relaxed);
        async move {
            assert!(!(is_bad && id == 162), "a bug");
            if is_bad && id == 401 { Err("no such account".into()) } else { Ok(()) }
        }
    });
    let run = unsuccessful(job.run(&client, Launch::run("r")).await);
    assert_eq!(run.error.as_deref(), Some("2 of 8 shards, first shard 1: row id = 401: no such account"));
    assert_eq!(calls.load(Relaxed), 3);
    let status = Runs::new(&client).status(&table, "r").await.unwrap();
    let failed: Vec<_> = status.with_state(ShardState::Failed).map(|shard| (shard.shard, shard.rows)).collect();
    assert_eq!(failed, [(1, 50), (2, 20)]);
    assert_contains(status.shards[2].error.as_ref().unwrap(), "panicked: a bug");
    assert_eq!(tally(&cluster, &table).await, [(0, 130), (1, 670)]);

    is_mended.store(true, Relaxed);
    assert_eq!(job.run(&client, Launch::run("r")).await.unwrap().run.attempt, 2);
    assert_eq!(tally(&cluster, &table).await, [(1, 800)]);
}

#[tokio::test]
async fn bad_rows_are_skipped_only_up_to_the_limit_and_recorded() {
    let cluster = CLUSTER.get().await;
    let (table, client) = (counters(&cluster, 400).await, client(&cluster));
    let job = adding(&table, |id, tx| async move {
        if id == 5 {
            tx.skip("not today");
        }
        if [8, 16, 3, 11, 19].contains(&id) { Err("bad".into()) } else { Ok(()) }
    });
    assert_eq!(
        unsuccessful(job.clone().skip_rows(2).run(&client, Launch::run("r")).await).error.unwrap(),
        "shard 3: row id = 19: bad"
    );
    let status = job.skip_rows(3).run(&client, Launch::run("r")).await.unwrap();
    let skips: Vec<_> = status
        .shards
        .iter()
        .flat_map(|shard| &shard.skips)
        .map(|skip| format!("{}: {}", skip.row, skip.reason))
        .collect();
    assert_eq!(
        skips,
        ["id = 8: bad", "id = 16: bad", "id = 3: bad", "id = 11: bad", "id = 19: bad", "id = 5: not today"]
    );
    assert_eq!((status.rows(), tally(&cluster, &table).await), (394, vec![(0, 5), (1, 395)]));
}

#[tokio::test]
async fn a_batch_that_fails_is_narrowed_to_its_bad_row() {
    let cluster = CLUSTER.get().await;
    let (table, client) = (counters(&cluster, 800).await, client(&cluster));
    let name = table.clone();
    let job = Job::in_batches(&table, Scan::table(&table).columns(["id"]), move |ids: Vec<u64>, tx: Transaction| {
        let list: Vec<_> = ids.iter().map(u64::to_string).collect();
        let sql = format!("UPDATE {name} SET n = n + 1 WHERE id IN ({})", list.join(","));
        async move {
            tx.execute(&sql, ()).await?;
            if ids.contains(&444) { Err("bad".into()) } else { Ok(()) }
        }
    });
    let status = quick(job).skip_rows(1).run(&client, Launch::default()).await.unwrap();
    assert_eq!(
        (status.shards[4].skips[0].row.as_str(), tally(&cluster, &table).await),
        ("id = 444", vec![(0, 1), (1, 799)])
    );

    // The same for one statement that stands for a batch's.
    run(&cluster, &format!("UPDATE {table} SET n = IF(id = 555, 2147483647, 0)")).await;
    let job = Job::sql("overflow", Scan::table(&table), [format!("UPDATE {table} SET n = n + 1 WHERE id = :id")]);
    let status = quick(job).skip_rows(1).run(&client, Launch::default()).await.unwrap();
    assert_contains(&status.shards[3].skips[0].reason, "Out of range");
    assert_eq!(tally(&cluster, &table).await, [(1, 799), (2_147_483_647, 1)]);
}

#[tokio::test]
async fn a_handler_cannot_end_outlive_or_leave_its_transaction() {
    let cluster = CLUSTER.get().await;
    let (table, client) = (counters(&cluster, 8).await, client(&cluster));
    let (kept, name) = (Arc::new(parking_lot::Mutex::new(None)), table.clone());
    let keeper = kept.clone();
    let job = adding(&table, move |id, tx| {
        let elsewhere = format!("INSERT INTO {name} (id) VALUES (?)");
        *keeper.lock() = Some(tx.clone());
        async move {
            for sql in
                ["COMMIT", "/* */ begin", "SET autocommit = 1", "/*!COMMIT*/", "SELECT 1; COMMIT", "DROP TABLE t0"]
            {
                tx.execute(sql, ()).await.expect_err(sql);
            }
            assert_contains(tx.execute(&elsewhere, (id + 9,)).await.unwrap_err(), "pinned");
            if id == 1 {
                let _ = tokio::time::timeout(Duration::from_millis(50), tx.execute("SELECT SLEEP(2)", ())).await;
            }
            Ok(())
        }
    });
    let error = unsuccessful(job.retries(0).run(&client, Launch::default()).await).error.unwrap();
    assert_eq!(error, "shard 1: row id = 1: the handler dropped a statement before its answer");
    let late = kept.lock().take().unwrap();
    assert_contains(late.execute(&format!("UPDATE {table} SET n = 9"), ()).await.unwrap_err(), "has ended");
    assert_eq!(tally(&cluster, &table).await, [(0, 1), (1, 7)]);
}

#[tokio::test]
async fn a_deadlock_that_the_handler_swallows_starts_the_batch_again_without_using_a_retry() {
    let cluster = CLUSTER.get().await;
    let (table, other) = (counters(&cluster, 1).await, counters(&cluster, 800).await);
    // The larger transaction wins.
    let mut rival = cluster.client_of("shop:0").await;
    rival.query_drop(format!("BEGIN; UPDATE {other} SET n = 1")).await.unwrap();
    let (calls, sql) = (Arc::new(AtomicU32::new(0)), format!("UPDATE {other} SET n = n + 1 WHERE id = 0"));
    let counted = calls.clone();
    let job = adding(&table, move |_, tx| {
        let (counted, sql) = (counted.clone(), sql.clone());
        async move {
            counted.fetch_add(1, Relaxed);
            if tx.execute(&sql, ()).await.is_err() {
                let _ = tx.execute(&sql, ()).await;
            }
            Ok(())
        }
    });
    let crossing = async {
        eventually("the handler", || async { calls.load(Relaxed) > 0 }).await;
        rival.query_drop(format!("SELECT * FROM {table} FOR UPDATE; COMMIT")).await.unwrap();
    };
    let (job, client) = (job.retries(0), client(&cluster));
    tokio::join!(job.run(&client, Launch::default()), crossing).0.unwrap();
    assert!(calls.load(Relaxed) > 1);
    assert_eq!(
        (tally(&cluster, &table).await, number(&cluster, &format!("SELECT n FROM {other} WHERE id = 0")).await),
        (vec![(1, 1)], 2)
    );
}

#[tokio::test]
async fn a_handler_may_wait_for_longer_than_its_lease() {
    let cluster = CLUSTER.get().await;
    let table = counters(&cluster, 1).await;
    let job = adding(&table, |_, _| async {
        tokio::time::sleep(Duration::from_secs(3)).await;
        Ok(())
    });
    let job = job.lease(Duration::from_secs(2)).patience(Duration::from_secs(30));
    job.run(&client(&cluster), Launch::default()).await.unwrap();
    assert_eq!(tally(&cluster, &table).await, [(1, 1)]);
}

#[tokio::test]
async fn rows_beyond_the_last_key_at_the_start_wait_for_the_next_run() {
    let cluster = CLUSTER.get().await;
    let (table, client) = (counters(&cluster, 2000).await, client(&cluster));
    let job = quick(Job::sql(&table, Scan::table(&table), [format!("INSERT INTO {table} VALUES (:id + 8000, 1)")]));
    let (job, runs) = (job.concurrency(1), Runs::new(&client));
    let inserting = async {
        eventually("the run", || async { runs.find(&table, "r").await.unwrap().is_some() }).await;
        let late: Vec<_> = (4000..4008).map(|id| format!("({id}, 2)")).collect();
        run(&cluster, &format!("INSERT INTO {table} VALUES {}", late.join(","))).await;
    };
    tokio::join!(job.run(&client, Launch::run("r")), inserting).0.unwrap();
    assert_eq!(tally(&cluster, &table).await, [(0, 2000), (1, 2000), (2, 8)]);
}

#[tokio::test]
async fn a_sql_job_has_the_effect_of_one_statement_a_row() {
    let cluster = CLUSTER.get().await;
    let (table, client) = (counters(&cluster, 160).await, client(&cluster));
    for (each, expected) in [
        ("UPDATE $ SET n = :step WHERE id = :id AND (id < 10 OR id > 149)", vec![(0, 140), (5, 20)]),
        ("UPDATE $ SET n = n + 1 WHERE id = :id OR id = :shard", vec![(1, 152), (20, 8)]),
        ("UPDATE $ SET n = n + 1 WHERE id BETWEEN 8 AND 15 AND id = :id", vec![(0, 152), (1, 8)]),
        ("UPDATE $ SET n = :id % 2 WHERE id = :id", vec![(0, 80), (1, 80)]),
        ("UPDATE $ SET n = n + 1 WHERE id = :id - 8", vec![(0, 8), (1, 152)]),
        ("UPDATE $ SET n = n + 1 WHERE n = :n AND id < 8", vec![(0, 152), (1, 8)]),
        ("update `$` set n = year(:scheduled_at) > 2000 where `ID` = :row.id; -- done", vec![(1, 160)]),
        ("DELETE FROM $ WHERE id = :id AND n = :n AND id >= 16", vec![(0, 16)]),
    ] {
        run(&cluster, &format!("UPDATE {table} SET n = 0")).await;
        let job = quick(Job::sql(&table, Scan::table(&table), [each.replace('$', &table)])).parameter("step", 5);
        job.run(&client, Launch::default()).await.unwrap_or_else(|error| panic!("{each}: {error}"));
        assert_eq!(tally(&cluster, &table).await, expected, "{each}");
    }
}

#[tokio::test]
async fn a_job_that_cannot_work_starts_no_run() {
    let cluster = CLUSTER.get().await;
    let (table, client) = (counters(&cluster, 1).await, client(&cluster));
    run(&cluster, "CREATE TABLE keyless (n INT); CREATE TABLE planned (id INT PRIMARY KEY, scheduled_at DATE)").await;
    let all = || Scan::table(&table);
    for (scan, each, words) in [
        (Scan::table("absent"), "SELECT 1", "doesn't exist"),
        (Scan::table("keyless"), "SELECT 1", "has no primary key"),
        (all().filter("m = 1", ()), "SELECT 1", "Unknown column"),
        (all().filter("n = :days", ()), "SELECT 1", "no value for :days"),
        (all().replica(), "SELECT 1", "take `replica` off"),
        (all(), "SELECT :idd", "did you mean :id?"),
        (all(), "UPDATE absent SET n = 1", "doesn't exist"),
        (Scan::table("planned"), "SELECT :scheduled_at", "write :row.scheduled_at or :run.scheduled_at"),
    ] {
        assert_contains(Job::sql(&table, scan, [each]).run(&client, Launch::run("r")).await.unwrap_err(), words);
    }
    assert!(Runs::new(&client).history(&table, 10).await.unwrap().is_empty());
}

#[tokio::test]
async fn the_job_tables_hold_rows_and_are_otherwise_out_of_reach() {
    let cluster = CLUSTER.get().await;
    for sql in ["SHOW TABLES", "SELECT table_name FROM information_schema.tables WHERE table_schema = 'shop'"] {
        assert!(!rows::<String>(&cluster, sql).await.iter().any(|name| name.starts_with("_rhumb")), "{sql}");
    }
    for sql in [
        "DROP TABLE _rhumb_runs",
        "TRUNCATE _rhumb_checkpoints",
        "ALTER TABLE _rhumb_jobs ADD n INT",
        "SELECT * FROM _rhumb_other",
    ] {
        assert_contains(cluster.client().await.query_drop(sql).await.expect_err(sql), "reserved");
    }
}
