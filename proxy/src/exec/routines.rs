//! Stored procedures and functions, and some triggers. They may leave anything on their connection, so it is reset
//! after them.

use std::sync::Arc;

use rhumb_planner::{Access, Assignments, Catalog, DataPlan, Flavor, Setting, refusal};
use rhumb_rules::Part as TablePart;
use rhumb_wire::{Done, Part, SqlError, StatusFlags};

use super::{Executor, Request};
use crate::backend::{Connection, Purpose};
use crate::cluster::Group;
use crate::failure::Failure;

const VARIABLES: &str = "performance_schema.user_variables_by_thread";
const MORE: StatusFlags = StatusFlags::SERVER_MORE_RESULTS_EXISTS;

impl Executor {
    pub(super) async fn run_stored(
        &mut self,
        plan: &DataPlan,
        catalog: &Catalog,
        request: &Request<'_>,
        part: TablePart,
    ) -> Result<(), Failure> {
        let (snapshot, schema) = (self.snapshot.clone(), catalog.rules.schema(part.shard));
        let (group, is_call) = (snapshot.group_of(catalog, part.shard), plan.effects.calls_procedure);
        if is_call && snapshot.groups.iter().any(|other| other.name != group.name && self.transaction.holds(other)) {
            let cause = "the transaction has used another group, and a procedure could commit only its own part";
            return Err(refusal::because(cause, "call it first, or in a transaction of its own").into());
        }
        self.check_sees_variables(group).await?;
        self.visit(&snapshot, catalog, part.shard, plan.access);
        let mut lease = self.lease(group, None, Access::Write).await?;
        lease.is_private = true;
        if !self.values.autocommit {
            lease.set_autocommit(false);
        }
        self.render(plan, request, part);
        // A prepared statement keeps its default schema, so each shard's must have a text of its own.
        self.outgoing.push(&format!("\n/* {schema} */"));
        let work = async |connection: &mut Connection| {
            let outcome = match is_call {
                true => self.call(connection, plan, request).await.map(Some),
                false => self.exchange(connection, plan, request, |_| {}).await.map(|()| None),
            };
            if matches!(outcome, Err(Failure::Sql(_))) {
                connection.drain().await;
            }
            outcome
        };
        let mut outcome = lease.within(schema, work).await;
        lease.clear_limits();
        let (was_open, is_tidy) = (self.transaction.is_open(), self.read_leftovers(&mut lease, plan).await.is_ok());
        let is_open = lease.in_transaction();
        if was_open {
            // It may have changed any of them.
            let known: Vec<Setting> = lease.settings().names().cloned().collect();
            lease.doubt(&known);
        } else if is_tidy && lease.renew().await.is_ok() {
            lease.is_private = false;
        }
        self.give_back(group, lease);
        // One that fails may have committed some of its work.
        self.transaction.note_write(group, &[part.shard], None).await;
        if is_call && is_tidy && was_open && !is_open {
            self.transaction.commit().await?;
        } else if is_tidy && !was_open && is_open && outcome.is_ok() {
            let cause = "the procedure left a transaction open, which was rolled back";
            outcome = Err(refusal::because(cause, "run BEGIN before the CALL").into());
        }
        match outcome {
            Ok(done) => done.into_iter().for_each(|done| self.ok(done)),
            Err(lost @ Failure::Server(_)) if !was_open => return Err(lost.noting("what the routine did is unknown")),
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// Before anything runs, as the variables that it sets would otherwise be lost.
    async fn check_sees_variables(&mut self, group: &Arc<Group>) -> Result<(), Failure> {
        if self.snapshot.profile.dialect.flavor == Flavor::MariaDb {
            return Ok(());
        }
        let mut own = group.lease(None, Purpose::Own, false).await?;
        if own.select_if_allowed(&format!("SELECT COUNT(*) FROM {VARIABLES} WHERE FALSE")).await?.rows.is_empty() {
            let cause = "the user variables that a stored program sets cannot be read back";
            return Err(refusal::because(cause, format!("grant Rhumb's account SELECT on {VARIABLES}")).into());
        }
        Ok(())
    }

    /// Passes on a CALL's results, and returns how it ended.
    async fn call(
        &mut self,
        connection: &mut Connection,
        plan: &DataPlan,
        request: &Request<'_>,
    ) -> Result<Done, Failure> {
        self.lend_values(connection, plan);
        connection.send(&[&self.outgoing], request.protocol, request.statement.parameters).await?;
        // Only a result's end tells that it holds the OUT parameters, which a client may expect before its one row.
        let (mut has_open_columns, mut first_row, mut rows) = (false, None::<Vec<u8>>, 0);
        loop {
            while !connection.has_packet() {
                self.client.flush().await?;
                connection.receive().await?;
            }
            let part = connection.take_part()?;
            let flags = match &part {
                Part::End(done) => done.status & StatusFlags::SERVER_PS_OUT_PARAMS | MORE,
                _ => MORE,
            };
            let is_first_row = matches!(part, Part::Row(_)) && first_row.is_none();
            if has_open_columns && !is_first_row && part != Part::Separator {
                self.client.with_status(flags, |client| client.end_columns());
                first_row.take().into_iter().for_each(|row| self.client.row(&row));
                has_open_columns = false;
            }
            match part {
                Part::Header(_) if !self.client.takes_results => {
                    let message = "The procedure can't return a result set without the client's multi-results option";
                    return Err(SqlError::new(1312, b"0A000", message).into());
                }
                Part::Header(columns) => self.client.header(columns),
                Part::Column { definition, is_last } => {
                    self.client.column(definition, plan.catalog.as_deref())?;
                    has_open_columns = is_last;
                }
                Part::Row(row) if has_open_columns => (first_row, rows) = (Some(row.to_vec()), 1),
                Part::Row(row) => {
                    self.client.row(row);
                    rows += 1;
                }
                Part::Separator => {}
                Part::End(done) => {
                    self.client.with_status(flags, |client| client.end(done));
                    self.values.found_rows = std::mem::take(&mut rows);
                }
                Part::Ok(done) if done.status.contains(MORE) => self.client.with_status(MORE, |client| client.ok(done)),
                Part::Ok(done) => {
                    self.warnings.clear();
                    if done.warnings > 0 {
                        self.fetch_warnings(connection, plan.catalog.as_deref()).await?;
                    }
                    return Ok(done);
                }
                Part::Error(error) => return Err(error.into()),
            }
        }
    }

    /// Reads back the user variables that a routine may have set, and LAST_INSERT_ID().
    async fn read_leftovers(&mut self, connection: &mut Connection, plan: &DataPlan) -> Result<(), Failure> {
        if !connection.is_idle() {
            return Err(Failure::Client);
        }
        let listing = match self.snapshot.profile.dialect.flavor {
            Flavor::MariaDb => "information_schema.user_variables WHERE",
            Flavor::MySql => &format!("{VARIABLES} WHERE thread_id = PS_CURRENT_THREAD_ID() AND"),
        };
        let sql = format!("SELECT LOWER(variable_name) FROM {listing} variable_value IS NOT NULL LIMIT 10000");
        let listed = connection.select_if_allowed(&sql).await?;
        let listed = listed.texts().filter_map(|cell| Setting::user(cell(0)?));
        let known = self.settings.names().filter(|name| matches!(name, Setting::User(_))).cloned();
        let named = plan.assignments.iter().flat_map(|assignments| assignments.variables.iter().cloned());
        let variables = listed.chain(known).chain(named).collect::<std::collections::BTreeSet<_>>();
        let sets_id = plan.effects.calls_procedure;
        self.read_assigned(connection, &Assignments { variables: variables.into_iter().collect(), sets_id }).await?;
        connection.ping().await.map(drop)
    }
}
