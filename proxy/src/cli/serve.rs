use std::num::NonZeroUsize;
use std::path::PathBuf;

use miette::IntoDiagnostic;
use rhumb_rules::Rules;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

use crate::server::Server;

/// Runs the proxy until it is stopped. SIGTERM lets transactions finish. It follows edits of the rules file once they are applied.
#[derive(clap::Args)]
pub struct Args {
    /// The rules file.
    rules: PathBuf,
}

pub fn run(args: Args) -> miette::Result<()> {
    let proxy = Rules::load(&args.rules)?.proxy;
    let threads = proxy.threads.or_else(|| std::thread::available_parallelism().ok());
    super::log::start(proxy.logging.format).into_diagnostic()?;
    // Each client takes a file descriptor, and the usual soft limit is 1,024.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let runtime = match threads.map_or(1, NonZeroUsize::get) {
        1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    };
    let runtime = runtime.into_diagnostic()?;
    let outcome = runtime.block_on(async {
        let mut terminations = signal(SignalKind::terminate()).into_diagnostic()?;
        let server = Server::start(&args.rules).await?;
        let draining = async {
            terminations.recv().await;
            tokio::select! {
                () = server.drain() => {}
                _ = terminations.recv() => {}
            }
        };
        tokio::select! {
            () = draining => Ok(()),
            interrupted = tokio::signal::ctrl_c() => interrupted.into_diagnostic(),
        }
    });
    runtime.shutdown_background();
    outcome
}
