use std::fmt;

use super::java_hash;
use crate::algorithm::modulo::Modulo;
use crate::algorithm::{Algorithm, Kind, SHARDS};
use crate::{Key, Reads};

pub const KIND: Kind = Kind {
    name: "mycat_mod",
    about: "Mycat's PartitionByMod from 1.6.7.6: modulo for integers, and of Java's hash for other text.",
    fields: &[SHARDS],
    read: |options| Some(Box::new(Mod(options.places))),
};

#[derive(Debug, PartialEq)]
struct Mod(u32);

impl Algorithm for Mod {
    fn reads(&self) -> Reads {
        Reads::ExactText
    }

    fn place(&self, key: Key) -> Option<u32> {
        let Key::Text(text) = key else { return Modulo(self.0).place(key) };
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        let remainder = digits.chars().try_fold(0, |high, digit| Some((high * 10 + digit.to_digit(10)?) % self.0));
        let remainder = remainder.filter(|_| !digits.is_empty());
        Some(remainder.unwrap_or_else(|| java_hash(text.encode_utf16()).unsigned_abs() % self.0))
    }
}

impl fmt::Display for Mod {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(KIND.name)
    }
}
