//! Which member of a group is its primary, from what the probes have seen. No I/O.

use std::time::Duration;

use crate::cluster::marks::{Time, micros};

/// Gives every proxy time to see that the old primary has stepped down, before any writes to the new one.
const SETTLING_TIME: Time = micros(Duration::from_millis(300));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    /// Not probed yet.
    Unknown,
    Down,
    /// A probe is overdue.
    Late,
    ReadOnly,
    Writable,
    /// Writable, with received transactions that it has not applied.
    CatchingUp,
}

impl Sight {
    pub fn answers(self) -> bool {
        matches!(self, Self::ReadOnly | Self::Writable | Self::CatchingUp)
    }
}

/// How the primary stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lead {
    Writable,
    /// No member is writable.
    ReadOnly,
    /// The same, and the primary does not answer.
    Down,
    Starting,
    /// This member is about to take over.
    Settling(usize),
    CatchingUp(usize),
    Contested(usize, usize),
    /// This one is writable but was not promoted: it may be an old primary that has restarted.
    Doubtful(usize),
}

#[derive(Debug)]
pub struct Roles {
    pub primary: usize,
    pub lead: Lead,
    /// When the primary was last writable.
    pub trouble_since: Time,
    pub sights: Vec<Sight>,
    /// It has been seen read-only since the primary took over.
    was_replica: Vec<bool>,
    /// It was the primary once, and has not been seen read-only since.
    is_deposed: Vec<bool>,
    has_had_primary: bool,
    settled_at: Time,
}

impl Roles {
    pub fn new(members: usize, now: Time) -> Self {
        let (sights, was_replica) = (vec![Sight::Unknown; members], vec![false; members]);
        Self {
            primary: 0,
            lead: Lead::Starting,
            trouble_since: now,
            sights,
            is_deposed: vec![false; members],
            was_replica,
            has_had_primary: false,
            settled_at: 0,
        }
    }

    pub fn note(&mut self, member: usize, sight: Sight, now: Time) {
        // A slow first answer must not pass for none.
        if (self.sights[member], sight) != (Sight::Unknown, Sight::Late) {
            self.sights[member] = sight;
        }
        self.was_replica[member] |= sight == Sight::ReadOnly;
        self.is_deposed[member] &= sight != Sight::ReadOnly;
        let before = self.lead;
        self.lead = self.judge();
        if let Lead::Settling(heir) = self.lead {
            if before != self.lead {
                self.settled_at = if before == Lead::Starting { now } else { now + SETTLING_TIME };
            }
            if now >= self.settled_at {
                self.is_deposed[self.primary] = self.has_had_primary && !self.sights[self.primary].answers();
                (self.primary, self.lead) = (heir, Lead::Writable);
                self.was_replica = self.sights.iter().map(|sight| *sight == Sight::ReadOnly).collect();
            }
        }
        self.has_had_primary |= self.lead == Lead::Writable;
        if before == Lead::Writable || before == Lead::Starting {
            self.trouble_since = now;
        }
    }

    pub fn is_in_office(&self, member: usize) -> bool {
        self.has_had_primary && member == self.primary
    }

    fn judge(&self) -> Lead {
        let is_writable = |&member: &usize| matches!(self.sights[member], Sight::Writable | Sight::CatchingUp);
        let (mut writable, primary) = ((0..self.sights.len()).filter(is_writable), self.sights[self.primary]);
        match (writable.next(), writable.next()) {
            _ if self.sights.contains(&Sight::Unknown) => Lead::Starting,
            (Some(first), Some(second)) => Lead::Contested(first, second),
            (Some(only), _) if self.sights[only] == Sight::CatchingUp => Lead::CatchingUp(only),
            (Some(only), _) if only == self.primary => Lead::Writable,
            (Some(only), _) if self.is_deposed[only] => Lead::Doubtful(only),
            (Some(only), _) if primary.answers() || self.was_replica[only] || !self.has_had_primary => {
                Lead::Settling(only)
            }
            (Some(only), _) => Lead::Doubtful(only),
            _ if primary == Sight::ReadOnly => Lead::ReadOnly,
            _ if primary == Sight::Late && matches!(self.lead, Lead::Writable | Lead::ReadOnly) => self.lead,
            _ => Lead::Down,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Sight::*;
    use super::*;

    /// Each step's sights are seen twice, a second apart.
    fn after(steps: &[[Sight; 2]]) -> (usize, Lead) {
        let mut roles = Roles::new(2, 0);
        for (second, sights) in (0..).zip(steps.iter().flat_map(|sights| [sights; 2])) {
            (0..2).for_each(|member| roles.note(member, sights[member], second * 1_000_000));
        }
        (roles.primary, roles.lead)
    }

    const USUAL: [Sight; 2] = [Writable, ReadOnly];

    #[test]
    fn a_promotion_is_followed_whatever_became_of_the_old_primary() {
        for old in [ReadOnly, Down, Late] {
            assert_eq!(after(&[USUAL, [old, ReadOnly], [old, Writable]]), (1, Lead::Writable));
        }
        assert_eq!(after(&[[Down, Writable]]), (1, Lead::Writable));
    }

    #[test]
    fn nobody_is_promoted_and_a_slow_primary_stays() {
        assert_eq!(after(&[USUAL, [Down, ReadOnly]]), (0, Lead::Down));
        assert_eq!(after(&[USUAL, [Late, ReadOnly]]), (0, Lead::Writable));
    }

    #[test]
    fn an_heir_must_first_apply_its_relay_log_and_settle() {
        assert_eq!(after(&[USUAL, [Down, CatchingUp]]), (0, Lead::CatchingUp(1)));
        let mut roles = Roles::new(2, 0);
        [(0, Writable), (1, ReadOnly), (0, Down), (1, Writable)]
            .into_iter()
            .for_each(|(member, sight)| roles.note(member, sight, 5));
        assert_eq!((roles.primary, roles.lead), (0, Lead::Settling(1)));
    }

    #[test]
    fn an_old_primary_that_restarts_is_never_guessed_at() {
        let restarted = [USUAL, [Down, Writable], [Writable, Writable]];
        assert_eq!(after(&restarted), (1, Lead::Contested(0, 1)));
        assert_eq!(after(&[&restarted[..], &[[Writable, Down]]].concat()), (1, Lead::Doubtful(0)));
        assert_eq!(after(&[&restarted[..], &[[Writable, ReadOnly]]].concat()), (1, Lead::Doubtful(0)));
        assert_eq!(after(&[&restarted[..], &[[ReadOnly, ReadOnly], USUAL]].concat()), (0, Lead::Writable));
        assert_eq!(after(&[[Writable, Late]]), (0, Lead::Starting));
    }
}
