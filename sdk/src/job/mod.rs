//! What a job is: its rows, its handler and its limits.

mod breaker;
mod context;
mod fixed_key;
mod limits;
mod set;
pub(crate) mod shell;
pub(crate) mod sql;
mod transaction;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mysql_async::Row;
use mysql_async::prelude::FromRow;

pub use self::breaker::{Breaker, BreakerError};
pub use self::context::{Call, Context, Parameter, Parameters};
pub(crate) use self::context::{Facts, check_parameter_name};
pub(crate) use self::fixed_key::FixedKey;
pub(crate) use self::limits::{Limits, MOST_BATCH_ROWS};
pub use self::set::Jobs;
pub use self::transaction::Transaction;
use crate::scan::rows::convert;
use crate::schedule::Policy;
use crate::{Error, Scan};

/// What the job tables hold of a job's name or a run's id.
const NAME_BYTES: usize = 128;

/// Any error. `?` makes one of every error type, and `.into()` of a string.
pub type HandlerError = Box<dyn std::error::Error + Send + Sync>;
/// What a handler returns.
pub type Outcome = Result<(), HandlerError>;

pub(crate) type Handler<A> = Arc<dyn Fn(A) -> BoxFuture<'static, Outcome> + Send + Sync>;

/// A named piece of work, which any number of workers share shard by shard.
///
/// A handler that returns an error, panics or outlasts its time limit is called again after a backoff. When its
/// retries are used up, its shard fails at its checkpoint, and the other shards go on.
#[derive(Clone)]
#[must_use]
pub struct Job {
    pub(crate) name: String,
    pub(crate) work: Work,
    pub(crate) parameters: Parameters,
    pub(crate) limits: Limits,
    pub(crate) policy: Policy,
}

#[derive(Clone)]
pub(crate) enum Work {
    Transactional(Scan, Effect),
    External(Scan, Handler<(Row, Call)>),
    Task { per_shard: bool, command: Option<String>, handler: Handler<Context> },
}

/// What a transaction does with its rows.
#[derive(Clone)]
pub(crate) enum Effect {
    EachRow(Handler<(Row, Transaction)>),
    Batch(Handler<(Vec<Row>, Transaction)>),
    Sql(Vec<String>),
}

