use std::any::Any;
use std::fmt;

use super::{Algorithm, DEFAULT, Kind, Options, others};
use crate::fault::{Problem, counted, quoted};
use crate::read::{Field, Shape};
use crate::{Key, Reads};

const EXAMPLE: &str = "ranges = { 0 = \"0-999_999\", 1 = \"1_000_000-max\" }";

pub const KIND: Kind = Kind {
    name: "ranges",
    about: "Each shard holds the ranges of integers that are listed for it.",
    fields: &[
        Field::required("ranges", Shape::Named(&Shape::Text), "Each shard's ranges, such as \"0-999, 5000-max\"."),
        DEFAULT,
    ],
    read,
};

#[derive(Debug, PartialEq)]
struct Ranges {
    /// In rising order, with neighbours on one shard joined.
    ranges: Vec<Range>,
    default: Option<u32>,
}

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Range {
    low: i128,
    high: i128,
    shard: u32,
}

fn read(options: &Options) -> Option<Box<dyn Algorithm>> {
    let (node, mut listed) = (options.section.required("ranges", EXAMPLE)?, Vec::new());
    let entries = node.entries(EXAMPLE)?;
    if entries.is_empty() {
        return node.refuse("`ranges` lists nothing", format!("Write {EXAMPLE}"));
    }
    for entry in entries {
        let Some((shard, list)) = entry.accept(options.shards.find(entry.name)).zip(entry.text("0-999")) else {
            continue;
        };
        let texts = list.trim().trim_end_matches(',').split(',');
        listed.extend(texts.filter_map(|text| Some((entry.accept(Range::parse(text, shard))?, entry))));
    }
    listed.sort_by_key(|(range, _)| *range);
    let mut ranges: Vec<Range> = Vec::new();
    for (range, entry) in listed {
        match ranges.last_mut() {
            Some(last) if range.low <= last.high => {
                entry.note(Problem::new(format!("{range} overlaps {last}"), "Give each key one range; both ends count"))
            }
            Some(last) if last.shard == range.shard && last.high + 1 == range.low => last.high = range.high,
            _ => ranges.push(range),
        }
    }
    Some(Box::new(Ranges { ranges, default: options.default_shard() }))
}

impl Range {
    fn parse(text: &str, shard: u32) -> Result<Self, Problem> {
        let bound = |text: &str| match text.trim() {
            "min" => Some(i128::MIN),
            "max" => Some(i128::MAX),
            digits => digits.replace('_', "").parse().ok(),
        };
        let text = text.trim();
        // The first character may be a minus sign.
        let dash = text.match_indices('-').map(|(at, _)| at).find(|&at| at > 0);
        let (low, high) = dash.map_or((text, text), |at| (&text[..at], &text[at + 1..]));
        if low.len() == 3 && low.starts_with('0') && bound(low).is_some() {
            return Err(Problem::new("a comma starts another range, and cannot mark thousands", "Write 10_000"));
        }
        match bound(low).zip(bound(high)) {
            Some((low, high)) if low <= high => Ok(Self { low, high, shard }),
            Some(_) => {
                Err(Problem::new(format!("the range {} runs backwards", quoted(text)), "Write its low end first"))
            }
            None => Err(Problem::new(
                format!("{} is not a range of integers", quoted(text)),
                "Write a list such as \"0-999_999, 5_000_000-max\"",
            )),
        }
    }
}

impl Ranges {
    fn overlapping(&self, low: i128, high: i128) -> &[Range] {
        let from = &self.ranges[self.ranges.partition_point(|range| range.high < low)..];
        &from[..from.partition_point(|range| range.low <= high)]
    }

    fn holds(&self, range: &Range) -> bool {
        matches!(self.overlapping(range.low, range.high),
            [own] if own.shard == range.shard && own.low <= range.low && range.high <= own.high)
    }
}

impl Algorithm for Ranges {
    fn reads(&self) -> Reads {
        Reads::Number
    }

    fn place(&self, key: Key) -> Option<u32> {
        let key = key.number()?;
        self.overlapping(key, key).first().map(|range| range.shard).or(self.default)
    }

    fn places_between(&self, low: i128, high: i128) -> Option<Vec<u32>> {
        let ranges = self.overlapping(low, high);
        let is_covered = ranges.first().is_some_and(|first| first.low <= low)
            && ranges.last().is_some_and(|last| high <= last.high)
            && ranges.windows(2).all(|pair| pair[0].high + 1 == pair[1].low);
        Some(ranges.iter().map(|range| range.shard).chain(self.default.filter(|_| !is_covered)).collect())
    }

    fn places_used(&self) -> Option<Vec<u32>> {
        self.places_between(i128::MIN, i128::MAX)
    }

    fn extends(&self, earlier: &dyn Any) -> bool {
        earlier
            .downcast_ref::<Self>()
            .is_some_and(|earlier| earlier.default.is_none() && earlier.ranges.iter().all(|range| self.holds(range)))
    }

    fn changes(&self, earlier: &dyn Any) -> Option<String> {
        let earlier = earlier.downcast_ref::<Self>().filter(|earlier| earlier.default == self.default)?;
        let missing = |from: &Self, other: &Self| {
            let ranges = from.ranges.iter().filter(|range| !other.holds(range));
            Some(ranges.map(Range::to_string).collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
        };
        let words = [("now", missing(self, earlier)), ("no longer", missing(earlier, self))];
        let words = words.into_iter().filter_map(|(verb, list)| Some(format!("{verb} {}", list?)));
        Some(words.collect::<Vec<_>>().join("; "))
    }
}

impl fmt::Display for Range {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = |bound| match bound {
            i128::MIN => "min".to_owned(),
            i128::MAX => "max".to_owned(),
            number => number.to_string(),
        };
        write!(formatter, "{}-{} on shard {}", bound(self.low), bound(self.high), self.shard)
    }
}

impl fmt::Display for Ranges {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", counted(self.ranges.len(), "range"), others(self.default))
    }
}
