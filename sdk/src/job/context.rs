//! What a handler knows of its run.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;
use mysql_async::Value;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::address::Address;
use crate::sql::Sql;
use crate::store::RunKey;
use crate::{Observer, Stop};

pub(super) const PARAMETER_BYTES: usize = 60_000;
/// The end of a command's output that its checkpoint keeps.
const OUTPUT_BYTES: usize = 16 << 10;
const BUILT_IN: [&str; 3] = ["scheduled_at", "shard", "run_id"];

/// A run's parameters by name.
pub type Parameters = BTreeMap<String, Parameter>;

/// The value of a run's parameter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Parameter {
    /// A whole number.
    Integer(i64),
    /// Any text.
    Text(String),
}

/// The run and the shard that a handler works on. It is cheap to clone.
#[derive(Clone)]
pub struct Context {
    pub(crate) facts: Arc<Facts>,
    /// `None` for a job that runs once.
    pub(crate) shard: Option<u32>,
    output: Arc<Mutex<Vec<u8>>>,
}

/// What is the same on all shards.
pub(crate) struct Facts {
    pub(crate) address: Address,
    pub(crate) run: RunKey,
    pub(crate) scheduled_at: Timestamp,
    pub(crate) parameters: Parameters,
    pub(crate) trigger: Option<String>,
    pub(crate) observer: Arc<dyn Observer>,
    /// The worker is leaving the run.
    pub(crate) leaving: Stop,
}

/// One call of an external handler. It has the methods of its [`Context`].
#[derive(Clone)]
pub struct Call {
    context: Context,
    key: String,
}

impl Context {
    pub(crate) fn new(facts: Arc<Facts>, shard: Option<u32>) -> Self {
        Self { facts, shard, output: Arc::default() }
    }

    /// The job's name.
    pub fn job(&self) -> &str {
        &self.facts.run.job
    }

    /// The run's id.
    pub fn run_id(&self) -> &str {
        &self.facts.run.id
    }

    /// The time that the run is for. It is the same on every worker, and after every retry.
    pub fn scheduled_at(&self) -> Timestamp {
        self.facts.scheduled_at
    }

    /// The name of the [`Trigger`](crate::Trigger) that the run belongs to.
    pub fn trigger(&self) -> Option<&str> {
        self.facts.trigger.as_deref()
    }

    /// The shard's number. For a job that runs once it is 0.
    pub fn shard(&self) -> u32 {
        self.shard.unwrap_or(0)
    }

    /// The run's value of a parameter that the job declares.
    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.facts.parameters.get(name)
    }

    /// The worker's URL, with its password, pinned to the shard unless the job runs once.
    pub fn url(&self) -> String {
        self.facts.address.url(self.shard)
    }

    /// Adds a line to the run's log: the terminal or XXL-Job's console, and what `logs` shows.
    pub fn log(&self, line: impl fmt::Display) {
        self.keep(format!("{line}\n").as_bytes());
        match self.shard {
            Some(shard) => self.facts.observer.note(&format!("shard {shard}: {line}")),
            None => self.facts.observer.note(&line.to_string()),
        }
    }

    /// Completes when the run is cancelled or out of time, or the worker is told to stop. A handler that has not
    /// returned 10 seconds later is dropped.
    pub async fn stopping(&self) {
        self.facts.leaving.requested().await;
    }

    /// What `:name` stands for in SQL.
    pub(crate) fn sql_for(&self, name: &str) -> Option<Sql> {
        Some(match name.strip_prefix("run.").unwrap_or(name) {
            // In the session's time zone, as NOW() and the defaults of columns are.
            "scheduled_at" => Sql::new(format!("FROM_UNIXTIME({})", self.scheduled_at().as_second()), []),
            "shard" => Sql::new("?", [self.shard().into()]),
            "run_id" => Sql::new("?", [self.run_id().into()]),
            name => Sql::new("?", [self.parameter(name)?.into()]),
        })
    }

    pub(crate) fn print(&self, bytes: &[u8], is_error: bool) {
        self.facts.observer.output(bytes, is_error);
        self.keep(bytes);
    }

    fn keep(&self, bytes: &[u8]) {
        let mut output = self.output.lock();
        output.extend_from_slice(bytes);
        let excess = output.len().saturating_sub(OUTPUT_BYTES);
        output.drain(..excess);
    }

    pub(crate) fn printed(&self) -> Option<String> {
        Some(String::from_utf8_lossy(&self.output.lock()).into_owned()).filter(|text| !text.is_empty())
    }
}

impl Call {
    pub(crate) fn new(context: &Context, row: &[(&str, Value)]) -> Self {
        let mut hash = Sha256::new();
        let mut add = |part: &[u8]| {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        };
        [context.facts.address.database(), context.job(), context.run_id()]
            .iter()
            .for_each(|text| add(text.as_bytes()));
        add(&context.shard().to_le_bytes());
        for (_, value) in row {
            match value {
                Value::Bytes(bytes) => add(bytes),
                other => add(other.as_sql(false).as_bytes()),
            }
        }
        Self { context: context.clone(), key: hex::encode(&hash.finalize()[..16]) }
    }

    /// 32 hexadecimal digits, which are the same for every call on this row in this run, and differ for all others.
    pub fn idempotency_key(&self) -> &str {
        &self.key
    }
}

impl Deref for Call {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Parameter {
    /// `None` for text.
    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}

impl From<i64> for Parameter {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<&str> for Parameter {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Parameter {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&Parameter> for Value {
    fn from(parameter: &Parameter) -> Self {
        match parameter {
            Parameter::Integer(number) => number.into(),
            Parameter::Text(text) => text.into(),
        }
    }
}

/// A name also becomes part of an environment variable's, in upper case.
pub(crate) fn check_parameter_name(name: &str) -> Result<(), String> {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    if BUILT_IN.contains(&name) {
        Err(format!("the parameter {name} is built in"))
    } else if name.is_empty() || !name.bytes().all(is_plain) {
        Err(format!("the name of the parameter {name:?} may only have a to z, digits and _"))
    } else {
        Ok(())
    }
}
