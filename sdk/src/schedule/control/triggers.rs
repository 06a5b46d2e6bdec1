//! `_rhumb_triggers`: each job's own schedule, under the empty name, and those that are added at run time.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use mysql_async::{Row, Value};
use rhumb_rules::{CHECKPOINTS_TABLE, JOBS_TABLE, RUNS_TABLE, TRIGGERS_TABLE as TABLE};
use serde::Serialize;

use super::{MOST_A_PAGE, Schedules};
use crate::job::overridden;
use crate::schedule::session::{CHUNK, Entry, Locked, NOW, Session};
use crate::sql::{Sql, field};
use crate::store::{from_json, moment, required_moment, stored_moment, to_json};
use crate::{Error, Parameters, Schedule};

/// With a time before it and a number after it, it still fits a run's id.
const NAME_BYTES: usize = 100;
const PARAMETER_BYTES: usize = 4000;
/// A new one-off time may have passed on its way here.
const JUST_PASSED: SignedDuration = SignedDuration::from_secs(60);
const COLUMNS: &str = "name, schedule, timezone, parameters, is_paused, next_at";

/// One more schedule for a job, with parameters of its own.
#[derive(Clone, Debug)]
#[must_use]
pub struct Trigger {
    name: String,
    schedule: Schedule,
    parameters: Vec<(String, String)>,
}

/// A trigger as the database has it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TriggerSummary {
    /// Unique within the job.
    pub name: String,
    /// A cron expression, `every ...` or `at ...`.
    pub schedule: String,
    /// An IANA name.
    pub timezone: String,
    /// Those that it sets.
    pub parameters: Parameters,
    /// Whether it is paused itself. Its job may be, too.
    pub is_paused: bool,
    /// Its first time that has no run yet. `None` if it is paused, or has no time left.
    pub next_at: Option<Timestamp>,
}

impl Trigger {
    /// `name` has 1 to 100 bytes, and is unique within the job.
    pub fn new(name: impl Into<String>, schedule: Schedule) -> Self {
        Self { name: name.into(), schedule, parameters: Vec::new() }
    }

    /// A value for a parameter that the job declares.
    pub fn parameter(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.parameters.push((name.into(), value.to_string()));
        self
    }

    /// Its parameters, as they are stored.
    fn checked(&self, defaults: &Parameters, now: Timestamp) -> Result<String, String> {
        let Self { name, schedule, parameters } = self;
        if name.is_empty() || name.len() > NAME_BYTES || name.trim() != name || name.contains(char::is_control) {
            return Err(format!(
                "its name must have 1 to {NAME_BYTES} bytes, with no control characters or stray spaces"
            ));
        } else if self.first_time(now).is_none() {
            return Err(format!("`{schedule}` has no time left; check its date and its zone"));
        }
        let mut own = overridden(defaults, parameters).map_err(|error| error.to_string())?;
        own.retain(|name, _| parameters.iter().any(|(given, _)| given == name));
        let too_long = || format!("its parameters may take {PARAMETER_BYTES} bytes; keep the rest in a table");
        Some(to_json(&own)).filter(|text| text.len() <= PARAMETER_BYTES).ok_or_else(too_long)
    }

    fn first_time(&self, now: Timestamp) -> Option<Timestamp> {
        self.schedule.next_after(if self.schedule.is_one_off() { now - JUST_PASSED } else { now })
    }
}

impl TriggerSummary {
    pub(in crate::schedule) fn read(row: &Row) -> Result<Self, Error> {
        Ok(Self {
            name: field(row, "name")?,
            schedule: field(row, "schedule")?,
            timezone: field(row, "timezone")?,
            parameters: from_json(&field::<String>(row, "parameters")?, "parameters")?,
            is_paused: field(row, "is_paused")?,
            next_at: moment(row, "next_at")?,
        })
    }

    /// The record of its overdue times, if it has any that get no run once `new` has replaced it.
    fn lost_to(&self, new: &Trigger, now: Timestamp) -> Option<Entry> {
        let first = self.next_at.filter(|&first| first <= now && Some(first) != new.first_time(now))?;
        let last = self.parsed().ok().and_then(|old| old.last_between(first, now, 1).pop_back());
        let rest = last.filter(|&last| last > first).map(|last| format!(", or for the times up to {last}"));
        let reason = format!("the schedule was changed before a scheduler came for it{}", rest.unwrap_or_default());
        let (trigger, parameters) = (self.name.clone(), to_json(&self.parameters));
        Some(Entry { trigger, scheduled_at: first, due_at: first, parameters, missed: Some(reason), id: None })
    }

