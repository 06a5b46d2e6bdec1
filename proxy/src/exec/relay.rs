//! One shard is enough: the statement goes there with names spliced in, and its rows come back undecoded.

use std::future::poll_fn;
use std::task::{Context, Poll};

use rhumb_planner::{Access, DataPlan, Target};
use rhumb_rules::Part as TablePart;
use rhumb_wire::{Done, Part};

use super::{Executor, Request};
use crate::backend::Connection;
use crate::failure::Failure;

/// How a reply ended.
pub(super) enum Ending {
    Ok(Done),
    Rows(Done, u64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// Rows are read no faster than the client takes them.
    Clients,
    /// Others wait for the connection, so the reply, which is small, is read whole.
    Unhindered,
}

impl Executor {
    #[inline]
    pub(super) fn render(&mut self, plan: &DataPlan, request: &Request, part: TablePart) {
        self.outgoing.clear();
        let target = Target::new(plan.catalog.as_deref(), part, &self.values);
        plan.relay.render(&request.statement, &target, &mut self.outgoing);
    }

    /// Without a shard, any will do.
    #[inline]
    pub(super) async fn relay(
        &mut self,
        plan: &DataPlan,
        request: &Request<'_>,
        part: Option<TablePart>,
    ) -> Result<(), Failure> {
        let (snapshot, catalog, role) = (self.snapshot.clone(), plan.catalog.as_deref(), request.role);
        let (group, shard, mut lease) = match part.zip(catalog) {
            Some((part @ TablePart { shard, .. }, catalog)) => {
                self.visit(&snapshot, catalog, shard, plan.access);
                let group = snapshot.group_of(catalog, shard);
                let replica = self.replica(group, &[shard], plan.access, role).await;
                if plan.is_lookup
                    && !self.transaction.is_open()
                    && let Some(member) = replica.or_else(|| group.ready_primary())
                    && self.look_up(plan, request, part, &member.backend).await?
                {
                    return Ok(());
                }
                (group, shard, self.lease(group, replica, plan.access).await?)
            }
            None if plan.access == Access::PrimaryRead && catalog.is_some() => {
                Box::pin(self.lease_anywhere(&snapshot, catalog, Access::LockingRead, role)).await?
            }
            None => Box::pin(self.lease_anywhere(&snapshot, catalog, plan.access, role)).await?,
        };
        if let (None, Some(catalog)) = (part, catalog) {
            self.visit(&snapshot, catalog, shard, plan.access);
        }
        self.render(plan, request, part.unwrap_or(shard.into()));
        let outcome = match plan.effects.lists_variables {
            true => Box::pin(self.list_variables(&mut lease, plan, request)).await,
            false => self.exchange(&mut lease, plan, request, |_| {}).await,
        };
        self.give_back(group, lease);
        match outcome {
            _ if plan.access != Access::Write => outcome,
            Err(Failure::Sql(error)) if !error.ends_connection() => Err(error.into()),
            outcome => {
                Box::pin(self.transaction.note_write(group, &[shard], self.view.keys())).await;
                let is_open = self.transaction.is_open();
                outcome.map_err(
                    |lost| if is_open { lost } else { lost.noting("whether the write took effect is unknown") },
                )
            }
        }
    }

    /// SHOW VARIABLES, with those that otherwise reach no server.
    async fn list_variables(
        &mut self,
        connection: &mut Connection,
        plan: &DataPlan,
        request: &Request<'_>,
    ) -> Result<(), Failure> {
        self.show_idle_limits(connection, true).await?;
        let outcome = self.exchange(connection, plan, request, |_| {}).await;
        if connection.is_idle() {
            // A connection that fails here is closed, and the client has its answer.
            let _ = self.show_idle_limits(connection, false).await;
        }
        outcome
    }

    /// Sends what has been rendered. `observe` sees each part of the reply.
    #[inline]
    pub(super) async fn exchange(
        &mut self,
        connection: &mut Connection,
        plan: &DataPlan,
        request: &Request<'_>,
        observe: impl FnMut(&Part),
    ) -> Result<(), Failure> {
        self.lend_values(connection, plan);
        if !connection.try_send(&self.outgoing, request.protocol, request.statement.parameters) {
            Box::pin(connection.send(&[&self.outgoing], request.protocol, request.statement.parameters)).await?;
        }
        self.answer(connection, plan, request, observe).await
    }

