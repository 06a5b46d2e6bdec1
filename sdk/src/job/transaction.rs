//! The transaction that a handler writes in.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mysql_async::consts::StatusFlags;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Params, Row};
use tokio::sync::Mutex;

use super::FixedKey;
use crate::scan::rows::convert;
use crate::sql::{Sql, tokens};
use crate::{Context, Error};

/// Others could end the transaction, or outlive it.
const VERBS: [&str; 7] = ["SELECT", "INSERT", "UPDATE", "DELETE", "REPLACE", "WITH", "("];

/// The open transaction of a batch, on the row's shard. It has the methods of its [`Context`].
///
/// Statements take `()`, a tuple for `?` marks or [`params!`](mysql_async::params!) for `:name` marks. One that fails
/// is undone, and the handler may go on. If the whole transaction is lost, as in a deadlock, all later statements fail
/// and the batch starts again, whatever the handler returns.
#[derive(Clone)]
pub struct Transaction(Arc<Shared>);

struct Shared {
    context: Context,
    fixed_key: Arc<FixedKey>,
    state: Mutex<State>,
    /// The batch's row that is being handled.
    row: AtomicUsize,
    skips: parking_lot::Mutex<Vec<(usize, String)>>,
}

struct State {
    /// `None` once the batch has ended, or a statement was dropped half-way.
    connection: Option<Conn>,
    /// Why the transaction is gone, if that was no fault of the handler's.
    disturbance: Option<String>,
    last_insert_id: Option<u64>,
}

impl Transaction {
    /// The server rolls it back if it hears nothing for `idle_limit`.
    pub(crate) async fn begin(
        mut connection: Conn,
        context: &Context,
        fixed_key: Arc<FixedKey>,
        idle_limit: Duration,
    ) -> Result<Self, Error> {
        connection.query_drop(format!("START TRANSACTION WITH IDLE LIMIT {}", idle_limit.as_secs_f64().ceil())).await?;
        let state = Mutex::new(State { connection: Some(connection), disturbance: None, last_insert_id: None });
        Ok(Self(Arc::new(Shared {
            context: context.clone(),
            fixed_key,
            state,
            row: 0.into(),
            skips: Default::default(),
        })))
    }

    /// Runs an INSERT, UPDATE, DELETE or REPLACE, and returns the rows that it affected.
    pub async fn execute(&self, sql: &str, parameters: impl Into<Params>) -> Result<u64, Error> {
        self.send_for_handler(sql, parameters.into()).await.map(|(_, affected)| affected)
    }

    /// Runs a SELECT. `T` is as for a scan.
    pub async fn query<T: FromRow>(&self, sql: &str, parameters: impl Into<Params>) -> Result<Vec<T>, Error> {
        self.send_for_handler(sql, parameters.into()).await?.0.into_iter().map(convert).collect()
    }

    /// The first row of a SELECT, if it has one.
    pub async fn query_first<T: FromRow>(&self, sql: &str, parameters: impl Into<Params>) -> Result<Option<T>, Error> {
        self.send_for_handler(sql, parameters.into()).await?.0.into_iter().next().map(convert).transpose()
    }

    /// The id that this transaction's latest INSERT generated.
    pub async fn last_insert_id(&self) -> Option<u64> {
        self.0.state.lock().await.last_insert_id
    }

    /// Records the present row as skipped, with no retry. What the handler has written for it stays.
    /// In a handler of batches, it records the batch's first row.
    pub fn skip(&self, reason: impl ToString) {
        let (row, mut skips) = (self.row(), self.0.skips.lock());
        if skips.last().is_none_or(|(last, _)| *last != row) {
            skips.push((row, reason.to_string()));
        }
    }

    pub(crate) async fn run(&self, sql: Sql) -> Result<(Vec<Row>, u64), Error> {
        self.send(&sql.text, sql.values.into()).await
    }

    pub(crate) fn row(&self) -> usize {
        self.0.row.load(Relaxed)
    }

    pub(crate) fn turn_to(&self, row: usize) {
        self.0.row.store(row, Relaxed);
    }

    pub(crate) fn take_skips(&self) -> Vec<(usize, String)> {
        std::mem::take(&mut self.0.skips.lock())
    }

    /// Keeps the idle limit from ending the transaction, until it has ended. `probe` must reach the shard's server.
    pub(crate) async fn keep_alive(self, probe: Sql, period: Duration) {
        loop {
            tokio::time::sleep(period).await;
            if self.run(probe.clone()).await.is_err() {
                return;
            }
        }
    }

    /// Whether the handler dropped a statement half-way.
    pub(crate) async fn is_torn(&self) -> bool {
        let state = self.0.state.lock().await;
        state.connection.is_none() && state.disturbance.is_none()
    }

    /// Rolls back, by closing the connection. If a statement is under way, the idle limit does it.
    pub(crate) fn close(&self) {
        if let Ok(mut state) = self.0.state.try_lock() {
            state.connection = None;
        }
    }

    /// Returns the connection if it can be used again. Without one, closing it has rolled back.
    pub(crate) async fn end(&self, verb: &str) -> Result<Option<Conn>, Error> {
        let mut state = self.0.state.lock().await;
        let connection = state.connection.take();
        if let Some(cause) = &state.disturbance {
            return Err(Error::Disturbed(cause.clone()));
        }
        let Some(mut connection) = connection else { return Ok(None) };
        connection.query_drop(verb).await?;
        Ok(Some(connection))
    }

    async fn send_for_handler(&self, sql: &str, parameters: Params) -> Result<(Vec<Row>, u64), Error> {
        if !tokens::verb(sql).is_some_and(is_allowed) {
            return Err(Error::Job("a job's transaction takes only SELECT, INSERT, UPDATE, DELETE and REPLACE".into()));
        }
        self.0.fixed_key.check(sql)?;
        self.send(sql, parameters).await
    }

    async fn send(&self, sql: &str, parameters: Params) -> Result<(Vec<Row>, u64), Error> {
        let mut state = self.0.state.lock().await;
        // It is put back only after the answer, so that dropping this future ends the transaction.
        let Some(mut connection) = state.connection.take() else {
            let ended = || Error::Job("the transaction has ended; use it only until the handler returns".to_owned());
            return Err(state.disturbance.clone().map_or_else(ended, Error::Disturbed));
        };
        let outcome = match connection.exec(sql, parameters).await.map_err(Error::from) {
            Ok(_) if !is_in_transaction(&connection) => Err(Error::Disturbed("the transaction was rolled back".into())),
            outcome => outcome.map(|rows| (rows, connection.affected_rows())),
        };
        state.last_insert_id = connection.last_insert_id().or(state.last_insert_id);
        match &outcome {
            Err(error) if error.is_transient() => state.disturbance = Some(error.to_string()),
            _ => state.connection = Some(connection),
        }
        outcome
    }
}

impl Deref for Transaction {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.0.context
    }
}

pub(crate) fn is_allowed(verb: &str) -> bool {
    VERBS.iter().any(|allowed| allowed.eq_ignore_ascii_case(verb))
}

fn is_in_transaction(connection: &Conn) -> bool {
    connection.last_ok_packet().is_some_and(|ok| ok.status_flags().contains(StatusFlags::SERVER_STATUS_IN_TRANS))
}
