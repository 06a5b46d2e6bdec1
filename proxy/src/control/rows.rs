//! Edits whose safety depends on the rows that are stored.

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};
use rhumb_planner::{path, quote_name};
use rhumb_rules::{Database, Key, Part, Reads, ShardList, Sharding};

use super::connect::is_true;
use super::contents::broadcast;
use super::primaries::{Primaries, Primary};
use super::{ControlError, Finding, SCRATCH_SCHEMA, select};

/// How many keys one query names.
const BATCH: usize = 1000;
/// How many rows of each shard an adopted table is judged by.
const SAMPLE: usize = 100;
const STOP_THE_PROXIES: &str = "Stop the proxies, apply, and start them again.";

/// A table whose rows must be looked at before its new rule is allowed.
pub struct Doubt<'a> {
    /// Such as `shop.users`.
    pub label: String,
    pub database: &'a Database,
    pub table: &'a str,
    pub kind: DoubtKind<'a>,
}

pub enum DoubtKind<'a> {
    /// It is adopted, and these shards, which its rule does not use, must have none of its rows.
    Unused(ShardList),
    /// It is adopted, and its rows must look as if they had been spread by this rule.
    Adopted { key: &'a str, sharding: &'a Sharding },
    /// It is adopted as broadcast, so its copies must be alike.
    Copies,
    /// The table or sequence is to get its ids from elsewhere.
    Renumbered,
    /// Some keys may change shards.
    Respread { key: &'a str, from: &'a Sharding, to: &'a Sharding },
}

/// The rows that an edit would leave where Rhumb does not look for them.
#[derive(Default)]
struct Stranded {
    rows: u64,
    /// One of them, in words.
    example: String,
}

pub async fn refusals(doubts: &[Doubt<'_>], primaries: &mut Primaries) -> Vec<Finding> {
    let mut findings = Vec::new();
    for doubt in doubts {
        if let DoubtKind::Copies = doubt.kind {
            let urls: Vec<_> = primaries.0.iter().map(|primary| (primary.group.as_str(), &primary.url)).collect();
            findings.extend(broadcast::differing(&doubt.label, doubt.database, doubt.table, &urls).await);
            continue;
        }
        let each = primaries
            .0
            .iter_mut()
            .map(async |primary| doubt.judge(primary).await.unwrap_or_else(|error| Some(primary.failure(error))));
        let mut found: Vec<_> = join_all(each).await.into_iter().flatten().collect();
        found.dedup();
        findings.extend(found);
    }
    findings
}

impl Doubt<'_> {
    async fn judge(&self, Primary { group, conn, .. }: &mut Primary) -> Result<Option<Finding>, ControlError> {
        let (label, is_here) = (&self.label, |shard: &u32| self.database.group(*shard) == group);
        let (key, from, to) = match self.kind {
            DoubtKind::Respread { key, from, to } => (key, from, to),
            DoubtKind::Adopted { key, sharding } => return self.sample(conn, group, key, sharding).await,
            DoubtKind::Copies => return Ok(None),
            DoubtKind::Renumbered => {
                let cause = format!("{label} would get its ids from elsewhere, while a running proxy hands out others");
                return Ok(is_served(conn).await?.then(|| Finding::new(cause, STOP_THE_PROXIES)));
            }
            DoubtKind::Unused(ref shards) => {
                let mut filled = ShardList::default();
                let tables = self.database.tables_a_shard(self.table);
                for part in shards.iter().filter(is_here).flat_map(|shard| Part::all_of(shard, tables)) {
                    if is_true(conn, &format!("SELECT 1 FROM {} LIMIT 1", self.on(part))).await? {
                        filled.insert(part.shard);
                    }
                }
                return Ok((!filled.is_empty()).then(|| {
                    Finding::new(
                        format!("{label} has rows on {}, which its rule does not use", filled.in_words()),
                        "Correct the rule. If those rows are stale, delete them.",
                    )
                }));
            }
        };
        let (was_served, mut stranded) = (is_served(conn).await?, Stranded::default());
        let moved = to.keys_moved_from(from);
        for part in from.parts().filter(|part| is_here(&part.shard)) {
            let leaving = moved.as_ref().map(|keys| keys.iter().filter(|&&key| from.part(key) == Some(part)));
            for filter in filters(&quote_name(key), from.reads(), leaving.map(|keys| keys.copied().collect())) {
                // A locking read waits for the prepared transactions that a stopped proxy has left.
                let lock = if was_served { "" } else { "LOCK IN SHARE MODE" };
                let sql = format!("SELECT {} FROM {} WHERE {filter} {lock}", quote_name(key), self.on(part));
                stranded.count(conn, &sql, part, from, to).await?;
            }
        }
        Ok(if stranded.rows > 0 {
            Some(Finding::new(
                format!(
                    "the edit would strand {} of the rows of {label} on group {group}: {}",
                    stranded.rows, stranded.example
                ),
                "Keep those keys where they are: apply does not move rows.",
            ))
        } else if was_served || is_served(conn).await? {
            Some(Finding::new(
                format!("keys of {label} would change shards, and a running proxy may store such a key at any moment"),
                STOP_THE_PROXIES,
            ))
        } else {
            None
        })
    }

    /// A few misplaced rows are left to `check --connect`. If a third are, the rule is wrong.
    async fn sample(
        &self,
        conn: &mut Conn,
        group: &str,
        key: &str,
        sharding: &Sharding,
    ) -> Result<Option<Finding>, ControlError> {
        let (label, mut read, mut misplaced) = (&self.label, 0, 0);
        for part in sharding.parts().filter(|part| self.database.group(part.shard) == group) {
            let sql = format!("SELECT {} FROM {} LIMIT {SAMPLE}", quote_name(key), self.on(part));
            let rows = match select::<Row>(conn, &sql).await {
                Err(error) if error.lacks_column() => {
                    return Ok(Some(Finding::new(format!("{label} has no column {key}"), "Correct the rule's key.")));
                }
                rows => rows?,
            };
            for row in rows {
                let Some(Value::Bytes(bytes)) = row.as_ref(0) else { continue };
                let (text, is_number) =
                    (String::from_utf8_lossy(bytes), row.columns_ref()[0].column_type().is_numeric_type());
                read += 1;
                misplaced += usize::from(
                    stored_key(sharding, &text, is_number).is_some_and(|key| sharding.part(key) != Some(part)),
                );
            }
        }
        Ok((misplaced * 3 > read).then(|| {
            Finding::new(
                format!("{label} was not spread by its rule: {misplaced} of {read} rows read on group {group} belong elsewhere"),
                "Give it the key and the algorithm by which its rows were stored.",
            )
        }))
    }

    fn on(&self, part: Part) -> String {
        path(self.database, self.table, part)
    }
}

