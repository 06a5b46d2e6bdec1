//! Repeats, times and limits loads.

use std::iter::Sum;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use miette::{IntoDiagnostic, Result, miette};

const DEADLINE: Duration = Duration::from_secs(600);
/// Quick loads are repeated for this long a round, since a few samples of them are mostly noise.
const SHORTEST_ROUND: Duration = Duration::from_millis(200);

/// Fails a load that hangs.
pub async fn within_deadline<T>(load: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(DEADLINE, load).await;
    outcome.map_err(|_| miette!("a load did not end within {} s", DEADLINE.as_secs()))?
}

/// Yields at least `rounds` times, and more often if the turns are quick.
pub fn turns(rounds: u32) -> impl Iterator<Item = u32> {
    let end = Instant::now() + SHORTEST_ROUND * rounds;
    (0..).take_while(move |&turn| turn < rounds || Instant::now() < end)
}

/// The times of one contender.
pub struct Timings {
    microseconds: Histogram<u64>,
}

impl Timings {
    pub fn new() -> Self {
        Self { microseconds: Histogram::new(3).expect("three significant figures are allowed") }
    }

    pub async fn time<T>(&mut self, load: impl Future<Output = Result<T>>) -> Result<T> {
        let start = Instant::now();
        let value = within_deadline(load).await?;
        self.microseconds.record(start.elapsed().as_micros() as u64).into_diagnostic()?;
        Ok(value)
    }

    pub fn median_milliseconds(&self) -> f64 {
        self.milliseconds_at(0.5)
    }

    pub fn milliseconds_at(&self, quantile: f64) -> f64 {
        self.microseconds.value_at_quantile(quantile) as f64 / 1000.0
    }

    pub fn count(&self) -> u64 {
        self.microseconds.len()
    }
}

impl Sum for Timings {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::new(), |all, part| Self { microseconds: all.microseconds + part.microseconds })
    }
}

/// The lower one, if there are two in the middle.
pub fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.collect();
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) / 2]
}
