//! `rhumb jobs`. The commands are the SDK's, which gives a user's own program the same ones.

use std::path::PathBuf;
use std::process::ExitCode;

use miette::IntoDiagnostic;
use rhumb_sdk::Jobs;
use rhumb_sdk::cli::Command;

/// Run and steer the jobs of a jobs file
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    command: Command<File>,
}

#[derive(clap::Args)]
struct File {
    /// The jobs file
    jobs: PathBuf,
}

pub fn run(Args { command }: Args) -> miette::Result<ExitCode> {
    let jobs = Jobs::load(&command.source().jobs)?;
    // A second thread keeps the leases while the first is held up, as by a terminal that takes no output.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().into_diagnostic()?;
    let code = runtime.block_on(command.execute(&jobs));
    runtime.shutdown_background();
    Ok(code)
}
