//! Statements that change or maintain every copy of a table.

#[path = "definitions/upgrade.rs"]
mod upgrade;

use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Server, Shared};

static CLUSTER: Shared<Cluster> = Shared::new(|| Box::pin(Cluster::builder("").start()));

/// Runs statements with every privilege.
async fn administer(server: &Server, sql: &str) {
    let mut conn = server.connect_as_admin().await.unwrap();
    conn.query_drop(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    conn.disconnect().await.unwrap();
}
