//! Sets of shards as people write them: `0-31, 96`.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Serialize, Serializer};

use crate::fault::{Problem, quoted};

/// A set of shard numbers. It displays and serializes with its runs joined: `0-31, 96`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ShardList(BTreeSet<u32>);

impl ShardList {
    /// Reads a list of shards below `shards`. A blank text is the empty list.
    pub fn parse(text: &str, shards: u32) -> Result<Self, Problem> {
        let mut list = Self::default();
        for range in text.split(',').map(str::trim).filter(|range| !range.is_empty()) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (Ok(first), Ok(last)) = (first.trim().parse::<u32>(), last.trim().parse::<u32>()) else {
                let fault = format!("{} is not a shard or a range of shards", quoted(range));
                return Err(Problem::new(fault, "Write a list such as \"0-31, 96\""));
            };
            if first > last {
                let fault = format!("the range {first}-{last} runs backwards");
                return Err(Problem::new(fault, format!("Write {last}-{first}")));
            }
            if last >= shards {
                let mend = format!("Shards count from 0, so the last is {}", shards.saturating_sub(1));
                return Err(Problem::new(format!("there is no shard {last}"), mend));
            }
            if let Some(repeated) = (first..=last).find(|&shard| !list.insert(shard)) {
                return Err(Problem::new(format!("shard {repeated} is placed twice"), "List each shard once"));
            }
        }
        Ok(list)
    }

    /// Returns whether the shard is new to the list.
    pub fn insert(&mut self, shard: u32) -> bool {
        self.0.insert(shard)
    }

    pub fn contains(&self, shard: u32) -> bool {
        self.0.contains(&shard)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In rising order.
    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().copied()
    }

    /// `shard 5` or `shards 0-31, 96`, for a sentence.
    pub fn in_words(&self) -> String {
        format!("{} {self}", if self.len() == 1 { "shard" } else { "shards" })
    }
}

impl FromIterator<u32> for ShardList {
    fn from_iter<I: IntoIterator<Item = u32>>(shards: I) -> Self {
        Self(shards.into_iter().collect())
    }
}

impl fmt::Display for ShardList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shards = self.iter().peekable();
        let mut separator = "";
        while let Some(first) = shards.next() {
            let mut last = first;
            while let Some(next) = shards.next_if(|&next| next - 1 == last) {
                last = next;
            }
            write!(formatter, "{separator}{first}")?;
            if last > first {
                write!(formatter, "-{last}")?;
            }
            separator = ", ";
        }
        Ok(())
    }
}

impl Serialize for ShardList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
