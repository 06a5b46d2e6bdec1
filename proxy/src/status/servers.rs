//! Groups, their servers and the pools to them.

use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

use super::{Counts, Traffic, milliseconds};
use crate::backend::Event;
use crate::cluster::{Group, Member, Snapshot};

#[derive(Serialize)]
pub struct GroupStatus {
    pub name: String,
    pub is_writable: bool,
    /// A replica that is further behind gets no reads.
    pub max_lag_ms: f64,
    pub in_doubt: usize,
    pub recovered: usize,
    pub servers: Vec<ServerStatus>,
}

#[derive(Serialize)]
pub struct ServerStatus {
    pub address: String,
    pub is_primary: bool,
    pub is_up: bool,
    pub is_drained: bool,
    /// `up`, `down`, `drained`, `lagging` or `read-only`.
    pub state: &'static str,
    pub lag_ms: Option<f64>,
    #[serde(flatten)]
    pub traffic: Traffic,
    /// Of its group's recent reads, from 0 to 1.
    pub read_share: f64,
    pub lookups: u64,
    pub shared_lookups: u64,
    pub pool: PoolStatus,
}

#[derive(Serialize)]
pub struct PoolStatus {
    pub size: u32,
    pub active: usize,
    pub idle: usize,
    pub waiting: usize,
    pub timeouts: u64,
}

impl GroupStatus {
    pub(super) fn read(snapshot: &Snapshot, group: &Group, now: &Counts, earlier: &Counts) -> Self {
        let max_lag_ms = snapshot.rules.groups.get(&group.name).map_or(0.0, |rules| milliseconds(rules.max_lag));
        let is_writable = group.is_writable();
        let server = |member: &Member| {
            let (backend, is_primary) = (&member.backend, std::ptr::eq(member, group.primary()));
            let (address, count) = (backend.url().to_string(), |event| backend.load().count(event));
            let (is_up, is_drained) = (member.is_responsive(), backend.is_drained());
            let lag_ms = group.lag_of(member).filter(|_| !is_primary).map(milliseconds);
            let state = match is_primary {
                false if is_drained => "drained",
                _ if !is_up => "down",
                true if !is_writable => "read-only",
                false if lag_ms.is_some_and(|lag| lag > max_lag_ms) => "lagging",
                _ => "up",
            };
            let pool = PoolStatus {
                size: snapshot.rules.proxy.pool_size,
                active: backend.in_flight(),
                idle: backend.idle(),
                waiting: backend.waiting(),
                timeouts: count(Event::PoolTimeout),
            };
            let traffic = now.traffic(earlier, |counts| counts.of_server(&address));
            let (shared_lookups, lookups) = (count(Event::SharedLookup), count(Event::Lookup));
            ServerStatus {
                address,
                is_primary,
                is_up,
                is_drained,
                state,
                lag_ms,
                traffic,
                read_share: 0.0,
                lookups,
                shared_lookups,
                pool,
            }
        };
        let mut servers: Vec<_> = group.members.iter().map(server).collect();
        let reads: f64 = servers.iter().map(|server| server.traffic.reads_per_second).sum();
        for server in servers.iter_mut().filter(|_| reads > 0.0) {
            server.read_share = (server.traffic.reads_per_second / reads * 1e3).round() / 1e3;
        }
        let (in_doubt, recovered) = (group.in_doubt.load(Relaxed), group.recovered.load(Relaxed));
        Self { name: group.name.clone(), is_writable, max_lag_ms, in_doubt, recovered, servers }
    }
}
