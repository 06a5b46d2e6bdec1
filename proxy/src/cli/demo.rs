//! `rhumb demo`

use std::convert::Infallible;

use miette::IntoDiagnostic;
use tokio::signal::unix::{SignalKind, signal};

use super::output::print;
use crate::demo::Demo;

/// Start real local servers with sample data, and serve them until Ctrl-C
#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 for clients
    #[arg(long, default_value_t = 3307, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// Run about 200 statements a second, so that the console has something to show
    #[arg(long)]
    traffic: bool,
}

pub fn run(args: Args) -> miette::Result<()> {
    tokio::runtime::Runtime::new().into_diagnostic()?.block_on(async {
        // Listening comes first, so that a signal during start-up also ends in an orderly way.
        let listen = |kind| signal(kind).into_diagnostic();
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut terminate = listen(SignalKind::terminate())?;
        let mut terminal_closed = listen(SignalKind::hangup())?;
        tokio::select! {
            Err(error) = serve(&args) => return Err(error),
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = terminal_closed.recv() => return Ok(()),
        }
        print("\nStopped the servers and removed their data.\n")
    })
}

/// Dropping this future stops everything that it has started.
async fn serve(args: &Args) -> miette::Result<Infallible> {
    let demo = Demo::start(args.port, |step| print(format!("{step}...\n"))).await?;
    print(demo.guide())?;
    if args.traffic {
        demo.generate_traffic().await;
    }
    std::future::pending().await
}
