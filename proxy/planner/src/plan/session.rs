//! Plans that change or show a session's state.

use std::sync::Arc;

use rhumb_rules::Consistency;

use crate::{Catalog, Template};

pub const ISOLATION_LEVELS: [&str; 4] = ["READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TransactionStep {
    Begin {
        read_only: Option<bool>,
        with_snapshot: bool,
    },
    End {
        commits: bool,
        chains: bool,
    },
    Savepoint(String),
    RollbackTo(String),
    Release(String),
    /// `SET TRANSACTION` without SESSION, for the next transaction only.
    Prepare {
        isolation: Option<&'static str>,
        read_only: Option<bool>,
    },
}

/// A variable that follows its client from one server connection to the next.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Setting {
    /// In lower case.
    System(String),
    /// In lower case, without its `@`.
    User(String),
}

#[derive(Debug)]
pub struct SetPlan {
    /// What a server runs, so that it checks and computes the values. `None` if only Rhumb's own variables are set.
    pub statement: Option<Template>,
    /// The variables to read back from it.
    pub changes: Vec<Setting>,
    pub autocommit: Option<bool>,
    /// `Some(None)` for the user's own.
    pub consistency: Option<Option<Consistency>>,
}

#[derive(Debug)]
pub enum Show {
    Databases,
    Warnings {
        only_errors: bool,
    },
    /// Some shards of a database.
    Shards {
        catalog: Arc<Catalog>,
        shards: Vec<u32>,
    },
}