    /// For its further times.
    pub fn parsed(&self) -> Result<Schedule, Error> {
        self.schedule.parse::<Schedule>()?.timezone(&self.timezone)
    }
}

impl Schedules {
    /// Adds triggers to a job that is [published](Self::publish), or replaces those of the same names. One that is
    /// unchanged stays as it is, so a program may add all of its own at each start. If any is at fault, none is added.
    pub async fn add(&self, job: &str, triggers: impl IntoIterator<Item = Trigger>) -> Result<(), Error> {
        let (defaults, now) = (self.definition(job).await?.parameters, self.runs.now().await?);
        let (triggers, mut names, mut checked) = (Vec::from_iter(triggers), HashSet::new(), Vec::new());
        for trigger in &triggers {
            let fault =
                |fault| Error::Job(format!("the trigger {:.120}: {fault}", trigger.name.escape_debug().to_string()));
            checked.push((trigger, trigger.checked(&defaults, now).map_err(fault)?));
            if !names.insert(&trigger.name) {
                return Err(fault("it is given twice; rename one".to_owned()));
            }
        }
        // In steps, so that the job's runs can start meanwhile.
        for chunk in checked.chunks(CHUNK) {
            let Locked { mut session, .. } = self.pool.lock(job).await?;
            put(&mut session, job, chunk).await?;
            session.commit().await?;
        }
        Ok(())
    }

    /// Removes triggers, and returns how many there were. Their runs whose time has come go on.
    pub async fn remove(&self, job: &str, names: &[&str]) -> Result<u64, Error> {
        let (names, mut removed) = (Vec::from_iter(names.iter().copied().filter(|name| !name.is_empty())), 0);
        for chunk in names.chunks(CHUNK) {
            let Locked { mut session, .. } = self.pool.lock(job).await?;
            removed += delete(&mut session, job, chunk).await?;
            session.commit().await?;
        }
        Ok(removed)
    }

    /// A page of a job's added triggers, in the order of their names' bytes. `after` is the last of the page before.
    pub async fn triggers(&self, job: &str, after: Option<&str>, most: u32) -> Result<Vec<TriggerSummary>, Error> {
        let text = format!("SELECT {COLUMNS} FROM {TABLE} WHERE job = ? AND name > ? ORDER BY name LIMIT ?");
        let values = [job.into(), after.unwrap_or_default().into(), most.min(MOST_A_PAGE).into()];
        self.pool.select(Sql::new(text, values)).await?.iter().map(TriggerSummary::read).collect()
    }

    /// One of a job's added triggers.
    pub async fn find_trigger(&self, job: &str, name: &str) -> Result<TriggerSummary, Error> {
        let text = format!("SELECT {COLUMNS} FROM {TABLE} WHERE job = ? AND name = ? AND name <> ''");
        let rows = self.pool.select(Sql::new(text, [job.into(), name.into()])).await?;
        let missing = || Error::Job(format!("the job {job} has no trigger {name}; `triggers` lists them"));
        TriggerSummary::read(rows.first().ok_or_else(missing)?)
    }
}

