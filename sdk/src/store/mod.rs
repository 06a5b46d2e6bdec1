//! The job tables, as a plain client reads and writes them. Every change is one conditional statement, on the
//! database's clock.

mod checkpoints;
mod jobs;
mod runs;
mod scope;
mod sessions;
mod status;

use jiff::Timestamp;
use jiff::tz::Offset;
use mysql_async::{Row, Value};

pub use self::checkpoints::{Checkpoint, ShardState, Skip};
pub(crate) use self::checkpoints::{Claim, Ending, Step};
pub use self::runs::{Cause, Run, RunState, Runs};
pub(crate) use self::runs::{NewRun, RUN_COLUMNS, RUN_FORMAT, between, out_of_time};
pub(crate) use self::scope::{Bound, Place, Scope};
pub(crate) use self::sessions::{Sessions, answered, patiently};
pub use self::status::Status;
use crate::Error;

/// The most bytes of an error that are kept.
const MESSAGE_BYTES: usize = 2000;

/// Names one run.
#[derive(Clone, Debug)]
pub(crate) struct RunKey {
    pub(crate) job: String,
    pub(crate) id: String,
}

impl RunKey {
    pub(crate) fn new(job: &str, id: &str) -> Self {
        Self { job: job.to_owned(), id: id.to_owned() }
    }

    fn values(&self) -> [Value; 2] {
        [self.job.as_str().into(), self.id.as_str().into()]
    }
}

/// The start of a message, as much as is stored.
pub(crate) fn clipped(message: &str) -> &str {
    let end = (0..=MESSAGE_BYTES.min(message.len())).rfind(|&end| message.is_char_boundary(end));
    &message[..end.unwrap_or(0)]
}

pub(crate) fn moment(row: &Row, name: &'static str) -> Result<Option<Timestamp>, Error> {
    let Some(Value::Date(year, month, day, hour, minute, second, micros)) = row.get(name) else { return Ok(None) };
    let text = format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}Z");
    text.parse().map(Some).map_err(|_| Error::Answer(name))
}

pub(crate) fn required_moment(row: &Row, name: &'static str) -> Result<Timestamp, Error> {
    moment(row, name)?.ok_or(Error::Answer(name))
}

pub(crate) fn stored_moment(moment: Timestamp) -> Value {
    format!("{:.6}", Offset::UTC.to_datetime(moment)).replace('T', " ").into()
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("plain data has a JSON form")
}

pub(crate) fn from_json<T: serde::de::DeserializeOwned>(text: &str, column: &'static str) -> Result<T, Error> {
    serde_json::from_str(text)
        .map_err(|_| Error::Job(format!("a job table's `{column}` cannot be read; upgrade Rhumb")))
}
