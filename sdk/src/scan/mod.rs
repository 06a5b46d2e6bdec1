//! Reading a shard's table in key order.

mod backlog;
pub(crate) mod key;
pub(crate) mod line;
pub(crate) mod pages;
pub(crate) mod reader;
pub(crate) mod rows;
pub(crate) mod table;

use mysql_async::Params;

use crate::Error;
use crate::sql::{Sql, filter};

const DEFAULT_PAGE_ROWS: u32 = 50_000;

/// A table, and which of its rows and columns to read. One `Scan` serves any number of shards.
///
/// Each page is a statement of its own, so a scan is not a snapshot. A row that is there throughout, with its key
/// unchanged, arrives exactly once; a row that is inserted or deleted meanwhile arrives at most once.
///
/// The session keeps the server's time zone, unless the key has a `TIMESTAMP` column. Then it is in UTC, for the
/// filter and the rows alike, because local time repeats an hour when the clocks go back.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan {
    pub(crate) table: String,
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) filters: Vec<(String, Params)>,
    pub(crate) replica: bool,
    pub(crate) page_rows: u32,
}

impl Scan {
    /// Every row of the table with this logical name, with the columns of `SELECT *`.
    pub fn table(name: impl Into<String>) -> Self {
        Self { table: name.into(), columns: None, filters: Vec::new(), replica: false, page_rows: DEFAULT_PAGE_ROWS }
    }

    /// Reads only these columns, in this order. They are names, not expressions, and need not include the key.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Keeps only the rows that meet a SQL condition. A row must meet the conditions of all calls.
    ///
    /// The condition is code and the parameters are data: put outside input in `parameters`, as `()`, a tuple for
    /// `?` marks, or [`params!`](mysql_async::params!) for `:name` marks.
    pub fn filter(mut self, condition: impl Into<String>, parameters: impl Into<Params>) -> Self {
        self.filters.push((condition.into(), parameters.into()));
        self
    }

    /// Reads from the shard's replicas, which may lag behind its primary.
    pub fn replica(mut self) -> Self {
        self.replica = true;
        self
    }

    /// The most rows to ask for in one statement: 50,000 by default, and at least 1. Pages of wide rows are smaller.
    pub fn page_rows(mut self, rows: u32) -> Self {
        self.page_rows = rows.max(1);
        self
    }

    /// `of_run` gives what a name stands for if a filter's own parameters lack it.
    pub(crate) fn conditions(&self, sql_mode: &str, of_run: &dyn Fn(&str) -> Option<Sql>) -> Result<Vec<Sql>, Error> {
        self.filters.iter().map(|(text, values)| filter::self_contained(text, values, sql_mode, of_run)).collect()
    }
}
