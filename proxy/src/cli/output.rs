//! Reports on standard output.

use std::fmt::Display;
use std::io::{self, Write};

use miette::{Context, IntoDiagnostic};
use serde::Serialize;

/// Unlike `print!`, this does not panic when the reader has gone, as `head` does. The command still does its work.
pub fn print(text: impl Display) -> miette::Result<()> {
    let mut stdout = io::stdout().lock();
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.into_diagnostic().wrap_err("cannot write to standard output"),
    }
}

pub fn print_json(report: &impl Serialize) -> miette::Result<()> {
    print(serde_json::to_string_pretty(report).into_diagnostic()? + "\n")
}
