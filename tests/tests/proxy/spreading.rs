//! Where tables and changes of schema end up, as the servers themselves tell it.

use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use crate::fixture::{NARROW, assert_contains, error_of, one, rows, run};

/// The shards that have a row in `view` of `information_schema` for which `filter` holds.
async fn shards_with(cluster: &Cluster, view: &str, filter: &str) -> Vec<u32> {
    let sql = format!(
        "SELECT DISTINCT SUBSTRING(table_schema, 6) FROM information_schema.{view} \
         WHERE table_schema LIKE 'shop%' AND {filter}"
    );
    let mut shards = Vec::new();
    for (primary, _) in cluster.primaries() {
        shards.extend(rows::<u32>(&mut primary.connect().await.unwrap(), &sql).await);
    }
    shards.sort_unstable();
    shards
}

fn all_shards() -> Vec<u32> {
    (0..Cluster::SHARDS).collect()
}

#[tokio::test]
async fn a_change_of_schema_reaches_every_copy_and_can_be_run_again() {
    let cluster = NARROW.get().await;
    let mut client = cluster.client().await;
    run(&mut client, "CREATE TABLE drafts (user_id INT PRIMARY KEY, title INT)").await;
    assert_eq!(shards_with(&cluster, "tables", "table_name = 'drafts'").await, all_shards());

    run(&mut client, "INSERT INTO drafts VALUES (70, 1), (198, 1)").await;
    let create_index = "CREATE UNIQUE INDEX by_title ON drafts (title)";
    let error = error_of(&mut client, create_index).await;
    assert_eq!(error.code, 1062);
    assert_contains(&error.message, "unfinished on shard 70;");
    run(&mut client, "DELETE FROM drafts WHERE user_id = 198").await;
    run(&mut client, create_index).await;
    let filter = "table_name = 'drafts' AND index_name = 'by_title'";
    assert_eq!(shards_with(&cluster, "statistics", filter).await, all_shards());

    run(&mut client, "DROP TABLE drafts").await;
    assert_eq!(shards_with(&cluster, "tables", "table_name = 'drafts'").await, [0; 0]);
}

#[tokio::test]
async fn a_table_with_no_rule_is_on_shard_0_alone() {
    let cluster = NARROW.get().await;
    assert_eq!(shards_with(&cluster, "tables", "table_name = 'settings'").await, [0]);
}

#[tokio::test]
async fn a_prepared_insert_follows_its_key_to_another_position() {
    let cluster = NARROW.get().await;
    let mut client = cluster.client().await;
    run(&mut client, "CREATE TABLE sbtest1 (id INT PRIMARY KEY, k INT)").await;
    let insert = client.prep("INSERT INTO sbtest1 VALUES (?, ?)").await.unwrap();
    client.exec_drop(&insert, (7, 70)).await.unwrap();
    run(&mut cluster.client().await, "ALTER TABLE sbtest1 MODIFY k INT FIRST").await;
    client.exec_drop(&insert, (7, 70)).await.unwrap();
    for shard in [7, 70] {
        assert_eq!(one::<u32>(&mut cluster.shard(shard).await, "SELECT id FROM sbtest1").await, shard);
    }
}

#[tokio::test]
async fn the_copies_of_a_broadcast_table_get_one_time_and_change_together() {
    let cluster = NARROW.get().await;
    let mut client = cluster.client().await;
    run(&mut client, "CREATE TABLE colours (id INT PRIMARY KEY, made DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6))").await;
    run(&mut client, "INSERT INTO colours (id) VALUES (1)").await;
    let made: String = one(&mut client, "SELECT made FROM colours").await;

    run(&mut cluster.shard(127).await, "INSERT INTO colours (id) VALUES (2)").await;
    assert_eq!(error_of(&mut client, "INSERT INTO colours (id) VALUES (2)").await.code, 1062);
    assert_contains(&error_of(&mut client, "/*rhumb:shard=7*/ DELETE FROM colours").await.message, "every shard");
    for shard in [0, 7, 63, 64, 126] {
        assert_eq!(one::<String>(&mut cluster.shard(shard).await, "SELECT made FROM colours").await, made);
    }
}
