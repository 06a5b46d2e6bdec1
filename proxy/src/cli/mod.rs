//! The command line: one file a command, each with its `Args` and its `run`.

mod apply;
mod check;
mod demo;
mod explain;
mod hash_password;
mod import_mycat;
mod jobs;
mod locate;
mod log;
mod output;
mod plan;
mod scan;
mod schema;
mod serve;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use miette::{IntoDiagnostic, MietteHandlerOpts};

/// A sharding proxy for MySQL.
#[derive(Parser)]
#[command(name = "rhumb", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// A command's help text is the doc comment of its `Args`.
#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Check(check::Args),
    Plan(plan::Args),
    Apply(apply::Args),
    Serve(serve::Args),
    Explain(explain::Args),
    Locate(locate::Args),
    ImportMycat(import_mycat::Args),
    Scan(scan::Args),
    Jobs(jobs::Args),
    Schema(schema::Args),
    HashPassword(hash_password::Args),
}

fn run(cli: Cli) -> miette::Result<ExitCode> {
    let outcome = match cli.command {
        Command::Demo(args) => demo::run(args),
        Command::Check(args) => check::run(args),
        Command::Plan(args) => plan::run(args),
        Command::Apply(args) => apply::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Locate(args) => locate::run(args),
        Command::ImportMycat(args) => import_mycat::run(args),
        Command::Scan(args) => scan::run(args),
        Command::Jobs(args) => return jobs::run(args),
        Command::Schema(args) => schema::run(args),
        Command::HashPassword(args) => hash_password::run(args),
    };
    outcome.map(|()| ExitCode::SUCCESS)
}

pub fn main() -> ExitCode {
    // A wrapped message cannot be found with grep. If a hook is already set, that one serves as well.
    let _ = miette::set_hook(Box::new(|_| Box::new(MietteHandlerOpts::new().wrap_lines(false).build())));
    match run(Cli::parse()) {
        Ok(code) => code,
        Err(report) => {
            // With standard error closed, only the exit code is left to tell.
            let _ = write!(std::io::stderr(), "{report:?}");
            ExitCode::FAILURE
        }
    }
}

/// Runs a short command's asynchronous part on the calling thread.
fn block_on<T>(work: impl Future<Output = T>) -> miette::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().into_diagnostic()?;
    let outcome = runtime.block_on(work);
    // Dropping the runtime would wait for a name look-up that has outlived its deadline.
    runtime.shutdown_background();
    Ok(outcome)
}
