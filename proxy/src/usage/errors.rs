//! The few kinds that errors are counted by.

use rhumb_planner::refusal::{REFUSED, SYNTAX};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// A server could not be reached, or takes no writes.
    Server,
    /// No connection became free.
    Overload,
    /// A time limit, a KILL, or a client that left.
    Interrupted,
    Lock,
    /// Rhumb cannot answer it exactly.
    Refused,
    Denied,
    Constraint,
    Syntax,
    Other,
}

impl ErrorKind {
    pub const ALL: [(&str, Self); 9] = [
        ("server", Self::Server),
        ("overload", Self::Overload),
        ("interrupted", Self::Interrupted),
        ("lock", Self::Lock),
        ("refused", Self::Refused),
        ("denied", Self::Denied),
        ("constraint", Self::Constraint),
        ("syntax", Self::Syntax),
        ("other", Self::Other),
    ];
    /// Stands for the error that a client which has gone cannot be told.
    pub const CLIENT_GONE: u16 = 1160;

    #[cold]
    pub fn of(code: u16) -> Self {
        match code {
            1429 | 1053 | 1290 | 1836 | 1927 => Self::Server,
            1040 | 1203 | 1226 => Self::Overload,
            Self::CLIENT_GONE | 1028 | 1317 | 1969 | 3024 => Self::Interrupted,
            1205 | 1213 | 3572 => Self::Lock,
            REFUSED => Self::Refused,
            1044 | 1045 | 1142 | 1143 | 1227 => Self::Denied,
            1048 | 1062 | 1451 | 1452 | 3819 | 4025 => Self::Constraint,
            SYNTAX => Self::Syntax,
            _ => Self::Other,
        }
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}
