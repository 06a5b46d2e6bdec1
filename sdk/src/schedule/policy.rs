//! What the schedulers need to know of a job: when it fires, what it waits for, and what to do when it is late.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Schedule;
use crate::Job;
use crate::job::Work;

pub(crate) const DEFAULT_DOMAIN: &str = "default";
pub(crate) const MOST_RUNS: u32 = 100_000;
const DAY: Duration = Duration::from_secs(86_400);
const YEAR: Duration = Duration::from_secs(366 * 86_400);

/// What becomes of times whose runs could not start within [`Job::missed_after`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Missed {
    /// The latest runs late, unless a newer time is due.
    #[default]
    Once,
    /// None runs.
    Skip,
    /// All run in order, up to the latest 1,000.
    All,
}

/// What a run does whose time comes while an earlier one of the same trigger is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overlap {
    /// It starts when that has ended.
    #[default]
    Wait,
    /// It is left out.
    Skip,
    /// It starts.
    Allow,
}

/// A job that must succeed first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Predecessor {
    /// Its name.
    pub job: String,
    /// How much earlier its success may be scheduled. With `None` it must be for the same time.
    pub within_ms: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) schedule: Option<Schedule>,
    pub(crate) after: Vec<Predecessor>,
    pub(crate) wait: Duration,
    pub(crate) domain: String,
    pub(crate) missed: Missed,
    pub(crate) missed_after: Duration,
    pub(crate) overlap: Overlap,
    pub(crate) jitter: Duration,
    max_runs: Option<u32>,
    pub(crate) keep: Duration,
    pub(crate) keep_runs: u32,
    /// `None` for all.
    pub(crate) alerts: Option<Vec<String>>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            schedule: None,
            after: Vec::new(),
            wait: DAY,
            domain: DEFAULT_DOMAIN.to_owned(),
            missed: Missed::default(),
            missed_after: Duration::from_secs(60),
            overlap: Overlap::default(),
            jitter: Duration::ZERO,
            max_runs: None,
            keep: DAY * 30,
            keep_runs: 100_000,
            alerts: None,
        }
    }
}

impl Job {
    /// When the schedulers start it. [`Schedules::add`](crate::Schedules::add) adds more triggers at run time.
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.policy.schedule = Some(schedule);
        self
    }

    /// Runs only once `job` has succeeded for the same scheduled time. Without a schedule, it takes that job's times.
    pub fn after(mut self, job: impl Into<String>) -> Self {
        self.policy.after.push(Predecessor { job: job.into(), within_ms: None });
        self
    }

    /// Runs only once `job`, which may be another program's, has succeeded for a time at most `window` earlier.
    pub fn after_within(mut self, job: impl Into<String>, window: Duration) -> Self {
        self.policy.after.push(Predecessor { job: job.into(), within_ms: Some(window.min(YEAR).as_millis() as u64) });
        self
    }

    /// How long a run waits for its predecessors before it is missed: a day by default.
    pub fn wait(mut self, limit: Duration) -> Self {
        self.policy.wait = limit.min(YEAR);
        self
    }

    /// Only schedulers of this domain run it. The default is called `default`.
    pub fn domain(mut self, name: impl Into<String>) -> Self {
        self.policy.domain = name.into();
        self
    }

    /// What becomes of missed times: [`Missed::Once`] by default.
    pub fn missed(mut self, policy: Missed) -> Self {
        self.policy.missed = policy;
        self
    }

    /// How late a run may start before it counts as missed: a minute by default, and at least a second.
    pub fn missed_after(mut self, lateness: Duration) -> Self {
        self.policy.missed_after = lateness.clamp(Duration::from_secs(1), YEAR);
        self
    }

    /// Whether runs of one trigger overlap: [`Overlap::Wait`] by default.
    pub fn overlap(mut self, policy: Overlap) -> Self {
        self.policy.overlap = policy;
        self
    }

    /// Delays each trigger by a part of `span`, which is always the same for it.
    pub fn jitter(mut self, span: Duration) -> Self {
        self.policy.jitter = span.min(DAY);
        self
    }

    /// The most open runs over all triggers and schedulers. The default is 10,000 for [`Job::once`], 32 for a command
    /// that runs once, and 4 for a job that goes shard by shard or has a rate.
    pub fn max_runs(mut self, runs: u32) -> Self {
        self.policy.max_runs = Some(runs.clamp(1, MOST_RUNS));
        self
    }

    /// How long the history keeps a run that the schedulers have made: 30 days by default.
    pub fn keep(mut self, age: Duration) -> Self {
        self.policy.keep = age.min(YEAR * 20);
        self
    }

    /// How many runs the history keeps: 100,000 by default.
    pub fn keep_runs(mut self, runs: u32) -> Self {
        self.policy.keep_runs = runs.max(1);
        self
    }

    /// The names of the alerts that hear of it. By default all do.
    pub fn alerts(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.policy.alerts = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Whether its runs are single calls, which a scheduler can claim by the hundred.
    pub(crate) fn is_single_call(&self) -> bool {
        matches!(self.work, Work::Task { per_shard: false, .. }) && self.limits.rate.is_none()
    }

    pub(crate) fn most_runs(&self) -> usize {
        let default = match self.work {
            _ if !self.is_single_call() => 4,
            Work::Task { command: Some(_), .. } => 32,
            _ => 10_000,
        };
        self.policy.max_runs.unwrap_or(default) as usize
    }
}
