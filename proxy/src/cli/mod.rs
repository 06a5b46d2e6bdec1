//! The command line: one file a command, each with its `Args` and its `run`.

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use miette::MietteHandlerOpts;

/// A sharding proxy for MySQL.
#[derive(Parser)]
#[command(name = "rhumb", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// A command's help text is the doc comment of its `Args`.
#[derive(Subcommand)]
enum Command {}

fn run(cli: Cli) -> miette::Result<()> {
    match cli.command {}
}

pub fn main() -> ExitCode {
    // A wrapped message cannot be found with grep. If a hook is already set, that one serves as well.
    let _ = miette::set_hook(Box::new(|_| Box::new(MietteHandlerOpts::new().wrap_lines(false).build())));
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(report) => {
            // With standard error closed, only the exit code is left to tell.
            let _ = write!(std::io::stderr(), "{report:?}");
            ExitCode::FAILURE
        }
    }
}
