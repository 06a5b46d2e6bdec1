//! What tools send besides rows: questions about the schema, table locks, dumps, views and RETURNING.

#[path = "tools/dictionary.rs"]
mod dictionary;
#[path = "tools/dumps.rs"]
mod dumps;
#[path = "tools/locks.rs"]
mod locks;
#[path = "tools/returning.rs"]
mod returning;
#[path = "tools/views.rs"]
mod views;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Row, ServerError, Value};
use rhumb_tests::{Cluster, Shared, connect};

/// Each file has databases of its own. Shard 0 of `depot` is on another group than the others'.
fn rules() -> String {
    let database = |(name, placement): (&str, &str)| {
        format!(
            "[databases.{name}]\nshards = 4\nschema = \"{name}_{{shard}}\"\nplacement = {{ {placement} }}
            [databases.{name}.tables]
            customers = {{ key = \"id\", tables = 2 }}
            orders = {{ key = \"customer_id\", tables = 2, name = \"orders_{{shard:02}}{{table:02}}\" }}
            samples = {{ key = \"id\" }}
            regions = {{ broadcast = true }}\n"
        )
    };
    let (usual, reversed) = ("a = \"0-1\", b = \"2-3\"", "b = \"0-1\", a = \"2-3\"");
    let names = ["listed", "dumped", "restored", "returned", "viewed"].map(|name| (name, usual));
    let databases: String = names.into_iter().chain([("depot", reversed)]).map(database).collect();
    format!(
        r#"accounts = {{ key = "id", tables = 2 }}
        {databases}
        [users.lister]
        password = "lister"
        databases = ["depot", "listed"]
        [users.tool]
        password = "tool"
        databases = ["dumped", "restored", "returned", "viewed"]"#
    )
}

static CLUSTER: Shared<Cluster> = Shared::new(|| Box::pin(Cluster::builder(&rules()).shards(4).start()));

async fn client(cluster: &Cluster, user: &str, database: &str) -> Conn {
    connect(&format!("mysql://{user}:{user}@127.0.0.1:{}/{database}", cluster.port())).await.unwrap()
}

/// A new database on one of the servers, past Rhumb.
async fn plain(cluster: &Cluster, name: &str) -> Conn {
    let mut conn = cluster.primary("a").connect_as_admin().await.unwrap();
    run(&mut conn, &format!("CREATE DATABASE {name}; USE {name}")).await;
    conn
}

async fn run(conn: &mut Conn, sql: &str) {
    let outcome = async { conn.query_iter(sql).await?.drop_result().await }.await;
    outcome.unwrap_or_else(|error| panic!("{sql:.200}: {error}"));
}

/// Each row as its cells with bars between them.
fn printed(rows: Vec<Row>) -> Vec<String> {
    let cell = |value: Value| match value {
        Value::Bytes(bytes) => bytes.escape_ascii().to_string(),
        other => other.as_sql(true),
    };
    rows.into_iter().map(|row| row.unwrap().into_iter().map(cell).collect::<Vec<_>>().join("|")).collect()
}

async fn rows(conn: &mut Conn, sql: &str) -> Vec<String> {
    printed(conn.query(sql).await.unwrap_or_else(|error| panic!("{sql:.200}: {error}")))
}

async fn error_of(conn: &mut Conn, sql: &str) -> ServerError {
    match conn.query_drop(sql).await {
        Err(Error::Server(error)) => error,
        other => panic!("{sql}: {other:?}"),
    }
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected \"{part}\" in: {text}");
}
