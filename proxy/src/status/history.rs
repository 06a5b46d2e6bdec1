//! The last minutes, second by second, and the earlier counts that rates are worked out from.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use parking_lot::Mutex;
use serde::Serialize;

use super::{Traffic, milliseconds, per_second};
use crate::backend::{Backend, Event};
use crate::cluster::{Cluster, Snapshot};
use crate::usage::{Accesses, Latency, Totals, Usage, Way};

const TICK: Duration = Duration::from_secs(1);
const MOST_POINTS: usize = 900;
/// Rates are of the last 25 to 30 seconds.
const TICKS_BETWEEN_BASELINES: u64 = 5;
const MOST_BASELINES: usize = 6;

/// The counts are a second's.
#[derive(Clone, Serialize)]
pub struct Point {
    /// Milliseconds since 1970.
    pub at: u64,
    pub statements: f64,
    pub writes: f64,
    /// Scatters and gathers.
    pub across: f64,
    pub errors: f64,
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
}

pub(super) struct Counts {
    at: Instant,
    shards: BTreeMap<String, Vec<Accesses>>,
    servers: BTreeMap<String, Accesses>,
}

impl Counts {
    pub fn read(snapshot: &Snapshot, usage: &Usage) -> Self {
        let backends = snapshot.groups.iter().flat_map(|group| &group.members).map(|member| &member.backend);
        let count = |backend: &Backend| {
            (backend.url().to_string(), [Event::Read, Event::Write].map(|event| backend.load().count(event)))
        };
        Self { at: Instant::now(), shards: usage.shards(), servers: backends.map(count).collect() }
    }

    pub fn of_shard(&self, database: &str, shard: u32) -> Option<Accesses> {
        self.shards.get(database)?.get(shard as usize).copied()
    }

    pub fn of_server(&self, address: &str) -> Option<Accesses> {
        self.servers.get(address).copied()
    }

    pub fn seconds_since(&self, earlier: &Self) -> f64 {
        self.at.saturating_duration_since(earlier.at).as_secs_f64()
    }

    pub fn traffic(&self, earlier: &Self, of: impl Fn(&Self) -> Option<Accesses>) -> Traffic {
        let [now, before] = [self, earlier].map(|counts| of(counts).unwrap_or_default());
        let rate = |access: usize| per_second(now[access].saturating_sub(before[access]), self.seconds_since(earlier));
        Traffic { reads: now[0], writes: now[1], reads_per_second: rate(0), writes_per_second: rate(1) }
    }
}

/// Oldest first.
pub struct History {
    points: Mutex<VecDeque<Point>>,
    baselines: Mutex<VecDeque<Arc<Counts>>>,
}

impl Default for History {
    fn default() -> Self {
        let nothing = Counts { at: Instant::now(), shards: BTreeMap::new(), servers: BTreeMap::new() };
        Self { points: Mutex::default(), baselines: Mutex::new([Arc::new(nothing)].into()) }
    }
}

impl History {
    pub(super) fn baseline(&self) -> Arc<Counts> {
        self.baselines.lock()[0].clone()
    }

    pub fn points_after(&self, at: u64) -> Vec<Point> {
        self.points.lock().iter().filter(|point| point.at > at).cloned().collect()
    }

    pub async fn follow(self: Arc<Self>, cluster: Arc<Cluster>, usage: Arc<Usage>) {
        let mut last = (Instant::now(), usage.totals());
        for tick in 1.. {
            tokio::time::sleep(TICK).await;
            let now = (Instant::now(), usage.totals());
            push(&mut self.points.lock(), Point::between(&last, &now), MOST_POINTS);
            if tick % TICKS_BETWEEN_BASELINES == 0 {
                let counts = Arc::new(Counts::read(&cluster.snapshot(), &usage));
                push(&mut self.baselines.lock(), counts, MOST_BASELINES);
            }
            usage.age(now.0);
            last = now;
        }
    }
}

fn push<T>(ring: &mut VecDeque<T>, item: T, most: usize) {
    if ring.len() == most {
        ring.pop_front();
    }
    ring.push_back(item);
}

impl Point {
    fn between((began, before): &(Instant, Totals), (ended, after): &(Instant, Totals)) -> Self {
        let rate = |of: fn(&Totals) -> u64| per_second(of(after) - of(before), (*ended - *began).as_secs_f64());
        let mut latency = Latency::default();
        for (after, before) in after.latencies.iter().zip(&before.latencies) {
            if after.count() > before.count() {
                latency.add(&after.clone().since(before));
            }
        }
        let quantile = |quantile| (latency.count() > 0).then(|| milliseconds(latency.quantile(quantile)));
        Self {
            at: UNIX_EPOCH.elapsed().map_or(0, |now| now.as_millis() as u64),
            statements: rate(Totals::statements),
            writes: rate(|totals| totals.accesses[1]),
            across: rate(|totals| {
                [Way::Scatter, Way::Gather].iter().map(|&way| totals.latencies[way as usize].count()).sum()
            }),
            errors: rate(|totals| totals.errors.iter().sum()),
            p50_ms: quantile(0.5),
            p99_ms: quantile(0.99),
        }
    }
}
