//! `_rhumb_jobs`: what all runs of a job share, on shard 0.

use std::time::Duration;

use jiff::Timestamp;
use mysql_async::Row;
use rhumb_rules::JOBS_TABLE as TABLE;

use super::{Runs, required_moment};
use crate::Error;
use crate::sql::{Sql, field};

/// A job's record of launches, as JSON, with what it takes to replace it.
pub(crate) struct Launches {
    pub(crate) text: Option<String>,
    pub(crate) version: u64,
    pub(crate) now: Timestamp,
}

impl Runs {
    /// Books the next `span` of the job's time for this worker, and returns how long it is until that begins.
    pub(crate) async fn book(&self, job: &str, span: Duration) -> Result<Duration, Error> {
        loop {
            let row = self.job_row(job, "rate_clock").await?;
            let (clock, now) = (field::<i64>(&row, "rate_clock")?, required_moment(&row, "now")?.as_microsecond());
            let start = clock.max(now);
            let values = [(start + span.as_micros().max(1) as i64).into(), job.into(), clock.into()];
            let text = format!("UPDATE {TABLE} SET rate_clock = ? WHERE job = ? AND rate_clock = ?");
            if self.0.change(Sql::new(text, values)).await? {
                return Ok(Duration::from_micros(start.abs_diff(now)));
            }
        }
    }

    pub(crate) async fn launches(&self, job: &str) -> Result<Launches, Error> {
        let row = self.job_row(job, "launches, launches_version").await?;
        let (text, version) = (field(&row, "launches")?, field(&row, "launches_version")?);
        Ok(Launches { text, version, now: required_moment(&row, "now")? })
    }

    /// Returns false if someone else has replaced that version first.
    pub(crate) async fn replace_launches(&self, job: &str, version: u64, text: String) -> Result<bool, Error> {
        let statement = format!(
            "UPDATE {TABLE} SET launches = ?, launches_version = launches_version + 1 \
             WHERE job = ? AND launches_version = ?"
        );
        self.0.change(Sql::new(statement, [text.into(), job.into(), version.into()])).await
    }

    async fn job_row(&self, job: &str, columns: &str) -> Result<Row, Error> {
        let select =
            Sql::new(format!("SELECT {columns}, UTC_TIMESTAMP(6) AS now FROM {TABLE} WHERE job = ?"), [job.into()]);
        if let Some(row) = self.0.select(select.clone()).await?.pop() {
            return Ok(row);
        }
        self.0.insert(Sql::new(format!("INSERT INTO {TABLE} (job) VALUES (?)"), [job.into()])).await?;
        self.0.select(select).await?.pop().ok_or(Error::Answer("job"))
    }
}
