//! Counts and latencies. Each thread records into its own histogram, so recording never waits.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use thread_local::ThreadLocal;

use crate::cluster::{Group, Member};

const LONGEST_MICROSECONDS: u64 = 3_600_000_000;

struct Recorder {
    microseconds: Histogram<u64>,
    total: Duration,
    errors: u64,
}

impl Default for Recorder {
    fn default() -> Self {
        let microseconds = Histogram::new_with_max(LONGEST_MICROSECONDS, 2).expect("the bounds are valid");
        Self { microseconds, total: Duration::ZERO, errors: 0 }
    }
}

#[derive(Default)]
pub struct Metrics {
    recorders: ThreadLocal<Mutex<Recorder>>,
}

impl Metrics {
    #[inline]
    pub fn record(&self, took: Duration, succeeded: bool) {
        let mut recorder = self.recorders.get_or_default().lock();
        recorder.microseconds.saturating_record(took.as_micros() as u64);
        recorder.total += took;
        recorder.errors += u64::from(!succeeded);
    }

    pub fn statements(&self) -> u64 {
        self.recorders.iter().map(|recorder| recorder.lock().microseconds.len()).sum()
    }

    /// In Prometheus's text format.
    pub fn render(&self) -> String {
        let mut all = Recorder::default();
        for recorder in self.recorders.iter().map(Mutex::lock) {
            all.microseconds += &recorder.microseconds;
            all.total += recorder.total;
            all.errors += recorder.errors;
        }
        let (count, errors, seconds) = (all.microseconds.len(), all.errors, all.total.as_secs_f64());
        let mut text = format!(
            "# TYPE rhumb_statements_total counter\nrhumb_statements_total {count}\n\
             # TYPE rhumb_statement_errors_total counter\nrhumb_statement_errors_total {errors}\n\
             # TYPE rhumb_statement_seconds summary\n\
             rhumb_statement_seconds_sum {seconds}\nrhumb_statement_seconds_count {count}\n"
        );
        for quantile in [0.5, 0.99, 0.999] {
            let seconds = all.microseconds.value_at_quantile(quantile) as f64 / 1e6;
            let _ = writeln!(text, "rhumb_statement_seconds{{quantile=\"{quantile}\"}} {seconds}");
        }
        text
    }
}

pub fn render_servers(groups: &[Arc<Group>]) -> String {
    let series = |name: &str, kind: &str, value: fn(&Group, &Member) -> u64| {
        let members = groups.iter().flat_map(|group| group.members.iter().map(move |member| (group, member)));
        members.fold(format!("# TYPE {name} {kind}\n"), |text, (group, member)| {
            text + &format!(
                "{name}{{group=\"{}\",server={:?}}} {}\n",
                group.name,
                member.backend.url().to_string(),
                value(group, member)
            )
        })
    };
    series("rhumb_server_statements_total", "counter", |_, member| member.backend.uses())
        + &series("rhumb_server_up", "gauge", |_, member| member.is_responsive().into())
        + &series("rhumb_server_primary", "gauge", |group, member| std::ptr::eq(member, group.primary()).into())
}
