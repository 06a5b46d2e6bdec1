//! `run`, as a person or a launcher calls it.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::progress::Screen;
use super::{print, print_json, report};
use crate::{Client, Error, Job, Jobs, Launch, Observer, Slice, Stop};

const KUBERNETES_INDEX: &str = "JOB_COMPLETION_INDEX";
/// Kubernetes backs off for up to 6 minutes before it replaces a pod that has failed.
const KUBERNETES_RETRY: Duration = Duration::from_secs(7 * 60);
const SATURN_OUTPUT: &str = "VIP_SATURN_OUTPUT_PATH";

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Options {
    /// The job
    name: String,
    /// The run's id. The same one joins, resumes or retries that run, and does nothing once it has succeeded
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Where this worker begins, counted from 0 [default: from JOB_COMPLETION_INDEX]
    #[arg(long, value_name = "I/N")]
    slice: Option<Slice>,
    /// A value for one of the job's parameters
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = pair)]
    parameters: Vec<(String, String)>,
    /// The time that a new run is for, as in 2027-01-31T10:00:00+08:00 [default: now]
    #[arg(long, value_name = "TIME")]
    scheduled_at: Option<Timestamp>,
    /// Check the job and count its rows, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the report as JSON, and a command's output to standard error
    #[arg(long)]
    json: bool,
}

/// The first SIGINT or SIGTERM asks the worker to leave, and the second ends the process.
#[derive(Default)]
pub(super) struct Signals(Arc<OnceLock<u8>>);

impl Options {
    pub(super) async fn run(&self, jobs: &Jobs, client: &Client, signals: &Signals) -> Result<(), Error> {
        let (job, launch) = (jobs.get(&self.name)?, self.launch()?);
        if !self.dry_run {
            return work(job, client, launch, self.json, signals).await;
        }
        let counts = job.dry_run(client, launch).await?;
        if !self.json {
            return print(report::dry_run(job, &counts));
        }
        let shards: Vec<_> = counts.iter().map(|(shard, rows)| json!({ "shard": shard, "rows": rows })).collect();
        print_json(
            &json!({ "job": job.name(), "rows": counts.iter().map(|(_, rows)| rows).sum::<u64>(), "shards": shards }),
        )
    }

    fn launch(&self) -> Result<Launch, Error> {
        let mut launch = self.run.clone().map_or_else(Launch::default, Launch::run);
        if let Some(index) = std::env::var(KUBERNETES_INDEX).ok().filter(|index| !index.is_empty()) {
            let index =
                index.trim().parse().map_err(|_| Error::Job(format!("{KUBERNETES_INDEX} is no number from 0")))?;
            launch = launch.slice(Slice::new(index, None)?);
            launch.retried_within = KUBERNETES_RETRY;
        }
        let launch = self.slice.into_iter().fold(launch, Launch::slice);
        let launch = self.scheduled_at.into_iter().fold(launch, Launch::scheduled_at);
        Ok(self.parameters.iter().fold(launch, |launch, (name, value)| launch.parameter(name, value)))
    }
}

pub(super) async fn work(
    job: &Job,
    client: &Client,
    launch: Launch,
    json: bool,
    signals: &Signals,
) -> Result<(), Error> {
    let screen = Arc::new(Screen::new(json));
    let outcome = job.run(client, launch.stop(signals.watch()?).observer(screen.clone())).await;
    match (screen.finish(), &outcome) {
        (Some(status), _) if json => print_json(&status)?,
        (_, Ok(status)) => print(status.summary() + "\n")?,
        _ => {}
    }
    let result = json!({ "returnCode": 0, "errorGroup": 200, "returnMsg": outcome?.summary() });
    if let Some(Err(error)) = std::env::var_os(SATURN_OUTPUT).map(|path| std::fs::write(path, result.to_string())) {
        screen.note(&format!("cannot write to {SATURN_OUTPUT}: {error}"));
    }
    Ok(())
}

impl Signals {
    pub(super) fn watch(&self) -> Result<Stop, Error> {
        let listen = |kind| signal(kind).map_err(|error| Error::Job(format!("cannot watch for signals: {error}")));
        let (mut interrupts, mut terminations) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let (first, stop) = (self.0.clone(), Stop::default());
        let requester = stop.clone();
        tokio::spawn(async move {
            loop {
                let code = tokio::select! {
                    _ = interrupts.recv() => 130,
                    _ = terminations.recv() => 143,
                };
                if first.set(code).is_err() {
                    std::process::exit(code.into());
                }
                requester.request();
            }
        });
        Ok(stop)
    }

    pub(super) fn exit_code(&self) -> ExitCode {
        self.0.get().map_or(ExitCode::FAILURE, |&code| code.into())
    }
}

pub(super) fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}
