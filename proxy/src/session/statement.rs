//! A statement's way: lex, find or make the plan, act on it.

use std::sync::Arc;
use std::time::Instant;

use rhumb_planner::{Access, Action, Context, Hints, Lexed, Plan, Role, Statement, TransactionStep, refusal};
use rhumb_wire::{Done, Protocol, SqlError, StatusFlags};

use super::Session;
use crate::cluster::Planned;
use crate::exec::{Request, name_logically};
use crate::failure::Failure;
use crate::transaction::Characteristics;

impl Session {
    #[inline]
    pub(super) async fn query(
        &mut self,
        mut sql: &[u8],
        lexed: &mut Lexed,
        clock: &mut Instant,
    ) -> Result<(), Failure> {
        loop {
            let rest = lexed.read(sql, self.dialect, &self.selection.scope);
            let rest = rest.map_err(|error| self.record_refusal(None, error, clock))?;
            let statement = lexed.statement(sql, &[]);
            if rest.is_some() && !self.multi_statements || lexed.placeholder_count() > 0 {
                let failure = syntax_error(if rest.is_some() {
                    "a second statement needs the client's multi-statements option"
                } else {
                    "? needs a prepared statement"
                });
                return Err(self.record_refusal(Some(&statement), failure, clock));
            }
            let plan = match self.executor.snapshot.plans.get(lexed.fingerprint(), &statement) {
                Some(plan) => plan,
                None => {
                    let plan = Box::pin(self.make_plan(lexed.fingerprint(), &statement)).await;
                    plan.map_err(|failure| self.record_refusal(Some(&statement), failure, clock))?
                }
            };
            self.executor.client.status.set(StatusFlags::SERVER_MORE_RESULTS_EXISTS, rest.is_some());
            let outcome = self.act(&plan.action, statement, lexed.hints(), self.selection.pin, Protocol::Text).await;
            self.executor.client.status.remove(StatusFlags::SERVER_MORE_RESULTS_EXISTS);
            self.record(&plan, Some(&statement), &outcome, clock);
            match rest {
                Some(rest) if outcome.is_ok() => sql = rest,
                _ => return outcome,
            }
            self.executor.client.flush().await?;
        }
    }

    /// `fingerprint` must have been made with the session's present scope.
    pub(super) async fn make_plan(
        &mut self,
        fingerprint: &[u8],
        statement: &Statement<'_>,
    ) -> Result<Arc<Planned>, Failure> {
        let plan = match self.plan(statement) {
            Ok(plan) => plan,
            // Someone else may just have made it.
            Err(error)
                if [refusal::NO_SUCH_TABLE, refusal::NO_SUCH_COLUMN, refusal::WRONG_VALUE_COUNT]
                    .contains(&error.code) =>
            {
                self.refresh().await?;
                return Ok(Planned::new(self.plan(statement)?, statement, self.selection.name()));
            }
            Err(error) if error.code == refusal::SYNTAX => return Err(self.second_opinion(error, statement).await),
            Err(error) => return Err(error.into()),
        };
        let plan = Planned::new(plan, statement, self.selection.name());
        self.executor.snapshot.plans.insert(fingerprint, plan.clone());
        Ok(plan)
    }

    fn plan(&self, statement: &Statement) -> Result<Plan, SqlError> {
        rhumb_planner::plan(statement, &self.context())
    }

