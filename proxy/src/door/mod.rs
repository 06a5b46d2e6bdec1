//! Who gets in, how fast, and when all have to leave.

mod strikes;
mod tally;

use std::net::{IpAddr, Ipv6Addr};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use parking_lot::Mutex;
use rhumb_wire::SqlError;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use self::strikes::Strikes;
pub use self::tally::{Place, Tally};

/// With the longest pause, this is how many passwords an address can try on a user in a second.
const MOST_PAUSED: u32 = 256;
/// However small `max_clients` is, so many may log in from one address at once.
const FEWEST_ARRIVALS: u32 = 16;

/// Beyond `max_clients`, so that an admin can still get in to see why.
const SPARE_SEATS: u32 = 8;

#[derive(Default)]
pub struct Door {
    clients: Tally<()>,
    /// Those that have not logged in yet.
    arrivals: Tally<IpAddr>,
    paused: Tally<(IpAddr, u64)>,
    users: Tally<String>,
    strikes: Mutex<Strikes>,
    is_closing: AtomicBool,
    closing: Notify,
}

/// Counts a client for as long as it stays.
pub struct Seat {
    _client: Place<()>,
    arrival: Option<Place<IpAddr>>,
    /// Only an admin may keep it.
    pub is_spare: bool,
}

impl Seat {
    pub fn note_login(&mut self) {
        self.arrival = None;
    }
}

impl Door {
    /// An address that has no password cannot take all seats.
    pub fn seat(&self, address: IpAddr, max_clients: u32) -> Result<Seat, SqlError> {
        let is_spare = self.clients() >= max_clients;
        let client = self.clients.take((), max_clients.saturating_add(SPARE_SEATS)).ok_or_else(is_full)?;
        let arrival = self.arrivals.take(origin(address), FEWEST_ARRIVALS.max(max_clients / 2));
        let arrival = arrival.ok_or_else(|| crowded("too many from this address have yet to log in"))?;
        Ok(Seat { _client: client, arrival: Some(arrival), is_spare })
    }

    pub fn clients(&self) -> u32 {
        self.clients.count(&())
    }

    /// Gives the verdict of `judge` on a password. After a few wrong ones a pause comes first, also for a right one:
    /// otherwise the lack of a quick answer would tell as much as the answer.
    pub async fn try_password(
        &self,
        address: IpAddr,
        user: &str,
        judge: impl FnOnce() -> bool,
    ) -> Result<bool, SqlError> {
        let key = (origin(address), self.strikes.lock().number_of(user));
        let pause = self.strikes.lock().pause(key, Instant::now());
        if let Some(pause) = pause {
            let message = "Too many failed logins from this address; try again in a second";
            let _place = self.paused.take(key, MOST_PAUSED).ok_or_else(|| SqlError::new(1129, b"HY000", message))?;
            tokio::time::sleep(pause).await;
        }
        let is_right = judge();
        if is_right {
            self.strikes.lock().clear(key);
        } else if self.strikes.lock().add(key, Instant::now()) {
            // The name stays out of the log, as it may be a password typed in the wrong place.
            tracing::warn!("logins from {address} keep failing, and are slowed");
        }
        Ok(is_right)
    }

    pub fn count_user(&self, user: &str, max_connections: Option<u32>) -> Result<Place<String>, SqlError> {
        let most = max_connections.unwrap_or(u32::MAX);
        self.users.take(user.to_owned(), most).ok_or_else(|| {
            let message =
                format!("User '{user}' already has {most} connections; raise its max_connections in Rhumb's rules");
            SqlError::new(1226, b"42000", message)
        })
    }

    pub fn close(&self) {
        self.is_closing.store(true, Release);
        self.closing.notify_waiters();
    }

    #[inline]
    pub fn is_closing(&self) -> bool {
        self.is_closing.load(Acquire)
    }

    /// Once polled, it wakes its task at the closing. Polling takes a lock, so ask [`Door::is_closing`] from then on.
    pub fn closing(&self) -> Notified<'_> {
        self.closing.notified()
    }
}

fn crowded(mend: &str) -> SqlError {
    SqlError::new(1040, b"08004", format!("Too many connections; {mend}"))
}

pub fn is_full() -> SqlError {
    crowded("raise max_clients in Rhumb's rules")
}

/// One machine can choose among all addresses of its IPv6 network.
pub fn origin(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
