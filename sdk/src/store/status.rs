//! A run with all of its shards.

use serde::Serialize;

use super::{Checkpoint, Run, RunKey, Runs, ShardState};
use crate::Error;

/// A run with all of its shards, at one moment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The run itself.
    pub run: Run,
    /// In order of their numbers.
    pub shards: Vec<Checkpoint>,
}

impl Runs {
    /// Asks every shard of the run.
    pub async fn status(&self, job: &str, id: &str) -> Result<Status, Error> {
        let key = RunKey::new(job, id);
        let mut run = self.get(&key).await?;
        let numbers: Vec<u32> = self.scope(&key).await?.shards.into_keys().collect();
        let mut shards = self.checkpoints(&key, &numbers, true).await?;
        run.rows = shards.iter().map(|shard| shard.rows).sum();
        shards.iter_mut().for_each(|shard| shard.follow_attempt(run.attempt));
        Ok(Status { run, shards })
    }
}

impl Status {
    /// The shards in one state.
    pub fn with_state(&self, state: ShardState) -> impl Iterator<Item = &Checkpoint> {
        self.shards.iter().filter(move |shard| shard.state == state)
    }

    /// The rows that were handled.
    pub fn rows(&self) -> u64 {
        self.shards.iter().map(|shard| shard.rows).sum()
    }

    /// The rows that were skipped.
    pub fn skipped(&self) -> u64 {
        self.shards.iter().map(|shard| shard.skipped).sum()
    }

    /// An estimate from 0 to 1, in which shards weigh the same and a failed one has nothing left.
    pub fn progress(&self) -> f64 {
        let of = |shard: &Checkpoint| if shard.has_ended() { 1.0 } else { shard.progress };
        self.shards.iter().map(of).sum::<f64>() / self.shards.len().max(1) as f64
    }

    /// Which shards have failed, and why the first has.
    pub(crate) fn failure(&self) -> Option<String> {
        let first = self.with_state(ShardState::Failed).next()?;
        let failed: rhumb_rules::ShardList = self.with_state(ShardState::Failed).map(|shard| shard.shard).collect();
        let error = first.error.as_deref().unwrap_or_default();
        Some(match (self.shards.len(), failed.len()) {
            (1, _) => error.to_owned(),
            (_, 1) => format!("shard {}: {error}", first.shard),
            (all, count) => format!("{count} of {all} shards, first shard {}: {error}", first.shard),
        })
    }
}
