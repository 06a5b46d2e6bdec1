//! The statements that read a table page by page.

use mysql_async::{Row, Value};

use super::key::{Key, Paging, Side};
use super::table::Table;
use crate::sql::{Sql, quoted};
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
    /// The name and the place of the column that tells rows with the same key apart, if there can be such rows.
    tie_breaker: Option<(String, usize)>,
}

impl Pages {
    pub(crate) fn new(scan: &Scan, table: Table, filters: Vec<Sql>) -> Result<Self, Error> {
        let names = scan.columns.clone().unwrap_or_else(|| table.visible_columns());
        let Table { key, tie_breaker, .. } = table;
        let mut selected: Vec<_> = names.iter().map(|name| quoted(name)).collect();
        let wanted_columns = selected.len();
        if wanted_columns == 0 {
            return Err(Error::NoColumns);
        }
        let mut select = |expression: String| {
            selected.iter().position(|column| *column == expression).unwrap_or_else(|| {
                selected.push(expression);
                selected.len() - 1
            })
        };
        let mut source = quoted(&scan.table);
        let mut key_columns = Vec::new();
        if key.paging() != Paging::Whole {
            // A filter could otherwise draw the server to another index, and so to a sort for every page.
            source += &format!(" FORCE INDEX ({})", quoted(&key.index));
            key_columns.extend(key.parts.iter().map(|part| select(part.expression())));
        }
        let tie_breaker = tie_breaker.map(|name| (name.clone(), select(quoted(&name))));
        Ok(Self { key, source, filters, selected, wanted_columns, key_columns, tie_breaker })
    }

    pub(crate) fn key(&self) -> &Key {
        &self.key
    }

    pub(crate) fn has_ties(&self) -> bool {
        self.tie_breaker.is_some()
    }

    pub(crate) fn paging(&self) -> Paging {
        // A LIMIT could cut between two rows with one key.
        self.key.paging().max(if self.has_ties() { Paging::Fence } else { Paging::Seek })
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

    /// The names and values that tell a row of a page from all others on its shard.
    pub(crate) fn identity_of(&self, row: &Row) -> Result<Vec<(&str, Value)>, Error> {
        let names = self.key.parts.iter().map(|part| part.column.as_str());
        let tie_breaker =
            self.tie_breaker.iter().filter_map(|(name, at)| Some((name.as_str(), row.as_ref(*at)?.clone())));
        Ok(names.zip(self.position_of(row)?).chain(tie_breaker).collect())
    }

    /// Locks those rows after `start` that have one of these keys and still meet the filters.
    pub(crate) fn locked(&self, start: Option<&[Value]>, keys: &[Position]) -> Sql {
        let after = start.map(|start| self.key.condition(Side::After, start));
        let conditions = [self.key.among(keys)].into_iter().chain(after).chain(self.filters.iter().cloned());
        self.select(&self.selected, conditions).and_text(&format!(" ORDER BY {} FOR UPDATE", self.key.order(None)))
    }

    /// Finds a key about `rows` rows past `start` and no further than `end`, if that many are left.
    ///
    /// On an index of prefixes it has no `ORDER BY`, which would sort all that is left. Any key after `start` is a
    /// correct fence; that the server walks the index in order only keeps pages near their size.
    pub(crate) fn fence(&self, start: Option<&[Value]>, end: Option<&[Value]>, rows: u32) -> Sql {
        let after = start.map(|start| self.key.condition(Side::After, start));
        let up_to = end.map(|end| self.key.condition(Side::UpToAndIncluding, end));
        let order = (self.key.paging() == Paging::Seek).then(|| format!(" ORDER BY {}", self.key.order(start)));
        self.select_keys(after.into_iter().chain(up_to))
            .and_text(&order.unwrap_or_default())
            .then(Sql::new(" LIMIT 1 OFFSET ?", [rows.saturating_sub(1).into()]))
    }

    /// Finds the last key, as a fence.
    pub(crate) fn last(&self) -> Sql {
        self.select_keys([]).and_text(&format!(" ORDER BY {} LIMIT 1", self.key.reversed_order()))
    }

    fn select_keys(&self, conditions: impl IntoIterator<Item = Sql>) -> Sql {
        self.select(&self.key.parts.iter().map(|part| part.expression()).collect::<Vec<_>>(), conditions)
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
