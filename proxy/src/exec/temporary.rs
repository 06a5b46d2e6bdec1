//! Temporary tables. A session keeps a connection while it has any, which follows its transactions without being part
//! of them: a server allows no temporary table in an XA branch, and these rows need not survive a crash.

use std::pin::pin;
use std::sync::Arc;

use rhumb_planner::{
    Catalog, Column, ColumnType, Creation, DataPlan, Filled, Outgoing, Route, Table, TemporaryTables, TemporaryUse,
    quote_name, refusal,
};

use super::read::{clean_up, drop_statement, protocol_for};
use super::{Execution, Executor, Request};
use crate::backend::{Connection, Lease, Purpose};
use crate::cluster::Group;
use crate::failure::Failure;

/// Each is read again whenever one changes.
const MOST_TABLES: usize = 1024;

pub struct Temporary {
    pub tables: TemporaryTables,
    group: Arc<Group>,
    /// `None` while a statement has it.
    lease: Option<Lease>,
}

impl Temporary {
    /// A session must not go on without them, as their names could then mean other tables.
    pub fn check_kept(&self) -> Result<(), Failure> {
        match &self.lease {
            Some(lease) if lease.is_open() && self.group.primary().backend.serves(lease) => Ok(()),
            _ => Err(self.lost()),
        }
    }

    fn lost(&self) -> Failure {
        let name = &self.group.name;
        Failure::server(format_args!("the session's temporary tables on group {name} were lost; connect again"))
    }
}

impl Executor {
    pub(super) async fn use_temporary(
        &mut self,
        plan: &DataPlan,
        catalog: &Catalog,
        request: &Request<'_>,
        route: Route,
    ) -> Result<(), Failure> {
        let using = plan.temporary.as_ref().ok_or_else(|| Failure::server("the plan has no temporary table"))?;
        if using.commits {
            self.transaction.commit().await?;
        }
        self.open_temporary(catalog, using).await?;
        let outcome = async {
            if !using.is_alone {
                return self.spread(plan, catalog, request, route).await;
            }
            let mut lease = self.lend_temporary().await?;
            self.render(plan, request, 0.into());
            let outcome = self.exchange(&mut lease, plan, request, |_| {}).await;
            self.release_scratch(plan, lease, [].iter(), &outcome).await;
            outcome
        };
        let outcome = outcome.await;
        if !using.defines.is_empty() && !matches!(outcome, Err(Failure::Client)) {
            self.read_definitions(catalog, &using.defines).await;
        }
        outcome
    }

    async fn open_temporary(&mut self, catalog: &Catalog, using: &TemporaryUse) -> Result<(), Failure> {
        match self.temporary.as_deref().map(|temporary| &temporary.tables) {
            Some(TemporaryTables { database, .. }) if *database != catalog.name => {
                Err(refusal::because(format!("the session has temporary tables in {database}"), "drop those first")
                    .into())
            }
            Some(TemporaryTables { tables, .. })
                if tables.len() >= MOST_TABLES
                    && using.defines.iter().any(|name| !tables.contains_key(&catalog.fold(name))) =>
            {
                Err(refusal::because(format!("the session has {MOST_TABLES} temporary tables"), "drop some").into())
            }
            Some(_) => Ok(()),
            None => {
                let (group, found_rows) = (self.snapshot.group_of(catalog, 0).clone(), self.found_rows);
                let mut lease =
                    self.stop.unless_raised(pin!(group.lease(None, Purpose::Temporary { found_rows }, false))).await?;
                lease.is_private = true;
                self.transaction.echoes.clear();
                let tables = TemporaryTables { database: catalog.name.clone(), ..TemporaryTables::default() };
                self.temporary = Some(Box::new(Temporary { tables, group, lease: Some(lease) }));
                Ok(())
            }
        }
    }

    /// Their connection, with the session's variables and in step with its transaction.
    /// Hand it to [`Executor::release_scratch`] after.
    pub(super) async fn lend_temporary(&mut self) -> Result<Lease, Failure> {
        self.echo_transaction().await;
        let settings = self.scratch_settings();
        let temporary =
            self.temporary.as_mut().ok_or_else(|| Failure::server("the session has no temporary tables"))?;
        temporary.check_kept()?;
        let mut lease = temporary.lease.take().ok_or_else(|| temporary.lost())?;
        lease.configure(&settings, true).await?;
        if self.transaction.is_open() && !lease.in_transaction() {
            self.transaction.start_echoing(&mut lease);
        }
        lease.set_limits(self.deadline, Some(&self.stop));
        Ok(lease)
    }

