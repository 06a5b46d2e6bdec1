//! `serve`: a scheduler, with its signals and its page of metrics.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::worker::{Owned, Plain};
use crate::{Error, Jobs, Observer, Scheduler, Serving, Stop};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// Run the jobs of these domains [default: the jobs that name none, whose domain is `default`]
    #[arg(long = "domain", value_name = "NAME", value_delimiter = ',')]
    domains: Vec<String>,
    /// A trigger prefers the scheduler of the same name each time [default: the host's]
    #[arg(long)]
    name: Option<String>,
    /// Serve /metrics for Prometheus here, as in 127.0.0.1:9308
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,
    /// After SIGTERM or SIGINT, how long commands and calls may go on
    #[arg(long, value_name = "MS", default_value_t = 20_000)]
    drain_ms: u32,
}

impl Options {
    pub(super) async fn serve(&self, jobs: &Jobs, stop: &Stop) -> Result<(), Error> {
        let mut hang_ups =
            signal(SignalKind::hangup()).map_err(|error| Error::Job(format!("cannot watch for signals: {error}")))?;
        let listener = match self.metrics {
            Some(address) => Some(TcpListener::bind(address).await.map_err(|error| {
                Error::Job(format!("cannot listen on {address}: {error}; choose another with --metrics"))
            })?),
            None => None,
        };
        let serving = Serving::default().drain(Duration::from_millis(self.drain_ms.into()));
        let serving = self.domains.iter().map(|domain| domain.trim()).fold(serving, Serving::domain);
        let scheduler = Scheduler::start(jobs, self.name.iter().fold(serving, Serving::name)).await?;
        let metrics = scheduler.metrics_source();
        let pages = Router::new().route("/metrics", get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics())));
        let _pages = listener.map(|listener| Owned::spawn(axum::serve(listener, pages).into_future()));
        Plain.note(&format!("serving {}", scheduler.jobs().join(", ")));
        loop {
            tokio::select! {
                _ = hang_ups.recv() => scheduler.reread(),
                () = stop.requested() => break,
            }
        }
        Plain.note("stopping; a second signal ends it at once");
        scheduler.stop().await;
        Ok(())
    }
}
