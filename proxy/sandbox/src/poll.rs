use std::time::Duration;

use crate::{Error, Result};

/// Only a hang should reach this, however busy the machine is.
pub const PATIENCE: Duration = Duration::from_secs(120);
const INTERVAL: Duration = Duration::from_millis(25);

/// Repeats `attempt` until it gives a value or an error. `what` completes "waited 120 s for ...".
pub async fn poll_until<T, F>(what: &str, attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    poll_within(PATIENCE, what, attempt).await
}

pub async fn poll_within<T, F>(patience: Duration, what: &str, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    let attempts = async {
        loop {
            if let Some(value) = attempt().await? {
                return Ok(value);
            }
            tokio::time::sleep(INTERVAL).await;
        }
    };
    let timed_out = |_| Error::TimedOut { what: what.to_owned(), waited: patience };
    tokio::time::timeout(patience, attempts).await.map_err(timed_out)?
}