    /// Has their connection end its transaction, or set a savepoint, as the session has.
    pub async fn echo_transaction(&mut self) {
        let echoes = std::mem::take(&mut self.transaction.echoes);
        let Some(lease) = self.temporary.as_mut().and_then(|temporary| temporary.lease.as_mut()) else { return };
        for sql in echoes {
            if lease.in_transaction() && lease.is_idle() && lease.run(sql).await.is_err() {
                lease.discard();
            }
        }
    }

    /// Drops a statement's `copies` from the connection that it has made them on.
    pub(super) async fn release_scratch<'t>(
        &mut self,
        plan: &DataPlan,
        mut lease: Lease,
        copies: impl Iterator<Item = &'t String>,
        outcome: &Result<impl Sized, Failure>,
    ) {
        let Some(temporary) = self.temporary.as_mut().filter(|_| plan.temporary.is_some()) else {
            return clean_up(lease, copies);
        };
        if matches!(outcome, Err(Failure::Client)) {
            return;
        }
        lease.drain().await;
        lease.clear_limits();
        if let Some(sql) = drop_statement(copies)
            && lease.run(sql).await.is_err()
        {
            lease.discard();
        }
        temporary.lease = Some(lease);
    }

    /// Has their connection check and describe a statement.
    pub async fn describe_with_temporary(
        &mut self,
        sql: &[u8],
    ) -> Option<Result<crate::backend::Description, Failure>> {
        let settings = self.scratch_settings();
        let lease = self.temporary.as_mut()?.lease.as_mut()?;
        Some(
            async {
                lease.configure(&settings, true).await?;
                lease.describe(sql).await
            }
            .await,
        )
    }

    /// The first step of a CREATE ... SELECT. Returns what goes before its query in the second.
    pub(super) async fn create_empty(
        &mut self,
        execution: Execution<'_>,
        creation: &Creation,
        connection: &mut Connection,
    ) -> Result<Outgoing, Failure> {
        let (Execution { request, binding, .. }, empty) = (execution, creation.empty(&execution.binding));
        connection.send(&[&empty], protocol_for([&empty], false), request.statement.parameters).await?;
        connection.outcome().await?;
        let table = read_table(connection, binding.catalog, &creation.table).await?;
        Ok(creation.insert(&binding, &table.unwrap_or_default()))
    }

    /// A failure costs the connection, which ends the session at its next command.
    async fn read_definitions(&mut self, catalog: &Catalog, names: &[String]) {
        let Some(Temporary { tables: TemporaryTables { tables, .. }, lease: Some(lease), .. }) =
            self.temporary.as_deref_mut()
        else {
            return;
        };
        for name in names {
            match read_table(lease, catalog, name).await {
                Ok(Some(table)) => drop(tables.insert(catalog.fold(name), table)),
                Ok(None) => drop(tables.remove(&catalog.fold(name))),
                Err(_) => return lease.discard(),
            }
        }
        if tables.is_empty() {
            lease.is_private = false;
            self.temporary = None;
        }
    }
}

pub(super) fn path(catalog: &Catalog, table: &str) -> String {
    format!("{}.{}", quote_name(catalog.rules.schema(0)), quote_name(table))
}

/// `None` if there is no such table, or only a lasting one.
async fn read_table(connection: &mut Connection, catalog: &Catalog, name: &str) -> Result<Option<Table>, Failure> {
    let (settings, path) = (Arc::new(connection.settings().clone()), path(catalog, name));
    let readable = settings.with_system([("character_set_results", "'utf8mb4'"), ("sql_select_limit", "DEFAULT")]);
    connection.configure(&readable, true).await?;
    let definition = connection.select_if_allowed(&format!("SHOW CREATE TABLE {path}")).await?;
    let definition = definition.rows.first().and_then(|row| row.get(1)?.as_ref());
    let mut table = None;
    if definition.is_some_and(|definition| definition.starts_with(b"CREATE TEMPORARY ")) {
        let columns = connection.select(format!("SHOW FULL COLUMNS FROM {path}")).await?;
        let columns = columns.texts().map(|cell| {
            let (name, kind) = (cell(0).unwrap_or_default().to_owned(), ColumnType::parse(cell(1).unwrap_or_default()));
            let is_invisible = cell(6).is_some_and(|extra| extra.to_ascii_uppercase().contains("INVISIBLE"));
            Column { is_invisible, ..Column::new(name, kind, cell(2).map(str::to_owned), Filled::Never) }
        });
        table = Some(Table { columns: columns.collect(), ..Table::default() });
    }
    connection.configure(&settings, true).await.map(|()| table)
}
