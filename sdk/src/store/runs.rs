//! `_rhumb_runs`: one row a run, on shard 0.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mysql_async::{Row, Value};
use rhumb_rules::RUNS_TABLE as TABLE;
use serde::{Deserialize, Serialize};

use super::{RunKey, Scope, Sessions, clipped, from_json, moment, required_moment, stored_moment, to_json};
use crate::sql::{Sql, field};
use crate::{Client, Error, Parameters};

/// Of a run's JSON columns, and those of its checkpoints.
pub(crate) const RUN_FORMAT: u32 = 1;
pub(crate) const RUN_COLUMNS: &str = "job, run, format, state, attempt, scheduled_at, started_at, resumed_at, touched_at, ended_at, \
    shards, done_rows, error, parameters, cause, trigger_name, due_at, UTC_TIMESTAMP(6) AS seen_at";
const IS_OPEN: &str = "state IN ('running', 'paused')";
/// The schedulers make a run a moment ahead of its time.
const HAS_BEGUN: &str = "started_at <= UTC_TIMESTAMP(6)";
const OUT_OF_TIME: &str = "it took more than its time limit";
/// Workers touch their run more often than this.
const DESERTED_AFTER: Duration = Duration::from_secs(10);

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    /// It waits for a scheduler to start it: for its time, its predecessors, an earlier run or room.
    Queued,
    /// Any worker may work on it.
    Running,
    /// Its workers wait.
    Paused,
    /// Every shard has succeeded.
    Succeeded,
    /// A shard has failed and the others have ended, or the time limit has passed.
    Failed,
    /// It was given up. What it had done stays done.
    Cancelled,
    /// It could not be started in time. It may stand for several times, which its `error` tells.
    Missed,
    /// It was left out, as the run before it was still open.
    Skipped,
}

/// Why the schedulers have made a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// Its time has come.
    Schedule,
    /// Its predecessors have succeeded.
    After,
    /// Somebody has asked for it.
    Hand,
}

/// One firing of a job.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// The job's name.
    pub job: String,
    /// Unique within the job.
    pub id: String,
    /// Where it stands.
    pub state: RunState,
    /// One more than the times that it was retried.
    pub attempt: u32,
    /// The time that it is for, which handlers get.
    pub scheduled_at: Timestamp,
    /// By the database's clock, as are the other times.
    pub started_at: Timestamp,
    /// When a worker was last there.
    pub touched_at: Timestamp,
    /// `None` while it is open.
    pub ended_at: Option<Timestamp>,
    /// How many shards it covers.
    pub shards: u32,
    /// The rows that it has handled, as of a few seconds ago while it is open.
    pub rows: u64,
    /// Why it failed.
    pub error: Option<String>,
    /// What handlers get.
    pub parameters: Parameters,
    /// `None` if a launcher or `run` has started it.
    pub cause: Option<Cause>,
    /// The added trigger that it belongs to.
    pub trigger: Option<String>,
    /// `None` if it is not the schedulers' business.
    #[serde(skip)]
    pub(crate) due_at: Option<Timestamp>,
    #[serde(skip)]
    pub(crate) resumed_at: Timestamp,
    #[serde(skip)]
    pub(crate) seen_at: Timestamp,
}

pub(crate) struct NewRun<'a> {
    pub(crate) key: &'a RunKey,
    pub(crate) scheduled_at: Timestamp,
    pub(crate) parameters: &'a Parameters,
    pub(crate) scope: &'a Scope,
}

/// The runs of all jobs of one database: their history, and the switches that steer them. It is cheap to clone.
#[derive(Clone)]
pub struct Runs(pub(crate) Arc<Sessions>);

impl Runs {
    /// Does not connect yet.
    pub fn new(client: &Client) -> Self {
        Self(Arc::new(Sessions::new(client.address.clone())))
    }

    /// `None` if the job has no such run.
    pub async fn find(&self, job: &str, id: &str) -> Result<Option<Run>, Error> {
        Ok(self.list(Sql::new("job = ? AND run = ?", RunKey::new(job, id).values())).await?.pop())
    }

    /// The job's latest runs, newest first.
    pub async fn history(&self, job: &str, most: u32) -> Result<Vec<Run>, Error> {
        self.list(Sql::new(
            format!("job = ? AND {HAS_BEGUN} ORDER BY started_at DESC LIMIT ?"),
            [job.into(), most.into()],
        ))
        .await
    }

    /// The job's runs that are running or paused, oldest first.
    pub async fn open(&self, job: &str) -> Result<Vec<Run>, Error> {
        self.list(Sql::new(
            format!("job = ? AND {IS_OPEN} AND {HAS_BEGUN} ORDER BY started_at LIMIT 1000"),
            [job.into()],
        ))
        .await
    }

    pub(crate) async fn latest_failure(&self, job: &str) -> Result<Option<Run>, Error> {
        let condition = Sql::new("job = ? AND state = 'failed' ORDER BY started_at DESC LIMIT 1", [job.into()]);
        Ok(self.list(condition).await?.pop())
    }

