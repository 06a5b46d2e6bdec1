//! Changes of schema while proxies and servers die, and with several proxies.

use futures_util::future::{join, join_all};
use mysql_async::prelude::Queryable;
use rhumb_tests::eventually;
use rustix::process::Signal;

use crate::lab::{Lab, client_at, error_of, run};
use crate::reruns::SWAP;

/// Waits until so many statements on the shard's server name its table `t`.
async fn await_statements(lab: &Lab, shard: u32, count: u32) {
    let sql = format!(
        "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE '% `lab\\_{shard}`.t %'
        AND id <> CONNECTION_ID()"
    );
    let is_reached = async || lab.shard(shard).await.query_first(&sql).await.unwrap() == Some(count);
    eventually("the statement to reach its shard, or to end", is_reached).await;
}

/// Kills the proxy after the shard has run the statement, and before the proxy hears of that.
async fn crash_after(lab: &Lab, shard: u32, sql: &str) {
    let (holder, mut client) = (lab.hold(shard).await, lab.client().await);
    let crash = async {
        await_statements(lab, shard, 1).await;
        lab.cluster.signal_proxy(Signal::STOP);
        holder.disconnect().await.unwrap();
        await_statements(lab, shard, 0).await;
        lab.cluster.kill_proxy();
    };
    join(client.query_drop(sql), crash).await.0.unwrap_err();
    lab.cluster.start_proxy().await;
}

#[tokio::test]
async fn another_proxy_finishes_what_a_killed_one_began() {
    for shard in [0, 4] {
        let lab = Lab::new().await;
        let second = lab.cluster.start_another_proxy().await;
        let client = &mut client_at(&second.url(), "lab").await;
        crash_after(&lab, shard, SWAP).await;
        run(client, SWAP).await;
        lab.assert_swapped().await;

        let sql = "ALTER TABLE t ADD INDEX (a)";
        crash_after(&lab, shard, sql).await;
        assert!(lab.definition(shard, "t").await.contains("KEY `a`"));
        assert!(!lab.definition(5, "t").await.contains("KEY `a`"));
        run(client, sql).await;
        lab.assert_finished("t", "KEY `a").await;
    }
}

#[tokio::test]
async fn a_rerun_waits_for_the_statement_that_a_killed_proxy_left_running() {
    let (lab, sql) = (Lab::new().await, "ALTER TABLE t ADD INDEX (a)");
    let (holder, mut doomed) = (lab.hold(4).await, lab.client().await);
    let second = lab.cluster.start_another_proxy().await;
    let mut client = client_at(&second.url(), "lab").await;
    let interfere = async {
        await_statements(&lab, 4, 1).await;
        run(&mut client, "SET lock_wait_timeout = 1").await;
        let refusal = error_of(&mut client, sql).await;
        assert!(refusal.message.contains("still changing table t"), "{refusal}");
        run(&mut client, "SET lock_wait_timeout = 60").await;
        lab.cluster.kill_proxy();
        join(run(&mut client, sql), holder.disconnect()).await.1.unwrap();
    };
    join(doomed.query_drop(sql), interfere).await.0.unwrap_err();
    lab.cluster.start_proxy().await;
    lab.assert_finished("t", "KEY `a").await;
}

#[tokio::test]
async fn a_server_that_dies_is_named_by_its_shards() {
    let (lab, sql) = (Lab::new().await, "ALTER TABLE t ADD INDEX (a)");
    let _holder = lab.hold(4).await;
    let crash = async {
        await_statements(&lab, 4, 1).await;
        lab.server(4).kill();
    };
    join(lab.assert_stops(sql, 1429, "shards 4-5"), crash).await;
    let while_down = lab.error_of("ALTER TABLE t ADD c INT").await;
    lab.server(4).restart().await.unwrap();
    assert!(while_down.message.contains("of group b"), "{while_down}");
    assert!(!lab.definition(0, "t").await.contains("`c`"));

    eventually("group b to serve", async || lab.client().await.query_drop("SELECT * FROM t").await.is_ok()).await;
    lab.run(sql).await;
    lab.assert_finished("t", "KEY `a").await;
}

#[tokio::test]
async fn changes_at_once_reach_all_shards_in_one_order() {
    let lab = Lab::new().await;
    let statements: Vec<_> = (0..8).map(|number| format!("ALTER TABLE t ADD c{number} INT")).collect();
    join_all(statements.iter().map(|sql| lab.run(sql))).await;
    lab.assert_finished("t", "`c7`").await;
}

#[tokio::test]
async fn a_second_proxy_notices_a_changed_table() {
    let lab = Lab::new().await;
    let second = lab.cluster.start_another_proxy().await;
    let (mut client, insert) = (client_at(&second.url(), "lab").await, "REPLACE INTO u VALUES (1, 2, 3)");
    run(&mut client, insert).await;

    lab.run("CREATE TABLE spare (id INT); ALTER TABLE t ADD c INT DEFAULT 5; ALTER TABLE u MODIFY id INT AFTER b")
        .await;
    assert_eq!(client.query_first("SELECT COUNT(*) FROM spare").await.unwrap(), Some(0));
    assert_eq!(client.query_first("SELECT SUM(c) FROM t").await.unwrap(), Some(30));
    run(&mut client, insert).await;
    assert_eq!(lab.shard(3).await.query_first("SELECT id FROM u").await.unwrap(), Some(3));

    // Nothing fails this time, so only the reading in the background can tell.
    lab.run("ALTER TABLE u MODIFY id INT AFTER a").await;
    let is_noticed = async || {
        let route: Option<(String, String, String, String)> =
            client_at(&second.url(), "lab").await.query_first(format!("EXPLAIN ROUTE {insert}")).await.unwrap();
        route.unwrap().1 == "2"
    };
    eventually("the second proxy to route by the moved key", is_noticed).await;
}
