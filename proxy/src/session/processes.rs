//! The sessions of this proxy, as SHOW PROCESSLIST and KILL see them.
//!
//! A statement pays for this with a few atomic loads and stores. Its text is copied only when someone asks for it.

use std::future::poll_fn;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use foldhash::fast::RandomState;
use parking_lot::Mutex;
use rhumb_planner::Dialect;
use tokio::time::Sleep;

use crate::backend::Stop;
use crate::failure::Failure;

/// An id is the proxy's number, and then this many bits of a counter.
const COUNTER_BITS: u32 = 24;
/// Ids stay below 2^31, as some drivers keep them in a signed integer.
pub(super) const PROXY_NUMBERS: u32 = 1 << (31 - COUNTER_BITS);
const LONGEST_TEXT: usize = 65_535;
/// How long a list waits for the sessions to give their statements.
const ANSWERING_TIME: Duration = Duration::from_millis(200);
/// How long a killed session may take to stop its statement or finish its commit.
const GRACE: Duration = Duration::from_secs(2);
const IS_ASKED: u8 = 1;
const IS_KILLED: u8 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Sleep,
    Query,
    Execute,
}

/// One row of SHOW PROCESSLIST.
#[derive(Debug, Clone)]
pub struct Listed {
    pub id: u32,
    pub who: Who,
    pub activity: Activity,
    pub in_transaction: bool,
    /// For how long that has been so.
    pub time: Duration,
    /// The statement that it runs, in its client's character set.
    pub text: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Default)]
pub struct Who {
    pub user: String,
    /// With its port.
    pub host: String,
    pub database: Option<String>,
    pub dialect: Option<Dialect>,
}

pub struct Process {
    pub id: u32,
    pub stop: Arc<Stop>,
    pub(super) who: Mutex<Who>,
    /// The server's id for the connection that holds its named locks, or 0.
    pub(super) lock_connection: Arc<AtomicU32>,
    /// As of its last statement: it holds server connections, and perhaps locks.
    pub(super) in_transaction: AtomicBool,
    began: Instant,
    /// The milliseconds after `began`, and then two bits for the activity.
    activity: AtomicU64,
    signals: AtomicU8,
    text: Mutex<Option<Vec<u8>>>,
    task: Waker,
}

#[derive(Default)]
pub struct Processes {
    all: DashMap<u32, Arc<Process>, RandomState>,
    pub(super) proxy_number: AtomicU32,
    counter: AtomicU32,
}

/// Keeps a process in the list.
pub(super) struct Entry {
    process: Arc<Process>,
    processes: Arc<Processes>,
}

impl Deref for Entry {
    type Target = Arc<Process>;

    #[inline]
    fn deref(&self) -> &Arc<Process> {
        &self.process
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.processes.all.remove_if(&self.process.id, |_, listed| Arc::ptr_eq(listed, &self.process));
    }
}

pub(super) fn proxy_number_of(id: u32) -> u32 {
    id >> COUNTER_BITS
}

impl Processes {
    /// One that no session of any proxy has.
    pub fn next_id(&self) -> u32 {
        loop {
            let count = self.counter.fetch_add(1, Relaxed) % (1 << COUNTER_BITS);
            let id = self.proxy_number.load(Relaxed) << COUNTER_BITS | count;
            if count > 0 && !self.all.contains_key(&id) {
                return id;
            }
        }
    }

    /// Must be called by the session's own task.
    pub(super) async fn enter(self: &Arc<Self>, id: u32, host: String) -> Entry {
        let task = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        let (stop, lock_connection, in_transaction, activity, signals, text) = Default::default();
        let (who, began) = (Mutex::new(Who { host, ..Who::default() }), Instant::now());
        let process =
            Arc::new(Process { id, stop, who, lock_connection, in_transaction, began, activity, signals, text, task });
        self.all.insert(id, process.clone());
        Entry { process, processes: self.clone() }
    }

    pub fn get(&self, id: u32) -> Option<Arc<Process>> {
        self.all.get(&id).map(|process| process.clone())
    }

