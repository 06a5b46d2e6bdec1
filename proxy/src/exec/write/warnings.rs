//! The warnings of a write's many statements, as one statement would give them.

use std::collections::BTreeSet;

use rhumb_wire::{Protocol, SqlError};

use crate::backend::Table;

pub const SHOW_WARNINGS: &str = "SHOW WARNINGS LIMIT 1024";
const MOST_KEPT: usize = 1024;
/// These are about the statement's text: deprecations, hints, unsafe logging.
const OF_THE_TEXT: [&[u8]; 11] =
    [b"1064", b"1287", b"1592", b"1681", b"3005", b"3126", b"3128", b"3719", b"3720", b"3778", b"3962"];
const NO_DEFAULT: &[u8] = b"1364";
/// In strict mode these fail a write, where a SELECT only warns.
const FAILS_A_WRITE: [(&str, &[u8; 5]); 4] =
    [("1292", b"22007"), ("1365", b"22012"), ("1411", b"HY000"), ("1441", b"22008")];
/// An invalid ENUM or date gives these each time that it is stored.
const OF_STORING: [&[u8]; 3] = [b"1264", b"1265", b"1292"];

type Row = Vec<Option<Vec<u8>>>;

#[derive(Default)]
pub struct Warnings {
    pub count: u64,
    /// Its client heard of its text when it prepared it.
    is_prepared: bool,
    /// A rehearsal has stored all values once.
    pub has_stored: bool,
    /// Each with the number of the row that it is about, as far as that is known.
    kept: Vec<(Option<u64>, Row)>,
    said_once: BTreeSet<Row>,
}

impl Warnings {
    pub fn new(protocol: Protocol) -> Self {
        Self { is_prepared: protocol == Protocol::Binary, ..Self::default() }
    }

    fn is_repeat(&self, row: &Row) -> bool {
        self.said_once.contains(row)
            || self.has_stored && OF_STORING.contains(&code_of(row))
            || self.is_prepared && OF_THE_TEXT.contains(&code_of(row))
    }

    /// `place` mends a message, and says which row it is about.
    pub fn add(&mut self, count: u16, shown: Table, place: impl Fn(&mut Vec<u8>) -> Option<u64>) {
        let (repeated, new): (Vec<Row>, Vec<Row>) =
            shown.rows.into_iter().take(count.into()).partition(|row| self.is_repeat(row));
        self.count += u64::from(count) - repeated.len() as u64;
        for mut row in new {
            let is_general = OF_THE_TEXT.contains(&code_of(&row)) || code_of(&row) == NO_DEFAULT;
            self.said_once.extend(is_general.then(|| row.clone()));
            let number = row.last_mut().and_then(|message| place(message.as_mut()?));
            self.kept.push((number.filter(|_| !is_general), row));
        }
        if self.kept.len() > 2 * MOST_KEPT {
            self.keep_first(MOST_KEPT);
        }
    }

    /// Takes those of a rehearsal's filters on the shards, which the rehearsal itself may give again.
    pub fn add_from_inputs(&mut self, rows: Vec<Row>, is_strict: bool) -> Result<(), SqlError> {
        // The rehearsal has the whole text.
        for row in rows.into_iter().filter(|row| !OF_THE_TEXT.contains(&code_of(row))) {
            if let [Some(level), _, Some(message)] = &row[..]
                && let Some((code, state)) = FAILS_A_WRITE.iter().find(|(code, _)| code.as_bytes() == code_of(&row))
                && is_strict
                && level != b"Note"
            {
                return Err(SqlError::new(code.parse().unwrap_or_default(), state, message.clone()));
            }
            self.count += 1;
            self.said_once.insert(row.clone());
            self.kept.push((None, row));
        }
        Ok(())
    }

    fn keep_first(&mut self, most: usize) {
        self.kept.sort_by_key(|(number, _)| *number);
        self.kept.truncate(most);
    }

    pub fn into_rows(mut self, most: usize) -> Vec<Row> {
        self.keep_first(most.min(MOST_KEPT));
        self.kept.into_iter().map(|(_, row)| row).collect()
    }
}

fn code_of(row: &Row) -> &[u8] {
    row.get(1).and_then(Option::as_deref).unwrap_or_default()
}