    /// Has the workers finish what they have begun, and wait.
    pub async fn pause(&self, job: &str, id: &str) -> Result<Run, Error> {
        self.steer(job, id, "state = 'paused'", "state = 'running'", RunState::Paused).await
    }

    /// Undoes a pause. The time limit starts anew.
    pub async fn resume(&self, job: &str, id: &str) -> Result<Run, Error> {
        let change = "state = 'running', resumed_at = UTC_TIMESTAMP(6)";
        self.steer(job, id, change, "state = 'paused'", RunState::Running).await
    }

    /// Has the workers finish what they have begun, and leave.
    pub async fn cancel(&self, job: &str, id: &str) -> Result<Run, Error> {
        let change = "state = 'cancelled', ended_at = UTC_TIMESTAMP(6)";
        self.steer(job, id, change, "state IN ('queued', 'running', 'paused')", RunState::Cancelled).await
    }

    /// Opens the failed shards again, at their checkpoints, and the run with them if it has failed or was cancelled.
    /// It starts no worker.
    pub async fn retry(&self, job: &str, id: &str) -> Result<Run, Error> {
        let run = self.get(&RunKey::new(job, id)).await?;
        if run.state == RunState::Queued {
            return Err(Error::Job(format!("run {id} of {job} is queued; leave it to `serve`")));
        }
        self.reopen(&run).await?;
        self.get(&run.key()).await
    }

    /// Does nothing if someone else has done it since `run` was read.
    pub(crate) async fn reopen(&self, run: &Run) -> Result<bool, Error> {
        let change = "state = IF(state = 'paused', state, 'running'), attempt = attempt + 1, ended_at = NULL, \
            error = NULL, follow_at = NULL, resumed_at = UTC_TIMESTAMP(6)";
        let condition = Sql::new("state NOT IN ('succeeded', 'queued') AND attempt = ?", [run.attempt.into()]);
        self.update(&run.key(), Sql::new(change, []), condition).await
    }

    pub(crate) async fn get(&self, key: &RunKey) -> Result<Run, Error> {
        let missing = || Error::Job(format!("the job {} has no run {}; `list` shows its runs", key.job, key.id));
        self.find(&key.job, &key.id).await?.ok_or_else(missing)
    }

    pub(crate) async fn now(&self) -> Result<Timestamp, Error> {
        let rows = self
            .0
            .select(Sql::new(format!("SELECT UTC_TIMESTAMP(6) AS now, COUNT(*) FROM {TABLE} WHERE FALSE"), []))
            .await?;
        required_moment(rows.first().ok_or(Error::Answer("now"))?, "now")
    }

    /// Returns false if the run exists.
    pub(crate) async fn create(&self, run: NewRun<'_>) -> Result<bool, Error> {
        let text = format!(
            "INSERT INTO {TABLE} (job, run, scheduled_at, shards, parameters, scope, format, state, started_at, \
             resumed_at, touched_at) VALUES (?, ?, ?, ?, ?, ?, {RUN_FORMAT}, 'running', {0}, {0}, {0})",
            "UTC_TIMESTAMP(6)"
        );
        let (parameters, scope) = (to_json(run.parameters).into(), to_json(run.scope).into());
        let values = [stored_moment(run.scheduled_at), run.scope.shards.len().into(), parameters, scope];
        self.0.insert(Sql::new(text, run.key.values().into_iter().chain(values))).await
    }

    pub(crate) async fn scope(&self, key: &RunKey) -> Result<Scope, Error> {
        let rows =
            self.0.select(Sql::new(format!("SELECT scope FROM {TABLE} WHERE job = ? AND run = ?"), key.values()));
        from_json(&field::<String>(rows.await?.first().ok_or(Error::Answer("scope"))?, "scope")?, "scope")
    }

    /// For a run that the schedulers have made, which has none until it starts. The first worker's stands.
    pub(crate) async fn fix_scope(&self, key: &RunKey, scope: &Scope) -> Result<(), Error> {
        let change = Sql::new("shards = ?, scope = ?", [scope.shards.len().into(), to_json(scope).into()]);
        self.update(key, change, Sql::new("shards = 0", [])).await.map(drop)
    }

    /// Says that a worker is there.
    pub(crate) async fn touch(&self, key: &RunKey, rows: u64) -> Result<(), Error> {
        let change = Sql::new("touched_at = UTC_TIMESTAMP(6), done_rows = GREATEST(done_rows, ?)", [rows.into()]);
        self.update(key, change, Sql::new("state <> 'succeeded'", [])).await.map(drop)
    }

    /// Records success, or failure with its `error`, unless the run was cancelled or retried since it was read.
    pub(crate) async fn end(&self, run: &Run, rows: u64, error: Option<&str>) -> Result<(), Error> {
        let state = if error.is_some() { RunState::Failed } else { RunState::Succeeded };
        let change = Sql::new(
            "state = ?, done_rows = ?, error = ?, ended_at = UTC_TIMESTAMP(6), touched_at = UTC_TIMESTAMP(6), \
             follow_at = UTC_TIMESTAMP(6)",
            [state.to_string().into(), rows.into(), error.map(clipped).into()],
        );
        let condition = Sql::new(format!("{IS_OPEN} AND attempt = ?"), [run.attempt.into()]);
        self.update(&run.key(), change, condition).await.map(drop)
    }

