//! One transfer between accounts on different groups, and what its client was told.

use std::sync::atomic::{AtomicU32, Ordering};

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error};

use crate::fixture::deposit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Transaction,
    /// Under autocommit.
    Statement,
}

impl Form {
    pub const BOTH: [Self; 2] = [Self::Transaction, Self::Statement];
}

#[derive(Clone, Debug)]
pub struct Transfer {
    pub id: u32,
    pub form: Form,
    /// Accounts, in the order in which they are touched, with amounts that add up to 0.
    pub legs: Vec<(u32, i64)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Acknowledged,
    /// An error that leaves no doubt, or any failure before the commit was asked for.
    Failed(String),
    /// An error that says that the outcome is unknown.
    Unknown,
    /// The connection to the proxy broke during the commit.
    Missing,
}

impl Answer {
    /// For the statement that commits.
    pub fn of(outcome: mysql_async::Result<()>) -> Self {
        match outcome {
            Ok(()) => Self::Acknowledged,
            Err(Error::Server(error)) if error.message.contains("unknown") => Self::Unknown,
            Err(Error::Server(error)) => Self::Failed(error.to_string()),
            Err(_) => Self::Missing,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Acknowledged => "acknowledged",
            Self::Failed(_) => "failed",
            Self::Unknown => "unknown",
            Self::Missing => "no answer",
        }
    }
}

impl Transfer {
    /// The first account pays each of the others.
    pub fn new(form: Form, accounts: &[u32]) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        let (amount, payees) = (i64::from(id % 97 + 1), &accounts[1..]);
        let payment = (accounts[0], -amount * payees.len() as i64);
        Self { id, form, legs: [payment].into_iter().chain(payees.iter().map(|&payee| (payee, amount))).collect() }
    }

    /// After any answer but [`Answer::Acknowledged`], the client may still be in a transaction.
    pub async fn send(&self, client: &mut Conn) -> Answer {
        let line = |&(account, amount): &(u32, i64), transfer: u32| format!("({account}, {transfer}, {amount})");
        // A replay adds to a line instead of failing, so that it shows.
        let upsert = |lines: &str| {
            format!("INSERT INTO ledger VALUES {lines} ON DUPLICATE KEY UPDATE amount = amount + VALUES(amount)")
        };
        if self.form == Form::Statement {
            let lines: Vec<_> = self.legs.iter().flat_map(|leg| [line(leg, 0), line(leg, self.id)]).collect();
            return Answer::of(client.query_drop(upsert(&lines.join(", "))).await);
        }
        let writes = self.legs.iter().flat_map(|leg| [deposit(leg.0, leg.1), upsert(&line(leg, self.id))]);
        for sql in ["BEGIN".to_owned()].into_iter().chain(writes) {
            if let Err(error) = client.query_drop(sql).await {
                return Answer::Failed(error.to_string());
            }
        }
        Answer::of(client.query_drop("COMMIT").await)
    }
}
