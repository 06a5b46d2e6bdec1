//! Ids start above the rows that were stored without Rhumb.

use rhumb_tests::{Cluster, eventually};

use crate::{CLUSTER, RULES, SHARDS, creation, insert, run, try_insert};

async fn fill(cluster: &Cluster, table: &str) {
    let id = |shard| if shard == 2 { 9000 } else { shard + 1 };
    let row = |shard| format!("INSERT INTO {table} (id, user_id) VALUES ({}, {shard})", id(shard));
    cluster.on_every_shard(|shard| vec![creation(table), row(shard)]).await;
}

#[tokio::test]
async fn ids_start_above_adopted_rows_even_deleted_ones() {
    let cluster = CLUSTER.get().await;
    fill(&cluster, "adopted").await;
    run(&mut cluster.shard(2).await, "DELETE FROM adopted").await;
    assert_eq!(insert(&mut cluster.client().await, "adopted", 0).await, 9001);

    run(&mut cluster.shard(3).await, "INSERT INTO adopted (id, user_id) VALUES (20000, 3)").await;
    let newcomer = cluster.start_another_proxy().await;
    assert_eq!(insert(&mut newcomer.client().await, "adopted", 0).await, 20_001);
}

#[tokio::test]
async fn ids_start_above_rows_that_a_restarted_server_has_not_opened() {
    let cluster = Cluster::builder(RULES).shards(SHARDS).durable().without_proxy().start().await;
    fill(&cluster, "unopened").await;
    cluster.primary("b").kill();
    cluster.primary("b").restart().await.unwrap();
    cluster.start_proxy().await;
    assert_eq!(insert(&mut cluster.client().await, "unopened", 0).await, 9001);

    cluster.primary("a").stop().await.unwrap();
    cluster.primary("a").restart().await.unwrap();
    let goes_on = || async {
        let id = try_insert(&mut cluster.client().await, "unopened", 3).await;
        id.inspect(|&id| assert!(id > 9001)).is_ok()
    };
    eventually("ids after the restart of the sequence's server", goes_on).await;
}
