//! The rows of `_rhumb`.`sequences`. A change is one conditional UPDATE, so a frozen proxy never holds a lock.

use std::time::Instant;

use rhumb_planner::{quote_name, quote_string};
use rhumb_wire::Malformed;

use super::ledger::{Id, Ledger, Moment};
use crate::backend::Connection;
use crate::failure::Failure;

const TABLE: &str = "`_rhumb`.`sequences`";

pub struct Row {
    /// The values of its key, as SQL.
    names: [String; 2],
    /// The condition that it is still as it was read. `None` if it does not exist.
    unchanged: Option<String>,
}

impl Row {
    pub async fn read(
        connection: &mut Connection,
        database: &str,
        name: &str,
    ) -> Result<(Self, Ledger, Moment), Failure> {
        let names = [database, name].map(|name| quote_string(name.as_bytes()));
        let sql = format!(
            "SELECT FLOOR(@@timestamp * 1000), next_value, has_started, holders FROM (SELECT 1) one
             LEFT JOIN {TABLE} ON database_name = {} AND name = {} LIMIT 1",
            names[0], names[1]
        );
        let asked = Instant::now();
        let found = connection.select(sql).await?;
        let unreadable = || Malformed("a row of _rhumb.sequences cannot be read");
        let moment =
            Moment { asked, on_server: found.text(0).and_then(|now| now.parse().ok()).ok_or_else(unreadable)? };
        let (Some(next), Some(has_started), Some(holders)) = (found.text(1), found.text(2), found.text(3)) else {
            return Ok((Self { names, unchanged: None }, Ledger::default(), moment));
        };
        let ledger = Ledger {
            next: next.parse().map_err(|_| unreadable())?,
            has_started: has_started == "1",
            holders: serde_json::from_str(holders).map_err(|_| unreadable())?,
        };
        let unchanged = format!(
            "next_value = {} AND has_started = {} AND holders = {}",
            ledger.next,
            ledger.has_started,
            quote_string(holders.as_bytes())
        );
        Ok((Self { names, unchanged: Some(unchanged) }, ledger, moment))
    }

    pub fn exists(&self) -> bool {
        self.unchanged.is_some()
    }

    /// Returns false if another proxy came first.
    pub async fn write(&self, connection: &mut Connection, ledger: &Ledger) -> Result<bool, Failure> {
        let (Ledger { next, has_started, holders }, [database, name]) = (ledger, &self.names);
        let holders = quote_string(&serde_json::to_vec(holders).map_err(Failure::server)?);
        let values = format!("next_value = {next}, has_started = {has_started}, holders = {holders}");
        let sql = match &self.unchanged {
            Some(unchanged) => format!(
                "UPDATE {TABLE} SET {values} WHERE database_name = {database} AND name = {name} AND {unchanged}"
            ),
            None => format!("INSERT IGNORE INTO {TABLE} SET database_name = {database}, name = {name}, {values}"),
        };
        Ok(connection.run(sql).await?.affected_rows == 1)
    }
}

/// The id that a server would give next in any of `copies`, each a schema and a table. That is above rows that are
/// deleted or uncommitted too.
pub async fn counter(connection: &mut Connection, copies: &[[&str; 2]]) -> Result<Id, Failure> {
    // MySQL would otherwise answer from a cache that is up to a day old.
    connection.run("/*!80000 SET information_schema_stats_expiry = 0 */ /*M! DO 0 */").await?;
    // For a table that it has not opened since its start, MySQL gives the counter of the last change of schema.
    let opening =
        |[schema, table]: &[&str; 2]| format!("(SELECT 1 FROM {}.{} LIMIT 0)", quote_name(schema), quote_name(table));
    connection.select(copies.iter().map(opening).collect::<Vec<_>>().join(" UNION ALL ")).await?;
    let text = |name: &str| format!("_utf8mb4 {}", quote_string(name.as_bytes()));
    let arm = |[schema, table]: &[&str; 2]| {
        format!(
            "SELECT auto_increment FROM information_schema.tables WHERE table_schema = {} AND table_name = {}",
            text(schema),
            text(table)
        )
    };
    let counters = connection
        .select(format!("{} LIMIT {}", copies.iter().map(arm).collect::<Vec<_>>().join(" UNION ALL "), copies.len()))
        .await?;
    Ok(counters.texts().filter_map(|row| row(0)?.parse().ok()).max().unwrap_or(1))
}

/// A sequence that Mycat keeps in a schema of its own.
pub struct MycatSequence<'a> {
    pub schema: &'a str,
    pub name: &'a str,
}

impl MycatSequence<'_> {
    pub async fn next_block(&self, connection: &mut Connection) -> Result<std::ops::Range<Id>, Failure> {
        let (schema, name) = (quote_name(self.schema), quote_string(self.name.as_bytes()));
        let answer = connection.select(format!("SELECT {schema}.mycat_seq_nextval({name}) LIMIT 1")).await?;
        let numbers = answer
            .text(0)
            .and_then(|text| text.split_once(','))
            .and_then(|(first, count)| first.parse::<i64>().ok().zip(count.parse::<i64>().ok()));
        let unknown = || {
            rhumb_planner::refusal::because(
                format!("Mycat gives no ids for the sequence {}", self.name),
                format!("add it to {}.MYCAT_SEQUENCE", self.schema),
            )
        };
        let (first, count) = numbers.filter(|&(first, count)| first > 0 && count > 0).ok_or_else(unknown)?;
        Ok(Id::from(first)..Id::from(first) + Id::from(count))
    }

    /// Has all later blocks start above `id`.
    pub async fn raise(&self, connection: &mut Connection, id: Id) -> Result<(), Failure> {
        let (schema, name) = (quote_name(self.schema), quote_string(self.name.as_bytes()));
        let sql = format!(
            "UPDATE {schema}.MYCAT_SEQUENCE SET current_value = {id} WHERE name = {name} AND current_value < {id}"
        );
        connection.run(sql).await.map(drop)
    }
}
