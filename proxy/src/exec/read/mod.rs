//! Reads that span shards.

mod concatenate;
mod gather;
mod literal;
mod merge;
mod order;
mod reshape;
mod streams;

use std::sync::atomic::Ordering::Relaxed;

use rhumb_planner::{Binding, Catalog, CrossRead, DataPlan, ShardStatement, Union};

use self::streams::Stream;
use super::{Executor, Request};
use crate::cluster::Snapshot;
use crate::failure::Failure;

/// The errors of a UNION whose arms have different columns, or lack a column or the table.
const SHARDS_MAY_DIFFER: [u16; 5] = [1222, 1054, 1146, 1353, 1271];
const SECONDS_BETWEEN_CHECKS: u64 = 60;
/// A server takes at most this many parameters.
const MOST_PARAMETERS: usize = u16::MAX as usize;

/// One execution of a read that spans shards.
#[derive(Clone, Copy)]
struct Reading<'a> {
    plan: &'a DataPlan,
    read: &'a CrossRead,
    request: &'a Request<'a>,
    binding: Binding<'a>,
    snapshot: &'a Snapshot,
}

impl Executor {
    pub(super) async fn read(
        &mut self,
        plan: &DataPlan,
        read: &CrossRead,
        catalog: &Catalog,
        request: &Request<'_>,
    ) -> Result<(), Failure> {
        if request.sets_variable {
            return Err(rhumb_planner::refusal::because(
                "a SET_VAR hint would be lost across shards",
                "use SET before the statement",
            )
            .into());
        }
        let (snapshot, session) = (self.snapshot.clone(), self.values.clone());
        let binding = Binding { statement: &request.statement, catalog, session: &session };
        let reading = Reading { plan, read, request, binding, snapshot: &snapshot };
        let shards = plan.shards(&request.statement);
        self.check_breadth(shards.len())?;
        let now = std::time::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_secs());
        if read.has_star && now.abs_diff(read.checked_at.load(Relaxed)) > SECONDS_BETWEEN_CHECKS {
            self.compare_shards(reading, &shards).await?;
            read.checked_at.store(now, Relaxed);
        }
        let outcome = match &read.merge {
            Some(merge) => self.merge(reading, merge).await,
            None => self.gather(reading).await,
        };
        if let Err(Failure::Sql(error)) = &outcome
            && SHARDS_MAY_DIFFER.contains(&error.code)
        {
            self.compare_shards(reading, &shards).await?;
        }
        outcome
    }

    /// Has each shard describe the statement by itself, and fails with the number of one that differs.
    async fn compare_shards(&mut self, reading: Reading<'_>, shards: &[u32]) -> Result<(), Failure> {
        let shards = if reading.plan.needs_first_shard() { &[0] } else { shards };
        let probes = shards.iter().map(|&shard| reading.read.probe(&reading.binding, shard)).collect();
        let mut streams = self.open(reading, probes).await?;
        let outcome = async {
            streams::start(&mut streams, reading.request, reading.plan.access, &self.client).await?;
            streams::check_streams_alike(&streams)?;
            streams::finish(&mut streams, &self.client).await
        };
        let outcome = outcome.await.map_err(|failure| match streams.iter().find_map(Stream::failed_shard) {
            Some(shard) if shard != shards[0] => {
                failure.noting(format_args!("shard {shard} differs from shard {}", shards[0]))
            }
            _ => failure,
        });
        self.close(streams, &outcome).await;
        outcome
    }

    async fn open<'s>(
        &mut self,
        reading: Reading<'s>,
        statements: Vec<ShardStatement>,
    ) -> Result<Vec<Stream<'s>>, Failure> {
        let Reading { plan, request, binding, snapshot, .. } = reading;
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
