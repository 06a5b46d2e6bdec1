//! The end of every statement: it is counted, and perhaps logged.

use std::sync::Arc;
use std::time::Instant;

use rhumb_planner::{Action, Lexed, Statement, refusal};

use super::Session;
use crate::cluster::Planned;
use crate::failure::Failure;
use crate::usage::{ErrorKind, Finished, Origin, Shape};

impl Session {
    /// `clock` goes from the statement's start to its end, which is the start of any next one.
    #[inline]
    pub(super) fn record(
        &mut self,
        plan: &Planned,
        statement: Option<&Statement>,
        outcome: &Result<(), Failure>,
        clock: &mut Instant,
    ) {
        let key = || match plan.action.bare() {
            Action::Data(plan) => plan.lone_key(statement?),
            _ => None,
        };
        self.record_as(&plan.shape, key, outcome.as_ref().err(), clock);
    }

    /// For a statement that got no plan, or could not even be read.
    #[cold]
    pub(super) fn record_refusal(
        &mut self,
        statement: Option<&Statement>,
        failure: impl Into<Failure>,
        clock: &mut Instant,
    ) -> Failure {
        let failure = failure.into();
        let outline = match statement {
            Some(statement) if failure.error().is_some_and(|error| error.code == refusal::SYNTAX) => {
                statement.outline_to_first_string()
            }
            Some(statement) => statement.outline(),
            None => Shape::UNREADABLE.to_owned(),
        };
        self.record_as(&Arc::new(Shape::new(self.selection.name(), &outline)), || None, Some(&failure), clock);
        failure
    }

    /// It counts as a failed statement, as its client never gets to execute it.
    #[cold]
    pub(super) fn record_failed_prepare(&mut self, sql: &[u8], failure: Failure, clock: &mut Instant) -> Failure {
        let mut lexed = Lexed::default();
        let is_read = lexed.read(sql, self.dialect, &[]).is_ok();
        self.record_refusal(is_read.then(|| lexed.statement(sql, &[])).as_ref(), failure, clock)
    }

    #[inline]
    fn record_as<'k>(
        &mut self,
        shape: &Arc<Shape>,
        key: impl FnOnce() -> Option<(&'k str, rhumb_wire::ParameterValue<'k>)>,
        failure: Option<&Failure>,
        clock: &mut Instant,
    ) {
        let (began, trace) = (std::mem::replace(clock, Instant::now()), std::mem::take(&mut self.executor.trace));
        let (snapshot, usage) = (&self.executor.snapshot, &self.shared.usage);
        let error = failure.map(|failure| match self.executor.transaction.check_not_victim() {
            Err(deadlock) => deadlock.code,
            Ok(()) => failure.error().map_or(ErrorKind::CLIENT_GONE, |error| error.code),
        });
        let database = snapshot.database_name(trace.database);
        let finished = Finished { shape, took: *clock - began, trace: &trace, database, error };
        usage.record(&finished, key);
        usage.log.consider(&finished, &snapshot.rules.proxy.logging, || Origin {
            user: &self.user,
            address: self.line.address,
            connection: self.line.id,
            cause: if let Some(Failure::Server(error)) = failure { Some(&error.message) } else { None },
        });
    }
}
