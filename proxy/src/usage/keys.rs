//! The keys that one thread meets most often, from a sample and in a fixed array.
//!
//! The keys that hash to a slot vote for its holder: its own add a vote and all others take one, and a holder without
//! votes gives way. A key with more than a thousandth of the statements therefore keeps its slot.

use std::hash::BuildHasher;

use foldhash::HashMap;
use rhumb_wire::ParameterValue;

const SLOTS: usize = 1024;
const ONE_IN: u32 = 8;
/// Fewer may well be chance.
const FEWEST_SAMPLES: u64 = 5;
const LONGEST_VALUE: usize = 64;
const MOST_LISTED: usize = 100;

#[derive(Debug, Clone)]
pub struct HotKey {
    pub database: String,
    /// Such as `orders.user_id`.
    pub column: String,
    pub value: String,
    pub shard: u32,
    /// Of late, and estimated.
    pub statements: u64,
}

/// Its buffers are used again by the next holder.
#[derive(Default, Clone)]
struct Slot {
    hash: u64,
    votes: u64,
    /// In the earlier period and in the running one.
    samples: [u64; 2],
    shard: u32,
    database: String,
    column: String,
    value: Vec<u8>,
}

pub struct Keys(Box<[Slot]>);

impl Default for Keys {
    fn default() -> Self {
        Self(vec![Slot::default(); SLOTS].into())
    }
}

impl Keys {
    /// At random, as a fixed stride could keep step with a client's loop.
    #[inline]
    pub fn takes_sample() -> bool {
        fastrand::u32(..).is_multiple_of(ONE_IN)
    }

    pub fn record(&mut self, database: &str, column: &str, value: ParameterValue, shard: u32) {
        let mut digits = itoa::Buffer::new();
        let value = match value {
            ParameterValue::Integer(number) => digits.format(number).as_bytes(),
            ParameterValue::Decimal(text) | ParameterValue::Text(text) => text,
            _ => return,
        };
        let hash = foldhash::quality::FixedState::default().hash_one((database, column, value));
        let slot = &mut self.0[hash as usize % SLOTS];
        if slot.hash == hash {
            slot.votes += 1;
            slot.samples[1] += 1;
        } else if slot.votes > 0 {
            slot.votes -= 1;
        } else {
            (slot.hash, slot.votes, slot.samples, slot.shard) = (hash, 1, [0, 1], shard);
            database.clone_into(&mut slot.database);
            column.clone_into(&mut slot.column);
            value[..value.len().min(LONGEST_VALUE)].clone_into(&mut slot.value);
        }
    }

    pub fn age(&mut self) {
        for slot in &mut self.0 {
            (slot.votes, slot.samples) = (slot.votes.min(slot.samples[1]), [slot.samples[1], 0]);
        }
    }

    pub fn add_to(&self, all: &mut HashMap<u64, HotKey>) {
        for Slot { hash, samples, shard, database, column, value, .. } in &self.0 {
            let samples: u64 = samples.iter().sum();
            if samples > 0 {
                let key = all.entry(*hash).or_insert_with(|| HotKey {
                    database: database.clone(),
                    column: column.clone(),
                    value: String::from_utf8_lossy(value).into_owned(),
                    shard: *shard,
                    statements: 0,
                });
                key.statements += samples * u64::from(ONE_IN);
            }
        }
    }
}

pub fn hottest(all: impl Iterator<Item = HotKey>) -> Vec<HotKey> {
    let mut hot: Vec<_> = all.filter(|key| key.statements >= FEWEST_SAMPLES * u64::from(ONE_IN)).collect();
    hot.sort_by_key(|key| std::cmp::Reverse(key.statements));
    hot.truncate(MOST_LISTED);
    hot
}
