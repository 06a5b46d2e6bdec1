//! A primary that dies, and connections that it drops.

use futures_util::future::join;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Server, eventually};

use crate::fixture::{
    NARROW, assert_contains, await_running, error_of, fresh_keys, one, read_note, rows, run, stored_note, write_note,
};

async fn restart_and_await_service(cluster: &Cluster, group: &str, key: i64) {
    cluster.primary(group).restart().await.unwrap();
    await_service(cluster, key).await;
}

/// Recovery keeps dialling a dead server, and the proxy remembers each failure for a moment.
async fn await_service(cluster: &Cluster, key: i64) {
    eventually("service to resume", || async { cluster.client().await.query_drop(read_note(key)).await.is_ok() }).await;
}

/// Has the server drop the connection of its one open transaction.
async fn drop_transaction(server: &Server) {
    let open = "SELECT trx_mysql_thread_id FROM information_schema.innodb_trx WHERE trx_rows_modified > 0";
    let ids = || async { rows::<u64>(&mut server.connect().await.unwrap(), open).await };
    // The server renews that table only once nobody has read it for a while.
    let await_count = async |count: usize| {
        let is_reached = || async {
            tokio::time::sleep(std::time::Duration::from_millis(150)).await;
            ids().await.len() == count
        };
        eventually("the list of transactions to change", is_reached).await;
    };
    await_count(1).await;
    run(&mut server.connect_as_admin().await.unwrap(), &format!("KILL {}", ids().await[0])).await;
    await_count(0).await;
}

#[tokio::test]
async fn a_dead_primary_is_named_while_the_other_group_goes_on() {
    let cluster = NARROW.exclusive().await;
    let ([a, b], mut client, dead) = (fresh_keys(), cluster.client().await, cluster.primary("b"));
    run(&mut client, &format!("INSERT INTO notes VALUES ({a}, 'old'), ({b}, 'old')")).await;
    let prepared = client.prep("SELECT body FROM notes WHERE user_id = ?").await.unwrap();
    client.exec_drop(&prepared, (b,)).await.unwrap();

    let in_flight = format!("SELECT SLEEP(1000) FROM notes WHERE user_id = {b}");
    let kill = async {
        await_running(dead, "SLEEP(1000)", 1).await;
        dead.kill();
    };
    let mut errors = vec![join(error_of(&mut client, &in_flight), kill).await.0];
    let split = format!("REPLACE INTO notes VALUES ({a}, 'half'), ({b}, 'half')");
    for sql in [&*read_note(b), &write_note(b, "new"), &split, "ALTER TABLE notes ADD half INT"] {
        errors.push(error_of(&mut client, sql).await);
    }
    let mut newcomer = cluster.client().await;
    run(&mut newcomer, &format!("SET @a = 1; UPDATE notes SET body = CONCAT(body, @a) WHERE user_id = {a}")).await;

    restart_and_await_service(&cluster, "b", b).await;
    for error in errors {
        assert_contains(&error.message, &format!("127.0.0.1:{} of group b", dead.port()));
        assert!(!error.message.contains(dead.password()));
    }
    assert_eq!(client.exec_first::<String, _, _>(&prepared, (b,)).await.unwrap().unwrap(), "old");
    let whole_row: (i64, String) = one(&mut client, &format!("SELECT * FROM notes WHERE user_id = {a}")).await;
    assert_eq!(whole_row.1, "old1");
}

#[tokio::test]
async fn the_group_of_shard_0_is_not_needed_by_the_other() {
    let cluster = NARROW.exclusive().await;
    let [a, b] = fresh_keys();
    cluster.primary("a").kill();
    let outcome = async {
        let mut client = rhumb_tests::connect(&cluster.url()).await?;
        client.query_drop("SET NAMES utf8mb4").await?;
        client.exec_drop("INSERT INTO notes (body, user_id) VALUES ('served', ?)", (b,)).await
    }
    .await;
    restart_and_await_service(&cluster, "a", a).await;
    outcome.unwrap();
    assert_eq!(stored_note(&cluster, b).await.unwrap(), "served");
}

#[tokio::test]
async fn a_transaction_whose_server_restarts_commits_nothing() {
    let cluster = NARROW.exclusive().await;
    let ([a, b], [_, later], mut client) = (fresh_keys(), fresh_keys(), cluster.client().await);
    run(&mut client, &format!("BEGIN; {}; {}", write_note(a, "half"), write_note(b, "half"))).await;
    cluster.primary("b").restart().await.unwrap();
    // A client that ignores errors must not get the rest of its statements committed either.
    for sql in [&*write_note(later, "half"), &write_note(later, "half"), &write_note(a, "half"), "COMMIT"] {
        assert_contains(&error_of(&mut client, sql).await.message, "Rhumb");
    }
    for key in [a, b, later] {
        assert_eq!(stored_note(&cluster, key).await, None);
    }
    await_service(&cluster, b).await;
    run(&mut client, &write_note(b, "afresh")).await;
    assert_eq!(stored_note(&cluster, b).await.unwrap(), "afresh");
}

#[tokio::test]
async fn a_commit_that_finds_either_group_gone_commits_neither() {
    let cluster = NARROW.exclusive().await;
    let mut client = cluster.client().await;
    for group in ["a", "b"] {
        let [a, b] = fresh_keys();
        run(&mut client, &format!("BEGIN; {}; {}", write_note(a, "half"), write_note(b, "half"))).await;
        drop_transaction(cluster.primary(group)).await;
        let error = error_of(&mut client, "COMMIT").await;
        assert_contains(&error.message, &format!("group {group}"));
        assert_eq!([stored_note(&cluster, a).await, stored_note(&cluster, b).await], [None, None]);
    }
}
