//! Gives shards to lanes until the run has ended, and ends it when its shards have.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{Id, JoinSet};
use tokio::time::Instant;

use super::lane::{self, Report, Turn};
use super::view::View;
use super::{Shift, order};
use crate::store::patiently;
use crate::{Checkpoint, Error, Run, RunState, ShardState, Slice, Status, Stop};

/// The most between two tries of a shard whose work was disturbed.
const LONGEST_REST: Duration = Duration::from_secs(1);

struct Crew {
    shift: Arc<Shift>,
    view: View,
    /// Places in the view's shards.
    preference: Vec<usize>,
    lanes: JoinSet<Report>,
    held: HashMap<Id, u32>,
    turns: HashMap<u32, LastTurn>,
    /// After it found too many shards held, the worker lets others go first.
    quiet_until: Instant,
}

/// How this worker's last turn at a shard went.
struct LastTurn {
    /// Only a checkpoint that was read after this counts.
    ended: Instant,
    trouble: Option<Trouble>,
}

/// Disturbances in a row, with no step between them.
struct Trouble {
    since: Instant,
    count: u32,
    error: String,
}

/// Returns when the run has ended, or `stop` was requested.
pub(crate) async fn work(shift: Shift, run: Run, slice: Option<Slice>, stop: &Stop) -> Result<Status, Error> {
    let shift = Arc::new(shift);
    let shards = patiently(shift.job.limits.patience, || shift.runs.0.shards()).await?;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &number in shift.scope.shards.keys() {
        let gone = || Error::Job(format!("the run covers shard {number}, which the database no longer has"));
        groups.entry(shards.get(number as usize).ok_or_else(gone)?.group.clone()).or_default().push(number);
    }
    *shift.shards.lock() = shards;
    let places: HashMap<u32, usize> = shift.scope.shards.keys().copied().zip(0..).collect();
    let mut crew = Crew {
        preference: order::preference(&groups, slice).iter().map(|shard| places[shard]).collect(),
        view: View::new(&shift, run, groups),
        shift,
        lanes: JoinSet::new(),
        held: HashMap::new(),
        turns: HashMap::new(),
        quiet_until: Instant::now(),
    };
    let outcome = tokio::select! {
        outcome = crew.supervise() => outcome,
        () = stop.requested() => Ok(()),
    };
    crew.shift.halt.send_replace(true);
    crew.shift.facts.leaving.request();
    while crew.lanes.join_next().await.is_some() {}
    let status = crew.view.status().clone();
    outcome.map(|()| status)
}

impl Crew {
    async fn supervise(&mut self) -> Result<(), Error> {
        let mut has_finished_one = false;
        loop {
            let run = self.view.status().run.clone();
            if !run.is_open() {
                return Ok(());
            }
            let is_paused = run.state == RunState::Paused;
            if self.shift.halt.send_if_modified(|is_halted| std::mem::replace(is_halted, is_paused) != is_paused) {
                self.shift.facts.observer.note(if is_paused {
                    "the run is paused; waiting"
                } else {
                    "the run goes on"
                });
            }
            match self.conclude(&run).await {
                Ok(true) => continue,
                Err(error) if !error.is_transient() => return Err(error),
                _ if is_paused => {}
                _ => self.start_lanes(run.attempt),
            }
            // The run may be over, which should not wait for the next regular look.
            if std::mem::take(&mut has_finished_one) && self.lanes.is_empty() {
                self.view.urge();
            }
            tokio::select! {
                Some(joined) = self.lanes.join_next_with_id() => {
                    let (id, report) = joined.map_err(|error| Error::Job(format!("a lane of the worker has ended: {error}")))?;
                    has_finished_one = report.outcome.is_ok();
                    self.note(id, report)?;
                }
                Some(sighting) = self.view.next() => {
                    self.view.absorb(sighting, &self.shift, !self.lanes.is_empty())?;
                    self.shift.facts.observer.progress(&self.view.status());
                }
            }
        }
    }

