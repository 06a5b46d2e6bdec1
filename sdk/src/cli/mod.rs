//! The commands of `rhumb jobs`, which [`Jobs::main`] gives to any program.

mod progress;
mod report;
mod run;
mod schedules;
mod serve;

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

pub(crate) use self::report::printable;
use crate::launch::xxl;
use crate::{Cause, Error, JobSummary, Jobs, Run, RunState, Runs, Schedules};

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
    /// Start the jobs on time, beside any other schedulers
    Serve(With<S, serve::Options>),
    /// Show the next times at which jobs fire
    Next(With<S, schedules::Next>),
    /// Have the schedulers run a job now
    Trigger(With<S, schedules::Fire>),
    /// List the triggers that were added to a job
    Triggers(With<S, schedules::Triggers>),
    /// List the jobs with their latest runs, or the runs of one job
    List(With<S, List>),
    /// Show a run, shard by shard
    Status(With<S, Choice>),
    /// Show what a run has printed and logged
    Logs(With<S, Choice>),
    /// Stop a job from firing and have its runs wait, or one trigger or run
    Pause(With<S, schedules::Switch>),
    /// Undo a pause
    Resume(With<S, schedules::Switch>),
    /// Give a run up. What it has done stays done
    Cancel(With<S, Choice>),
    /// Work on a run's failed shards again, from their checkpoints
    Retry(With<S, Choice>),
    /// Remove the schedule and the triggers of a job that no longer exists
    Forget(With<S, schedules::Forget>),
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
    /// Only the runs of this trigger
    #[arg(long, value_name = "NAME", requires = "name")]
    trigger: Option<String>,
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
            Action::Run(With { source, .. })
            | Action::Serve(With { source, .. })
            | Action::Next(With { source, .. })
            | Action::Trigger(With { source, .. })
            | Action::Triggers(With { source, .. })
            | Action::List(With { source, .. })
            | Action::Forget(With { source, .. })
            | Action::Xxl(With { source, .. }) => source,
            Action::Pause(with) | Action::Resume(with) => &with.source,
            Action::Status(with) | Action::Logs(with) | Action::Cancel(with) | Action::Retry(with) => &with.source,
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
        let schedules = Schedules::new(&client);
        let runs = schedules.runs();
        match &self.action {
            Action::Run(With { options, .. }) => options.run(jobs, &client, signals).await,
            Action::Serve(With { options, .. }) => options.serve(jobs, &signals.watch()?).await,
            Action::Xxl(With { options, .. }) => xxl::serve(jobs, options, &signals.watch()?).await,
            Action::Next(With { options, .. }) => options.print(jobs, &schedules).await,
            Action::Trigger(With { options, .. }) => options.fire(jobs, &schedules).await,
            Action::Triggers(With { options, .. }) => options.print(jobs, &schedules).await,
            Action::List(With { options, .. }) => options.print(jobs, &schedules).await,
            Action::Pause(With { options, .. }) => options.turn(jobs, &schedules, true).await,
            Action::Resume(With { options, .. }) => options.turn(jobs, &schedules, false).await,
            Action::Forget(With { options, .. }) => options.forget(&schedules).await,
            Action::Status(With { options, .. }) => {
                let status = runs.status(&options.name, &options.find(jobs, runs).await?.id).await?;
                if options.json { print_json(&status) } else { print(report::status(&status)) }
            }
            Action::Logs(With { options, .. }) => {
                let run = options.find(jobs, runs).await?;
                let logs = schedules.logs(&run.job, &run.id).await?;
                if options.json { print_json(&logs) } else { print(report::logs(&run, &logs)) }
            }
            Action::Cancel(With { options, .. }) => {
                options.tell(&runs.cancel(&options.name, &options.find(jobs, runs).await?.id).await?)
            }
            Action::Retry(With { options, .. }) => {
                let (job, run) = (jobs.get(&options.name)?, options.find(jobs, runs).await?);
                if options.run.is_none()
                    && run.state == RunState::Succeeded
                    && run.cause.is_some()
                    && let Some(failed) = runs.latest_failure(&run.job).await?
                {
                    return Err(Error::Job(format!(
                        "the latest run of {} has succeeded; for the latest that failed, add --run {}",
                        run.job, failed.id
                    )));
                }
                // The schedulers know its domain, its cap and what else of the job is open.
                if run.due_at.is_some() && schedules.is_served(&run.job).await? == Some(true) {
                    return options.tell(&schedules.retry(&run.job, &run.id).await?);
                }
                if run.shards == 0 && run.cause != Some(Cause::Hand) && !job.policy.after.is_empty() {
                    return Err(Error::Job(format!(
                        "run {} of {} has never begun, and only a scheduler checks its predecessors; start `serve` first",
                        run.id, run.job
                    )));
                }
                let run = runs.retry(&run.job, &run.id).await?;
                run::work(job, &client, crate::Launch::run(run.id), options.json, signals).await
            }
        }
    }
}

impl Choice {
    fn tell(&self, changed: &Run) -> Result<(), Error> {
        if self.json { print_json(changed) } else { print(report::change(changed)) }
    }

    async fn find(&self, jobs: &Jobs, runs: &Runs) -> Result<Run, Error> {
        let name = known(jobs, runs, &self.name).await?;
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
    async fn print(&self, jobs: &Jobs, schedules: &Schedules) -> Result<(), Error> {
        if let Some(name) = &self.name {
            let name = known(jobs, schedules.runs(), name).await?;
            let history = schedules.history(name, self.trigger.as_deref(), None, self.last).await?;
            return if self.json { print_json(&history) } else { print(report::history(name, &history)) };
        }
        let known = schedules.jobs().await?;
        let summary = |job: &crate::Job| {
            let known = known.iter().find(|known| known.name == job.name).cloned();
            JobSummary {
                kind: Some(job.kind().to_owned()),
                ..known.unwrap_or_else(|| JobSummary::named(job.name.clone()))
            }
        };
        let listed: Vec<_> = jobs.jobs.iter().map(summary).collect();
        if self.json { print_json(&listed) } else { print(report::jobs(&listed)) }
    }
}

/// A job that has left the file still has its history.
async fn known<'a>(jobs: &Jobs, runs: &Runs, name: &'a str) -> Result<&'a str, Error> {
    let Err(unknown) = jobs.get(name) else { return Ok(name) };
    if runs.history(name, 1).await.is_ok_and(|history| !history.is_empty()) { Ok(name) } else { Err(unknown) }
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
