//! Keys that are listed one by one with their shards: overrides, and the `list` algorithm's values.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::fault::{Problem, counted, quoted};
use crate::read::Node;
use crate::{Key, Reads, Shards};

/// A text that spells a 64-bit integer is kept as that integer, and any larger integer as its text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct KeyMap {
    /// In rising order, for ranges of keys.
    sorted: Vec<(i64, u32)>,
    numbers: HashMap<i64, u32>,
    texts: HashMap<Box<str>, u32>,
}

impl KeyMap {
    /// Reads a table that gives each shard its list of keys.
    pub fn read(node: Node, reads: Reads, shards: &Shards) -> Option<Self> {
        let mut map = Self::default();
        for entry in node.entries("{ 127 = [42, 43] }")? {
            let Some(shard) = entry.accept(shards.find(entry.name)) else { continue };
            for item in entry.items() {
                if let Some(key) = item.key(reads) {
                    item.accept(with_folded(key, reads, |key| map.insert(key, shard, reads)));
                }
            }
        }
        map.sorted = map.numbers.iter().map(|(&key, &shard)| (key, shard)).collect();
        map.sorted.sort_unstable();
        Some(map)
    }

    fn insert(&mut self, key: Key, shard: u32, reads: Reads) -> Result<(), Problem> {
        let earlier = match as_small_number(key) {
            Some(number) => self.numbers.insert(number, shard),
            None => self.texts.insert(key.with_text(|text| text.into()), shard),
        };
        let Some(earlier) = earlier.filter(|&earlier| earlier != shard) else { return Ok(()) };
        let fault = format!("the key {} is listed for shards {earlier} and {shard}", quoted(&reads.spell(key)));
        Err(Problem::new(
            fault,
            match reads {
                Reads::FoldedText => "Keep one; letter case and trailing spaces do not tell keys apart",
                _ => "Keep one",
            },
        ))
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<u32> {
        match as_small_number(key) {
            Some(number) => self.numbers.get(&number).copied(),
            None => key.with_text(|text| self.texts.get(text).copied()),
        }
    }

    pub fn len(&self) -> usize {
        self.numbers.len() + self.texts.len()
    }

    pub fn iter(&self, reads: Reads) -> impl Iterator<Item = (Key<'_>, u32)> {
        let numbers = self.sorted.iter().map(|&(number, shard)| (Key::Number(number.into()), shard));
        numbers.chain(self.texts.iter().filter_map(move |(text, &shard)| Some((reads.key(text)?, shard))))
    }

    /// The keys that this map and `earlier` do not list alike. The numbers come first, in rising order.
    pub fn differences<'a>(&'a self, earlier: &'a Self, reads: Reads) -> Vec<Key<'a>> {
        let listed = self.iter(reads).filter(|&(key, shard)| earlier.get(key) != Some(shard));
        let dropped = earlier.iter(reads).filter(|&(key, _)| self.get(key).is_none());
        let mut keys: Vec<_> = listed.chain(dropped).map(|(key, _)| key).collect();
        keys.sort_unstable();
        keys
    }

    /// The first differences in words, given where a key lived `before` and lives `after`.
    pub fn changes(
        &self,
        earlier: &Self,
        reads: Reads,
        before: impl Fn(Key) -> Option<u32>,
        after: impl Fn(Key) -> Option<u32>,
    ) -> String {
        const MOST_NAMED: usize = 5;
        let on = |shard: Option<u32>| shard.map_or("on no shard".to_owned(), |shard| format!("on shard {shard}"));
        let keys = self.differences(earlier, reads);
        let describe = |&key: &Key| format!("key {} {}, was {}", reads.spell(key), on(after(key)), on(before(key)));
        let rest = keys.get(MOST_NAMED..).filter(|rest| !rest.is_empty());
        let rest = rest.map(|rest| format!("and {}", counted(rest.len(), "more key")));
        keys.iter().take(MOST_NAMED).map(describe).chain(rest).collect::<Vec<_>>().join("; ")
    }

    /// The shards of the numbers from `low` to `high`. `None` if there are too many to be worth looking through.
    pub fn between(&self, low: i128, high: i128) -> Option<Vec<u32>> {
        const MOST_KEYS: usize = 4096;
        let from = &self.sorted[self.sorted.partition_point(|&(key, _)| i128::from(key) < low)..];
        let within = &from[..from.partition_point(|&(key, _)| i128::from(key) <= high)];
        let large = self.texts.iter().filter(|(text, _)| text.parse().is_ok_and(|key| (low..=high).contains(&key)));
        (within.len() + self.texts.len() <= MOST_KEYS)
            .then(|| within.iter().map(|&(_, shard)| shard).chain(large.map(|(_, &shard)| shard)).collect())
    }
}

#[inline]
fn as_small_number(key: Key) -> Option<i64> {
    match key {
        Key::Number(number) => number.try_into().ok(),
        Key::Text(text) => text.parse().ok().filter(|&number| itoa::Buffer::new().format(number) == text),
    }
}

/// Gives `read` the key as an algorithm that `reads` so takes it.
#[inline]
pub(crate) fn with_folded<T>(key: Key, reads: Reads, read: impl FnOnce(Key) -> T) -> T {
    let (Key::Text(text), Reads::FoldedText) = (key, reads) else { return read(key) };
    let mut text = Cow::from(text.trim_end_matches(' '));
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_mut().make_ascii_lowercase();
    }
    read(Key::Text(&text))
}
