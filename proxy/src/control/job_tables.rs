//! The tables in which jobs keep their runs. They are in the shards' own schemas, so that a checkpoint commits, is
//! restored and moves with the rows that it speaks of.

use std::collections::BTreeSet;

use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_rules::{CHECKPOINTS_TABLE, JOBS_TABLE, RUNS_TABLE, SCHEDULERS_TABLE, TRIGGERS_TABLE};

use super::ControlError;

/// Shard 0 has all of them, and the other shards only the first. Times are in UTC.
const TABLES: [(&str, &str); 5] = [
    (
        CHECKPOINTS_TABLE,
        "job VARBINARY(128) NOT NULL,
        run VARBINARY(128) NOT NULL,
        shard INT UNSIGNED NOT NULL,
        state VARCHAR(16) NOT NULL,
        attempt INT UNSIGNED NOT NULL,
        worker VARCHAR(128) NOT NULL,
        lease BIGINT UNSIGNED COMMENT 'A random number for each claim',
        lease_until DATETIME(6) NOT NULL,
        takeovers INT UNSIGNED NOT NULL DEFAULT 0,
        stalls INT UNSIGNED NOT NULL DEFAULT 0 COMMENT 'Takeovers since the last step',
        step BIGINT UNSIGNED NOT NULL DEFAULT 0,
        position MEDIUMTEXT COMMENT 'As JSON: the key reached, and the last key',
        progress DOUBLE NOT NULL DEFAULT 0,
        done_rows BIGINT UNSIGNED NOT NULL DEFAULT 0,
        skipped_rows BIGINT UNSIGNED NOT NULL DEFAULT 0,
        skips MEDIUMTEXT COMMENT 'As JSON Lines',
        error TEXT,
        output TEXT,
        PRIMARY KEY (job, run, shard)",
    ),
    (
        RUNS_TABLE,
        "job VARBINARY(128) NOT NULL,
        run VARBINARY(128) NOT NULL,
        format INT UNSIGNED NOT NULL,
        state VARCHAR(16) NOT NULL,
        attempt INT UNSIGNED NOT NULL DEFAULT 1,
        scheduled_at DATETIME(6) NOT NULL,
        started_at DATETIME(6) NOT NULL,
        resumed_at DATETIME(6) NOT NULL COMMENT 'The time limit counts from here',
        touched_at DATETIME(6) NOT NULL COMMENT 'When a worker was last there',
        ended_at DATETIME(6),
        shards INT UNSIGNED NOT NULL,
        done_rows BIGINT UNSIGNED NOT NULL DEFAULT 0,
        error TEXT,
        parameters TEXT NOT NULL COMMENT 'As JSON',
        scope MEDIUMTEXT NOT NULL COMMENT 'As JSON: the shards, each with its last key',
        cause VARCHAR(16) COMMENT 'NULL if a launcher has started it',
        trigger_name VARBINARY(100) NOT NULL DEFAULT '',
        due_at DATETIME(6) COMMENT 'When the schedulers may start it. NULL if it is not theirs',
        follow_at DATETIME(6) COMMENT 'When a scheduler should see to its successors or alerts',
        PRIMARY KEY (job, run),
        KEY by_start (job, started_at),
        KEY by_time (job, scheduled_at),
        KEY by_state (job, state, due_at),
        KEY to_follow (job, follow_at)",
    ),
    (
        JOBS_TABLE,
        "job VARBINARY(128) NOT NULL PRIMARY KEY,
        rate_clock BIGINT NOT NULL DEFAULT 0 COMMENT 'Microseconds since 1970 up to which the rate limit is spent',
        launches MEDIUMTEXT COMMENT 'As JSON: the slices that have come for each recent run',
        launches_version BIGINT UNSIGNED NOT NULL DEFAULT 0,
        definition MEDIUMTEXT COMMENT 'As JSON: its kind, domain, predecessors and parameters. Never its command',
        known_since DATETIME(6),
        served_at DATETIME(6) COMMENT 'When a scheduler last had it',
        is_paused BOOLEAN NOT NULL DEFAULT FALSE",
    ),
    (
        TRIGGERS_TABLE,
        "job VARBINARY(128) NOT NULL,
        name VARBINARY(100) NOT NULL COMMENT 'Empty for the schedule of the job itself',
        schedule VARBINARY(1024) NOT NULL,
        timezone VARBINARY(64) NOT NULL,
        parameters TEXT NOT NULL COMMENT 'As JSON',
        is_paused BOOLEAN NOT NULL DEFAULT FALSE,
        next_at DATETIME(6) COMMENT 'The first time that has no run yet. NULL if it is paused or spent',
        PRIMARY KEY (job, name),
        KEY by_time (job, next_at)",
    ),
    (
        SCHEDULERS_TABLE,
        "id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
        name VARBINARY(128) NOT NULL,
        jobs MEDIUMBLOB NOT NULL COMMENT 'Those that it serves, each between line ends',
        seen_at DATETIME(6) NOT NULL",
    ),
];

/// A schema's name and a table's.
pub type JobTable = (String, &'static str);

/// Those that a shard should have beside the reserved tables that are `present`.
pub fn missing(shard: u32, schema: &str, present: Option<&BTreeSet<String>>) -> Vec<JobTable> {
    let wanted = TABLES.iter().take(if shard == 0 { TABLES.len() } else { 1 });
    let absent = wanted.filter(|(name, _)| present.is_none_or(|present| !present.contains(*name)));
    absent.map(|(name, _)| (schema.to_owned(), *name)).collect()
}

pub async fn create(conn: &mut Conn, tables: &[JobTable]) -> Result<(), ControlError> {
    let options = "ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin COMMENT 'format 1'";
    for (schema, table) in tables {
        for (_, columns) in TABLES.iter().filter(|(name, _)| name == table) {
            conn.query_drop(format!("CREATE TABLE IF NOT EXISTS `{schema}`.`{table}` ({columns}) {options}")).await?;
        }
    }
    Ok(())
}
