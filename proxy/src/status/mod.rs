//! The proxy's state as plain values. `/metrics`, admin SQL and the console all read these, and so agree.

mod history;
pub mod routes;
pub mod rules;
mod servers;
pub mod sizes;
mod statements;

use std::time::Duration;

pub use history::{History, Point};
use serde::Serialize;
pub use servers::{GroupStatus, ServerStatus};
pub use statements::{KeyStatus, hot_keys, statements};

use self::history::Counts;
use crate::cluster::Cluster;
use crate::door::Door;
use crate::usage::{Totals, Usage};

#[derive(Serialize)]
pub struct Status {
    pub version: &'static str,
    pub uptime_seconds: u64,
    pub is_stopping: bool,
    pub clients: u32,
    pub max_clients: u32,
    pub layout_version: u64,
    /// Why the rules file or the tables could not be taken in.
    pub reload_fault: Option<String>,
    pub dropped_log_lines: u64,
    /// How far back rates and shares go.
    pub window_seconds: f64,
    pub groups: Vec<GroupStatus>,
    pub databases: Vec<DatabaseStatus>,
    #[serde(skip)]
    pub totals: Totals,
}

#[derive(Serialize)]
pub struct DatabaseStatus {
    pub name: String,
    pub shards: Vec<ShardStatus>,
}

#[derive(Serialize)]
pub struct ShardStatus {
    pub group: String,
    #[serde(flatten)]
    pub traffic: Traffic,
}

#[derive(Serialize, Clone, Copy)]
pub struct Traffic {
    pub reads: u64,
    pub writes: u64,
    pub reads_per_second: f64,
    pub writes_per_second: f64,
}

impl Status {
    pub fn read(cluster: &Cluster, usage: &Usage, history: &History, door: &Door, uptime: Duration) -> Self {
        let (snapshot, earlier) = (cluster.snapshot(), history.baseline());
        let now = Counts::read(&snapshot, usage);
        let database = |(name, rules): (&String, &rhumb_rules::Database)| {
            let shard = |shard| ShardStatus {
                group: rules.group(shard).to_owned(),
                traffic: now.traffic(&earlier, |counts| counts.of_shard(name, shard)),
            };
            DatabaseStatus { name: name.clone(), shards: (0..rules.shards()).map(shard).collect() }
        };
        Self {
            version: env!("CARGO_PKG_VERSION"),
            uptime_seconds: uptime.as_secs(),
            is_stopping: door.is_closing(),
            clients: door.clients(),
            max_clients: snapshot.rules.proxy.max_clients,
            layout_version: snapshot.layout_version(),
            reload_fault: cluster.reload_fault(),
            dropped_log_lines: usage.log.dropped(),
            window_seconds: now.seconds_since(&earlier),
            groups: snapshot.groups.iter().map(|group| GroupStatus::read(&snapshot, group, &now, &earlier)).collect(),
            databases: snapshot.layout().databases.iter().map(database).collect(),
            totals: usage.totals(),
        }
    }

    pub fn servers(&self) -> impl Iterator<Item = (&GroupStatus, &ServerStatus)> {
        self.groups.iter().flat_map(|group| group.servers.iter().map(move |server| (group, server)))
    }

    pub fn shards(&self) -> impl Iterator<Item = (&str, usize, &ShardStatus)> {
        self.databases.iter().flat_map(|DatabaseStatus { name, shards }| {
            shards.iter().enumerate().map(move |(number, shard)| (name.as_str(), number, shard))
        })
    }
}

/// To two decimals.
fn per_second(count: u64, seconds: f64) -> f64 {
    (count as f64 * 100.0 / seconds.max(0.001)).round() / 100.0
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}
