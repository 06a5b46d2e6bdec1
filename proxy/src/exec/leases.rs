//! Which connection serves a statement.

use std::borrow::Borrow;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::try_join_all;
use rhumb_planner::{Access, Catalog, Role, ShardStatement};

use super::Executor;
use crate::backend::{Lease, Purpose, Stop};
use crate::cluster::{Choice, Group, Member, Snapshot};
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
    pub(super) async fn replica<'g>(
        &self,
        group: &'g Group,
        shards: &[u32],
        access: Access,
        role: Option<Role>,
    ) -> Option<&'g Member> {
        match role {
            _ if self.transaction.is_open() || matches!(access, Access::Write | Access::LockingRead) => None,
            Some(Role::Replica) => group.any_replica(),
            None if access == Access::Read => match group.choose(shards, &self.view) {
                Choice::Replica(replica) => Some(replica),
                Choice::Primary => None,
                Choice::AfterCheck => Box::pin(group.replica_after_check(&self.view)).await,
            },
            _ => None,
        }
    }

    /// A connection with the session's variables, within its transaction. Hand it to [`Executor::give_back`] after.
    #[inline]
    pub(super) async fn lease(
        &mut self,
        group: &Arc<Group>,
        replica: Option<&Member>,
        access: Access,
    ) -> Result<Lease, Failure> {
        let lease = match self.transaction.is_open() {
            true => Box::pin(self.lease_in_transaction(group)).await,
            false => self.lease_outside(group, replica, access).await,
        };
        lease.inspect(|lease| lease.note_statement(access == Access::Write))
    }

    /// Counts the statement for a shard.
    #[inline]
    pub(super) fn visit(&mut self, snapshot: &Snapshot, catalog: &Catalog, shard: u32, access: Access) {
        self.trace.visit(snapshot.database_number(catalog), shard, access == Access::Write);
    }

    /// For what reads no rows. It does not make the transaction span one more group.
    pub async fn lease_aside(&mut self, group: &Arc<Group>) -> Result<Lease, Failure> {
        // A server checks a statement against the access mode even when it only prepares it.
        let has_own_mode = self.transaction.characteristics().is_some_and(|traits| traits.read_only.is_some());
        match has_own_mode || self.transaction.holds(group) {
            true => self.lease_in_transaction(group).await,
            false => self.lease_outside(group, None, Access::PrimaryRead).await,
        }
    }

    #[inline]
    async fn lease_outside(&self, group: &Group, replica: Option<&Member>, access: Access) -> Result<Lease, Failure> {
        let purpose = Purpose::Statements { found_rows: self.found_rows };
        let mut lease = self.stop.unless_raised(pin!(group.lease(replica, purpose, access == Access::Write))).await?;
        self.configure(&mut lease).await.map(|()| lease)
    }

    /// A connection for temporary tables, which is `usual` unless the transaction holds connections already.
    pub(super) async fn lease_apart(
        &self,
        group: &Group,
        replica: Option<&Member>,
        usual: Purpose,
    ) -> Result<Lease, Failure> {
        let purpose = if self.transaction.is_untouched() { usual } else { Purpose::ScratchInTransaction };
        let mut lease =
            self.stop.unless_raised(pin!(group.lease(replica, purpose, usual == Purpose::Rehearsal))).await?;
        lease.set_limits(self.deadline, Some(&self.stop));
        Ok(lease)
    }

    #[inline]
    pub fn give_back(&mut self, group: &Group, lease: Lease) {
        if lease.has_failed() {
            group.members.iter().filter(|member| member.backend.serves(&lease)).for_each(Member::suspect);
        }
        self.transaction.take_back(group, lease);
    }

    /// For a connection outside a transaction.
    #[inline]
    pub(super) async fn configure(&self, lease: &mut Lease) -> Result<(), Failure> {
        if !lease.has_settings(&self.settings) || lease.has_autocommit() != self.values.autocommit {
            Box::pin(lease.configure(&self.settings, self.values.autocommit)).await?;
        }
        lease.set_limits(self.deadline, Some(&self.stop));
        Ok(())
    }

    async fn lease_in_transaction(&mut self, group: &Arc<Group>) -> Result<Lease, Failure> {
        if self.stop.is_raised() {
            return Err(Stop::interrupted());
        }
        let held = self.transaction.lend(group);
        let is_new = held.is_none();
        let mut lease = match held {
            Some(lease) => group.check_is_primary(&lease).map(|()| lease)?,
            None => {
                let purpose = Purpose::Statements { found_rows: self.found_rows };
                self.stop.unless_raised(pin!(group.lease(None, purpose, true))).await?
            }
        };
        if !lease.has_settings(&self.settings) {
            let autocommit = lease.has_autocommit();
            lease.configure(&self.settings, autocommit).await?;
        }
        if is_new {
            self.transaction.enlist(group, &mut lease)?;
        }
        lease.set_limits(self.deadline, Some(&self.stop));
        Ok(lease)
    }

    /// Has the transaction start on `group` now, and not with its first statement there.
    pub async fn start_on(&mut self, group: &Arc<Group>) -> Result<(), Failure> {
        let mut lease = self.lease_in_transaction(group).await?;
        let outcome = lease.ping().await;
        self.transaction.take_back(group, lease);
        outcome.map(drop)
    }

    /// For what any shard can answer: on a group that the transaction holds, or else on one that is up.
    /// [`Access::PrimaryRead`] stands for a statement that reads no rows.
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
        candidates.sort_by_cached_key(|(group, _)| (!self.transaction.holds(group), group.ailments()));
        let mut failure = Failure::server("the rules list no group");
        for (group, shard) in candidates {
            let was_held = self.transaction.holds(group);
            let replica = self.replica(group, &[shard], access, role).await;
            let lease = match access == Access::PrimaryRead || catalog.is_none() && self.transaction.is_open() {
                true => self.lease_aside(group).await,
                false => self.lease(group, replica, access).await,
            };
            match lease {
                Ok(lease) => return Ok((group, shard, lease)),
                Err(unreachable @ Failure::Server(_)) if !was_held => failure = unreachable,
                Err(other) => return Err(other),
            }
        }
        Err(failure)
    }

    /// Any, to work out a client's expressions within its time limit.
    pub async fn lease_for_values<'s>(&mut self, snapshot: &'s Snapshot) -> Result<(&'s Arc<Group>, Lease), Failure> {
        self.set_timed(true);
        let lease = self.lease_anywhere(snapshot, None, Access::PrimaryRead, None).await;
        self.set_timed(false);
        lease.map(|(group, _, lease)| (group, lease))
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
        for statement in statements {
            self.visit(snapshot, catalog, statement.borrow().shard, access);
            by_group[placement[statement.borrow().shard as usize]].push(statement);
        }
        let parts: Vec<_> =
            snapshot.groups.iter().zip(by_group).filter(|(_, statements)| !statements.is_empty()).collect();
        let shards: Vec<Vec<u32>> =
            parts.iter().map(|(_, part)| part.iter().map(|statement| statement.borrow().shard).collect()).collect();
        let choices =
            parts.iter().zip(&shards).map(|((group, _), shards)| self.choose_server(group, shards, access, role));
        let replicas = try_join_all(choices.collect::<Vec<_>>()).await?;
        let mut turns = Vec::new();
        for (&(group, _), replica) in parts.iter().zip(&replicas) {
            let is_spanning = parts.len() > 1 && self.transaction.is_untouched();
            turns.push(if is_spanning {
                Some(replica.unwrap_or(group.primary()).backend.spanning_turn().await?)
            } else {
                None
            });
        }
        let mut shares = Vec::new();
        for (((group, statements), replica), turn) in parts.into_iter().zip(replicas).zip(turns) {
            match self.lease(group, replica, access).await {
                Ok(mut lease) => {
                    lease.spanning_turn = turn;
                    shares.push(Share { group, lease, statements });
                }
                Err(failure) => {
                    self.hand_back(shares);
                    return Err(failure);
                }
            }
        }
        Ok(shares)
    }

    /// The replica, if any. It waits out a switch of primaries now, while it holds no other group's connection.
    async fn choose_server<'g>(
        &self,
        group: &'g Group,
        shards: &[u32],
        access: Access,
        role: Option<Role>,
    ) -> Result<Option<&'g Member>, Failure> {
        let replica = self.replica(group, shards, access, role).await;
        if replica.is_none() && group.ready_primary().is_none() && !self.transaction.holds(group) {
            group.await_primary(access == Access::Write).await?;
        }
        Ok(replica)
    }

    pub(super) fn hand_back<S>(&mut self, shares: Vec<Share<S>>) {
        shares.into_iter().for_each(|share| self.give_back(share.group, share.lease));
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
