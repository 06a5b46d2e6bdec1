//! `information_schema` as a client sees it. Each of its tables becomes a derived table over a server's own, which
//! keeps what shard 0 of the user's databases has and gives it logical names. The server then runs the client's query.

mod names;
mod view;

use std::collections::BTreeMap;

pub use names::{logical_definition, logical_key, name_tables_logically};
pub(crate) use view::{TOTALS, View};

use crate::{Column, Template, quote_string};

/// They describe schemas, and the tables and programs in them.
const OF_SCHEMAS: &[&str] = &[
    "CHECK_CONSTRAINTS",
    "COLUMNS",
    "COLUMNS_EXTENSIONS",
    "EVENTS",
    "KEY_COLUMN_USAGE",
    "KEY_PERIOD_USAGE",
    "PARAMETERS",
    "PARTITIONS",
    "PERIODS",
    "REFERENTIAL_CONSTRAINTS",
    "ROUTINES",
    "SCHEMATA",
    "SCHEMATA_EXTENSIONS",
    "SEQUENCES",
    "STATISTICS",
    "ST_GEOMETRY_COLUMNS",
    "TABLES",
    "TABLES_EXTENSIONS",
    "TABLE_CONSTRAINTS",
    "TABLE_CONSTRAINTS_EXTENSIONS",
    "TRIGGERS",
    "VIEWS",
    "VIEW_ROUTINE_USAGE",
    "VIEW_TABLE_USAGE",
];
/// They name no schema, account or other session.
const OF_THE_SERVER: &[&str] = &[
    "CHARACTER_SETS",
    "COLLATIONS",
    "COLLATION_CHARACTER_SET_APPLICABILITY",
    "ENGINES",
    "GLOBAL_STATUS",
    "GLOBAL_VARIABLES",
    "KEYWORDS",
    "PLUGINS",
    "SESSION_STATUS",
    "SESSION_VARIABLES",
    "SPATIAL_REF_SYS",
    "SQL_FUNCTIONS",
    "ST_SPATIAL_REFERENCE_SYSTEMS",
    "ST_UNITS_OF_MEASURE",
];
/// A logical database has no files, histograms or grants of its own. Dump tools ask for them all the same.
const EMPTY: &[&str] = &[
    "COLUMN_PRIVILEGES",
    "COLUMN_STATISTICS",
    "FILES",
    "SCHEMA_PRIVILEGES",
    "TABLESPACES",
    "TABLE_PRIVILEGES",
    "USER_PRIVILEGES",
];

/// The columns of those [`Dictionary::served`] tables that the servers have, by the table's name in upper case.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Dictionary(pub BTreeMap<String, Vec<Column>>);

impl Dictionary {
    pub fn served() -> impl Iterator<Item = &'static str> {
        OF_SCHEMAS.iter().chain(OF_THE_SERVER).chain(EMPTY).copied()
    }
}

pub(crate) fn is_dictionary(database: &str) -> bool {
    database.eq_ignore_ascii_case("information_schema")
}

/// A string that reads the same on any connection.
pub(crate) fn text(value: &str) -> String {
    format!("_utf8mb4 {}", quote_string(value.as_bytes()))
}

/// Rows that the server which runs a statement cannot see for itself.
#[derive(Debug)]
pub struct Fetch {
    pub group: String,
    /// Each cell of its result is SQL, to be added to the filling numbered `filling`.
    pub query: Template,
    pub filling: usize,
}
