//! A read of one row by its primary key, which may share a connection with others of its kind.

use rhumb_planner::DataPlan;
use rhumb_rules::Part;

use super::relay::{Ending, Pace};
use super::{Executor, Request};
use crate::backend::{Backend, Event, Purpose};
use crate::failure::Failure;

impl Executor {
    /// Returns whether the client has its answer. After anything unusual it has been told nothing, and the statement
    /// is for the ordinary relay, which also reports errors and warnings.
    #[inline]
    pub(super) async fn look_up(
        &mut self,
        plan: &DataPlan,
        request: &Request<'_>,
        part: Part,
        backend: &Backend,
    ) -> Result<bool, Failure> {
        self.render(plan, request, part);
        let (outgoing, parameters) = (&self.outgoing, request.statement.parameters);
        let place = backend.convoys.join(|connection| {
            connection.has_settings(&self.settings) && connection.try_send(outgoing, request.protocol, parameters)
        });
        let is_follower = place.is_some();
        let turn = match place {
            Some(place) => place.await_turn().await,
            None => {
                let mut lease = match backend.lease(Purpose::Statements { found_rows: self.found_rows }).await {
                    // The relay tries the primary in a replica's place.
                    Err(Failure::Server(_)) => return Ok(false),
                    lease => lease?,
                };
                self.configure(&mut lease).await?;
                if !lease.try_send(&self.outgoing, request.protocol, parameters)
                    && Box::pin(lease.send(&[&self.outgoing], request.protocol, parameters)).await.is_err()
                {
                    return Ok(false);
                }
                backend.convoys.lead(lease).await
            }
        };
        let Some(mut turn) = turn else { return Ok(false) };
        if is_follower {
            turn.lease.set_limits(self.deadline, Some(&self.stop));
        }
        let start = self.client.socket.outbox.mark();
        let ending = self.forward(&mut turn.lease, plan, Pace::Unhindered, |_| {}).await;
        if matches!(ending, Ok(_) | Err(Failure::Sql(_))) {
            turn.pass_on();
        }
        match ending {
            Ok(Ending::Rows(done, rows)) if done.warnings == 0 => {
                backend.load().note(&[Event::Read, Event::Lookup, Event::SharedLookup][..2 + usize::from(is_follower)]);
                self.warnings.clear();
                self.end(done, rows);
                Ok(true)
            }
            _ => {
                self.client.socket.outbox.rewind(start);
                Ok(false)
            }
        }
    }
}
