//! A small database, `lab`, with shards 0-2 on group a and 3-5 on group b.

use std::ops::Range;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, Row, ServerError};
use rhumb_tests::{Cluster, Server, Shared, connect};
use tokio::sync::RwLockWriteGuard;

pub const SHARDS: Range<u32> = 0..6;

const RULES: &str = r#"
[users.lab]
password = "lab"
databases = ["lab"]

[databases.lab]
shards = 6
schema = "lab_{shard}"
placement = { a = "0-2", b = "3-5" }

[databases.lab.tables]
t = { key = "id", unique_per_shard = ["b"] }
u = { key = "id", unique_per_shard = ["b"] }
spare = { key = "id" }
city = { broadcast = true }
"#;

const TABLES: &str = "
    CREATE TABLE city (id INT PRIMARY KEY);
    CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, a INT, b INT);
    CREATE TABLE u LIKE t;
    CREATE TABLE whole (id INT PRIMARY KEY);
    INSERT INTO city VALUES (1);
    INSERT INTO t VALUES (6, 1, 20), (7, 1, 21), (8, 1, 22), (9, 1, 23), (10, 1, 24), (11, 1, 25)";

pub static CLUSTER: Shared<Cluster> = Shared::new(|| Box::pin(Cluster::builder(RULES).start()));

/// For one test alone. `t` has one row on each shard, and `u`, with the same definition, has none.
pub struct Lab {
    pub cluster: RwLockWriteGuard<'static, Cluster>,
}

impl Lab {
    pub async fn new() -> Self {
        let lab = Self { cluster: CLUSTER.exclusive().await };
        lab.run("SET foreign_key_checks = 0; DROP TABLE IF EXISTS t, u, spare, city, whole").await;
        lab.run(TABLES).await;
        lab
    }

    pub async fn client(&self) -> Conn {
        self.client_of("lab").await
    }

    pub async fn client_of(&self, database: &str) -> Conn {
        client_at(&self.cluster.url(), database).await
    }

    pub async fn run(&self, sql: &str) {
        run(&mut self.client().await, sql).await;
    }

    pub async fn error_of(&self, sql: &str) -> ServerError {
        error_of(&mut self.client().await, sql).await
    }

    /// Asserts that the statement fails with this number, and names these shards, such as "shards 1, 4".
    pub async fn assert_stops(&self, sql: &str, code: u16, shards: &str) {
        let error = self.error_of(sql).await;
        assert!(error.code == code && error.message.contains(&format!("unfinished on {shards};")), "{sql}: {error}");
    }

    pub fn server(&self, shard: u32) -> &Server {
        self.cluster.primary(if shard < 3 { "a" } else { "b" })
    }

    /// A direct connection, with the shard's schema selected.
    pub async fn shard(&self, shard: u32) -> Conn {
        connect(&format!("{}/lab_{shard}", self.server(shard).url())).await.unwrap()
    }

    pub async fn on_shard(&self, shard: u32, sql: &str) {
        run(&mut self.shard(shard).await, sql).await;
    }

    /// An ordinary database with the same name, tables and rows.
    pub async fn plain_database(&self) -> Conn {
        let mut plain = self.server(0).connect().await.unwrap();
        run(&mut plain, &format!("DROP DATABASE IF EXISTS lab; CREATE DATABASE lab; USE lab; {TABLES}")).await;
        plain
    }

    /// Without its AUTO_INCREMENT counter.
    pub async fn definition(&self, shard: u32, table: &str) -> String {
        let row: Row =
            self.shard(shard).await.query_first(format!("SHOW CREATE TABLE {table}")).await.unwrap().unwrap();
        let text: String = row.get(1).unwrap();
        text.split(' ').filter(|word| !word.starts_with("AUTO_INCREMENT=")).collect::<Vec<_>>().join(" ")
    }

    /// Asserts that all shards define the table alike, with `words` once, and that the journal is empty.
    pub async fn assert_finished(&self, table: &str, words: &str) {
        let first = self.definition(0, table).await;
        assert_eq!(first.matches(words).count(), 1, "{words} in {first}");
        for shard in SHARDS {
            assert_eq!(self.definition(shard, table).await, first, "shard {shard}");
        }
        for shard in [0, 3] {
            let mut conn = self.shard(shard).await;
            assert_eq!(conn.query_first("SELECT COUNT(*) FROM _rhumb.alterations").await.unwrap(), Some(0));
        }
    }

    /// Asserts that `u` has the rows that `t` had, on every shard, and that no witness is left.
    pub async fn assert_swapped(&self) {
        let counts = "SELECT (SELECT COUNT(*) FROM t), (SELECT COUNT(*) FROM u)";
        assert_eq!(self.client().await.query_first(counts).await.unwrap(), Some((0, 6)));
        for shard in [0, 3] {
            let witnesses = self.shard(shard).await.query::<String, _>("SHOW TABLES FROM _rhumb LIKE 'swap%'").await;
            assert_eq!(witnesses.unwrap(), [""; 0]);
        }
    }

    /// Keeps every change of `t` on the shard waiting, until the connection ends.
    pub async fn hold(&self, shard: u32) -> Conn {
        let mut holder = self.shard(shard).await;
        run(&mut holder, "BEGIN; SELECT * FROM t").await;
        holder
    }
}

/// Logs in to the proxy at `url` as the user `lab`.
pub async fn client_at(url: &str, database: &str) -> Conn {
    let port = Opts::from_url(url).unwrap().tcp_port();
    connect(&format!("mysql://lab:lab@127.0.0.1:{port}/{database}")).await.unwrap()
}

pub async fn run(conn: &mut Conn, statements: &str) {
    for sql in statements.split(';') {
        conn.query_drop(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    }
}

pub async fn error_of(conn: &mut Conn, sql: &str) -> ServerError {
    match conn.query_drop(sql).await {
        Err(mysql_async::Error::Server(error)) => error,
        other => panic!("{sql}: {other:?}"),
    }
}

/// Runs statements with every privilege.
pub async fn administer(server: &Server, sql: &str) {
    run(&mut server.connect_as_admin().await.unwrap(), sql).await;
}
