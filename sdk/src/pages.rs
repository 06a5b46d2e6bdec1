//! The statements that read a table page by page.

use mysql_async::{Row, Value};

use crate::key::{Key, Paging, Side};
use crate::sql::{Sql, quoted};
use crate::table::Table;
use crate::{Error, Scan};

/// A place in the key's order: one value for each part of the key.
pub(crate) type Position = Vec<Value>;

pub(crate) struct Pages {
    key: Key,
    /// The table, with the index to read it by.
    source: String,
    filters: Vec<Sql>,
    /// The columns that were asked for, then whatever else it takes to know a row's key.
    selected: Vec<String>,
    wanted_columns: usize,
    /// Where each part of the key is in `selected`.
    key_columns: Vec<usize>,
}

impl Pages {
    pub(crate) fn new(scan: &Scan, table: Table, filters: Vec<Sql>) -> Result<Self, Error> {
        let Table { visible_columns, key } = table;
        let mut selected: Vec<_> =
            scan.columns.as_ref().unwrap_or(&visible_columns).iter().map(|name| quoted(name)).collect();
        let wanted_columns = selected.len();
        if wanted_columns == 0 {
            return Err(Error::NoColumns);
        }
        let mut source = quoted(&scan.table);
        let mut key_columns = Vec::new();
        if key.paging() != Paging::Whole {
            // A filter could otherwise draw the server to another index, and so to a sort for every page.
            source += &format!(" FORCE INDEX ({})", quoted(&key.index));
            for expression in key.parts.iter().map(|part| part.expression()) {
                key_columns.push(selected.iter().position(|column| *column == expression).unwrap_or_else(|| {
                    selected.push(expression);
                    selected.len() - 1
                }));
            }
        }
        Ok(Self { key, source, filters, selected, wanted_columns, key_columns })
    }

    pub(crate) fn paging(&self) -> Paging {
        self.key.paging()
    }

    /// How many of a page's leading columns were asked for.
    pub(crate) fn wanted_columns(&self) -> usize {
        self.wanted_columns
    }

    /// The rows after `start` in order, up to and including `fence`, and `limit` of them at most.
    pub(crate) fn page(&self, start: Option<&[Value]>, fence: Option<&[Value]>, limit: Option<u32>) -> Sql {
        let after = start.map(|start| self.key.condition(Side::After, start));
        let up_to = fence.map(|fence| self.key.condition(Side::UpToAndIncluding, fence));
        // The optimizer does not look inside `IS TRUE`. It may on the first page, to skip to the first match.
        let hides_filters = start.is_some() && self.key.has_leading_text();
        let filters = self.filters.iter().cloned().map(|filter| {
            if hides_filters { Sql::new("(", []).then(filter).then(Sql::new(") IS TRUE", [])) } else { filter }
        });
        self.select(&self.selected, after.into_iter().chain(up_to).chain(filters))
            .then(Sql::new(format!(" ORDER BY {}", self.key.order(start)), []))
            .then(limit.map(|rows| Sql::new(" LIMIT ?", [rows.into()])).unwrap_or_default())
    }

    /// The key of the last row of a [`page`](Self::page).
    pub(crate) fn position_of(&self, row: &Row) -> Result<Position, Error> {
        self.key.parts.iter().zip(&self.key_columns).map(|(part, &column)| part.position(row.as_ref(column))).collect()
    }

    /// Finds a key about `rows` rows past `start`, if that many are left.
    ///
    /// It has no `ORDER BY`, which would sort all that is left. Any key after `start` is a correct fence; that the
    /// server walks the index in order only keeps pages near their size.
    pub(crate) fn fence(&self, start: Option<&[Value]>, rows: u32) -> Sql {
        let expressions: Vec<_> = self.key.parts.iter().map(|part| part.expression()).collect();
        self.select(&expressions, start.map(|start| self.key.condition(Side::After, start)))
            .then(Sql::new(" LIMIT 1 OFFSET ?", [rows.saturating_sub(1).into()]))
    }

    /// The key that a [`fence`](Self::fence) found.
    pub(crate) fn position_of_fence(&self, row: &Row) -> Result<Position, Error> {
        self.key.parts.iter().enumerate().map(|(column, part)| part.position(row.as_ref(column))).collect()
    }

    fn select(&self, columns: &[String], conditions: impl IntoIterator<Item = Sql>) -> Sql {
        let conditions = Sql::join("AND", conditions);
        let keyword = if conditions.text.is_empty() { "" } else { " WHERE " };
        Sql::new(format!("SELECT {} FROM {}{keyword}", columns.join(", "), self.source), []).then(conditions)
    }
}
