use std::fmt;

use super::{Algorithm, Kind, SHARDS, TABLES};
use crate::{Key, Reads};

pub const KIND: Kind = Kind {
    name: "hash",
    about: "CRC32 of the key's text, without trailing spaces and with A-Z in lower case, % the number of shards.",
    fields: &[SHARDS, TABLES],
    read: |options| Some(Box::new(Hash(options.places))),
};

#[derive(Debug, PartialEq)]
struct Hash(u32);

impl Algorithm for Hash {
    fn reads(&self) -> Reads {
        Reads::FoldedText
    }

    fn place(&self, key: Key) -> Option<u32> {
        Some(checksum(key) % self.0)
    }

    fn laps(&self, key: Key) -> Option<u128> {
        Some((checksum(key) / self.0).into())
    }
}

fn checksum(key: Key) -> u32 {
    key.with_text(|text| crc32fast::hash(text.as_bytes()))
}

impl fmt::Display for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(KIND.name)
    }
}
