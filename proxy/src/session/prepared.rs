//! A client's prepared statements. They belong to no server: each execution is routed by its own parameters.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use rhumb_planner::{Action, Catalog, DataPlan, Dialect, Draws, Hints, Lexed, Outgoing, Target};
use rhumb_wire::{Bindings, PrepareOk, Protocol, SqlError};

use super::cursors::Cursor;
use super::statement::syntax_error;
use super::{Selection, Session, show};
use crate::backend::Description;
use crate::cluster::Planned;
use crate::exec::{Client, name_logically};
use crate::failure::Failure;

/// As many as a whole server allows by default.
pub(super) const MOST_STATEMENTS: usize = 16_382;

struct Prepared {
    sql: Arc<[u8]>,
    lexed: Lexed,
    bindings: Bindings,
    cursor: Option<Box<Cursor>>,
    /// Long data has no reply, so its fault is told at the next execution.
    long_data_fault: Option<SqlError>,
    plan: Arc<Planned>,
    /// Of the snapshot that `plan` was made for.
    generation: u64,
    /// A statement keeps the database that it was prepared in, with its pin.
    database: Option<Arc<Catalog>>,
    pin: Hints,
    dialect: Dialect,
}

#[derive(Default)]
pub struct PreparedStatements {
    statements: HashMap<u32, Prepared>,
    last_id: u32,
}

impl PreparedStatements {
    #[inline]
    fn get(&mut self, id: u32) -> Result<&mut Prepared, SqlError> {
        // MariaDB's drivers execute the statement that they have just prepared without waiting for its id.
        let id = if id == u32::MAX { self.last_id } else { id };
        self.statements
            .get_mut(&id)
            .ok_or_else(|| SqlError::new(1243, b"HY000", format!("Unknown prepared statement handler ({id})")))
    }

    #[inline]
    pub fn text(&mut self, id: u32) -> Option<Arc<[u8]>> {
        self.get(id).ok().map(|prepared| prepared.sql.clone())
    }

    pub(super) fn cursor(&mut self, id: u32) -> Result<&mut Option<Box<Cursor>>, SqlError> {
        Ok(&mut self.get(id)?.cursor)
    }

    pub fn close(&mut self, id: u32) {
        self.statements.remove(&id);
    }

    pub fn reset(&mut self, id: u32) -> Result<(), SqlError> {
        let prepared = self.get(id)?;
        prepared.bindings.clear_long_data();
        (prepared.long_data_fault, prepared.cursor) = (None, None);
        Ok(())
    }

    pub fn add_long_data(&mut self, id: u32, parameter: u16, data: &[u8], most: usize) {
        let Ok(prepared) = self.get(id) else { return };
        let fault = match prepared.bindings.add_long_data(parameter, data) {
            Ok(held) if held <= most => return,
            Ok(_) => {
                SqlError::new(1105, b"HY000", "The long data of a statement is longer than 'max_allowed_packet' bytes")
            }
            Err(fault) => SqlError::new(1210, b"HY000", format!("Incorrect arguments to a statement: {fault}")),
        };
        prepared.bindings.clear_long_data();
        prepared.long_data_fault = Some(fault);
    }
}

impl Session {
    pub(super) async fn prepare(&mut self, all: &mut PreparedStatements, sql: &[u8]) -> Result<(), Failure> {
        // A failed prepare takes an id too, so that "the last statement" never means the one before it.
        all.last_id = all.last_id % (u32::MAX - 1) + 1;
        let mut lexed = Lexed::default();
        if all.statements.len() >= MOST_STATEMENTS {
            return Err(too_many_statements().into());
        }
        let (plan, mut description) = self.check_preparable(sql, &mut lexed).await?;
        let parameters = lexed.placeholder_count() as u16;
        description.parameters.resize(parameters.into(), Client::definition("?", false));
        description.head = PrepareOk { statement: all.last_id, columns: description.columns.len() as u16, parameters };
        self.executor.update_status();
        self.executor.client.prepared(&description, plan.action.catalog())?;
        let prepared = Prepared {
            sql: sql.into(),
            lexed,
            bindings: Bindings::new(parameters.into()),
            cursor: None,
            long_data_fault: None,
            plan,
            generation: self.executor.snapshot.generation,
            database: self.selection.catalog.clone(),
            pin: self.selection.pin,
            dialect: self.dialect,
        };
        all.statements.insert(all.last_id, prepared);
        Ok(())
    }

