//! SHOW PROCESSLIST and KILL.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use rhumb_tests::{Cluster, eventually};
use rhumb_wire::Command;

use crate::fixture::{
    NARROW, SHOP, await_running, error_of, fresh_keys, one, rows, run, server_error, stored_note, write_note,
};
use crate::raw_client::{APP, RawClient};

const INTERRUPTED: u16 = 1317;

/// A transaction that holds the rows of `keys`.
async fn holder(cluster: &Cluster, keys: &[i64]) -> Conn {
    let mut holder = cluster.client().await;
    for sql in keys.iter().map(|&key| write_note(key, "old")).chain(["BEGIN".to_owned()]) {
        run(&mut holder, &sql).await;
    }
    for &key in keys {
        run(&mut holder, &write_note(key, "held")).await;
    }
    holder
}

async fn listed(client: &mut Conn, sql: &str, id: u32) -> Option<Vec<Option<String>>> {
    let all: Vec<Row> = rows(client, sql).await;
    let own = all.into_iter().find(|row| row.get::<u32, _>("Id") == Some(id))?;
    Some(["User", "db", "Command", "Info"].map(|name| own.get(name).unwrap()).into())
}

#[tokio::test]
async fn kill_query_stops_a_read_on_every_server() {
    let cluster = SHOP.get().await;
    let ([a, b], mut killer, mut victim) =
        (fresh_keys(), cluster.client().await, cluster.client_of("shop@primary").await);
    run(&mut killer, &format!("INSERT INTO notes VALUES ({a}, ''), ({b}, '')")).await;
    let (id, padding) = (victim.id(), "-".repeat(100));
    let sql = format!(
        "SELECT body FROM notes WHERE user_id IN ({a}, {b}) AND SLEEP(601) + user_id > 0 AND body <> '{padding}'"
    );
    let killing = async {
        for group in ["a", "b"] {
            await_running(cluster.primary(group), "SLEEP(601)", 1).await;
        }
        for (show, text) in [("SHOW FULL PROCESSLIST", &sql[..]), ("SHOW PROCESSLIST", &sql[..100])] {
            let expected = ["app", "shop", "Query", text].map(|cell| Some(cell.to_owned()));
            assert_eq!(listed(&mut killer, show, id).await.unwrap(), expected);
        }
        killer.exec_drop("KILL QUERY ?", (id,)).await.unwrap();
    };
    assert_eq!(tokio::join!(error_of(&mut victim, &sql), killing).0.code, INTERRUPTED);
    for group in ["a", "b"] {
        await_running(cluster.primary(group), "SLEEP(601)", 0).await;
    }
    assert_eq!(one::<u32>(&mut victim, "SELECT CONNECTION_ID()").await, id);
    assert_eq!(listed(&mut killer, "SHOW PROCESSLIST", id).await.unwrap()[2..], [Some("Sleep".to_owned()), None]);
}

#[tokio::test]
async fn kill_query_undoes_a_write_and_leaves_its_transaction_open() {
    let cluster = SHOP.get().await;
    let ([a, b], mut victim) = (fresh_keys(), cluster.client().await);
    let (mut holder, id) = (holder(&cluster, &[b]).await, victim.id());
    run(&mut victim, &format!("BEGIN; {}", write_note(a, "first"))).await;
    let sql = format!("UPDATE notes SET body = 'stopped {a}' WHERE user_id IN ({a}, {b})");
    let killing = async {
        await_running(cluster.primary("b"), &format!("stopped {a}"), 1).await;
        run(&mut holder, &format!("KILL QUERY {id}")).await;
    };
    assert_eq!(tokio::join!(error_of(&mut victim, &sql), killing).0.code, INTERRUPTED);
    run(&mut victim, "COMMIT").await;
    assert_eq!(stored_note(&cluster, a).await.as_deref(), Some("first"));
}

