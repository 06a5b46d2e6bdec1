//! A primary with its replicas, and which of them may serve a read.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use rhumb_rules::{MAX_SHARDS, Proxy};

use super::sampler;
use crate::backend::{Backend, Lease, Purpose};
use crate::failure::Failure;

pub struct Group {
    pub name: String,
    pub primary: Backend,
    pub replicas: Vec<Replica>,
    started: Instant,
    /// By shard number: when the outcome of its last write through this proxy arrived.
    last_writes: Box<[AtomicU64]>,
}

pub struct Replica {
    pub backend: Backend,
    /// It holds every commit from before this time. 0 while that is unknown or long ago.
    pub(super) complete_until: AtomicU64,
}

impl Group {
    pub(super) fn start(name: &str, rules: &rhumb_rules::Group, proxy: &Proxy) -> Arc<Self> {
        let backend = |url: &rhumb_rules::ServerUrl| Backend::new(url.clone(), name, proxy.pool_size, proxy.pool_wait);
        let replicas = rules.replicas.iter().map(|url| Replica { backend: backend(url), complete_until: 0.into() });
        let group = Arc::new(Self {
            name: name.to_owned(),
            primary: backend(&rules.primary),
            replicas: replicas.collect(),
            started: Instant::now(),
            last_writes: (0..MAX_SHARDS).map(|_| 0.into()).collect(),
        });
        if !group.replicas.is_empty() {
            tokio::spawn(sampler::run(Arc::downgrade(&group)));
        }
        group
    }

    /// A connection to `replica`, or to the primary if there is none or it cannot be reached.
    #[inline]
    pub async fn lease(&self, replica: Option<&Backend>, purpose: Purpose) -> Result<Lease, Failure> {
        match replica.unwrap_or(&self.primary).lease(purpose).await {
            Err(Failure::Server(_)) if replica.is_some() => Box::pin(self.primary.lease(purpose)).await,
            outcome => outcome,
        }
    }

    /// In microseconds since the group was set up.
    pub(super) fn now(&self) -> u64 {
        self.started.elapsed().as_micros() as u64
    }

    /// Must come before the client hears of the write.
    #[inline]
    pub fn note_write(&self, shard: u32) {
        if !self.replicas.is_empty() {
            self.last_writes[shard as usize].fetch_max(self.now(), Ordering::AcqRel);
        }
    }

    pub fn note_write_anywhere(&self) {
        (0..MAX_SHARDS).for_each(|shard| self.note_write(shard));
    }

    /// A replica that has every write to `shards` that this proxy has acknowledged.
    #[inline]
    pub fn fresh_replica(&self, shards: &[u32]) -> Option<&Backend> {
        if self.replicas.is_empty() || self.primary.is_held() {
            return None;
        }
        let needed = shards.iter().map(|&shard| self.last_writes[shard as usize].load(Ordering::Acquire)).max();
        self.replica_where(|replica| Some(replica.complete_until.load(Ordering::Acquire)) > needed.or(Some(0)))
    }

    /// For a client that asked for a replica, however far behind.
    pub fn any_replica(&self) -> Option<&Backend> {
        self.fresh_replica(&[]).or_else(|| self.replica_where(|_| true))
    }

    fn replica_where(&self, fits: impl Fn(&Replica) -> bool) -> Option<&Backend> {
        let (before, from) = self.replicas.split_at(fastrand::usize(..self.replicas.len().max(1)));
        from.iter().chain(before).find(|replica| fits(replica)).map(|replica| &replica.backend)
    }
}
