//! A primary with its replicas.
//!
//! `monitor` probes each member. From that, `roles` tells the primary, `positions` how far each replica is, and
//! `presence` whether other proxies write too. `replicas` picks the server for a read, and `switching`
//! finds the primary for all else.

mod gtid;
mod member;
mod monitor;
mod positions;
mod presence;
mod replicas;
mod roles;
mod switching;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

pub use member::Member;
use parking_lot::Mutex;
pub use replicas::{Choice, View};
use rhumb_rules::Proxy;
use tokio::sync::Notify;
use tokio::time::sleep;

use self::member::SharedTime;
use self::positions::Positions;
use self::roles::{Lead, Roles};
use super::marks::{Marks, micros};
use crate::backend::Backend;
use crate::failure::Failure;

const POLL: Duration = Duration::from_millis(10);
/// A write that has taken effect is acknowledged after this, even if other proxies may not know of this one.
const ANNOUNCING_DEADLINE: Duration = Duration::from_secs(1);

pub struct Group {
    pub name: String,
    /// In the order of the rules.
    pub members: Vec<Member>,
    pub marks: Arc<Marks>,
    /// The prepared branches that have outlasted a round of recovery.
    pub in_doubt: AtomicUsize,
    /// Those that this proxy's recovery has finished.
    pub recovered: AtomicUsize,
    /// Another proxy has changed a table.
    pub(super) new_tables: Notify,
    /// The same announcement, which may also be of table locks.
    pub(super) new_locks: Notify,
    rules: rhumb_rules::Group,
    proxy: Proxy,
    roles: Mutex<Roles>,
    /// From `roles`, for the query path.
    primary: AtomicUsize,
    is_writable: AtomicBool,
    /// Writes that left no marks may have come until this time: before the start, a fail-over or a recovery.
    unmarked_until: SharedTime,
    positions: Positions,
    /// For the balancers that go round.
    turn: AtomicUsize,
    holds: Arc<()>,
    is_retired: AtomicBool,
}

impl Group {
    /// `earlier` is the one that it replaces after an edit of the rules.
    pub(super) fn start(
        name: &str,
        rules: &rhumb_rules::Group,
        proxy: &Proxy,
        marks: Arc<Marks>,
        earlier: Option<&Self>,
    ) -> Arc<Self> {
        let member = |(url, weight): (&rhumb_rules::ServerUrl, u32)| {
            let mut known = earlier.iter().flat_map(|earlier| &earlier.members).map(|member| &member.backend);
            let backend = Backend::new(url.clone(), name, proxy.pool_size, proxy.pool_wait);
            Member::new(backend.succeeding(known.find(|known| known.url() == url)), weight)
        };
        let members: Vec<Member> = [(&rules.primary, 1)]
            .into_iter()
            .chain(rules.replicas.iter().zip(rules.weights.iter().copied()))
            .map(member)
            .collect();
        let (new_tables, primary, is_writable, unmarked_until, positions, turn, holds, is_retired) = Default::default();
        let (name, rules, proxy, roles) =
            (name.to_owned(), rules.clone(), proxy.clone(), Mutex::new(Roles::new(members.len(), marks.now())));
        let group = Arc::new(Self {
            name,
            members,
            marks,
            in_doubt: AtomicUsize::default(),
            recovered: AtomicUsize::default(),
            new_tables,
            new_locks: Notify::new(),
            rules,
            proxy,
            roles,
            primary,
            is_writable,
            unmarked_until,
            positions,
            turn,
            holds,
            is_retired,
        });
        group.note_unmarked_writes();
        (0..group.members.len()).for_each(|member| drop(tokio::spawn(monitor::run(Arc::downgrade(&group), member))));
        group
    }

    /// Whether a reload can keep it.
    pub(super) fn follows(&self, rules: &rhumb_rules::Group, proxy: &Proxy) -> bool {
        let own = |proxy: &Proxy| {
            (proxy.pool_size, proxy.pool_wait, proxy.switch_wait, proxy.hang_timeout, proxy.outside_writers)
        };
        self.rules == *rules && own(&self.proxy) == own(proxy)
    }

    /// Ends its probes. Idle sessions may keep it for long.
    pub(super) fn retire(&self) {
        self.is_retired.store(true, Release);
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Acquire)
    }

    pub(super) async fn await_first_probes(&self) {
        while self.roles.lock().lead == Lead::Starting {
            sleep(Duration::from_millis(2)).await;
        }
    }

    /// The member that is the primary, or was last.
    #[inline]
    pub fn primary(&self) -> &Member {
        &self.members[self.primary.load(Acquire)]
    }

    pub fn replicas(&self) -> impl Iterator<Item = &Member> + Clone {
        let primary = self.primary();
        self.members.iter().filter(move |member| !std::ptr::eq(*member, primary))
    }

    /// The primary, if nothing stands in the way of using it.
    #[inline]
    pub fn ready_primary(&self) -> Option<&Member> {
        (self.is_writable.load(Acquire) && !self.is_held()).then(|| self.primary())
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable.load(Acquire)
    }

    /// Lower for a group whose primary is likely to serve a statement sooner.
    pub fn ailments(&self) -> (bool, bool) {
        (!self.ready_primary().is_some_and(Member::is_responsive), !self.primary().backend.has_room())
    }

    pub fn has_other_proxies(&self) -> bool {
        self.primary().has_company.load(Acquire)
    }

    /// Has the other proxies, if there are any, read the tables again before a client hears of a change to them.
    pub async fn announce_new_tables(&self) -> Result<(), Failure> {
        if self.has_other_proxies() {
            self.connect_apart().await?.run(presence::announcement()).await?;
        }
        Ok(())
    }

    /// Makes the group's statements wait until the result is dropped.
    pub fn hold(&self) -> impl Send + use<> {
        self.holds.clone()
    }

    #[inline]
    fn is_held(&self) -> bool {
        Arc::strong_count(&self.holds) > 1
    }

    pub fn note_unmarked_writes(&self) {
        self.unmarked_until.set(self.marks.now());
    }

    /// Must come before a client hears of a write, so that no other proxy takes itself to be the only writer.
    #[inline]
    pub async fn announce_write(&self) {
        let began = self.marks.now();
        let mut now = began;
        while !self.primary().knows_this_proxy(now) && !self.is_retired() && now < began + micros(ANNOUNCING_DEADLINE) {
            Box::pin(sleep(POLL)).await;
            now = self.marks.now();
        }
    }
}
