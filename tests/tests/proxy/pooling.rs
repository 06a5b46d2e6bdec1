//! Clients that share a server connection must not notice each other.

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use rhumb_wire::{Command, Protocol};

use crate::fixture::{NARROW, await_running, fresh_keys, one, read_note, rows, run, stored_note, write_note};
use crate::raw_client::{APP, RawClient};

#[tokio::test]
async fn variables_stay_with_the_client_that_set_them() {
    let cluster = NARROW.get().await;
    let (mut setter, mut other) = (cluster.client().await, cluster.client().await);
    let [key, _] = fresh_keys();
    run(&mut other, &write_note(key, "")).await;
    for (assignment, expression, value) in [
        ("@secret = 'mine'", "@secret", "mine"),
        ("time_zone = '+08:00'", "FROM_UNIXTIME(86400)", "1970-01-02 08:00:00"),
        ("sql_mode = 'PIPES_AS_CONCAT'", "1 || 2", "12"),
        ("foreign_key_checks = 0", "@@foreign_key_checks + 0", "0"),
        ("unique_checks = 0", "@@unique_checks + 0", "0"),
        ("div_precision_increment = 1", "1 / 3", "0.3"),
        ("NAMES latin1", "CHARSET('a')", "latin1"),
        ("sql_select_limit = 1", "@@sql_select_limit", "1"),
    ] {
        let sql = format!("SELECT CONCAT(IFNULL({expression}, 'none')) FROM notes WHERE user_id = {key}");
        let default: String = one(&mut other, &sql).await;
        assert_ne!(default, value);
        run(&mut setter, &format!("SET {assignment}")).await;
        for is_setter in [false, true, false] {
            let (client, expected) = if is_setter { (&mut setter, value) } else { (&mut other, &*default) };
            assert_eq!(one::<String>(client, &sql).await, expected, "{assignment}");
            assert_eq!(client.exec_first::<String, _, _>(&sql, ()).await.unwrap().unwrap(), expected, "{assignment}");
        }
    }
}

#[tokio::test]
async fn a_set_that_fails_halfway_leaves_nothing_for_others() {
    let cluster = NARROW.exclusive().await;
    let (mut setter, mut other) = (cluster.client().await, cluster.client().await);
    for sql in [
        "SET @secret = 1, NAMES swe7",
        "SET @secret = 1, @b = (SELECT 1 UNION SELECT 2)",
        "SET @secret = 1, sql_mode = 'x'",
    ] {
        setter.query_drop(sql).await.unwrap_err();
        assert_eq!(
            one::<(Option<u8>, u8)>(&mut other, "SELECT @secret, COUNT(*) FROM settings").await.0,
            None,
            "{sql}"
        );
    }
}

#[tokio::test]
async fn what_a_statement_leaves_stays_with_its_client() {
    let cluster = NARROW.get().await;
    let (mut writer, mut other) = (cluster.client().await, cluster.client().await);
    run(&mut writer, "CREATE TABLE tickets (id INT AUTO_INCREMENT PRIMARY KEY, n TINYINT) AUTO_INCREMENT = 40").await;
    run(&mut writer, "INSERT IGNORE INTO tickets (n) VALUES (1000)").await;
    assert_eq!(rows::<(String, u16, String)>(&mut other, "SHOW WARNINGS").await, []);
    assert_eq!(one::<u32>(&mut other, "SELECT LAST_INSERT_ID() FROM tickets").await, 0);
    run(&mut other, "INSERT INTO tickets (n) VALUES (1)").await;
    assert_eq!(one::<(String, u16, String)>(&mut writer, "SHOW WARNINGS").await.1, 1264);
    assert_eq!(one::<u32>(&mut writer, "SELECT LAST_INSERT_ID()").await, 40);
    writer.query_drop("SELECT nothing FROM tickets").await.unwrap_err();
    run(&mut other, "SELECT * FROM tickets").await;
    assert_eq!(one::<(String, u16, String)>(&mut writer, "SHOW ERRORS").await.1, 1054);
}

/// MySQL keeps the widest type that a statement's parameter has had, and a double cannot hold this key.
#[tokio::test]
async fn one_clients_parameter_type_does_not_change_anothers_answer() {
    let cluster = NARROW.get().await;
    let (key, sql) = ((1 << 53) + 7, "SELECT user_id FROM notes WHERE user_id = ?");
    let mut client = cluster.client().await;
    run(&mut client, &write_note(key, "")).await;
    cluster.client().await.exec_drop(sql, (7.0_f64,)).await.unwrap();
    assert_eq!(client.exec::<i64, _, _>(sql, (key,)).await.unwrap(), [key]);
}

#[tokio::test]
async fn many_clients_take_turns_on_one_connection() {
    let cluster = NARROW.get().await;
    let work = async |number: u32| {
        let ([a, b], mut client) = (fresh_keys(), cluster.client().await);
        run(&mut client, &format!("SET @me = {number}; INSERT INTO notes VALUES ({a}, @me), ({b}, @me)")).await;
        for key in [a, b, a, b] {
            run(&mut client, &format!("BEGIN; UPDATE notes SET body = body + 100 WHERE user_id = {key}; COMMIT")).await;
        }
        for key in [a, b] {
            let stored = client.exec_first("SELECT body FROM notes WHERE user_id = ?", (key,)).await.unwrap();
            assert_eq!(stored, Some(number + 200));
        }
    };
    join_all((0..50).map(work)).await;
}

#[tokio::test]
async fn a_client_that_vanishes_mid_transaction_gives_its_connection_back() {
    let cluster = NARROW.exclusive().await;
    let ([key, _], mut other) = (fresh_keys(), cluster.client().await);
    run(&mut other, &write_note(key, "kept")).await;

    let mut in_transaction = RawClient::logged_in(&cluster, APP).await;
    in_transaction.query("BEGIN").await;
    in_transaction.query(&write_note(key, "never committed")).await;
    drop(in_transaction);
    assert_eq!(one::<String>(&mut other, &read_note(key)).await, "kept");
}

#[tokio::test]
async fn a_client_that_vanishes_mid_statement_gives_its_connection_back() {
    let cluster = NARROW.exclusive().await;
    let ([key, _], mut other) = (fresh_keys(), cluster.client().await);
    run(&mut other, &write_note(key, "")).await;
    let mut waiting = RawClient::logged_in(&cluster, APP).await;
    waiting.send(Command::QUERY, format!("SELECT SLEEP(1000) FROM notes WHERE user_id = {key}").as_bytes());
    tokio::select! {
        reply = waiting.reply(Protocol::Text) => panic!("the sleep ended with {reply:?}"),
        () = await_running(cluster.primary("a"), "SLEEP(1000)", 1) => drop(waiting),
    }
    run(&mut other, &write_note(key, "changed")).await;
    assert_eq!(stored_note(&cluster, key).await.unwrap(), "changed");
    await_running(cluster.primary("a"), "SLEEP(1000)", 0).await;
}
