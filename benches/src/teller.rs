//! One client of the transactions benchmark.

use std::fmt;

use futures_util::future::try_join_all;
use miette::{IntoDiagnostic, Result};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, connect};

use crate::query::Form;

pub const ACCOUNTS_A_SHARD: u32 = 100;

pub struct Addresses {
    pub rhumb: String,
    pub primaries: [String; 2],
    /// Before the first primary.
    pub haproxy: String,
}

#[derive(Clone, Copy)]
pub enum Span {
    OneGroup,
    TwoGroups,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Direct,
    Haproxy,
    Rhumb,
    /// Waits for each statement, as a blocking driver does.
    XaInTurn,
    /// Sends each XA statement to both servers at once.
    XaAtOnce,
}

/// It has two shards to itself, so that tellers never wait for each other's locks.
pub struct Teller {
    route: Route,
    form: Form,
    /// One, or for XA by hand one a server.
    connections: Vec<Conn>,
    /// The payer's shard and the payee's, each with its UPDATE.
    legs: [(u32, String); 2],
    transfers_made: u32,
}

impl Teller {
    /// `number` is below 32.
    pub async fn connect(addresses: &Addresses, route: Route, span: Span, form: Form, number: u32) -> Result<Self> {
        let urls = match route {
            Route::Direct => vec![&addresses.primaries[0]],
            Route::Haproxy => vec![&addresses.haproxy],
            Route::Rhumb => vec![&addresses.rhumb],
            Route::XaInTurn | Route::XaAtOnce => addresses.primaries.iter().collect(),
        };
        let connections = try_join_all(urls.into_iter().map(|url| connect(url))).await.into_diagnostic()?;
        let payer = 2 * number;
        let payee = payer + if let Span::OneGroup = span { 1 } else { Cluster::SHARDS / 2 };
        let legs = [(payer, '-'), (payee, '+')].map(|(shard, sign)| {
            let schema = if route == Route::Rhumb { String::new() } else { Cluster::schema_of(shard) + "." };
            (shard, format!("UPDATE {schema}accounts SET balance = balance {sign} 1 WHERE id = ?"))
        });
        Ok(Self { route, form, connections, legs, transfers_made: 0 })
    }

    pub async fn make_transfers(&mut self, count: u32) -> Result<()> {
        for _ in 0..count {
            self.transfers_made += 1;
            let outcome = match self.route {
                Route::XaInTurn | Route::XaAtOnce => self.xa_transaction().await,
                Route::Direct | Route::Haproxy | Route::Rhumb => self.plain_transaction().await,
            };
            outcome.into_diagnostic()?;
        }
        Ok(())
    }

    async fn plain_transaction(&mut self) -> mysql_async::Result<()> {
        self.on_each("BEGIN").await?;
        self.update().await?;
        self.on_each("COMMIT").await
    }

    /// It keeps no record of its decision, so unlike Rhumb it could not recover from a crash.
    async fn xa_transaction(&mut self) -> mysql_async::Result<()> {
        let id = format!("'{}.{}'", self.legs[0].0, self.transfers_made);
        self.on_each(&format!("XA START {id}")).await?;
        self.update().await?;
        for step in ["END", "PREPARE", "COMMIT"] {
            self.on_each(&format!("XA {step} {id}")).await?;
        }
        Ok(())
    }

    async fn update(&mut self) -> mysql_async::Result<()> {
        for (leg, (shard, sql)) in self.legs.iter().enumerate() {
            let account = self.transfers_made % ACCOUNTS_A_SHARD * Cluster::SHARDS + shard;
            let server = leg % self.connections.len();
            self.form.execute(&mut self.connections[server], sql, account.into()).await?;
        }
        Ok(())
    }

    async fn on_each(&mut self, sql: &str) -> mysql_async::Result<()> {
        let at_once = if self.route == Route::XaAtOnce { self.connections.len() } else { 1 };
        for wave in self.connections.chunks_mut(at_once) {
            try_join_all(wave.iter_mut().map(|connection| connection.query_drop(sql))).await?;
        }
        Ok(())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OneGroup => "one group",
            Self::TwoGroups => "two groups",
        })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Direct => "Direct",
            Self::Haproxy => "HAProxy",
            Self::Rhumb => "Rhumb",
            Self::XaInTurn => "XA in turn",
            Self::XaAtOnce => "XA at once",
        })
    }
}
