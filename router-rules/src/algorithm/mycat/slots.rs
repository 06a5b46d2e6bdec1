//! The 1,024 slots that two of Mycat's algorithms deal to the shards in consecutive runs.

use std::fmt;

use crate::algorithm::Options;
use crate::read::{Field, Shape};

const COUNT: u32 = 1024;

pub const FIELD: Field = Field::new(
    "slots",
    Shape::List(&Shape::Number),
    "How many of the 1,024 slots each shard has. By default, equal shares.",
);

/// The length of each place's run, and the place of each slot.
#[derive(Debug, PartialEq)]
pub struct Slots(Vec<u32>, Vec<u32>);

impl Slots {
    pub fn read(options: &Options) -> Option<Self> {
        let (listed, places) = (options.section.optional(FIELD.name), options.places);
        let runs: Vec<u32> = match listed {
            Some(node) => node.numbers(1..=COUNT)?,
            None => vec![COUNT / places; places as usize],
        };
        if runs.len() != places as usize || runs.iter().sum::<u32>() != COUNT {
            return listed.unwrap_or(options.section.node).refuse(
                format!("the {COUNT} slots are not shared out among the rule's {places} shards"),
                format!("Give `slots` one number a shard, with a sum of {COUNT}"),
            );
        }
        let places = (0..).zip(&runs).flat_map(|(place, &run)| (0..run).map(move |_| place)).collect();
        Some(Self(runs, places))
    }

    pub fn place(&self, hash: u64) -> u32 {
        self.1[(hash % u64::from(COUNT)) as usize]
    }
}

impl fmt::Display for Slots {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.0.chunk_by(|left, right| left == right).map(|equal| format!("{} x {}", equal.len(), equal[0]));
        write!(formatter, "{} slots", runs.collect::<Vec<_>>().join(" + "))
    }
}
