//! The planner, without servers.

mod fingerprints;
mod golden;
mod pruning;
mod robustness;
mod shop;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run, so that a failure needs no file to be found again.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
