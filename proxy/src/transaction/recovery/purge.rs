//! Which decisions may be deleted, without I/O.
//!
//! All branches are prepared before their decision commits. So a decision that has been read is no longer needed once
//! later scans of all its groups do not list it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::transaction::xid::Id;

/// A server may not have flushed a branch's commit yet, and would show it prepared again after a crash.
const QUIET_TIME: Duration = Duration::from_secs(15);
/// Decisions do not commit in the order of their ids, so reading starts over from time to time.
const PASS_TIME: Duration = Duration::from_secs(60);

/// For one deciding group.
#[derive(Default)]
pub struct Purge {
    /// With the time at which each was read.
    waiting: VecDeque<(Instant, Id)>,
    last_listed: HashMap<Id, Instant>,
    cursor: Id,
    pass_began: Option<Instant>,
}

impl Purge {
    /// The id after which to read on.
    pub fn cursor(&mut self, now: Instant) -> Id {
        if self.waiting.is_empty() || self.pass_began.is_none_or(|began| now - began > PASS_TIME) {
            (self.cursor, self.pass_began) = (Id::default(), Some(now));
        }
        self.cursor
    }

    /// A decision with a branch on a group that is not `scanned` is left to a proxy that knows that group.
    pub fn note_decisions(&mut self, page: Vec<(Id, String)>, scanned: &[&str], now: Instant) {
        for (id, branches) in page {
            self.cursor = id;
            if branches.split_terminator(',').all(|group| scanned.contains(&group)) {
                self.waiting.push_back((now, id));
            }
        }
    }

    /// Takes a scan of all groups that began at `began`, and returns the decisions to delete.
    pub fn note_scan(&mut self, listed: impl Iterator<Item = Id>, began: Instant) -> Vec<Id> {
        let is_old = |when: Instant| began.saturating_duration_since(when) >= QUIET_TIME;
        self.last_listed.retain(|_, when| !is_old(*when));
        self.last_listed.extend(listed.map(|id| (id, began)));
        let due = self.waiting.drain(..self.waiting.partition_point(|(read, _)| is_old(*read)));
        due.map(|(_, id)| id).filter(|id| !self.last_listed.contains_key(id)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn having_read(decisions: &[(u128, &str)]) -> (Purge, impl Fn(u64) -> Instant + use<>) {
        let (mut purge, start) = (Purge::default(), Instant::now());
        purge.note_decisions(
            decisions.iter().map(|&(id, groups)| (Id(id), groups.into())).collect(),
            &["a", "b"],
            start,
        );
        (purge, move |seconds| start + Duration::from_secs(seconds))
    }

    #[test]
    fn a_decision_outlives_its_last_branch_by_the_quiet_time() {
        let (mut purge, after) = having_read(&[(1, "b"), (2, "b"), (3, "")]);
        assert_eq!(purge.note_scan([Id(2)].into_iter(), after(14)), []);
        assert_eq!(purge.note_scan([].into_iter(), after(15)), [Id(1), Id(3)]);
        assert_eq!(purge.cursor(after(15)), Id(0), "what was kept is read again");
    }

    #[test]
    fn a_decision_for_an_unknown_group_is_kept() {
        let (mut purge, after) = having_read(&[(1, "b,c")]);
        assert_eq!(purge.note_scan([].into_iter(), after(99)), []);
    }
}
