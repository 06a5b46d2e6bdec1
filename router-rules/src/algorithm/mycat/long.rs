use std::fmt;

use super::slots::{self, Slots};
use crate::algorithm::{Algorithm, Kind, Options, SHARDS};
use crate::read::{Field, Node, Shape};
use crate::{Key, Reads};

pub const KIND: Kind = Kind {
    name: "mycat_long",
    about: "Mycat's PartitionByLong: the low ten bits of a signed 64-bit key pick a slot.",
    fields: &[
        Field::required("xor_halves", Shape::Flag, "Whether the key's halves are XORed first, as from Mycat 1.6.7.4."),
        slots::FIELD,
        SHARDS,
    ],
    read,
};

#[derive(Debug, PartialEq)]
struct Long {
    xors_halves: bool,
    slots: Slots,
}

fn read(options: &Options) -> Option<Box<dyn Algorithm>> {
    let example = "xor_halves = true for rows stored by Mycat 1.6.7.4 or later, and else false";
    let (xors_halves, slots) =
        (options.section.required("xor_halves", example).and_then(Node::flag), Slots::read(options));
    Some(Box::new(Long { xors_halves: xors_halves?, slots: slots? }))
}

impl Algorithm for Long {
    fn reads(&self) -> Reads {
        Reads::Number
    }

    fn place(&self, key: Key) -> Option<u32> {
        let bits = i64::try_from(key.number()?).ok()? as u64;
        Some(self.slots.place(if self.xors_halves { bits ^ bits >> 32 } else { bits }))
    }
}

impl fmt::Display for Long {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, {}, xor_halves = {}", KIND.name, self.slots, self.xors_halves)
    }
}
