//! The metrics of workloads whose every statement is known.

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;

use crate::fixture::{error_of, run};
use crate::site::{Metrics, SHARDS, address, admin, report, site};

#[tokio::test]
async fn counters_match_a_known_workload() {
    let cluster = site("").await;
    let mut clients = join_all((0..8).map(|_| cluster.client())).await;
    let before = Metrics::of(&cluster).await;

    // On two threads at once: 8 x 25 reads of shard 3, half of them prepared, and 8 x 5 writes to shard 12.
    let work = clients.iter_mut().enumerate().map(async |(number, client)| {
        for _ in 0..25 {
            match number % 2 {
                0 => client.query_drop("SELECT name FROM users WHERE id = 3").await.unwrap(),
                _ => client.exec_drop("SELECT name FROM users WHERE id = ?", (19,)).await.unwrap(),
            }
        }
        for _ in 0..5 {
            run(client, "UPDATE users SET n = n + 1 WHERE id = 12").await;
        }
    });
    join_all(work).await;
    let client = &mut clients[0];
    run(client, "SELECT name FROM users WHERE id IN (1, 2, 18)").await;
    run(client, "SELECT name FROM users ORDER BY id LIMIT 3").await;
    run(client, "SELECT n, COUNT(DISTINCT name) FROM users GROUP BY n").await;
    run(client, "BEGIN; UPDATE users SET n = n + 1 WHERE id IN (1, 9); COMMIT").await;
    for failing in ["INSERT INTO users (id) VALUES (5)", "SELECT 'open", "SELEC 1", "SHUTDOWN", "SHOW RHUMB STATUS"] {
        error_of(client, failing).await;
    }

    let after = Metrics::of(&cluster).await;
    let gain = |name: &str, labels: &[&str]| (after.sum(name, labels) - before.sum(name, labels)) as u64;
    assert_eq!(gain("rhumb_statements_total", &[]), 200 + 40 + 3 + 3 + 5);
    let routes = ["single", "scatter", "gather", "other"];
    assert_eq!(routes.map(|route| gain("rhumb_statement_seconds_count", &[route])), [241, 3, 1, 6]);
    assert_eq!(gain("rhumb_statement_seconds_bucket", &["+Inf"]), 251);
    let kinds = ["constraint", "syntax", "refused", "denied", "kind="];
    assert_eq!(kinds.map(|kind| gain("rhumb_statement_errors_total", &[kind])), [1, 2, 1, 1, 5]);
    let by_shard = |access: &str| -> Vec<_> {
        (0..SHARDS)
            .map(|shard| gain("rhumb_shard_statements_total", &[&format!("shard=\"{shard}\""), access]))
            .collect()
    };
    assert_eq!(by_shard("read"), [2, 3, 3, 202, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2]);
    assert_eq!(by_shard("write"), [0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 40, 0, 0, 0]);
    let sent = |labels: [&str; 2]| gain("rhumb_server_statements_total", &labels);
    assert_eq!(["a", "b"].map(|group| sent([&address(cluster.primary(group)), "write"])), [2, 41]);
    assert_eq!(["a", "b"].map(|group| sent([&address(cluster.replica(group)), "write"])), [0, 0]);
    assert_eq!(["group=\"a\"", "group=\"b\""].map(|group| sent([group, "read"])), [203, 2]);
    // A lookup that is held up behind another asks again as an ordinary read.
    let (lookups, shared) = (gain("rhumb_server_lookups_total", &[]), gain("rhumb_server_shared_lookups_total", &[]));
    assert!(shared < lookups && lookups <= 200, "{shared} of {lookups}");
}

#[tokio::test]
async fn pools_show_who_holds_and_who_waits() {
    let cluster = site("pool_size = 1\npool_wait_ms = 600000\n").await;
    let (mut holder, mut waiter, server) =
        (cluster.client().await, cluster.client().await, address(cluster.primary("b")));
    let mut admin = admin(&cluster, "viewer").await;
    run(&mut holder, "BEGIN; UPDATE users SET n = 0 WHERE id = 8").await;
    let looking = async {
        Metrics::await_sum(&cluster, "rhumb_pool_waiting", &[&server], |waiting| waiting == 1.0).await;
        let pools = report(&mut admin, "SHOW RHUMB POOLS").await;
        let pool = pools.iter().find(|pool| pool["server"] == server).unwrap();
        assert_eq!(["size", "active", "idle", "waiting"].map(|name| &*pool[name]), ["1", "1", "0", "1"]);
        let texts =
            || async { report(&mut crate::site::admin(&cluster, "root").await, "SHOW RHUMB CLIENTS LIMIT 1").await };
        let is_first = || async { texts().await[0]["sql"] == "UPDATE users SET name = ? WHERE id = ?" };
        rhumb_tests::eventually("the waiting statement to head the clients", is_first).await;
        run(&mut holder, "COMMIT").await;
    };
    tokio::join!(run(&mut waiter, "UPDATE users SET name = 'private' WHERE id = 9"), looking);
    let metrics = Metrics::of(&cluster).await;
    assert_eq!(["active", "idle"].map(|state| metrics.sum("rhumb_pool_connections", &[&server, state])), [0.0, 1.0]);
    assert_eq!(metrics.sum("rhumb_pool_waiting", &[]), 0.0);
}

#[tokio::test]
async fn a_replica_that_stops_shows_its_lag() {
    let cluster = site("").await;
    let (replica, mut client) = (cluster.replica("a"), cluster.client().await);
    let mut direct = replica.connect_as_admin().await.unwrap();
    run(&mut direct, "STOP REPLICA SQL_THREAD").await;
    run(&mut client, "UPDATE users SET n = n + 1 WHERE id = 0").await;
    let lags = || async {
        let servers = report(&mut admin(&cluster, "viewer").await, "SHOW RHUMB SERVERS").await;
        servers
            .iter()
            .any(|row| row["server"] == address(replica) && row["lag_ms"].parse().is_ok_and(|lag: f64| lag > 500.0))
    };
    rhumb_tests::eventually("the lag to grow", lags).await;
    assert!(Metrics::of(&cluster).await.sum("rhumb_replica_lag_seconds", &[&address(replica)]) > 0.5);
    run(&mut direct, "START REPLICA SQL_THREAD").await;
    Metrics::await_sum(&cluster, "rhumb_replica_lag_seconds", &[&address(replica)], |lag| lag < 0.5).await;
}

#[tokio::test]
async fn a_branch_that_nobody_can_decide_is_in_doubt() {
    let cluster = site("").await;
    // As a proxy names it, with a deciding group that the rules do not have.
    let xid = format!("'{:032x}.1.1', 'gone', {}", 1, 0x5248_4D01);
    let mut owner = cluster.shard(8).await;
    for sql in ["XA START {}", "UPDATE users SET n = n + 1 WHERE id = 24", "XA END {}", "XA PREPARE {}"] {
        run(&mut owner, &sql.replace("{}", &xid)).await;
    }
    Metrics::await_sum(&cluster, "rhumb_transactions_in_doubt", &["group=\"b\""], |count| count == 1.0).await;
    run(&mut owner, &format!("XA ROLLBACK {xid}")).await;
    Metrics::await_sum(&cluster, "rhumb_transactions_in_doubt", &[], |count| count == 0.0).await;
}
