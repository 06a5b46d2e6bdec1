//! From a key to its place among a rule's shards. A new algorithm is one file, and one entry in [`KINDS`].
//!
//! An algorithm's name, options and results are part of the stored layout, and never change.

mod date;
mod day_of_month;
mod hash;
mod list;
mod modulo;
mod mycat;
mod ranges;

use std::any::Any;
use std::fmt;

pub(crate) use self::modulo::Modulo;
use crate::read::{Field, Section, Shape};
use crate::{Key, Reads, Shards};

/// The first is the default.
pub(crate) const KINDS: &[Kind] = &[
    modulo::KIND,
    hash::KIND,
    ranges::KIND,
    list::KIND,
    date::KIND,
    day_of_month::KIND,
    mycat::modulo::KIND,
    mycat::long::KIND,
    mycat::string::KIND,
    mycat::murmur::KIND,
    mycat::jump::KIND,
];

pub(crate) const SHARDS: Field =
    Field::new("shards", Shape::Text, "The shards to spread over, in order, such as \"0-63\". By default, all.");
/// For algorithms that have [`Algorithm::laps`].
pub(crate) const TABLES: Field =
    Field::new("tables", Shape::Number, "How many physical tables each shard has for the rows. By default, 1.");
const DEFAULT: Field = Field::new("default", Shape::Shard, "The shard of all other keys. By default they have none.");

/// An algorithm as the rules file names it.
pub(crate) struct Kind {
    pub name: &'static str,
    pub about: &'static str,
    pub fields: &'static [Field],
    pub read: fn(&Options) -> Option<Box<dyn Algorithm>>,
}

/// What an algorithm is made from.
pub(crate) struct Options<'a> {
    pub section: &'a Section<'a>,
    pub shards: &'a Shards,
    /// How many places there are, at least 1. Unless the rule lists its `shards`, a place is a shard's number.
    pub places: u32,
}

impl Options<'_> {
    fn default_shard(&self) -> Option<u32> {
        self.section.optional(DEFAULT.name)?.shard(self.shards)
    }
}

/// It displays as `plan` names it.
pub(crate) trait Algorithm: Same + fmt::Debug + fmt::Display + Send + Sync {
    fn reads(&self) -> Reads;

    /// `None` for a key that has no shard.
    fn place(&self, key: Key) -> Option<u32>;

    /// How often counting up to the key has gone round all places. That picks one of a shard's tables.
    fn laps(&self, _key: Key) -> Option<u128> {
        None
    }

    /// The places of all numbers or days from `low` to `high`, if they can be told without trying each.
    fn places_between(&self, _low: i128, _high: i128) -> Option<Vec<u32>> {
        None
    }

    /// The places that some key has, unless all have one.
    fn places_used(&self) -> Option<Vec<u32>> {
        None
    }

    /// Whether each key that has a place under `earlier` has the same one here. It may miss that they do.
    fn extends(&self, _earlier: &dyn Any) -> bool {
        false
    }

    /// What it does that `earlier` did not, in words.
    fn changes(&self, _earlier: &dyn Any) -> Option<String> {
        None
    }
}

/// Equality behind `dyn`.
pub(crate) trait Same: Any {
    fn same(&self, other: &dyn Any) -> bool;
}

impl<T: Any + PartialEq> Same for T {
    fn same(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

/// `, others on shard 3`, or nothing.
fn others(default: Option<u32>) -> String {
    default.map(|shard| format!(", others on shard {shard}")).unwrap_or_default()
}
