//! The tap itself, since the other tests prove nothing if it stops at the wrong place.

use futures_util::future::join;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Moment};

#[tokio::test]
async fn a_tap_stops_before_or_after_a_statement_and_counts_round_trips() {
    let cluster = Cluster::builder(r#"t = { key = "id" }"#).three_groups().taps().start().await;
    let other = cluster.start_another_proxy().await;
    let (mut client, tap) = (cluster.client().await, cluster.tap("c"));
    client.query_drop("CREATE TABLE t (id INT PRIMARY KEY)").await.unwrap();
    let mut direct = cluster.shard(100).await;
    for (moment, rows) in [(Moment::Before, 0), (Moment::After, 1)] {
        let trap = tap.arm(moment, |sql| sql.starts_with("INSERT"));
        let cut = async { trap.sprung().await.cut() };
        join(client.exec_drop("INSERT INTO t VALUES (?)", (100,)), cut).await.0.unwrap_err();
        assert_eq!(direct.query_first("SELECT COUNT(*) FROM t").await.unwrap(), Some(rows));
    }
    client.query_drop("SELECT id AS warm FROM t WHERE id = 100").await.unwrap();
    tap.take_traffic();
    client.query_drop("SELECT id AS marked FROM t WHERE id = 100").await.unwrap();
    other.client().await.query_drop("SELECT 1").await.unwrap();
    assert_eq!(tap.take_traffic().of_connections_with("marked").round_trips(), 1);
}
