//! The part of a run that a launcher hands to one worker.

use std::fmt;
use std::str::FromStr;

use crate::Error;

const MOST_SLICES: u32 = 100_000;

/// Worker `index` of `count`, written `index/count` and counted from 0.
///
/// It only says where to begin. A worker goes on with the shards of other slices, and stays until the run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub(crate) index: u32,
    /// Kubernetes does not tell it.
    pub(crate) count: Option<u32>,
}

impl Slice {
    /// `index` must be below `count`, if that is known.
    pub fn new(index: u32, count: Option<u32>) -> Result<Self, Error> {
        match count.unwrap_or(MOST_SLICES) {
            0 | 100_001.. => Err(Error::Job(format!("there may be 1 to {MOST_SLICES} slices"))),
            most if index < most => Ok(Self { index, count }),
            most => Err(Error::Job(format!("slices count from 0, so the last of {most} is {}/{most}", most - 1))),
        }
    }

    pub(crate) fn has(self, shard: u32) -> bool {
        self.count.map_or(shard, |count| shard % count) == self.index
    }
}

impl FromStr for Slice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let (index, count) = numbers.ok_or_else(|| Error::Job("write a slice as i/n, such as 0/4".to_owned()))?;
        Self::new(index, Some(count))
    }
}

impl fmt::Display for Slice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.index, self.count.map(|count| format!("/{count}")).unwrap_or_default())
    }
}
