//! Which layout each running proxy routes by. A proxy says so with named locks, which end with its connection.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Finding;
use super::connect::select;
use super::primaries::Primaries;

const POLL: Duration = Duration::from_millis(100);

/// The names of a connection's two locks: that it is a proxy's, and that the proxy has `version`.
fn locks(connection: &str, version: u64) -> [String; 2] {
    [String::new(), format!(".{version}")].map(|suffix| format!("CONCAT('_rhumb.follower.', {connection}, '{suffix}')"))
}

/// What a proxy runs, on a connection that it keeps, once it routes by `version`.
pub fn announcement(version: u64) -> String {
    let [follows, has_version] = locks("CONNECTION_ID()", version);
    format!("DO GET_LOCK({follows}, 0), GET_LOCK({has_version}, 0)")
}

pub(super) async fn await_all(primaries: &mut Primaries, version: u64, patience: Duration) -> Result<(), Finding> {
    let [follows, has_version] = locks("id", version);
    let sql = format!(
        "SELECT host FROM information_schema.processlist WHERE IS_USED_LOCK({follows}) AND IS_FREE_LOCK({has_version})"
    );
    let deadline = Instant::now() + patience;
    for primary in &mut primaries.0 {
        while let Some(host) =
            select::<String>(&mut primary.conn, &sql).await.map_err(|error| primary.failure(error))?.pop()
        {
            if Instant::now() >= deadline {
                let cause = format!(
                    "the proxy at {host} has not taken up layout version {version}, so the new keys are still refused"
                );
                return Err(Finding::new(cause, "Read its log, or stop it."));
            }
            sleep(POLL).await;
        }
    }
    Ok(())
}
