//! What clients' statements cost, and where they go.
//!
//! Each thread has a recorder of its own, whose lock only a reader ever contends for. A statement that has been seen
//! before allocates nothing, and reads no clock that its session would not read anyway.

mod errors;
mod keys;
mod latency;
mod log;
mod shape;
mod statements;
mod trace;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::log::STATEMENT_LOG_THREAD;
pub use self::shape::Shape;
pub use errors::ErrorKind;
pub use keys::HotKey;
pub use latency::Latency;
pub use log::{Origin, StatementLog};
use parking_lot::Mutex;
use rhumb_wire::ParameterValue;
pub use statements::Costs;
use thread_local::ThreadLocal;
pub use trace::{Trace, Way};

use self::keys::Keys;
use self::statements::Statements;

/// What is recent is of the running period and the one before it.
const PERIOD: Duration = Duration::from_secs(30);

/// Reads, and then writes.
pub type Accesses = [u64; 2];

/// A statement that has ended.
pub struct Finished<'a> {
    pub shape: &'a Arc<Shape>,
    pub took: Duration,
    pub trace: &'a Trace,
    /// The one whose shards it used.
    pub database: &'a str,
    pub error: Option<u16>,
}

/// Aligned, so that no two threads' recorders share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Recorder {
    totals: Totals,
    shards: Vec<(String, Vec<Accesses>)>,
    statements: Statements,
    keys: Keys,
}

/// Since the start.
#[derive(Default, Clone)]
pub struct Totals {
    /// By [`Way`].
    pub latencies: [Latency; Way::ALL.len()],
    /// By [`ErrorKind`].
    pub errors: [u64; ErrorKind::ALL.len()],
    /// Of the statements that used a shard.
    pub accesses: Accesses,
}

impl Totals {
    pub fn statements(&self) -> u64 {
        self.latencies.iter().map(Latency::count).sum()
    }
}

pub struct Usage {
    pub log: StatementLog,
    recorders: ThreadLocal<Mutex<Recorder>>,
    /// When the earlier period began, and the running one.
    periods: Mutex<[Instant; 2]>,
}

impl Usage {
    pub fn start() -> std::io::Result<Self> {
        Ok(Self { log: StatementLog::start()?, recorders: ThreadLocal::new(), periods: [Instant::now(); 2].into() })
    }

    /// `key` gives the column and the value of the statement's one key, and is asked only of a sample.
    #[inline]
    pub fn record<'k>(&self, finished: &Finished, key: impl FnOnce() -> Option<(&'k str, ParameterValue<'k>)>) {
        let (Finished { trace, database, took, error, .. }, recorder) = (finished, self.recorders.get_or_default());
        let Recorder { totals, shards, statements, keys } = &mut *recorder.lock();
        totals.latencies[trace.way() as usize].record(*took);
        if let Some(code) = *error {
            totals.errors[ErrorKind::of(code) as usize] += 1;
        }
        statements.record(finished);
        let Some(&last) = trace.shards().last() else { return };
        let access = usize::from(trace.is_write);
        totals.accesses[access] += 1;
        if finished.shape.is_of_jobs {
            return;
        }
        let position = shards.iter().position(|(name, _)| name == database).unwrap_or_else(|| {
            shards.push(((*database).to_owned(), Vec::new()));
            shards.len() - 1
        });
        let counts = &mut shards[position].1;
        if counts.len() <= last as usize {
            counts.resize(last as usize + 1, [0; 2]);
        }
        trace.shards().iter().for_each(|&shard| counts[shard as usize][access] += 1);
        if trace.shards().len() == 1
            && Keys::takes_sample()
            && let Some((column, value)) = key()
        {
            keys.record(database, column, value, last);
        }
    }

    fn each(&self, mut visit: impl FnMut(&mut Recorder)) {
        self.recorders.iter().for_each(|recorder| visit(&mut recorder.lock()));
    }

    pub fn totals(&self) -> Totals {
        let mut all = Totals::default();
        self.each(|Recorder { totals, .. }| {
            all.latencies.iter_mut().zip(&totals.latencies).for_each(|(all, own)| all.add(own));
            add(&mut all.errors, &totals.errors);
            add(&mut all.accesses, &totals.accesses);
        });
        all
    }

    /// By database. A list ends with the last shard that has been used.
    pub fn shards(&self) -> BTreeMap<String, Vec<Accesses>> {
        let mut all = BTreeMap::<_, Vec<Accesses>>::new();
        self.each(|recorder| {
            for (database, own) in &recorder.shards {
                let counts = all.entry(database.clone()).or_default();
                counts.resize(counts.len().max(own.len()), [0; 2]);
                add(counts.as_flattened_mut(), own.as_flattened());
            }
        });
        all
    }

    /// The costliest of late come first.
    pub fn statements(&self) -> Vec<Costs> {
        let mut all = foldhash::HashMap::default();
        self.each(|recorder| recorder.statements.add_to(&mut all));
        let mut all: Vec<Costs> = all.into_values().collect();
        all.sort_by_key(|costs| std::cmp::Reverse((costs.recent_time(), costs.latency.sum())));
        all
    }

    pub fn forget_statements(&self) {
        self.each(|recorder| recorder.statements = Statements::default());
    }

    /// The hottest come first.
    pub fn hot_keys(&self) -> Vec<HotKey> {
        let mut all = foldhash::HashMap::default();
        self.each(|recorder| recorder.keys.add_to(&mut all));
        keys::hottest(all.into_values())
    }

    /// How far back the recent figures of statements and keys go.
    pub fn recent_span(&self) -> Duration {
        self.periods.lock()[0].elapsed()
    }

    /// Begins a new period, if one is due.
    pub fn age(&self, now: Instant) {
        let mut periods = self.periods.lock();
        if now.saturating_duration_since(periods[1]) >= PERIOD {
            *periods = [periods[1], now];
            self.each(|recorder| {
                recorder.statements.age();
                recorder.keys.age();
            });
        }
    }
}

