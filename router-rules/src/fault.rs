//! What is wrong with a rules file, where, and how to mend it.
//!
//! Faults carry no source snippet: any line, a comment too, may hold a password.

use std::fmt;

use miette::Diagnostic;
use serde::Serialize;

/// What is wrong with a value, before its place in the file is known. Both parts lack the final full stop.
#[derive(Debug)]
pub struct Problem {
    pub fault: String,
    pub mend: String,
}

impl Problem {
    pub fn new(fault: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { fault: fault.into(), mend: mend.into() }
    }
}

/// One fault of a rules file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error, Diagnostic)]
pub struct Fault {
    pub file: String,
    /// Counted from 1. Absent when the file could not be read at all.
    pub line: Option<usize>,
    pub fault: String,
    pub mend: String,
}

impl Fault {
    pub(crate) fn new(file: &str, line: Option<usize>, Problem { fault, mend }: Problem) -> Self {
        let end = if mend.ends_with('?') { "" } else { "." };
        Self { file: file.to_owned(), line, fault, mend: mend + end }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(formatter, "{}{line}: {}. {}", self.file, self.fault, self.mend)
    }
}

/// Every fault of a rules file, in line order. It displays the first on one line; a miette report lists all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct RulesError {
    pub(crate) faults: Vec<Fault>,
}

impl RulesError {
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }
}

impl From<Fault> for RulesError {
    fn from(fault: Fault) -> Self {
        Self { faults: vec![fault] }
    }
}

impl fmt::Display for RulesError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.faults.as_slice() {
            [] => formatter.write_str("the rules are not valid"),
            [only] => only.fmt(formatter),
            [first, ..] => write!(formatter, "{first} (The first of {} faults.)", self.faults.len()),
        }
    }
}

impl Diagnostic for RulesError {
    fn related<'a>(&'a self) -> Option<Box<dyn Iterator<Item = &'a dyn Diagnostic> + 'a>> {
        Some(Box::new(self.faults.iter().skip(1).map(|fault| fault as &dyn Diagnostic)))
    }
}

/// The user's text as a message may show it: on one line, and not at all if it could be a URL with a password.
pub(crate) fn quoted(text: &str) -> String {
    if text.contains("://") || (text.contains(':') && text.contains('@')) {
        return "(hidden, as it may hold a password)".to_owned();
    }
    format!("`{}`", text.replace(char::is_control, "\u{fffd}"))
}

/// `1 range`, `2 ranges`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
