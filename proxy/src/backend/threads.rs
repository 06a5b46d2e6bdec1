//! What a connection can ask of its server, and do to the server's other connections.

use std::sync::Arc;
use std::time::Duration;

use super::Connection;
use super::endpoint::Endpoint;
use crate::failure::Failure;

const NO_SUCH_THREAD: u16 = 1094;
const KILL_DEADLINE: Duration = Duration::from_secs(3);

/// `what` is QUERY or CONNECTION. It may well have ended by itself.
pub(super) async fn kill_from_outside(endpoint: Arc<Endpoint>, what: &'static str, id: u32) {
    if let Ok((mut other, _)) = endpoint.dial(false).await {
        let _ = tokio::time::timeout(KILL_DEADLINE, other.run(format!("KILL {what} {id}"))).await;
    }
}

impl Connection {
    pub async fn is_writable(&mut self) -> Result<bool, Failure> {
        // MariaDB 12 turned this variable from a number into a word.
        Ok(matches!(self.select("SELECT @@global.read_only LIMIT 1").await?.text(0), Some("0" | "OFF")))
    }

    pub async fn kill(&mut self, id: u32) -> Result<(), Failure> {
        match self.run(format!("KILL {id}")).await {
            Err(Failure::Sql(error)) if error.code == NO_SUCH_THREAD => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// Ends a connection that has not sent a command for `silence`.
    pub async fn kill_if_silent(&mut self, id: u32, silence: Duration) -> Result<(), Failure> {
        let seconds = silence.as_secs();
        let sql = format!(
            "SELECT 1 FROM information_schema.processlist WHERE id = {id} AND command = 'Sleep' AND time >= {seconds}"
        );
        if self.select(sql).await?.rows.is_empty() { Ok(()) } else { self.kill(id).await }
    }
}
