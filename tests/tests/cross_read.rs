//! Reads that span shards.

#[path = "cross_read/answers.rs"]
mod answers;
#[path = "cross_read/explain.rs"]
mod explain;
#[path = "cross_read/failures.rs"]
mod failures;
#[path = "cross_read/limits.rs"]
mod limits;
#[path = "cross_read/time_zones.rs"]
mod time_zones;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, ServerError};
use rhumb_tests::Shared;
use rhumb_tests::differential::Differential;

static SHOP: Shared<Differential> = Shared::new(|| Box::pin(Differential::start(1)));

/// One read of every shard for each way to combine them.
const SCATTERS: [&str; 4] = [
    "SELECT * FROM orders",
    "SELECT * FROM orders ORDER BY note, id LIMIT 600",
    "SELECT status, AVG(amount) FROM orders GROUP BY status",
    "SELECT * FROM orders o JOIN users u ON u.user_id = o.id",
];

/// The error of a statement that must fail, whether before its first row or after.
async fn error_of(client: &mut Conn, sql: &str) -> ServerError {
    match client.query::<mysql_async::Row, _>(sql).await {
        Err(mysql_async::Error::Server(error)) => error,
        Err(error) => panic!("{sql}: the client lost its connection: {error}"),
        Ok(rows) => panic!("{sql}: gave {} rows, and should have failed", rows.len()),
    }
}

async fn count(connection: &mut Conn, sql: &str) -> u64 {
    let counted = connection.query_first(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    counted.expect("one row")
}
