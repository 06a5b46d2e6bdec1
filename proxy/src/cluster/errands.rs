//! A background task's own connections to the primaries. They are apart from the pools, which may be full.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Group;
use crate::backend::Connection;
use crate::failure::Failure;

const DEADLINE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Line {
    kept: Option<Connection>,
    /// The number of the last error, so that one that lasts is logged once.
    complaint: Option<u16>,
}

pub struct Errands {
    /// For the log, as in "cannot recover transactions".
    purpose: &'static str,
    lines: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Line>>>>,
}

impl Errands {
    pub fn new(purpose: &'static str) -> Self {
        Self { purpose, lines: Mutex::default() }
    }

    /// `None` if the errand failed or took too long.
    pub async fn run<T>(
        &self,
        group: &Group,
        errand: impl AsyncFnOnce(&mut Connection) -> Result<T, Failure>,
    ) -> Option<T> {
        let line = self.lines.lock().entry(group.name.clone()).or_default().clone();
        let mut line = line.lock().await;
        let kept =
            line.kept.take().filter(|connection| connection.is_open() && group.check_is_primary(connection).is_ok());
        let attempt = async {
            let mut connection = match kept {
                Some(connection) => connection,
                None => group.connect_apart().await?,
            };
            let outcome = errand(&mut connection).await;
            line.kept = Some(connection);
            outcome
        };
        let outcome = tokio::time::timeout(DEADLINE, attempt).await.ok()?;
        let refusal = match &outcome {
            Err(Failure::Sql(error)) => Some(error),
            _ => None,
        };
        if let Some(error) = refusal.filter(|error| line.complaint != Some(error.code)) {
            tracing::warn!("cannot {} on group {}: {error}", self.purpose, group.name);
        }
        line.complaint = refusal.map(|error| error.code);
        outcome.ok()
    }
}
