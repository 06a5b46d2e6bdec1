//! When this proxy last wrote to each shard and key. A read may use a replica that is complete beyond its marks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::{Duration, Instant};

use rhumb_rules::MAX_SHARDS;

/// Keys share slots, so nothing is ever evicted. A clash only sends a read to the primary for a moment.
const SLOT_BITS: u32 = 18;
/// A transaction that writes more keys marks whole shards.
const MOST_KEYS: usize = 4096;

/// Microseconds since the proxy started.
pub type Time = u64;

pub const fn micros(duration: Duration) -> Time {
    duration.as_micros() as Time
}

/// What some writes have changed.
#[derive(Debug, Default)]
pub struct Footprint {
    /// Each with whether rows may have changed there whose keys are not listed.
    shards: Vec<(u32, bool)>,
    keys: Vec<i128>,
}

impl Footprint {
    /// Without `keys`, any row of the shards may have changed.
    pub fn add(&mut self, shards: impl IntoIterator<Item = u32>, keys: Option<&[i128]>) {
        let keys = keys.filter(|keys| self.keys.len() + keys.len() <= MOST_KEYS);
        self.keys.extend(keys.unwrap_or_default());
        for shard in shards {
            match self.shards.binary_search_by_key(&shard, |(shard, _)| *shard) {
                Ok(index) => self.shards[index].1 |= keys.is_none(),
                Err(index) => self.shards.insert(index, (shard, keys.is_none())),
            }
        }
    }
}

#[derive(Default)]
struct ShardMarks {
    any: AtomicU64,
    unkeyed: AtomicU64,
}

pub struct Marks {
    started: Instant,
    /// By shard number, of all databases alike.
    shards: Box<[ShardMarks]>,
    keys: Box<[AtomicU64]>,
}

impl Default for Marks {
    fn default() -> Self {
        let shards = (0..MAX_SHARDS).map(|_| ShardMarks::default()).collect();
        Self { started: Instant::now(), shards, keys: (0..1 << SLOT_BITS).map(|_| AtomicU64::default()).collect() }
    }
}

impl Marks {
    #[inline]
    pub fn now(&self) -> Time {
        micros(self.started.elapsed())
    }

    /// Must come after the writes' outcome, and before the client hears of it.
    pub fn note(&self, footprint: &Footprint) {
        let now = self.now();
        for &(shard, is_unkeyed) in &footprint.shards {
            let marks = &self.shards[shard as usize];
            marks.any.fetch_max(now, AcqRel);
            marks.unkeyed.fetch_max(if is_unkeyed { now } else { 0 }, AcqRel);
        }
        for &key in &footprint.keys {
            self.slot(key).fetch_max(now, AcqRel);
        }
    }

    /// The last write that could affect a read of `shards`, or of only these `keys` there.
    #[inline]
    pub fn latest(&self, shards: &[u32], keys: Option<&[i128]>) -> Time {
        let of_shards = shards.iter().map(|&shard| &self.shards[shard as usize]);
        let of_shards = of_shards.map(|marks| if keys.is_some() { &marks.unkeyed } else { &marks.any });
        let of_keys = keys.unwrap_or_default().iter().map(|&key| self.slot(key));
        of_shards.chain(of_keys).map(|mark| mark.load(Acquire)).max().unwrap_or(0)
    }

    #[inline]
    fn slot(&self, key: i128) -> &AtomicU64 {
        &self.keys[((key as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOT_BITS)) as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks_after(shard: u32, keys: Option<&[i128]>) -> Marks {
        let (marks, mut footprint) =
            (Marks { started: Instant::now() - Duration::from_secs(1), ..Marks::default() }, Footprint::default());
        footprint.add([shard], keys);
        marks.note(&footprint);
        marks
    }

    #[test]
    fn a_keyed_write_leaves_its_neighbours_alone() {
        let marks = marks_after(7, Some(&[7]));
        assert!(marks.latest(&[7], Some(&[135, 7])) > 0 && marks.latest(&[6, 7], None) > 0);
        assert_eq!([marks.latest(&[7], Some(&[135])), marks.latest(&[8], None)], [0, 0]);
    }

    #[test]
    fn a_write_without_keys_or_with_too_many_marks_its_whole_shard() {
        assert!(marks_after(7, None).latest(&[7], Some(&[135])) > 0);
        assert!(marks_after(7, Some(&[7; MOST_KEYS + 1])).latest(&[7], Some(&[135])) > 0);
    }
}
