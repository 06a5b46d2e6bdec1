//! The scheduler's connections, and the statements that name many rows at once.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};
use rhumb_rules::{JOBS_TABLE, RUNS_TABLE};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::address::Address;
use crate::sql::{Sql, field, padded};
use crate::store::{RUN_FORMAT, Scope, Sessions, answered, clipped, required_moment, stored_moment, to_json};
use crate::{Error, RunState};

pub(super) const NOW: &str = "UTC_TIMESTAMP(6)";
/// The most rows that one statement names.
pub(super) const CHUNK: usize = 512;
const CHUNK_BYTES: usize = 2 << 20;
const MOST_CONNECTIONS: usize = 8;
const ANSWER_TIME: Duration = Duration::from_secs(15);
/// Without gap locks, no job holds up another.
const SETTINGS: &str =
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SET SESSION innodb_lock_wait_timeout = 5";
/// The server frees the locks of a frozen scheduler.
const BEGIN: &str = "START TRANSACTION WITH IDLE LIMIT 2";

/// A bounded pool. Clones share it.
#[derive(Clone)]
pub(super) struct Pool {
    sessions: Arc<Sessions>,
    permits: Arc<Semaphore>,
}

/// One connection. If it is dropped in a transaction or a statement, it is closed, which rolls back.
pub(super) struct Session {
    connection: Option<Conn>,
    sessions: Arc<Sessions>,
    is_in_transaction: bool,
    _permit: OwnedSemaphorePermit,
}

/// A job's row, which all who change its triggers or its queue lock first.
pub(super) struct Locked {
    pub(super) session: Session,
    pub(super) is_paused: bool,
    /// The database's time after the lock was won.
    pub(super) now: Timestamp,
}

/// A run that waits for the schedulers, or records what they have missed.
pub(super) struct Entry {
    pub(super) trigger: String,
    pub(super) scheduled_at: Timestamp,
    pub(super) due_at: Timestamp,
    /// As JSON.
    pub(super) parameters: String,
    pub(super) missed: Option<String>,
    /// In place of the id that its time and trigger give it.
    pub(super) id: Option<String>,
}

impl Pool {
    pub(super) fn new(address: &Address) -> Self {
        Self { sessions: Arc::new(Sessions::new(address.clone())), permits: Arc::new(Semaphore::new(MOST_CONNECTIONS)) }
    }

    pub(super) async fn session(&self) -> Result<Session, Error> {
        let _permit = self.permits.clone().acquire_owned().await.map_err(|_| Error::Interrupted)?;
        let connection = match self.sessions.take_idle() {
            Some(connection) => connection,
            None => {
                let mut connection = self.sessions.address.connect_to_primaries().await?;
                answered(ANSWER_TIME, connection.query_drop(SETTINGS)).await?;
                connection
            }
        };
        Ok(Session { connection: Some(connection), sessions: self.sessions.clone(), is_in_transaction: false, _permit })
    }

    pub(super) async fn select(&self, sql: Sql) -> Result<Vec<Row>, Error> {
        self.session().await?.select(sql).await
    }

    pub(super) async fn change(&self, sql: Sql) -> Result<u64, Error> {
        self.session().await?.change(sql).await
    }

    pub(super) async fn transaction(&self) -> Result<Session, Error> {
        let mut session = self.session().await?;
        session.is_in_transaction = true;
        session.command(BEGIN).await.map(|()| session)
    }

    pub(super) async fn lock(&self, job: &str) -> Result<Locked, Error> {
        let mut session = self.transaction().await?;
        let lock = Sql::new(format!("SELECT is_paused FROM {JOBS_TABLE} WHERE job = ? FOR UPDATE"), [job.into()]);
        let is_paused = field(session.select(lock).await?.first().ok_or_else(|| unscheduled(job))?, "is_paused")?;
        let now = session.now().await?;
        Ok(Locked { session, is_paused, now })
    }
}

impl Session {
    pub(super) async fn select(&mut self, sql: Sql) -> Result<Vec<Row>, Error> {
        self.send(sql).await.map(|(rows, _)| rows)
    }

    /// Returns how many rows it has changed.
    pub(super) async fn change(&mut self, sql: Sql) -> Result<u64, Error> {
        self.send(sql).await.map(|(_, changed)| changed)
    }

    /// Runs a statement that ends in `IN` for all of `names`, and returns its rows.
    pub(super) async fn for_all(&mut self, start: &Sql, names: &[impl AsRef<str>]) -> Result<Vec<Row>, Error> {
        let mut rows = Vec::new();
        for chunk in names.chunks(CHUNK) {
            rows.extend(self.select(start.clone().then(among(chunk))).await?);
        }
        Ok(rows)
    }

