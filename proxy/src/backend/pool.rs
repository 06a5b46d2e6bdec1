//! One server's pools, behind the one lease type.

use std::convert::Infallible;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bb8::{ManageConnection, Pool, PooledConnection, QueueStrategy};
use rhumb_rules::ServerUrl;
use rhumb_wire::SqlError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::convoy::Convoys;
use super::endpoint::Endpoint;
use super::load::{Event, Load};
use super::threads::kill_from_outside;
use super::{Connection, Identity};
use crate::failure::Failure;

const IDLE_TIME: Duration = Duration::from_secs(300);
const RESOLVING_PATIENCE: Duration = Duration::from_millis(100);
const OWN_CONNECTIONS: u32 = 4;
const SCRATCH_CONNECTIONS: u32 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Statements {
        found_rows: bool,
    },
    /// Temporary tables. These connections are apart, so that a statement never waits for one that it holds itself.
    Scratch,
    /// The same for writes. They hold it while they wait for locks, so the holder of a lock must find one too.
    Rehearsal,
    /// Either, for a transaction that holds connections. Those who have the others may be waiting for these.
    ScratchInTransaction,
    /// A session holds it for as long as it holds a named lock, and runs its other statements meanwhile.
    NamedLocks,
    /// The same for as long as it has temporary tables.
    Temporary {
        found_rows: bool,
    },
    /// Rhumb's own short statements, such as for blocks of ids, which run outside any transaction.
    Own,
}

/// bb8 hands out slots, and the lessee dials when its slot is empty: bb8's own connect errors never reach a caller.
struct Slots;

impl ManageConnection for Slots {
    type Connection = Option<Box<Connection>>;
    type Error = Infallible;

    async fn connect(&self) -> Result<Self::Connection, Infallible> {
        Ok(None)
    }

    async fn is_valid(&self, _: &mut Self::Connection) -> Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, slot: &mut Self::Connection) -> bool {
        slot.is_none()
    }
}

pub struct Backend {
    pub convoys: Convoys,
    endpoint: Arc<Endpoint>,
    /// Without found-rows, with it, and for each other purpose.
    pools: [Pool<Slots>; 9],
    /// By purpose. bb8 lets a newcomer overtake those who wait; a semaphore does not.
    turns: [Arc<Semaphore>; 7],
    spanning_turns: Arc<Semaphore>,
    /// Each who waits for a turn holds a clone.
    waiters: Arc<()>,
    size: u32,
    patience: Duration,
}

impl Backend {
    pub fn new(url: ServerUrl, group: &str, size: u32, patience: Duration) -> Self {
        let pool = |size| {
            let builder = Pool::builder().max_size(size).test_on_check_out(false).queue_strategy(QueueStrategy::Lifo);
            builder.max_lifetime(None).idle_timeout(IDLE_TIME).build_unchecked(Slots)
        };
        Self {
            convoys: Convoys::default(),
            endpoint: Arc::new(Endpoint::new(url, group.to_owned())),
            pools: [size, size, SCRATCH_CONNECTIONS, size, size, OWN_CONNECTIONS, size, size, size].map(pool),
            turns: [size, SCRATCH_CONNECTIONS, size, size, OWN_CONNECTIONS, size, size]
                .map(|size| Arc::new(Semaphore::new(size as usize))),
            spanning_turns: Arc::new(Semaphore::new((size - size / 4) as usize)),
            waiters: Arc::default(),
            size,
            patience,
        }
    }

    /// Takes over from a backend for the same server, so that the connections which that one has lent out stay valid.
    pub fn succeeding(self, earlier: Option<&Self>) -> Self {
        Self { endpoint: earlier.map_or(self.endpoint, |earlier| earlier.endpoint.clone()), ..self }
    }

    pub fn url(&self) -> &ServerUrl {
        &self.endpoint.url
    }

    pub async fn identity(&self) -> Result<Identity, Failure> {
        Ok(self.endpoint.dial(false).await?.1)
    }

    #[inline]
    pub async fn lease(&self, purpose: Purpose) -> Result<Lease, Failure> {
        let (pool, turns) = match purpose {
            Purpose::Statements { found_rows } => (&self.pools[usize::from(found_rows)], &self.turns[0]),
            Purpose::Scratch => (&self.pools[2], &self.turns[1]),
            Purpose::Rehearsal => (&self.pools[3], &self.turns[2]),
            Purpose::NamedLocks => (&self.pools[4], &self.turns[3]),
            Purpose::Own => (&self.pools[5], &self.turns[4]),
            Purpose::Temporary { found_rows } => (&self.pools[6 + usize::from(found_rows)], &self.turns[5]),
            Purpose::ScratchInTransaction => (&self.pools[8], &self.turns[6]),
        };
        let turn = match turns.clone().try_acquire_owned() {
            Ok(turn) => turn,
            Err(_) => Box::pin(self.await_turn(turns)).await?,
        };
        let mut slot = pool.get_owned().await.map_err(|_| self.busy())?;
        let connection = match slot.take().filter(|connection| connection.is_open()) {
            Some(connection) => connection,
            None => {
                let found_rows = matches!(
                    purpose,
                    Purpose::Statements { found_rows: true } | Purpose::Temporary { found_rows: true }
                );
                Box::new(Box::pin(self.endpoint.dial(found_rows)).await?.0)
            }
        };
        *slot = Some(connection);
        Ok(Lease { slot, _turn: turn, spanning_turn: None })
    }

