//! LOAD DATA LOCAL: the file's lines go to their shards unchanged, in a LOAD DATA each.

use std::sync::Arc;

use rhumb_rules::Part;
use rhumb_wire::{ParameterValue, SqlError};

use super::{Binding, Change, Home, Verb, render};
use crate::routing::whole_number;
use crate::text::LineFormat;
use crate::{Template, refusal};

const BATCH_SIZE: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug)]
pub struct Load {
    pub(crate) format: LineFormat,
    pub(crate) ignored_lines: u64,
    pub(crate) is_utf8: bool,
    pub(crate) home: Home,
    /// The numbers of the fields that hold the key and the AUTO_INCREMENT column, where they matter.
    pub(crate) watched: [Option<usize>; 2],
    /// A sequence fills the AUTO_INCREMENT column, and must know the ids in the file.
    pub(crate) is_numbered: bool,
    pub(crate) generates_ids: bool,
    /// MySQL drops the start of a UTF-8 character that the end of its file cuts off.
    pub(crate) reads_ahead: bool,
    /// Without IGNORE n LINES.
    pub(crate) statement: Template,
}

/// The client's file that a LOAD DATA names.
#[derive(Debug)]
pub struct LocalFile {
    pub name: Vec<u8>,
    /// The user variables that its fields are read into.
    pub variables: Vec<String>,
    pub charset: String,
}

#[derive(Default)]
struct Share {
    lines: Vec<u8>,
    rows: Vec<u64>,
}

/// Sorts a file's lines by shard as they arrive.
pub struct Splitter<'l> {
    /// Those in the lines so far.
    pub ids: Vec<i128>,
    keeps_zero: bool,
    plan: &'l Load,
    binding: &'l Binding<'l>,
    longest_line: usize,
    unread: Vec<u8>,
    /// How much must have gathered before an unfinished line is read again, so that a long one is not read often.
    awaited: usize,
    lines: u64,
    shares: Vec<Share>,
    size: usize,
}

impl Load {
    pub fn splitter<'l>(&'l self, binding: &'l Binding<'l>, longest_line: usize, keeps_zero: bool) -> Splitter<'l> {
        let shares = (0..self.home.part_count(binding)).map(|_| Share::default()).collect();
        Splitter {
            ids: Vec::new(),
            keeps_zero,
            plan: self,
            binding,
            longest_line,
            unread: Vec::new(),
            awaited: 0,
            lines: 0,
            shares,
            size: 0,
        }
    }
}

impl Splitter<'_> {
    /// No bytes mean the end of the file.
    pub fn add(&mut self, bytes: &[u8]) -> Result<(), SqlError> {
        let (plan, is_end) = (self.plan, bytes.is_empty());
        self.unread.extend_from_slice(bytes);
        if self.unread.len() < self.awaited && !is_end {
            return Ok(());
        }
        let mut unread = std::mem::take(&mut self.unread);
        let mut rest = &unread[..];
        while !rest.is_empty() {
            let is_ignored = self.lines < plan.ignored_lines;
            let (end, fields) = if is_ignored {
                (plan.format.skip_line(rest, 0), [None; 2])
            } else {
                plan.format.read_line(rest, plan.watched)
            };
            let Some(end) = end.or(is_end.then_some(rest.len())) else { break };
            self.lines += 1;
            if !is_ignored {
                self.place(&rest[..end], fields).map_err(|refusal| self.at_line(refusal, rest))?;
            }
            rest = &rest[end..];
        }
        if rest.len() > self.longest_line {
            let cause = format!("line {} of the file is longer than max_allowed_packet", self.lines + 1);
            return Err(refusal::because(cause, "check its quotes, and LINES TERMINATED BY"));
        }
        self.awaited = rest.len() * 2;
        unread.drain(..unread.len() - rest.len());
        self.unread = unread;
        Ok(())
    }

    fn place(&mut self, line: &[u8], [key, id]: [Option<&[u8]>; 2]) -> Result<(), SqlError> {
        let number = |field| {
            Option::map_or(field, ParameterValue::Null, |text: &[u8]| {
                ParameterValue::Decimal(text.trim_ascii().strip_prefix(b"+").unwrap_or(text.trim_ascii()))
            })
        };
        if self.plan.is_numbered {
            let lacks_id = || {
                refusal::because(
                    "a line has no plain id",
                    "give every line one, or read that field into a @variable to have all generated",
                )
            };
            self.ids.push(whole_number(number(id)).filter(|&id| id != 0 || self.keeps_zero).ok_or_else(lacks_id)?);
        }
        if self.plan.reads_ahead && (1..4).zip(line.iter().rev()).any(|(left, byte)| byte.leading_ones() > left) {
            return Err(refusal::because(
                "a line ends in bytes that are not UTF-8",
                "name the file's CHARACTER SET, or binary",
            ));
        }
        let part = match &self.plan.home {
            Home::Keyed(rule) if rule.is_integer() => rule.storing(number(key))?,
            Home::Keyed(rule) => {
                let text =
                    key.and_then(|key| self.plan.format.text(key)).filter(|text| self.plan.is_utf8 || text.is_ascii());
                rule.storing(text.as_deref().map_or(ParameterValue::Other, ParameterValue::Text))?
            }
            Home::Everywhere => 0.into(),
            &Home::Whole(shard) => shard.into(),
        };
        self.binding.check_pin(part.shard)?;
        let share = &mut self.shares[part.index(self.binding.catalog.rules.shards())];
        share.lines.extend_from_slice(line);
        share.rows.push(self.lines - self.plan.ignored_lines);
        self.size += line.len() + size_of::<u64>();
        Ok(())
    }

    fn at_line(&self, mut refusal: SqlError, line: &[u8]) -> SqlError {
        let cause = if line.starts_with(BYTE_ORDER_MARK) { ", which starts with a byte-order mark" } else { "" };
        refusal.message.extend(format!(" (line {} of the file{cause})", self.lines).bytes());
        refusal
    }

    pub fn is_full(&self) -> bool {
        self.size >= BATCH_SIZE
    }

    pub fn take(&mut self) -> Vec<Change> {
        let (plan, mut changes) = (self.plan, Vec::new());
        let (copies, shards) = (plan.home.copies(self.binding) as usize, self.binding.catalog.rules.shards());
        self.size = 0;
        for (first, Share { lines, mut rows }) in self.shares.iter_mut().map(std::mem::take).enumerate() {
            let file = Arc::new(lines);
            for copy in (0..copies).filter(|_| !file.is_empty()) {
                let change = Change::new(
                    render(&plan.statement, self.binding, Part::at(first + copy, shards), &[]),
                    Verb::Load,
                    std::mem::take(&mut rows),
                );
                changes.push(Change {
                    file: Some(file.clone()),
                    is_repeat: copy > 0,
                    hides_id: plan.generates_ids,
                    ..change
                });
            }
        }
        changes
    }
}
