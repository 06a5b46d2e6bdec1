//! The sharded table that most benchmarks read or write.

use rhumb_tests::Cluster;

use crate::table::count;

pub const DEFINITION: &str = "CREATE TABLE orders (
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
    load_beside("", rows).await
}

/// `more_rules` are for tables that the caller creates.
pub async fn load_beside(more_rules: &str, rows: u32) -> Cluster {
    eprintln!("loading {} orders", count(rows));
    let cluster =
        crate::cluster(&format!("orders = {{ key = \"user_id\" }}\n{more_rules}")).without_proxy().start().await;
    cluster.on_every_shard(|shard| statements(on(shard, rows))).await;
    cluster.start_proxy().await;
    cluster
}

/// Those of the orders 1 to `rows` that belong on `shard`.
pub fn on(shard: u32, rows: u32) -> impl Iterator<Item = u64> {
    (1..=u64::from(rows)).filter(move |&id| Cluster::shard_of(user_of(id) as i64) == shard)
}

/// They create the table with these orders.
pub fn statements(ids: impl Iterator<Item = u64>) -> Vec<String> {
    let tuples: Vec<_> = ids.map(tuple).collect();
    let inserts = tuples.chunks(ROWS_PER_INSERT).map(|chunk| format!("INSERT INTO orders VALUES {}", chunk.join(",")));
    [DEFINITION.to_owned()].into_iter().chain(inserts).chain(["ANALYZE TABLE orders".to_owned()]).collect()
}

/// No two orders have the same.
pub fn tracking_of(id: u64) -> u64 {
    id * 7 + 1_000_000
}

fn user_of(id: u64) -> u64 {
    id % 128_000
}

/// As LOAD DATA reads it by default.
pub fn line(id: u64) -> String {
    tuple(id).replace(['(', ')', '\''], "").replace(',', "\t") + "\n"
}

pub fn tuple(id: u64) -> String {
    // Multiplying modulo a prime shuffles the amounts and leaves no ties.
    let amount = id * 48_271 % 2_147_483_647;
    let (user_id, status, tracking, day) = (user_of(id), id % 5, tracking_of(id), id % 28 + 1);
    format!("({id},{user_id},{status},{amount},{tracking},'Leave order {id} at the door','2026-01-{day:02} 12:00:00')")
}
