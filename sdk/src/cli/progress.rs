//! A run's progress on standard error: bars on a terminal, and otherwise a line now and then.

use std::collections::VecDeque;
use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::report::{duration, printable};
use crate::worker::Plain;
use crate::{Observer, RunState, ShardState, Status};

const LINE_TIME: Duration = Duration::from_secs(10);
/// The rate and the time left are of this much of the past.
const MEMORY: Duration = Duration::from_secs(20);
const MOST_SHARD_BARS: usize = 8;
const STEPS: u64 = 1000;

pub(super) struct Screen {
    bars: MultiProgress,
    /// Standard output is for the report alone.
    diverts_output: bool,
    state: Mutex<State>,
}

struct State {
    /// The run's, and then some shards'.
    shown: Vec<ProgressBar>,
    /// The time, the rows and the progress.
    samples: VecDeque<(Instant, u64, f64)>,
    last_line: Instant,
    ended: Option<Status>,
}

impl Screen {
    pub(super) fn new(diverts_output: bool) -> Self {
        let state = State { shown: Vec::new(), samples: VecDeque::new(), last_line: Instant::now(), ended: None };
        Self { bars: MultiProgress::new(), diverts_output, state: Mutex::new(state) }
    }

    /// Takes the bars away, and returns how the run stood at the end.
    pub(super) fn finish(&self) -> Option<Status> {
        let mut state = self.state.lock();
        state.shown.drain(..).for_each(|bar| bar.finish_and_clear());
        state.ended.take()
    }

    fn draw(&self, shown: &mut Vec<ProgressBar>, status: &Status, outlook: String) {
        let running = status.with_state(ShardState::Running).filter(|_| status.shards.len() > 1).take(MOST_SHARD_BARS);
        let of_shards = running.map(|shard| {
            let worker = printable(shard.worker.as_deref().unwrap_or_default());
            (format!("shard {}", shard.shard), shard.progress, format!("{} rows, {worker}", HumanCount(shard.rows)))
        });
        let lines: Vec<_> = [("all".to_owned(), status.progress(), outlook)].into_iter().chain(of_shards).collect();
        for bar in shown.drain(lines.len().min(shown.len())..) {
            bar.finish_and_clear();
            self.bars.remove(&bar);
        }
        shown.resize_with(lines.len(), || {
            let style = ProgressStyle::with_template("{prefix:>10} {bar:16.cyan/dim} {percent:>3}% {wide_msg}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
            self.bars.add(ProgressBar::new(STEPS).with_style(style))
        });
        for (bar, (name, progress, message)) in shown.iter().zip(lines) {
            bar.set_prefix(name);
            bar.set_position((progress * STEPS as f64) as u64);
            bar.set_message(message);
        }
    }
}

impl State {
    /// Such as `9,500 rows/s, 12s left`, as far as it can be told.
    fn outlook(&mut self, status: &Status) -> Option<String> {
        let (now, rows, progress) = (Instant::now(), status.rows(), status.progress());
        // Until every group has answered, a run that was joined seems to leap.
        let has_begun = self.samples.front().is_some_and(|(at, ..)| at.elapsed() > Duration::from_millis(100));
        self.samples.retain(|(at, ..)| at.elapsed() < MEMORY && status.run.state == RunState::Running);
        self.samples.iter_mut().filter(|_| !has_begun).for_each(|sample| *sample = (sample.0, rows, progress));
        self.samples.push_back((now, rows, progress));
        let &(then, rows_then, progress_then) = self.samples.front()?;
        let seconds = Some((now - then).as_secs_f64()).filter(|&seconds| seconds > 0.5)?;
        let left = Duration::try_from_secs_f64((1.0 - progress) / (progress - progress_then) * seconds).ok();
        let rate = (rows > 0)
            .then(|| format!("{} rows/s", HumanCount((rows.saturating_sub(rows_then) as f64 / seconds) as u64)));
        let parts: Vec<_> = rate.into_iter().chain(left.map(|left| format!("{} left", duration(left)))).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

impl Observer for Screen {
    fn note(&self, line: &str) {
        self.bars.suspend(|| Plain.note(&printable(line)));
    }

    fn progress(&self, status: &Status) {
        let mut state = self.state.lock();
        let parts: Vec<_> = state.outlook(status).into_iter().chain([status.tally()]).collect();
        if !self.bars.is_hidden() {
            self.draw(&mut state.shown, status, parts.join(", "));
        } else if state.last_line.elapsed() > LINE_TIME {
            state.last_line = Instant::now();
            Plain.note(&format!("{:.0}%: {}", status.progress() * 100.0, parts.join(", ")));
        }
    }

    fn output(&self, line: &[u8], is_error: bool) {
        self.bars.suspend(|| {
            Plain.output(line, is_error || self.diverts_output);
            let _ = std::io::stdout().flush();
        });
    }

    fn ended(&self, status: &Status) {
        let mut state = self.state.lock();
        state.samples.clear();
        state.ended = Some(status.clone());
    }
}