/// Conditions that between them find all rows with one of `keys`, or all rows if the keys are not known.
fn filters(column: &str, reads: Reads, keys: Option<Vec<Key>>) -> Vec<String> {
    match keys {
        Some(keys) if keys.is_empty() || reads == Reads::Number => {
            let list = |keys: &[Key]| keys.iter().map(|&key| reads.spell(key)).collect::<Vec<_>>().join(",");
            keys.chunks(BATCH).map(|keys| format!("{column} IN ({})", list(keys))).collect()
        }
        _ => vec!["TRUE".to_owned()],
    }
}

/// A key as a server prints it. `is_number` tells of its column.
pub fn stored_key<'t>(sharding: &Sharding, text: &'t str, is_number: bool) -> Option<Key<'t>> {
    if is_number && sharding.reads().is_text() { Reads::Number } else { sharding.reads() }.key(text)
}

/// Such as `shard 5`, or `shard 5, table 2`.
pub fn in_words(part: Option<Part>, sharding: Option<&Sharding>) -> String {
    match part {
        Some(Part { shard, table }) if sharding.is_some_and(|sharding| sharding.tables() > 1) => {
            format!("shard {shard}, table {table}")
        }
        Some(part) => format!("shard {}", part.shard),
        None => "no shard".to_owned(),
    }
}

/// Every proxy keeps a connection to every primary, to recover transactions.
async fn is_served(conn: &mut Conn) -> Result<bool, ControlError> {
    is_true(conn, &format!("SELECT COUNT(*) FROM information_schema.processlist WHERE db = '{SCRATCH_SCHEMA}'")).await
}

impl Stranded {
    /// `sql` gives the keys of rows in `part`. One that is misplaced already is not this edit's fault.
    async fn count(
        &mut self,
        conn: &mut Conn,
        sql: &str,
        part: Part,
        from: &Sharding,
        to: &Sharding,
    ) -> Result<(), ControlError> {
        let mut result = conn.query_iter(sql).await?;
        let is_number = result.columns_ref().first().is_some_and(|column| column.column_type().is_numeric_type());
        while let Some(row) = result.next().await? {
            let Some(Value::Bytes(bytes)) = row.as_ref(0) else { continue };
            let text = String::from_utf8_lossy(bytes);
            let part_under = |sharding: &Sharding| sharding.part(stored_key(sharding, &text, is_number)?);
            let after = part_under(to);
            if after != Some(part) && part_under(from) == Some(part) {
                self.rows += 1;
                if self.example.is_empty() {
                    self.example = format!(
                        "key {text} is on {}, and would belong on {}",
                        in_words(Some(part), Some(from)),
                        in_words(after, Some(to))
                    );
                }
            }
        }
        Ok(())
    }
}
