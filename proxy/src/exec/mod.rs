//! Runs plans: takes connections, sends statements and answers the client.

mod assignments;
mod client;
mod define;
mod ids;
mod inspect;
mod leases;
mod lookup;
mod maintain;
mod named_locks;
mod read;
mod relay;
mod retry;
mod routines;
mod spool;
mod temporary;
mod write;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub use assignments::check_size;
pub use client::{Client, name_logically};
use futures_util::FutureExt;
use futures_util::future::join_all;
use rhumb_planner::{
    Access, Binding, Catalog, DataPlan, Flavor, ISOLATION_LEVELS, Outgoing, Role, Route, SessionValues, Setting,
    Spread, Statement, refusal,
};
use rhumb_rules::{Consistency, ShardList};
use rhumb_wire::{Done, Protocol, SqlError, StatusFlags};
pub use spool::Spool;
use tokio::time::Instant;

use crate::backend::{Connection, Settings, Stop};
use crate::cluster::{Snapshot, View};
use crate::failure::Failure;
use crate::ids::Sequences;
use crate::transaction::{Characteristics, Transaction};
use crate::usage::Trace;

const RESTING_KEYS: usize = 16;

/// What a session's statements run with.
pub struct Executor {
    pub client: Client,
    pub snapshot: Arc<Snapshot>,
    pub settings: Arc<Settings>,
    pub transaction: Transaction,
    pub values: SessionValues,
    /// The rows of SHOW WARNINGS. They are fetched at once, as the connection soon serves someone else.
    pub warnings: Vec<Vec<Option<Vec<u8>>>>,
    pub found_rows: bool,
    pub max_shards: Option<u32>,
    pub statement_timeout: Option<Duration>,
    pub named_locks: Option<Box<named_locks::NamedLocks>>,
    /// The server's id for the connection that holds them, or 0.
    pub lock_connection: Arc<AtomicU32>,
    pub temporary: Option<Box<temporary::Temporary>>,
    pub sequences: Arc<Sequences>,
    pub stop: Arc<Stop>,
    /// The rest belongs to the statement at hand.
    pub ids: ids::StatementIds,
    pub trace: Trace,
    deadline: Option<Instant>,
    view: View,
    /// The variables that it has set.
    assigned: Vec<(Setting, String)>,
    /// The hot path's buffer.
    pub outgoing: Outgoing,
}

/// One execution of a statement.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub statement: Statement<'a>,
    pub protocol: Protocol,
    /// From the session's pin or a hint.
    pub shard: Option<u32>,
    pub role: Option<Role>,
    /// It has a SET_VAR hint.
    pub sets_variable: bool,
}

/// One execution of a statement that spans shards.
#[derive(Clone, Copy)]
struct Execution<'a> {
    plan: &'a DataPlan,
    request: &'a Request<'a>,
    binding: Binding<'a>,
    snapshot: &'a Snapshot,
}

impl Execution<'_> {
    /// One that has all of the statement's tables, for temporary tables to take their columns from.
    fn scratch_shard(&self) -> u32 {
        if self.plan.temporary.is_some() {
            return 0;
        }
        let first =
            || if self.plan.needs_first_shard() { 0 } else { self.plan.shards(self.binding.statement, None)[0] };
        self.binding.pin.unwrap_or_else(first)
    }
}

impl Executor {
    pub fn new(
        client: Client,
        snapshot: Arc<Snapshot>,
        settings: Arc<Settings>,
        values: SessionValues,
        transaction: Transaction,
        sequences: Arc<Sequences>,
        found_rows: bool,
    ) -> Self {
        let (warnings, max_shards, statement_timeout, named_locks, ids, deadline, view, outgoing) = Default::default();
        Self {
            client,
            snapshot,
            settings,
            transaction,
            values,
            warnings,
            found_rows,
            max_shards,
            statement_timeout,
            named_locks,
            lock_connection: Arc::default(),
            temporary: None,
            stop: Arc::default(),
            assigned: Vec::new(),
            sequences,
            ids,
            trace: Trace::default(),
            deadline,
            view,
            outgoing,
        }
    }

