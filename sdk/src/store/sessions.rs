//! A few connections to the primaries, for short statements.

use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::address::Address;
use crate::sql::Sql;
use crate::{Error, Shard};

const ANSWER_TIME: Duration = Duration::from_secs(15);
/// After this, a firewall or the proxy may have dropped a connection.
const IDLE_TIME: Duration = Duration::from_secs(30);
const NO_SUCH_TABLE: u16 = 1146;

pub(crate) struct Sessions {
    pub(crate) address: Address,
    idle: Mutex<Vec<(Conn, Instant)>>,
}

impl Sessions {
    pub(crate) fn new(address: Address) -> Self {
        Self { address, idle: Mutex::default() }
    }

    pub(crate) async fn select(&self, sql: Sql) -> Result<Vec<Row>, Error> {
        self.send(sql).await.map(|(rows, _)| rows)
    }

    /// Returns whether it changed a row.
    pub(crate) async fn change(&self, sql: Sql) -> Result<bool, Error> {
        self.send(sql).await.map(|(_, affected)| affected > 0)
    }

    /// Returns false if the row is there already.
    pub(crate) async fn insert(&self, sql: Sql) -> Result<bool, Error> {
        self.change(sql).await.or_else(|error| if error.has_code(1062) { Ok(false) } else { Err(error) })
    }

    pub(crate) async fn shards(&self) -> Result<Vec<Shard>, Error> {
        self.select(Sql::new("SHOW SHARDS", [])).await?.iter().map(Shard::read).collect()
    }

    async fn send(&self, sql: Sql) -> Result<(Vec<Row>, u64), Error> {
        let mut connection = match self.take_idle() {
            Some(connection) => connection,
            None => self.address.connect_to_primaries().await?,
        };
        let outcome = self.send_on(&mut connection, sql).await;
        if let Ok(_) | Err(Error::Server(_)) = outcome {
            self.keep(connection);
        }
        outcome
    }

    /// Returns the rows, and how many it has changed.
    pub(crate) async fn send_on(&self, connection: &mut Conn, sql: Sql) -> Result<(Vec<Row>, u64), Error> {
        let outcome = answered(ANSWER_TIME, connection.exec(sql.text, sql.values)).await;
        let affected = connection.affected_rows();
        if !matches!(outcome, Ok(_) | Err(Error::Server(_))) {
            // They all go to the same proxy.
            self.idle.lock().clear();
        }
        outcome
            .map(|rows| (rows, affected))
            .map_err(|error| if error.has_code(NO_SUCH_TABLE) { Error::NotApplied } else { error })
    }

    pub(crate) fn keep(&self, connection: Conn) {
        self.idle.lock().push((connection, Instant::now()));
    }

    pub(crate) fn take_idle(&self) -> Option<Conn> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since)| since.elapsed() < IDLE_TIME);
        idle.pop().map(|(connection, _)| connection)
    }
}

pub(crate) async fn answered<T, E: Into<Error>>(
    limit: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, Error> {
    match tokio::time::timeout(limit, call).await {
        Ok(outcome) => outcome.map_err(Into::into),
        Err(_) => Err(Error::Disturbed(format!("the proxy gave no answer in {} seconds", limit.as_secs()))),
    }
}

/// Repeats a call for as long as `patience` while it fails for a reason that passes.
pub(crate) async fn patiently<T, F>(patience: Duration, mut call: impl FnMut() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let began = Instant::now();
    loop {
        match call().await {
            Err(error) if error.is_transient() && began.elapsed() < patience => {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(100..300))).await;
            }
            outcome => return outcome,
        }
    }
}
