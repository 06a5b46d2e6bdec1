//! Which shard each key has: an algorithm over some shards, and overrides.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::algorithm::Algorithm;
use crate::fault::counted;
use crate::key_map::{KeyMap, with_folded};
use crate::{Key, Reads, ShardList};

/// It is cheap to clone. Equal ones give each key the same shard, and in one database they share their memory, so
/// comparing them is cheap too.
#[derive(Clone, PartialEq, Eq)]
pub struct Sharding {
    parts: Arc<Parts>,
    /// While an edit is being applied: the rule before it, whose keys are still the only ones that may be stored.
    stored_by: Option<Arc<Parts>>,
}

struct Parts {
    algorithm: Box<dyn Algorithm>,
    reads: Reads,
    /// The shard of each of the algorithm's places.
    targets: Vec<u32>,
    overrides: KeyMap,
    homes: Vec<u32>,
    /// How many shards the database has.
    shards: u32,
    /// Its part of the rules file, which is what gets stored. Plain modulo needs none.
    source: Option<Source>,
}

pub(crate) struct Source {
    pub name: String,
    pub rule: serde_json::Value,
}

impl PartialEq for Parts {
    fn eq(&self, other: &Self) -> bool {
        self.shards == other.shards && self.spreads_like(other) && self.overrides == other.overrides
    }
}

impl Eq for Parts {}

impl Parts {
    fn spreads_like(&self, other: &Self) -> bool {
        self.targets == other.targets && self.algorithm.same(other.any())
    }

    #[inline]
    fn shard(&self, key: Key) -> Option<u32> {
        let placed = |key: Key| self.targets.get(self.algorithm.place(key)? as usize).copied();
        with_folded(key, self.reads, |key| self.overrides.get(key).or_else(|| placed(key)))
    }

    fn any(&self) -> &dyn Any {
        &*self.algorithm
    }

    fn shards_at(&self, places: Vec<u32>) -> impl Iterator<Item = u32> {
        places.into_iter().filter_map(|place| self.targets.get(place as usize).copied())
    }
}

impl Sharding {
    pub(crate) fn new(
        algorithm: Box<dyn Algorithm>,
        targets: Vec<u32>,
        overrides: KeyMap,
        shards: u32,
        source: Option<Source>,
    ) -> Self {
        let reads = algorithm.reads();
        let mut parts = Parts { algorithm, reads, targets, overrides, homes: Vec::new(), shards, source };
        let places = parts.algorithm.places_used().unwrap_or_else(|| (0..parts.targets.len() as u32).collect());
        let homes: ShardList =
            parts.shards_at(places).chain(parts.overrides.iter(reads).map(|(_, shard)| shard)).collect();
        parts.homes = homes.iter().collect();
        Self { parts: Arc::new(parts), stored_by: None }
    }

    /// Modulo over all shards.
    pub(crate) fn plain(shards: u32) -> Self {
        Self::new(Box::new(crate::algorithm::Modulo(shards)), (0..shards).collect(), KeyMap::default(), shards, None)
    }

    pub(crate) fn source(&self) -> Option<&Source> {
        self.parts.source.as_ref()
    }

    #[inline]
    pub fn reads(&self) -> Reads {
        self.parts.reads
    }

    /// `None` for a key that has no shard.
    #[inline]
    pub fn shard(&self, key: Key) -> Option<u32> {
        self.parts.shard(key)
    }

    /// Whether the key has just got its shard, and some proxy may not look for it there yet.
    #[inline]
    pub fn holds_back(&self, key: Key) -> bool {
        self.stored_by.as_ref().is_some_and(|earlier| earlier.shard(key).is_none())
    }

    /// The same, but holding back the keys that have no shard under `earlier`.
    pub(crate) fn holding_back(&self, earlier: &Self) -> Self {
        Self {
            parts: self.parts.clone(),
            stored_by: Some(earlier.stored_by.as_ref().unwrap_or(&earlier.parts).clone()),
        }
    }

    /// The rule whose keys may be stored, if some are held back.
    pub(crate) fn stored_by(&self) -> Option<Self> {
        self.stored_by.clone().map(|parts| Self { parts, stored_by: None })
    }

    pub fn is_overridden(&self, key: Key) -> bool {
        with_folded(key, self.parts.reads, |key| self.parts.overrides.get(key).is_some())
    }

    /// The shards that can hold rows, in rising order.
    #[inline]
    pub fn homes(&self) -> &[u32] {
        &self.parts.homes
    }

    /// The shards of all numbers or days from `low` to `high`, in any order and maybe repeated. `None` stands for
    /// all of [`Sharding::homes`].
    pub fn shards_between(&self, low: i128, high: i128) -> Option<Vec<u32>> {
        const ALWAYS_TRIED: u32 = 32;
        if high.saturating_sub(low) < self.parts.shards.max(ALWAYS_TRIED).into() {
            return Some((low..=high).filter_map(|key| self.shard(Key::Number(key))).collect());
        }
        let places = self.parts.algorithm.places_between(low, high)?;
        Some(self.parts.shards_at(places).chain(self.parts.overrides.between(low, high)?).collect())
    }

    /// Whether each key that has a shard under `earlier` has the same one here. It may miss that they do.
    pub fn extends(&self, earlier: &Self) -> bool {
        let (new, old) = (&*self.parts, &*earlier.parts);
        let is_kept = |&key: &Key| earlier.shard(key).is_none_or(|shard| self.shard(key) == Some(shard));
        (new.spreads_like(old) || new.targets.starts_with(&old.targets) && new.algorithm.extends(old.any()))
            && new.overrides.differences(&old.overrides, new.reads).iter().all(is_kept)
    }

    /// The keys whose shard differs from that under `earlier`, if only overrides tell the two apart.
    pub fn keys_moved_from<'a>(&'a self, earlier: &'a Self) -> Option<Vec<Key<'a>>> {
        let (new, old) = (&*self.parts, &*earlier.parts);
        let mut keys = new.spreads_like(old).then(|| new.overrides.differences(&old.overrides, new.reads))?;
        keys.retain(|&key| self.shard(key) != earlier.shard(key));
        Some(keys)
    }

    /// How it differs from `earlier`, in words.
    pub fn changes_from(&self, earlier: &Self) -> String {
        let (new, old) = (&*self.parts, &*earlier.parts);
        let spread = match new.spreads_like(old) {
            true => Some(String::new()),
            false => new.algorithm.changes(old.any()).filter(|_| new.targets == old.targets),
        };
        let Some(spread) = spread else { return format!("now {self}; was {earlier}") };
        let keys = new.overrides.changes(&old.overrides, new.reads, |key| earlier.shard(key), |key| self.shard(key));
        let opened = earlier.stored_by.as_ref().map_or("", |_| "store the keys that an unfinished apply holds back");
        [spread, keys, opened.to_owned()].into_iter().filter(|words| !words.is_empty()).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Sharding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Parts { algorithm, targets, overrides, shards, .. } = &*self.parts;
        write!(formatter, "{algorithm}")?;
        if !targets.iter().copied().eq(0..*shards) {
            write!(formatter, " over shards {}", crate::shard_list::runs(targets))?;
        }
        match overrides.len() {
            0 => Ok(()),
            count => write!(formatter, ", with {}", counted(count, "override")),
        }
    }
}

impl fmt::Debug for Sharding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Sharding({self})")
    }
}
