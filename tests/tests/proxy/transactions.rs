//! Transactions of several clients at once.

use futures_util::future::{join, join_all};
use mysql_async::prelude::Queryable;

use crate::fixture::{
    SHOP, await_running, error_of, fresh_keys, one, read_note, rows, run, server_error, stored_note, write_note,
};

#[tokio::test]
async fn others_see_a_transaction_only_after_its_commit() {
    let cluster = SHOP.get().await;
    let ([a, b], mut writer, mut reader) = (fresh_keys(), cluster.client().await, cluster.client().await);
    run(&mut writer, &format!("BEGIN; {}; {}", write_note(a, "new"), write_note(b, "new"))).await;
    for key in [a, b] {
        assert_eq!(rows::<String>(&mut reader, &read_note(key)).await, [""; 0]);
    }
    run(&mut writer, "COMMIT").await;
    for key in [a, b] {
        assert_eq!(one::<String>(&mut reader, &read_note(key)).await, "new");
    }
}

#[tokio::test]
async fn isolation_levels_and_snapshots_reach_the_server() {
    let cluster = SHOP.get().await;
    let ([_, key], mut writer, mut reader) = (fresh_keys(), cluster.client().await, cluster.client().await);
    let read = read_note(key);
    for (opening, expected) in [
        (format!("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN; {read}"), "new"),
        (format!("BEGIN; {read}"), "old"),
        ("START TRANSACTION WITH CONSISTENT SNAPSHOT".to_owned(), "old"),
        (format!("SET autocommit = 0; {read}"), "old"),
        (format!("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; {read}"), "new"),
    ] {
        run(&mut writer, &write_note(key, "old")).await;
        run(&mut reader, &opening).await;
        run(&mut writer, &write_note(key, "new")).await;
        assert_eq!(one::<String>(&mut reader, &read).await, expected, "after {opening}");
        run(&mut reader, "COMMIT").await;
    }
}

#[tokio::test]
async fn a_deadlock_rolls_its_victim_back_on_every_group() {
    let cluster = SHOP.get().await;
    let (keys, mut clients) = ([fresh_keys(), fresh_keys()], [cluster.client().await, cluster.client().await]);
    for (client, [a, b]) in clients.iter_mut().zip(keys) {
        run(client, &format!("BEGIN; {}; {}", write_note(a, "own"), write_note(b, "own"))).await;
    }
    let [first, second] = &mut clients;
    let closes_the_circle = async {
        await_running(cluster.primary("a"), "first waits", 1).await;
        second.query_drop(write_note(keys[0][0], "second waits")).await
    };
    let outcomes = join(first.query_drop(write_note(keys[1][0], "first waits")), closes_the_circle).await;
    let (victim, outcome) = if outcomes.0.is_err() { (0, outcomes.0) } else { (1, outcomes.1) };
    let error = server_error(outcome, "one of the two");
    assert_eq!((error.code, &*error.state), (1213, "40001"));
    for client in &mut clients {
        run(client, "COMMIT").await;
    }
    assert_eq!(stored_note(&cluster, keys[victim][1]).await, None);
    assert_eq!(stored_note(&cluster, keys[1 - victim][1]).await.unwrap(), "own");
}

#[tokio::test]
async fn a_lock_wait_timeout_undoes_only_its_statement() {
    let cluster = SHOP.get().await;
    let ([a, b], [earlier, _]) = (fresh_keys(), fresh_keys());
    let (mut holder, mut waiter) = (cluster.client().await, cluster.client().await);
    run(&mut holder, &format!("BEGIN; {}", write_note(b, "held"))).await;
    run(&mut waiter, &format!("SET innodb_lock_wait_timeout = 1; BEGIN; {}", write_note(earlier, "kept"))).await;
    assert_eq!(error_of(&mut waiter, &format!("INSERT INTO notes VALUES ({a}, ''), ({b}, '')")).await.code, 1205);
    run(&mut waiter, "COMMIT").await;
    assert_eq!(stored_note(&cluster, earlier).await.unwrap(), "kept");
    assert_eq!(stored_note(&cluster, a).await, None);
}

/// On one server they would queue at the first row. No server can see a circle that runs through two groups.
#[tokio::test]
async fn equal_split_writes_do_not_deadlock() {
    let cluster = SHOP.get().await;
    let [a, b] = fresh_keys();
    let count = format!("INSERT INTO notes VALUES ({a}, 1), ({b}, 1) ON DUPLICATE KEY UPDATE body = body + 1");
    let work = async |_| {
        let mut client = cluster.client().await;
        for _ in 0..25 {
            run(&mut client, &count).await;
        }
    };
    join_all((0..8).map(work)).await;
    for key in [a, b] {
        assert_eq!(stored_note(&cluster, key).await.unwrap(), "200");
    }
}
