//! The rules, catalogs and servers in force, and how they are kept current.

mod catalog;
mod edits;
mod errands;
mod group;
mod marks;
mod notices;
mod plans;
mod profile;
mod programs;
mod snapshot;
pub mod table_locks;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use edits::{Edits, SETTLING};
pub use errands::Errands;
pub use group::{Choice, Group, Member, View};
pub use marks::{Footprint, Marks};
use miette::miette;
use parking_lot::Mutex;
pub use plans::Planned;
pub use profile::Profile;
pub use snapshot::{Account, Snapshot};

use crate::control::followers;
use crate::tls::{self, Acceptor};

const CHECK_INTERVAL: Duration = Duration::from_secs(2);

pub struct Cluster {
    pub table_locks: table_locks::TableLocks,
    pub acceptor: Acceptor,
    pub rules_path: PathBuf,
    /// Why the last reload failed, if it did.
    fault: Mutex<Option<String>>,
    current: Mutex<Arc<Snapshot>>,
    generation: AtomicU64,
    /// When the last finished refresh began, and the file as last read. Holding it keeps refreshes in order.
    refreshed: tokio::sync::Mutex<(Instant, Edits)>,
}

impl Cluster {
    pub async fn open(path: &Path) -> miette::Result<Self> {
        let (file, rules) = Edits::open(path)?;
        let acceptor = Acceptor::default();
        tls::check(&rules).and_then(|()| acceptor.follow(rules.proxy.certificate.as_ref()))?;
        let snapshot = Snapshot::load(rules, None).await?;
        let table_locks = table_locks::TableLocks::default();
        table_locks.read(&snapshot).await;
        let (generation, current) = (snapshot.generation.into(), Mutex::new(Arc::new(snapshot)));
        let (rules_path, fault, refreshed) = (path.to_owned(), Mutex::default(), (Instant::now(), file).into());
        Ok(Self { table_locks, acceptor, rules_path, fault, current, generation, refreshed })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.current.lock().clone()
    }

    /// Replaces `held` if it is out of date. While it is not, this takes no lock.
    #[inline]
    pub fn renew(&self, held: &mut Arc<Snapshot>) -> bool {
        let is_stale = held.generation != self.generation.load(Ordering::Acquire);
        if is_stale {
            *held = self.snapshot();
        }
        is_stale
    }

    /// Makes the snapshot show all that happened before the call. Callers that wait together share one reading.
    pub async fn refresh(&self) -> miette::Result<()> {
        self.reload(false).await
    }

    pub fn reload_fault(&self) -> Option<String> {
        self.fault.lock().clone()
    }

    /// Reloads, and logs a fault that is new or was asked for. `is_told` says that SIGHUP or an admin's order has come.
    pub async fn reload_aloud(&self, is_told: bool) -> Result<(), String> {
        let fault = self.reload(is_told).await.err().map(|fault| fault.to_string());
        let last = std::mem::replace(&mut *self.fault.lock(), fault.clone());
        if let Some(fault) = fault.as_ref().filter(|_| is_told || fault != last) {
            tracing::warn!("{fault}");
        }
        fault.map_or(Ok(()), Err)
    }

    async fn reload(&self, is_told: bool) -> miette::Result<()> {
        let asked = Instant::now();
        let (refreshed, file) = &mut *self.refreshed.lock().await;
        if *refreshed > asked && !is_told {
            return Ok(());
        }
        let (began, old) = (Instant::now(), self.snapshot());
        let reloaded = async {
            let Some(mut rules) = file.read(&old.rules, is_told)? else { return Ok(None) };
            // These need a restart, and must not be shown as in force before it.
            let (new, kept) = (&mut rules.proxy, &old.rules.proxy);
            (new.listen, new.admin, new.threads, new.logging.format) =
                (kept.listen, kept.admin, kept.threads, kept.logging.format);
            if !tls::names_same_files(&rules, &old.rules) {
                tls::check(&rules)?;
            }
            let snapshot = if rules == old.rules { None } else { Some(Snapshot::load(rules, Some(&old)).await?) };
            file.note_in_force();
            Ok(snapshot)
        };
        let reloaded: miette::Result<_> = reloaded.await;
        // It needs no server, so it comes before what could fail for the lack of one.
        let in_force = if let Ok(Some(snapshot)) = &reloaded { &snapshot.rules } else { &old.rules };
        let renewed = self.acceptor.follow(in_force.proxy.certificate.as_ref());
        let (snapshot, outcome) = match reloaded {
            Ok(Some(snapshot)) => {
                tracing::info!("the edited rules are in force");
                (snapshot, Ok(()))
            }
            unused => {
                let outcome = unused.map(drop).map_err(|fault| miette!("the old rules stay in force: {fault}"));
                (Snapshot::reload_tables(&old).await?, outcome)
            }
        };
        if !snapshot.is_same_as(&old) {
            let generation = snapshot.generation;
            let dropped =
                old.groups.iter().filter(|group| !snapshot.groups.iter().any(|kept| Arc::ptr_eq(kept, group)));
            dropped.for_each(|group| group.retire());
            *self.current.lock() = Arc::new(snapshot);
            self.generation.store(generation, Ordering::Release);
        }
        *refreshed = began;
        outcome.and(renewed.map_err(|fault| miette!("the old certificate stays in force: {fault}")))
    }

    /// Lets `apply` know the layout in force. It looks on every group, so one is enough.
    async fn announce(&self, errands: &Errands) {
        let snapshot = self.snapshot();
        let sql = followers::announcement(snapshot.layout_version());
        for group in snapshot.groups.iter().filter(|group| group.ready_primary().is_some()) {
            if errands.run(group, async |connection| connection.run(&sql).await).await.is_some() {
                return;
            }
        }
    }

    /// Follows the rules file and the servers' tables, for ever.
    pub async fn follow(self: Arc<Self>, mut hangups: tokio::signal::unix::Signal) {
        let errands = Errands::new("say which layout is in force");
        loop {
            self.announce(&errands).await;
            let pause = if self.refreshed.lock().await.1.is_settling() { SETTLING } else { CHECK_INTERVAL };
            let is_told = tokio::time::timeout(pause, hangups.recv()).await.is_ok();
            let _ = self.reload_aloud(is_told).await;
        }
    }
}
