//! What a database's rules say besides where rows live. It is not stored, so an edit needs no `apply`.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DatabaseOptions {
    /// By name in upper case.
    pub sequences: BTreeMap<String, Sequence>,
    /// By name in lower case. Only tables that have options are listed.
    pub(crate) tables: BTreeMap<String, TableOptions>,
}

impl DatabaseOptions {
    /// Ignoring letter case.
    pub fn table(&self, name: &str) -> Option<&TableOptions> {
        self.tables.get(&name.to_lowercase())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sequence {
    /// Rhumb's own, which gives no value below `start`.
    Own { start: u64 },
    /// Shared with Mycat: its blocks come from the function `mycat_seq_nextval` in this schema.
    Mycat { group: String, schema: String },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableOptions {
    /// The one of the database's sequences that the table's generated ids come from.
    pub sequence: Option<String>,
    /// The names of the UNIQUE keys that need to hold only within each shard.
    pub unique_per_shard: Vec<String>,
}
