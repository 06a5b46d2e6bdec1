//! Why a statement did not finish.

use std::fmt::Display;

use rhumb_wire::{Malformed, SqlError};

/// MySQL's own number for a data source that cannot be reached.
const UNREACHABLE: u16 = 1429;
const READ_ONLY: [u16; 2] = [1290, 1836];
/// A shutdown, and MariaDB's "connection was killed".
const GOING_AWAY: [u16; 2] = [1053, 1927];

#[derive(Debug)]
pub enum Failure {
    /// A server's error or Rhumb's refusal. The session goes on.
    Sql(SqlError),
    /// A server could not be reached, or its connection broke. The session goes on.
    Server(SqlError),
    /// The client has gone, or cannot be told any more.
    Client,
}

impl Failure {
    pub fn server(message: impl Display) -> Self {
        Self::Server(SqlError::new(UNREACHABLE, b"HY000", format!("Rhumb: {message}")))
    }

    pub fn error(&self) -> Option<&SqlError> {
        match self {
            Self::Sql(error) | Self::Server(error) => Some(error),
            Self::Client => None,
        }
    }

    /// Whether a server refused to write, and so changed nothing.
    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Sql(error) if READ_ONLY.contains(&error.code))
    }

    /// Whether it is the server that failed, and not the statement.
    pub fn is_of_server(&self) -> bool {
        matches!(self, Self::Server(_)) || matches!(self, Self::Sql(error) if GOING_AWAY.contains(&error.code))
    }

    /// Adds to the message that the client gets.
    pub fn noting(mut self, note: impl Display) -> Self {
        if let Self::Sql(error) | Self::Server(error) = &mut self {
            error.message.extend(format!("; {note}").bytes());
        }
        self
    }
}

impl From<SqlError> for Failure {
    fn from(error: SqlError) -> Self {
        Self::Sql(error)
    }
}

impl From<Malformed> for Failure {
    fn from(fault: Malformed) -> Self {
        Self::server(format_args!("a server sent a {fault}"))
    }
}
