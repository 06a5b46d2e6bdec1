//! Whether a primary's account may do what serving needs. A server is asked to prepare each statement, and not to run
//! it, which takes roles and patterns into account as no reading of the grants would.

use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_planner::{quote_name, quote_string};
use rhumb_rules::{Layout, ShardList};

use super::primaries::Primary;
use super::survey::GroupState;
use super::{ControlError, Finding, SCRATCH_SCHEMA, record};

/// A server checks privileges before it finds that there is no such table or column.
const ABSENT: &str = "_rhumb_absent";

pub async fn missing(primary: &mut Primary, layout: &Layout, state: &GroupState) -> Result<Vec<Finding>, ControlError> {
    let (Primary { group, conn, label, .. }, mut findings) = (primary, Vec::new());
    let mut report = |privileges: &[&str], place: &str, schemas: &str| {
        let list = privileges.join(", ");
        findings.extend((!list.is_empty()).then(|| {
            Finding::new(
                format!("the account on {label} lacks {list} on {place}"),
                format!("Grant it {list} ON {schemas}."),
            )
        }));
    };
    for (name, database) in &layout.databases {
        let (mut privileges, mut shards) = (Vec::new(), ShardList::default());
        for shard in (0..database.shards()).filter(|&shard| database.group(shard) == group) {
            let schema = database.schema(shard);
            for privilege in lacking(conn, schema, state.tables(schema).next().unwrap_or(ABSENT)).await? {
                privileges.extend(Some(privilege).filter(|privilege| !privileges.contains(privilege)));
                shards.insert(shard);
            }
        }
        let first = shards.iter().next().map_or("", |shard| database.schema(shard));
        let others = if shards.len() > 1 { ", and on the others' schemas" } else { "" };
        report(&privileges, &format!("{name} {}", shards.in_words()), &format!("{}.*{others}", quote_name(first)));
    }
    let mut own = lacking(conn, record::SCHEMA, "sequences").await?;
    if is_denied(conn, &format!("CREATE TEMPORARY TABLE {SCRATCH_SCHEMA}.{ABSENT} (n INT)")).await? {
        own.push("CREATE TEMPORARY TABLES");
    }
    report(&own, "Rhumb's own schemas", "`\\_rhumb%`.*");
    Ok(findings)
}

async fn lacking(conn: &mut Conn, schema: &str, table: &str) -> Result<Vec<&'static str>, ControlError> {
    let (table, mut lacking) = (format!("{}.{}", quote_name(schema), quote_name(table)), Vec::new());
    for (privilege, sql) in [
        ("SELECT", format!("SELECT * FROM {table}")),
        ("INSERT", format!("INSERT INTO {table} SET {ABSENT} = 0")),
        ("UPDATE", format!("UPDATE {table} SET {ABSENT} = 0")),
        ("DELETE", format!("DELETE FROM {table} WHERE FALSE")),
    ] {
        lacking.extend(is_denied(conn, &sql).await?.then_some(privilege));
    }
    Ok(lacking)
}

async fn is_denied(conn: &mut Conn, sql: &str) -> Result<bool, ControlError> {
    match conn.query_drop(format!("PREPARE probe FROM {}", quote_string(sql.as_bytes()))).await {
        Ok(()) => Ok(false),
        Err(error @ mysql_async::Error::Server(_)) => Ok(ControlError::from(error).is_access_denied()),
        Err(error) => Err(error.into()),
    }
}