    pub(super) async fn check_preparable(
        &mut self,
        sql: &[u8],
        lexed: &mut Lexed,
    ) -> Result<(Arc<Planned>, Description), Failure> {
        if lexed.read(sql, self.dialect, &self.selection.scope)?.is_some() {
            return Err(syntax_error("only one statement can be prepared at a time"));
        } else if lexed.placeholder_count() > u16::MAX.into() {
            return Err(SqlError::new(1390, b"HY000", "Prepared statement contains too many placeholders").into());
        }
        let plan = self.find_plan(lexed, sql).await?;
        let description = match plan.action.bare() {
            action if !action.is_preparable() => return Err(not_preparable().into()),
            Action::Data(data) => self.describe_data(data, lexed, sql).await?,
            Action::Draw(draws) => self.describe_draws(draws, lexed, sql).await?,
            action @ (Action::Set(_) | Action::ExplainRoute(_) | Action::Show(_) | Action::Session(_)) => {
                Description { columns: show::columns(action), ..Description::default() }
            }
            _ if lexed.placeholder_count() > 0 => return Err(syntax_error("this statement cannot have placeholders")),
            _ => Description::default(),
        };
        Ok((plan, description))
    }

    async fn find_plan(&mut self, lexed: &Lexed, sql: &[u8]) -> Result<Arc<Planned>, Failure> {
        let statement = lexed.statement(sql, &[]);
        match self.executor.snapshot.plans.get(lexed.fingerprint(), &statement) {
            Some(plan) => Ok(plan),
            None => self.make_plan(lexed.fingerprint(), &statement).await,
        }
    }

    pub(super) async fn describe_data(
        &mut self,
        plan: &DataPlan,
        lexed: &Lexed,
        sql: &[u8],
    ) -> Result<Description, Failure> {
        if let Some(using) = &plan.temporary {
            let (mut outgoing, target) =
                (Outgoing::default(), Target::new(plan.catalog.as_deref(), 0, &self.executor.values));
            plan.relay.render(&lexed.statement(sql, &[]), &target, &mut outgoing);
            let described = if using.defines.is_empty() {
                self.executor.describe_with_temporary(&outgoing.sql).await
            } else {
                None
            };
            return described.unwrap_or_else(|| Ok(Description::default()));
        }
        let (snapshot, catalog, executor) =
            (self.executor.snapshot.clone(), plan.catalog.as_deref(), &mut self.executor);
        // A routine need exist only where it is called.
        let pin = lexed.hints().shard.or(self.selection.pin.shard).filter(|_| plan.stored_call.is_some());
        let statement = lexed.statement(sql, &[]);
        if plan.effects.calls_procedure && !statement.is_aimed() {
            plan.route(&statement, pin)?;
        }
        let needed = catalog.zip(pin.or(plan.needs_first_shard().then_some(0)));
        let (group, shard, mut lease) = match needed.filter(|(catalog, shard)| *shard < catalog.rules.shards()) {
            Some((catalog, shard)) => {
                let group = snapshot.group_of(catalog, shard);
                (group, shard, executor.lease_aside(group).await?)
            }
            None => executor.lease_anywhere(&snapshot, catalog, rhumb_planner::Access::PrimaryRead, None).await?,
        };
        let (schema, mut outgoing) = (catalog.map_or("", |catalog| catalog.rules.schema(shard)), Outgoing::default());
        plan.relay.render(&statement, &Target::new(catalog, shard, &executor.values), &mut outgoing);
        let mut description = match plan.stored_call {
            None => lease.describe(&outgoing.sql).await,
            Some(_) => lease.within(schema, async |connection| connection.describe(&outgoing.sql).await).await,
        };
        executor.transaction.take_back(group, lease);
        if let Err(Failure::Sql(error)) = &mut description {
            name_logically(&mut error.message, catalog, executor.values.database.as_deref());
        }
        description
    }

