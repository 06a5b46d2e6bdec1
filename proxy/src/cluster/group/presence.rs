//! Whether other proxies may be writing to a server. No I/O.
//!
//! Each proxy holds one of a few named locks there, which ends with its connection. A proxy trusts its own marks only
//! under a short lease, and acknowledges a write only while no other can hold such a lease.

use std::time::Duration;

use crate::cluster::marks::{Time, micros};

/// With more proxies than seats, those without one are no secret either, as nobody is alone.
const SEATS: usize = 8;
const LEASE: Time = micros(Duration::from_millis(400));
/// How long a proxy may go on writing after it was last seen seated, and so how long nobody else must be seen.
const GRACE: Time = micros(Duration::from_secs(2));
const NEW_TABLES: &str = "'_rhumb.new_tables'";

/// Lasts long enough for a roll call to see it, and for the tables to be read after that.
pub fn announcement() -> String {
    format!("DO GET_LOCK({NEW_TABLES}, 1), SLEEP(0.3), RELEASE_LOCK({NEW_TABLES})")
}

/// Takes a seat unless `is_seated`. Gives whether the connection has one, how many are taken, and whether a
/// proxy is announcing new tables.
pub fn roll_call(is_seated: bool) -> String {
    let each = |call: &str, rest: &str| {
        (0..SEATS).map(|seat| format!("{call}('_rhumb.proxy.{seat}'{rest}")).collect::<Vec<_>>()
    };
    let seating = if is_seated {
        "1".to_owned()
    } else {
        format!("CASE {} ELSE 0 END", each("WHEN GET_LOCK", ", 0) THEN 1").join(" "))
    };
    format!("SELECT {seating}, {SEATS} - {}, IS_USED_LOCK({NEW_TABLES})", each("IS_FREE_LOCK", ")").join(" - "))
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Presence {
    /// No other proxy acknowledges a write before this.
    pub alone_until: Time,
    /// The last time at which another may have.
    pub last_shared: Time,
    /// Between these, no other proxy takes itself to be alone.
    pub known_from: Time,
    pub known_until: Time,
    /// The start of an unbroken run of roll calls without another.
    unaccompanied_since: Option<Time>,
    last_asked: Time,
}

impl Presence {
    /// Takes a roll call that was sent at `asked` and answered `now`.
    pub fn note(&mut self, is_seated: bool, taken: usize, asked: Time, now: Time) {
        let is_unbroken = now < self.known_until;
        if is_seated || taken > 1 {
            self.known_from = if is_unbroken { self.known_from } else { now + LEASE };
            self.known_until = asked + GRACE;
        }
        // After a pause longer than the lease, another may have come, written and gone.
        let has_paused = now > std::mem::replace(&mut self.last_asked, asked) + LEASE;
        let since = self.unaccompanied_since.filter(|_| !has_paused).unwrap_or(now);
        self.unaccompanied_since = (is_seated && taken == 1).then_some(since);
        let is_alone = self.unaccompanied_since.is_some_and(|since| asked >= since + GRACE);
        if !is_alone || self.alone_until == 0 {
            self.last_shared = now;
        }
        self.alone_until = if is_alone { asked + LEASE } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two proxies take roll calls, lose their seats and pause, at random.
    #[test]
    fn nobody_is_alone_while_another_may_acknowledge_a_write_that_its_marks_miss() {
        let (mut random, mut lone_moments) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..200 {
            let (mut proxies, mut seated, mut paused_until) = ([Presence::default(); 2], [false; 2], [0; 2]);
            let mut last_write = [0; 2];
            for now in (1..600).map(|tick| tick * 50_000) {
                for own in 0..2 {
                    if random.u8(..100) == 0 {
                        paused_until[own] = now + random.u64(..8_000_000);
                        seated[own] &= random.bool();
                    }
                    if now >= paused_until[own] && random.bool() {
                        seated[own] = true;
                        proxies[own].note(true, 1 + usize::from(seated[1 - own]), now, now);
                    }
                    if (proxies[own].known_from..proxies[own].known_until).contains(&now) {
                        last_write[own] = now;
                    }
                }
                for own in (0..2).filter(|&own| now < proxies[own].alone_until) {
                    assert!(last_write[1 - own] <= proxies[own].last_shared, "at {now}: {proxies:?}");
                    lone_moments += 1;
                }
            }
        }
        assert!(lone_moments > 1000);
    }
}
