//! The table locks of all proxies' clients. They are rows of `_rhumb`.`table_locks` beside the named locks, and count
//! for as long as their owner's connection holds a named lock of its own.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Instant;

use parking_lot::Mutex;
use rhumb_planner::TableUse;

use super::{CHECK_INTERVAL, Cluster, Errands, Snapshot};
use crate::backend::Connection;
use crate::failure::Failure;

pub const TABLE: &str = "`_rhumb`.`table_locks`";
pub const OWNER_PREFIX: &str = "_rhumb.locker.";

#[derive(Debug, Clone)]
pub struct TableLock {
    pub owner: u64,
    pub database: String,
    pub of: TableUse,
    /// Before that, its owner waits for transactions that began earlier.
    pub is_held: bool,
    /// The number of the reading that first showed its owner to this proxy.
    pub since: u64,
}

impl TableLock {
    pub fn bars(&self, database: &str, other: &TableUse) -> bool {
        let is_same = self.of.table == other.table || self.of.table.is_empty() || other.table.is_empty();
        self.database == database && is_same && (self.of.writes || other.writes)
    }

    /// Those in force, and the owners of rows that no longer count.
    pub async fn read(connection: &mut Connection) -> Result<(Vec<Self>, Vec<u64>), Failure> {
        let sql = format!(
            "SELECT owner, database_name, table_name, is_write, is_held, IS_FREE_LOCK(CONCAT('{OWNER_PREFIX}', owner))
             FROM {TABLE} LIMIT {}",
            u64::MAX
        );
        let (mut locks, mut gone) = (Vec::new(), Vec::new());
        for row in connection.select(sql).await?.texts() {
            let (text, is_set) = (|at| row(at).unwrap_or_default().to_owned(), |at| row(at) == Some("1"));
            let (owner, of) = (text(0).parse().unwrap_or(0), TableUse { table: text(2), writes: is_set(3) });
            match is_set(5) {
                true => gone.push(owner),
                false => locks.push(Self { owner, database: text(1), of, is_held: is_set(4), since: 0 }),
            }
        }
        gone.dedup();
        Ok((locks, gone))
    }
}

#[derive(Default)]
pub struct Reading {
    pub number: u64,
    pub locks: Vec<TableLock>,
}

/// What this proxy last saw of them.
pub struct TableLocks {
    are_any: AtomicBool,
    last: Mutex<Arc<Reading>>,
    /// When the last reading began. Holding it keeps readings in order.
    began: tokio::sync::Mutex<Instant>,
    errands: Errands,
}

impl Default for TableLocks {
    fn default() -> Self {
        let (are_any, last) = Default::default();
        Self { are_any, last, began: Instant::now().into(), errands: Errands::new("read the table locks") }
    }
}

impl TableLocks {
    /// All that a statement pays while nobody locks tables.
    #[inline]
    pub fn are_any(&self) -> bool {
        self.are_any.load(Acquire)
    }

    pub fn last(&self) -> Arc<Reading> {
        self.last.lock().clone()
    }

    /// Shows all that happened before the call. Callers that wait together share one query.
    pub async fn read(&self, snapshot: &Snapshot) -> Arc<Reading> {
        let asked = Instant::now();
        let mut began = self.began.lock().await;
        let (last, now) = (self.last(), Instant::now());
        if *began > asked {
            return last;
        }
        // Locks end with their server, and outlast a mere failure to read them.
        let mut locks = match snapshot.lock_group().ok().filter(|group| group.ready_primary().is_some()) {
            Some(group) => {
                let read = self.errands.run(group, async |connection| TableLock::read(connection).await).await;
                read.map_or_else(|| last.locks.clone(), |(locks, _)| locks)
            }
            None => Vec::new(),
        };
        let number = last.number + 1;
        for lock in &mut locks {
            lock.since = last.locks.iter().find(|known| known.owner == lock.owner).map_or(number, |known| known.since);
        }
        let reading = Arc::new(Reading { number, locks });
        (*self.last.lock(), *began) = (reading.clone(), now);
        self.are_any.store(!reading.locks.is_empty(), Release);
        reading
    }
}

impl Cluster {
    /// Reads the locks as soon as another proxy says that it has taken one, and now and then to see them go.
    pub async fn follow_table_locks(self: Arc<Self>) {
        loop {
            let group = self.snapshot().lock_group().ok().cloned();
            let notice = async {
                match &group {
                    Some(group) => group.new_locks.notified().await,
                    None => std::future::pending().await,
                }
            };
            let _ = tokio::time::timeout(CHECK_INTERVAL, notice).await;
            self.table_locks.read(&self.snapshot()).await;
        }
    }
}
