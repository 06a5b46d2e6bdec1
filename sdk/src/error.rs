//! What can go wrong in a scan or a job.

use crate::sql::quoted;

/// Errors that say nothing against the statement: lock waits and deadlocks, a full pool, a server that is going
/// away, read-only or out of reach, and a connection or transaction that was ended from outside.
const PASSING: [u16; 18] =
    [1020, 1040, 1053, 1158, 1159, 1160, 1161, 1205, 1206, 1213, 1290, 1317, 1429, 1614, 1836, 1927, 2013, 4031];

/// Why a call failed. No message holds a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL cannot be used. The message does not repeat it, since any part of a malformed URL may be the password.
    #[error(
        "the URL {0}; write it as mysql://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode special characters \
         in the password"
    )]
    Url(&'static str),

    /// The proxy was not reached, or did not finish the login in time.
    #[error("cannot connect to {address}: {reason}; check that `rhumb serve` listens there")]
    Connect {
        /// The host and port.
        address: String,
        /// What the network reported.
        reason: String,
    },

    /// The URL names one shard and the scan another.
    #[error("the URL is pinned to shard {pinned}, so it cannot scan shard {wanted}; take `:{pinned}` off the URL")]
    OtherShard {
        /// The shard in the URL.
        pinned: u32,
        /// The shard that was asked for.
        wanted: u32,
    },

    /// Nothing tells the table's rows apart, so there is no place to go on from after a page.
    #[error(
        "table {table} has no primary key, and no unique key on NOT NULL columns, to page by; add one: \
         ALTER TABLE {table} ADD PRIMARY KEY (...)",
        table = quoted(.table)
    )]
    NoKey {
        /// The table's logical name.
        table: String,
    },

    /// The scan was given an empty column list.
    #[error("the scan's column list is empty; name a column, or leave the list out to get all of them")]
    NoColumns,

    /// The filter is not one self-contained condition, or does not match its parameters.
    #[error("the filter {0}")]
    Filter(String),

    /// One row does not fit the type that was asked for. The stream can go on with the next row.
    #[error(
        "cannot read a row of ({columns}) as {target}; match the number, order and types of the columns, \
         and use Option where one can be NULL"
    )]
    Conversion {
        /// The row's column names, each with the kind of value that it held.
        columns: String,
        /// The Rust type.
        target: &'static str,
    },

    /// The proxy or a server refused a statement or the login. The number and SQLSTATE are MySQL's.
    #[error(transparent)]
    Server(mysql_async::ServerError),

    /// The connection broke, or the driver could not use it.
    #[error("the connection to the proxy failed: {}", root_cause(.0))]
    Driver(mysql_async::Error),

    /// An answer did not have the shape that Rhumb and MySQL give it.
    #[error("the answer has no usable `{0}`; check that the URL names a Rhumb proxy")]
    Answer(&'static str),

    /// The task that reads ahead was stopped, as happens when its runtime shuts down.
    #[error("the scan was stopped before its last row")]
    Interrupted,

    /// The work was cut short by something that passes, such as a proxy that did not answer in time.
    #[error("{0}")]
    Disturbed(String),

    /// A job's definition, or what was asked of it, cannot be used.
    #[error("{0}")]
    Job(String),

    /// The database lacks the tables in which runs are kept.
    #[error("the database has no job tables; run `rhumb apply` on its rules")]
    NotApplied,

    /// The run has ended without success: it failed, or was cancelled.
    #[error("run {} of {} {}", .0.id, .0.job, .0.verdict())]
    Unsuccessful(Box<crate::Run>),

    /// This worker was told to stop. The run stays open for others.
    #[error("stopped before the end of run {run} of {job}, which stays open")]
    Stopped {
        /// The job's name.
        job: String,
        /// The run's id.
        run: String,
    },
}

impl Error {
    /// Whether the same call may well succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Connect { .. } | Self::Disturbed(_) => true,
            Self::Server(error) => PASSING.contains(&error.code),
            Self::Driver(error) => matches!(
                error,
                mysql_async::Error::Io(_) | mysql_async::Error::Driver(mysql_async::DriverError::ConnectionClosed)
            ),
            _ => false,
        }
    }

    pub(crate) fn has_code(&self, code: u16) -> bool {
        matches!(self, Self::Server(error) if error.code == code)
    }
}

impl From<mysql_async::Error> for Error {
    fn from(error: mysql_async::Error) -> Self {
        match error {
            mysql_async::Error::Server(refusal) => Self::Server(refusal),
            other => Self::Driver(other),
        }
    }
}

/// The driver repeats each cause in every error that wraps it, so the innermost one reads best.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}
