//! Statements while a group's primary changes: they wait for a moment, and then go to the new one or fail.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use tokio::time::sleep;

use super::roles::{Lead, Sight};
use super::{Group, Member, POLL};
use crate::backend::{Connection, Lease, Purpose};
use crate::cluster::marks::micros;
use crate::failure::Failure;

impl Group {
    /// Whether it has been read-only for longer than a switch takes, or has no member to switch to.
    pub(in crate::cluster) fn is_stuck_read_only(&self) -> bool {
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

    pub(super) fn note_sight(&self, member: usize, sight: Sight) {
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
