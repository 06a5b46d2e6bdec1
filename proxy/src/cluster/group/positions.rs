//! The time up to which each replica holds every commit.
//!
//! The primary's GTID position is sampled with each probe, and whenever a reader asks. A replica that has reached a
//! sample holds all that was acknowledged before the sample was asked for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;
use std::time::Duration;

use rhumb_planner::quote_string;
use tokio::sync::{Notify, watch};

use super::gtid::Position;
use super::{Group, Member};
use crate::backend::Connection;
use crate::cluster::marks::{Time, micros};
use crate::failure::Failure;

/// Older samples are kept this far apart.
const SPACING: Time = micros(Duration::from_millis(20));
/// An overloaded replica is late with its answers, and its lag matters most.
const LIVING: Time = micros(Duration::from_secs(5));
/// How long a replica is given to reach the newest sample.
const CATCHING_UP_SECONDS: f64 = 0.005;

/// It gives NULL where positions would not show every commit. MySQL skips `/*M!`, and MariaDB skips `/*!80000`.
const OF_PRIMARY: &str = "SELECT /*M! IF(@@log_bin, IF(@@log_slave_updates, @@gtid_binlog_pos, @@gtid_current_pos), NULL) */ \
    /*!80000 IF(@@log_bin AND @@gtid_mode = 'ON', @@gtid_executed, NULL) */";
const OF_REPLICA: &str = "SELECT /*M! @@gtid_slave_pos */ /*!80000 @@gtid_executed */";
const AWAIT: &str = "DO /*M! MASTER_GTID_WAIT */ /*!80000 WAIT_FOR_EXECUTED_GTID_SET */";
const MYSQL_BACKLOG: &str = "SELECT 1 FROM performance_schema.replication_connection_status
    WHERE NOT GTID_SUBSET(received_transaction_set, @@gtid_executed)";

struct Sample {
    asked: Time,
    text: String,
    position: Position,
}

#[derive(Default)]
pub struct Positions {
    /// Oldest first.
    samples: watch::Sender<VecDeque<Arc<Sample>>>,
    /// A reader wants a new sample.
    pub(super) demand: Arc<Notify>,
    /// A replica has been checked.
    pub(super) progress: Notify,
}

/// What wakes a member's monitor before its next probe is due.
pub struct Cues {
    demand: Arc<Notify>,
    samples: watch::Receiver<VecDeque<Arc<Sample>>>,
}

impl Cues {
    pub async fn next(&mut self, is_primary: bool) {
        if is_primary { self.demand.notified().await } else { drop(self.samples.changed().await) }
    }
}

impl Positions {
    pub fn cues(&self) -> Cues {
        Cues { demand: self.demand.clone(), samples: self.samples.subscribe() }
    }

    /// What an old primary had says nothing of a new one.
    pub fn forget(&self, members: &[Member]) {
        self.samples.send_modify(VecDeque::clear);
        members.iter().for_each(|member| member.complete_until.set(0));
    }
}

impl Group {
    /// How far behind its slowest living replica is at most, if it has one and positions tell.
    pub fn lag(&self) -> Option<Duration> {
        self.replicas().filter(|replica| !replica.backend.is_drained()).filter_map(|replica| self.lag_of(replica)).max()
    }

    pub fn lag_of(&self, replica: &Member) -> Option<Duration> {
        let newest = self.positions.samples.borrow().back()?.asked;
        let lag = Duration::from_micros(newest.saturating_sub(replica.last_complete.get()));
        (replica.last_checked.get() + LIVING > newest).then_some(lag)
    }
}

pub async fn update(group: &Group, member: &Member, connection: &mut Connection) -> Result<(), Failure> {
    if std::ptr::eq(member, group.primary()) {
        sample(group, member, connection).await
    } else {
        check(group, member, connection).await
    }
}

async fn sample(group: &Group, primary: &Member, connection: &mut Connection) -> Result<(), Failure> {
    let asked = group.marks.now();
    let answer = connection.select_if_allowed(OF_PRIMARY).await?;
    let sample = answer
        .text(0)
        .and_then(|text| Some(Sample { asked, text: text.replace('\n', ""), position: Position::parse(text)? }));
    group.positions.samples.send_if_modified(|samples| {
        if !std::ptr::eq(primary, group.primary()) {
            return false;
        }
        samples.retain(|old| sample.is_some() && old.asked + micros(group.rules.max_lag) > asked);
        if samples.len() > 1 && samples[samples.len() - 2].asked + SPACING > asked {
            samples.pop_back();
        }
        samples.extend(sample.map(Arc::new));
        true
    });
    Ok(())
}

async fn check(group: &Group, replica: &Member, connection: &mut Connection) -> Result<(), Failure> {
    let Positions { samples, progress, .. } = &group.positions;
    let (awaited, mut reached) = (samples.borrow().back().cloned(), None);
    if let Some(Sample { text, .. }) = awaited.as_deref() {
        connection.queue(format!("{AWAIT}({}, {CATCHING_UP_SECONDS})", quote_string(text.as_bytes())).as_bytes());
        connection.queue(OF_REPLICA.as_bytes());
        let _ = connection.outcome().await;
        reached = connection.table().await?.text(0).and_then(Position::parse);
    }
    let is_reached = |sample: &&Arc<Sample>| reached.as_ref().is_some_and(|reached| reached.includes(&sample.position));
    // The awaited sample may have given way to a newer one since.
    let awaited = awaited.iter().find(is_reached).map(|sample| sample.asked);
    replica
        .complete_until
        .set(samples.borrow().iter().rev().find(is_reached).map(|sample| sample.asked).max(awaited).unwrap_or(0));
    replica.last_checked.set(group.marks.now());
    if replica.complete_until.get() > 0 {
        replica.last_complete.set(replica.complete_until.get());
    }
    replica.is_prompt.store(awaited.is_some(), Release);
    progress.notify_waiters();
    Ok(())
}

/// Whether a member has received transactions that it has not applied.
pub async fn has_backlog(connection: &mut Connection) -> Result<bool, Failure> {
    // Each kind of server refuses the other's query.
    let (mysql, mariadb) = (
        connection.select_if_allowed(MYSQL_BACKLOG).await?,
        connection.select_if_allowed("SHOW ALL SLAVES STATUS").await?,
    );
    let column = |name: &str| {
        (0..mariadb.definitions.len())
            .find(|&column| mariadb.column(column).is_some_and(|column| column.name == name.as_bytes()))
    };
    let is_behind = mariadb.texts().any(|row| {
        let position = |name| Position::parse(row(column(name)?)?);
        position("Gtid_Slave_Pos")
            .zip(position("Gtid_IO_Pos"))
            .is_some_and(|(applied, received)| applied.is_behind(&received))
    });
    Ok(is_behind || !mysql.rows.is_empty())
}
