use std::collections::BTreeMap;
use std::fmt;

use crate::algorithm::{Algorithm, Kind, Options, SHARDS};
use crate::read::{Field, Shape};
use crate::{Key, Reads};

const MOST_POINTS: u32 = 1 << 20;

pub const KIND: Kind = Kind {
    name: "mycat_murmur",
    about: "Mycat's PartitionByMurmurHash: a consistent-hash ring over the key's text.",
    fields: &[
        Field::new("seed", Shape::Number, "By default 0."),
        Field::new("points", Shape::Number, "Mycat's virtualBucketTimes. By default 160."),
        Field::new("weights", Shape::List(&Shape::Number), "By what each shard's points are multiplied. By default 1."),
        SHARDS,
    ],
    read,
};

#[derive(Debug, PartialEq)]
struct Ring {
    seed: i32,
    /// In rising order, each with its place.
    points: Vec<(i32, u32)>,
}

fn read(options: &Options) -> Option<Box<dyn Algorithm>> {
    let (section, places) = (options.section, options.places as usize);
    let seed = section.optional("seed").map_or(Some(0), |node| node.number(i32::MIN..=i32::MAX));
    let points = section.optional("points").map_or(Some(160), |node| node.number(1..=MOST_POINTS));
    let weights = section.optional("weights").map_or(Some(vec![1; places]), |node| node.numbers(1..=MOST_POINTS));
    let (seed, points, weights) = (seed?, points?, weights?);
    if weights.len() != places {
        return section.node.refuse(format!("`weights` does not have {places} numbers"), "Write one for each shard");
    } else if weights.iter().map(|&weight| u64::from(weight) * u64::from(points)).sum::<u64>() > MOST_POINTS.into() {
        return section.node.refuse(format!("the ring has over {MOST_POINTS} points"), "Lower `points` or `weights`");
    }
    let mut ring = BTreeMap::new();
    for (place, weight) in (0..).zip(weights) {
        // Each point's name extends the one before.
        let mut name = Murmur3::new(seed).with(&format!("SHARD-{place}"));
        for point in 0..weight * points {
            name = name.with("-NODE-").with(itoa::Buffer::new().format(point));
            ring.insert(name.finish(), place);
        }
    }
    Some(Box::new(Ring { seed, points: ring.into_iter().collect() }))
}

impl Algorithm for Ring {
    fn reads(&self) -> Reads {
        Reads::ExactText
    }

    fn place(&self, key: Key) -> Option<u32> {
        let hash = key.with_text(|text| Murmur3::new(self.seed).with(text).finish());
        let next = self.points.get(self.points.partition_point(|&(point, _)| point < hash));
        next.or(self.points.first()).map(|&(_, place)| place)
    }
}

impl fmt::Display for Ring {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, seed {}, {} points", KIND.name, self.seed, self.points.len())
    }
}

/// Murmur3 x86 32-bit over UTF-16LE. It can be continued, or the growing names would take quadratic time.
#[derive(Clone, Copy)]
struct Murmur3 {
    state: u32,
    /// The first half of an unfinished block.
    pending: Option<u16>,
    bytes: u32,
}

impl Murmur3 {
    fn new(seed: i32) -> Self {
        Self { state: seed as u32, pending: None, bytes: 0 }
    }

    fn with(mut self, text: &str) -> Self {
        for unit in text.encode_utf16() {
            self.bytes = self.bytes.wrapping_add(2);
            let Some(low) = self.pending.take() else {
                self.pending = Some(unit);
                continue;
            };
            let mixed = self.state ^ scramble(u32::from(unit) << 16 | u32::from(low));
            self.state = mixed.rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64);
        }
        self
    }

    fn finish(self) -> i32 {
        let hash = self.state ^ self.pending.map_or(0, |unit| scramble(unit.into())) ^ self.bytes;
        let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
        let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
        (hash ^ hash >> 16) as i32
    }
}

fn scramble(block: u32) -> u32 {
    block.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593)
}
