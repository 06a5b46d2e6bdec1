//! The reserved tables that clients may read and write, since job workers are plain clients.

use crate::{Sharding, TableRule};

/// On every shard, and sharded by its column `shard`.
pub const CHECKPOINTS_TABLE: &str = "_rhumb_checkpoints";
/// On shard 0.
pub const RUNS_TABLE: &str = "_rhumb_runs";
/// On shard 0.
pub const JOBS_TABLE: &str = "_rhumb_jobs";
/// On shard 0.
pub const TRIGGERS_TABLE: &str = "_rhumb_triggers";
/// On shard 0.
pub const SCHEDULERS_TABLE: &str = "_rhumb_schedulers";

pub fn is_job_table(name: &str) -> bool {
    [CHECKPOINTS_TABLE, RUNS_TABLE, JOBS_TABLE, TRIGGERS_TABLE, SCHEDULERS_TABLE].contains(&name)
}

pub(crate) fn checkpoints_rule(shards: u32) -> TableRule {
    TableRule::Sharded { key: "shard".to_owned(), sharding: Sharding::plain(shards) }
}