impl Job {
    /// Calls `handler` for each row, in key order within a shard. What it writes through the [`Transaction`] commits
    /// together with the checkpoint, and so happens exactly once.
    ///
    /// The row is locked, and meets the filter at that moment. The handler may be called again after a rollback, so
    /// anything else that it does must bear repeating.
    pub fn transactional<T, F>(
        name: impl Into<String>,
        rows: Scan,
        handler: impl Fn(T, Transaction) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: FromRow,
        F: Future<Output = Outcome> + Send + 'static,
    {
        let handler = erased(move |(row, transaction)| Ok(handler(convert(row)?, transaction)));
        Self::new(name, Work::Transactional(rows, Effect::EachRow(handler)))
    }

    /// As [`transactional`](Self::transactional), with all rows of a transaction at once. A batch that fails is
    /// halved until the bad row is alone.
    pub fn in_batches<T, F>(
        name: impl Into<String>,
        rows: Scan,
        handler: impl Fn(Vec<T>, Transaction) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: FromRow,
        F: Future<Output = Outcome> + Send + 'static,
    {
        let handler = erased(move |(rows, transaction): (Vec<Row>, _)| {
            Ok(handler(rows.into_iter().map(convert).collect::<Result<_, _>>()?, transaction))
        });
        Self::new(name, Work::Transactional(rows, Effect::Batch(handler)))
    }

    /// Runs `statements` for each row, exactly once. In them, `:name` is a column of the row or a parameter of the run.
    pub fn sql(name: impl Into<String>, rows: Scan, statements: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(name, Work::Transactional(rows, Effect::Sql(statements.into_iter().map(Into::into).collect())))
    }

    /// Calls `handler` at least once for each row, many at a time. It is for effects outside the database: give the
    /// receiver [`Call::idempotency_key`], by which it can tell a repeat.
    pub fn external<T, F>(
        name: impl Into<String>,
        rows: Scan,
        handler: impl Fn(T, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        T: FromRow,
        F: Future<Output = Outcome> + Send + 'static,
    {
        Self::new(name, Work::External(rows, erased(move |(row, call)| Ok(handler(convert(row)?, call)))))
    }

    /// Calls `handler` on one worker. If that one is lost, another starts it from the beginning.
    pub fn once<F>(name: impl Into<String>, handler: impl Fn(Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let handler = erased(move |context| Ok(handler(context)));
        Self::new(name, Work::Task { per_shard: false, command: None, handler })
    }

    /// As [`once`](Self::once), for each shard of the database.
    pub fn per_shard<F>(name: impl Into<String>, handler: impl Fn(Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let handler = erased(move |context| Ok(handler(context)));
        Self::new(name, Work::Task { per_shard: true, command: None, handler })
    }

    fn new(name: impl Into<String>, work: Work) -> Self {
        Self {
            name: name.into(),
            work,
            parameters: Parameters::new(),
            limits: Limits::default(),
            policy: Policy::default(),
        }
    }

    /// Declares a parameter, which a run may give another value of the same type. It is `:name` in filters and SQL.
    pub fn parameter(mut self, name: impl Into<String>, default: impl Into<Parameter>) -> Self {
        self.parameters.insert(name.into(), default.into());
        self
    }

    /// What commands and launchers call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn scan(&self) -> Option<&Scan> {
        match &self.work {
            Work::Transactional(scan, _) | Work::External(scan, _) => Some(scan),
            Work::Task { .. } => None,
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self.work {
            Work::Transactional(_, Effect::Sql(_)) => "sql",
            Work::Transactional(..) => "transactional",
            Work::External(..) => "external",
            Work::Task { command: Some(_), .. } => "shell",
            Work::Task { .. } => "task",
        }
    }

    pub(crate) fn parameters_with(&self, given: &[(String, String)]) -> Result<Parameters, Error> {
        overridden(&self.parameters, given)
    }

    /// Finds what the builder could not refuse.
    pub(crate) fn check(&self) -> Result<(), Error> {
        check_name("job's name", &self.name).map_err(Error::Job)?;
        self.parameters.keys().try_for_each(|name| check_parameter_name(name)).map_err(Error::Job)?;
        match &self.work {
            Work::Transactional(scan, _) if scan.replica => Err(Error::Job(format!(
                "the job {} writes, and so locks its rows on the primary; take `replica` off its scan",
                self.name
            ))),
            _ => Ok(()),
        }
    }
}

/// The defaults, with the values in `given` read as the same types.
pub(crate) fn overridden(defaults: &Parameters, given: &[(String, String)]) -> Result<Parameters, Error> {
    let mut parameters = defaults.clone();
    for (name, text) in given {
        let Some(parameter) = parameters.get_mut(name) else {
            return Err(unknown("parameter", name, defaults.keys().map(String::as_str)));
        };
        *parameter = match parameter {
            Parameter::Text(_) => Parameter::Text(text.clone()),
            Parameter::Integer(_) => Parameter::Integer(text.trim().parse().map_err(|_| {
                Error::Job(format!("the parameter {name} takes a whole number, as its default is one"))
            })?),
        };
    }
    if crate::store::to_json(&parameters).len() > context::PARAMETER_BYTES {
        return Err(Error::Job("a run's parameters may take 60,000 bytes; keep long lists in a table".to_owned()));
    }
    Ok(parameters)
}

pub(crate) fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let problem = rhumb_rules::document::unknown(kind, name, &known.collect::<Vec<_>>());
    Error::Job(format!("{}. {}", problem.fault, problem.mend))
}

/// For a job's name and a run's id.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), String> {
    if name.is_empty() || name.len() > NAME_BYTES || name.trim() != name || name.contains(char::is_control) {
        return Err(format!("a {what} must have 1 to {NAME_BYTES} bytes, with no control characters or stray spaces"));
    }
    Ok(())
}

fn erased<A, F>(start: impl Fn(A) -> Result<F, Error> + Send + Sync + 'static) -> Handler<A>
where
    F: Future<Output = Outcome> + Send + 'static,
{
    Arc::new(move |arguments| match start(arguments) {
        Ok(call) => call.boxed(),
        Err(error) => std::future::ready(Err(error.into())).boxed(),
    })
}

/// Runs a handler, and words its error, its panic or its being too slow.
pub(crate) async fn guarded(limit: Duration, call: impl Future<Output = Outcome>) -> Result<(), String> {
    match tokio::time::timeout(limit, AssertUnwindSafe(call).catch_unwind()).await {
        Ok(Ok(outcome)) => outcome.map_err(|error| with_causes(&*error)),
        Ok(Err(panic)) => {
            let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
            Err(format!("the handler panicked: {}", text.unwrap_or("no message")))
        }
        Err(_) => Err(format!("the handler took more than {} ms", limit.as_millis())),
    }
}

pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    causes.fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}
