//! What a server tells of its own replication.

use mysql_async::{Conn, Row};

use super::ControlError;
use super::connect::{is_mariadb, is_true, select};

const MYSQL_TABLE: &str = "performance_schema.replication_connection_status";

/// One source that a server replicates from.
pub struct Channel {
    /// The GTIDs in the relay log.
    received: String,
    /// MariaDB can follow by file and offset although its commits have GTIDs, and then does not tell `received`.
    pub ignores_gtids: bool,
}

/// The privilege that [`channels`] needs.
pub fn privilege(is_mariadb: bool) -> String {
    if is_mariadb { "SLAVE MONITOR ON *.*".to_owned() } else { format!("SELECT ON {MYSQL_TABLE}") }
}

/// `None` if the account may not look.
pub async fn channels(conn: &mut Conn) -> Result<Option<Vec<Channel>>, ControlError> {
    let (sql, received) = match is_mariadb(conn).await? {
        true => ("SHOW ALL SLAVES STATUS".to_owned(), "Gtid_IO_Pos"),
        false => (format!("SELECT received_transaction_set AS received FROM {MYSQL_TABLE}"), "received"),
    };
    let channel = |row: Row| {
        let text = |column| row.get_opt::<String, _>(column).and_then(Result::ok).unwrap_or_default();
        Channel { received: text(received), ignores_gtids: text("Using_Gtid") == "No" }
    };
    match select(conn, &sql).await {
        Ok(rows) => Ok(Some(rows.into_iter().map(channel).collect())),
        Err(error) if error.is_access_denied() => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether it is known to have received transactions that it has not applied.
pub async fn has_backlog(conn: &mut Conn) -> Result<bool, ControlError> {
    for channel in channels(conn).await?.into_iter().flatten().filter(|channel| !channel.received.is_empty()) {
        let received = mysql_async::Value::from(channel.received.replace('\n', "")).as_sql(false);
        let is_applied = match is_mariadb(conn).await? {
            true => format!("SELECT MASTER_GTID_WAIT({received}, 0) = 0"),
            false => format!("SELECT GTID_SUBSET({received}, @@gtid_executed)"),
        };
        if !is_true(conn, &is_applied).await? {
            return Ok(true);
        }
    }
    Ok(false)
}
