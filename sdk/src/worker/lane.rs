//! One claim of one shard: taking its lease, keeping it while the work goes on, and giving it up.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Owned, Shift, Source, external, task, transactional};
use crate::job::Work;
use crate::store::{Claim, Ending, Step, patiently};
use crate::{Checkpoint, Context, Error, RunState};

/// What a handler has to return in once its worker is leaving.
const GRACE: Duration = Duration::from_secs(10);
/// A row that takes its worker down, as by exhausting its memory, must not do that for ever.
const MOST_STALLS: u32 = 10;
const RENEWAL_RETRY: Duration = Duration::from_millis(100);

pub(super) struct Lane {
    pub(super) shift: Arc<Shift>,
    pub(super) context: Context,
    pub(super) claim: Claim,
    pub(super) tenure: Tenure,
    has_advanced: bool,
}

/// The time up to which no other worker can have the shard, by this machine's steady clock.
#[derive(Clone)]
pub(super) struct Tenure(Arc<Mutex<Instant>>);

pub(super) struct Report {
    pub(super) has_advanced: bool,
    pub(super) outcome: Result<Turn, Error>,
}

pub(super) enum Turn {
    /// The shard was worked on, or was not to be had.
    Over,
    /// As many shards are held as all workers together may have.
    Crowded,
}

/// With a `verdict`, it only marks the shard as failed.
pub(super) async fn run(shift: Arc<Shift>, shard: Checkpoint, attempt: u32, verdict: Option<String>) -> Report {
    let (length, asked) = (shift.job.limits.lease, Instant::now());
    let claim = match shift.runs.claim(&shift.facts.run, &shard, attempt, &shift.worker, length).await {
        Ok(Some(claim)) => claim,
        other => return Report { has_advanced: false, outcome: other.map(|_| Turn::Over) },
    };
    let (context, tenure) = (shift.context(shard.shard), Tenure(Arc::new(Mutex::new(asked + length))));
    if let Some(worker) = shard.worker.filter(|worker| claim.stalls > 0 && *worker != shift.worker) {
        context.log(format_args!("taken over from {worker}"));
    }
    let mut lane = Lane { shift, context, claim, tenure, has_advanced: false };
    let outcome = lane.hold(verdict).await;
    if outcome.is_err() {
        // If this fails too, the lease runs out.
        let _ = tokio::time::timeout(length, lane.settle(&Ending::Released)).await;
    }
    Report { has_advanced: lane.has_advanced, outcome }
}

impl Lane {
    pub(super) fn source(shift: &Shift) -> Result<&Source, Error> {
        shift.source.as_ref().ok_or_else(|| Error::Job("the job reads no table".to_owned()))
    }

    /// Moves the checkpoint outside any transaction.
    pub(super) async fn advance(&mut self, step: Step) -> Result<(), Error> {
        let is_held = self.shift.runs.0.change(self.claim.advance(&step)).await?;
        if is_held {
            self.note(step);
        }
        if is_held { Ok(()) } else { Err(lost()) }
    }

    pub(super) fn note(&mut self, step: Step) {
        self.shift.facts.observer.handled(step.rows);
        self.claim.note(step);
        self.has_advanced = true;
    }

    async fn hold(&mut self, verdict: Option<String>) -> Result<Turn, Error> {
        let shift = self.shift.clone();
        let mut keeper = Owned::spawn(keep(shift.clone(), self.claim.clone(), self.tenure.clone()));
        // Both are looked at after the claim, so that a worker with an old view does no harm.
        let is_running = shift.runs.get(&shift.facts.run).await?.state == RunState::Running;
        let is_crowded = match shift.job.limits.total_concurrency {
            Some(most) => shift.runs.leases(&shift.facts.run).await? > most as usize,
            None => false,
        };
        let stalled =
            || format!("{MOST_STALLS} workers in a row were lost at this place; look at their logs and memory");
        let ending = match verdict.or_else(|| (self.claim.stalls >= MOST_STALLS).then(stalled)) {
            Some(error) => Ending::Failed(error),
            None if is_crowded || !is_running => Ending::Released,
            None => tokio::select! {
                ending = self.work() => match ending {
                    Err(error) if !error.is_transient() => Ending::Failed(error.to_string()),
                    ending => ending?,
                },
                cause = &mut keeper.0 => return Err(cause.unwrap_or_else(|_| lost())),
                () = async { shift.facts.leaving.requested().await; sleep(GRACE).await } => Ending::Released,
            },
        };
        if let Ending::Failed(error) = &ending {
            shift.warn(&self.context, format_args!("failed: {error}"));
        }
        // A task that has ended would otherwise run again.
        patiently(shift.job.limits.lease, || self.settle(&ending)).await?;
        Ok(if is_crowded { Turn::Crowded } else { Turn::Over })
    }

    async fn work(&mut self) -> Result<Ending, Error> {
        match self.shift.job.work.clone() {
            Work::Transactional(_, effect) => transactional::work(self, &effect).await,
            Work::External(_, handler) => external::work(self, handler).await,
            Work::Task { handler, .. } => task::work(self, &handler).await,
        }
    }

    async fn settle(&self, ending: &Ending) -> Result<(), Error> {
        let (runs, output) = (&self.shift.runs, self.context.printed());
        if !runs.settle(&self.claim, ending, output.as_deref()).await? {
            runs.settle(&self.claim, &Ending::Released, None).await?;
        }
        Ok(())
    }
}

impl Tenure {
    pub(super) fn is_valid(&self) -> bool {
        Instant::now() < *self.0.lock()
    }

    /// For a worker that may just have woken: its lease is either renewed, or found lost and the lane dropped.
    pub(super) async fn confirmed(&self) {
        while !self.is_valid() {
            sleep(RENEWAL_RETRY).await;
        }
    }
}

/// Renews the lease, and returns why it is lost.
async fn keep(shift: Arc<Shift>, claim: Claim, tenure: Tenure) -> Error {
    let length = shift.job.limits.lease;
    loop {
        let until = *tenure.0.lock();
        sleep_until(until - length * 3 / 4).await;
        let asked = Instant::now();
        match timeout_at(until.max(asked + length / 4), shift.runs.renew(&claim)).await {
            Ok(Ok(true)) => *tenure.0.lock() = asked + length,
            Ok(Ok(false)) => return lost(),
            _ if tenure.is_valid() => sleep(RENEWAL_RETRY).await,
            Ok(Err(error)) => return Error::Disturbed(format!("the lease could not be renewed: {error}")),
            Err(_) => return Error::Disturbed("the lease could not be renewed in time".to_owned()),
        }
    }
}

pub(super) fn lost() -> Error {
    Error::Disturbed("the lease has passed to another worker, or the checkpoint has changed".to_owned())
}
