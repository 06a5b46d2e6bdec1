//! Sets of shards as people write them: `0-31, 96`.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Serialize, Serializer};

use crate::Shards;
use crate::fault::Problem;

/// A set of shard numbers. It displays and serializes with its runs joined: `0-31, 96`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ShardList(BTreeSet<u32>);

impl ShardList {
    /// Reads a list of shards below `shards`. A blank text is the empty list.
    pub fn parse(text: &str, shards: u32) -> Result<Self, Problem> {
        Self::among(text, &Shards::unnamed(shards))
    }

    pub(crate) fn among(text: &str, shards: &Shards) -> Result<Self, Problem> {
        let mut list = Self::default();
        match shards.list(text)?.into_iter().find(|&shard| !list.insert(shard)) {
            Some(repeated) => Err(Problem::new(format!("shard {repeated} is placed twice"), "List each shard once")),
            None => Ok(list),
        }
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
        formatter.write_str(&runs(&self.iter().collect::<Vec<_>>()))
    }
}

/// The shards in their order, with rising runs joined.
pub(crate) fn runs(shards: &[u32]) -> String {
    let runs = shards.chunk_by(|left, right| left.checked_add(1) == Some(*right)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}

impl Serialize for ShardList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
