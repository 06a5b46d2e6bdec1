//! One tree for the rules file's TOML and the stored layout's JSON, so that one reader serves both.

use std::borrow::Cow;

use serde_json::Value as Json;
use toml::de::DeValue;

pub enum Value<'a> {
    Text(Cow<'a, str>),
    /// `None` if it is beyond every range.
    Integer(Option<i128>),
    Flag(bool),
    Date(String),
    /// What no key takes, in words.
    Other(&'static str),
    List(Vec<Entry<'a>>),
    /// In the file's order.
    Table(Vec<Entry<'a>>),
}

pub struct Entry<'a> {
    /// Empty in a list.
    pub name: Cow<'a, str>,
    pub offset: usize,
    pub value: Value<'a>,
}

impl<'a> From<DeValue<'a>> for Value<'a> {
    fn from(value: DeValue<'a>) -> Self {
        match value {
            DeValue::String(text) => Self::Text(text),
            DeValue::Integer(integer) => Self::Integer(i128::from_str_radix(integer.as_str(), integer.radix()).ok()),
            DeValue::Float(_) => Self::Other("a decimal number"),
            DeValue::Boolean(flag) => Self::Flag(flag),
            DeValue::Datetime(moment) => Self::Date(moment.to_string()),
            DeValue::Array(items) => {
                let each = items.into_iter().map(|item| (item.span().start, item.into_inner()));
                Self::List(each.map(|(offset, item)| Entry { name: "".into(), offset, value: item.into() }).collect())
            }
            DeValue::Table(table) => {
                let each =
                    table.into_iter().map(|(key, value)| (key.span().start, key.into_inner(), value.into_inner()));
                let mut entries: Vec<_> =
                    each.map(|(offset, name, value)| Entry { name, offset, value: value.into() }).collect();
                entries.sort_by_key(|entry| entry.offset);
                Self::Table(entries)
            }
        }
    }
}

impl<'a> From<&'a Json> for Value<'a> {
    fn from(json: &'a Json) -> Self {
        let entry = |name: &'a str, json: &'a Json| Entry { name: name.into(), offset: 0, value: json.into() };
        match json {
            Json::String(text) => Self::Text(text.into()),
            Json::Number(number) => Self::Integer(number.as_i128()),
            Json::Bool(flag) => Self::Flag(*flag),
            Json::Null => Self::Other("null"),
            Json::Array(items) => Self::List(items.iter().map(|item| entry("", item)).collect()),
            Json::Object(table) => Self::Table(table.iter().map(|(name, value)| entry(name, value)).collect()),
        }
    }
}

impl From<&Value<'_>> for Json {
    fn from(value: &Value) -> Self {
        match value {
            Value::Text(text) => text.as_ref().into(),
            Value::Integer(integer) => integer.and_then(serde_json::Number::from_i128).map_or(Json::Null, Json::Number),
            Value::Flag(flag) => (*flag).into(),
            Value::Date(date) => date.as_str().into(),
            Value::Other(_) => Json::Null,
            Value::List(items) => items.iter().map(|item| Json::from(&item.value)).collect(),
            Value::Table(entries) => {
                entries.iter().map(|entry| (entry.name.as_ref(), Json::from(&entry.value))).collect()
            }
        }
    }
}
