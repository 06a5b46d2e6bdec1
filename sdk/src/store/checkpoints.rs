//! `_rhumb_checkpoints`: one row for each shard of a run, on that shard, from its first claim on.
//!
//! The row is both the lease and the cursor. A claim writes a random number into it, and every later change requires
//! that number, so a worker that has been replaced can commit nothing.

use std::fmt;
use std::time::Duration;

use mysql_async::{Row, Value};
use rhumb_rules::CHECKPOINTS_TABLE as TABLE;
use serde::{Deserialize, Serialize};

use super::{Place, RunKey, Runs, clipped, from_json, to_json};
use crate::Error;
use crate::sql::{Sql, field};

/// The most skipped rows of one shard that are listed. The rest are counted.
const LISTED_SKIPS: u64 = 1000;
const UNTIL: &str = "UTC_TIMESTAMP(6) + INTERVAL ? MICROSECOND";
const IS_LEASED: &str = "state = 'open' AND lease IS NOT NULL AND lease_until > UTC_TIMESTAMP(6)";

/// Where one shard of a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ShardState {
    /// No worker has it.
    #[default]
    Waiting,
    /// A worker holds its lease.
    Running,
    /// All of it is done.
    Succeeded,
    /// It stopped at its checkpoint, after the retries.
    Failed,
}

/// One shard's part of a run.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// The shard's number.
    pub shard: u32,
    /// Where it stands.
    pub state: ShardState,
    /// The host and process that claimed it last.
    pub worker: Option<String>,
    /// The rows that were handled.
    pub rows: u64,
    /// The rows that were skipped.
    pub skipped: u64,
    /// From 0 to 1. It is an estimate from the key if that begins with an integer, and otherwise 0 until the end.
    pub progress: f64,
    /// How often it was taken from a worker whose lease had run out.
    pub takeovers: u32,
    /// Why it failed.
    pub error: Option<String>,
    /// The first 1,000 skipped rows.
    pub skips: Vec<Skip>,
    /// The end of what a command printed.
    pub output: Option<String>,
    #[serde(skip)]
    attempt: u32,
}

/// A row that was passed over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skip {
    /// Its key, such as `id = 17`.
    pub row: String,
    /// The handler's error.
    pub reason: String,
}

/// One worker's hold on one shard, with the checkpoint as that worker last wrote it.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    run: RunKey,
    pub(crate) shard: u32,
    lease: u64,
    length: Duration,
    step: u64,
    pub(crate) place: Option<Place>,
    pub(crate) skipped: u64,
    /// Takeovers since the last step.
    pub(crate) stalls: u32,
}

/// What one batch adds to a checkpoint.
pub(crate) struct Step {
    pub(crate) place: Place,
    pub(crate) progress: f64,
    pub(crate) rows: u64,
    pub(crate) skips: Vec<Skip>,
}

#[derive(Debug)]
pub(crate) enum Ending {
    Succeeded,
    Failed(String),
    /// The shard is free for any worker.
    Released,
}

impl Runs {
    /// `None` if another worker holds the shard, or it has ended.
    pub(crate) async fn claim(
        &self,
        run: &RunKey,
        shard: &Checkpoint,
        attempt: u32,
        worker: &str,
        length: Duration,
    ) -> Result<Option<Claim>, Error> {
        let lease =
            getrandom::u64().map_err(|error| Error::Job(format!("the system gives no random numbers: {error}")))?;
        let claim =
            Claim { run: run.clone(), shard: shard.shard, lease, length, step: 0, place: None, skipped: 0, stalls: 0 };
        let holder = [attempt.into(), worker.into(), lease.into(), micros(length)];
        if shard.worker.is_none() {
            let text = format!(
                "INSERT INTO {TABLE} (job, run, shard, state, attempt, worker, lease, lease_until) \
                 VALUES (?, ?, ?, 'open', ?, ?, ?, {UNTIL})"
            );
            if self.0.insert(Sql::new(text, claim.row().values.into_iter().chain(holder.clone()))).await? {
                return Ok(Some(claim));
            }
        }
        let text = format!(
            "UPDATE {TABLE} SET takeovers = takeovers + (lease IS NOT NULL), stalls = stalls + (lease IS NOT NULL), \
             state = 'open', error = NULL, attempt = ?, worker = ?, lease = ?, lease_until = {UNTIL}"
        );
        let is_free = Sql::new(
            " AND (state = 'open' AND (lease IS NULL OR lease_until <= UTC_TIMESTAMP(6)) \
             OR state = 'failed' AND attempt < ?)",
            [attempt.into()],
        );
        if !self.0.change(Sql::new(text, holder).then(claim.row()).then(is_free)).await? {
            return Ok(None);
        }
        let found = self.0.select(claim.look("step, position, skipped_rows, stalls")).await?;
        let read = |row: &Row| {
            let place =
                field::<Option<String>>(row, "position")?.map(|text| from_json(&text, "position")).transpose()?;
            let (step, skipped, stalls) = (field(row, "step")?, field(row, "skipped_rows")?, field(row, "stalls")?);
            Ok(Claim { step, place, skipped, stalls, ..claim })
        };
        found.first().map(read).transpose()
    }

    /// Returns false if the lease is another's.
    pub(crate) async fn renew(&self, claim: &Claim) -> Result<bool, Error> {
        let change = Sql::new(format!("UPDATE {TABLE} SET lease_until = {UNTIL}"), [micros(claim.length)]);
        self.0.change(change.then(claim.held_row())).await
    }