    pub(crate) async fn find_all(&self, job: &str, ids: &[&str]) -> Result<Vec<Run>, Error> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let ids = Sql::list(crate::sql::padded(ids).map(|id| Sql::new("?", [Value::from(id)])));
        self.list(Sql::new("job = ? AND run IN (", [job.into()]).then(ids).and_text(")")).await
    }

    async fn steer(&self, job: &str, id: &str, change: &str, from: &str, to: RunState) -> Result<Run, Error> {
        let key = RunKey::new(job, id);
        let has_changed = self.update(&key, Sql::new(change, []), Sql::new(from, [])).await?;
        match self.get(&key).await? {
            run if has_changed || run.state == to => Ok(run),
            run if run.state == RunState::Queued => Err(Error::Job(format!("run {id} of {job} has not started yet"))),
            run => Err(Error::Job(format!("run {id} of {job} has already ended: it {}", run.verdict()))),
        }
    }

    async fn update(&self, key: &RunKey, change: Sql, condition: Sql) -> Result<bool, Error> {
        let row = Sql::new(" WHERE job = ? AND run = ? AND ", key.values());
        self.0.change(Sql::new(format!("UPDATE {TABLE} SET "), []).then(change).then(row).then(condition)).await
    }

    pub(crate) async fn list(&self, condition: Sql) -> Result<Vec<Run>, Error> {
        let rows =
            self.0.select(Sql::new(format!("SELECT {RUN_COLUMNS} FROM {TABLE} WHERE "), []).then(condition)).await?;
        rows.iter().map(Run::read).collect()
    }
}

impl Run {
    /// Whether it is running or paused.
    pub fn is_open(&self) -> bool {
        matches!(self.state, RunState::Running | RunState::Paused)
    }

    /// Whether it is open, and no worker has been there for 10 seconds.
    pub fn is_deserted(&self) -> bool {
        self.is_open() && between(self.touched_at, self.seen_at) > DESERTED_AFTER
    }

    /// From its start to its end, or to when it was read.
    pub fn duration(&self) -> Duration {
        between(self.started_at, self.ended_at.unwrap_or(self.seen_at))
    }

    pub(crate) fn has_outlasted(&self, limit: Duration) -> bool {
        self.state == RunState::Running && between(self.resumed_at, self.seen_at) > limit
    }

    pub(crate) fn has_timed_out(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.starts_with(OUT_OF_TIME))
    }

    pub(crate) fn key(&self) -> RunKey {
        RunKey::new(&self.job, &self.id)
    }

    /// Completes a sentence that begins with the run's name.
    pub(crate) fn verdict(&self) -> String {
        match (self.state, &self.error) {
            (RunState::Failed, Some(error)) => format!("failed: {error}"),
            (RunState::Failed | RunState::Succeeded, _) => self.state.to_string(),
            (RunState::Missed | RunState::Skipped, Some(error)) => format!("was {}: {error}", self.state),
            (RunState::Cancelled, _) => "was cancelled".to_owned(),
            (state, _) => format!("is {state}"),
        }
    }

    pub(crate) fn read(row: &Row) -> Result<Self, Error> {
        let (format, state): (u32, String) = (field(row, "format")?, field(row, "state")?);
        if format > RUN_FORMAT {
            return Err(Error::Job(format!(
                "a run has format {format}, and this Rhumb reads up to {RUN_FORMAT}; upgrade it"
            )));
        }
        let (started_at, seen_at) = (required_moment(row, "started_at")?, required_moment(row, "seen_at")?);
        let due_at = moment(row, "due_at")?;
        Ok(Self {
            job: field(row, "job")?,
            id: field(row, "run")?,
            state: match from_word(&state).ok_or(Error::Answer("state"))? {
                RunState::Running if started_at > seen_at && due_at.is_some() => RunState::Queued,
                state => state,
            },
            attempt: field(row, "attempt")?,
            scheduled_at: required_moment(row, "scheduled_at")?,
            started_at,
            touched_at: required_moment(row, "touched_at")?,
            ended_at: moment(row, "ended_at")?,
            shards: field(row, "shards")?,
            rows: field(row, "done_rows")?,
            error: field(row, "error")?,
            parameters: from_json(&field::<String>(row, "parameters")?, "parameters")?,
            resumed_at: required_moment(row, "resumed_at")?,
            cause: field::<Option<String>>(row, "cause")?.as_deref().and_then(from_word),
            trigger: Some(field::<String>(row, "trigger_name")?).filter(|name| !name.is_empty()),
            due_at,
            seen_at,
        })
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The error of a run that has outlasted `limit`.
pub(crate) fn out_of_time(limit: Duration) -> String {
    format!("{OUT_OF_TIME} of {} ms", limit.as_millis())
}

fn from_word<T: serde::de::DeserializeOwned>(word: &str) -> Option<T> {
    serde_json::from_value(word.into()).ok()
}

pub(crate) fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}