    /// Inserts `rows`, each as the marks in `row` take them, in statements of a few sizes.
    pub(super) async fn insert(
        &mut self,
        start: &str,
        row: &str,
        rows: Vec<Vec<Value>>,
        end: &str,
    ) -> Result<(), Error> {
        let bytes = |row: &Vec<Value>| row.iter().map(Value::bin_len).sum::<u64>() as usize;
        let most = (CHUNK_BYTES / rows.iter().map(bytes).max().unwrap_or(1).max(1)).clamp(1, CHUNK);
        let mut rows = rows.into_iter();
        while let Some(power) = rows.len().min(most).checked_ilog2() {
            let text = format!("{start} VALUES {} {end}", vec![row; 1 << power].join(", "));
            self.change(Sql::new(text, rows.by_ref().take(1 << power).flatten())).await?;
        }
        Ok(())
    }

    /// Adds those of the runs that do not exist. The primary key is what makes one time one run.
    pub(super) async fn enqueue(&mut self, job: &str, cause: &str, entries: Vec<Entry>) -> Result<(), Error> {
        let start = format!(
            "INSERT INTO {RUNS_TABLE} (job, run, cause, trigger_name, scheduled_at, parameters, scope, state, error, \
             due_at, started_at, ended_at, follow_at, format, shards, resumed_at, touched_at)"
        );
        let row = format!("(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {RUN_FORMAT}, 0, {NOW}, {NOW})");
        let scope = to_json(&Scope::default());
        let values = |Entry { trigger, scheduled_at, due_at, parameters, missed, id }| {
            let id = id.unwrap_or_else(|| run_id(scheduled_at, &trigger));
            let state = if missed.is_some() { RunState::Missed } else { RunState::Queued };
            let (time, due) = (stored_moment(scheduled_at), stored_moment(due_at));
            let end = if missed.is_some() { due.clone() } else { Value::NULL };
            let run = [job.into(), id.into(), cause.into(), trigger.into(), time, parameters.into(), (&scope).into()];
            let outcome = [state.to_string().into(), missed.as_deref().map(clipped).into()];
            run.into_iter().chain(outcome).chain([due.clone(), due, end.clone(), end]).collect()
        };
        self.insert(&start, &row, entries.into_iter().map(values).collect(), "ON DUPLICATE KEY UPDATE format = format")
            .await
    }

    pub(super) async fn now(&mut self) -> Result<Timestamp, Error> {
        // Naming the table picks the clock of its server.
        let rows = self.select(Sql::new(format!("SELECT {NOW} AS now, COUNT(*) FROM {JOBS_TABLE} WHERE job = ''"), []));
        required_moment(rows.await?.first().ok_or(Error::Answer("now"))?, "now")
    }

    pub(super) async fn commit(mut self) -> Result<(), Error> {
        self.command("COMMIT").await?;
        self.is_in_transaction = false;
        Ok(())
    }

    async fn command(&mut self, text: &str) -> Result<(), Error> {
        let mut connection = self.connection.take().ok_or(Error::Interrupted)?;
        answered(ANSWER_TIME, connection.query_drop(text)).await?;
        self.connection = Some(connection);
        Ok(())
    }

    async fn send(&mut self, sql: Sql) -> Result<(Vec<Row>, u64), Error> {
        let mut connection = self.connection.take().ok_or(Error::Interrupted)?;
        let outcome = self.sessions.send_on(&mut connection, sql).await?;
        self.connection = Some(connection);
        Ok(outcome)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take().filter(|_| !self.is_in_transaction) {
            self.sessions.keep(connection);
        }
    }
}

/// What follows `IN`. `names` must not be empty.
pub(super) fn among(names: &[impl AsRef<str>]) -> Sql {
    let values: Vec<Value> = padded(names).map(|name| name.as_ref().into()).collect();
    Sql::new(format!(" ({})", vec!["?"; values.len()].join(", ")), values)
}

/// The time comes first, so that new runs go to the end of the index.
pub(super) fn run_id(scheduled_at: Timestamp, trigger: &str) -> String {
    format!("{}{}{trigger}", scheduled_at.strftime("%Y%m%dT%H%M%SZ"), if trigger.is_empty() { "" } else { "-" })
}

pub(super) fn unscheduled(job: &str) -> Error {
    Error::Job(format!("no scheduler has had a job called {job}; check the name, or start `serve` with it"))
}