fn add(sums: &mut [u64], counts: &[u64]) {
    sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(usage: &Usage, text: &str, micros: u64, key: i128) {
        let mut trace = Trace::default();
        trace.visit(0, (key % 4) as u32, false);
        let (shape, took) = (&Arc::new(Shape::new("shop", text)), Duration::from_micros(micros));
        let finished = Finished { shape, took, trace: &trace, database: "shop", error: None };
        usage.record(&finished, || Some(("users.id", ParameterValue::Integer(key))));
    }

    #[test]
    fn the_threads_add_up() {
        let usage = Usage::start().unwrap();
        std::thread::scope(|scope| {
            for micros in [100, 100, 9_000] {
                let usage = &usage;
                scope.spawn(move || (0..400).for_each(|key| run(usage, "SELECT ?", micros, key)));
            }
        });
        assert_eq!((usage.totals().statements(), &usage.shards()["shop"][..]), (1200, &[[300, 0]; 4][..]));
        let [only] = &usage.statements()[..] else { panic!("one statement") };
        assert_eq!(only.latency.sum(), Duration::from_micros(400 * 9_200));
        let [p50, p99] = [0.5, 0.99].map(|quantile| only.latency.quantile(quantile).as_micros());
        assert!((95..=105).contains(&p50) && (8_500..=9_500).contains(&p99), "{p50} {p99}");
    }

    #[test]
    fn a_flood_of_statements_and_keys_hides_neither_a_costly_one_nor_a_hot_one() {
        let usage = Usage::start().unwrap();
        run(&usage, "SELECT once", 5_000_000, 1);
        let later = |periods| Instant::now() + PERIOD * periods;
        [1, 2].into_iter().for_each(|periods| usage.age(later(periods)));
        for number in 0..30_000 {
            run(&usage, &format!("SELECT c{number}"), 100, 1000 + number);
            if number % 50 == 0 {
                run(&usage, "SELECT often", 100, 17);
            }
        }
        let statements = usage.statements();
        let calls = |text: &str| statements.iter().find(|costs| costs.shape.text == text).unwrap().latency.count();
        assert!(statements.len() <= statements::CAPACITY + 1);
        assert_eq!((calls("SELECT often"), calls("SELECT once")), (600, 1));
        assert_eq!(statements.iter().map(|costs| costs.latency.count()).sum::<u64>(), 30_601);

        let [hot] = &usage.hot_keys()[..] else { panic!("{:?}", usage.hot_keys()) };
        assert_eq!((&*hot.column, &*hot.value, hot.shard), ("users.id", "17", 1));
        assert!((100..1200).contains(&hot.statements), "{hot:?}");
        [3, 4].into_iter().for_each(|periods| usage.age(later(periods)));
        assert!(usage.hot_keys().is_empty());
    }
}