    fn context(&self) -> Context<'_> {
        Context {
            databases: &self.account.databases,
            current: self.selection.catalog.as_ref(),
            dialect: self.dialect,
            temporary: self.executor.temporary.as_ref().map(|temporary| &temporary.tables),
        }
    }

    pub(super) async fn refresh(&mut self) -> Result<(), Failure> {
        // What keeps a refresh from working is logged by the one in the background.
        let _ = self.shared.cluster.refresh().await;
        if self.shared.cluster.renew(&mut self.executor.snapshot) { self.follow_rules() } else { Ok(()) }
    }

    /// Has a server parse, but not run, what Rhumb could not read. That tells a mistake from a gap in Rhumb.
    async fn second_opinion(&mut self, own: SqlError, statement: &Statement<'_>) -> Failure {
        match self.describe(statement.sql()).await {
            Err(Failure::Sql(error)) if error.code == refusal::SYNTAX => error.into(),
            Err(Failure::Server(_)) => own.into(),
            _ => SqlError { code: refusal::REFUSED, ..own }.into(),
        }
    }

    pub(super) async fn describe(&mut self, sql: &[u8]) -> Result<crate::backend::Description, Failure> {
        let snapshot = self.executor.snapshot.clone();
        let (group, _, mut lease) = self.executor.lease_anywhere(&snapshot, None, Access::PrimaryRead, None).await?;
        let description = lease.describe(sql).await;
        self.executor.transaction.take_back(group, lease);
        description
    }

    #[inline]
    pub(super) async fn act(
        &mut self,
        action: &Action,
        mut statement: Statement<'_>,
        mut hints: Hints,
        pin: Hints,
        protocol: Protocol,
    ) -> Result<(), Failure> {
        action.check_right(self.account.user.right)?;
        // A prepared statement may have been read under other character sets.
        statement.keeps_unicode &= self.dialect.keeps_unicode;
        if statement.is_aimed() {
            hints.shard = rhumb_planner::aimed_shard(&statement, action, &self.context())?;
        }
        let (pinned, role) = (pin.shard, hints.role.or(pin.role));
        if pinned.zip(hints.shard).is_some_and(|(pinned, hinted)| pinned != hinted) {
            return Err(refusal::because(
                "the hint names another shard than the session is pinned to",
                "leave one of them out",
            )
            .into());
        }
        if self.meets_locks() {
            Box::pin(self.respect_locks(action)).await?;
        }
        let request =
            Request { statement, protocol, shard: hints.shard.or(pinned), role, sets_variable: hints.sets_variable };
        let mut outcome = match action {
            Action::Data(plan) if plan.access == Access::Write && pin.role == Some(Role::Replica) => {
                Err(refusal::because("the session is pinned to replicas", "leave out @replica to write").into())
            }
            Action::Data(plan) if plan.effects.names_lock_holder => {
                self.executor.values.lock_holders = self.shared.processes.lock_holders();
                let outcome = Box::pin(self.executor.run(plan, &request)).await;
                self.executor.values.lock_holders = Vec::new();
                outcome
            }
            Action::Within(set, action) => Box::pin(self.act_within(set, action, &request, (hints, pin))).await,
            Action::Data(plan) => match &plan.numbering {
                None => self.executor.run(plan, &request).await,
                Some(numbering) => Box::pin(self.number(plan, numbering, &request)).await,
            },
            other => Box::pin(self.act_on_session(other, &request)).await,
        };
        if matches!(action, Action::Data(plan) if plan.temporary.as_ref().is_some_and(|using| !using.defines.is_empty()))
        {
            self.set_dialect(self.dialect);
        }
        if let Err(Failure::Sql(error)) = &mut outcome {
            name_logically(&mut error.message, action.catalog(), self.executor.values.database.as_deref());
        }
        outcome
    }

    async fn act_on_session(&mut self, action: &Action, request: &Request<'_>) -> Result<(), Failure> {
        let done = match action {
            Action::Show(_) | Action::ExplainRoute(_) => return self.show(action, request),
            Action::Define(definition) if self.lags_behind_apply(definition).await? => {
                return Box::pin(self.define_anew(definition, request)).await;
            }
            Action::Define(definition) => self.define(definition, request).await?,
            Action::Maintain(plan) if !plan.only_reads && self.selection.pin.role == Some(Role::Replica) => {
                return Err(refusal::because("only CHECK TABLE can run on replicas", "leave out @replica").into());
            }
            Action::Maintain(plan) => return self.executor.maintain(plan, request).await,
            Action::Draw(draws) => return self.draw(draws, request).await,
            Action::Session(step) => return self.take_step(step, request).await,
            Action::Set(plan) => self.set(plan, request).await?,
            Action::Lock(locking) => self.lock(locking).await.map(|()| Done::default())?,
            Action::Transaction(step) => self.step(step).await.map(|()| Done::default())?,
            Action::Use(name) => self.select(name).map(|()| Done::default())?,
            Action::Nothing if request.statement.sql().trim_ascii().is_empty() => {
                return Err(SqlError::new(1065, b"42000", "Query was empty").into());
            }
            Action::Data(_) | Action::Within(..) | Action::Nothing => Done::default(),
        };
        if done.warnings == 0 {
            self.executor.forget_warnings(action.catalog().is_some());
        }
        self.executor.ok(done);
        Ok(())
    }

    async fn step(&mut self, step: &TransactionStep) -> Result<(), Failure> {
        if matches!(step, TransactionStep::Begin { .. }) && self.holds_tables() {
            Box::pin(self.lock(&rhumb_planner::Locking::Unlock)).await?;
        }
        let transaction = &mut self.executor.transaction;
        match *step {
            TransactionStep::Begin { read_only, with_snapshot, idle_limit } => {
                transaction.commit().await?;
                transaction.begin(Characteristics { isolation: None, read_only, with_snapshot, idle_limit });
                if with_snapshot {
                    self.take_snapshots().await?;
                }
            }
            TransactionStep::End { commits, chains, releases } => {
                let traits = transaction.characteristics().unwrap_or_default();
                if commits {
                    transaction.commit().await?
                } else {
                    transaction.roll_back().await
                }
                if releases {
                    self.process.kill(false);
                } else if chains {
                    transaction.begin(Characteristics { with_snapshot: false, ..traits });
                }
            }
            TransactionStep::Savepoint(ref name) => {
                if !self.executor.values.autocommit && !transaction.is_open() {
                    transaction.begin(Characteristics::default());
                }
                transaction.set_savepoint(name).await?;
            }
            TransactionStep::RollbackTo(ref name) => transaction.leave_savepoint(name, true).await?,
            TransactionStep::Release(ref name) => transaction.leave_savepoint(name, false).await?,
            TransactionStep::Prepare { .. } if transaction.is_open() => {
                let message = "Transaction characteristics can't be changed while a transaction is in progress";
                return Err(SqlError::new(1568, b"25001", message).into());
            }
            TransactionStep::Prepare { isolation, read_only } => {
                let next = &mut transaction.next;
                (next.isolation, next.read_only) = (isolation.or(next.isolation), read_only.or(next.read_only));
            }
        }
        Ok(())
    }

    /// A snapshot is of the moment when it is asked for, so the groups cannot wait for their first statement.
    async fn take_snapshots(&mut self) -> Result<(), Failure> {
        let snapshot = self.executor.snapshot.clone();
        let pinned = self.selection.catalog.as_deref().zip(self.selection.pin.shard);
        let only = pinned.and_then(|(catalog, shard)| snapshot.placement(catalog).get(shard as usize).copied());
        for (_, group) in
            snapshot.groups.iter().enumerate().filter(|(number, _)| only.is_none_or(|only| only == *number))
        {
            if let Err(failure) = self.executor.start_on(group).await {
                self.executor.transaction.roll_back().await;
                return Err(failure);
            }
        }
        Ok(())
    }
}

pub(super) fn syntax_error(cause: &str) -> Failure {
    SqlError::new(refusal::SYNTAX, b"42000", format!("You have an error in your SQL syntax: {cause}")).into()
}