    /// Gives the client the reply that `connection` owes.
    #[inline]
    pub(super) async fn answer(
        &mut self,
        connection: &mut Connection,
        plan: &DataPlan,
        request: &Request<'_>,
        observe: impl FnMut(&Part),
    ) -> Result<(), Failure> {
        let mut ending = self.forward(connection, plan, Pace::Clients, observe).await;
        // A cursor that is refused half-way must not cost the transaction.
        if matches!(ending, Err(Failure::Sql(_))) && connection.in_transaction() {
            Box::pin(connection.drain()).await;
        }
        let has_warnings = matches!(&ending, Ok(Ending::Ok(done) | Ending::Rows(done, _)) if done.warnings > 0);
        self.forget_warnings(has_warnings || plan.catalog.is_some());
        if has_warnings || plan.effects.counts_found_rows || plan.assignments.is_some() {
            ending = Box::pin(self.follow_up(connection, plan, ending)).await;
        }
        match ending? {
            Ending::Ok(mut done) => {
                self.report_ids(plan, &mut done);
                // An upsert that changed its one row reports that row's id, and has generated none.
                let has_only_updated = plan.effects.is_upsert && done.affected_rows == 2 && done.info.is_empty();
                if done.last_insert_id != 0 && !has_only_updated && plan.generates_id(&request.statement) {
                    self.values.last_insert_id = done.last_insert_id;
                }
                self.ok(done);
            }
            Ending::Rows(done, rows) => {
                if plan.returning.is_some() {
                    self.report_ids(plan, &mut Done { affected_rows: rows, ..Done::default() });
                }
                self.end(done, rows);
            }
        }
        Ok(())
    }

    /// Fetches what a statement has left on its connection.
    async fn follow_up(
        &mut self,
        connection: &mut Connection,
        plan: &DataPlan,
        ending: Result<Ending, Failure>,
    ) -> Result<Ending, Failure> {
        let ending = async {
            let mut ending = ending?;
            let (Ending::Ok(done) | Ending::Rows(done, _)) = &ending;
            if done.warnings > 0 {
                self.fetch_warnings(connection, plan.catalog.as_deref()).await?;
            }
            match &mut ending {
                Ending::Rows(_, rows) if plan.effects.counts_found_rows => *rows = found_rows(connection).await?,
                Ending::Ok(_) if plan.effects.counts_found_rows => {
                    self.values.found_rows = found_rows(connection).await?
                }
                _ => {}
            }
            Ok(ending)
        };
        let ending = ending.await;
        match &plan.assignments {
            Some(assignments) => self.read_assigned(connection, assignments).await.and(ending),
            None => ending,
        }
    }

    /// Passes a reply on, all but its last packet.
    #[inline]
    pub(super) async fn forward(
        &mut self,
        connection: &mut Connection,
        plan: &DataPlan,
        pace: Pace,
        mut observe: impl FnMut(&Part),
    ) -> Result<Ending, Failure> {
        let mut rows = 0;
        loop {
            while connection.has_packet() {
                match connection.take_part().inspect(&mut observe)? {
                    Part::Row(row) => {
                        rows += 1;
                        self.client.row(row);
                    }
                    Part::Header(columns) => self.client.header(columns),
                    Part::Column { definition, is_last } => {
                        self.client.column(definition, plan.catalog.as_deref())?;
                        if is_last {
                            self.client.end_columns();
                        }
                    }
                    Part::Separator => {}
                    Part::Ok(done) => return Ok(Ending::Ok(done)),
                    Part::End(done) => return Ok(Ending::Rows(done, rows)),
                    Part::Error(error) => return Err(error.into()),
                }
            }
            if pace == Pace::Unhindered {
                connection.receive().await?;
                continue;
            } else if self.client.is_full() {
                self.client.flush().await?;
            }
            if connection.large_row_is_next() && self.client.spool.is_none() {
                rows += 1;
                Box::pin(connection.stream_row(&mut self.client.socket)).await?;
            } else {
                // A write runs to its end, as it does on a server whose client has gone.
                let is_abandoned =
                    |context: &mut Context| plan.access != Access::Write && self.client.socket.has_hung_up(context);
                poll_fn(|context| match connection.poll_receive(context) {
                    Poll::Pending if is_abandoned(context) => Poll::Ready(Err(Failure::Client)),
                    received => received,
                })
                .await?;
            }
        }
    }
}

pub(super) async fn found_rows(connection: &mut Connection) -> Result<u64, Failure> {
    let found = connection.select("SELECT FOUND_ROWS() LIMIT 1").await?;
    Ok(found.text(0).and_then(|rows| rows.parse().ok()).unwrap_or(0))
}
