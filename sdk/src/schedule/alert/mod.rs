//! Telling people of runs that have failed, timed out or were missed.

mod webhook;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::webhook::Format;
use self::webhook::Webhook;
use crate::cli::printable;
use crate::job::{Facts, guarded, shell};
use crate::worker::Plain;
use crate::{Client, Context, Error, Job, Run, RunState, Stop};

const SENDING_TIME: Duration = Duration::from_secs(30);
/// Of the runs of one report, how many its text names, and how many its JSON does.
const NAMED_RUNS: usize = 5;
const LISTED_RUNS: usize = 100;

/// A receiver of alerts. Its address and its command stay in the scheduler, and never reach the database or a log.
#[derive(Clone)]
#[must_use]
pub struct Alert {
    name: String,
    events: Vec<Event>,
    way: Way,
}

#[derive(Clone)]
enum Way {
    Webhook(Box<Webhook>),
    Command(String, PathBuf),
}

/// What an alert tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// A run has failed, after its retries.
    Failure,
    /// A run has outlasted its time limit.
    Timeout,
    /// A scheduled time has got no run.
    Missed,
}

/// Runs of one job that have met the same fate at about the same moment, so that 3,000 cities make few messages.
pub(super) struct Report {
    pub(super) event: Event,
    pub(super) database: String,
    /// At least one.
    pub(super) runs: Vec<Run>,
    /// By the database's clock.
    pub(super) now: Timestamp,
}

impl Alert {
    /// Posts to `url`. For DingTalk, `secret` is that of a robot that wants signatures.
    pub fn webhook(name: impl Into<String>, url: &str, format: Format, secret: Option<&str>) -> Result<Self, Error> {
        Ok(Self::new(name, Way::Webhook(Box::new(Webhook::new(url, format, secret)?))))
    }

    /// Runs `command` with `sh` in `folder`. It gets `RHUMB_EVENT`, `RHUMB_MESSAGE` and `RHUMB_ALERT`, which is JSON.
    pub fn command(name: impl Into<String>, command: impl Into<String>, folder: impl Into<PathBuf>) -> Self {
        Self::new(name, Way::Command(command.into(), folder.into()))
    }

    /// Only these events, in place of all.
    pub fn on(self, events: impl IntoIterator<Item = Event>) -> Self {
        Self { events: events.into_iter().collect(), ..self }
    }

    /// What [`Job::alerts`] calls it.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn new(name: impl Into<String>, way: Way) -> Self {
        Self { name: name.into(), events: vec![Event::Failure, Event::Timeout, Event::Missed], way }
    }

    pub(super) fn hears(&self, job: &Job, event: Event) -> bool {
        self.events.contains(&event) && job.policy.alerts.as_ref().is_none_or(|names| names.contains(&self.name))
    }

    /// `age` is the time since the report was made.
    pub(super) async fn send(&self, report: &Report, client: &Client, age: Duration) -> Result<(), String> {
        guarded(SENDING_TIME, async {
            match &self.way {
                Way::Webhook(webhook) => webhook.post(report, report.now + age).await,
                Way::Command(text, folder) => {
                    let (json, context) = (report.json(), report.context(client));
                    let event = json["event"].as_str().unwrap_or_default().to_owned();
                    let more = [
                        ("RHUMB_EVENT", event),
                        ("RHUMB_MESSAGE", report.message()),
                        ("RHUMB_ALERT", json.to_string()),
                    ];
                    shell::run(text, folder, &context, &more).await
                }
            }
        })
        .await
    }
}

impl Event {
    pub(super) fn of(run: &Run) -> Option<Self> {
        match run.state {
            RunState::Failed if run.has_timed_out() => Some(Self::Timeout),
            RunState::Failed => Some(Self::Failure),
            RunState::Missed => Some(Self::Missed),
            _ => None,
        }
    }
}

impl Report {
    pub(super) fn job(&self) -> &str {
        &self.runs[0].job
    }

    /// Within the 2,048 bytes that WeCom takes.
    pub(super) fn message(&self) -> String {
        let what = match self.event {
            Event::Failure => "failed",
            Event::Timeout => "timed out",
            Event::Missed => "missed",
        };
        let count = if self.runs.len() == 1 { "1 run".to_owned() } else { format!("{} runs", self.runs.len()) };
        let mut text = format!("Rhumb job {} on {}: {count} {what}", self.job(), self.database);
        for run in self.runs.iter().take(NAMED_RUNS) {
            text += &printable(&format!("{}: {:.200}", run.id, run.error.as_deref().unwrap_or_default()))
                .split_whitespace()
                .fold("\n-".to_owned(), |line, word| line + " " + word);
        }
        crate::store::clipped(&text).to_owned()
    }

    fn json(&self) -> Value {
        let listed = |run: &Run| {
            let error = format!("{:.150}", run.error.as_deref().unwrap_or_default());
            json!({ "run": run.id, "attempt": run.attempt, "trigger": run.trigger, "scheduled_at": run.scheduled_at, "error": error })
        };
        let runs: Vec<_> = self.runs.iter().take(LISTED_RUNS).map(listed).collect();
        let (event, database, job, count) = (self.event, &self.database, self.job(), self.runs.len());
        json!({ "event": event, "database": database, "job": job, "message": self.message(), "count": count, "runs": runs })
    }

    /// That of its first run.
    fn context(&self, client: &Client) -> Context {
        let run = &self.runs[0];
        let facts = Facts {
            address: client.address.clone(),
            run: run.key(),
            scheduled_at: run.scheduled_at,
            parameters: run.parameters.clone(),
            trigger: run.trigger.clone(),
            observer: Arc::new(Plain),
            leaving: Stop::default(),
        };
        Context::new(Arc::new(facts), None)
    }
}
