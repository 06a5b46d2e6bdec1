//! The sharded table that the cross-shard and scan benchmarks read.

use rhumb_tests::Cluster;

use crate::table::count;

const DEFINITION: &str = "CREATE TABLE orders (
    id BIGINT NOT NULL PRIMARY KEY,
    user_id BIGINT NOT NULL,
    status TINYINT NOT NULL,
    amount BIGINT NOT NULL,
    tracking BIGINT NOT NULL,
    note VARCHAR(60) NOT NULL,
    created_at DATETIME NOT NULL,
    KEY by_amount (amount),
    KEY by_tracking (tracking))";

const ROWS_PER_INSERT: usize = 10_000;

/// A cluster with orders 1 to `rows`, dealt out evenly and loaded without the proxy.
pub async fn load(rows: u32) -> Cluster {
    eprintln!("loading {} orders", count(rows));
    let cluster = crate::cluster(r#"orders = { key = "user_id" }"#).without_proxy().start().await;
    let statements = |shard| {
        let ids = (1..=u64::from(rows)).filter(|&id| Cluster::shard_of(user_of(id) as i64) == shard);
        let tuples: Vec<_> = ids.map(tuple).collect();
        let inserts =
            tuples.chunks(ROWS_PER_INSERT).map(|chunk| format!("INSERT INTO orders VALUES {}", chunk.join(",")));
        [DEFINITION.to_owned()].into_iter().chain(inserts).chain(["ANALYZE TABLE orders".to_owned()]).collect()
    };
    cluster.on_every_shard(statements).await;
    cluster.start_proxy().await;
    cluster
}

/// No two orders have the same.
pub fn tracking_of(id: u64) -> u64 {
    id * 7 + 1_000_000
}

fn user_of(id: u64) -> u64 {
    id % 128_000
}

fn tuple(id: u64) -> String {
    // Multiplying modulo a prime shuffles the amounts and leaves no ties.
    let amount = id * 48_271 % 2_147_483_647;
    let (user_id, status, tracking, day) = (user_of(id), id % 5, tracking_of(id), id % 28 + 1);
    format!("({id},{user_id},{status},{amount},{tracking},'Leave order {id} at the door','2026-01-{day:02} 12:00:00')")
}