    #[inline]
    pub async fn run(&mut self, plan: &DataPlan, request: &Request<'_>) -> Result<(), Failure> {
        self.transaction.check_alive()?;
        let route = match plan.route(&request.statement, request.shard)? {
            // Which of its rows were inserted has to be looked up, within its transaction.
            Route::Shard(_)
                if self.ids.generated.is_some()
                    && (plan.has_summary || plan.returning.is_some())
                    && plan.may_skip_rows() =>
            {
                if matches!(plan.spread, Spread::Rows) {
                    Route::Spread
                } else {
                    Route::Rehearsed
                }
            }
            route => route,
        };
        if !self.transaction.is_open() && plan.catalog.is_some() {
            if !self.values.autocommit {
                self.transaction.begin(Characteristics::default());
            } else if self.transaction.next.read_only == Some(true)
                && matches!(plan.access, Access::Write | Access::LockingRead)
            {
                return Err(SqlError::new(1792, b"25006", "Cannot execute statement in a READ ONLY transaction").into());
            } else {
                self.transaction.next = Characteristics::default();
            }
        }
        self.update_status();
        self.take_view(plan, request, route);
        self.set_timed(true);
        let start = (self.client.socket.outbox.mark(), self.transaction.is_untouched());
        let outcome = match self.attempt(plan, request, route).await {
            Err(failure) => Box::pin(self.retry(plan, request, route, start, failure)).await,
            // MySQL ends a SLEEP that it is told to stop without an error.
            Ok(())
                if self.is_overdue()
                    && plan.access != Access::Write
                    && plan.named_locks.is_none()
                    && plan.temporary.is_none()
                    && self.client.socket.outbox.rewind(start.0) =>
            {
                Err(retry::timed_out())
            }
            done => done,
        };
        self.set_timed(false);
        if !self.assigned.is_empty() {
            self.keep_assigned();
        }
        outcome
    }

    /// Starts or ends the user's time limit, for the connections that are leased next.
    #[inline]
    fn set_timed(&mut self, is_timed: bool) {
        self.deadline = self.statement_timeout.filter(|_| is_timed).map(|limit| Instant::now() + limit);
    }

    /// Notes what a read must see, or what a write changes.
    #[inline]
    fn take_view(&mut self, plan: &DataPlan, request: &Request, route: Route) {
        let view = &mut self.view;
        if self.snapshot.has_replicas {
            view.keys.clear();
            view.has_keys = route != Route::Rehearsed && plan.list_keys(&request.statement, &mut view.keys);
            view.consistency = if plan.catalog.is_some() { self.values.consistency } else { Consistency::Eventual };
            view.began = self.snapshot.marks.now();
        } else {
            view.has_keys = false;
        }
    }

    #[inline]
    async fn attempt(&mut self, plan: &DataPlan, request: &Request<'_>, route: Route) -> Result<(), Failure> {
        if let Some(steps) = &plan.named_locks {
            return Box::pin(self.call_locks(plan, steps, request)).await;
        }
        if let (Some(inspection), Some(catalog)) = (&plan.inspection, &plan.catalog) {
            return Box::pin(self.inspect(plan, inspection, catalog, request)).await;
        }
        match (route, &plan.catalog) {
            (_, Some(catalog)) if plan.temporary.is_some() => {
                Box::pin(self.use_temporary(plan, catalog, request, route)).await
            }
            (Route::Shard(part), Some(catalog)) if plan.stored_call.is_some() || plan.effects.leaves_state => {
                Box::pin(self.run_stored(plan, catalog, request, part)).await
            }
            (Route::Spread | Route::Rehearsed, Some(catalog)) => {
                Box::pin(self.spread(plan, catalog, request, route)).await
            }
            (Route::Shard(part), _) => self.relay(plan, request, Some(part)).await,
            _ => self.relay(plan, request, None).await,
        }
    }

    async fn spread(
        &mut self,
        plan: &DataPlan,
        catalog: &Catalog,
        request: &Request<'_>,
        route: Route,
    ) -> Result<(), Failure> {
        self.warnings.clear();
        let (settings, snapshot, session) = (self.settings.clone(), self.snapshot.clone(), self.values.clone());
        if plan.effects.reads_clock {
            self.stop_clock(catalog).await?;
        }
        let binding = Binding { statement: &request.statement, catalog, session: &session, pin: request.shard };
        let execution = Execution { plan, request, binding, snapshot: &snapshot };
        // A worker surveys a run's checkpoints whatever its user's limit.
        let max_shards = self.max_shards;
        self.max_shards.take_if(|_| plan.is_of_jobs());
        let outcome = match &plan.spread {
            _ if plan.access == Access::Write => self.write(execution, route).await,
            Spread::Read(read) => self.read(execution, read).await,
            Spread::Finish(gather) => self.finish_without_rows(execution, gather).await,
            _ => self.concatenate(plan, catalog, request, plan.split(&binding)).await,
        };
        (self.settings, self.max_shards) = (settings, max_shards);
        outcome
    }