    /// The sessions of `user`, or of all users, in the order of their ids.
    pub async fn list(&self, user: Option<&str>) -> Vec<Listed> {
        let wanted = self.all.iter().filter(|process| user.is_none_or(|user| process.who.lock().user == user));
        let mut processes: Vec<Arc<Process>> = wanted.map(|process| process.clone()).collect();
        processes.sort_unstable_by_key(|process| process.id);
        let is_busy = |process: &&Arc<Process>| process.activity().0 != Activity::Sleep;
        let mut asked: Vec<_> = processes.iter().filter(is_busy).inspect(|process| process.signal(IS_ASKED)).collect();
        let began = Instant::now();
        tokio::task::yield_now().await;
        loop {
            asked.retain(|process| is_busy(process) && process.signals.load(Acquire) & IS_ASKED != 0);
            if asked.is_empty() || began.elapsed() > ANSWERING_TIME {
                return processes.iter().map(|process| process.listed()).collect();
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// The server's id of each connection that holds named locks, with its session's.
    pub(super) fn lock_holders(&self) -> Vec<(u32, u32)> {
        let each = self.all.iter().map(|process| (process.lock_connection.load(Acquire), process.id));
        each.filter(|(connection, _)| *connection != 0).collect()
    }
}

impl Process {
    /// Stops its statement, if it runs one. Unless `only_query`, its transaction is rolled back and it ends.
    pub fn kill(&self, only_query: bool) {
        self.stop.set(true);
        self.signal(if only_query { 0 } else { IS_KILLED });
    }

    #[inline]
    pub(super) fn is_killed(&self) -> bool {
        self.signals.load(Acquire) & IS_KILLED != 0
    }

    fn signal(&self, signals: u8) {
        self.signals.fetch_or(signals, AcqRel);
        self.task.wake_by_ref();
    }

    #[inline]
    pub(super) fn note(&self, activity: Activity, since: Instant) {
        let since = since.saturating_duration_since(self.began);
        let millis = since.as_secs() * 1000 + u64::from(since.subsec_millis());
        self.activity.store(millis << 2 | activity as u64, Release);
    }

    fn activity(&self) -> (Activity, Duration) {
        let noted = self.activity.load(Acquire);
        let activity = [Activity::Sleep, Activity::Query, Activity::Execute][noted as usize & 3];
        (activity, self.began.elapsed().saturating_sub(Duration::from_millis(noted >> 2)))
    }

    fn listed(&self) -> Listed {
        let ((activity, time), who) = (self.activity(), self.who.lock().clone());
        let text = self.text.lock().clone().filter(|_| activity != Activity::Sleep);
        Listed { id: self.id, who, activity, in_transaction: self.in_transaction.load(Relaxed), time, text }
    }

    /// Runs a command whose statement is `text`.
    #[inline]
    pub(super) fn run(
        &self,
        text: &[u8],
        mut command: Pin<&mut impl Future<Output = Result<(), Failure>>>,
    ) -> impl Future<Output = Result<(), Failure>> {
        let (mut grace, mut has_answered) = (None::<Pin<Box<Sleep>>>, false);
        poll_fn(move |context| {
            let signals = self.signals.load(Acquire);
            if signals & IS_ASKED != 0 {
                (*self.text.lock(), has_answered) = (Some(text[..text.len().min(LONGEST_TEXT)].to_vec()), true);
                self.signals.fetch_and(!IS_ASKED, AcqRel);
            }
            if signals & IS_KILLED != 0 {
                self.stop.set(true);
                let grace = grace.get_or_insert_with(|| Box::pin(tokio::time::sleep(GRACE)));
                if grace.as_mut().poll(context).is_ready() {
                    return Poll::Ready(Err(Failure::Client));
                }
            }
            let outcome = command.as_mut().poll(context);
            if has_answered && outcome.is_ready() {
                *self.text.lock() = None;
            }
            outcome
        })
    }
}
