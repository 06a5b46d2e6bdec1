//! The commands of `rhumb jobs`, which [`Jobs::main`] gives to any program.

mod progress;
mod report;
mod run;

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

pub(crate) use self::report::printable;
use crate::launch::xxl;
use crate::{Error, Jobs, Run, RunState, Runs};

const CANCELLED: u8 = 3;

/// One of the commands. `S` holds the arguments that say where the jobs come from.
#[derive(clap::Args)]
#[group(skip)]
pub struct Command<S: clap::Args> {
    #[command(subcommand)]
    action: Action<S>,
}

#[derive(clap::Subcommand)]
enum Action<S: clap::Args> {
    /// Work on one run of a job to its end, beside any other workers
    Run(With<S, run::Options>),
    /// List the jobs with their latest runs, or the runs of one job
    List(With<S, List>),
    /// Show a run, shard by shard
    Status(With<S, Choice>),
    /// Have a run's workers wait
    Pause(With<S, Choice>),
    /// Let a paused run go on
    Resume(With<S, Choice>),
    /// Give a run up. What it has done stays done
    Cancel(With<S, Choice>),
    /// Work on a run's failed shards again, from their checkpoints
    Retry(With<S, Choice>),
    /// Serve XXL-Job's admin as an executor. The access token comes from RHUMB_XXL_TOKEN
    Xxl(With<S, xxl::Options>),
}

#[derive(clap::Args)]
#[group(skip)]
struct With<S: clap::Args, T: clap::Args> {
    #[command(flatten)]
    source: S,
    #[command(flatten)]
    options: T,
}

#[derive(clap::Args)]
struct List {
    /// A job, to list its runs
    name: Option<String>,
    /// How many runs
    #[arg(long, value_name = "N", default_value_t = 20, requires = "name")]
    last: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
struct Choice {
    /// The job
    name: String,
    /// The run's id [default: the open run, or else the latest]
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Runs and steers the jobs of this program
#[derive(Parser)]
struct Program {
    #[command(flatten)]
    command: Command<Database>,
}

#[derive(clap::Args)]
struct Database {
    /// The proxy and database [default: RHUMB_URL, or else the program's own]
    #[arg(long)]
    url: Option<String>,
}

impl Jobs {
    /// Reads the program's arguments, and does what `rhumb jobs` would do with these jobs. Return its exit code.
    pub async fn main(mut self) -> ExitCode {
        let Program { command } = Program::parse();
        let from_outside =
            command.source().url.clone().or(std::env::var("RHUMB_URL").ok().filter(|url| !url.is_empty()));
        self.url = from_outside.unwrap_or(self.url);
        command.execute(&self).await
    }
}

impl<S: clap::Args> Command<S> {
    /// The arguments that say where the jobs come from.
    pub fn source(&self) -> &S {
        match &self.action {
            Action::Run(With { source, .. }) | Action::List(With { source, .. }) | Action::Xxl(With { source, .. }) => {
                source
            }
            Action::Status(with)
            | Action::Pause(with)
            | Action::Resume(with)
            | Action::Cancel(with)
            | Action::Retry(with) => &with.source,
        }
    }

    /// Prints its report, or its error to standard error.
    pub async fn execute(&self, jobs: &Jobs) -> ExitCode {
        let signals = run::Signals::default();
        let Err(error) = self.perform(jobs, &signals).await else { return ExitCode::SUCCESS };
        let hint = match &error {
            Error::Unsuccessful(run) if run.state == RunState::Failed => {
                "\n`status` shows its shards, and `retry` goes on from their checkpoints."
            }
            Error::Stopped { .. } => "\nAnother `run` goes on with it, and `cancel` gives it up.",
            _ => "",
        };
        // With standard error closed, only the exit code is left to tell.
        let _ = writeln!(std::io::stderr(), "error: {}{hint}", printable(&error.to_string()));
        match error {
            Error::Unsuccessful(run) if run.state == RunState::Cancelled => CANCELLED.into(),
            Error::Stopped { .. } => signals.exit_code(),
            _ => ExitCode::FAILURE,
        }
    }

    async fn perform(&self, jobs: &Jobs, signals: &run::Signals) -> Result<(), Error> {
        let client = jobs.client()?;
        let runs = Runs::new(&client);
        let (choice, changed) = match &self.action {
            Action::Run(With { options, .. }) => return options.run(jobs, &client, signals).await,
            Action::Xxl(With { options, .. }) => return xxl::serve(jobs, options, &signals.watch()?).await,
            Action::List(With { options, .. }) => return options.print(jobs, &runs).await,
            Action::Status(With { options, .. }) => {
                let status = runs.status(&options.name, &options.find(jobs, &runs).await?.id).await?;
                return if options.json { print_json(&status) } else { print(report::status(&status)) };
            }
            Action::Retry(With { options, .. }) => {
                let run = runs.retry(&options.name, &options.find(jobs, &runs).await?.id).await?;
                return run::work(jobs.get(&run.job)?, &client, crate::Launch::run(run.id), options.json, signals)
                    .await;
            }
            Action::Pause(With { options, .. }) => {
                (options, runs.pause(&options.name, &options.find(jobs, &runs).await?.id).await?)
            }
            Action::Resume(With { options, .. }) => {
                (options, runs.resume(&options.name, &options.find(jobs, &runs).await?.id).await?)
            }
            Action::Cancel(With { options, .. }) => {
                (options, runs.cancel(&options.name, &options.find(jobs, &runs).await?.id).await?)
            }
        };
        if choice.json { print_json(&changed) } else { print(report::change(&changed)) }
    }
}

impl Choice {
    async fn find(&self, jobs: &Jobs, runs: &Runs) -> Result<Run, Error> {
        let name = jobs.get(&self.name)?.name();
        if let Some(id) = &self.run {
            return runs.get(&crate::store::RunKey::new(name, id)).await;
        }
        match &runs.open(name).await?[..] {
            [] => runs.history(name, 1).await?.pop().ok_or_else(|| Error::Job(format!("the job {name} has never run"))),
            [only] => Ok(only.clone()),
            several => {
                let ids: Vec<_> = several.iter().take(10).map(|run| run.id.as_str()).collect();
                Err(Error::Job(format!(
                    "the job {name} has several open runs; name one with --run: {}",
                    ids.join(", ")
                )))
            }
        }
    }
}

impl List {
    async fn print(&self, jobs: &Jobs, runs: &Runs) -> Result<(), Error> {
        if let Some(name) = &self.name {
            let history = runs.history(jobs.get(name)?.name(), self.last).await?;
            return if self.json { print_json(&history) } else { print(report::history(name, &history)) };
        }
        let mut listed = Vec::new();
        for job in &jobs.jobs {
            listed.push(report::Listed {
                name: job.name(),
                kind: job.kind(),
                latest: runs.history(job.name(), 1).await?.pop(),
            });
        }
        if self.json { print_json(&listed) } else { print(report::jobs(&listed)) }
    }
}

/// Unlike `print!`, this does not panic when the reader has gone, as `head` does.
fn print(text: impl Display) -> Result<(), Error> {
    match write!(std::io::stdout(), "{text}").and_then(|()| std::io::stdout().flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Job(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

fn print_json(report: &impl serde::Serialize) -> Result<(), Error> {
    print(serde_json::to_string_pretty(report).map_err(|error| Error::Job(error.to_string()))? + "\n")
}
