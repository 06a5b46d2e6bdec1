//! The tables in `_rhumb` through which proxies share their work. Every group has its own.

use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_rules::ServerUrl;

use super::connect::{connect, is_read_only, select};
use super::{ControlError, record};

/// Each name with its columns.
const TABLES: &[(&str, &str)] = &[
    (
        "decisions",
        "id BINARY(16) NOT NULL PRIMARY KEY,
        outcome ENUM('committed', 'aborted') NOT NULL,
        branches TEXT NOT NULL COMMENT 'The groups that hold a branch, separated by commas'",
    ),
    (
        "waits",
        "connection_id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
        server_transaction VARCHAR(32) NOT NULL,
        transaction_id BINARY(16) NOT NULL,
        posted_at DATETIME(3) NOT NULL COMMENT 'UTC'",
    ),
    (
        "kills",
        "id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
        session_id INT UNSIGNED NOT NULL,
        user_name VARBINARY(1024) NOT NULL,
        only_query BOOLEAN NOT NULL,
        posted_at DATETIME(3) NOT NULL COMMENT 'UTC',
        outcome SMALLINT UNSIGNED COMMENT 'From the proxy of the session: 0, or the number of an error'",
    ),
    (
        "alterations",
        "statement CHAR(32) NOT NULL,
        shard INT UNSIGNED NOT NULL,
        table_ids TEXT NOT NULL COMMENT 'Separated by commas',
        definition_before CHAR(32) NOT NULL,
        definition_after CHAR(32) COMMENT 'NULL until the statement is seen to succeed',
        PRIMARY KEY (statement, shard)",
    ),
    (
        "table_locks",
        "owner BIGINT UNSIGNED NOT NULL COMMENT 'Counts while the named lock _rhumb.locker.OWNER is taken',
        database_name VARBINARY(256) NOT NULL,
        table_name VARBINARY(256) NOT NULL COMMENT 'Empty for all tables',
        is_write BOOLEAN NOT NULL,
        is_held BOOLEAN NOT NULL COMMENT 'False while its owner waits for older transactions',
        PRIMARY KEY (owner, database_name, table_name)",
    ),
    (
        "sequences",
        "database_name VARBINARY(256) NOT NULL,
        name VARBINARY(264) NOT NULL COMMENT 'A named sequence, or table: and the name of a table',
        next_value DECIMAL(22, 0) NOT NULL,
        has_started BOOLEAN NOT NULL COMMENT 'Whether next_value is known to be above the rows that exist',
        holders MEDIUMTEXT NOT NULL COMMENT 'The blocks of the proxies, as JSON',
        PRIMARY KEY (database_name, name)",
    ),
];

pub(super) async fn missing(conn: &mut Conn) -> Result<Vec<&'static str>, ControlError> {
    let sql = format!("SELECT table_name FROM information_schema.tables WHERE table_schema = '{}'", record::SCHEMA);
    let present: Vec<String> = select(conn, &sql).await?;
    Ok(TABLES.iter().map(|(name, _)| *name).filter(|name| !present.iter().any(|table| table == name)).collect())
}

pub(super) async fn create(conn: &mut Conn, names: &[&str]) -> Result<(), ControlError> {
    for (name, columns) in TABLES.iter().filter(|(name, _)| names.contains(name)) {
        let options = "ENGINE = InnoDB DEFAULT CHARSET = ascii COMMENT 'format 1'";
        conn.query_drop(format!("CREATE TABLE IF NOT EXISTS `{}`.`{name}` ({columns}) {options}", record::SCHEMA))
            .await?;
    }
    Ok(())
}

/// What a proxy should add to a server whose layout an older release applied: nothing, if the server is read-only.
pub async fn to_add(conn: &mut Conn) -> Result<Vec<&'static str>, ControlError> {
    let missing = missing(conn).await?;
    Ok(if missing.is_empty() || is_read_only(conn).await? { Vec::new() } else { missing })
}

/// Has a connection of its own, so that the caller may give up on it.
pub async fn add(url: &ServerUrl, names: &[&str]) -> Result<(), ControlError> {
    let mut conn = connect(url).await?;
    // By default, a statement waits for a backup's lock for a day or more.
    conn.query_drop("SET SESSION lock_wait_timeout = 1").await?;
    let outcome = create(&mut conn, names).await;
    let _ = conn.disconnect().await;
    outcome
}
