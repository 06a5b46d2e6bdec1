//! Rhumb's own errors. Where MySQL has an error for the same fault, its number and wording are used.

use std::fmt::Display;

use rhumb_wire::SqlError;

use crate::Catalog;

pub const SYNTAX: u16 = 1064;
pub const NO_SUCH_TABLE: u16 = 1146;
pub const NO_SUCH_COLUMN: u16 = 1054;
pub const WRONG_VALUE_COUNT: u16 = 1136;
pub const REFUSED: u16 = 1235;

/// The statement may be valid SQL, but cannot be answered exactly.
pub fn because(cause: impl Display, mend: impl Display) -> SqlError {
    SqlError::new(REFUSED, b"42000", format!("Rhumb: {cause}; {mend}"))
}

pub(crate) fn pinned(cause: impl Display, pin: u32) -> SqlError {
    because(format!("{cause}, and the statement is pinned to shard {pin}"), "run it unpinned")
}

pub(crate) fn syntax(rest: &[u8]) -> SqlError {
    let near = String::from_utf8_lossy(&rest[..rest.len().min(80)]);
    SqlError::new(SYNTAX, b"42000", format!("Rhumb cannot read this SQL; check the syntax near '{near}'"))
}

pub(crate) fn name_needs_utf8() -> SqlError {
    because("a name here has letters that need a UTF-8 connection", "run SET NAMES utf8mb4")
}

pub fn no_database() -> SqlError {
    SqlError::new(1046, b"3D000", "No database selected")
}

pub fn database_denied(name: &str) -> SqlError {
    let mend = "SHOW DATABASES lists those that the rules allow";
    SqlError::new(1044, b"42000", format!("Access denied to database '{name}'; {mend}"))
}

pub(crate) fn no_such_table(database: &str, table: &str) -> SqlError {
    SqlError::new(NO_SUCH_TABLE, b"42S02", format!("Table '{database}.{table}' doesn't exist"))
}

pub(crate) fn no_such_column(column: &str) -> SqlError {
    SqlError::new(NO_SUCH_COLUMN, b"42S22", format!("Unknown column '{column}' in 'field list'"))
}

pub(crate) fn ambiguous_column(column: &str) -> SqlError {
    SqlError::new(1052, b"23000", format!("Column '{column}' in field list is ambiguous"))
}

pub fn no_such_shard(catalog: &Catalog, shard: impl Display) -> SqlError {
    let (database, last) = (&catalog.name, catalog.rules.shards() - 1);
    let names = catalog.rules.shard_name(0).map_or("", |_| ", and SHOW SHARDS lists their names");
    let message = format!("Unknown database '{database}:{shard}'; its shards are 0 to {last}{names}");
    SqlError::new(1049, b"42000", message)
}
