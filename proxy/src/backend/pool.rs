//! One server's pools, behind the one lease type.

use std::convert::Infallible;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bb8::{ManageConnection, Pool, PooledConnection, QueueStrategy};
use rhumb_rules::ServerUrl;
use rhumb_wire::SqlError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::convoy::Convoys;
use super::dial::Endpoint;
use super::{Connection, Identity};
use crate::failure::Failure;

const IDLE_TIME: Duration = Duration::from_secs(300);
const HOLD_POLL: Duration = Duration::from_millis(10);
const KILL_DEADLINE: Duration = Duration::from_secs(3);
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
    /// Without found-rows, with it, for scratch work and for rehearsals.
    pools: [Pool<Slots>; 4],
    /// By purpose. bb8 lets a newcomer overtake those who wait; a semaphore does not.
    turns: [Arc<Semaphore>; 3],
    holds: Arc<()>,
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
            pools: [size, size, SCRATCH_CONNECTIONS, size].map(pool),
            turns: [size, SCRATCH_CONNECTIONS, size].map(|size| Arc::new(Semaphore::new(size as usize))),
            holds: Arc::default(),
            size,
            patience,
        }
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
        };
        let turn = match turns.clone().try_acquire_owned() {
            Ok(turn) => turn,
            Err(_) => Box::pin(self.await_turn(turns)).await?,
        };
        let mut slot = pool.get_owned().await.map_err(|_| self.busy())?;
        let connection = match slot.take().filter(|connection| connection.is_open()) {
            Some(connection) => connection,
            None => {
                Box::new(Box::pin(self.endpoint.dial(purpose == Purpose::Statements { found_rows: true })).await?.0)
            }
        };
        *slot = Some(connection);
        if self.is_held() {
            Box::pin(self.await_release()).await?;
        }
        Ok(Lease { slot, _turn: turn })
    }

    /// A connection outside the pools, for Rhumb's own tables. It takes no gap locks, and waits for no lock for long.
    pub async fn connect_apart(&self) -> Result<Connection, Failure> {
        let (mut connection, _) = self.endpoint.dial(false).await?;
        connection.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED").await?;
        let limits = "innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, sql_select_limit = 18446744073709551615";
        connection.run(format!("SET {limits}")).await.map(|_| connection)
    }

    /// Makes new leases wait until the result is dropped.
    pub fn hold(&self) -> impl Send + use<> {
        self.holds.clone()
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        Arc::strong_count(&self.holds) > 1
    }

    async fn await_release(&self) -> Result<(), Failure> {
        let deadline = Instant::now() + self.patience;
        while self.is_held() {
            if Instant::now() > deadline {
                return Err(Failure::server(format_args!("{} has yet to finish a commit; try again", self.endpoint)));
            }
            tokio::time::sleep(HOLD_POLL).await;
        }
        Ok(())
    }

    async fn await_turn(&self, turns: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, Failure> {
        let turn = tokio::time::timeout(self.patience, turns.clone().acquire_owned()).await;
        turn.ok().and_then(Result::ok).ok_or_else(|| self.busy())
    }

    fn busy(&self) -> Failure {
        let (endpoint, size, waited) = (&self.endpoint, self.size, self.patience.as_millis());
        let message = format!(
            "Rhumb: all connections to {endpoint} stayed busy for {waited} ms; end idle transactions, or raise pool_size from {size}"
        );
        SqlError::new(1040, b"08004", message).into()
    }
}

/// A connection on loan. It goes back to its pool only if it owes no reply and is in no transaction.
pub struct Lease {
    /// Full until the lease is dropped.
    slot: PooledConnection<'static, Slots>,
    _turn: OwnedSemaphorePermit,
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
        if self.is_idle() && !self.in_transaction() {
            self.rest();
        } else if let Some(connection) =
            self.slot.take().filter(|connection| connection.owed > 0 && !connection.has_failed)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(stop(connection));
        }
    }
}

/// A server notices that a connection has closed only when it next writes to it, so a query would run on.
async fn stop(connection: Box<Connection>) {
    let (endpoint, id) = (connection.endpoint.clone(), connection.id);
    drop(connection);
    if let Ok((mut other, _)) = endpoint.dial(false).await {
        let _ = tokio::time::timeout(KILL_DEADLINE, other.kill(id)).await;
    }
}
