//! What a statement about tables needs besides a relay to shard 0.

use crate::dictionary::Fetch;

#[derive(Debug)]
pub enum Inspection {
    /// Rows from other servers go into the statement.
    Fetching(Vec<Fetch>),
    /// SHOW CREATE DATABASE.
    Database,
    /// Another SHOW CREATE. A server prints physical names, and the id that its own table would give next.
    Definition {
        /// The table, if its ids come from a sequence.
        numbered: Option<String>,
    },
    /// SHOW INDEX.
    Keys,
}

impl Inspection {
    pub(crate) fn fetching(fetches: Vec<Fetch>) -> Option<Box<Self>> {
        (!fetches.is_empty()).then(|| Box::new(Self::Fetching(fetches)))
    }
}
