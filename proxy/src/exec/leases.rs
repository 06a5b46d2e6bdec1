//! Which connection serves a statement.

use std::borrow::Borrow;
use std::sync::Arc;

use rhumb_planner::{Access, Catalog, Role, ShardStatement};

use super::Executor;
use crate::backend::{Backend, Lease, Purpose};
use crate::cluster::{Group, Snapshot};
use crate::failure::Failure;

/// One group's part of a statement that spans shards.
pub struct Share<'s, S = ShardStatement> {
    pub group: &'s Arc<Group>,
    pub lease: Lease,
    pub statements: Vec<S>,
}

impl Executor {
    /// The replica that may serve this, if any.
    #[inline]
    pub(super) fn replica<'g>(
        &self,
        group: &'g Group,
        shards: &[u32],
        access: Access,
        role: Option<Role>,
    ) -> Option<&'g Backend> {
        match role {
            _ if self.transaction.is_open() || access == Access::Write => None,
            Some(Role::Replica) if access != Access::LockingRead => group.any_replica(),
            None if access == Access::Read => group.fresh_replica(shards),
            _ => None,
        }
    }

    /// A connection with the session's variables, within its transaction. Hand it to `Transaction::take_back` after.
    #[inline]
    pub(super) async fn lease(&mut self, group: &Arc<Group>, replica: Option<&Backend>) -> Result<Lease, Failure> {
        if self.transaction.is_open() {
            return Box::pin(self.lease_in_transaction(group)).await;
        }
        let mut lease = group.lease(replica, Purpose::Statements { found_rows: self.found_rows }).await?;
        self.configure(&mut lease).await.map(|()| lease)
    }

    /// For a connection outside a transaction.
    #[inline]
    pub(super) async fn configure(&self, lease: &mut Lease) -> Result<(), Failure> {
        if !lease.has_settings(&self.settings) || lease.has_autocommit() != self.values.autocommit {
            Box::pin(lease.configure(&self.settings, self.values.autocommit)).await?;
        }
        Ok(())
    }

    async fn lease_in_transaction(&mut self, group: &Arc<Group>) -> Result<Lease, Failure> {
        let held = self.transaction.lend(group);
        let is_new = held.is_none();
        let mut lease = match held {
            Some(lease) => lease,
            None => group.primary.lease(Purpose::Statements { found_rows: self.found_rows }).await?,
        };
        if !lease.has_settings(&self.settings) {
            let autocommit = lease.has_autocommit();
            lease.configure(&self.settings, autocommit).await?;
        }
        if is_new {
            self.transaction.enlist(group, &mut lease)?;
        }
        Ok(lease)
    }

    pub async fn lease_primary(&mut self, group: &Arc<Group>) -> Result<Lease, Failure> {
        self.lease(group, None).await
    }

    /// Has the transaction start on `group` now, and not with its first statement there.
    pub async fn start_on(&mut self, group: &Arc<Group>) -> Result<(), Failure> {
        let mut lease = self.lease_primary(group).await?;
        let outcome = lease.ping().await;
        self.transaction.take_back(group, lease);
        outcome.map(drop)
    }

    /// For what any shard can answer: on a group that the transaction holds, or else on one that is up.
    pub async fn lease_anywhere<'s>(
        &mut self,
        snapshot: &'s Snapshot,
        catalog: Option<&Catalog>,
        access: Access,
        role: Option<Role>,
    ) -> Result<(&'s Arc<Group>, u32, Lease), Failure> {
        let first_shard = |number| match catalog {
            Some(catalog) => {
                snapshot.placement(catalog).iter().position(|&group| group == number).map(|shard| shard as u32)
            }
            None => Some(0),
        };
        let mut candidates: Vec<_> = snapshot
            .groups
            .iter()
            .enumerate()
            .filter_map(|(number, group)| Some((group, first_shard(number)?)))
            .collect();
        // Only reads are spread over the groups, so that a server's variables are the same server's each time.
        if access == Access::Read {
            fastrand::shuffle(&mut candidates);
        }
        candidates.sort_by_key(|(group, _)| !self.transaction.holds(group));
        let mut failure = Failure::server("the rules list no group");
        for (group, shard) in candidates {
            let was_held = self.transaction.holds(group);
            match self.lease(group, self.replica(group, &[shard], access, role)).await {
                Ok(lease) => return Ok((group, shard, lease)),
                Err(unreachable @ Failure::Server(_)) if !was_held => failure = unreachable,
                Err(other) => return Err(other),
            }
        }
        Err(failure)
    }

    /// One connection for each group of `statements`. They are taken in group order, so two scatters never wait for
    /// each other, and before anything is sent, so a server that is down changes nothing.
    pub(super) async fn share_out<'s, S: Borrow<ShardStatement> + Clone>(
        &mut self,
        snapshot: &'s Snapshot,
        catalog: &Catalog,
        statements: Vec<S>,
        access: Access,
        role: Option<Role>,
    ) -> Result<Vec<Share<'s, S>>, Failure> {
        let (placement, mut by_group) = (snapshot.placement(catalog), vec![Vec::new(); snapshot.groups.len()]);
        statements
            .into_iter()
            .for_each(|statement| by_group[placement[statement.borrow().shard as usize]].push(statement));
        let mut shares = Vec::new();
        for (group, statements) in snapshot.groups.iter().zip(by_group).filter(|(_, statements)| !statements.is_empty())
        {
            let shards: Vec<u32> = statements.iter().map(|statement| statement.borrow().shard).collect();
            match self.lease(group, self.replica(group, &shards, access, role)).await {
                Ok(lease) => shares.push(Share { group, lease, statements }),
                Err(failure) => {
                    self.hand_back(shares);
                    return Err(failure);
                }
            }
        }
        Ok(shares)
    }

    pub(super) fn hand_back<S>(&mut self, shares: Vec<Share<S>>) {
        shares.into_iter().for_each(|share| self.transaction.take_back(share.group, share.lease));
    }
}

impl Share<'_> {
    pub async fn send(&mut self, request: &super::Request<'_>) -> Result<(), Failure> {
        let batch: Vec<_> = self.statements.iter().map(|statement| &statement.outgoing).collect();
        self.lease.send(&batch, request.protocol, request.statement.parameters).await?;
        self.lease.start();
        Ok(())
    }
}
