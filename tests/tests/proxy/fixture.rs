//! The clusters that the tests share, and short ways to ask them things.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Error, ServerError};
use rhumb_tests::{Cluster, ClusterBuilder, Server, Shared, eventually};

/// Each group has a replica.
pub static SHOP: Shared<Cluster> = Shared::new(|| Box::pin(start(Cluster::builder(RULES).replicas())));
/// One connection a server, so that all clients are sure to share it, and a leaked one is missed at once.
pub static NARROW: Shared<Cluster> = Shared::new(|| {
    Box::pin(start(Cluster::builder(RULES).proxy_option("pool_size = 1").proxy_option("cursor_budget_mb = 8")))
});

/// Only a hang should reach this.
pub const PATIENCE: Duration = Duration::from_secs(120);

const RULES: &str = r#"
notes = { key = "user_id" }
profiles = { key = "user_id" }
drafts = { key = "user_id", unique_per_shard = ["by_title"] }
sbtest1 = { key = "id" }
colours = { broadcast = true }
"#;

async fn start(builder: ClusterBuilder) -> Cluster {
    let cluster = builder.start().await;
    let mut client = cluster.client().await;
    run(&mut client, "CREATE TABLE notes (user_id BIGINT PRIMARY KEY, body LONGTEXT)").await;
    run(&mut client, "CREATE TABLE profiles (user_id BIGINT PRIMARY KEY, name VARCHAR(20), seen TIMESTAMP NULL)").await;
    run(&mut client, "CREATE TABLE settings (name VARCHAR(20) PRIMARY KEY)").await;
    cluster.catch_up().await;
    cluster
}

/// Keys that no other test uses: one on shard 7 of group `a`, and one on shard 70 of group `b`.
pub fn fresh_keys() -> [i64; 2] {
    static NEXT: AtomicI64 = AtomicI64::new(0);
    let base = NEXT.fetch_add(Cluster::SHARDS.into(), Ordering::Relaxed);
    [base + 7, base + 70]
}

pub fn write_note(key: i64, body: &str) -> String {
    format!("REPLACE INTO notes VALUES ({key}, '{body}')")
}

pub fn read_note(key: i64) -> String {
    format!("SELECT body FROM notes WHERE user_id = {key}")
}

/// The note as its shard's primary has it.
pub async fn stored_note(cluster: &Cluster, key: i64) -> Option<String> {
    rows(&mut cluster.shard(Cluster::shard_of(key)).await, &read_note(key)).await.pop()
}

pub async fn run(client: &mut Conn, sql: &str) {
    // Reading to the end also finds the error of a later statement in a batch.
    let outcome = async { client.query_iter(sql).await?.drop_result().await }.await;
    outcome.unwrap_or_else(|error| panic!("{sql:.200}: {error}"));
}

pub async fn rows<Row: FromRow + Send + 'static>(client: &mut Conn, sql: &str) -> Vec<Row> {
    client.query(sql).await.unwrap_or_else(|error| panic!("{sql:.200}: {error}"))
}

pub async fn one<Row: FromRow + Send + 'static>(client: &mut Conn, sql: &str) -> Row {
    let mut rows = rows(client, sql).await;
    assert_eq!(rows.len(), 1, "rows of {sql}");
    rows.remove(0)
}

pub async fn error_of(client: &mut Conn, sql: &str) -> ServerError {
    server_error(client.query_drop(sql).await, sql)
}

#[track_caller]
pub fn server_error<T>(outcome: mysql_async::Result<T>, what: &str) -> ServerError {
    match outcome {
        Err(Error::Server(error)) => error,
        Err(other) => panic!("{what}: expected an error packet, got {other}"),
        Ok(_) => panic!("{what} should have failed"),
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected \"{part}\" in: {text}");
}

/// Waits until `server` is at work on exactly `count` statements that contain `text`.
pub async fn await_running(server: &Server, text: &str, count: u32) {
    let sql = format!(
        "SELECT COUNT(*) FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND INSTR(info, '{text}')"
    );
    let is_reached = || async { one::<u32>(&mut server.connect().await.unwrap(), &sql).await == count };
    eventually(&format!("{count} statements with {text}"), is_reached).await;
}
