use std::fmt;

use super::{Algorithm, Kind, SHARDS, TABLES};
use crate::{Key, Reads};

pub const KIND: Kind = Kind {
    name: "modulo",
    about: "abs(key) % the number of shards.",
    fields: &[SHARDS, TABLES],
    read: |options| Some(Box::new(Modulo(options.places))),
};

#[derive(Debug, PartialEq)]
pub struct Modulo(pub u32);

impl Algorithm for Modulo {
    fn reads(&self) -> Reads {
        Reads::Number
    }

    fn place(&self, key: Key) -> Option<u32> {
        let magnitude = key.number()?.unsigned_abs();
        // 128-bit division is a library call, and every integer column fits in 64 bits.
        Some(match u64::try_from(magnitude) {
            Ok(magnitude) => (magnitude % u64::from(self.0)) as u32,
            Err(_) => (magnitude % u128::from(self.0)) as u32,
        })
    }

    fn laps(&self, key: Key) -> Option<u128> {
        Some(key.number()?.unsigned_abs() / u128::from(self.0))
    }
}

impl fmt::Display for Modulo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(KIND.name)
    }
}
