//! Counts what is held by key. A key takes memory only while something is held under it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

pub struct Tally<Key>(Arc<Mutex<HashMap<Key, u32>>>);

/// It counts until it is dropped.
pub struct Place<Key: Hash + Eq> {
    tally: Tally<Key>,
    key: Key,
}

impl<Key> Default for Tally<Key> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<Key: Hash + Eq + Clone> Tally<Key> {
    /// `most` is at least 1.
    pub fn take(&self, key: Key, most: u32) -> Option<Place<Key>> {
        let mut counts = self.0.lock();
        *Some(counts.entry(key.clone()).or_default()).filter(|count| **count < most)? += 1;
        Some(Place { tally: Self(self.0.clone()), key })
    }

    pub fn count(&self, key: &Key) -> u32 {
        self.0.lock().get(key).copied().unwrap_or(0)
    }
}

impl<Key: Hash + Eq> Drop for Place<Key> {
    fn drop(&mut self) {
        let mut counts = self.tally.0.lock();
        match counts.get_mut(&self.key) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(counts.remove(&self.key)),
        }
    }
}
