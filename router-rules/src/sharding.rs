//! Which shard each key has: an algorithm over some shards, and overrides.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::algorithm::Algorithm;
use crate::fault::counted;
use crate::key_map::{KeyMap, with_folded};
use crate::{Key, Part, Reads, ShardList};

/// It is cheap to clone. Equal ones give each key the same shard, and in one database they share their memory, so
/// comparing them is cheap too.
#[derive(Clone, PartialEq, Eq)]
pub struct Sharding {
    recipe: Arc<Recipe>,
    /// While an edit is being applied: the rule before it, whose keys are still the only ones that may be stored.
    stored_by: Option<Arc<Recipe>>,
}

struct Recipe {
    algorithm: Box<dyn Algorithm>,
    reads: Reads,
    /// The shard of each of the algorithm's places.
    targets: Vec<u32>,
    overrides: KeyMap,
    homes: Vec<u32>,
    /// How many shards the database has.
    shards: u32,
    /// How many physical tables each has.
    tables: u32,
    /// Its part of the rules file, which is what gets stored. Plain modulo needs none.
    source: Option<Source>,
}

pub(crate) struct Source {
    pub name: String,
    pub rule: serde_json::Value,
}

impl PartialEq for Recipe {
    fn eq(&self, other: &Self) -> bool {
        self.tables == other.tables && self.has_same_shards(other)
    }
}

impl Eq for Recipe {}

