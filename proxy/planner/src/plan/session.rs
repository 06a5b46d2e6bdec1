//! Plans that change or show a session's state.

use std::sync::Arc;

use rhumb_rules::Consistency;

use super::{Order, Report, Window};
use crate::routing::whole_number;
use crate::{Catalog, Dialect, Statement, Template};

/// The proxy enforces these itself, as a server would close a shared connection. All but the first are MariaDB's.
pub const IDLE_LIMITS: [&str; 4] =
    ["wait_timeout", "idle_transaction_timeout", "idle_readonly_transaction_timeout", "idle_write_transaction_timeout"];
/// The user variable in which a server works out a value for `autocommit`.
pub const AUTOCOMMIT_VALUE: &str = "_rhumb_autocommit";

pub const ISOLATION_LEVELS: [&str; 4] = ["READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TransactionStep {
    Begin {
        read_only: Option<bool>,
        with_snapshot: bool,
        /// In seconds.
        idle_limit: Option<u16>,
    },
    End {
        commits: bool,
        chains: bool,
        /// RELEASE, which ends the session too.
        releases: bool,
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

impl Setting {
    /// `None` for a name with quotes or non-ASCII letters.
    pub fn user(name: &str) -> Option<Self> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_graphic() && !b"`'\"\\".contains(&byte) || byte == b' ');
        is_plain.then(|| Self::User(name.to_ascii_lowercase()))
    }
}

#[derive(Debug)]
pub struct SetPlan {
    /// What a server runs, so that it checks and computes the values. `None` if only Rhumb's own variables are set.
    pub statement: Option<Template>,
    /// The variables to read back from it.
    pub changes: Vec<Setting>,
    /// For each of `changes`, the position of its value, if all are numbers that need no server to check them.
    pub(crate) numbers: Vec<usize>,
    pub autocommit: Option<bool>,
    /// `Some(None)` for the user's own.
    pub consistency: Option<Option<Consistency>>,
}

#[derive(Debug)]
pub enum Show {
    Databases,
    /// Some shards of a database.
    Shards {
        catalog: Arc<Catalog>,
        shards: Vec<u32>,
        /// The one that holds rows on them, if one was named.
        table: Option<String>,
    },
}

impl SetPlan {
    /// The changes with their values, if no server has to work those out.
    pub fn plain(&self, statement: &Statement) -> Option<Vec<(Setting, String)>> {
        let value = |&at: &usize| String::from_utf8_lossy(statement.text(at)).into_owned();
        (!self.numbers.is_empty()).then(|| self.changes.iter().cloned().zip(self.numbers.iter().map(value)).collect())
    }
}

/// What a statement sets, besides rows.
#[derive(Debug)]
pub struct Assignments {
    /// The targets of INTO or SET come first, in order.
    pub variables: Vec<Setting>,
    /// It calls LAST_INSERT_ID with a value.
    pub sets_id: bool,
}

/// An expression without tables.
#[derive(Debug)]
pub struct Operand {
    pub text: Template,
    /// Its name, if it is no more than a user variable.
    pub variable: Option<String>,
    /// Its position, if it is one token.
    pub(crate) lone: Option<usize>,
}

impl Operand {
    /// Its value as text, if it is a string or a whole number.
    pub fn plain(&self, statement: &Statement, dialect: Dialect) -> Option<Vec<u8>> {
        let at = self.lone.filter(|&at| statement.literal_end(at).is_some())?;
        let number = || whole_number(statement.literal(at)).map(|number| number.to_string().into_bytes());
        statement.string_bytes(at, dialect).or_else(number)
    }
}

/// Names are in lower case.
#[derive(Debug)]
pub enum SessionStep {
    ProcessList { is_full: bool },
    Kill { only_query: bool, id: Operand },
    Warnings { only_errors: bool, window: Window },
    WarningCount { only_errors: bool },
    Prepare { name: String, text: Operand },
    Execute { name: String, values: Vec<Operand> },
    ExecuteImmediate { text: Operand, values: Vec<Operand> },
    Deallocate { name: String },
    Report { report: Report, window: Window },
    Order(Order),
}
