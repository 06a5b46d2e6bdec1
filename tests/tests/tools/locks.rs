use std::time::Duration;

use mysql_async::Conn;
use rhumb_tests::{Cluster, eventually};

use crate::{CLUSTER, error_of, rows, run};

const LOCK_WAIT_TIMEOUT: u16 = 1205;
const TOTAL: &str = "SELECT SUM(balance) FROM accounts";

async fn prepare(cluster: &Cluster) -> Conn {
    let mut conn = cluster.client().await;
    let sql = "CREATE TABLE IF NOT EXISTS accounts (id INT PRIMARY KEY, balance INT);
        CREATE TABLE IF NOT EXISTS notes (n INT);
        REPLACE INTO accounts VALUES (0, 10), (1, 10), (2, 10), (7, 10)";
    run(&mut conn, sql).await;
    conn
}

/// Its statements fail where they would wait.
async fn impatient(mut conn: Conn) -> Conn {
    run(&mut conn, "SET lock_wait_timeout = 1").await;
    conn
}

#[tokio::test]
async fn the_owner_keeps_to_its_locks_and_may_still_span_groups() {
    let cluster = CLUSTER.exclusive().await;
    let conn = &mut prepare(&cluster).await;
    assert_eq!(error_of(conn, "LOCK TABLES accounts READ, nowhere READ").await.code, 1146);
    assert_eq!(error_of(conn, "LOCK TABLES accounts").await.code, 1064);
    run(conn, "LOCK TABLES accounts READ LOCAL").await;
    assert_eq!(error_of(conn, "DELETE FROM accounts").await.code, 1099);
    assert_eq!(error_of(conn, "SELECT * FROM notes").await.code, 1100);
    run(conn, "LOCK TABLES notes WRITE, accounts AS a READ; INSERT INTO notes SELECT id FROM accounts a").await;

    run(conn, "SET autocommit = 0; LOCK TABLE accounts a READ, accounts LOW_PRIORITY WRITE").await;
    run(conn, "UPDATE accounts SET balance = 0; ROLLBACK; UPDATE accounts SET balance = balance + 1").await;
    run(conn, "UNLOCK TABLES; ROLLBACK").await;
    assert_eq!(rows(conn, TOTAL).await, ["44"], "UNLOCK TABLES commits");
    run(conn, "LOCK TABLES accounts READ; BEGIN; DELETE FROM notes; COMMIT").await;

    run(conn, "FLUSH TABLES; FLUSH TABLES WITH READ LOCK; START TRANSACTION WITH CONSISTENT SNAPSHOT").await;
    assert_eq!(error_of(conn, "DELETE FROM notes").await.code, 1223);
    let other = &mut impatient(cluster.client().await).await;
    assert_eq!(error_of(other, "DELETE FROM accounts").await.code, LOCK_WAIT_TIMEOUT);
    run(conn, "UNLOCK TABLES").await;
    run(other, "DELETE FROM accounts").await;
    assert_eq!(rows(conn, TOTAL).await, ["44"], "the snapshot outlasts the lock");
    run(conn, "COMMIT").await;
}

#[tokio::test]
async fn clients_of_every_proxy_wait_until_the_owner_is_gone() {
    let cluster = CLUSTER.exclusive().await;
    let other = &mut impatient(prepare(&cluster).await).await;
    let second = cluster.start_another_proxy().await;
    let owner = &mut second.client().await;
    let neighbour = &mut impatient(second.client().await).await;

    run(owner, "LOCK TABLES accounts READ").await;
    let write = "UPDATE accounts SET balance = 5 WHERE id = 7";
    let refused = tokio::join!(error_of(other, write), error_of(neighbour, "LOCK TABLES accounts WRITE"));
    assert_eq!([refused.0.code, refused.1.code], [LOCK_WAIT_TIMEOUT; 2]);
    run(other, "DELETE FROM notes; LOCK TABLES accounts READ").await;
    assert_eq!(rows(other, TOTAL).await, ["40"]);
    other.reset().await.unwrap();

    run(owner, "LOCK TABLES accounts WRITE").await;
    let (id, mut killer) = (other.id(), cluster.client().await);
    let kill = async {
        let is_waiting =
            || async { rows(&mut cluster.client().await, "SHOW PROCESSLIST").await.concat().contains(TOTAL) };
        eventually("the read to wait", is_waiting).await;
        run(&mut killer, &format!("KILL QUERY {id}")).await;
    };
    assert_eq!(tokio::join!(error_of(other, TOTAL), kill).0.code, 1317);
    let crash = async {
        run(owner, write).await;
        second.kill();
    };
    assert_eq!(tokio::join!(rows(other, TOTAL), crash).0, ["35"]);
}

#[tokio::test]
async fn a_lock_waits_for_an_open_transaction_which_may_go_on() {
    let cluster = CLUSTER.exclusive().await;
    let (writer, locker) = (&mut prepare(&cluster).await, &mut impatient(cluster.client().await).await);
    run(writer, "BEGIN; UPDATE accounts SET balance = 0 WHERE id = 7").await;
    assert_eq!(error_of(locker, "LOCK TABLES accounts READ").await.code, LOCK_WAIT_TIMEOUT);
    run(locker, "SET lock_wait_timeout = 100").await;
    let finish = async {
        let wanted = "SELECT is_held FROM _rhumb.table_locks";
        let is_wanted = || async { rows(&mut cluster.primary("b").connect().await.unwrap(), wanted).await == ["0"] };
        eventually("the lock to be wanted", is_wanted).await;
        run(writer, "UPDATE accounts SET balance = 21 WHERE id = 0; COMMIT").await;
    };
    tokio::join!(run(locker, "LOCK TABLES accounts READ"), finish);
    assert_eq!(rows(locker, TOTAL).await, ["41"]);
    run(locker, "UNLOCK TABLES").await;
}

#[tokio::test]
async fn nothing_changes_under_a_read_lock_while_transfers_run() {
    let cluster = CLUSTER.exclusive().await;
    let conn = &mut prepare(&cluster).await;
    let transfer = async |from: u32, to: u32| {
        let mut conn = cluster.client().await;
        for _ in 0..100_000 {
            let change = |id, by| format!("UPDATE accounts SET balance = balance + {by} WHERE id = {id}");
            run(&mut conn, &format!("BEGIN; {}; {}; COMMIT", change(from, -1), change(to, 1))).await;
        }
    };
    let audit = async {
        let mut seen = Vec::new();
        for _ in 0..5 {
            run(conn, "LOCK TABLES accounts READ").await;
            let before = rows(conn, "SELECT * FROM accounts ORDER BY id").await;
            assert_eq!(rows(conn, TOTAL).await, ["40"]);
            tokio::time::sleep(Duration::from_millis(30)).await;
            assert_eq!(rows(conn, "SELECT * FROM accounts ORDER BY id").await, before);
            run(conn, "UNLOCK TABLES").await;
            let sql = "SELECT * FROM accounts ORDER BY id";
            eventually("more transfers", || async { rows(&mut cluster.client().await, sql).await != before }).await;
            seen.push(before);
        }
        seen
    };
    tokio::select! {
        seen = audit => assert_eq!(seen.len(), 5),
        _ = async { tokio::join!(transfer(0, 2), transfer(1, 7)) } => panic!("the transfers ended first"),
    }
}
