//! What a session leaves on a server connection, where all clients share one.

use std::time::Duration;

use mysql_async::Row;
use mysql_async::prelude::Queryable;
use rhumb_wire::Command;

use crate::fixture::{NARROW, SHOP, error_of, fresh_keys, one, rows, run, write_note};
use crate::raw_client::{APP, RawClient};

#[tokio::test]
async fn wait_timeout_ends_the_client_and_no_server_connection() {
    let cluster = SHOP.get().await;
    let ([a, b], mut frozen, mut busy) = (fresh_keys(), cluster.client().await, cluster.client().await);
    let [c, d] = fresh_keys();
    for (client, keys) in [(&mut frozen, [a, b]), (&mut busy, [c, d])] {
        run(client, &format!("SET wait_timeout = 2; BEGIN; {}; {}", write_note(keys[0], ""), write_note(keys[1], "")))
            .await;
    }
    // Group b hears nothing for longer than the limit.
    for _ in 0..10 {
        tokio::time::sleep(Duration::from_millis(250)).await;
        run(&mut busy, &write_note(c, "")).await;
    }
    run(&mut busy, "COMMIT").await;
    let sql = format!("SELECT user_id FROM notes WHERE user_id IN ({a}, {b}, {c}, {d}) ORDER BY user_id FOR UPDATE");
    assert_eq!(rows::<i64>(&mut cluster.client().await, &sql).await, [c, d]);
    assert!(frozen.query_drop("COMMIT").await.is_err());
}

#[tokio::test]
async fn wait_timeout_also_ends_a_client_that_stops_reading() {
    let cluster = SHOP.get().await;
    let ([key, _], mut frozen) = (fresh_keys(), RawClient::logged_in(&cluster, APP).await);
    for sql in ["SET wait_timeout = 1", "BEGIN", &write_note(key, "")] {
        frozen.query(sql).await;
    }
    let large = format!("SELECT {} FROM notes WHERE user_id = {key}", ["REPEAT('x', 1 << 20)"; 12].join(", "));
    for _ in 0..4 {
        frozen
            .send_bytes(&[&(large.len() as u32 + 1).to_le_bytes()[..], &[Command::QUERY], large.as_bytes()].concat())
            .await;
    }
    let sql = format!("SELECT body FROM notes WHERE user_id = {key} FOR UPDATE");
    assert!(rows::<Row>(&mut cluster.client().await, &sql).await.is_empty());
}

#[tokio::test]
async fn assignments_reach_no_other_client_and_end_with_a_reset() {
    let cluster = NARROW.get().await;
    let ([a, b], mut first, mut second) = (fresh_keys(), cluster.client().await, cluster.client().await);
    run(&mut first, &format!("INSERT INTO notes VALUES ({a}, 'a'), ({b}, 'b'); SET wait_timeout = 500")).await;
    let both = format!("FROM notes WHERE user_id IN ({a}, {b})");
    let probe = format!("SELECT DISTINCT CONCAT_WS(',', @v, LAST_INSERT_ID(), @@wait_timeout = 500) {both}");
    let finished = format!("SELECT CONCAT_WS(',', @v, COUNT(*) - 2, 0) {both}");
    for sql in [
        format!("SELECT body INTO @v FROM notes WHERE user_id = {a}"),
        format!("SELECT @v := MAX(body), LAST_INSERT_ID(5) {both}"),
        format!("SET @v = (SELECT MAX(body) {both})"),
        format!("UPDATE notes SET body = (@v := body) WHERE user_id IN ({a}, {b})"),
        // These fail after the assignment.
        format!("SELECT body INTO @v {both}"),
        format!("UPDATE notes SET body = (@v := 'x'), user_id = NULL WHERE user_id = {a}"),
        "SHOW VARIABLES LIKE 'wait_timeout'".to_owned(),
    ] {
        let _ = first.query_drop(&sql).await;
        for probe in [&probe, &finished] {
            assert_eq!(one::<String>(&mut second, probe).await, "0,0", "after {sql}");
        }
    }
    run(&mut first, "PREPARE s FROM 'SELECT 1'; DO GET_LOCK('reset', 0)").await;
    assert_eq!(error_of(&mut second, "EXECUTE s").await.code, 1243);
    assert!(first.reset().await.unwrap());
    assert_eq!(one::<String>(&mut first, &probe).await, "0,0");
    assert_eq!(error_of(&mut first, "EXECUTE s").await.code, 1243);
    assert_eq!(one::<u8>(&mut second, "SELECT GET_LOCK('reset', 30)").await, 1);
}

#[tokio::test]
async fn a_lock_that_do_or_set_has_released_frees_its_connection() {
    let cluster = NARROW.exclusive().await;
    let mut clients = Vec::new();
    for (take, release) in [("DO", "DO"), ("SET @a =", "SET @b ="), ("SELECT", "DO"), ("DO", "SELECT")] {
        let mut client = cluster.client().await;
        run(&mut client, &format!("{take} GET_LOCK('brief', 0)")).await;
        assert_eq!(one::<u8>(&mut client, "SELECT IS_FREE_LOCK('brief')").await, 0);
        run(&mut client, &format!("{release} RELEASE_LOCK('brief')")).await;
        clients.push(client);
    }
}

#[tokio::test]
async fn columns_have_the_collation_that_a_server_reports() {
    let cluster = NARROW.get().await;
    let mut clients = [cluster.client().await, cluster.shard(7).await];
    for set in [
        "DO 0",
        "SET NAMES utf8mb4",
        "SET NAMES utf8mb4 COLLATE utf8mb4_bin",
        "SET collation_connection = latin1_bin",
        "SET character_set_results = latin1",
    ] {
        let mut collations = Vec::new();
        for client in &mut clients {
            run(client, set).await;
            // Someone else has had the connection since.
            run(&mut cluster.client().await, "SET NAMES ascii; SELECT name FROM profiles WHERE user_id = 7").await;
            let result = client.query_iter("SELECT name FROM profiles WHERE user_id = 7").await.unwrap();
            collations.push(result.columns_ref()[0].character_set());
            result.drop_result().await.unwrap();
        }
        assert_eq!(collations[0], collations[1], "after {set}");
    }
}