    /// The level of the open transaction, or else of the next.
    fn isolation(&self) -> &'static str {
        let of_session = ["tx_isolation", "transaction_isolation"].iter().find_map(|name| self.settings.system(name));
        let of_session = of_session.unwrap_or(&self.snapshot.profile.isolation).replace('-', " ");
        let own = self.transaction.characteristics().and_then(|traits| traits.isolation);
        own.or_else(|| ISOLATION_LEVELS.into_iter().find(|level| of_session.contains(level)))
            .unwrap_or("REPEATABLE READ")
    }

    /// Before the session's defaults for transactions change: an open one keeps its own, also on groups that join later.
    pub fn fix_characteristics(&mut self) {
        let read_only = ["tx_read_only", "transaction_read_only"].iter().find_map(|name| self.settings.system(name));
        self.transaction.fix(self.isolation(), read_only.is_some_and(|value| ["1", "'ON'"].contains(&value)));
    }

    fn check_not_hinted(&self, request: &Request) -> Result<(), SqlError> {
        let lost = || refusal::because("a SET_VAR hint would be lost across shards", "use SET before the statement");
        if request.sets_variable { Err(lost()) } else { Ok(()) }
    }

    /// Gives all shards one NOW(), which is a server's and not this machine's.
    async fn stop_clock(&mut self, catalog: &Catalog) -> Result<(), Failure> {
        let snapshot = self.snapshot.clone();
        let (group, _, mut lease) = self.lease_anywhere(&snapshot, Some(catalog), Access::PrimaryRead, None).await?;
        let now = lease.select("SELECT CAST(@@timestamp AS DECIMAL(20, 6)) LIMIT 1").await;
        self.transaction.take_back(group, lease);
        self.settings = self.settings.with_clock(now?.text(0).unwrap_or("DEFAULT"));
        Ok(())
    }

    /// A shard may be named once for each of its tables.
    fn check_breadth(&self, shards: impl IntoIterator<Item = u32>) -> Result<(), SqlError> {
        let shards = self.max_shards.map_or(0, |_| ShardList::from_iter(shards).len());
        match self.max_shards {
            Some(most) if shards > most as usize => Err(refusal::because(
                format!("the statement needs {shards} shards, and this user may use {most} at once"),
                "name the key in WHERE, or raise max_shards in the rules",
            )),
            _ => Ok(()),
        }
    }

    /// Makes the flags that replies carry describe the client's session, and not some server connection's.
    #[inline]
    pub fn update_status(&mut self) {
        let traits = self.transaction.characteristics();
        self.values.in_transaction = traits.is_some();
        let status = &mut self.client.status;
        status.set(StatusFlags::SERVER_STATUS_AUTOCOMMIT, self.values.autocommit);
        status.set(StatusFlags::SERVER_STATUS_IN_TRANS, traits.is_some());
        status.set(
            StatusFlags::SERVER_STATUS_IN_TRANS_READONLY,
            traits.is_some_and(|traits| traits.read_only == Some(true)),
        );
    }

    /// Answers a statement that gives no rows.
    pub fn ok(&mut self, done: Done) {
        (self.values.row_count, self.trace.rows) = (done.affected_rows as i64, done.affected_rows);
        self.count_warnings(done.warnings);
        self.update_status();
        self.client.ok(done);
    }

    /// Ends a result of `rows` rows.
    #[inline]
    pub fn end(&mut self, done: Done, rows: u64) {
        (self.values.row_count, self.values.found_rows, self.trace.rows) = (-1, rows, rows);
        self.count_warnings(done.warnings);
        self.client.end(done);
    }

    /// Before a statement's own warnings. On MariaDB, one that has neither warnings nor tables keeps the earlier ones.
    #[inline]
    pub fn forget_warnings(&mut self, has_warnings_or_tables: bool) {
        if has_warnings_or_tables || self.snapshot.profile.dialect.flavor == Flavor::MySql {
            self.warnings.clear();
        }
    }

    #[inline]
    fn count_warnings(&mut self, new: u16) {
        if new > 0 || self.warnings.is_empty() {
            (self.values.warning_count, self.values.error_count) = (new, 0);
        }
    }

    /// Answers a failed statement.
    pub async fn fail(&mut self, error: &SqlError) {
        let deadlock = self.transaction.check_not_victim().err();
        let error = deadlock.as_ref().unwrap_or(error);
        self.transaction.recover(error).await;
        self.warnings =
            vec![[b"Error".to_vec(), error.code.to_string().into_bytes(), error.message.clone()].map(Some).into()];
        (self.values.row_count, self.values.warning_count, self.values.error_count) = (-1, 1, 1);
        self.client.error(error);
    }

    pub async fn fetch_warnings(
        &mut self,
        connection: &mut Connection,
        catalog: Option<&Catalog>,
    ) -> Result<(), Failure> {
        for mut row in connection.select("SHOW WARNINGS LIMIT 1024").await?.rows {
            if let Some(Some(message)) = row.last_mut() {
                client::name_logically(message, catalog, self.values.database.as_deref());
            }
            self.warnings.push(row);
        }
        Ok(())
    }

    #[inline]
    pub fn rest(&mut self) {
        self.client.rest();
        if self.outgoing.sql.capacity() > client::RESTING_BUFFER {
            self.outgoing = Outgoing::default();
        }
        if self.view.keys.capacity() > RESTING_KEYS {
            self.view.keys = Vec::new();
        }
    }
}

/// `join_all` polls more than 30 futures only when each is woken itself, and a KILL wakes the task as a whole.
fn together<F: Future>(futures: impl IntoIterator<Item = F>) -> impl Future<Output = Vec<F::Output>> {
    let (mut futures, mut batches) = (futures.into_iter().peekable(), Vec::new());
    while futures.peek().is_some() {
        batches.push(join_all(futures.by_ref().take(30).collect::<Vec<_>>()));
    }
    join_all(batches).map(|batches| batches.into_iter().flatten().collect())
}
