//! Where a database's generated ids come from. It is part of the layout, as all proxies must agree on it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sequences {
    /// By name in upper case.
    pub named: BTreeMap<String, Sequence>,
    /// By table in lower case: the one of `named` that numbers it.
    pub of_tables: BTreeMap<String, String>,
}

impl Sequences {
    pub fn is_empty(&self) -> bool {
        self.named.is_empty()
    }

    /// Ignoring letter case. `None` for a table that has its own.
    pub fn of_table(&self, table: &str) -> Option<&str> {
        self.of_tables.get(&table.to_lowercase()).map(String::as_str)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Sequence {
    /// Rhumb's own, which gives no value below `start`.
    Own { start: u64 },
    /// Shared with Mycat: its blocks come from the function `mycat_seq_nextval` in this schema.
    Mycat { group: String, schema: String },
}

impl fmt::Display for Sequence {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own { start } => write!(formatter, "Rhumb's own, from {start}"),
            Self::Mycat { group, schema } => write!(formatter, "Mycat's, in {schema} on group {group}"),
        }
    }
}