    /// A connection outside the pools, for Rhumb's own tables. It takes no gap locks, and waits for no lock for long.
    pub async fn connect_apart(&self) -> Result<Connection, Failure> {
        let (mut connection, _) = self.endpoint.dial(false).await?;
        connection.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED").await?;
        let limits = "innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, sql_select_limit = 18446744073709551615";
        connection.run(format!("SET {limits}")).await.map(|_| connection)
    }

    /// A connection for the probes.
    pub async fn locate(&self) -> Result<Connection, Failure> {
        self.endpoint.locate().await
    }

    /// Whether its name no longer has the address in use.
    pub async fn has_other_address(&self) -> bool {
        // A slow name server must not make the probes late.
        let resolved = tokio::time::timeout(RESOLVING_PATIENCE, self.endpoint.resolve()).await;
        matches!(resolved, Ok(Ok(addresses)) if addresses.first().copied() != self.endpoint.address())
    }

    /// Whether `connection` goes to the server that this is now.
    #[inline]
    pub fn serves(&self, connection: &Connection) -> bool {
        Arc::ptr_eq(&self.endpoint, &connection.endpoint) && connection.epoch == self.endpoint.epoch()
    }

    /// Fails all of its statements, now and until a probe gets through. Returns the cause, for the log.
    pub fn open_breaker(&self, silence: Duration) -> String {
        self.endpoint.is_hung.store(true, Relaxed);
        self.cut_connections();
        format!("{} has not answered for {} ms", self.endpoint, silence.as_millis())
    }

    pub fn is_hung(&self) -> bool {
        self.endpoint.is_hung.load(Relaxed)
    }

    pub fn cut_connections(&self) {
        self.endpoint.cut_connections();
    }

    pub fn in_flight(&self) -> usize {
        self.size as usize - self.turns[0].available_permits()
    }

    pub fn has_room(&self) -> bool {
        self.turns[0].available_permits() > 0
    }

    /// The open connections for statements that nobody is using.
    pub fn idle(&self) -> usize {
        self.pools[..2].iter().map(|pool| pool.state().idle_connections as usize).sum()
    }

    pub fn waiting(&self) -> usize {
        Arc::strong_count(&self.waiters) - 1
    }

    #[inline]
    pub fn load(&self) -> &Load {
        &self.endpoint.load
    }

    #[inline]
    pub fn is_drained(&self) -> bool {
        self.endpoint.is_drained.load(Relaxed)
    }

    pub fn set_drained(&self, is_drained: bool) {
        self.endpoint.is_drained.store(is_drained, Relaxed);
    }

    /// The right to hold one of its connections while waiting for another server. Only part of the pool may, so that
    /// a sick server cannot take the connections of a healthy one.
    pub async fn spanning_turn(&self) -> Result<OwnedSemaphorePermit, Failure> {
        match self.spanning_turns.clone().try_acquire_owned() {
            Ok(turn) => Ok(turn),
            Err(_) => self.await_turn(&self.spanning_turns).await,
        }
    }

    async fn await_turn(&self, turns: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Failure> {
        let _waiting = self.waiters.clone();
        let turn = tokio::time::timeout(self.patience, turns.clone().acquire_owned()).await;
        turn.ok().and_then(Result::ok).ok_or_else(|| self.busy())
    }

    fn busy(&self) -> Failure {
        self.load().note(&[Event::PoolTimeout]);
        let (endpoint, size, waited) = (&self.endpoint, self.size, self.patience.as_millis());
        let message = format!(
            "Rhumb: all connections to {endpoint} stayed busy for {waited} ms; end idle transactions, release locks and temporary tables, or raise pool_size from {size}"
        );
        SqlError::new(1040, b"08004", message).into()
    }
}

/// A connection on loan. It goes back to its pool only if it owes no reply and is in no transaction.
pub struct Lease {
    /// Full until the lease is dropped.
    slot: PooledConnection<'static, Slots>,
    _turn: OwnedSemaphorePermit,
    pub spanning_turn: Option<OwnedSemaphorePermit>,
}

impl Lease {
    /// Counts a client's statement for its server.
    #[inline]
    pub fn note_statement(&self, is_write: bool) {
        self.endpoint.load.note(&[if is_write { Event::Write } else { Event::Read }]);
    }
}

impl Deref for Lease {
    type Target = Connection;

    #[inline]
    fn deref(&self) -> &Connection {
        self.slot.as_deref().expect("a lease's slot is full")
    }
}

impl DerefMut for Lease {
    #[inline]
    fn deref_mut(&mut self) -> &mut Connection {
        self.slot.as_deref_mut().expect("a lease's slot is full")
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        self.clear_limits();
        if self.is_idle() && !self.in_transaction() && !self.is_spent && !self.is_private {
            self.rest();
        } else if let Some(connection) = self.slot.take().filter(|connection| {
            connection.owed > 0 && !connection.has_failed && connection.epoch == connection.endpoint.epoch()
        }) && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            // A server notices that a connection has closed only when it next writes to it, so a query would run on.
            runtime.spawn(kill_from_outside(connection.endpoint.clone(), "CONNECTION", connection.id));
        }
    }
}
