//! Probes one member, on a connection of its own, so that a full pool never looks like a dead server.

use std::pin::pin;
use std::sync::Weak;
use std::sync::atomic::Ordering::Release;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::presence::{Presence, roll_call};
use super::roles::{Lead, Sight};
use super::{Group, Member, positions};
use crate::backend::Connection;
use crate::failure::Failure;

const INTERVAL: Duration = Duration::from_millis(100);
const LATE: Duration = Duration::from_millis(250);
/// A name may move to another server while the old one still answers.
const RESOLVING_INTERVAL: Duration = Duration::from_secs(1);

struct Probe {
    connection: Connection,
    is_seated: bool,
    resolve_at: Instant,
}

struct Monitor {
    number: usize,
    probe: Option<Probe>,
    presence: Presence,
    health_due: Instant,
    /// Why it is down, so that the log says so once.
    complaint: Option<String>,
}

/// Runs until the group is retired or dropped.
pub async fn run(group: Weak<Group>, number: usize) {
    let mut monitor =
        Monitor { number, probe: None, presence: Presence::default(), health_due: Instant::now(), complaint: None };
    let Some(mut cues) = group.upgrade().map(|group| group.positions.cues()) else { return };
    while let Some(group) = group.upgrade().filter(|group| !group.is_retired()) {
        let (member, was_connected) = (&group.members[number], monitor.probe.is_some());
        let outcome = match watch_over(&group, number, monitor.probe_once(&group)).await {
            // A connection may be killed while its server is well.
            Some(Err(_)) if was_connected => continue,
            Some(outcome) => outcome.map_err(|failure| {
                failure.error().map(|error| String::from_utf8_lossy(&error.message).into_owned()).unwrap_or_default()
            }),
            None => Err(member.backend.open_breaker(group.proxy.hang_timeout)),
        };
        monitor.report(&group, member, outcome);
        let is_primary = std::ptr::eq(member, group.primary());
        drop(group);
        match monitor.probe {
            Some(_) => drop(timeout_at(monitor.health_due, cues.next(is_primary)).await),
            None => tokio::time::sleep(INTERVAL).await,
        }
    }
}

/// `None` if the member hangs. It counts ticks, since the clock also runs while the proxy itself is frozen.
async fn watch_over<T>(group: &Group, number: usize, probe: impl Future<Output = T>) -> Option<T> {
    let mut probe = pin!(probe);
    for _ in 0..group.proxy.hang_timeout.as_millis().div_ceil(LATE.as_millis()) {
        match timeout(LATE, &mut probe).await {
            Ok(outcome) => return Some(outcome),
            Err(_) if group.members[number].backend.is_hung() => {}
            Err(_) => group.note_sight(number, Sight::Late),
        }
    }
    None
}

impl Monitor {
    fn report(&mut self, group: &Group, member: &Member, outcome: Result<(), String>) {
        match (outcome, self.complaint.is_some()) {
            (Ok(()), true) => {
                self.complaint = None;
                tracing::info!("server {} of group {} is back", member.backend.url(), group.name);
            }
            (Ok(()), false) => {}
            (Err(cause), has_complained) => {
                member.complete_until.set(0);
                group.note_sight(self.number, Sight::Down);
                if !has_complained {
                    tracing::warn!("{}", self.complaint.insert(cause).trim_start_matches("Rhumb: "));
                }
            }
        }
    }

    /// A failure or a cancellation closes the connection.
    async fn probe_once(&mut self, group: &Group) -> Result<(), Failure> {
        let (member, now) = (&group.members[self.number], Instant::now());
        let mut probe = match self.probe.take() {
            Some(probe) if now < probe.resolve_at => probe,
            Some(probe) if !self.may_have_moved(group, &probe).await => {
                Probe { resolve_at: now + RESOLVING_INTERVAL, ..probe }
            }
            _ => {
                self.health_due = now;
                Probe {
                    connection: member.backend.locate().await?,
                    is_seated: false,
                    resolve_at: now + RESOLVING_INTERVAL,
                }
            }
        };
        if now >= self.health_due {
            self.health_due = now + INTERVAL;
            self.check_health(group, &mut probe).await?;
        }
        if group.members.len() > 1 {
            positions::update(group, member, &mut probe.connection).await?;
        }
        self.probe = Some(probe);
        Ok(())
    }

    /// An address can move too, and then only a new connection reaches the server that has it.
    async fn may_have_moved(&self, group: &Group, probe: &Probe) -> bool {
        let is_stuck =
            { group.roles.lock().lead == Lead::ReadOnly } && group.primary().backend.serves(&probe.connection);
        is_stuck || group.members[self.number].backend.has_other_address().await
    }

    async fn check_health(&mut self, group: &Group, probe: &mut Probe) -> Result<(), Failure> {
        let (member, connection, asked) = (&group.members[self.number], &mut probe.connection, group.marks.now());
        let is_writable = connection.is_writable().await?;
        let took = group.marks.now() - asked;
        member.response_time.set((member.response_time.get() * 3 + took) / 4);
        // Where named locks are refused, no proxy is ever alone.
        let answer = connection.select_if_allowed(&roll_call(probe.is_seated)).await?;
        probe.is_seated |= answer.text(0) == Some("1");
        let taken = answer.text(1).and_then(|taken| taken.parse().ok()).unwrap_or(usize::MAX);
        self.presence.note(probe.is_seated, taken, asked, group.marks.now());
        member.publish(&self.presence);
        member.has_company.store(taken > usize::from(probe.is_seated), Release);
        if answer.text(2).is_some() {
            group.new_tables.notify_one();
            group.new_locks.notify_one();
        }
        let is_serving = group.members.len() == 1 || group.roles.lock().is_in_office(self.number);
        let sight = match is_writable {
            false => Sight::ReadOnly,
            true if !is_serving && positions::has_backlog(connection).await? => Sight::CatchingUp,
            true => Sight::Writable,
        };
        group.note_sight(self.number, sight);
        Ok(())
    }
}
