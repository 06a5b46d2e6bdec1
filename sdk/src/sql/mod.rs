//! Writing statements, and reading the answers to `SHOW`.

pub(crate) mod filter;
pub(crate) mod tokens;

use mysql_async::prelude::FromValue;
use mysql_async::{Row, Value};

use crate::Error;

/// SQL text with the values of its `?` marks, kept together so that they stay in step.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sql {
    pub(crate) text: String,
    pub(crate) values: Vec<Value>,
}

impl Sql {
    pub(crate) fn new(text: impl Into<String>, values: impl IntoIterator<Item = Value>) -> Self {
        Self { text: text.into(), values: values.into_iter().collect() }
    }

    pub(crate) fn then(mut self, next: Self) -> Self {
        self.text.push_str(&next.text);
        self.values.extend(next.values);
        self
    }

    /// The members separated by commas.
    pub(crate) fn list(members: impl IntoIterator<Item = Self>) -> Self {
        members.into_iter().reduce(|list, member| list.and_text(", ").then(member)).unwrap_or_default()
    }

    pub(crate) fn and_text(mut self, text: &str) -> Self {
        self.text.push_str(text);
        self
    }

    /// The same for one shard, in a session that is not pinned.
    pub(crate) fn on_shard(self, shard: u32) -> Self {
        Self::new(format!("/*rhumb:shard={shard}*/ "), []).then(self)
    }

    /// The conditions joined by `AND` or `OR`, each in parentheses.
    pub(crate) fn join(operator: &str, conditions: impl IntoIterator<Item = Self>) -> Self {
        let mut joined = Self::default();
        for condition in conditions {
            if !joined.text.is_empty() {
                joined.text.extend([" ", operator, " "]);
            }
            joined.text.extend(["(", &condition.text, ")"]);
            joined.values.extend(condition.values);
        }
        joined
    }
}

/// `name` as an identifier, whatever characters it holds.
pub(crate) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub(crate) fn field<T: FromValue>(row: &Row, name: &'static str) -> Result<T, Error> {
    row.get_opt(name).and_then(Result::ok).ok_or(Error::Answer(name))
}

/// The items with the last one repeated up to one of a few lengths, so that few statements need to be prepared.
pub(crate) fn padded<T>(items: &[T]) -> impl Iterator<Item = &T> {
    let length = [1, 8, 64].into_iter().find(|&length| length >= items.len());
    let length = length.unwrap_or_else(|| items.len().next_power_of_two());
    items.iter().chain(items.last().into_iter().cycle()).take(length)
}
