//! How long some statements took.

use std::time::Duration;

use hdrhistogram::Histogram;

const LONGEST_MICROSECONDS: u64 = 3_600_000_000;

/// Quantiles have `DIGITS` significant digits; the count and the sum are exact.
#[derive(Clone)]
pub struct Latency<const DIGITS: u8 = 2> {
    microseconds: Histogram<u64>,
    sum: Duration,
}

impl<const DIGITS: u8> Default for Latency<DIGITS> {
    fn default() -> Self {
        let microseconds = Histogram::new_with_max(LONGEST_MICROSECONDS, DIGITS).expect("the bounds are valid");
        Self { microseconds, sum: Duration::ZERO }
    }
}

impl<const DIGITS: u8> Latency<DIGITS> {
    #[inline]
    pub fn record(&mut self, took: Duration) {
        self.microseconds.saturating_record(took.as_micros() as u64);
        self.sum += took;
    }

    pub fn add(&mut self, other: &Self) {
        self.microseconds += &other.microseconds;
        self.sum += other.sum;
    }

    /// What has been added since it was `earlier`.
    pub fn since(mut self, earlier: &Self) -> Self {
        self.microseconds -= &earlier.microseconds;
        Self { sum: self.sum - earlier.sum, ..self }
    }

    pub fn count(&self) -> u64 {
        self.microseconds.len()
    }

    pub fn count_within(&self, bound: Duration) -> u64 {
        self.microseconds.count_between(0, bound.as_micros() as u64)
    }

    pub fn sum(&self) -> Duration {
        self.sum
    }

    pub fn quantile(&self, quantile: f64) -> Duration {
        Duration::from_micros(self.microseconds.median_equivalent(self.microseconds.value_at_quantile(quantile)))
    }
}
