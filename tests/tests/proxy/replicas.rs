//! Which server of a group answers.

use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, eventually};

use crate::fixture::{SHOP, assert_contains, error_of, fresh_keys, one, read_note, run, write_note};

async fn await_replica_reads(cluster: &Cluster, key: i64) {
    let is_replica = || async { one::<String>(&mut cluster.client().await, &read_note(key)).await == "replica" };
    eventually("a read to reach the replica", is_replica).await;
}

/// A client, and the key of a note on shard 7 that says "primary" or "replica" by where it is read.
async fn telltale_note(cluster: &Cluster) -> (Conn, i64) {
    let (mut client, [key, _]) = (cluster.client().await, fresh_keys());
    run(&mut client, &write_note(key, "primary")).await;
    cluster.catch_up().await;
    let mut replica = cluster.replica("a").connect_as_admin().await.unwrap();
    run(&mut replica, &format!("SET sql_log_bin = 0; USE shop_7; {}", write_note(key, "replica"))).await;
    await_replica_reads(cluster, key).await;
    (client, key)
}

#[tokio::test]
async fn only_plain_reads_go_to_a_replica() {
    let cluster = SHOP.exclusive().await;
    let (mut client, key) = telltale_note(&cluster).await;
    let read = read_note(key);
    for sql in [
        format!("{read} FOR UPDATE"),
        format!("{read} LOCK IN SHARE MODE"),
        format!("SELECT * FROM ({read} FOR UPDATE) locked"),
        format!("/*rhumb:primary*/ {read}"),
        format!("/*rhumb:replica*/ {read} FOR UPDATE"),
    ] {
        assert_eq!(one::<String>(&mut client, &sql).await, "primary", "{sql}");
    }
    for opening in ["BEGIN", "START TRANSACTION READ ONLY", "SET autocommit = 0", "USE `shop:7@primary`"] {
        let mut client = cluster.client().await;
        run(&mut client, opening).await;
        assert_eq!(one::<String>(&mut client, &read).await, "primary", "after {opening}");
    }
    run(&mut client, &format!("/*rhumb:replica*/ UPDATE notes SET body = UPPER(body) WHERE user_id = {key}")).await;
    assert_eq!(one::<String>(&mut client, &read).await, "PRIMARY");
}

#[tokio::test]
async fn writes_are_seen_while_replication_stands_still() {
    let cluster = SHOP.exclusive().await;
    let [_, on_b] = fresh_keys();
    for write in [
        "UPDATE notes SET body = 'new' WHERE user_id = KEY".to_owned(),
        "BEGIN; UPDATE notes SET body = 'new' WHERE user_id = KEY; COMMIT".to_owned(),
        format!("REPLACE INTO notes VALUES (KEY, 'new'), ({on_b}, 'new')"),
    ] {
        let (mut client, key) = telltale_note(&cluster).await;
        cluster.replica("a").pause_replication().await.unwrap();
        run(&mut client, &write.replace("KEY", &key.to_string())).await;
        let seen: [String; 5] = [
            one(&mut client, &read_note(key)).await,
            client.exec_first(read_note(key), ()).await.unwrap().unwrap(),
            one(&mut cluster.client_of("shop:7").await, &read_note(key)).await,
            one(&mut client, &format!("/*rhumb:replica*/ {}", read_note(key))).await,
            one(&mut cluster.client_of("shop:7@replica").await, &read_note(key)).await,
        ];
        cluster.replica("a").resume_replication().await.unwrap();
        assert_eq!(seen, ["new", "new", "new", "replica", "replica"], "after {write}");
    }
}

#[tokio::test]
async fn a_session_pinned_to_replicas_cannot_write() {
    let cluster = SHOP.get().await;
    let (mut client, [key, _]) = (cluster.client_of("shop:7@replica").await, fresh_keys());
    assert_contains(&error_of(&mut client, &write_note(key, "")).await.message, "pinned to replicas");
}

#[tokio::test]
async fn reads_outlive_a_replica_and_go_back_to_it() {
    let cluster = SHOP.exclusive().await;
    let (mut client, key) = telltale_note(&cluster).await;
    cluster.replica("a").kill();
    let answered = client.query_first::<String, _>(read_note(key)).await;
    cluster.replica("a").restart().await.unwrap();
    assert_eq!(answered.unwrap().unwrap(), "primary");
    await_replica_reads(&cluster, key).await;
}