    #[inline]
    pub(super) async fn execute(
        &mut self,
        all: &mut PreparedStatements,
        id: u32,
        arguments: &[u8],
        clock: &mut Instant,
    ) -> Result<(), Failure> {
        let prepared = all.get(id).map_err(|unknown| self.record_refusal(None, unknown, clock))?;
        prepared.cursor = None;
        // A server may always answer without a cursor, and does for all but queries.
        let is_query = || matches!(prepared.plan.action.bare(), Action::Data(plan) if !plan.effects.calls_procedure);
        let spooling = (Bindings::asks_for_cursor(arguments) && is_query()).then(|| self.start_spooling());
        let acted = match prepared.long_data_fault.take() {
            Some(fault) => Err(fault.into()),
            None => self.bind_and_act(prepared, arguments, clock).await,
        };
        let outcome = acted.unwrap_or_else(|failure| {
            let outcome = Err(failure);
            self.record(&prepared.plan, None, &outcome, clock);
            outcome
        });
        prepared.bindings.clear_long_data();
        match spooling {
            None => outcome,
            Some(sequence) => self.open_cursor(sequence, outcome).map(|cursor| prepared.cursor = cursor),
        }
    }

    /// The outer failure says that the statement has not run, nor been recorded.
    #[inline]
    async fn bind_and_act(
        &mut self,
        prepared: &mut Prepared,
        arguments: &[u8],
        clock: &mut Instant,
    ) -> Result<Result<(), Failure>, Failure> {
        if prepared.generation != self.executor.snapshot.generation || prepared.dialect != self.dialect {
            Box::pin(self.plan_again(prepared)).await?;
        }
        let parameters = prepared.bindings.read(arguments).map_err(|fault| self.hang_up(fault))?;
        let statement = prepared.lexed.statement(&prepared.sql, &parameters);
        let outcome =
            self.act(&prepared.plan.action, statement, prepared.lexed.hints(), prepared.pin, Protocol::Binary).await;
        self.record(&prepared.plan, Some(&statement), &outcome, clock);
        Ok(outcome)
    }

    async fn plan_again(&mut self, prepared: &mut Prepared) -> Result<(), Failure> {
        self.check_reads_as_prepared(&prepared.sql, prepared.dialect)?;
        (prepared.generation, prepared.dialect) = (u64::MAX, self.dialect);
        let (own, mut lexed) = (Selection::of(prepared.database.clone(), &self.account), Lexed::default());
        let plan = self.plan_in(own, &prepared.sql, &mut lexed).await?;
        if lexed.placeholder_count() != prepared.lexed.placeholder_count() {
            return Err(reads_differently());
        }
        (prepared.plan, prepared.lexed, prepared.generation) = (plan, lexed, self.executor.snapshot.generation);
        Ok(())
    }

    /// The text may yet have to be prepared on a server, which would read it under the session's present settings.
    pub(super) fn check_reads_as_prepared(&self, sql: &[u8], then: Dialect) -> Result<(), Failure> {
        if self.dialect.reads_alike(then, sql) { Ok(()) } else { Err(reads_differently()) }
    }

    /// Reads and plans one statement with `own` in place of the session's database.
    pub(super) async fn plan_in(
        &mut self,
        own: Selection,
        sql: &[u8],
        lexed: &mut Lexed,
    ) -> Result<Arc<Planned>, Failure> {
        if lexed.read(sql, self.dialect, &own.scope)?.is_some() {
            return Err(reads_differently());
        }
        let current = std::mem::replace(&mut self.selection, own);
        let plan = self.find_plan(lexed, sql).await;
        self.selection = current;
        self.selection.follow(&self.account);
        plan
    }

    /// As the statement will be once it has its values.
    async fn describe_draws(&mut self, draws: &Draws, lexed: &Lexed, sql: &[u8]) -> Result<Description, Failure> {
        let (sql, _) = lexed.statement(sql, &[]).filled(&draws.gaps.iter().collect::<Vec<_>>(), 1.., false);
        let (own, mut lexed) = (Selection::of(Some(draws.catalog.clone()), &self.account), Lexed::default());
        match self.plan_in(own, &sql, &mut lexed).await?.action.bare() {
            Action::Data(data) => self.describe_data(data, &lexed, &sql).await,
            _ => Ok(Description::default()),
        }
    }
}

pub(super) fn too_many_statements() -> SqlError {
    SqlError::new(1461, b"42000", format!("Can't create more than {MOST_STATEMENTS} prepared statements; close some"))
}

pub(super) fn not_preparable() -> SqlError {
    SqlError::new(1295, b"HY000", "This command is not supported in the prepared statement protocol yet")
}

fn reads_differently() -> Failure {
    syntax_error("the statement reads differently in the present SQL mode or character set; prepare it again")
}
