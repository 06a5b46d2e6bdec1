//! Finishes the branches that any proxy has left prepared, and purges decisions that are no longer needed.

mod branch;
mod purge;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use futures_util::future::join_all;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use self::purge::Purge;
use super::decision::{self, Outcome};
use super::xid::Xid;
use crate::cluster::{Cluster, Errands, Group};

const INTERVAL: Duration = Duration::from_millis(500);
/// An owner pings while it waits, so one that is silent for this long is frozen or cut off.
const PATIENCE: Duration = Duration::from_secs(3);
/// MariaDB lets go of a closing connection's branch in two steps, and a commit between them would be lost.
const CLOSING_TIME: Duration = Duration::from_millis(250);
const FINISHING_DEADLINE: Duration = Duration::from_secs(5);
const DECISIONS_A_ROUND: usize = 20_000;

pub struct Recovery {
    cluster: Arc<Cluster>,
    errands: Errands,
    /// The branches of the last round. One that is new is most likely being committed right now.
    seen: Option<HashSet<Xid>>,
    purges: HashMap<String, Purge>,
}

impl Recovery {
    /// Returns after a first round, so that clients do not miss what was committed before a crash.
    pub async fn start(cluster: Arc<Cluster>) -> Self {
        let errands = Errands::new("recover transactions");
        let mut recovery = Self { cluster, errands, seen: None, purges: HashMap::default() };
        recovery.round().await;
        recovery
    }

    pub async fn run(mut self) {
        loop {
            sleep(INTERVAL).await;
            self.round().await;
        }
    }

    async fn round(&mut self) {
        let (groups, began) = (self.cluster.snapshot().groups.clone(), Instant::now());
        if groups.len() < 2 {
            return;
        }
        let scans = join_all(groups.iter().map(|group| self.errands.run(group, branch::prepared))).await;
        let (mut listed, mut silent) = (Vec::new(), Vec::new());
        for (group, scan) in groups.iter().zip(scans) {
            match scan {
                Some(xids) => {
                    let is_old = |xid: &&Xid| self.seen.as_ref().is_some_and(|seen| seen.contains(xid));
                    group.in_doubt.store(xids.iter().filter(is_old).count(), Relaxed);
                    listed.extend(xids.into_iter().map(|xid| (&**group, xid)));
                }
                None => silent.push(group.name.as_str()),
            }
        }
        let seen = self.seen.replace(listed.iter().map(|(_, xid)| xid.clone()).collect());
        for (group, xid) in &listed {
            if seen.as_ref().is_none_or(|seen| seen.contains(xid))
                && let Some(decider) = groups.iter().find(|decider| decider.name == xid.decider)
                && !silent.iter().any(|name| *name == decider.name || *name == group.name)
            {
                silent.extend(self.settle(group, decider, xid).await.err());
            }
        }
        if silent.is_empty() { self.purge(&groups, &listed, began).await } else { self.purges.clear() }
    }

    async fn purge(&mut self, groups: &[Arc<Group>], listed: &[(&Group, Xid)], began: Instant) {
        let names: Vec<&str> = groups.iter().map(|group| group.name.as_str()).collect();
        for group in groups {
            let purge = self.purges.entry(group.name.clone()).or_default();
            let (due, cursor) = (purge.note_scan(listed.iter().map(|(_, xid)| xid.id), began), purge.cursor(began));
            let page = self.errands.run(group, async |connection| {
                decision::delete(connection, &due).await?;
                decision::page(connection, cursor, DECISIONS_A_ROUND).await
            });
            purge.note_decisions(page.await.unwrap_or_default(), &names, Instant::now());
        }
    }

    /// Fails with the name of a group that did not answer.
    async fn settle<'g>(&self, group: &'g Group, decider: &'g Group, xid: &Xid) -> Result<(), &'g str> {
        let inquiry = self.errands.run(decider, async |connection| decision::inquire(connection, xid, PATIENCE).await);
        let Some(outcome) = inquiry.await.ok_or(&*decider.name)? else { return Ok(()) };
        let settling =
            self.errands.run(group, async |connection| branch::settle(connection, xid, outcome, PATIENCE).await);
        if settling.await.ok_or(&*group.name)? {
            group.note_unmarked_writes();
            group.recovered.fetch_add(1, Relaxed);
            tracing::info!("recovered transaction {} on group {}: {outcome:?}", xid.id, group.name);
        }
        Ok(())
    }
}

/// Commits a branch whose connection broke after the decision. Its client is told that it is committed, so the
/// group's statements wait for this.
pub(super) fn finish_soon(group: &Arc<Group>, xid: Xid) -> JoinHandle<()> {
    let (hold, group) = (group.hold(), Arc::downgrade(group));
    tokio::spawn(async move {
        let _hold = hold;
        loop {
            sleep(CLOSING_TIME).await;
            let Some(group) = group.upgrade().filter(|group| !group.is_retired()) else { return };
            let attempt = async {
                branch::settle(&mut group.connect_apart().await?, &xid, Outcome::Committed, Duration::ZERO).await
            };
            if let Ok(Ok(true)) = timeout(FINISHING_DEADLINE, attempt).await {
                return group.note_unmarked_writes();
            }
        }
    })
}
