//! This proxy's transactions that span groups.

use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;

use crate::transaction::xid::Id;

#[derive(Debug, Clone, Default)]
pub struct Watched {
    /// By the group's name.
    pub connections: Vec<(String, u32)>,
    /// A statement is on its way.
    pub is_busy: bool,
    pub is_victim: bool,
    has_ended: bool,
}

#[derive(Default)]
pub struct Watchlist(DashMap<Id, Arc<Mutex<Watched>>, foldhash::fast::RandomState>);

impl Watchlist {
    pub(in crate::transaction) fn add(self: &Arc<Self>, id: Id) -> Watch {
        Watch { id, state: self.0.entry(id).or_default().clone(), list: self.clone() }
    }

    pub(super) fn busy(&self) -> Vec<(Id, Watched)> {
        let each = self.0.iter().map(|entry| (*entry.key(), entry.lock().clone()));
        each.filter(|(_, watched)| watched.is_busy).collect()
    }

    pub(super) fn has(&self, id: Id) -> bool {
        self.0.contains_key(&id)
    }

    /// Returns whether it was in time. A victim's connections are never used again, so they are safe to kill.
    pub(super) fn condemn(&self, id: Id) -> bool {
        self.0.get(&id).is_some_and(|entry| {
            let mut watched = entry.lock();
            watched.is_victim |= !watched.has_ended;
            watched.is_victim
        })
    }
}

/// A transaction's place on the list, until it is dropped.
pub struct Watch {
    pub id: Id,
    pub state: Arc<Mutex<Watched>>,
    list: Arc<Watchlist>,
}

impl Watch {
    /// Returns whether it had been chosen as a victim. After this it no longer can be.
    pub fn end(self) -> bool {
        let mut watched = self.state.lock();
        watched.has_ended = true;
        watched.is_victim
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.list.0.remove(&self.id);
    }
}
