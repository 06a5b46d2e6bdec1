//! GET_LOCK and its kin. All named locks live on one primary, and a session keeps a connection while it holds any.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Release;

use rhumb_planner::{DataPlan, LockStep};
use rhumb_wire::{Cells, Column, Part};

use super::read::Encoding;
use super::{Executor, Request};
use crate::backend::{Lease, Purpose};
use crate::cluster::Group;
use crate::failure::Failure;

pub struct NamedLocks {
    group: Arc<Group>,
    lease: Lease,
    /// `None` once a statement has hidden whether it took one.
    held: Option<u64>,
    /// Tells IS_USED_LOCK whose the connection is.
    published: Arc<AtomicU32>,
}

/// Closing the connection releases the locks.
impl Drop for NamedLocks {
    fn drop(&mut self) {
        self.published.store(0, Release);
        if self.held != Some(0) {
            self.lease.discard();
        }
    }
}

impl NamedLocks {
    /// A session must not go on in the belief that it holds a lock which another may have by now.
    pub fn check_held(&self) -> Result<(), Failure> {
        if self.lease.is_open() && self.group.primary().backend.serves(&self.lease) {
            return Ok(());
        }
        Err(Failure::server(format_args!(
            "the session's named locks on group {} were lost; connect again",
            self.group.name
        )))
    }
}

impl Executor {
    pub(super) async fn call_locks(
        &mut self,
        plan: &DataPlan,
        steps: &[LockStep],
        request: &Request<'_>,
    ) -> Result<(), Failure> {
        let mut locks = match self.named_locks.take() {
            Some(locks) => locks,
            // It must not wait for a connection behind the sessions that hold locks.
            None if !steps.iter().any(|step| matches!(step, LockStep::Take | LockStep::Unknown)) => {
                let group = self.snapshot.lock_group()?.clone();
                let mut lease = self.lease_aside(&group).await?;
                self.render(plan, request, 0.into());
                let outcome = self.exchange(&mut lease, plan, request, |_| {}).await;
                self.give_back(&group, lease);
                return outcome;
            }
            None => {
                let group = self.snapshot.lock_group()?.clone();
                let lease = group.lease(None, Purpose::NamedLocks, true).await?;
                self.lock_connection.store(lease.id(), Release);
                Box::new(NamedLocks { lease, group, held: Some(0), published: self.lock_connection.clone() })
            }
        };
        // The statement may take a lock and then ask whose it is.
        let own = (locks.lease.id(), self.values.connection_id);
        if plan.effects.names_lock_holder && !self.values.lock_holders.contains(&own) {
            self.values.lock_holders.push(own);
        }
        let (before, mut encodings, mut answers) = (locks.held.take(), Vec::new(), Vec::new());
        let observe = |part: &Part| match part {
            Part::Column { definition, .. } => {
                encodings.extend(Column::read(definition).map(|column| Encoding::of(&column)))
            }
            Part::Row(row) => {
                let types: Vec<u8> = encodings.iter().map(|encoding| encoding.type_code).collect();
                let cells = Cells::new(request.protocol, &types, row).into_iter().flatten().zip(&encodings);
                answers = cells.map(|(cell, encoding)| encoding.integer(request.protocol, cell.ok()??)).collect();
            }
            _ => {}
        };
        self.render(plan, request, 0.into());
        let outcome = async {
            locks.lease.configure(&self.settings, true).await?;
            locks.lease.set_limits(self.deadline, Some(&self.stop));
            self.exchange(&mut locks.lease, plan, request, observe).await
        };
        let outcome = outcome.await;
        locks.lease.clear_limits();
        if encodings.is_empty() {
            answers = self.assigned.iter().map(|(_, value)| value.parse().ok()).collect();
        }
        locks.held = match &outcome {
            Ok(()) => steps
                .iter()
                .zip(answers.into_iter().chain([None]))
                .fold(before, |held, (step, answer)| count(held, *step, answer)),
            // A lone call that fails has done nothing.
            Err(Failure::Sql(_)) if steps.len() == 1 && steps[0] != LockStep::Unknown => before,
            Err(_) => before.filter(|_| !locks.lease.is_idle()),
        };
        self.named_locks = (locks.held != Some(0)).then_some(locks);
        outcome
    }
}

fn count(held: Option<u64>, step: LockStep, answer: Option<i128>) -> Option<u64> {
    match (step, answer) {
        (LockStep::Unknown, _) => None,
        (LockStep::ReleaseAll, _) => Some(0),
        (LockStep::Take, Some(1)) => Some(held? + 1),
        (LockStep::Release, Some(1)) => Some(held?.saturating_sub(1)),
        _ => held,
    }
}
