//! Reads that span shards.

mod concatenate;
mod copy;
mod gather;
mod literal;
mod merge;
mod order;
mod reshape;
mod streams;

use std::sync::atomic::Ordering::Relaxed;

use rhumb_planner::{CrossRead, ShardStatement, Union};
use rhumb_rules::Part;

pub(super) use self::copy::{clean_up, drop_statement, protocol_for};
pub(super) use self::reshape::Encoding;
use self::streams::Stream;
use super::{Execution, Executor};
use crate::cluster::Snapshot;
use crate::failure::Failure;

/// The errors of a UNION whose arms have different columns, or lack a column or the table.
const SHARDS_MAY_DIFFER: [u16; 5] = [1222, 1054, 1146, 1353, 1271];
const SECONDS_BETWEEN_CHECKS: u64 = 60;
/// A server takes at most this many parameters.
const MOST_PARAMETERS: usize = u16::MAX as usize;

impl Executor {
    pub(super) async fn read(&mut self, execution: Execution<'_>, read: &CrossRead) -> Result<(), Failure> {
        let Execution { plan, request, .. } = execution;
        self.check_not_hinted(request)?;
        let parts = plan.parts(&request.statement, request.shard);
        self.check_breadth(parts.iter().map(|part| part.shard))?;
        let now = std::time::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_secs());
        if read.has_star && now.abs_diff(read.checked_at.load(Relaxed)) > SECONDS_BETWEEN_CHECKS {
            self.compare_shards(execution, read, &parts).await?;
            read.checked_at.store(now, Relaxed);
        }
        let outcome = match &read.merge {
            Some(merge) => self.merge(execution, read, merge).await,
            None => self.gather(execution, read).await,
        };
        if let Err(Failure::Sql(error)) = &outcome
            && plan.temporary.is_none()
            && SHARDS_MAY_DIFFER.contains(&error.code)
        {
            self.compare_shards(execution, read, &parts).await?;
        }
        outcome
    }

    /// Has each shard describe the statement by itself, and fails with the number of one that differs.
    async fn compare_shards(
        &mut self,
        execution: Execution<'_>,
        read: &CrossRead,
        parts: &[Part],
    ) -> Result<(), Failure> {
        let parts = if execution.plan.needs_first_shard() { &[Part::default()] } else { parts };
        let probes = parts.iter().map(|&part| read.probe(&execution.binding, part)).collect();
        let mut streams = self.open(execution, probes).await?;
        let outcome = async {
            streams::start(&mut streams, execution.request, execution.plan.access, &self.client).await?;
            streams::check_streams_alike(&streams)?;
            streams::finish(&mut streams, &self.client).await
        };
        let outcome = outcome.await.map_err(|failure| match streams.iter().find_map(Stream::failed_shard) {
            Some(shard) if shard != parts[0].shard => {
                failure.noting(format_args!("shard {shard} differs from shard {}", parts[0].shard))
            }
            _ => failure,
        });
        self.close(streams, &outcome).await;
        outcome
    }

    async fn open<'s>(
        &mut self,
        execution: Execution<'s>,
        statements: Vec<ShardStatement>,
    ) -> Result<Vec<Stream<'s>>, Failure> {
        let Execution { plan, request, binding, snapshot, .. } = execution;
        let shares = self.share_out(snapshot, binding.catalog, statements, plan.access, request.role).await?;
        Ok(shares.into_iter().map(Stream::new).collect())
    }
}

/// Cuts `arms` into runs that each fit into one statement.
fn runs<'a>(mut arms: &'a [ShardStatement], snapshot: &Snapshot) -> Vec<&'a [ShardStatement]> {
    let mut runs = Vec::new();
    while !arms.is_empty() {
        let (mut bytes, mut parameters) = (0, 0);
        let fits = |arm: &&ShardStatement| {
            (bytes, parameters) = (bytes + arm.outgoing.sql.len() + 16, parameters + arm.outgoing.parameters.len());
            bytes < snapshot.profile.largest_packet / 2 && parameters <= MOST_PARAMETERS
        };
        let (run, rest) = arms.split_at(arms.iter().take_while(fits).count().max(1));
        runs.push(run);
        arms = rest;
    }
    runs
}

/// Has each server asked for its shards in as few statements as possible.
fn unite(streams: &mut [Stream], union: &Union, rows: Option<u64>, snapshot: &Snapshot) {
    for statements in streams.iter_mut().map(|stream| &mut stream.share.statements) {
        *statements = runs(statements, snapshot).into_iter().map(|run| union.of(run, rows)).collect();
    }
}