#[tokio::test]
async fn kill_connection_rolls_back_and_hangs_up() {
    let cluster = SHOP.get().await;
    let ([a, b], mut killer) = (fresh_keys(), RawClient::logged_in(&cluster, APP).await);
    let (mut idle, mut busy) = (holder(&cluster, &[a, b]).await, cluster.client().await);
    let (id, sql) = (busy.id(), write_note(a, &format!("waits {a}")));
    let killing = async {
        await_running(cluster.primary("a"), &format!("waits {a}"), 1).await;
        killer.query(&format!("KILL {id}")).await;
    };
    assert!(matches!(tokio::join!(busy.query_drop(&sql), killing).0, Err(mysql_async::Error::Io(_))));
    killer.command(Command::KILL, &idle.id().to_le_bytes()).await.unwrap();
    let locking = format!("SELECT body FROM notes WHERE user_id IN ({a}, {b}) FOR UPDATE");
    assert_eq!(killer.query(&locking).await.rows, ["old", "old"]);
    assert!(idle.query_drop("COMMIT").await.is_err());
    let error = killer.command(Command::QUERY, b"KILL 16000000").await.unwrap_err();
    assert_eq!(error.code, 1094);
}

#[tokio::test]
async fn a_late_kill_hits_neither_the_next_statement_nor_the_next_borrower() {
    let cluster = NARROW.exclusive().await;
    let ([key, _], mut early, mut next) = (fresh_keys(), cluster.client().await, cluster.client().await);
    let (mut killer, kill) = (cluster.client().await, format!("KILL QUERY {}", early.id()));
    run(&mut early, &write_note(key, "")).await;
    let sleep = |seconds| format!("SELECT SLEEP({seconds}) FROM notes WHERE user_id = {key}");
    let (short, long) = (sleep(0.002), sleep(0.01));
    for _ in 0..30 {
        let (_, (), slept) =
            tokio::join!(early.query_drop(&short), run(&mut killer, &kill), one::<u8>(&mut next, &long));
        assert_eq!(slept, 0);
    }
    run(&mut killer, &kill).await;
    assert_eq!(one::<u8>(&mut early, &long).await, 0);
}

#[tokio::test]
async fn a_kill_reaches_another_proxy_but_no_other_user() {
    let cluster = NARROW.exclusive().await;
    let with_stranger = |rules: String| rules + "\n[users.other]\npassword = \"app\"\ndatabases = [\"shop\"]\n";
    let other_proxy = cluster.start_another_proxy_with(with_stranger).await;
    let (mut victim, mut neighbour) = (cluster.client().await, other_proxy.client().await);
    let mut stranger = rhumb_sandbox::connect(&other_proxy.url().replacen("app:", "other:", 1)).await.unwrap();
    let id = victim.id();
    assert_eq!(rows::<Row>(&mut stranger, "SHOW PROCESSLIST").await.len(), 1);
    for id in [id, neighbour.id()] {
        assert_eq!(error_of(&mut stranger, &format!("KILL {id}")).await.code, 1095);
    }
    assert_eq!(error_of(&mut neighbour, "KILL 16000000").await.code, 1094);

    assert_eq!(one::<u8>(&mut neighbour, "SELECT GET_LOCK('killed', 0)").await, 1);
    let holder = "SELECT IS_USED_LOCK('killed')";
    assert_eq!(one::<u32>(&mut stranger, holder).await, neighbour.id());
    assert_eq!(one::<u32>(&mut victim, holder).await, u32::MAX);
    let killing = async {
        await_running(cluster.primary("a"), "602", 1).await;
        run(&mut neighbour, &format!("KILL QUERY {id}")).await;
    };
    // MySQL's GET_LOCK fails, and MariaDB's gives NULL.
    match tokio::join!(victim.query_first::<Option<u8>, _>("SELECT GET_LOCK('killed', 602)"), killing).0 {
        Ok(got) => assert_eq!(got, Some(None)),
        failed => assert_eq!(server_error(failed, "GET_LOCK").code, INTERRUPTED),
    }
    run(&mut victim, &format!("KILL {}", neighbour.id())).await;
    eventually("a free lock", || async { one::<Option<u32>>(&mut cluster.client().await, holder).await.is_none() })
        .await;
}
