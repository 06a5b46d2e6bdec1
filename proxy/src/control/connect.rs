//! Connections of the control plane.

use std::time::Duration;

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, OptsBuilder, Row};
use rhumb_rules::ServerUrl;

use super::ControlError;

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);

/// Logs in, with autocommit on whatever the server's default is.
pub async fn connect(url: &ServerUrl) -> Result<Conn, ControlError> {
    let options = OptsBuilder::default()
        .ip_or_hostname(url.host.as_str())
        .tcp_port(url.port)
        .user(Some(url.user.as_str()))
        .pass(Some(url.password.expose()))
        .ssl_opts(url.tls.as_ref().map(crate::tls::driver_options))
        // Otherwise the driver reconnects through the server's socket path, which may be another local server's.
        .prefer_socket(false)
        .init(vec!["SET autocommit = 1"]);
    match tokio::time::timeout(CONNECT_DEADLINE, Conn::new(options)).await {
        Ok(result) => result.map_err(|cause| ControlError::Connect { server: url.to_string(), cause }),
        Err(_) => Err(ControlError::ConnectTimeout { server: url.to_string(), seconds: CONNECT_DEADLINE.as_secs() }),
    }
}

/// Typed rows. The driver's own conversion panics on a row of another shape.
pub(crate) async fn select<T: FromRow>(conn: &mut Conn, sql: &str) -> Result<Vec<T>, ControlError> {
    let rows: Vec<Row> = conn.query(sql).await?;
    Ok(rows.into_iter().map(T::from_row_opt).collect::<Result<_, _>>()?)
}

/// Whether a `SELECT` of one value gives a number other than 0.
pub(super) async fn is_true(conn: &mut Conn, sql: &str) -> Result<bool, ControlError> {
    Ok(matches!(select::<Option<u64>>(conn, sql).await?.as_slice(), [Some(1..)]))
}

pub(super) async fn is_mariadb(conn: &mut Conn) -> Result<bool, ControlError> {
    is_true(conn, "SELECT VERSION() LIKE '%MariaDB%'").await
}

pub(super) async fn is_read_only(conn: &mut Conn) -> Result<bool, ControlError> {
    // MariaDB 12 turned this variable from a number into a word.
    is_true(conn, "SELECT CAST(@@global.read_only AS CHAR) NOT IN ('0', 'OFF')").await
}
