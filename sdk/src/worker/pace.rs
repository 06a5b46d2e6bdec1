//! Holding back: for the job's rate limit, and for replicas that lag. Both wait outside any transaction.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::Shift;
use crate::Error;

/// The part of a second's rows that a worker books at a time.
const BOOKINGS_A_SECOND: u32 = 10;
/// A batch waits no longer, so a replica that has stopped slows a job down and does not stop it.
const LAG_WAIT: Duration = Duration::from_secs(1);
const LAG_POLL: Duration = Duration::from_millis(100);
const LAG_WARNING_TIME: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Pace {
    /// Rows that are booked and not yet used. Lanes queue for it, so a worker has one booking at a time.
    credit: Mutex<u32>,
    warned_of_lag: parking_lot::Mutex<Option<Instant>>,
}

impl Shift {
    /// The most rows to ask for at once.
    pub(super) fn burst(&self) -> u32 {
        self.job.limits.rate.map_or(u32::MAX, |rate| (rate / BOOKINGS_A_SECOND).max(1))
    }

    /// Waits until `rows` rows of the shard may be handled. Returns false if scans are halted first.
    pub(super) async fn admit(&self, shard: u32, rows: u32) -> Result<bool, Error> {
        let waiting = async {
            self.await_replicas(shard).await;
            self.await_rate(rows).await.map(|()| true)
        };
        self.unless_halted(waiting).await.unwrap_or(Ok(false))
    }

    async fn await_rate(&self, rows: u32) -> Result<(), Error> {
        let Some(rate) = self.job.limits.rate else { return Ok(()) };
        let mut credit = self.pace.credit.lock().await;
        while *credit < rows {
            sleep(self.runs.book(&self.job.name, Duration::from_secs(1) * self.burst() / rate).await?).await;
            *credit += self.burst();
        }
        *credit -= rows;
        Ok(())
    }

    async fn await_replicas(&self, shard: u32) {
        let (most, began) = (self.job.limits.max_lag, Instant::now());
        let lagging = || {
            let shards = self.shards.lock();
            shards
                .get(shard as usize)
                .filter(|shard| !most.is_zero() && shard.lag > Some(most))
                .map(|shard| shard.group.clone())
        };
        while let Some(group) = lagging().filter(|_| began.elapsed() < LAG_WAIT) {
            if self.is_time_to_warn() {
                let line =
                    format!("a replica of group {group} is more than {} ms behind; slowing down", most.as_millis());
                self.facts.observer.note(&line);
            }
            sleep(LAG_POLL).await;
        }
    }

    fn is_time_to_warn(&self) -> bool {
        let mut warned = self.pace.warned_of_lag.lock();
        let is_due = warned.is_none_or(|warned| warned.elapsed() > LAG_WARNING_TIME);
        if is_due {
            *warned = Some(Instant::now());
        }
        is_due
    }
}
