//! The warnings of a write's many statements, as one statement would give them.

use std::collections::BTreeSet;

use crate::backend::Table;

pub const SHOW_WARNINGS: &str = "SHOW WARNINGS LIMIT 1024";
const MOST_KEPT: usize = 1024;
/// These are about the statement's text or its table, and not about a row: deprecations, hints, unsafe logging, a
/// missing default.
const OF_THE_STATEMENT: [&[u8]; 12] =
    [b"1064", b"1287", b"1364", b"1592", b"1681", b"3005", b"3126", b"3128", b"3719", b"3720", b"3778", b"3962"];

type Row = Vec<Option<Vec<u8>>>;

#[derive(Default)]
pub struct Warnings {
    pub count: u64,
    /// Each with the number of the row that it is about, as far as that is known.
    kept: Vec<(Option<u64>, Row)>,
    said_once: BTreeSet<Row>,
}

impl Warnings {
    /// `place` mends a message, and says which row it is about.
    pub fn add(&mut self, count: u16, shown: Table, place: impl Fn(&mut Vec<u8>) -> Option<u64>) {
        let (repeated, new): (Vec<Row>, Vec<Row>) =
            shown.rows.into_iter().take(count.into()).partition(|row| self.said_once.contains(row));
        self.count += u64::from(count) - repeated.len() as u64;
        for mut row in new {
            let is_general = matches!(&row[..], [_, Some(code), _] if OF_THE_STATEMENT.contains(&&code[..]));
            self.said_once.extend(is_general.then(|| row.clone()));
            let number = row.last_mut().and_then(|message| place(message.as_mut()?));
            self.kept.push((number.filter(|_| !is_general), row));
        }
        if self.kept.len() > 2 * MOST_KEPT {
            self.keep_first(MOST_KEPT);
        }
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
