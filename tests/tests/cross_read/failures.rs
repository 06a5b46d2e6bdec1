use mysql_async::prelude::Queryable;
use rhumb_tests::differential::Case;
use rhumb_tests::{Cluster, eventually};

use crate::{SCATTERS, SHOP, count, error_of};

/// Reads that run until they are stopped, in each way to combine shards.
const ENDLESS: [&str; 3] = [
    "SELECT id FROM orders WHERE SLEEP(600) = 0",
    "SELECT id FROM orders WHERE SLEEP(600) = 0 ORDER BY amount, id LIMIT 5",
    "SELECT AVG(SLEEP(600)) FROM orders",
];

async fn await_sleepers(cluster: &Cluster, group: &str, expected: bool) {
    let sleepers = "SELECT COUNT(*) FROM information_schema.processlist WHERE state = 'User sleep'";
    let what = format!("group {group} to {} the query", if expected { "start" } else { "stop" });
    let is_sleeping = async || count(&mut cluster.primary(group).connect().await.unwrap(), sleepers).await > 0;
    eventually(&what, || async { is_sleeping().await == expected }).await;
}

async fn restart(cluster: &Cluster, group: &str) {
    cluster.primary(group).restart().await.unwrap();
    let answers = || async { cluster.client().await.query_drop("SELECT COUNT(*) FROM orders").await.is_ok() };
    eventually("the proxy to use the server again", answers).await;
}

#[tokio::test]
async fn a_dead_server_fails_the_statement() {
    let shop = SHOP.exclusive().await;
    let cluster = shop.cluster();
    let mut client = cluster.client().await;
    client.query_drop(SCATTERS[0]).await.unwrap();
    cluster.primary("b").kill();
    let mut errors = Vec::new();
    for sql in SCATTERS {
        errors.push(error_of(&mut client, sql).await.message);
    }
    let on_the_other_group = count(&mut client, "SELECT COUNT(*) FROM users WHERE user_id IN (7, 8, 9)").await;
    restart(cluster, "b").await;
    assert_eq!(on_the_other_group, 3);
    assert!(errors.iter().all(|error| error.contains("group b")), "{errors:#?}");
    shop.run_cases(SCATTERS.map(Case::parse)).await.assert_all_same();
}

#[tokio::test]
async fn a_server_that_dies_midway_fails_the_statement() {
    let shop = SHOP.exclusive().await;
    let cluster = shop.cluster();
    let mut client = cluster.client().await;
    // Group a has given all its rows by then.
    let sql = "SELECT user_id FROM users WHERE IF(user_id = 70, SLEEP(600), 0) = 0";
    let kill = async {
        await_sleepers(cluster, "b", true).await;
        cluster.primary("b").kill();
    };
    let (error, ()) = tokio::join!(error_of(&mut client, sql), kill);
    restart(cluster, "b").await;
    assert!(error.message.contains("group b"), "{error}");
    assert_eq!(count(&mut client, "SELECT COUNT(*) FROM orders").await, 700);
}

#[tokio::test]
async fn a_client_that_hangs_up_stops_the_shards_queries() {
    let shop = SHOP.exclusive().await;
    let cluster = shop.cluster();
    for sql in ENDLESS {
        // The driver would wait for the answer before it closed the socket, so the client gets a runtime to lose.
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let url = cluster.url();
        runtime.spawn(async move { rhumb_tests::connect(&url).await?.query_drop(sql).await });
        for group in ["a", "b"] {
            await_sleepers(cluster, group, true).await;
        }
        runtime.shutdown_background();
        for group in ["a", "b"] {
            await_sleepers(cluster, group, false).await;
        }
    }
    shop.run_cases(SCATTERS.map(Case::parse)).await.assert_all_same();
}

#[tokio::test]
async fn a_shard_with_other_columns_is_named() {
    let shop = SHOP.exclusive().await;
    let cluster = shop.cluster();
    let mut shard = cluster.shard(93).await;
    let mut unnamed = Vec::new();
    for (change, undo, sql) in [
        ("ADD extra INT", "DROP extra", "SELECT * FROM task_record"),
        ("ADD extra INT", "DROP extra", "SELECT * FROM task_record ORDER BY id LIMIT 3"),
        ("RENAME COLUMN due TO until", "RENAME COLUMN until TO due", "SELECT due FROM task_record"),
        ("RENAME COLUMN due TO until", "RENAME COLUMN until TO due", "SELECT COUNT(DISTINCT due) FROM task_record"),
        // A UNION would mix the columns up without a word.
        (
            "MODIFY progress DOUBLE FIRST",
            "MODIFY progress DOUBLE AFTER flags",
            "SELECT * FROM task_record WHERE id > 0",
        ),
    ] {
        shard.query_drop(format!("ALTER TABLE task_record {change}")).await.unwrap();
        let outcome = cluster.client().await.query_drop(sql).await;
        shard.query_drop(format!("ALTER TABLE task_record {undo}")).await.unwrap();
        if !outcome.as_ref().is_err_and(|error| error.to_string().contains("shard 93")) {
            unnamed.push(format!("after {change}, {sql} gave {outcome:?}"));
        }
    }
    assert!(unnamed.is_empty(), "{unnamed:#?}");
}
