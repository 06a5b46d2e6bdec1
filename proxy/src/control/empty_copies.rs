//! A table with a rule exists on every shard. One that is adopted may be only on those that hold its rows, as with
//! Mycat, and then gets empty copies on the others.

use mysql_async::prelude::Queryable;
use rhumb_planner::quote_name;
use rhumb_rules::{Database, Layout, ShardList};
use serde::Serialize;

use super::connect::select;
use super::primaries::Primaries;
use super::{ControlError, Finding};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EmptyCopies {
    pub database: String,
    pub table: String,
    /// The shard whose definition is copied.
    pub model: u32,
    pub shards: ShardList,
}

impl EmptyCopies {
    pub(super) async fn create(&self, layout: &Layout, primaries: &mut Primaries) -> Result<(), Finding> {
        let Some(database) = layout.databases.get(&self.database) else { return Ok(()) };
        let mut definition = String::new();
        for primary in primaries.0.iter_mut().filter(|primary| primary.group == database.group(self.model)) {
            definition = self.definition(&mut primary.conn, database).await.map_err(|error| primary.failure(error))?;
        }
        for primary in &mut primaries.0 {
            for shard in self.shards.iter().filter(|&shard| database.group(shard) == primary.group) {
                let created = in_schema(&mut primary.conn, database.schema(shard), &definition).await;
                created.map_err(|error| primary.failure(error))?;
            }
        }
        Ok(())
    }

    async fn definition(&self, conn: &mut mysql_async::Conn, database: &Database) -> Result<String, ControlError> {
        in_schema(conn, database.schema(self.model), "DO 0").await?;
        let rows: Vec<(String, String)> =
            select(conn, &format!("SHOW CREATE TABLE {}", quote_name(&self.table))).await?;
        Ok(rows.into_iter().map(|(_, definition)| definition).collect())
    }
}

/// As in a dump, a definition is printed and read without modes, and may name a parent that comes later.
async fn in_schema(conn: &mut mysql_async::Conn, schema: &str, sql: &str) -> Result<(), ControlError> {
    for statement in ["SET SESSION sql_mode = '', foreign_key_checks = 0", &format!("USE `{schema}`"), sql] {
        conn.query_drop(statement).await?;
    }
    Ok(())
}
