//! The statements that carry out a write on its shards, and what their replies add up to.

use std::borrow::Borrow;
use std::sync::Arc;

use rhumb_wire::Done;

use super::ShardStatement;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    /// Also REPLACE.
    Insert,
    Upsert,
    Update,
    Delete,
    Load,
    /// Lists a table's columns, which must be this many for its rows to move whole.
    Inspect(usize),
    MoveOut,
    MoveIn,
}

#[derive(Debug, Clone)]
pub struct Change {
    pub statement: ShardStatement,
    pub verb: Verb,
    /// For each of its rows, the number that the row has in the client's statement. Empty if it names no rows.
    pub rows: Vec<u64>,
    /// What a LOAD DATA reads.
    pub file: Option<Arc<Vec<u8>>>,
    /// It repeats another shard's change to a broadcast table, and so does not count.
    pub is_repeat: bool,
    /// It may generate ids, which the reply to a LOAD DATA does not tell.
    pub hides_id: bool,
}

impl Borrow<ShardStatement> for Change {
    fn borrow(&self) -> &ShardStatement {
        &self.statement
    }
}

impl Change {
    pub(crate) fn new(statement: ShardStatement, verb: Verb, rows: Vec<u64>) -> Self {
        Self { statement, verb, rows, file: None, is_repeat: false, hides_id: false }
    }

    /// Puts the client's number for the row that a server's message names, and returns it.
    pub fn renumber(&self, message: &mut Vec<u8>) -> Option<u64> {
        let digits = |bytes: &mut dyn Iterator<Item = &u8>| bytes.take_while(|byte| byte.is_ascii_digit()).count();
        let (end, prefix) = (message.len(), b"Row ");
        let place = match end - digits(&mut message.iter().rev()) {
            start if message[..start].ends_with(b" at row ") => start..end,
            _ => prefix.len()..prefix.len() + digits(&mut message.strip_prefix(prefix)?.iter()),
        };
        let own: usize = str::from_utf8(&message[place.clone()]).ok()?.parse().ok()?;
        let number = *self.rows.get(own.checked_sub(1)?)?;
        message.splice(place, number.to_string().into_bytes());
        Some(number)
    }
}

/// The numbers in a line such as `Rows matched: 1  Changed: 1  Warnings: 0`, in any language.
pub fn summary_counts(done: &Done) -> impl Iterator<Item = u64> {
    done.info.split(|byte| !byte.is_ascii_digit()).filter_map(|word| str::from_utf8(word).ok()?.parse().ok())
}

/// What one MySQL would report.
#[derive(Debug, Default)]
pub struct Tally {
    affected_rows: u64,
    /// Those of the summary line before its warnings, such as the rows matched and changed.
    counts: [u64; 3],
    has_loaded: bool,
    first_id: u64,
    /// With the number of its row.
    last_id: (u64, u64),
}

impl Tally {
    /// Returns how many rows the change met.
    pub fn add(&mut self, change: &Change, done: &Done) -> u64 {
        let affected = done.affected_rows;
        let counts = match change.verb {
            Verb::Inspect(_) | Verb::MoveOut => return affected,
            Verb::Delete | Verb::MoveIn => vec![affected, affected],
            // An INSERT of one row has no summary.
            Verb::Insert if done.info.is_empty() => vec![1, affected.abs_diff(1)],
            Verb::Upsert if done.info.is_empty() => vec![1, affected / 2],
            _ => summary_counts(done).collect(),
        };
        self.has_loaded |= change.verb == Verb::Load;
        if !change.is_repeat {
            self.affected_rows += affected;
            self.counts.iter_mut().zip(&counts).for_each(|(sum, count)| *sum += count);
        }
        if done.last_insert_id != 0 && change.verb != Verb::MoveIn {
            self.first_id = if self.first_id == 0 { done.last_insert_id } else { self.first_id };
            self.last_id = self.last_id.max((change.rows.last().copied().unwrap_or(0), done.last_insert_id));
        }
        counts.first().copied().unwrap_or(0)
    }

    pub fn has_skipped_none(&self) -> bool {
        self.affected_rows == self.counts[0] && self.affected_rows > 0
    }

    /// `summary` is the verb whose summary line the statement has, if it has one.
    pub fn done(&self, summary: Option<Verb>, warnings: u64, has_generated_id: bool) -> Done {
        let ([first, mut second, mut third], affected) = (self.counts, self.affected_rows);
        if summary == Some(Verb::Load) && !self.has_loaded {
            (second, third) = (affected.saturating_sub(first), first.saturating_sub(affected));
        }
        let info = match summary {
            Some(Verb::Insert | Verb::Upsert) => {
                format!("Records: {first}  Duplicates: {second}  Warnings: {warnings}")
            }
            Some(Verb::Update) => format!("Rows matched: {first}  Changed: {second}  Warnings: {warnings}"),
            Some(Verb::Load) => format!("Records: {first}  Deleted: {second}  Skipped: {third}  Warnings: {warnings}"),
            _ => String::new(),
        };
        Done {
            affected_rows: self.affected_rows,
            last_insert_id: if has_generated_id { self.first_id } else { self.last_id.1 },
            warnings: warnings.try_into().unwrap_or(u16::MAX),
            info: info.into_bytes(),
            ..Done::default()
        }
    }
}