impl Recipe {
    fn has_same_shards(&self, other: &Self) -> bool {
        self.shards == other.shards && self.spreads_like(other) && self.overrides == other.overrides
    }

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
        (shards, tables): (u32, u32),
        source: Option<Source>,
    ) -> Self {
        let reads = algorithm.reads();
        let mut recipe = Recipe { algorithm, reads, targets, overrides, homes: Vec::new(), shards, tables, source };
        let places = recipe.algorithm.places_used().unwrap_or_else(|| (0..recipe.targets.len() as u32).collect());
        let homes: ShardList =
            recipe.shards_at(places).chain(recipe.overrides.iter(reads).map(|(_, shard)| shard)).collect();
        recipe.homes = homes.iter().collect();
        Self { recipe: Arc::new(recipe), stored_by: None }
    }

    /// Modulo over all shards.
    pub(crate) fn plain(shards: u32) -> Self {
        Self::new(
            Box::new(crate::algorithm::Modulo(shards)),
            (0..shards).collect(),
            KeyMap::default(),
            (shards, 1),
            None,
        )
    }

    pub(crate) fn source(&self) -> Option<&Source> {
        self.recipe.source.as_ref()
    }

    #[inline]
    pub fn reads(&self) -> Reads {
        self.recipe.reads
    }

    /// `None` for a key that has no shard.
    #[inline]
    pub fn shard(&self, key: Key) -> Option<u32> {
        self.recipe.shard(key)
    }

    /// How many physical tables each shard has.
    #[inline]
    pub fn tables(&self) -> u32 {
        self.recipe.tables
    }

    /// The key's shard, and its table there, which no override changes.
    #[inline]
    pub fn part(&self, key: Key) -> Option<Part> {
        let (Recipe { algorithm, reads, tables, .. }, shard) = (&*self.recipe, self.shard(key)?);
        let laps =
            if *tables > 1 { with_folded(key, *reads, |key| algorithm.laps(key))? } else { return Some(shard.into()) };
        Some(Part { shard, table: (laps % u128::from(*tables)) as u32 })
    }

    /// The physical tables that can hold rows, in rising order.
    pub fn parts(&self) -> impl Iterator<Item = Part> {
        self.homes().iter().flat_map(|&shard| Part::all_of(shard, self.tables()))
    }

    /// Whether its rows can be in more than one physical table.
    pub fn is_spread(&self) -> bool {
        self.homes().len() > 1 || self.tables() > 1
    }

    /// Whether each of this rule's physical tables finds all rows with its keys in one table of `other`.
    pub fn is_within(&self, other: &Self) -> bool {
        self == other || other.tables() == 1 && self.tables() > 1 && self.recipe.has_same_shards(&other.recipe)
    }

    /// Whether the key has just got its shard, and some proxy may not look for it there yet.
    #[inline]
    pub fn holds_back(&self, key: Key) -> bool {
        self.stored_by.as_ref().is_some_and(|earlier| earlier.shard(key).is_none())
    }

    /// The same, but holding back the keys that have no shard under `earlier`.
    pub(crate) fn holding_back(&self, earlier: &Self) -> Self {
        Self {
            recipe: self.recipe.clone(),
            stored_by: Some(earlier.stored_by.as_ref().unwrap_or(&earlier.recipe).clone()),
        }
    }

    /// The rule whose keys may be stored, if some are held back.
    pub(crate) fn stored_by(&self) -> Option<Self> {
        self.stored_by.clone().map(|recipe| Self { recipe, stored_by: None })
    }

    pub fn is_overridden(&self, key: Key) -> bool {
        with_folded(key, self.recipe.reads, |key| self.recipe.overrides.get(key).is_some())
    }

    /// The shards that can hold rows, in rising order.
    #[inline]
    pub fn homes(&self) -> &[u32] {
        &self.recipe.homes
    }

    /// The parts of all numbers or days from `low` to `high`, in any order and maybe repeated. `None` stands for
    /// all of [`Sharding::parts`].
    pub fn parts_between(&self, low: i128, high: i128) -> Option<Vec<Part>> {
        const ALWAYS_TRIED: u32 = 32;
        let Recipe { algorithm, overrides, shards, tables, .. } = &*self.recipe;
        if high.saturating_sub(low) < (shards * tables).max(ALWAYS_TRIED).into() {
            return Some((low..=high).filter_map(|key| self.part(Key::Number(key))).collect());
        }
        let shards = self.recipe.shards_at(algorithm.places_between(low, high)?).chain(overrides.between(low, high)?);
        Some(shards.flat_map(|shard| Part::all_of(shard, *tables)).collect())
    }

    /// Whether each key that has a shard under `earlier` has the same one here. It may miss that they do.
    pub fn extends(&self, earlier: &Self) -> bool {
        let (new, old) = (&*self.recipe, &*earlier.recipe);
        let is_kept = |&key: &Key| earlier.shard(key).is_none_or(|shard| self.shard(key) == Some(shard));
        new.tables == old.tables
            && (new.spreads_like(old) || new.targets.starts_with(&old.targets) && new.algorithm.extends(old.any()))
            && new.overrides.differences(&old.overrides, new.reads).iter().all(is_kept)
    }

    /// The keys whose shard differs from that under `earlier`, if only overrides tell the two apart.
    pub fn keys_moved_from<'a>(&'a self, earlier: &'a Self) -> Option<Vec<Key<'a>>> {
        let (new, old) = (&*self.recipe, &*earlier.recipe);
        let is_alike = new.tables == old.tables && new.spreads_like(old);
        let mut keys = is_alike.then(|| new.overrides.differences(&old.overrides, new.reads))?;
        keys.retain(|&key| self.shard(key) != earlier.shard(key));
        Some(keys)
    }

    /// How it differs from `earlier`, in words.
    pub fn changes_from(&self, earlier: &Self) -> String {
        let (new, old) = (&*self.recipe, &*earlier.recipe);
        let spread = match new.spreads_like(old) {
            true => Some(String::new()),
            false => new.algorithm.changes(old.any()).filter(|_| new.targets == old.targets),
        };
        let Some(spread) = spread.filter(|_| new.tables == old.tables) else {
            return format!("now {self}; was {earlier}");
        };
        let keys = new.overrides.changes(&old.overrides, new.reads, |key| earlier.shard(key), |key| self.shard(key));
        let opened = earlier.stored_by.as_ref().map_or("", |_| "store the keys that an unfinished apply holds back");
        [spread, keys, opened.to_owned()].into_iter().filter(|words| !words.is_empty()).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Sharding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Recipe { algorithm, targets, overrides, shards, tables, .. } = &*self.recipe;
        write!(formatter, "{algorithm}")?;
        if !targets.iter().copied().eq(0..*shards) {
            write!(formatter, " over shards {}", crate::shard_list::runs(targets))?;
        }
        if *tables > 1 {
            write!(formatter, ", in {tables} tables a shard")?;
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
