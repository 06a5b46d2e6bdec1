//! Works out, off the query path, the time up to which each replica holds every commit.

use std::collections::VecDeque;
use std::sync::Weak;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use mysql_async::Conn;
use rhumb_rules::ServerUrl;

use super::Group;
use super::gtid::Position;
use crate::control::{connect, select};

const INTERVAL: Duration = Duration::from_millis(100);
const DEADLINE: Duration = Duration::from_millis(500);
/// A replica that is further behind serves only those who ask for it.
const LONGEST_LAG: Duration = Duration::from_secs(2);

/// Each gives NULL where positions would not show every commit. MySQL skips `/*M!`, and MariaDB skips `/*!80000`.
const PRIMARY: &str = "SELECT /*M! IF(@@log_bin, @@gtid_binlog_pos, NULL) */ /*!80000 IF(@@log_bin AND @@gtid_mode = 'ON', @@gtid_executed, NULL) */";
const REPLICA: &str = "SELECT /*M! @@gtid_slave_pos */ /*!80000 @@gtid_executed */";

/// Runs until the group is dropped.
pub async fn run(group: Weak<Group>) {
    let (mut primary, mut replicas) = (None, Vec::new());
    let mut samples: VecDeque<(u64, Position)> = VecDeque::new();
    while let Some(group) = group.upgrade() {
        // Stamped before it is asked for, so that it holds all that was acknowledged by then.
        let now = group.now();
        samples.retain(|(when, _)| Duration::from_micros(now - when) < LONGEST_LAG);
        samples.extend(position(&mut primary, group.primary.url(), PRIMARY).await.map(|position| (now, position)));
        replicas.resize_with(group.replicas.len(), || None);
        let samples = &samples;
        let each = group.replicas.iter().zip(&mut replicas).map(|(replica, conn)| async move {
            let reached = position(conn, replica.backend.url(), REPLICA).await;
            let newest = reached.and_then(|reached| samples.iter().rev().find(|(_, sample)| reached.includes(sample)));
            replica.complete_until.store(newest.map_or(0, |(when, _)| *when), Ordering::Release);
        });
        join_all(each).await;
        drop(group);
        tokio::time::sleep(INTERVAL).await;
    }
}

async fn position(kept: &mut Option<Conn>, url: &ServerUrl, sql: &str) -> Option<Position> {
    let mut conn = match kept.take() {
        Some(conn) => conn,
        None => tokio::time::timeout(DEADLINE * 2, connect(url)).await.ok()?.ok()?,
    };
    let rows = tokio::time::timeout(DEADLINE, select::<Option<String>>(&mut conn, sql)).await.ok()?.ok()?;
    *kept = Some(conn);
    Position::parse(rows.first()?.as_deref()?)
}
