//! Typed access to the tree that notes each fault and carries on, so one run reports them all.
//!
//! A method that returns `None` for something required has noted why.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use super::Field;
use super::tree::{Entry, Value};
use crate::fault::{Problem, quoted};
use crate::{Fault, Key, Reads, RulesError, Shards, names};

/// The file being read, and the faults found so far.
pub struct Source<'a> {
    file_name: &'a str,
    line_ends: Vec<usize>,
    faults: RefCell<Vec<Fault>>,
}

impl<'a> Source<'a> {
    pub fn new(file_name: &'a str, text: &str) -> Self {
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { file_name, line_ends, faults: RefCell::default() }
    }

    pub fn note(&self, offset: usize, problem: Problem) {
        self.faults.borrow_mut().push(Fault::new(self.file_name, Some(self.line(offset)), problem));
    }

    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    /// The value, if no fault was noted.
    pub fn finish<T>(&self, value: Option<T>) -> Result<T, RulesError> {
        let mut faults = self.faults.take();
        faults.sort_by_key(|fault| fault.line);
        value.filter(|_| faults.is_empty()).ok_or(RulesError { faults })
    }
}

/// One value, with its key and its place.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub name: &'a str,
    offset: usize,
    value: &'a Value<'a>,
    source: &'a Source<'a>,
}

impl<'a> Node<'a> {
    pub fn root(source: &'a Source<'a>, name: &'a str, value: &'a Value<'a>) -> Self {
        Self { name, offset: 0, value, source }
    }

    pub fn line(self) -> usize {
        self.source.line(self.offset)
    }

