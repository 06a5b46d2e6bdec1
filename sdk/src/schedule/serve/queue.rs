//! Which queued runs start, wait or are given up. It has no clock and no database.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use jiff::Timestamp;

use crate::schedule::Policy;
use crate::store::between;
use crate::{Missed, Overlap, RunState};

/// The most runs that one trigger may owe.
pub(super) const MOST_BEHIND: usize = 1000;

pub(super) struct Queued {
    pub(super) run: String,
    pub(super) trigger: String,
    pub(super) scheduled_at: Timestamp,
    pub(super) due_at: Timestamp,
    /// Somebody has asked for it and it is ready, so it waits only for earlier runs and for room.
    pub(super) is_forced: bool,
    /// No predecessor holds it back.
    pub(super) is_ready: bool,
}

pub(super) struct Situation<'a> {
    pub(super) policy: &'a Policy,
    pub(super) now: Timestamp,
    /// Runs that are due up to here may be claimed.
    pub(super) horizon: Timestamp,
    pub(super) is_paused: bool,
    /// The triggers that have an open run.
    pub(super) busy: &'a HashSet<String>,
    pub(super) room: usize,
}

#[derive(Default)]
pub(super) struct Decision<'a> {
    pub(super) start: Vec<&'a Queued>,
    /// By the state and the reason that they get.
    pub(super) give_up: Vec<(RunState, &'static str, &'a Queued)>,
    /// When the first run is due that only its time holds back.
    pub(super) next: Option<Timestamp>,
}

/// Rendezvous hashing: each trigger ranks the schedulers, so one that comes or goes moves only its own share.
pub(super) struct Preference {
    own: u64,
    /// Each one's id, and the hash of its name.
    present: Vec<(u64, u64)>,
}

/// `queue` is in the order of `due_at`.
pub(super) fn decide<'a>(queue: &'a [Queued], situation: &Situation, is_mine: impl Fn(&str) -> bool) -> Decision<'a> {
    let &Situation { policy, now, horizon, is_paused, busy, room } = situation;
    let is_owed = |run: &Queued| !run.is_forced && run.due_at <= now;
    let (mut decision, mut taken, mut owed) = (Decision::default(), HashSet::new(), HashMap::<_, usize>::new());
    queue.iter().filter(|run| is_owed(run)).for_each(|run| *owed.entry(&run.trigger).or_default() += 1);
    for run in queue.iter().filter(|run| run.is_forced || !is_paused) {
        let lateness = between(run.due_at, now);
        if let Some(newer) = owed.get_mut(&run.trigger).filter(|_| is_owed(run)) {
            *newer -= 1;
            // Waiting is what a successor is for.
            let is_late = policy.after.is_empty() && lateness > policy.missed_after;
            let verdict = match policy.missed {
                _ if *newer >= MOST_BEHIND => Some((RunState::Missed, "1,000 newer runs were waiting")),
                _ if !run.is_ready => {
                    (lateness > policy.wait).then_some((RunState::Missed, "its predecessors did not succeed in time"))
                }
                _ if policy.overlap == Overlap::Skip && busy.contains(&run.trigger) => {
                    Some((RunState::Skipped, "the run before it was still open"))
                }
                Missed::Skip if is_late => Some((RunState::Missed, "it could not start in time")),
                Missed::Once if is_late && *newer > 0 => {
                    Some((RunState::Missed, "a newer run was due before it could start"))
                }
                _ => None,
            };
            if let Some((state, reason)) = verdict {
                decision.give_up.push((state, reason, run));
                continue;
            }
        }
        let may_overlap = policy.overlap == Overlap::Allow;
        if !run.is_ready || !may_overlap && (busy.contains(&run.trigger) || !taken.insert(&run.trigger)) {
            continue;
        } else if run.due_at > horizon {
            decision.next.get_or_insert(run.due_at);
        // Under a cap, the preferred scheduler may never find room.
        } else if decision.start.len() < room && (lateness > policy.missed_after / 2 || is_mine(&run.trigger)) {
            decision.start.push(run);
        }
    }
    decision
}

