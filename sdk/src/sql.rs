//! Writing statements, and reading the answers to `SHOW`.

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
