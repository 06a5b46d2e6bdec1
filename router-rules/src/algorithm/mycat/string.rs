use std::fmt;

use super::java_hash;
use super::slots::{self, Slots};
use crate::algorithm::{Algorithm, Kind, Options, SHARDS};
use crate::fault::quoted;
use crate::read::{Field, Node, Shape};
use crate::{Key, Reads};

pub const KIND: Kind = Kind {
    name: "mycat_string",
    about: "Mycat's PartitionByString: Java's hash of a slice of the key's text picks a slot.",
    fields: &[Field::new("slice", Shape::Text, "Mycat's hashSlice. By default \"0:8\"."), slots::FIELD, SHARDS],
    read,
};

#[derive(Debug, PartialEq)]
struct Slice {
    /// Counted from the text's end if it is negative.
    start: i32,
    /// Excluded, and counted from the text's end unless it is positive.
    end: i32,
    slots: Slots,
}

fn read(options: &Options) -> Option<Box<dyn Algorithm>> {
    let (bounds, slots) = (options.section.optional("slice").map_or(Some((0, 8)), bounds), Slots::read(options));
    let (start, end) = bounds?;
    Some(Box::new(Slice { start, end, slots: slots? }))
}

fn bounds(node: Node) -> Option<(i32, i32)> {
    let text = node.text("0:8")?;
    let side = |text: &str| if text.trim().is_empty() { Some(0) } else { text.trim().parse().ok() };
    let bounds = match text.split_once(':') {
        Some((start, end)) => side(start).zip(side(end)),
        None => text.trim().parse().ok().map(|count| if count < 0 { (count, 0) } else { (0, count) }),
    };
    bounds.or_else(|| node.refuse(format!("{} is not a slice", quoted(text)), "Write it as \"0:8\" or \"-4:0\""))
}

impl Algorithm for Slice {
    fn reads(&self) -> Reads {
        Reads::ExactText
    }

    fn place(&self, key: Key) -> Option<u32> {
        let hash = key.with_text(|text| {
            let length = text.encode_utf16().count();
            let at = |bound: i32, is_from_end| match is_from_end {
                true => length.saturating_sub(bound.unsigned_abs() as usize),
                false => bound as usize,
            };
            java_hash(text.encode_utf16().take(at(self.end, self.end <= 0)).skip(at(self.start, self.start < 0)))
        });
        // Mycat's hash has 64 bits here, but only the lowest ten count.
        Some(self.slots.place(hash as u64))
    }
}

impl fmt::Display for Slice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, {}, slice {}:{}", KIND.name, self.slots, self.start, self.end)
    }
}
