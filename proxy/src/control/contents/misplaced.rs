//! Rows on another shard than their rule gives. Every copy is sampled before any is read at length.

use std::time::Duration;

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Value};
use rhumb_planner::quote_name;
use rhumb_rules::{Database, Part, ShardList, TableRule};
use tokio::time::timeout;

use super::copies::Tables;
use crate::control::primaries::Primary;
use crate::control::rows::{in_words, stored_key};
use crate::control::{Audit, ControlError, Finding, connect};

const FIRST_SAMPLE: u64 = 1000;
const SAMPLE_GROWTH: u64 = 16;

/// One copy, and what has been seen of it.
struct Search<'a> {
    table: String,
    rule: &'a TableRule,
    part: Part,
    sql: String,
    seen: Seen,
    is_complete: bool,
}

#[derive(Default)]
struct Seen {
    rows: u64,
    misplaced: u64,
    example: String,
}

/// Also puts what it counts in place of the servers' estimates.
pub async fn search(
    name: &str,
    database: &Database,
    primaries: &[&mut Primary],
    time: Duration,
    tables: &mut Tables,
    audit: &mut Audit,
) {
    let on_group = async |primary: &&mut Primary| {
        let mut searches = searches_on(&primary.group, database, tables);
        let reading = async { read_all(connect(&primary.url).await?, &mut searches).await };
        let failure = timeout(time, reading).await.ok().and_then(Result::err);
        // What the account may not read is a finding of its own.
        (searches, failure.filter(|error| !error.is_access_denied()).map(|error| primary.failure(error)))
    };
    let (searches, failures): (Vec<_>, Vec<_>) = join_all(primaries.iter().map(on_group)).await.into_iter().unzip();
    audit.findings.extend(failures.into_iter().flatten());
    let mut searches: Vec<Search> = searches.into_iter().flatten().collect();
    searches.sort_by(|left, right| (&left.table, left.part).cmp(&(&right.table, right.part)));
    let (mut read, mut stored) = (0, 0_u64);
    for Search { table, part, seen, is_complete, .. } in &searches {
        let Some(copy) = tables.get_mut(table).and_then(|copies| copies.get_mut(part)) else { continue };
        copy.rows = if *is_complete { seen.rows } else { copy.rows.max(seen.rows) };
        (read, stored) = (read + seen.rows, stored.saturating_add(copy.rows));
    }
    audit
        .findings
        .extend(searches.chunk_by(|left, right| left.table == right.table).filter_map(|all| finding(name, all)));
    if !searches.iter().all(|search| search.is_complete) {
        audit.notes.push(format!(
            "In {name}, {read} of about {stored} sharded rows were checked for their shard; --row-seconds allows more."
        ));
    } else if read > 0 {
        audit.notes.push(format!("In {name}, all {read} sharded rows were checked for their shard."));
    }
}

fn searches_on<'a>(group: &str, database: &'a Database, tables: &Tables) -> Vec<Search<'a>> {
    let mut searches = Vec::new();
    for (table, copies) in tables {
        let Some(rule) = database.table(table) else { continue };
        for (&part, copy) in copies.iter().filter(|(part, _)| database.group(part.shard) == group) {
            let key = match rule {
                TableRule::Sharded { key, .. } if copy.table.position(key).is_some() => quote_name(key),
                TableRule::Whole(home) if *home != part.shard => "0".to_owned(),
                _ => continue,
            };
            let sql = format!("SELECT {key} FROM {}", copy.path);
            searches.push(Search { table: table.clone(), rule, part, sql, seen: Seen::default(), is_complete: false });
        }
    }
    searches
}

/// It has a connection of its own, which is dropped in the middle of a result when time is up.
async fn read_all(mut conn: Conn, searches: &mut [Search<'_>]) -> Result<(), ControlError> {
    let mut limit = FIRST_SAMPLE;
    while searches.iter().any(|search| !search.is_complete) {
        for search in searches.iter_mut().filter(|search| !search.is_complete) {
            search.read(&mut conn, limit).await?;
        }
        limit = limit.saturating_mul(SAMPLE_GROWTH);
    }
    Ok(conn.disconnect().await?)
}

impl Search<'_> {
    async fn read(&mut self, conn: &mut Conn, limit: u64) -> Result<(), ControlError> {
        let mut result = conn.query_iter(format!("{} LIMIT {limit}", self.sql)).await?;
        let is_number = result.columns_ref().first().is_some_and(|column| column.column_type().is_numeric_type());
        let mut seen = Seen::default();
        while let Some(row) = result.next().await? {
            seen.rows += 1;
            let Some(Value::Bytes(bytes)) = row.as_ref(0) else { continue };
            let text = String::from_utf8_lossy(bytes);
            let home = match self.rule {
                // A key that the rule cannot read is looked for on every shard.
                TableRule::Sharded { sharding, .. } => {
                    stored_key(sharding, &text, is_number).map_or(Some(self.part), |key| sharding.part(key))
                }
                TableRule::Whole(home) => Some((*home).into()),
                TableRule::Broadcast => Some(self.part),
            };
            seen.misplaced += u64::from(home != Some(self.part));
            if seen.misplaced == 1 && seen.example.is_empty() {
                let [here, home] = [Some(self.part), home].map(|part| in_words(part, self.rule.sharding()));
                let row = if self.rule.sharding().is_some() { format!("key {text}") } else { "a row".to_owned() };
                seen.example = format!("{row} is on {here}, and belongs on {home}");
            }
        }
        (self.is_complete, self.seen) = (seen.rows < limit, seen);
        Ok(())
    }
}

fn finding(database: &str, searches: &[Search]) -> Option<Finding> {
    let faulty = searches.iter().filter(|search| search.seen.misplaced > 0);
    let (Search { table, seen, .. }, shards) =
        (faulty.clone().next()?, ShardList::from_iter(faulty.clone().map(|search| search.part.shard)));
    let count: u64 = faulty.map(|search| search.seen.misplaced).sum();
    let read: u64 = searches.iter().map(|search| search.seen.rows).sum();
    Some(Finding::new(
        format!(
            "{database}.{table} has misplaced rows on {} ({count} of {read} read): {}",
            shards.in_words(),
            seen.example
        ),
        "Rhumb does not find them by their key. Correct the rule, or move them on the servers.",
    ))
}
