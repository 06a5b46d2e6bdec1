//! Seeing and steering the schedulers' work, with nothing but the database. It runs no job.

mod definitions;
mod triggers;

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use rhumb_rules::{JOBS_TABLE, RUNS_TABLE, SCHEDULERS_TABLE, TRIGGERS_TABLE};
use serde::Serialize;

pub(super) use self::definitions::{Definition, definitions, servers_of};
pub(super) use self::triggers::advance;
pub use self::triggers::{Trigger, TriggerSummary};
use super::Predecessor;
use super::session::{Entry, Locked, NOW, Pool, run_id};
use crate::job::overridden;
use crate::sql::{Sql, field};
use crate::store::{RunKey, moment, stored_moment, to_json};
use crate::{Client, Error, Parameters, Run, RunState, Runs, Status};

/// A scheduler that has been silent for longer gets no new runs.
pub(super) const PRESENT_FOR: Duration = Duration::from_millis(2500);
const MOST_A_PAGE: u32 = 10_000;
const LOOKUPS_AT_ONCE: usize = 8;

/// The schedules of one database, for programs, commands and consoles. It needs no jobs file, and is cheap to clone.
#[derive(Clone)]
pub struct Schedules {
    pub(super) runs: Runs,
    pub(super) pool: Pool,
}

/// One job, as the database knows it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct JobSummary {
    /// Unique within the database.
    pub name: String,
    /// Such as `sql` or `shell`. `None` for a job that only launchers have run, of which only the runs are known.
    pub kind: Option<String>,
    /// That of its schedulers.
    pub domain: Option<String>,
    /// Its own: a cron expression, `every ...` or `at ...`.
    pub schedule: Option<String>,
    /// That of `schedule`.
    pub timezone: Option<String>,
    /// What it waits for.
    pub after: Vec<Predecessor>,
    /// With their defaults.
    pub parameters: Parameters,
    /// A paused job gets runs only by hand.
    pub is_paused: bool,
    /// The first time of its schedule and triggers that has no run yet.
    pub next_at: Option<Timestamp>,
    /// How many were added to it.
    pub triggers: u64,
    /// The names of the living schedulers that serve it.
    pub schedulers: Vec<String>,
    /// `None` if it has never run.
    pub latest: Option<Run>,
}

/// The end of what a command has printed, or a handler has logged, on one shard.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Log {
    /// 0 for a job that runs once.
    pub shard: u32,
    /// Up to 16 KiB. It may hold any character.
    pub text: String,
}

impl Schedules {
    /// Does not connect yet.
    pub fn new(client: &Client) -> Self {
        Self { runs: Runs::new(client), pool: Pool::new(&client.address) }
    }

    /// For pausing, resuming and cancelling single runs.
    pub fn runs(&self) -> &Runs {
        &self.runs
    }

    /// Every job that a scheduler has had or that has run, by name.
    pub async fn jobs(&self) -> Result<Vec<JobSummary>, Error> {
        let select = |text: String| self.pool.select(Sql::new(text, []));
        let mut jobs = BTreeMap::new();
        for row in select(format!("SELECT DISTINCT job FROM {RUNS_TABLE}")).await? {
            jobs.insert(field::<String>(&row, "job")?, JobSummary::named(field(&row, "job")?));
        }
        for row in
            select(format!("SELECT job, definition, is_paused FROM {JOBS_TABLE} WHERE definition IS NOT NULL")).await?
        {
            let Definition { kind, domain, after, parameters, .. } = Definition::read(&row)?;
            let (kind, domain, is_paused) = (Some(kind), Some(domain), field(&row, "is_paused")?);
            let job =
                JobSummary { kind, domain, after, parameters, is_paused, ..JobSummary::named(field(&row, "job")?) };
            jobs.insert(job.name.clone(), job);
        }
        let totals = format!(
            "SELECT t.job, t.added, t.next_at, own.schedule, own.timezone FROM (SELECT job, MIN(next_at) AS next_at, \
             COUNT(NULLIF(name, '')) AS added FROM {TRIGGERS_TABLE} GROUP BY job) t \
             LEFT JOIN {TRIGGERS_TABLE} own ON own.job = t.job AND own.name = ''"
        );
        for row in select(totals).await? {
            let Some(job) = jobs.get_mut(&field::<String>(&row, "job")?) else { continue };
            (job.triggers, job.next_at) = (field(&row, "added")?, moment(&row, "next_at")?.filter(|_| !job.is_paused));
            (job.schedule, job.timezone) = (field(&row, "schedule")?, field(&row, "timezone")?);
        }
        for row in
            select(format!("SELECT name, jobs FROM {SCHEDULERS_TABLE} WHERE {} ORDER BY name", is_present())).await?
        {
            for name in field::<String>(&row, "jobs")?.lines() {
                if let Some(job) = jobs.get_mut(name) {
                    job.schedulers.push(field(&row, "name")?);
                }
            }
        }
        let with_latest = stream::iter(jobs.into_values())
            .map(|job| async move { Ok(JobSummary { latest: self.runs.history(&job.name, 1).await?.pop(), ..job }) });
        with_latest.buffered(LOOKUPS_AT_ONCE).try_collect().await
    }

