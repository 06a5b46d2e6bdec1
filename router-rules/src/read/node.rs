//! Typed access to the TOML tree that notes each fault and carries on, so one run reports them all.
//!
//! A method that returns `None` for something required has noted why.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::fault::{Problem, quoted};
use crate::{Fault, RulesError, names};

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
    value: &'a DeValue<'a>,
    source: &'a Source<'a>,
}

impl<'a> Node<'a> {
    pub fn root(source: &'a Source<'a>, value: &'a DeValue<'a>) -> Self {
        Self { name: "", offset: 0, value, source }
    }

    pub fn line(self) -> usize {
        self.source.line(self.offset)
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
            DeValue::String(_) => "text",
            DeValue::Integer(_) => "a whole number",
            DeValue::Float(_) => "a decimal number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date or time",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.refuse(format!("{} cannot be {found}", quoted(self.name)), format!("Write {wanted}"))
    }

    /// `example` is shown, in quotes, if the value is no string.
    pub fn text(self, example: &str) -> Option<&'a str> {
        self.value.as_str().or_else(|| self.mistyped(&format!("text in quotes, such as \"{example}\"")))
    }

    pub fn flag(self) -> Option<bool> {
        self.value.as_bool().or_else(|| self.mistyped("true or false, without quotes"))
    }

    pub fn number(self, allowed: RangeInclusive<u32>) -> Option<u32> {
        let wanted = format!("a whole number from {} to {}", allowed.start(), allowed.end());
        let integer = self.value.as_integer().or_else(|| self.mistyped(&format!("{wanted}, without quotes")))?;
        let number = u32::from_str_radix(integer.as_str(), integer.radix()).ok();
        number
            .filter(|number| allowed.contains(number))
            .or_else(|| self.refuse(format!("{} is out of range", quoted(self.name)), format!("Write {wanted}")))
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
        self.value.as_table().is_some()
    }

    /// The items of a list, each under the list's name.
    pub fn items(self) -> Vec<Self> {
        let list = self.value.as_array().or_else(|| self.mistyped("a list in square brackets: [\"...\"]"));
        let item = |item: &'a Spanned<DeValue<'a>>| Self { offset: item.span().start, value: item.get_ref(), ..self };
        list.into_iter().flatten().map(item).collect()
    }

    /// The entries of a table whose keys the user chooses, in the file's order.
    pub fn entries(self, example: &str) -> Option<Vec<Self>> {
        let table: &DeTable = self.value.as_table().or_else(|| self.mistyped(&format!("a table: {example}")))?;
        let mut entries: Vec<_> = table
            .iter()
            .map(|(key, value)| Self { name: key.get_ref(), offset: key.span().start, value: value.get_ref(), ..self })
            .collect();
        entries.sort_by_key(|entry| entry.offset);
        Some(entries)
    }

    /// A table that may have only the `known` keys.
    pub fn section(self, known: &'static [&'static str], example: &str) -> Option<Section<'a>> {
        let entries = self.entries(example)?;
        let mut misspelled = Vec::new();
        for entry in entries.iter().filter(|entry| !known.contains(&entry.name)) {
            entry.note(names::unknown("key", entry.name, known));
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
    node: Node<'a>,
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
