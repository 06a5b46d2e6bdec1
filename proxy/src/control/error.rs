//! Why the control plane could not act, or would not.

use std::error::Error;

use miette::Diagnostic;
use serde::Serialize;

/// To a database, a table, a column, and an action.
pub(super) const ACCESS_DENIED: [u16; 4] = [1044, 1142, 1143, 1227];

/// Each message holds its cause, so one line of a log tells all.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum ControlError {
    #[error("cannot connect to {server}: {}", root_cause(.cause))]
    #[diagnostic(help("Check that the server runs, and the address and account in the rules."))]
    Connect { server: String, cause: mysql_async::Error },

    #[error("cannot connect to {server}: no answer within {seconds} s")]
    #[diagnostic(help("Check that the server runs, and that the address in the rules is a MySQL port."))]
    ConnectTimeout { server: String, seconds: u64 },

    #[error("{}", root_cause(.0))]
    #[diagnostic(help("Mend that on the server, then run the command again."))]
    Query(mysql_async::Error),

    #[error("the layout recorded in _rhumb.layout cannot be read: {0}")]
    #[diagnostic(help("If a newer Rhumb applied it, upgrade this one."))]
    UnreadableRecord(String),

    #[error("the server's answer has an unexpected shape: {0}")]
    #[diagnostic(help("Check that it is a MySQL or MariaDB server, and not a proxy."))]
    UnexpectedRow(#[from] mysql_async::FromRowError),

    #[error("another `rhumb apply` has held the server's lock for {seconds} s")]
    #[diagnostic(help("Wait for it. If it hangs, `SELECT IS_USED_LOCK('{lock}')` gives its connection id."))]
    Busy { lock: &'static str, seconds: u32 },
}

impl ControlError {
    pub(super) fn is_access_denied(&self) -> bool {
        self.is_one_of(&ACCESS_DENIED)
    }

    /// The table, or its whole schema, does not exist.
    pub(super) fn lacks_table(&self) -> bool {
        self.is_one_of(&[1049, 1146])
    }

    pub(super) fn lacks_column(&self) -> bool {
        self.is_one_of(&[1054])
    }

    fn is_one_of(&self, codes: &[u16]) -> bool {
        matches!(self, Self::Query(mysql_async::Error::Server(error)) if codes.contains(&error.code))
    }
}

impl From<mysql_async::Error> for ControlError {
    fn from(error: mysql_async::Error) -> Self {
        Self::Query(error)
    }
}

/// The driver's errors repeat their kind at every level.
fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

/// Something wrong with a cluster, or with an edit to its rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error, Diagnostic)]
#[error("{cause}")]
#[diagnostic(help("{mend}"))]
pub struct Finding {
    pub cause: String,
    pub mend: String,
}

impl Finding {
    pub(crate) fn new(cause: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { cause: cause.into(), mend: mend.into() }
    }

    /// `server` says which one failed, as in "group a (10.0.0.1:3306)".
    pub(super) fn failure(server: &str, error: &ControlError) -> Self {
        Self::new(format!("{server}: {error}"), error.help().map(|help| help.to_string()).unwrap_or_default())
    }
}

/// Findings as one error.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{headline}")]
pub struct Findings {
    headline: &'static str,
    #[related]
    findings: Vec<Finding>,
}

impl Findings {
    /// Fails under `headline` if there are any.
    pub fn forbid(headline: &'static str, findings: &[Finding]) -> Result<(), Self> {
        if findings.is_empty() { Ok(()) } else { Err(Self { headline, findings: findings.to_vec() }) }
    }
}