    /// A page of a job's runs, or of one trigger's, newest first. `before` is the id of the last run of the page before.
    pub async fn history(
        &self,
        job: &str,
        trigger: Option<&str>,
        before: Option<&str>,
        most: u32,
    ) -> Result<Vec<Run>, Error> {
        let mut sql = Sql::new(format!("job = ? AND started_at <= {NOW}"), [job.into()]);
        if let Some(trigger) = trigger {
            sql = sql.then(Sql::new(" AND trigger_name = ?", [trigger.into()]));
        }
        if let Some(id) = before {
            let start = stored_moment(self.runs.get(&RunKey::new(job, id)).await?.started_at);
            sql = sql.then(Sql::new(
                " AND (started_at < ? OR started_at = ? AND run < ?)",
                [start.clone(), start, id.into()],
            ));
        }
        self.runs
            .list(sql.then(Sql::new(" ORDER BY started_at DESC, run DESC LIMIT ?", [most.min(MOST_A_PAGE).into()])))
            .await
    }

    /// A run's progress, shard by shard.
    pub async fn status(&self, job: &str, id: &str) -> Result<Status, Error> {
        self.runs.status(job, id).await
    }

    /// For each shard that has any.
    pub async fn logs(&self, job: &str, id: &str) -> Result<Vec<Log>, Error> {
        let shards = self.status(job, id).await?.shards.into_iter();
        Ok(shards.filter_map(|shard| Some(Log { shard: shard.shard, text: shard.output? })).collect())
    }

    /// Queues a run for now, with one trigger's parameters if it is named, and then `parameters`. It waits for no
    /// predecessor and no pause, and its successors follow it.
    pub async fn trigger(
        &self,
        job: &str,
        trigger: Option<&str>,
        parameters: &[(String, String)],
    ) -> Result<Run, Error> {
        let mut values = self.definition(job).await?.parameters;
        if let Some(name) = trigger {
            values.extend(self.find_trigger(job, name).await?.parameters);
        }
        let (trigger, parameters) =
            (trigger.unwrap_or_default().to_owned(), to_json(&overridden(&values, parameters)?));
        let mut session = self.pool.session().await?;
        let due_at = session.now().await?;
        let scheduled_at = Timestamp::from_second(due_at.as_second()).unwrap_or(due_at);
        let id = format!("{}+{:08x}", run_id(scheduled_at, &trigger), fastrand::u32(..));
        let entry = Entry { trigger, scheduled_at, due_at, parameters, missed: None, id: Some(id.clone()) };
        session.enqueue(job, "hand", vec![entry]).await?;
        self.runs.get(&RunKey::new(job, &id)).await
    }

    /// Stops a job, or one of its triggers, from firing. Open runs go on, and the times that pass are not missed.
    pub async fn pause(&self, job: &str, trigger: Option<&str>) -> Result<(), Error> {
        self.switch(job, trigger, true).await
    }

    /// Undoes a pause, from the next time on.
    pub async fn resume(&self, job: &str, trigger: Option<&str>) -> Result<(), Error> {
        self.switch(job, trigger, false).await
    }

    /// Has the schedulers go on with a run that has failed, from its checkpoints, or that was cancelled, missed or
    /// skipped. One that never began waits for its predecessors. When it succeeds, its successors follow.
    pub async fn retry(&self, job: &str, id: &str) -> Result<Run, Error> {
        self.definition(job).await?;
        let run = self.runs.get(&RunKey::new(job, id)).await?;
        match run.state {
            RunState::Succeeded => {
                return Err(Error::Job(format!("run {id} of {job} has succeeded; trigger a new one")));
            }
            RunState::Queued => return Ok(run),
            _ => {}
        }
        let text = format!(
            "UPDATE {RUNS_TABLE} SET state = IF(ended_at IS NULL, state, 'queued'), attempt = attempt + 1, \
             ended_at = NULL, error = NULL, follow_at = NULL, resumed_at = {NOW}, due_at = {NOW} \
             WHERE job = ? AND run = ? AND attempt = ? AND state <> 'succeeded'"
        );
        self.pool.change(Sql::new(text, [job.into(), id.into(), run.attempt.into()])).await?;
        self.runs.get(&run.key()).await
    }

    async fn switch(&self, job: &str, trigger: Option<&str>, pauses: bool) -> Result<(), Error> {
        self.definition(job).await?;
        if let Some(name) = trigger {
            self.find_trigger(job, name).await?;
        }
        let Locked { mut session, is_paused, .. } = self.pool.lock(job).await?;
        let has_changed = match trigger {
            Some(name) => {
                let text = format!(
                    "UPDATE {TRIGGERS_TABLE} SET is_paused = ?, next_at = NULL WHERE job = ? AND name = ? AND is_paused <> ?"
                );
                session.change(Sql::new(text, [pauses.into(), job.into(), name.into(), pauses.into()])).await? > 0
            }
            None => {
                let text = format!("UPDATE {JOBS_TABLE} SET is_paused = ? WHERE job = ?");
                session.change(Sql::new(text, [pauses.into(), job.into()])).await?;
                is_paused != pauses
            }
        };
        if has_changed {
            let now = triggers::withdraw(&mut session, job, |name| trigger.is_none_or(|wanted| wanted == name)).await?;
            if !pauses {
                triggers::restart(&mut session, job, trigger, now).await?;
            }
        }
        session.commit().await
    }
}

impl JobSummary {
    pub(crate) fn named(name: String) -> Self {
        let (kind, domain, schedule, timezone, after, parameters, is_paused, next_at, triggers, schedulers, latest) =
            Default::default();
        Self {
            name,
            kind,
            domain,
            schedule,
            timezone,
            after,
            parameters,
            is_paused,
            next_at,
            triggers,
            schedulers,
            latest,
        }
    }
}

/// The condition on a row of the schedulers' table.
pub(super) fn is_present() -> String {
    format!("seen_at > {NOW} - INTERVAL {} MICROSECOND", PRESENT_FOR.as_micros())
}