impl Preference {
    pub(super) fn new(own: u64, name: &str, present: Vec<(u64, String)>) -> Self {
        let present = present.iter().map(|(id, name)| (*id, hashed(name))).chain([(own, hashed(name))]).collect();
        Self { own, present }
    }

    /// By names first, which outlast a restart. Ids settle it among schedulers of one name.
    pub(super) fn is_mine(&self, job: &str, trigger: &str) -> bool {
        let subject = hashed((job, trigger));
        let best = self.present.iter().max_by_key(|(id, name)| (hashed((subject, name)), hashed((subject, id))));
        best.is_some_and(|(id, _)| *id == self.own)
    }
}

/// The same in every process.
pub(super) fn hashed(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run is a trigger's letter and how many seconds late it is, with `!` if it is forced and `?` if not ready.
    /// Returns those that start, and after a `|` those that are given up.
    fn outcome(queue: &str, busy: &str, room: usize, adjust: impl Fn(&mut Policy)) -> String {
        let (now, mut policy) = (Timestamp::from_second(1_000_000).unwrap(), Policy::default());
        adjust(&mut policy);
        let queued = |run: &str| {
            let due_at = now - jiff::SignedDuration::from_secs(run[1..].trim_end_matches(['!', '?']).parse().unwrap());
            let (is_forced, is_ready) = (run.ends_with('!'), !run.ends_with('?'));
            Queued { run: run.into(), trigger: run[..1].into(), scheduled_at: due_at, due_at, is_forced, is_ready }
        };
        let (queue, busy) = (Vec::from_iter(queue.split(' ').map(queued)), busy.chars().map(String::from).collect());
        let situation =
            Situation { policy: &policy, now, horizon: now + super::super::LEAD, is_paused: false, busy: &busy, room };
        let Decision { start, give_up, .. } = decide(&queue, &situation, |trigger| trigger != "x");
        let given_up = give_up.iter().map(|(.., run)| run.run.as_str());
        Vec::from_iter(start.iter().map(|run| run.run.as_str()).chain(["|"]).chain(given_up)).join(" ")
    }

    #[test]
    fn the_policies_decide() {
        assert_eq!(outcome("a5 b5 a0 c-1 d-9", "b", 9, |_| ()), "a5 c-1 |");
        assert_eq!(outcome("a5 b5 c5", "", 2, |_| ()), "a5 b5 |");
        assert_eq!(outcome("x40 x0", "", 9, |policy| policy.overlap = Overlap::Allow), "x40 |");
        assert_eq!(outcome("a5 a1! a-1 b0", "a", 9, |policy| policy.overlap = Overlap::Skip), "b0 | a5");
        assert_eq!(outcome("b900! a200 a100 b50 a-1", "", 9, |_| ()), "b900! a100 | a200");
        assert_eq!(outcome("a200 a100 b50", "", 9, |policy| policy.missed = Missed::Skip), "b50 | a200 a100");
        assert_eq!(outcome("a200 a100", "", 9, |policy| policy.missed = Missed::All), "a200 |");
        let follows =
            |policy: &mut Policy| policy.after = vec![crate::Predecessor { job: "p".into(), within_ms: None }];
        assert_eq!(outcome("a90000? a500? a200 a100", "", 9, follows), "a200 | a90000?");
    }

    #[test]
    fn a_scheduler_that_comes_takes_its_share_and_moves_no_other() {
        let owners = |count: u64, first_id: u64| {
            let all: Vec<_> = (0..count).map(|number| (first_id + number, format!("host{number}"))).collect();
            let views: Vec<_> = all.iter().map(|(id, name)| Preference::new(*id, name, all.clone())).collect();
            let owner = |city: u32| views.iter().position(|view| view.is_mine("open", &city.to_string())).unwrap();
            (0..3000).map(owner).collect::<Vec<_>>()
        };
        let moved: Vec<_> = owners(3, 0).into_iter().zip(owners(4, 50)).filter(|(old, new)| old != new).collect();
        assert!((650..850).contains(&moved.len()) && moved.iter().all(|&(_, new)| new == 3), "{}", moved.len());
    }
}
