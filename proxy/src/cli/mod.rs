//! The command line: one file a command.

use std::process::ExitCode;

use clap::Parser;

/// A sharding proxy for MySQL.
#[derive(Parser)]
#[command(name = "rhumb", version)]
struct Cli {}

pub fn main() -> ExitCode {
    Cli::parse();
    ExitCode::SUCCESS
}
