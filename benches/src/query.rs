//! Sends a query in either protocol, and streams its rows.

use std::fmt;

use clap::ValueEnum;
use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};

pub type Rows<'a> = LocalBoxStream<'a, mysql_async::Result<Row>>;

#[derive(Clone, Copy, ValueEnum)]
pub enum Form {
    Text,
    Prepared,
}

impl Form {
    pub const BOTH: [Self; 2] = [Self::Text, Self::Prepared];

    /// Every `?` in `sql` stands for `argument`. The driver prepares a statement once, and keeps it.
    pub async fn query<'a>(self, connection: &'a mut Conn, sql: &str, argument: u64) -> mysql_async::Result<Rows<'a>> {
        Ok(match self {
            Self::Text => connection.query_stream(sql.replace('?', &argument.to_string())).await?.boxed_local(),
            Self::Prepared => {
                connection.exec_stream(sql.to_owned(), vec![argument; sql.matches('?').count()]).await?.boxed_local()
            }
        })
    }

    /// For a statement with one `?` and no rows.
    pub async fn execute(self, connection: &mut Conn, sql: &str, argument: u64) -> mysql_async::Result<()> {
        match self {
            Self::Text => connection.query_drop(sql.replace('?', &argument.to_string())).await,
            Self::Prepared => connection.exec_drop(sql, (argument,)).await,
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::Prepared => "prepared",
        })
    }
}
