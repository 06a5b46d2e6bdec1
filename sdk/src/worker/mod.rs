//! One worker's part in one run.
//!
//! `crew` watches the run and gives shards to lanes. A `lane` holds one shard's lease while `transactional`,
//! `external` or `task` works on it. A lane that is disturbed in any way gives its shard up, and whoever claims it next
//! reads the checkpoint anew, so there is one way to recover from everything.

mod crew;
mod external;
mod lane;
mod order;
mod pace;
mod source;
mod task;
mod transactional;
mod view;
mod windows;

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

pub(crate) use self::crew::work;
use self::pace::Pace;
pub(crate) use self::source::Source;
use crate::job::Facts;
use crate::store::Scope;
use crate::{Breaker, Context, Job, Runs, Shard, Status};

/// More warnings than this in a second are dropped.
const WARNINGS_A_SECOND: u32 = 10;
/// Small, because nothing is known yet of how wide and how slow the rows are.
const FIRST_BATCH_ROWS: u32 = 8;
const FIRST_WINDOW_ROWS: u32 = 128;

/// Hears what a worker does. The methods must not block for long.
pub trait Observer: Send + Sync {
    /// A line for the log: a retry, a takeover, a pause.
    fn note(&self, line: &str) {
        let _ = writeln!(std::io::stderr(), "{line}");
    }

    /// The whole run, a few times a second.
    fn progress(&self, _status: &Status) {}

    /// Rows that this worker has just committed.
    fn handled(&self, _rows: u64) {}

    /// The whole run, with its skipped rows, when this worker leaves it.
    fn ended(&self, _status: &Status) {}

    /// A line that a shell command has printed, on its standard error if `is_error`.
    fn output(&self, line: &[u8], is_error: bool) {
        let _ = if is_error { std::io::stderr().write_all(line) } else { std::io::stdout().write_all(line) };
    }
}

/// Prints notes and output, and no progress.
pub(crate) struct Plain;

impl Observer for Plain {}

/// Asks a worker to finish what it has begun, give up its shards and leave. Clones share the request.
#[derive(Clone, Debug, Default)]
pub struct Stop(watch::Sender<bool>);

impl Stop {
    /// It cannot be taken back.
    pub fn request(&self) {
        self.0.send_replace(true);
    }

    /// Whether that has been asked.
    pub fn is_requested(&self) -> bool {
        *self.0.borrow()
    }

    /// Completes once that has been asked.
    pub async fn requested(&self) {
        let _ = self.0.subscribe().wait_for(|is_requested| *is_requested).await;
    }
}

/// What the lanes of one worker share.
pub(crate) struct Shift {
    job: Job,
    runs: Runs,
    facts: Arc<Facts>,
    scope: Scope,
    source: Option<Source>,
    worker: String,
    /// All of the database's, with their latest lag.
    shards: Mutex<Vec<Shard>>,
    /// Whether scans should come to an end: the run is paused, or the worker is leaving.
    halt: watch::Sender<bool>,
    pace: Pace,
    breaker: Breaker,
    /// Of an external handler.
    last_failure: Mutex<String>,
    successes: AtomicU64,
    calls: Arc<Semaphore>,
    /// What lanes have learned, so that each shard need not start small.
    batch_rows: AtomicU32,
    window_rows: AtomicU32,
    warnings: Mutex<(Instant, u32)>,
}

impl Shift {
    pub(crate) fn new(job: &Job, runs: &Runs, facts: Arc<Facts>, scope: Scope, source: Option<Source>) -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self {
            job: job.clone(),
            runs: runs.clone(),
            facts,
            scope,
            source,
            worker: format!("{host:.100}:{}", std::process::id()),
            shards: Mutex::default(),
            halt: watch::Sender::default(),
            pace: Pace::default(),
            breaker: job.limits.breaker.clone().unwrap_or_default(),
            last_failure: Mutex::default(),
            successes: AtomicU64::default(),
            calls: Arc::new(Semaphore::new(job.limits.in_flight as usize)),
            batch_rows: FIRST_BATCH_ROWS.into(),
            window_rows: FIRST_WINDOW_ROWS.into(),
            warnings: Mutex::new((Instant::now(), 0)),
        }
    }

    fn context(&self, shard: u32) -> Context {
        let runs_once = matches!(self.job.work, crate::job::Work::Task { per_shard: false, .. });
        Context::new(self.facts.clone(), (!runs_once).then_some(shard))
    }

    fn is_halted(&self) -> bool {
        *self.halt.borrow()
    }

    /// `None` if scans are halted first.
    async fn unless_halted<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        let mut halt = self.halt.subscribe();
        tokio::select! {
            biased;
            _ = halt.wait_for(|is_halted| *is_halted) => None,
            outcome = wait => Some(outcome),
        }
    }

    /// For what may happen to thousands of rows at once.
    fn warn(&self, context: &Context, line: impl std::fmt::Display) {
        let mut warnings = self.warnings.lock();
        if warnings.0.elapsed() > Duration::from_secs(1) {
            *warnings = (Instant::now(), 0);
        }
        warnings.1 += 1;
        if warnings.1 <= WARNINGS_A_SECOND {
            context.log(line);
        }
    }
}

/// A task that ends with its owner.
pub(crate) struct Owned<T>(pub(crate) tokio::task::JoinHandle<T>);

impl<T: Send + 'static> Owned<T> {
    pub(crate) fn spawn(task: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(task))
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
