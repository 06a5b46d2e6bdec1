//! One session with the proxy and one with a plain server, which must answer alike.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Params, Row, ServerError, Value};
use rhumb_tests::Cluster;

pub struct Pair {
    pub proxy: Conn,
    plain: Conn,
}

impl Pair {
    pub async fn open(cluster: &Cluster) -> Self {
        let mut plain = cluster.primary("a").connect_as_admin().await.unwrap();
        run(&mut plain, "USE plain").await;
        let mut pair = Self { proxy: cluster.client().await, plain };
        pair.same("SET NAMES utf8mb4").await;
        pair
    }

    /// Asserts that the statement works, with the same rows in any order, or the same count.
    pub async fn same(&mut self, sql: &str) {
        let expected = answer(&mut self.plain, sql, None).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        assert_eq!(answer(&mut self.proxy, sql, None).await, Ok(expected), "{sql}");
    }

    /// The same, but both may also fail alike.
    pub async fn alike(&mut self, sql: &str, parameter: Option<Value>) {
        let expected = answer(&mut self.plain, sql, parameter.clone()).await;
        match (answer(&mut self.proxy, sql, parameter.clone()).await, expected) {
            (Err(error), Err(expected)) if error.code == expected.code => {}
            (got, expected) => assert_eq!(got, expected, "{sql} with {parameter:?}"),
        }
    }

    pub async fn load(&mut self, sql: &str, file: &'static [u8]) {
        for conn in [&mut self.plain, &mut self.proxy] {
            conn.set_infile_handler(async move { Ok(Box::pin(futures_util::stream::iter([Ok(file.into())])) as _) });
        }
        self.same(sql).await;
    }
}

async fn answer(conn: &mut Conn, sql: &str, parameter: Option<Value>) -> Result<(Vec<String>, u64), ServerError> {
    let rows: mysql_async::Result<Vec<Row>> = match parameter {
        Some(parameter) => conn.exec(sql, Params::Positional(vec![parameter])).await,
        None => conn.query(sql).await,
    };
    match rows {
        Ok(rows) => {
            let cells = |row: Row| row.unwrap().iter().map(|cell| cell.as_sql(false)).collect::<Vec<_>>().join(", ");
            let mut rows: Vec<_> = rows.into_iter().map(cells).collect();
            rows.sort();
            Ok((rows, conn.affected_rows()))
        }
        Err(mysql_async::Error::Server(error)) => Err(error),
        Err(other) => panic!("{sql}: {other}"),
    }
}

pub async fn run(conn: &mut Conn, sql: &str) {
    conn.query_drop(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
}

/// The first column of each row.
pub async fn texts(conn: &mut Conn, sql: &str) -> Vec<String> {
    let rows: Vec<Row> = conn.query(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    rows.into_iter().map(|row| row.get(0).unwrap()).collect()
}

pub async fn assert_refused(conn: &mut Conn, sql: &str, words: &str) {
    let error = conn.query_drop(sql).await.expect_err(sql).to_string();
    assert!(error.contains(words), "{sql}: {error}");
}

/// Each step's name and shards, as in `relay 7`.
pub async fn route(conn: &mut Conn, sql: &str) -> String {
    let steps: Vec<(String, String, String, String)> = conn.query(format!("EXPLAIN ROUTE {sql}")).await.unwrap();
    steps.iter().map(|(step, shards, ..)| format!("{step} {shards}")).collect::<Vec<_>>().join("; ")
}
