//! One scheduler's metrics. The only label is the job's name, never a trigger's or a run's.

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::Served;

const LATENESS_BUCKETS: [f64; 14] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 3600.0];

type Label = [(&'static str, String); 1];

pub(super) struct Metrics {
    registry: Registry,
    lateness: Family<Label, Histogram>,
    rows: Family<Label, Counter>,
    running: Family<Label, Gauge>,
    failed: Family<Label, Counter>,
}

/// Those of one job.
pub(super) struct Meter {
    lateness: Histogram,
    rows: Counter,
    running: Gauge,
    failed: Counter,
}

/// Counts a run as running until it is dropped.
pub(super) struct Running(Gauge);

impl Metrics {
    pub(super) fn new(served: &Served) -> Self {
        let lateness = Family::new_with_constructor((|| Histogram::new(LATENESS_BUCKETS)) as fn() -> Histogram);
        let (rows, running, failed) = (Family::default(), Family::default(), Family::default());
        let mut registry = Registry::with_prefix("rhumb_job");
        registry.register("lateness_seconds", "From when a run was due to its start", lateness.clone());
        registry.register("rows", "Rows that this worker has handled", rows.clone());
        registry.register("runs_running", "Runs that this worker is on", running.clone());
        registry.register("runs_failed", "Failed runs, each counted by one worker", failed.clone());
        let metrics = Self { registry, lateness, rows, running, failed };
        metrics.declare(served);
        metrics
    }

    /// A counter that appears with its first event would hide that one from `increase`.
    pub(super) fn declare(&self, served: &Served) {
        served.jobs.keys().for_each(|job| drop(self.of(job)));
    }

    pub(super) fn of(&self, job: &str) -> Arc<Meter> {
        // The encoder escapes nothing. Names have no line ends.
        let label = [("job_name", job.replace('\\', "\\\\").replace('"', "\\\""))];
        Arc::new(Meter {
            lateness: self.lateness.get_or_create_owned(&label),
            rows: self.rows.get_or_create_owned(&label),
            running: self.running.get_or_create_owned(&label),
            failed: self.failed.get_or_create_owned(&label),
        })
    }

    pub(super) fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}

impl Meter {
    pub(super) fn started(&self, lateness: Duration) {
        self.lateness.observe(lateness.as_secs_f64());
    }

    pub(super) fn handled(&self, rows: u64) {
        self.rows.inc_by(rows);
    }

    pub(super) fn failed(&self, runs: u64) {
        self.failed.inc_by(runs);
    }

    pub(super) fn running(&self) -> Running {
        self.running.inc();
        Running(self.running.clone())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.dec();
    }
}
