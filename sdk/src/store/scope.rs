//! What a run covers, and places in a table, in the form in which they are stored.

use std::collections::BTreeMap;

use mysql_async::Value;
use serde::{Deserialize, Serialize};

use crate::scan::pages::Position;

/// Fixed when the run starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// The table and the key that places refer to. Empty for a job that reads no table.
    pub(crate) order: String,
    /// For a key with a TIMESTAMP: the server's offset at the start, in which no hour comes twice.
    pub(crate) time_zone: Option<String>,
    pub(crate) shards: BTreeMap<u32, Bound>,
    /// A command or handler is called for each shard, as opposed to once.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) per_shard: bool,
}

/// Where the work on a shard ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Bound {
    /// The job reads no table, or the shard was out of reach. Then its first worker finds the bound.
    Unknown,
    Empty,
    Last(StoredKey),
}

/// How far the work on a shard has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) after: StoredKey,
    pub(crate) last: StoredKey,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredKey(Vec<Part>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Null,
    Int(i64),
    Uint(u64),
    /// A double's bits, as its digits may not read back the same.
    Bits(u64),
    Text(String),
    Bytes(Vec<u8>),
    Date(u16, u8, u8, u8, u8, u8, u32),
    Time(bool, u32, u8, u8, u8, u32),
}

impl From<&Position> for StoredKey {
    fn from(position: &Position) -> Self {
        let part = |value: &Value| match *value {
            Value::NULL => Part::Null,
            Value::Int(number) => Part::Int(number),
            Value::UInt(number) => Part::Uint(number),
            Value::Float(number) => Part::Bits(f64::from(number).to_bits()),
            Value::Double(number) => Part::Bits(number.to_bits()),
            Value::Bytes(ref bytes) => {
                String::from_utf8(bytes.clone()).map_or_else(|bytes| Part::Bytes(bytes.into_bytes()), Part::Text)
            }
            Value::Date(a, b, c, d, e, f, g) => Part::Date(a, b, c, d, e, f, g),
            Value::Time(a, b, c, d, e, f) => Part::Time(a, b, c, d, e, f),
        };
        Self(position.iter().map(part).collect())
    }
}

impl StoredKey {
    pub(crate) fn position(&self) -> Position {
        let value = |part: &Part| match *part {
            Part::Null => Value::NULL,
            Part::Int(number) => Value::Int(number),
            Part::Uint(number) => Value::UInt(number),
            Part::Bits(bits) => Value::Double(f64::from_bits(bits)),
            Part::Text(ref text) => text.into(),
            Part::Bytes(ref bytes) => Value::Bytes(bytes.clone()),
            Part::Date(a, b, c, d, e, f, g) => Value::Date(a, b, c, d, e, f, g),
            Part::Time(a, b, c, d, e, f) => Value::Time(a, b, c, d, e, f),
        };
        self.0.iter().map(value).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{from_json, to_json};

    #[test]
    fn a_key_comes_back_unchanged() {
        let position = vec![
            Value::Int(i64::MIN),
            Value::UInt(u64::MAX),
            Value::Double(0.1 + 0.2),
            Value::Bytes(vec![0, 0xff, b'"']),
            "naïve\0 ".into(),
            Value::Date(0, 0, 0, 23, 59, 59, 999_999),
            Value::Time(true, 34, 22, 59, 59, 1),
        ];
        let stored: StoredKey = from_json(&to_json(&StoredKey::from(&position)), "position").unwrap();
        assert_eq!(stored.position(), position);
    }
}
