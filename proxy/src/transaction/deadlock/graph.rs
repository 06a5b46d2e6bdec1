//! Who waits for whom on all servers together, and who must give way. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use crate::transaction::xid::Id;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Party {
    /// A transaction that is not known to be on another group.
    Local {
        group: usize,
        connection: u32,
    },
    Spanning(Id),
}

#[derive(Debug, Default)]
pub struct Waits(BTreeMap<Party, Vec<Party>>);

impl Waits {
    pub fn add(&mut self, waiter: Party, holder: Party) {
        if waiter != holder {
            self.0.entry(waiter).or_default().push(holder);
        }
    }

    /// For one whose holder may not be known yet.
    pub fn note_waiting(&mut self, waiter: Party) {
        self.0.entry(waiter).or_default();
    }

    pub fn is_waiting(&self, id: Id) -> bool {
        self.0.contains_key(&Party::Spanning(id))
    }

    /// The youngest spanning transaction of each cycle. Every proxy that sees a cycle picks the same one.
    pub fn victims(&self) -> BTreeSet<Id> {
        let mut victims = BTreeSet::new();
        for &party in self.0.keys() {
            if let Party::Spanning(id) = party
                && self.returns_to(party, &victims)
            {
                victims.insert(id);
            }
        }
        victims
    }

    /// Whether the waits lead back to `start` through no one who is younger or gives way already.
    fn returns_to(&self, start: Party, victims: &BTreeSet<Id>) -> bool {
        let stays = |party: &&Party| **party <= start && !matches!(party, Party::Spanning(id) if victims.contains(id));
        let (mut pending, mut reached) = (vec![start], BTreeSet::new());
        while let Some(party) = pending.pop() {
            pending
                .extend(self.0.get(&party).into_iter().flatten().filter(stays).filter(|&&next| reached.insert(next)));
        }
        reached.contains(&start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Party 0 is on one group only.
    fn victims(edges: &[(u128, u128)]) -> Vec<u128> {
        let party = |id| if id == 0 { Party::Local { group: 0, connection: 1 } } else { Party::Spanning(Id(id)) };
        let mut waits = Waits::default();
        edges.iter().for_each(|&(waiter, holder)| waits.add(party(waiter), party(holder)));
        waits.victims().into_iter().map(|id| id.0).collect()
    }

    #[test]
    fn a_queue_is_no_deadlock() {
        assert!(victims(&[(3, 2), (2, 1), (3, 1), (1, 0), (1, 1)]).is_empty());
    }

    #[test]
    fn the_youngest_in_the_cycle_gives_way_and_not_one_behind_it() {
        assert_eq!(victims(&[(1, 2), (2, 0), (0, 1), (9, 1)]), [2]);
    }

    #[test]
    fn one_victim_serves_all_cycles_through_it() {
        assert_eq!(victims(&[(1, 2), (2, 1), (2, 3), (3, 2)]), [2]);
        assert_eq!(victims(&[(1, 2), (2, 1), (1, 3), (3, 1)]), [2, 3]);
    }
}
