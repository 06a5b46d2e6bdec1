//! Replicas that fail leave the rotation without failing a read, and return by themselves.

use std::time::Duration;

use mysql_async::prelude::Queryable;
use rhumb_tests::{RulesFile, Server};

use crate::asking::{error_of, run};
use crate::crowd::Crowd;
use crate::shop::{Shop, add_note, new_keys, note, server_of};

const UP: &str = "rhumb_server_up";

/// A lookup, a relayed read, a concatenation, a merge and a gather. Each gives the sum of the keys ANN and ZOE.
const READS: [&str; 5] = [
    "SELECT user_id + ZOE FROM notes WHERE user_id = ANN",
    "SELECT SUM(user_id) + ZOE + 0 * SLEEP(0.01) FROM notes WHERE user_id = ANN",
    "SELECT user_id FROM notes WHERE user_id BETWEEN ANN AND ZOE",
    "SELECT user_id FROM notes WHERE user_id BETWEEN ANN AND ZOE ORDER BY body LIMIT 5",
    "SELECT SUM(DISTINCT user_id) FROM notes WHERE user_id BETWEEN ANN AND ZOE",
];

fn eventual(rules: &mut RulesFile) {
    rules.user_options = "consistency = \"eventual\"".into();
}

/// Has each of the reads repeated, as text and prepared, while the first replica of group `a` fails and recovers.
async fn read_through(fail: impl AsyncFn(&Server), recover: impl AsyncFn(&Server)) {
    let shop = Shop::open().await;
    let ([ann, zoe], replicas) = (new_keys(), &shop.group("a").replicas);
    let (victim, survivor) = (&replicas[0], &replicas[1]);
    run(&mut shop.client().await, &format!("INSERT INTO notes VALUES ({ann}, ''), ({zoe}, '')")).await;
    shop.await_rotation(ann, &[victim, survivor]).await;

    let crowd = Crowd::of(2 * READS.len());
    let reader = async |number: usize| {
        let sql = READS[number / 2].replace("ANN", &ann.to_string()).replace("ZOE", &zoe.to_string());
        let mut client = shop.client().await;
        while crowd.goes_on() {
            let parts: Result<Vec<mysql_async::Value>, _> =
                if number.is_multiple_of(2) { client.query(&sql).await } else { client.exec(&sql, ()).await };
            let parts = parts.unwrap_or_else(|error| panic!("reader {number}: {sql}: {error}\n{}", shop.proxy_log()));
            let sum: i64 = parts.into_iter().map(mysql_async::from_value::<i64>).sum();
            assert_eq!(sum, ann + zoe, "reader {number}: {sql}");
            crowd.note_success(number);
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    let outage = async {
        fail(victim).await;
        shop.await_metric(UP, victim, 0).await;
        crowd.await_progress().await;
    };
    crowd.work_through(reader, outage).await;
    shop.await_rotation(ann, &[survivor]).await;
    recover(victim).await;
    shop.await_metric(UP, victim, 1).await;
    shop.await_rotation(ann, &[victim, survivor]).await;
}

async fn restart(server: &Server) {
    server.restart().await.unwrap();
}

#[tokio::test]
async fn killing_a_replica_under_load_fails_no_read() {
    read_through(async |replica| replica.kill(), restart).await;
}

#[tokio::test]
async fn shutting_down_a_replica_under_load_fails_no_read() {
    read_through(async |replica| replica.stop().await.unwrap(), restart).await;
}

#[tokio::test]
async fn freezing_a_replica_under_load_fails_no_read() {
    read_through(async |replica| replica.freeze().unwrap(), async |replica| replica.thaw().unwrap()).await;
}

#[tokio::test]
async fn replicas_that_lag_or_have_stopped_leave_and_return() {
    let shop = Shop::open_with(|rules| {
        eventual(rules);
        rules.group_options = "max_lag_ms = 400".into();
    })
    .await;
    let (mut client, [key, _], replicas) = (shop.client().await, new_keys(), &shop.group("a").replicas);
    let (lagging, stopped) = (&replicas[0], &replicas[1]);
    shop.await_rotation(key, &[lagging, stopped]).await;

    lagging.pause_replication().await.unwrap();
    run(&mut client, &add_note(new_keys()[0], "")).await;
    shop.await_rotation(key, &[stopped]).await;
    stopped.stop_receiving().await.unwrap();
    run(&mut client, &add_note(key, "new")).await;
    shop.await_rotation(key, &[shop.primary("a")]).await;
    assert_eq!(note(&mut client, key).await.as_deref(), Some("new"));
    assert!(shop.is_replica(server_of(&mut shop.client_of("shop@replica").await, key).await));

    shop.resume_replicas().await;
    shop.await_rotation(key, &[lagging, stopped]).await;
}

#[tokio::test]
async fn with_no_replica_left_reads_use_the_primary() {
    let shop = Shop::open_with(eventual).await;
    let ([key, _], group) = (new_keys(), shop.group("a"));
    for replica in group.followers() {
        replica.freeze().unwrap();
        shop.await_metric(UP, replica, 0).await;
    }
    for database in ["shop", "shop@replica"] {
        assert_eq!(server_of(&mut shop.client_of(database).await, key).await, group.primary.port());
    }
}

#[tokio::test]
async fn a_full_pool_does_not_look_like_a_dead_server() {
    // The wait for a connection outlasts the time after which a silent server counts as hung.
    let options = "pool_size = 1\npool_wait_ms = 2000\nhang_timeout_ms = 1500";
    let shop = Shop::open_with(|rules| rules.proxy_options = options.into()).await;
    let (mut holder, mut waiter, [key, _]) = (shop.client().await, shop.client().await, new_keys());
    run(&mut holder, &format!("BEGIN; {}", add_note(key, "held"))).await;
    let refusal = error_of(&mut waiter, &add_note(new_keys()[0], "")).await;
    assert!(refusal.message.contains("pool_size"), "{refusal}");
    shop.await_metric(UP, shop.primary("a"), 1).await;
    shop.await_rotation(key, &shop.group("a").followers().collect::<Vec<_>>()).await;
    run(&mut holder, "COMMIT").await;
    assert_eq!(note(&mut waiter, key).await.as_deref(), Some("held"));
}