/// Each trigger comes with its stored parameters. The job must be locked, as for the functions below.
pub(super) async fn put(session: &mut Session, job: &str, triggers: &[(&Trigger, String)]) -> Result<(), Error> {
    let names: Vec<_> = triggers.iter().map(|(trigger, _)| &trigger.name).collect();
    let find = Sql::new(format!("SELECT {COLUMNS} FROM {TABLE} WHERE job = ? AND name IN"), [job.into()]);
    let stored =
        session.for_all(&find, &names).await?.iter().map(TriggerSummary::read).collect::<Result<Vec<_>, _>>()?;
    let stored: HashMap<_, _> = stored.iter().map(|old| (old.name.as_str(), old)).collect();
    let with_same_times = |trigger: &Trigger| {
        let old = stored.get(trigger.name.as_str());
        old.filter(|old| old.schedule == trigger.schedule.to_string() && old.timezone == trigger.schedule.zone_name())
    };
    let changed: BTreeMap<_, _> = (triggers.iter())
        .filter(|(trigger, parameters)| {
            with_same_times(trigger).is_none_or(|old| to_json(&old.parameters) != *parameters)
        })
        .map(|new| (new.0.name.as_str(), new))
        .collect();
    if changed.is_empty() {
        return Ok(());
    }
    let now = withdraw(session, job, |name| changed.contains_key(name)).await?;
    let retimed = changed.values().map(|(trigger, _)| *trigger).filter(|trigger| with_same_times(trigger).is_none());
    let lost: Vec<_> = retimed.filter_map(|new| stored.get(new.name.as_str())?.lost_to(new, now)).collect();
    // The times of a pause are not missed.
    let paused = Sql::new(format!("SELECT job FROM {JOBS_TABLE} WHERE job = ? AND is_paused"), [job.into()]);
    if !lost.is_empty() && session.select(paused).await?.is_empty() {
        session.enqueue(job, "schedule", lost).await?;
    }
    let row = |(trigger, parameters): &(&Trigger, String)| {
        let Trigger { name, schedule, .. } = trigger;
        let next = match with_same_times(trigger) {
            // Times that are overdue stay so.
            Some(old) => old.next_at.into_iter().chain(schedule.next_after(now)).min(),
            None => trigger.first_time(now),
        };
        let is_paused = stored.get(name.as_str()).is_some_and(|old| old.is_paused);
        let next = next.filter(|_| !is_paused).map_or(Value::NULL, stored_moment);
        let (text, zone) = (schedule.to_string().into(), schedule.zone_name().into());
        vec![job.into(), name.into(), text, zone, parameters.into(), is_paused.into(), next]
    };
    let rows = changed.into_values().map(row).collect();
    session.insert(&format!("REPLACE INTO {TABLE} (job, {COLUMNS})"), "(?, ?, ?, ?, ?, ?, ?)", rows, "").await
}

pub(super) async fn delete(session: &mut Session, job: &str, names: &[&str]) -> Result<u64, Error> {
    let start = Sql::new(format!("DELETE FROM {TABLE} WHERE job = ? AND name IN"), [job.into()]);
    let removed = session.change(start.then(crate::schedule::session::among(names))).await?;
    if removed > 0 {
        withdraw(session, job, |name| names.contains(&name)).await?;
    }
    Ok(removed)
}

/// Takes back the runs that were made ahead for the chosen triggers. Returns the time after which they have none.
pub(super) async fn withdraw(
    session: &mut Session,
    job: &str,
    is_chosen: impl Fn(&str) -> bool,
) -> Result<Timestamp, Error> {
    let text = format!(
        "SELECT run, trigger_name, scheduled_at FROM {RUNS_TABLE} WHERE job = ? AND scheduled_at > {NOW} \
         AND cause = 'schedule' AND state IN ('queued', 'running') FOR UPDATE"
    );
    let rows = session.select(Sql::new(text, [job.into()])).await?;
    // A scheduler starts a run only after reading its row under a lock, at or after its time. So one whose time is
    // still to come now that it is locked has not started, and will not.
    let (now, mut ahead) = (session.now().await?, Vec::<String>::new());
    for row in &rows {
        if required_moment(row, "scheduled_at")? > now && is_chosen(&field::<String>(row, "trigger_name")?) {
            ahead.push(field(row, "run")?);
        }
    }
    for table in [format!("{RUNS_TABLE} WHERE"), format!("{CHECKPOINTS_TABLE} WHERE shard = 0 AND")] {
        session.for_all(&Sql::new(format!("DELETE FROM {table} job = ? AND run IN"), [job.into()]), &ahead).await?;
    }
    Ok(now)
}

/// Has one trigger, or all, go on with the first time after `now`.
pub(super) async fn restart(
    session: &mut Session,
    job: &str,
    trigger: Option<&str>,
    now: Timestamp,
) -> Result<(), Error> {
    let text = format!("SELECT {COLUMNS} FROM {TABLE} WHERE job = ? AND NOT is_paused");
    let named = trigger.map(|name| Sql::new(" AND name = ?", [name.into()])).unwrap_or_default();
    let mut next = BTreeMap::<_, Vec<_>>::new();
    for row in session.select(Sql::new(text, [job.into()]).then(named)).await? {
        let stored = TriggerSummary::read(&row)?;
        next.entry(stored.parsed()?.next_after(now)).or_default().push(stored.name);
    }
    advance(session, job, next).await
}

/// Gives the named triggers their next times.
pub(in crate::schedule) async fn advance(
    session: &mut Session,
    job: &str,
    next: BTreeMap<Option<Timestamp>, Vec<String>>,
) -> Result<(), Error> {
    for (time, names) in next {
        let text = format!("UPDATE {TABLE} SET next_at = ? WHERE job = ? AND name IN");
        session.for_all(&Sql::new(text, [time.map_or(Value::NULL, stored_moment), job.into()]), &names).await?;
    }
    Ok(())
}
