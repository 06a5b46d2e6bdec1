//! Prepared branches on one server.

use std::time::Duration;

use rhumb_wire::SqlError;

use crate::backend::Connection;
use crate::failure::Failure;
use crate::transaction::decision::Outcome;
use crate::transaction::xid::Xid;

const UNKNOWN_XID: u16 = 1397;
/// MariaDB's answer for an orphan that wrote nothing.
const ROLLED_BACK: u16 = 1402;

/// Rhumb's own. A server that is not writable may lack some, and so gives an error.
pub async fn prepared(connection: &mut Connection) -> Result<Vec<Xid>, Failure> {
    if !connection.is_writable().await? {
        return Err(SqlError::new(1290, b"HY000", "its primary is read-only").into());
    }
    let listed = connection.select("XA RECOVER").await?;
    Ok(listed.texts().filter_map(|row| Xid::recovered(row(0)?, row(1)?, row(3)?)).collect())
}

/// Returns whether the branch is gone. MariaDB keeps it for its owner's connection, which is ended once it has been
/// silent for `patience`.
pub async fn settle(
    connection: &mut Connection,
    xid: &Xid,
    outcome: Outcome,
    patience: Duration,
) -> Result<bool, Failure> {
    let verb = if outcome == Outcome::Committed { "COMMIT" } else { "ROLLBACK" };
    match connection.run(format!("XA {verb} {xid}")).await {
        Err(Failure::Sql(error)) if error.code == ROLLED_BACK => Ok(true),
        Err(Failure::Sql(error)) if error.code == UNKNOWN_XID => {
            let is_held = prepared(connection).await?.contains(xid);
            if is_held {
                connection.kill_if_silent(xid.connection, patience).await?;
            }
            Ok(!is_held)
        }
        outcome => outcome.map(|_| true),
    }
}
