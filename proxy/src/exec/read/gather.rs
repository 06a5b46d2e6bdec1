//! Has a server finish a query on copies of its inputs.

use std::sync::Arc;

use rhumb_planner::{Access, CrossRead, Gather, Outgoing, ShardStatement};

use super::reshape::Reshape;
use super::streams::{self, Stream};
use crate::backend::{Lease, Purpose};
use crate::exec::leases::Share;
use crate::exec::{Execution, Executor, temporary};
use crate::failure::Failure;

impl Executor {
    pub(super) async fn gather(&mut self, execution: Execution<'_>, read: &CrossRead) -> Result<(), Failure> {
        let Execution { plan, binding, snapshot, .. } = execution;
        let (gather, shard) = (read.gather.as_ref().map_err(Clone::clone)?, execution.scratch_shard());
        let (group, mut lease) = (snapshot.group_of(binding.catalog, shard), self.lease_scratch(execution).await?);
        let (session, probe) = (self.settings.clone(), read.probe(&binding, shard).outgoing);
        let mut loaded = self.load_inputs(execution, gather, Some(&probe), shard, &mut lease).await;
        self.settings = session;
        // Even without rows, the probe may have made an assignment.
        if let Some(assignments) = &plan.assignments {
            let wanted = Arc::new(lease.settings().clone());
            lease.doubt(&assignments.variables);
            if loaded.is_ok() {
                loaded = lease.configure(&wanted, true).await.and(loaded);
                self.lend_values(&mut lease, plan);
            }
        }
        let last = ShardStatement { shard, outgoing: gather.last(&binding) };
        let mut streams = [Stream::new(Share { group, lease, statements: vec![last] })];
        let outcome = async {
            let outcome = self.finish(execution, &loaded?, &mut streams).await;
            match &plan.assignments {
                Some(assignments) => self.read_assigned(&mut streams[0].share.lease, assignments).await.and(outcome),
                None => outcome,
            }
        };
        let outcome = outcome.await;
        let [Stream { share, .. }] = streams;
        self.release_scratch(plan, share.lease, gather.inputs.iter().map(|input| &input.table), &outcome).await;
        self.end(rhumb_wire::Done { warnings: self.warning_count(), ..Default::default() }, outcome?);
        Ok(())
    }

    /// For a last statement that gives no rows, and so needs no probe.
    pub(in crate::exec) async fn finish_without_rows(
        &mut self,
        execution: Execution<'_>,
        gather: &Gather,
    ) -> Result<(), Failure> {
        let Execution { plan, request, binding, .. } = execution;
        self.check_not_hinted(request)?;
        self.check_breadth(plan.shards(binding.statement, binding.pin))?;
        plan.file.iter().for_each(|file| self.define_variables(file));
        let mut half_made = None;
        let (session, shard, mut lease) =
            (self.settings.clone(), execution.scratch_shard(), self.lease_scratch(execution).await?);
        let outcome = async {
            // The copies could hide what is wrong with the statement's grouping.
            if gather.groups_loosely {
                lease.configure(&self.scratch_settings(), true).await?;
                self.render(plan, request, shard.into());
                lease.describe(&self.outgoing.sql).await?;
            }
            self.load_inputs(execution, gather, None, shard, &mut lease).await?;
            (self.settings, self.outgoing) = (session, Outgoing::default());
            if let Some(creation) = plan.temporary.as_ref().and_then(|using| using.creation.as_ref()) {
                self.outgoing = self.create_empty(execution, creation, &mut lease).await?;
                half_made = Some(temporary::path(binding.catalog, &creation.table));
            }
            self.outgoing.append(&gather.last(&binding));
            if plan.file.is_some() {
                self.lend_values(&mut lease, plan);
                self.relay_file(execution, &self.outgoing.sql.clone(), &mut lease).await?;
                return self.answer(&mut lease, plan, request, |_| {}).await;
            }
            self.exchange(&mut lease, plan, request, |_| {}).await.inspect(|()| half_made = None)
        };
        let outcome = outcome.await;
        self.release_scratch(plan, lease, gather.inputs.iter().map(|input| &input.table).chain(&half_made), &outcome)
            .await;
        outcome
    }

    async fn lease_scratch(&mut self, execution: Execution<'_>) -> Result<Lease, Failure> {
        let (Execution { plan, request, binding, snapshot }, shard) = (execution, execution.scratch_shard());
        if plan.temporary.is_some() {
            return self.lend_temporary().await;
        }
        let group = snapshot.group_of(binding.catalog, shard);
        let replica = self.replica(group, &[shard], plan.access, request.role).await;
        self.lease_apart(group, replica, Purpose::Scratch).await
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