    /// Ends the run if it is out of time, or all of its shards have ended. Returns whether it has news of the run.
    async fn conclude(&mut self, run: &Run) -> Result<bool, Error> {
        let (runs, key) = (self.shift.runs.clone(), run.key());
        let have_ended = |view: &View| view.status().shards.iter().all(Checkpoint::has_ended);
        let error = if have_ended(&self.view) {
            // Shards that have succeeded are no longer watched, and a fail-over may have lost their last steps.
            let (asked, all) = (Instant::now(), self.shift.scope.shards.keys().copied().collect::<Vec<_>>());
            self.view.set_shards(runs.checkpoints(&key, &all, false).await?, asked);
            if !have_ended(&self.view) {
                return Ok(false);
            }
            self.view.status().failure()
        } else if let Some(limit) = self.shift.job.limits.timeout.filter(|&limit| run.has_outlasted(limit)) {
            Some(crate::store::out_of_time(limit))
        } else {
            return Ok(false);
        };
        let rows = self.view.status().rows();
        runs.end(run, rows, error.as_deref()).await?;
        self.view.set_run(runs.get(&key).await?);
        Ok(true)
    }

    fn start_lanes(&mut self, attempt: u32) {
        let limits = &self.shift.job.limits;
        let status = self.view.status();
        let is_mine = |shard: &Checkpoint| self.held.values().any(|&held| held == shard.shard);
        let is_news = |shard: &Checkpoint| {
            self.view
                .seen(shard.shard)
                .is_some_and(|seen| self.turns.get(&shard.shard).is_none_or(|turn| turn.is_before(seen)))
        };
        let of_others =
            status.with_state(ShardState::Running).filter(|shard| !is_mine(shard) && is_news(shard)).count();
        let most = limits.total_concurrency.map_or(usize::MAX, |most| (most as usize).saturating_sub(of_others));
        let room = most.min(limits.concurrency as usize).saturating_sub(self.lanes.len());
        let free = (self.preference.iter().map(|&place| &status.shards[place]))
            .filter(|shard| shard.state == ShardState::Waiting && !is_mine(shard) && is_news(shard));
        // A shard that was begun goes first, so that it does not wait for all others after its worker is lost.
        let begun_first =
            free.clone().filter(|shard| shard.worker.is_some()).chain(free.filter(|shard| shard.worker.is_none()));
        let chosen: Vec<_> =
            begun_first.take(if Instant::now() < self.quiet_until { 0 } else { room }).cloned().collect();
        drop(status);
        for shard in chosen {
            let trouble = self.turns.get(&shard.shard).and_then(|turn| turn.trouble.as_ref());
            let verdict = (trouble.filter(|trouble| trouble.since.elapsed() > limits.patience))
                .map(|trouble| format!("no progress for {} ms: {}", limits.patience.as_millis(), trouble.error));
            let number = shard.shard;
            self.held.insert(self.lanes.spawn(lane::run(self.shift.clone(), shard, attempt, verdict)).id(), number);
        }
    }

    fn note(&mut self, id: Id, Report { has_advanced, outcome }: Report) -> Result<(), Error> {
        let Some(shard) = self.held.remove(&id) else { return Ok(()) };
        let earlier = self.turns.remove(&shard).and_then(|turn| turn.trouble).filter(|_| !has_advanced);
        let trouble = match outcome {
            Ok(Turn::Over) => None,
            Ok(Turn::Crowded) => {
                self.quiet_until = Instant::now() + Duration::from_millis(fastrand::u64(..500));
                earlier
            }
            Err(error) => {
                let (since, count) = earlier.map_or((Instant::now(), 1), |trouble| (trouble.since, trouble.count + 1));
                // By then it has also failed to mark the shard as failed.
                if !error.is_transient()
                    || count > 2 && since.elapsed() > (self.shift.job.limits.patience + LONGEST_REST * 5) * 2
                {
                    return Err(error);
                } else if count.is_power_of_two() {
                    self.shift.warn(&self.shift.context(shard), format_args!("{error}; going back to its checkpoint"));
                }
                Some(Trouble { since, count, error: error.to_string() })
            }
        };
        self.turns.insert(shard, LastTurn { ended: Instant::now(), trouble });
        Ok(())
    }
}

impl LastTurn {
    fn is_before(&self, seen: Instant) -> bool {
        let rest = self.trouble.as_ref().map_or(Duration::ZERO, |trouble| LONGEST_REST * trouble.count.min(10) / 10);
        self.ended + rest <= seen
    }
}
