//! Several physical tables a shard.

#[path = "split_tables/adoption.rs"]
mod adoption;
#[path = "split_tables/definitions.rs"]
mod definitions;

use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::Shared;
use rhumb_tests::differential::{Differential, Layout};

static SHOP: Shared<Differential> = Shared::new(|| Box::pin(Differential::start_in(1, Layout::Split)));

async fn run(conn: &mut Conn, sql: &str) {
    conn.query_drop(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
}

#[tokio::test]
async fn statements_get_the_answer_of_one_database() {
    SHOP.get().await.run_file("split_tables.sql").await.assert_all_same();
}

#[tokio::test]
async fn one_key_is_one_statement_and_joins_on_it_stay_on_the_shards() {
    let mut client = SHOP.get().await.cluster().client().await;
    for (sql, way, table) in [
        ("SELECT * FROM orders WHERE user_id = 135", "relay 7", "`shop_7`.`o_0802`"),
        ("SELECT * FROM users JOIN orders USING (user_id) WHERE user_id = 263", "relay 7", "`shop_7`.`o_0803`"),
        ("SELECT * FROM orders JOIN task_record USING (user_id) WHERE user_id = -135", "relay 7", "`task_record_1`"),
        ("SELECT id FROM orders WHERE user_id IN (7, 135)", "concatenate 7", "`o_0801`"),
        ("SELECT id FROM orders JOIN users USING (user_id) ORDER BY id", "merge in order 0-127", "`users_0`"),
    ] {
        let steps: Vec<(String, String, String, String)> = client.query(format!("EXPLAIN ROUTE {sql}")).await.unwrap();
        let [(step, shards, _, sent)] = &steps[..] else { panic!("{sql}: {steps:?}") };
        assert!(format!("{step} {shards}") == way && sent.contains(table), "{sql}: {steps:?}");
    }
}
