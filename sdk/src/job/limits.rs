//! What protects the database and outside services from a job, and a job from them.

use std::time::Duration;

use super::{Breaker, Job};

pub(crate) const MOST_BATCH_ROWS: u32 = 2048;
const MOST_IN_FLIGHT: u32 = 100_000;
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone)]
pub(crate) struct Limits {
    pub(crate) concurrency: u32,
    pub(crate) total_concurrency: Option<u32>,
    pub(crate) batch_rows: u32,
    pub(crate) in_flight: u32,
    pub(crate) rate: Option<u32>,
    pub(crate) max_lag: Duration,
    pub(crate) retries: u32,
    pub(crate) backoff: Duration,
    pub(crate) skip_rows: u64,
    pub(crate) timeout: Option<Duration>,
    pub(crate) row_timeout: Duration,
    pub(crate) lease: Duration,
    pub(crate) patience: Duration,
    /// `None` gives each run a new one.
    pub(crate) breaker: Option<Breaker>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            concurrency: 4,
            total_concurrency: None,
            batch_rows: 512,
            in_flight: 100,
            rate: None,
            max_lag: Duration::from_secs(2),
            retries: 2,
            backoff: Duration::from_millis(500),
            skip_rows: 0,
            timeout: None,
            row_timeout: Duration::from_secs(60),
            lease: Duration::from_secs(3),
            patience: Duration::from_secs(300),
            breaker: None,
        }
    }
}

impl Limits {
    /// The wait after one thing has failed `failures` times, with jitter, so that many do not come back at once.
    pub(crate) fn backoff_after(&self, failures: u32) -> Duration {
        let full = self.backoff.saturating_mul(1 << failures.saturating_sub(1).min(16));
        full.min(LONGEST_BACKOFF.max(self.backoff)).mul_f64(1.0 + fastrand::f64() / 4.0)
    }
}

impl Job {
    /// The most shards that one worker works on at once: 4 by default.
    pub fn concurrency(mut self, shards: u32) -> Self {
        self.limits.concurrency = shards.max(1);
        self
    }

    /// The most shards of a run that all workers together work on at once.
    pub fn total_concurrency(mut self, shards: u32) -> Self {
        self.limits.total_concurrency = Some(shards.max(1));
        self
    }

    /// The most rows in one transaction: 512 by default, and up to 2,048. Slow rows get smaller ones, so that locks
    /// are held for about 0.2 seconds.
    pub fn batch_rows(mut self, rows: u32) -> Self {
        self.limits.batch_rows = rows.clamp(1, MOST_BATCH_ROWS);
        self
    }

    /// The most calls of an external handler that one worker has under way: 100 by default, and up to 100,000.
    pub fn in_flight(mut self, calls: u32) -> Self {
        self.limits.in_flight = calls.clamp(1, MOST_IN_FLIGHT);
        self
    }

    /// The most rows a second, over all workers and all runs of the job.
    pub fn rate(mut self, rows_a_second: u32) -> Self {
        self.limits.rate = Some(rows_a_second.max(1));
        self
    }

    /// Slows down on a group while one of its replicas is further behind: 2 seconds by default. Zero turns it off.
    pub fn max_lag(mut self, lag: Duration) -> Self {
        self.limits.max_lag = lag;
        self
    }

    /// How often a handler that has failed is called again: 2 times by default.
    pub fn retries(mut self, retries: u32) -> Self {
        self.limits.retries = retries;
        self
    }

    /// The wait before the first retry: 0.5 seconds by default. It doubles with each, up to a minute.
    pub fn backoff(mut self, wait: Duration) -> Self {
        self.limits.backoff = wait.min(DAY);
        self
    }

    /// Lets each shard skip this many rows that have used up their retries, and record them. The default is 0.
    pub fn skip_rows(mut self, most: u64) -> Self {
        self.limits.skip_rows = most;
        self
    }

    /// Fails a run that has not ended this long after its start, or after it was last resumed or retried.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.limits.timeout = Some(limit);
        self
    }

    /// The time that a handler has for one row or batch: a minute by default.
    pub fn row_timeout(mut self, limit: Duration) -> Self {
        self.limits.row_timeout = limit;
        self
    }

    /// How long a worker may be silent before it loses its shards and its locks: 3 seconds by default, and from 1
    /// second to an hour. A handler may take longer, if it does not block its thread.
    pub fn lease(mut self, length: Duration) -> Self {
        self.limits.lease = length.clamp(Duration::from_secs(1), Duration::from_secs(3600));
        self
    }

    /// How long a worker waits out a database that it cannot use, or an open breaker: 5 minutes by default.
    pub fn patience(mut self, limit: Duration) -> Self {
        self.limits.patience = limit.min(DAY);
        self
    }

    /// Guards an external handler, whose rows wait while it is open. Without this, each run has a default one.
    pub fn breaker(mut self, breaker: Breaker) -> Self {
        self.limits.breaker = Some(breaker);
        self
    }
}
