//! Has a server finish a query on copies of its inputs.

use rhumb_planner::{Access, CrossRead, ShardStatement};

use super::copy::clean_up;
use super::reshape::Reshape;
use super::streams::{self, Stream};
use crate::backend::Purpose;
use crate::exec::leases::Share;
use crate::exec::{Execution, Executor};
use crate::failure::Failure;

impl Executor {
    pub(super) async fn gather(&mut self, execution: Execution<'_>, read: &CrossRead) -> Result<(), Failure> {
        let Execution { plan, request, binding, snapshot } = execution;
        let (gather, shard) = (read.gather.as_ref().map_err(Clone::clone)?, execution.scratch_shard());
        let group = snapshot.group_of(binding.catalog, shard);
        let replica = self.replica(group, &[shard], plan.access, request.role).await;
        let mut lease = group.lease(replica, Purpose::Scratch, false).await?;
        lease.set_deadline(self.deadline);
        let (session, probe) = (self.settings.clone(), read.probe(&binding, shard).outgoing);
        let loaded = self.load_inputs(execution, gather, Some(&probe), shard, &mut lease).await;
        self.settings = session;
        let last = ShardStatement { shard, outgoing: gather.last(&binding) };
        let mut streams = [Stream::new(Share { group, lease, statements: vec![last] })];
        let outcome = match loaded {
            Ok(described) => self.finish(execution, &described, &mut streams).await,
            Err(failure) => Err(failure),
        };
        let [Stream { share, .. }] = streams;
        clean_up(share.lease, gather.inputs.iter().map(|input| &input.table));
        self.end(rhumb_wire::Done { warnings: self.warning_count(), ..Default::default() }, outcome?);
        Ok(())
    }

    /// Returns what FOUND_ROWS() is to give.
    async fn finish(
        &mut self,
        execution: Execution<'_>,
        described: &[Vec<u8>],
        streams: &mut [Stream<'_>; 1],
    ) -> Result<u64, Failure> {
        streams::start(streams, execution.request, Access::Read, &self.client).await?;
        if described.len() != streams[0].columns.len() {
            return Err(streams::stale_catalog().into());
        }
        let mut reshape = [Reshape::new(execution.request.protocol, described, &streams[0].columns)?];
        self.client.columns(reshape[0].columns(), Some(execution.binding.catalog))?;
        let rows = self.interleave(streams, &mut reshape, None).await?;
        let [Stream { share: Share { lease, .. }, warnings, .. }] = streams;
        if *warnings > 0 {
            self.fetch_warnings(lease, Some(execution.binding.catalog)).await?;
        }
        if execution.plan.effects.counts_found_rows { crate::exec::relay::found_rows(lease).await } else { Ok(rows) }
    }
}
