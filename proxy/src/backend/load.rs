//! What this proxy asks of one server.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use thread_local::ThreadLocal;

#[derive(Debug, Clone, Copy)]
pub enum Event {
    Read,
    Write,
    /// A read that may share a connection.
    Lookup,
    /// One that went on a connection which another had taken.
    SharedLookup,
    /// No connection became free in time.
    PoolTimeout,
}

/// Only its own thread writes to it, and no other thread's lies in its cache line.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Counts([AtomicU64; Event::PoolTimeout as usize + 1]);

#[derive(Debug, Default)]
pub struct Load(ThreadLocal<Counts>);

impl Load {
    #[inline]
    pub fn note(&self, events: &[Event]) {
        let counts = &self.0.get_or_default().0;
        for count in events.iter().map(|&event| &counts[event as usize]) {
            count.store(count.load(Relaxed) + 1, Relaxed);
        }
    }

    pub fn count(&self, event: Event) -> u64 {
        self.0.iter().map(|counts| counts.0[event as usize].load(Relaxed)).sum()
    }
}
