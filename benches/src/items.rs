//! A narrow table, once over all shards and once whole on the first primary.

use miette::{IntoDiagnostic, Result};
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, connect};

pub const RULE: &str = r#"items = { key = "id" }"#;
pub const ROWS: u32 = 100_000;

pub fn unsharded_url(cluster: &Cluster) -> String {
    format!("{}/whole", cluster.primary("a").url())
}

pub fn insert(ids: impl Iterator<Item = u32>) -> String {
    let rows: Vec<_> =
        ids.map(|id| format!("({id},{},'Item {id:09}, as the catalogue describes it')", id % 97)).collect();
    format!("INSERT INTO items (id, stock, note) VALUES {}", rows.join(","))
}

pub async fn load(cluster: &Cluster) -> Result<()> {
    cluster
        .primary("a")
        .connect()
        .await
        .into_diagnostic()?
        .query_drop("CREATE DATABASE whole")
        .await
        .into_diagnostic()?;
    for url in [cluster.url(), unsharded_url(cluster)] {
        let mut client = connect(&url).await.into_diagnostic()?;
        let definition = "CREATE TABLE items (id BIGINT PRIMARY KEY, stock INT NOT NULL, note VARCHAR(60) NOT NULL)";
        for sql in [definition, &insert(0..ROWS), "ANALYZE TABLE items"] {
            client.query_drop(sql).await.into_diagnostic()?;
        }
    }
    Ok(())
}
