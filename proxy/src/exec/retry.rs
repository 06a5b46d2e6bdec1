//! A second try, where the first has certainly changed nothing and the client has heard nothing of it.

use rhumb_planner::{Access, DataPlan, Role, Route};
use rhumb_wire::{Mark, SqlError};
use tokio::time::Instant;

use super::{Executor, Request};
use crate::failure::Failure;

/// A read tries another replica, and then the primary.
const READ_RETRIES: usize = 2;
/// How a server ends a statement, or a sort within one, that it was told to stop.
const INTERRUPTED: [u16; 2] = [1317, 1028];

impl Executor {
    /// `was_untouched` says that the statement is the first of its transaction, if it has one.
    pub(super) async fn retry(
        &mut self,
        plan: &DataPlan,
        request: &Request<'_>,
        route: Route,
        (start, was_untouched): (Mark, bool),
        mut failure: Failure,
    ) -> Result<(), Failure> {
        let began = std::time::Instant::now();
        for retries in 1.. {
            let awaits_primary = failure.is_read_only() && plan.file.is_none();
            let has_lost_read = failure.is_of_server()
                && plan.access != Access::Write
                && !self.transaction.is_open()
                && retries <= READ_RETRIES;
            let may_retry = (awaits_primary || has_lost_read)
                && was_untouched
                && plan.named_locks.is_none()
                && !plan.effects.calls_procedure
                && !self.is_overdue();
            if !may_retry || !self.client.socket.outbox.rewind(start) {
                break;
            } else if awaits_primary {
                self.transaction.start_over().await;
                if !self.snapshot.await_switch(began).await {
                    break;
                }
            }
            let role = if retries >= READ_RETRIES { Some(Role::Primary) } else { request.role };
            match self.attempt(plan, &Request { role, ..*request }, route).await {
                Ok(()) => return Ok(()),
                Err(again) => failure = again,
            }
        }
        Err(match failure {
            Failure::Sql(error) if INTERRUPTED.contains(&error.code) && self.is_overdue() => timed_out(),
            other => other,
        })
    }

    #[inline]
    pub(super) fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

pub(super) fn timed_out() -> Failure {
    let message = "Query execution was interrupted, maximum statement execution time exceeded";
    SqlError::new(3024, b"HY000", format!("{message}; see statement_timeout_ms in Rhumb's rules")).into()
}
