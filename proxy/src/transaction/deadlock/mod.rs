//! Ends deadlocks that span groups, which no single server can see.
//!
//! While a transaction on several groups is held up, its proxy joins the servers' lock waits into one graph. Each
//! party of a deadlock is held up, so each one's proxy posts its connections for the others to read.

mod graph;
mod locks;
mod watchlist;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
pub(super) use watchlist::Watch;
pub use watchlist::Watchlist;

use self::graph::Waits;
use self::locks::Locks;
use self::watchlist::Watched;
use super::xid::Id;
use crate::cluster::{Cluster, Errands, Group, Snapshot};

/// In milliseconds. InnoDB renews its lists only after 100 without a reader, so proxies must not keep in step.
const INTERVAL: std::ops::Range<u64> = 150..350;

pub async fn watch(cluster: Arc<Cluster>, watchlist: Arc<Watchlist>) {
    let (errands, mut were_busy) = (Errands::new("look for deadlocks"), foldhash::HashSet::default());
    loop {
        tokio::time::sleep(Duration::from_millis(fastrand::u64(INTERVAL))).await;
        let mut busy = watchlist.busy();
        let before = std::mem::replace(&mut were_busy, busy.iter().map(|(id, _)| *id).collect());
        busy.retain(|(id, _)| before.contains(id));
        if !busy.is_empty() {
            look(&cluster.snapshot(), &errands, &watchlist, busy).await;
        }
    }
}

async fn look(snapshot: &Snapshot, errands: &Errands, watchlist: &Watchlist, mut held_up: Vec<(Id, Watched)>) {
    let (groups, flavor) = (&snapshot.groups, snapshot.profile.dialect.flavor);
    let reads = groups.iter().map(|group| errands.run(group, async |connection| Locks::read(connection, flavor).await));
    let mut servers = join_all(reads).await;
    // One that has ended may have passed its connections on before they were read.
    held_up.retain(|(id, _)| watchlist.has(*id));
    let mut waits = Waits::default();
    for (number, (group, locks)) in groups.iter().zip(&mut servers).enumerate() {
        let Some(locks) = locks else { continue };
        locks.owners.extend(connections_on(group, &held_up));
        locks.add_to(&mut waits, number);
    }
    let victims = waits.victims();
    held_up.retain(|(id, _)| waits.is_waiting(*id));
    let (condemned, others): (Vec<_>, Vec<_>) =
        held_up.into_iter().partition(|(id, _)| victims.contains(id) && watchlist.condemn(*id));
    let act = async |group: &Arc<Group>, locks: &Option<Locks>| {
        let (locks, waiting) = (locks.as_ref()?, connections_on(group, &others));
        let errand = errands.run(group, async |connection| {
            for (victim, _) in connections_on(group, &condemned) {
                connection.kill(victim).await?;
            }
            if waiting.is_empty() { Ok(()) } else { locks.post(connection, &waiting).await }
        });
        errand.await
    };
    join_all(groups.iter().zip(&servers).map(|(group, locks)| act(group, locks))).await;
}

fn connections_on(group: &Group, transactions: &[(Id, Watched)]) -> Vec<(u32, Id)> {
    let on_group = |(id, watched): &(Id, Watched)| {
        watched.connections.iter().find(|(name, _)| *name == group.name).map(|(_, connection)| (*connection, *id))
    };
    transactions.iter().filter_map(on_group).collect()
}
