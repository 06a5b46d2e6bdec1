//! One thread's costs by fingerprint, in bounded memory.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::{Finished, Latency, Shape, Way, add};

/// An entry takes about 5 kB.
pub const CAPACITY: usize = 1000;
const OTHERS: &str = "(all others)";

#[derive(Clone)]
pub struct Costs {
    pub shape: Arc<Shape>,
    pub latency: Latency<1>,
    /// The calls that went each [`Way`].
    pub ways: [u64; Way::ALL.len()],
    pub shards: u64,
    pub most_shards: usize,
    pub rows: u64,
    pub errors: u64,
    pub last_error: Option<u16>,
    /// The calls and the time from before each of the two recent periods.
    marks: [(u64, Duration); 2],
}

impl Costs {
    fn new(shape: Arc<Shape>) -> Self {
        let (latency, ways, shards, most_shards, rows, errors, last_error, marks) = Default::default();
        Self { shape, latency, ways, shards, most_shards, rows, errors, last_error, marks }
    }

    pub fn recent_calls(&self) -> u64 {
        self.latency.count() - self.marks[0].0
    }

    pub fn recent_time(&self) -> Duration {
        self.latency.sum() - self.marks[0].1
    }

    fn add(&mut self, other: &Self) {
        self.latency.add(&other.latency);
        add(&mut self.ways, &other.ways);
        self.shards += other.shards;
        self.most_shards = self.most_shards.max(other.most_shards);
        self.rows += other.rows;
        self.errors += other.errors;
        self.last_error = other.last_error.or(self.last_error);
        for (own, (calls, time)) in self.marks.iter_mut().zip(other.marks) {
            *own = (own.0 + calls, own.1 + time);
        }
    }
}

#[derive(Default)]
pub struct Statements(HashMap<u64, Box<Costs>>);

impl Statements {
    #[inline]
    pub fn record(&mut self, &Finished { shape, took, trace, error, .. }: &Finished) {
        let costs = match self.0.get_mut(&shape.fingerprint) {
            Some(costs) => costs,
            None => self.admit(shape),
        };
        costs.latency.record(took);
        costs.ways[trace.way() as usize] += 1;
        costs.shards += trace.shards().len() as u64;
        costs.most_shards = costs.most_shards.max(trace.shards().len());
        costs.rows += trace.rows;
        if error.is_some() {
            (costs.errors, costs.last_error) = (costs.errors + 1, error);
        }
    }

    #[cold]
    fn admit(&mut self, shape: &Arc<Shape>) -> &mut Box<Costs> {
        if self.0.len() >= CAPACITY {
            self.make_room();
        }
        self.0.entry(shape.fingerprint).or_insert_with(|| Box::new(Costs::new(shape.clone())))
    }

    /// Keeps the costliest of all time and the costliest of late, so that an old one cannot keep a new one out.
    /// The rest are folded into one entry, and the sums stay exact.
    fn make_room(&mut self) {
        let shape = Arc::new(Shape::new("", OTHERS));
        let mut others = self.0.remove(&shape.fingerprint).unwrap_or_else(|| Box::new(Costs::new(shape)));
        let mut all: Vec<_> = self.0.drain().map(|(_, costs)| costs).collect();
        all.sort_by_key(|costs| Reverse(costs.latency.sum()));
        all[CAPACITY / 4..].sort_by_key(|costs| Reverse(costs.recent_time()));
        all.drain(CAPACITY * 3 / 4..).for_each(|costs| others.add(&costs));
        self.0.extend(all.into_iter().chain([others]).map(|costs| (costs.shape.fingerprint, costs)));
    }

    pub fn age(&mut self) {
        for costs in self.0.values_mut() {
            costs.marks = [costs.marks[1], (costs.latency.count(), costs.latency.sum())];
        }
    }

    pub fn add_to(&self, all: &mut HashMap<u64, Costs>) {
        for (&fingerprint, own) in &self.0 {
            all.entry(fingerprint).and_modify(|costs| costs.add(own)).or_insert_with(|| Costs::clone(own));
        }
    }
}
