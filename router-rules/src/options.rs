//! What a database's rules say besides its layout. It is not stored, so an edit needs no `apply`.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DatabaseOptions {
    /// By table in lower case.
    pub(crate) unique_per_shard: BTreeMap<String, Vec<String>>,
}

impl DatabaseOptions {
    /// The names of a table's UNIQUE keys that need to hold only within each shard, ignoring letter case.
    pub fn unique_per_shard(&self, table: &str) -> &[String] {
        self.unique_per_shard.get(&table.to_lowercase()).map_or(&[], Vec::as_slice)
    }
}
