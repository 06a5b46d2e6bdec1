//! A primary with its replicas.
//!
//! `monitor` probes each member. From that, `roles` tells the primary, `positions` how far each replica is, and
//! `presence` whether other proxies write too. `replicas` picks the server for a read.

mod gtid;
mod member;
mod monitor;
mod positions;
mod presence;
mod replicas;
mod roles;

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
use self::roles::{Lead, Roles, Sight};
use super::marks::{Marks, micros};
use crate::backend::{Backend, Connection, Lease, Purpose};
use crate::failure::Failure;

const POLL: Duration = Duration::from_millis(10);
/// A write that has taken effect is acknowledged after this, even if other proxies may not know of this one.
const ANNOUNCING_DEADLINE: Duration = Duration::from_secs(1);

pub struct Group {
    pub name: String,
    /// In the order of the rules.
    pub members: Vec<Member>,
    pub marks: Arc<Marks>,
    /// Another proxy has changed a table.
    pub(super) new_tables: Notify,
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
    pub(super) fn start(name: &str, rules: &rhumb_rules::Group, proxy: &Proxy, marks: Arc<Marks>) -> Arc<Self> {
        let member = |(url, weight): (&rhumb_rules::ServerUrl, u32)| {
            Member::new(Backend::new(url.clone(), name, proxy.pool_size, proxy.pool_wait), weight)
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
            new_tables,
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

    /// Lower for a group whose primary is likely to serve a statement sooner.
    pub fn ailments(&self) -> (bool, bool) {
        (!self.ready_primary().is_some_and(Member::is_responsive), !self.primary().backend.has_room())
    }

    /// Has the other proxies, if there are any, read the tables again before a client hears of a change to them.
    pub async fn announce_new_tables(&self) -> Result<(), Failure> {
        if self.primary().has_company.load(Acquire) {
            self.connect_apart().await?.run(presence::announcement()).await?;
        }
        Ok(())
    }

    /// Whether it has been read-only for longer than a switch takes, or has no member to switch to.
    pub(super) fn is_stuck_read_only(&self) -> bool {
        let lead = self.roles.lock().lead;
        lead == Lead::ReadOnly && !self.may_be_switching()
    }

    /// How long a client is kept waiting for a new primary.
    pub fn switch_wait(&self) -> Duration {
        if self.members.len() > 1 { self.proxy.switch_wait } else { Duration::ZERO }
    }

    fn may_be_switching(&self) -> bool {
        self.members.len() > 1 && (self.is_writable.load(Acquire) || self.marks.now() < self.end_of_holding())
    }

    fn end_of_holding(&self) -> u64 {
        self.roles.lock().trouble_since + micros(self.proxy.switch_wait)
    }

    /// Waits during a switch. After that, a primary that is read-only or down may say so itself.
    pub async fn await_primary(&self, may_write: bool) -> Result<&Member, Failure> {
        let began = self.marks.now();
        loop {
            let (lead, now) = (self.roles.lock().lead, self.marks.now());
            let may_wait = self.members.len() > 1 && now < self.end_of_holding() && !self.is_retired();
            match lead {
                Lead::Writable | Lead::ReadOnly if self.is_held() => {
                    if now > began + micros(self.proxy.pool_wait) {
                        return Err(Failure::server(format_args!(
                            "group {} has yet to finish a commit; try again",
                            self.name
                        )));
                    }
                }
                Lead::Writable => return Ok(self.primary()),
                Lead::ReadOnly if !may_write => return Ok(self.primary()),
                Lead::Settling(_) if !self.is_retired() => {}
                _ if may_wait => {}
                _ => return self.check_lead().map(|()| self.primary()),
            }
            sleep(POLL).await;
        }
    }

    /// Fails while another member than the primary is writable.
    fn check_lead(&self) -> Result<(), Failure> {
        self.doubt(self.roles.lock().lead).map_or(Ok(()), |doubt| Err(Failure::server(doubt)))
    }

    fn doubt(&self, lead: Lead) -> Option<String> {
        let (name, url) = (&self.name, |member: usize| self.members[member].backend.url());
        Some(match lead {
            Lead::Writable | Lead::ReadOnly | Lead::Down => return None,
            Lead::Starting | Lead::Settling(_) => format!("group {name} is changing its primary; try again"),
            Lead::CatchingUp(heir) => format!(
                "{} is writable in group {name}, but has not applied its relay log; let it, or reset its replication",
                url(heir)
            ),
            Lead::Contested(first, second) => format!(
                "both {} and {} are writable in group {name}; set read_only = ON on the one that is not the primary",
                url(first),
                url(second)
            ),
            Lead::Doubtful(other) => format!(
                "{} is writable in group {name}, but was not seen being promoted; if it holds all writes, turn its read_only on for a second",
                url(other)
            ),
        })
    }

    /// Fails if a transaction on `connection` could no longer be on the primary.
    #[inline]
    pub fn check_is_primary(&self, connection: &Connection) -> Result<(), Failure> {
        if !self.primary().backend.serves(connection) {
            return Err(Failure::server(format_args!("the primary of group {} has changed", self.name)));
        }
        if self.is_writable.load(Acquire) { Ok(()) } else { self.check_lead() }
    }

    /// A connection to `replica`, or to the primary if there is none or it cannot be reached.
    #[inline]
    pub async fn lease(&self, replica: Option<&Member>, purpose: Purpose, may_write: bool) -> Result<Lease, Failure> {
        if let Some(member) = replica.or_else(|| self.ready_primary()) {
            match member.backend.lease(purpose).await {
                Ok(lease) if replica.is_some() || self.ready_primary().is_some_and(|now| std::ptr::eq(now, member)) => {
                    return Ok(lease);
                }
                Ok(_) => {}
                Err(Failure::Server(_)) if self.members.len() > 1 => member.suspect(),
                Err(failure) => return Err(failure),
            }
        }
        Box::pin(self.lease_through_switch(purpose, may_write)).await
    }

    async fn lease_through_switch(&self, purpose: Purpose, may_write: bool) -> Result<Lease, Failure> {
        let deadline = self.marks.now() + micros(self.proxy.switch_wait);
        loop {
            let outcome = self.await_primary(may_write).await?.backend.lease(purpose).await;
            match outcome.and_then(|lease| self.check_is_primary(&lease).map(|()| lease)) {
                // The probes may not have noticed yet.
                Err(Failure::Server(_)) if self.may_be_switching() && self.marks.now() < deadline => {
                    sleep(POLL * 5).await
                }
                outcome => return outcome,
            }
        }
    }

    /// A connection outside the pools to the group's one writable member.
    pub async fn connect_apart(&self) -> Result<Connection, Failure> {
        self.check_lead()?;
        self.primary().backend.connect_apart().await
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

    fn note_sight(&self, member: usize, sight: Sight) {
        let mut roles = self.roles.lock();
        let (old_primary, old_lead) = (roles.primary, roles.lead);
        roles.note(member, sight, self.marks.now());
        self.members[member].is_responsive.store(sight.answers(), Release);
        if roles.primary != old_primary {
            self.is_writable.store(false, Release);
            self.note_unmarked_writes();
            self.positions.forget(&self.members);
            self.primary.store(roles.primary, Release);
            if !roles.sights[old_primary].answers() {
                self.members[old_primary].backend.cut_connections();
            }
            tracing::info!("the primary of group {} is now {}", self.name, self.primary().backend.url());
        }
        self.is_writable.store(roles.lead == Lead::Writable, Release);
        if roles.lead != old_lead && !matches!(roles.lead, Lead::Settling(_)) {
            self.doubt(roles.lead).into_iter().for_each(|doubt| tracing::warn!("{doubt}"));
        }
    }
}