    /// Gives the lease up. Returns false if it was another's, or the checkpoint is not as `claim` has it.
    pub(crate) async fn settle(&self, claim: &Claim, ending: &Ending, output: Option<&str>) -> Result<bool, Error> {
        let change = match ending {
            Ending::Succeeded => Sql::new("state = 'succeeded', progress = 1", []),
            Ending::Failed(error) => Sql::new("state = 'failed', stalls = 0, error = ?", [clipped(error).into()]),
            Ending::Released => Sql::new("state = 'open'", []),
        };
        let row = if matches!(ending, Ending::Succeeded) { claim.unchanged_row() } else { claim.held_row() };
        let start = Sql::new(format!("UPDATE {TABLE} SET lease = NULL, output = ?, "), [output.into()]);
        self.0.change(start.then(change).then(row)).await
    }

    /// One for each of `shards`, in the same order. `in_full` adds the skipped rows and the output.
    pub(crate) async fn checkpoints(
        &self,
        run: &RunKey,
        shards: &[u32],
        in_full: bool,
    ) -> Result<Vec<Checkpoint>, Error> {
        let mut all: Vec<_> = shards.iter().map(|&shard| Checkpoint::waiting(shard)).collect();
        if shards.is_empty() {
            return Ok(all);
        }
        let text = format!(
            "SELECT shard, state, attempt, worker, ({IS_LEASED}) AS is_leased, takeovers, progress, done_rows, \
             skipped_rows, error{} FROM {TABLE} WHERE job = ? AND run = ? AND shard IN (",
            if in_full { ", skips, output" } else { "" }
        );
        let list = Sql::list(crate::sql::padded(shards).map(|&shard| Sql::new("?", [shard.into()])));
        for row in self.0.select(Sql::new(text, run.values()).then(list).and_text(")")).await? {
            let found = Checkpoint::read(&row)?;
            if let Ok(place) = shards.binary_search(&found.shard) {
                all[place] = found;
            }
        }
        Ok(all)
    }

    /// How many shards of the run are held.
    pub(crate) async fn leases(&self, run: &RunKey) -> Result<usize, Error> {
        let text = format!("SELECT shard FROM {TABLE} WHERE job = ? AND run = ? AND {IS_LEASED}");
        Ok(self.0.select(Sql::new(text, run.values())).await?.len())
    }
}

impl Claim {
    /// It changes one row if the lease is still this one's, and none otherwise.
    pub(crate) fn advance(&self, step: &Step) -> Sql {
        let listed = step.skips.iter().take(LISTED_SKIPS.saturating_sub(self.skipped) as usize);
        let skips: String = listed.map(|skip| to_json(skip) + "\n").collect();
        let text = format!(
            "UPDATE {TABLE} SET step = step + 1, stalls = 0, position = ?, progress = ?, done_rows = done_rows + ?, \
             skipped_rows = skipped_rows + ?, skips = CONCAT(COALESCE(skips, ''), ?)"
        );
        let counts = [step.progress.into(), step.rows.into(), step.skips.len().into(), skips.into()];
        Sql::new(text, [to_json(&step.place).into()].into_iter().chain(counts)).then(self.unchanged_row())
    }

    /// Notes that [`Claim::advance`] has been committed.
    pub(crate) fn note(&mut self, step: Step) {
        (self.step, self.place) = (self.step + 1, Some(step.place));
        self.skipped += step.skips.len() as u64;
    }

    /// Reads the row, if the lease is still this one's.
    pub(crate) fn look(&self, columns: &str) -> Sql {
        Sql::new(format!("SELECT {columns} FROM {TABLE}"), []).then(self.held_row())
    }

    fn row(&self) -> Sql {
        Sql::new(" WHERE job = ? AND run = ? AND shard = ?", self.run.values().into_iter().chain([self.shard.into()]))
    }

    fn held_row(&self) -> Sql {
        self.row().then(Sql::new(" AND lease = ?", [self.lease.into()]))
    }

    /// A promoted replica may lack the last steps. Going on from there would leave their rows out.
    fn unchanged_row(&self) -> Sql {
        self.held_row().then(Sql::new(" AND step = ?", [self.step.into()]))
    }
}

impl Checkpoint {
    pub(crate) fn waiting(shard: u32) -> Self {
        Self { shard, ..Self::default() }
    }

    /// A failure from before the run's latest retry waits again.
    pub(crate) fn follow_attempt(&mut self, attempt: u32) {
        if self.state == ShardState::Failed && self.attempt < attempt {
            self.state = ShardState::Waiting;
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.state, ShardState::Succeeded | ShardState::Failed)
    }

    fn read(row: &Row) -> Result<Self, Error> {
        let state = match field::<String>(row, "state")?.as_str() {
            "succeeded" => ShardState::Succeeded,
            "failed" => ShardState::Failed,
            _ if field(row, "is_leased")? => ShardState::Running,
            _ => ShardState::Waiting,
        };
        let optional = |name| field::<Option<String>>(row, name).ok().flatten();
        let skips = optional("skips").unwrap_or_default();
        Ok(Self {
            shard: field(row, "shard")?,
            state,
            worker: field(row, "worker")?,
            rows: field(row, "done_rows")?,
            skipped: field(row, "skipped_rows")?,
            progress: field(row, "progress")?,
            takeovers: field(row, "takeovers")?,
            error: field(row, "error")?,
            skips: skips.lines().map(|line| from_json(line, "skips")).collect::<Result<_, _>>()?,
            output: optional("output"),
            attempt: field(row, "attempt")?,
        })
    }
}

impl Skip {
    pub(crate) fn new(row: &str, reason: &str) -> Self {
        Self { row: clipped(row).to_owned(), reason: clipped(reason).to_owned() }
    }
}

impl fmt::Display for ShardState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

fn micros(length: Duration) -> Value {
    (length.as_micros() as u64).into()
}
