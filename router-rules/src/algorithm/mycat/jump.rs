use std::fmt;

use super::java_hash;
use crate::algorithm::{Algorithm, Kind, SHARDS};
use crate::{Key, Reads};

pub const KIND: Kind = Kind {
    name: "mycat_jump",
    about: "Mycat's PartitionByJumpConsistentHash: the jump hash of Java's hash of the key's text.",
    fields: &[SHARDS],
    read: |options| Some(Box::new(Jump(options.places))),
};

#[derive(Debug, PartialEq)]
struct Jump(u32);

impl Algorithm for Jump {
    fn reads(&self) -> Reads {
        Reads::ExactText
    }

    /// Lamping and Veach's jump consistent hash.
    fn place(&self, key: Key) -> Option<u32> {
        let mut state = i64::from(key.with_text(|text| java_hash(text.encode_utf16()))) as u64;
        let (mut place, mut next) = (0, 0);
        while next < self.0 {
            place = next;
            state = state.wrapping_mul(2_862_933_555_777_941_757).wrapping_add(1);
            next = (f64::from(place + 1) * (f64::from(1_u32 << 31) / ((state >> 33) + 1) as f64)) as u32;
        }
        Some(place)
    }
}

impl fmt::Display for Jump {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(KIND.name)
    }
}
