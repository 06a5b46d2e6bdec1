use std::any::Any;
use std::fmt;

use super::{Algorithm, DEFAULT, Kind, Options, others};
use crate::fault::counted;
use crate::key_map::KeyMap;
use crate::read::{Field, Node, Shape};
use crate::{Key, Reads};

const EXAMPLE: &str = "values = { 0 = [\"north\", \"east\"], 1 = [\"south\"] }";

pub const KIND: Kind = Kind {
    name: "list",
    about: "Each shard holds the keys that are listed for it.",
    fields: &[
        Field::required("values", Shape::KEYS_BY_SHARD, "Each shard's keys: integers, or texts."),
        Field::new("match_case", Shape::Flag, "Whether letter case tells texts apart. By default it does not."),
        DEFAULT,
    ],
    read,
};

#[derive(Debug, PartialEq)]
struct List {
    reads: Reads,
    values: KeyMap,
    default: Option<u32>,
}

fn read(options: &Options) -> Option<Box<dyn Algorithm>> {
    let node = options.section.required("values", EXAMPLE)?;
    let entries = node.entries(EXAMPLE)?;
    if entries.iter().all(|entry| entry.is_empty_list()) {
        return node.refuse("`values` lists nothing", format!("Write {EXAMPLE}"));
    }
    let matches_case = options.section.optional("match_case").and_then(Node::flag).unwrap_or(false);
    let reads = match entries.iter().any(|entry| entry.lists_text()) {
        false => Reads::Number,
        true if matches_case => Reads::ExactText,
        true => Reads::FoldedText,
    };
    let values = KeyMap::read(node, reads, options.shards)?;
    Some(Box::new(List { reads, values, default: options.default_shard() }))
}

impl Algorithm for List {
    fn reads(&self) -> Reads {
        self.reads
    }

    fn place(&self, key: Key) -> Option<u32> {
        self.values.get(key).or(self.default)
    }

    fn places_between(&self, low: i128, high: i128) -> Option<Vec<u32>> {
        Some(self.values.between(low, high)?.into_iter().chain(self.default).collect())
    }

    fn places_used(&self) -> Option<Vec<u32>> {
        Some(self.values.iter(self.reads).map(|(_, shard)| shard).chain(self.default).collect())
    }

    fn extends(&self, earlier: &dyn Any) -> bool {
        earlier.downcast_ref::<Self>().is_some_and(|earlier| {
            (earlier.reads, earlier.default) == (self.reads, None)
                && earlier.values.iter(self.reads).all(|(key, shard)| self.place(key) == Some(shard))
        })
    }

    fn changes(&self, earlier: &dyn Any) -> Option<String> {
        let earlier = earlier.downcast_ref::<Self>()?;
        ((earlier.reads, earlier.default) == (self.reads, self.default))
            .then(|| self.values.changes(&earlier.values, self.reads, |key| earlier.place(key), |key| self.place(key)))
    }
}

impl fmt::Display for List {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let case = if self.reads == Reads::ExactText { " matching case" } else { "" };
        write!(formatter, "a list of {}{case}{}", counted(self.values.len(), "value"), others(self.default))
    }
}
