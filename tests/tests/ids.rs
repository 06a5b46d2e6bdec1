//! Generated ids and sequences, through the proxy and beside one plain database.

#[path = "ids/adoption.rs"]
mod adoption;
#[path = "ids/answers.rs"]
mod answers;
#[path = "ids/proxies.rs"]
mod proxies;
#[path = "ids/sequences.rs"]
mod sequences;
#[path = "ids/sysbench.rs"]
mod sysbench;
#[path = "ids/twins.rs"]
mod twins;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, ServerError};
use rhumb_tests::{Cluster, Shared};

const SHARDS: u32 = 4;

/// Each test has tables of its own.
const RULES: &str = r#"
texts = { key = "user_id" }
bound = { key = "user_id" }
found = { key = "user_id" }
loaded = { key = "user_id" }
redefined = { key = "user_id" }
keyed = { key = "id" }
copied = { broadcast = true }
narrow = { key = "user_id" }
adopted = { key = "user_id" }
unopened = { key = "user_id" }
crowded = { key = "user_id" }
reserved = { key = "user_id" }
killed = { key = "user_id" }
frozen = { key = "user_id" }
altered = { key = "user_id" }
switched = { key = "user_id" }
swapped = { key = "user_id" }
shadow = { key = "user_id" }
retired = { key = "user_id" }
drawn = { key = "id" }
bills = { key = "user_id", sequence = "documents" }
refunds = { sequence = "documents" }
legacy = { key = "user_id", sequence = "shared" }
sbtest1 = { key = "id" }

[databases.shop.sequences]
tickets = { start = 5000 }
documents = { start = 700 }
shared = { mycat = 3 }
unlisted = { mycat = 3 }
"#;

static CLUSTER: Shared<Cluster> = Shared::new(|| Box::pin(Cluster::builder(RULES).shards(SHARDS).start()));

fn creation(table: &str) -> String {
    format!(
        "CREATE TABLE {table} (id BIGINT AUTO_INCREMENT PRIMARY KEY, user_id INT NOT NULL, tag CHAR(4), n INT DEFAULT 0)"
    )
}

async fn run(conn: &mut Conn, sql: &str) {
    conn.query_drop(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
}

async fn numbers(conn: &mut Conn, sql: &str) -> Vec<u64> {
    conn.query(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
}

async fn error_of(conn: &mut Conn, sql: &str) -> ServerError {
    match conn.query_drop(sql).await {
        Err(Error::Server(error)) => error,
        other => panic!("{sql}: {other:?}"),
    }
}

/// Adds one row, and returns the id in the reply.
async fn try_insert(conn: &mut Conn, table: &str, user: u64) -> mysql_async::Result<u64> {
    conn.query_drop(format!("INSERT INTO {table} (user_id) VALUES ({user})")).await?;
    Ok(conn.last_insert_id().expect("a generated id"))
}

async fn insert(conn: &mut Conn, table: &str, user: u64) -> u64 {
    try_insert(conn, table, user).await.unwrap()
}

/// Asserts that no id is stored twice, and that each of `acknowledged` was given once and is stored.
async fn assert_unique(conn: &mut Conn, table: &str, mut acknowledged: Vec<u64>) {
    let stored = numbers(conn, &format!("SELECT id FROM {table} ORDER BY id")).await;
    acknowledged.sort_unstable();
    for ids in [&stored, &acknowledged] {
        assert_eq!(ids.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
    assert_eq!(acknowledged.iter().find(|id| stored.binary_search(id).is_err()), None);
}