    /// The one that the file is in.
    pub fn folder(self) -> &'a Path {
        Path::new(self.source.file_name).parent().unwrap_or(Path::new(""))
    }

    pub fn note(self, problem: Problem) {
        self.source.note(self.offset, problem);
    }

    pub fn refuse<T>(self, fault: impl Into<String>, mend: impl Into<String>) -> Option<T> {
        self.accept(Err(Problem::new(fault, mend)))
    }

    pub fn accept<T>(self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.note(problem)).ok()
    }

    /// Names the value's type only: the value itself may be a password.
    fn mistyped<T>(self, wanted: &str) -> Option<T> {
        let found = match self.value {
            Value::Text(_) => "text",
            Value::Integer(_) => "a whole number",
            Value::Flag(_) => "true or false",
            Value::Date(_) => "a date or time",
            Value::Other(what) => what,
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        };
        self.refuse(format!("{} cannot be {found}", quoted(self.name)), format!("Write {wanted}"))
    }

    /// `example` is shown, in quotes, if the value is no string.
    pub fn text(self, example: &str) -> Option<&'a str> {
        let Value::Text(text) = self.value else {
            return self.mistyped(&format!("text in quotes, such as \"{example}\""));
        };
        Some(text)
    }

    pub fn flag(self) -> Option<bool> {
        if let Value::Flag(flag) = self.value { Some(*flag) } else { self.mistyped("true or false, without quotes") }
    }

    pub fn number<T: TryFrom<i128> + PartialOrd + Display>(self, allowed: RangeInclusive<T>) -> Option<T> {
        let wanted = || format!("a whole number from {} to {}", allowed.start(), allowed.end());
        let Value::Integer(integer) = self.value else {
            return self.mistyped(&format!("{}, without quotes", wanted()));
        };
        let number = integer.and_then(|integer| T::try_from(integer).ok()).filter(|number| allowed.contains(number));
        number.or_else(|| self.refuse(format!("{} is out of range", quoted(self.name)), format!("Write {}", wanted())))
    }

    pub fn numbers(self, allowed: RangeInclusive<u32>) -> Option<Vec<u32>> {
        let numbers = self.items().into_iter().map(|item| item.number(allowed.clone())).collect();
        if self.is_list() { numbers } else { None }
    }

    /// A value of a table's key.
    pub fn key(self, reads: Reads) -> Option<Key<'a>> {
        let text: &str = match (self.value, reads) {
            (Value::Text(text), _) => text,
            (Value::Date(text), Reads::Day) => text,
            (Value::Integer(_), reads) if reads != Reads::Day => {
                return self.number(i64::MIN.into()..=i128::from(u64::MAX)).map(Key::Number);
            }
            _ => return self.mistyped(reads.noun()),
        };
        // A time of day would be dropped unseen.
        let key = reads.key(text).filter(|_| reads != Reads::Day || !text.contains(':'));
        key.or_else(|| {
            self.refuse(format!("{} is not {}", quoted(text), reads.noun()), "Write one that the algorithm can read")
        })
    }

    pub fn day(self) -> Option<i128> {
        self.key(Reads::Day)?.number()
    }

    /// A shard's number or name.
    pub fn shard_text(self) -> Option<Cow<'a, str>> {
        match self.value {
            Value::Integer(Some(number)) => Some(number.to_string().into()),
            _ => self.text("dn1").map(Cow::from),
        }
    }

    pub(crate) fn shard(self, shards: &Shards) -> Option<u32> {
        self.accept(shards.find(&self.shard_text()?))
    }

    pub fn json(self) -> serde_json::Value {
        self.value.into()
    }

    pub fn is_list(self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub fn is_empty_list(self) -> bool {
        matches!(self.value, Value::List(items) if items.is_empty())
    }

    pub fn lists_text(self) -> bool {
        matches!(self.value, Value::List(items) if items.iter().any(|item| matches!(item.value, Value::Text(_))))
    }

    pub fn milliseconds(self, least: u32) -> Option<Duration> {
        self.number(least..=86_400_000).map(|milliseconds| Duration::from_millis(milliseconds.into()))
    }

    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let text = self.text(choices.first().map_or("", |(name, _)| name))?;
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        self.accept(crate::choice_named(choices, text).ok_or_else(|| names::unknown(self.name, text, &names)))
    }

    pub fn has_entries(self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    /// The items of a list, each under the list's name.
    pub fn items(self) -> Vec<Self> {
        let Value::List(items) = self.value else {
            return self.mistyped("a list in square brackets: [\"...\"]").unwrap_or_default();
        };
        items.iter().map(|item| Self { offset: item.offset, value: &item.value, ..self }).collect()
    }

    /// The entries of a table whose keys the user chooses, in the file's order.
    pub fn entries(self, example: &str) -> Option<Vec<Self>> {
        let Value::Table(entries) = self.value else { return self.mistyped(&format!("a table: {example}")) };
        Some(
            entries.iter().map(|Entry { name, offset, value }| Self { name, offset: *offset, value, ..self }).collect(),
        )
    }

    /// A table that may have only these keys.
    pub fn section(self, fields: &[Field], example: &str) -> Option<Section<'a>> {
        let (entries, mut known, mut misspelled) = (self.entries(example)?, Vec::new(), Vec::new());
        for field in fields {
            if !known.contains(&field.name) {
                known.push(field.name);
            }
        }
        for entry in entries.iter().filter(|entry| !known.contains(&entry.name)) {
            entry.note(names::unknown("key", entry.name, &known));
            misspelled.extend(names::nearest_name(entry.name, known.iter().copied()));
        }
        Some(Section { node: self, entries, misspelled })
    }

    /// Looks at one key of a table without judging the others.
    pub fn peek(self, key: &str) -> Option<Self> {
        self.entries("key = value")?.into_iter().find(|entry| entry.name == key)
    }
}

/// A table with fixed keys.
pub struct Section<'a> {
    pub node: Node<'a>,
    entries: Vec<Node<'a>>,
    misspelled: Vec<&'static str>,
}

impl<'a> Section<'a> {
    pub fn optional(&self, key: &str) -> Option<Node<'a>> {
        self.entries.iter().copied().find(|entry| entry.name == key)
    }

    /// `example` is what to add if the key is missing.
    pub fn required(&self, key: &str, example: &str) -> Option<Node<'a>> {
        let found = self.optional(key);
        if found.is_none() && !self.is_misspelled(key) {
            let owner = if self.node.name.is_empty() { "the file".to_owned() } else { quoted(self.node.name) };
            self.node.note(Problem::new(format!("{owner} has no `{key}`"), format!("Add {example}")));
        }
        found
    }

    /// Whether an unknown key was taken to mean `key`, whose absence is then no second fault.
    pub fn is_misspelled(&self, key: &str) -> bool {
        self.misspelled.contains(&key)
    }
}
