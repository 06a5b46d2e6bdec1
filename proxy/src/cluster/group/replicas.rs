//! Which replica, if any, serves a read.

use std::pin::pin;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use rhumb_rules::{Balance, Consistency};

use super::{Group, Member};
use crate::cluster::marks::Time;

/// After this, the primary is quicker.
const CHECK_PATIENCE: Duration = Duration::from_millis(10);

/// What a read must see.
#[derive(Debug, Default)]
pub struct View {
    pub consistency: Consistency,
    /// No earlier than the read's arrival.
    pub began: Time,
    /// With `has_keys`: the only keys whose rows matter to it.
    pub keys: Vec<i128>,
    pub has_keys: bool,
}

impl View {
    #[inline]
    pub fn keys(&self) -> Option<&[i128]> {
        self.has_keys.then_some(&self.keys)
    }
}

pub enum Choice<'g> {
    Replica(&'g Member),
    Primary,
    /// Other proxies may have written, so a replica must pass a position check first.
    AfterCheck,
}

impl Group {
    #[inline]
    pub fn choose(&self, shards: &[u32], view: &View) -> Choice<'_> {
        if self.members.len() == 1 || self.is_held() {
            return Choice::Primary;
        }
        let own_writes = || self.marks.latest(shards, view.keys()).max(self.unmarked_until.get());
        let primary = self.primary();
        let is_alone =
            || view.began < primary.alone_until.get() && !self.proxy.outside_writers && self.is_writable.load(Acquire);
        let needed = match view.consistency {
            Consistency::Eventual => 0,
            Consistency::OwnWrites => own_writes(),
            Consistency::Fresh if is_alone() => own_writes().max(primary.last_shared.get()),
            Consistency::Fresh => return self.complete_beyond(view.began).map_or(Choice::AfterCheck, Choice::Replica),
        };
        self.complete_beyond(needed).map_or(Choice::Primary, Choice::Replica)
    }

    /// One check serves all who wait.
    pub async fn replica_after_check(&self, view: &View) -> Option<&Member> {
        let is_worth_waiting = || {
            self.ready_primary().is_some()
                && self.replicas().any(|replica| replica.takes_reads() && replica.is_prompt.load(Acquire))
        };
        let waiting = async {
            let mut has_asked = false;
            loop {
                let mut progress = pin!(self.positions.progress.notified());
                progress.as_mut().enable();
                match self.complete_beyond(view.began) {
                    None if is_worth_waiting() => {}
                    outcome => return outcome,
                }
                if !std::mem::replace(&mut has_asked, true) {
                    self.positions.demand.notify_one();
                }
                progress.await;
            }
        };
        tokio::time::timeout(CHECK_PATIENCE, waiting).await.ok()?
    }

    /// For a client that asked for a replica, however far behind.
    pub fn any_replica(&self) -> Option<&Member> {
        self.complete_beyond(0).or_else(|| self.balance(|_| true))
    }

    #[inline]
    fn complete_beyond(&self, time: Time) -> Option<&Member> {
        self.balance(|replica| replica.complete_until.get() > time)
    }

    #[inline]
    fn balance(&self, fits: impl Fn(&Member) -> bool + Copy) -> Option<&Member> {
        let mut fit = self.replicas().filter(move |replica| replica.takes_reads() && fits(replica));
        let count = fit.clone().count();
        if count < 2 {
            return fit.next();
        }
        // Starting anywhere breaks ties evenly.
        let rotated = || fit.clone().chain(fit.clone()).skip(fastrand::usize(..count)).take(count);
        match self.rules.balance {
            Balance::Random => rotated().next(),
            Balance::RoundRobin => fit.nth(self.turn.fetch_add(1, Relaxed) % count),
            Balance::Weighted => {
                let total: u32 = fit.clone().map(|replica| replica.weight).sum();
                let mut ticket = fastrand::u32(..total.max(1));
                fit.find(|replica| ticket.checked_sub(replica.weight).map(|rest| ticket = rest).is_none())
            }
            Balance::FewestInFlight => rotated().min_by_key(|replica| replica.backend.in_flight()),
            Balance::LowestResponseTime => {
                rotated().min_by_key(|replica| replica.response_time.get() * (1 + replica.backend.in_flight() as u64))
            }
        }
    }
}
