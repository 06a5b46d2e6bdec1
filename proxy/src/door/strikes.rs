//! Failed logins by address and user, in bounded memory.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use lru::LruCache;

const FREE_FAILURES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(125);
const MOST_DOUBLINGS: u32 = 3;
const REMEMBERED_FOR: Duration = Duration::from_secs(600);
const MOST_ADDRESSES: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
/// Of one address. Further names share one count, so that trying many neither escapes the pause nor evicts anything.
const MOST_USERS: usize = 16;

/// An address and a user's number.
type Key = (IpAddr, u64);

pub struct Strikes {
    addresses: LruCache<IpAddr, Vec<Count>, RandomState>,
    hasher: RandomState,
}

struct Count {
    /// `None` for all further users.
    user: Option<u64>,
    failures: u32,
    last: Instant,
}

impl Default for Strikes {
    fn default() -> Self {
        Self { addresses: LruCache::with_hasher(MOST_ADDRESSES, RandomState::new()), hasher: RandomState::new() }
    }
}

impl Strikes {
    /// Known and unknown names are treated alike, so that pauses do not tell which exist.
    pub fn number_of(&self, user: &str) -> u64 {
        self.hasher.hash_one(user)
    }

    pub fn pause(&mut self, (address, user): Key, now: Instant) -> Option<Duration> {
        let counts = self.addresses.get_mut(&address)?;
        counts.retain(|count| now.duration_since(count.last) < REMEMBERED_FOR);
        let excess = counts[position(counts, user)?].failures.checked_sub(FREE_FAILURES)?;
        Some(FIRST_PAUSE * (1 << excess.min(MOST_DOUBLINGS)))
    }

    /// Returns whether pauses begin with this failure.
    pub fn add(&mut self, (address, user): Key, now: Instant) -> bool {
        let counts = self.addresses.get_or_insert_mut(address, Vec::new);
        let at = position(counts, user).unwrap_or_else(|| {
            counts.push(Count { user: (counts.len() < MOST_USERS).then_some(user), failures: 0, last: now });
            counts.len() - 1
        });
        let count = &mut counts[at];
        (count.failures, count.last) = (count.failures.saturating_add(1), now);
        count.failures == FREE_FAILURES
    }

    /// The shared count stays, or one known password would wipe out the guesses at another.
    pub fn clear(&mut self, (address, user): Key) {
        if let Some(counts) = self.addresses.peek_mut(&address) {
            counts.retain(|count| count.user != Some(user));
        }
    }
}

fn position(counts: &[Count], user: u64) -> Option<usize> {
    [Some(user), None].into_iter().find_map(|wanted| counts.iter().position(|count| count.user == wanted))
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn key(address: u32, user: u64) -> Key {
        (Ipv4Addr::from_bits(address).into(), user)
    }

    #[test]
    fn pauses_grow_for_one_user_at_one_address_until_a_login_or_a_rest() {
        let (mut strikes, now) = (Strikes::default(), Instant::now());
        let pauses = [(); 8].map(|()| {
            strikes.add(key(1, 1), now);
            strikes.pause(key(1, 1), now).map_or(0, |pause| pause.as_millis())
        });
        assert_eq!(pauses, [0, 0, 125, 250, 500, 1000, 1000, 1000]);
        assert_eq!([key(1, 2), key(2, 1)].map(|other| strikes.pause(other, now)), [None, None]);
        strikes.clear(key(1, 2));
        assert!(strikes.pause(key(1, 1), now).is_some());
        strikes.clear(key(1, 1));
        assert_eq!(strikes.pause(key(1, 1), now), None);

        assert_eq!([(); 4].map(|()| strikes.add(key(1, 1), now)), [false, false, true, false]);
        assert_eq!(strikes.pause(key(1, 1), now + REMEMBERED_FOR), None);
    }

    #[test]
    fn many_names_and_addresses_take_bounded_memory() {
        let (mut strikes, now) = (Strikes::default(), Instant::now());
        (0..10_000).for_each(|user| _ = strikes.add(key(1, user), now));
        assert_eq!(strikes.addresses.peek(&key(1, 0).0).unwrap().len(), MOST_USERS + 1);
        strikes.clear(key(1, 20_000));
        assert!(strikes.pause(key(1, 20_000), now).is_some());
        assert_eq!(strikes.pause(key(2, 20_000), now), None);
        (0..10_000).for_each(|address| _ = strikes.add(key(address, 0), now));
        assert_eq!(strikes.addresses.len(), MOST_ADDRESSES.get());
    }
}
