//! What a worker knows of its run. The run and each group have a watcher of their own, so that a group that is down
//! holds up no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::{Owned, Shift};
use crate::{Checkpoint, Error, Run, ShardState, Status};

const PERIOD: Duration = Duration::from_millis(250);
const TOUCH_PERIOD: Duration = Duration::from_secs(2);
const LAG_PERIOD: Duration = Duration::from_millis(500);

pub(super) struct View {
    status: watch::Sender<Status>,
    /// When each shard's checkpoint was asked for.
    seen: BTreeMap<u32, Instant>,
    /// By watcher: since when it has failed.
    outages: BTreeMap<Option<String>, Instant>,
    sightings: mpsc::Receiver<Sighting>,
    urge: watch::Sender<()>,
    _watchers: Vec<Owned<()>>,
}

pub(super) struct Sighting {
    /// `None` for the run's watcher.
    group: Option<String>,
    asked: Instant,
    outcome: Result<Sight, Error>,
}

enum Sight {
    Run(Box<Run>),
    Shards(Vec<Checkpoint>),
}

struct Watcher {
    shift: Arc<Shift>,
    status: watch::Receiver<Status>,
    touched: Instant,
    asked_lag: Instant,
}

impl View {
    pub(super) fn new(shift: &Arc<Shift>, run: Run, groups: BTreeMap<String, Vec<u32>>) -> Self {
        let shards = shift.scope.shards.keys().map(|&shard| Checkpoint::waiting(shard)).collect();
        let (status, urge) = (watch::Sender::new(Status { run, shards }), watch::Sender::new(()));
        let (sender, sightings) = mpsc::channel(groups.len() + 1);
        let watchers = groups.into_iter().map(Some).chain([None]).map(|group| {
            let (touched, asked_lag) = (Instant::now(), Instant::now());
            let watcher = Watcher { shift: shift.clone(), status: status.subscribe(), touched, asked_lag };
            Owned::spawn(watcher.watch(group, sender.clone(), urge.subscribe()))
        });
        let _watchers = watchers.collect();
        Self { status, seen: BTreeMap::new(), outages: BTreeMap::new(), sightings, urge, _watchers }
    }

    pub(super) fn status(&self) -> watch::Ref<'_, Status> {
        self.status.borrow()
    }

    /// When the shard's checkpoint was asked for, if it ever was.
    pub(super) fn seen(&self, shard: u32) -> Option<Instant> {
        self.seen.get(&shard).copied()
    }

    /// Has the watchers look now.
    pub(super) fn urge(&self) {
        self.urge.send_replace(());
    }

    pub(super) async fn next(&mut self) -> Option<Sighting> {
        self.sightings.recv().await
    }

    /// Fails if the error will not pass, or has not for the job's patience. That of a group waits while `is_busy`.
    pub(super) fn absorb(&mut self, sighting: Sighting, shift: &Shift, is_busy: bool) -> Result<(), Error> {
        let Sighting { group, asked, outcome } = sighting;
        let what =
            group.as_ref().map_or_else(|| "the run".to_owned(), |group| format!("the checkpoints of group {group}"));
        let sight = match outcome {
            Ok(sight) => sight,
            Err(error) if !error.is_transient() => return Err(error),
            Err(error) => {
                let may_wait = is_busy && group.is_some();
                let since = *self.outages.entry(group).or_insert_with(|| {
                    shift.facts.observer.note(&format!("cannot read {what}: {error}; waiting"));
                    asked
                });
                return if may_wait || since.elapsed() < shift.job.limits.patience { Ok(()) } else { Err(error) };
            }
        };
        if self.outages.remove(&group).is_some() {
            shift.facts.observer.note(&format!("can read {what} again"));
        }
        match sight {
            Sight::Run(run) => self.set_run(*run),
            Sight::Shards(shards) => self.set_shards(shards, asked),
        }
        Ok(())
    }

    pub(super) fn set_run(&mut self, run: Run) {
        self.status.send_modify(|status| {
            status.shards.iter_mut().for_each(|shard| shard.follow_attempt(run.attempt));
            status.run = run;
        });
    }

    pub(super) fn set_shards(&mut self, shards: Vec<Checkpoint>, asked: Instant) {
        self.status.send_modify(|status| {
            for mut shard in shards {
                let Ok(place) = status.shards.binary_search_by_key(&shard.shard, |known| known.shard) else { continue };
                if self.seen.get(&shard.shard).is_none_or(|&seen| seen <= asked) {
                    self.seen.insert(shard.shard, asked);
                    shard.follow_attempt(status.run.attempt);
                    status.shards[place] = shard;
                }
            }
        });
    }
}

impl Watcher {
    async fn watch(
        mut self,
        group: Option<(String, Vec<u32>)>,
        sightings: mpsc::Sender<Sighting>,
        mut urge: watch::Receiver<()>,
    ) {
        loop {
            let asked = Instant::now();
            let outcome = match &group {
                Some((_, shards)) => self.look_at_shards(shards).await,
                None => self.look_at_run().await,
            };
            let group = group.as_ref().map(|(name, _)| name.clone());
            if sightings.send(Sighting { group, asked, outcome }).await.is_err() {
                return;
            }
            let _ = tokio::time::timeout(PERIOD, urge.changed()).await;
        }
    }

    async fn look_at_shards(&self, shards: &[u32]) -> Result<Sight, Error> {
        let is_wanted =
            |shard: &&Checkpoint| shard.state != ShardState::Succeeded && shards.binary_search(&shard.shard).is_ok();
        let open: Vec<u32> = self.status.borrow().shards.iter().filter(is_wanted).map(|shard| shard.shard).collect();
        self.shift.runs.checkpoints(&self.shift.facts.run, &open, false).await.map(Sight::Shards)
    }

    async fn look_at_run(&mut self) -> Result<Sight, Error> {
        let (runs, key) = (&self.shift.runs, &self.shift.facts.run);
        let run = runs.get(key).await?;
        if self.touched.elapsed() > TOUCH_PERIOD || run.is_deserted() {
            let rows = self.status.borrow().rows();
            runs.touch(key, rows).await?;
            self.touched = Instant::now();
        }
        let has_replicas = self.shift.shards.lock().iter().any(|shard| shard.lag.is_some());
        if self.asked_lag.elapsed() > if has_replicas { LAG_PERIOD } else { LAG_PERIOD * 10 } {
            let shards = runs.0.shards().await?;
            (*self.shift.shards.lock(), self.asked_lag) = (shards, Instant::now());
        }
        Ok(Sight::Run(Box::new(run)))
    }
}
