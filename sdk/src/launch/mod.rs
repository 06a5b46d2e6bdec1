//! From a launcher's call to the run that it means, and through that run to its end.

mod ledger;
mod slice;
pub(crate) mod xxl;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use self::ledger::{Arrival, Outcome, Ticket};
pub use self::slice::Slice;
use crate::job::{Facts, check_name};
use crate::store::{NewRun, RunKey, patiently};
use crate::worker::{self, Plain, Shift, Source};
use crate::{Client, Error, Job, Observer, Parameters, Run, RunState, Runs, Status, Stop};

/// A wrong address should not take the job's whole patience to show.
const STARTING_PATIENCE: Duration = Duration::from_secs(10);

/// Which run to work on, and how. The default joins the job's open run that has no chosen id, or starts one.
#[derive(Clone)]
#[must_use]
pub struct Launch {
    id: Option<String>,
    slice: Option<Slice>,
    scheduled_at: Option<Timestamp>,
    parameters: Vec<(String, String)>,
    stop: Stop,
    observer: Arc<dyn Observer>,
    /// By the launcher's clock.
    pub(crate) sent_at: Option<Timestamp>,
    /// How soon the launcher calls a slice again that has failed.
    pub(crate) retried_within: Duration,
    /// A scheduler's: it neither makes the run nor retries it.
    pub(crate) only_joins: bool,
}

/// One call of [`Job::run`].
struct Errand<'a> {
    job: &'a Job,
    launch: &'a Launch,
    runs: Runs,
    parameters: Parameters,
}

impl Default for Launch {
    fn default() -> Self {
        let (id, slice, scheduled_at, parameters, stop, sent_at, retried_within, only_joins) = Default::default();
        Self {
            id,
            slice,
            scheduled_at,
            parameters,
            stop,
            observer: Arc::new(Plain),
            sent_at,
            retried_within,
            only_joins,
        }
    }
}

impl Launch {
    /// The run with this id. It is started, joined, resumed or retried, and left alone once it has succeeded.
    pub fn run(id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..Self::default() }
    }

    /// Where this worker begins. Without an id, the slices of one firing also find each other by it.
    pub fn slice(self, slice: Slice) -> Self {
        Self { slice: Some(slice), ..self }
    }

    /// The time that a new run is for, in place of the database's present time.
    pub fn scheduled_at(self, moment: Timestamp) -> Self {
        Self { scheduled_at: Some(moment), ..self }
    }

    /// A value for a parameter that the job declares.
    pub fn parameter(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.parameters.push((name.into(), value.to_string()));
        self
    }

    /// Lets the caller have the worker leave early.
    pub fn stop(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// In place of lines on standard error.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer, ..self }
    }
}

impl Job {
    /// Works on one run until it has ended, beside any other workers. It returns `Ok` only if every shard succeeded.
    ///
    /// Dropping the future is as safe as a crash. [`Launch::stop`] hands the shards over sooner.
    pub async fn run(&self, client: &Client, launch: Launch) -> Result<Status, Error> {
        let errand = Errand::new(self, client, &launch)?;
        match &launch.id {
            Some(id) => errand.work(&RunKey::new(&self.name, id), launch.scheduled_at, !launch.only_joins).await,
            None => errand.find_and_work().await,
        }
    }

    /// Checks the job, and counts the rows that a new run would handle on each shard. It calls no handler and writes
    /// nothing. A job that reads no table counts one for each call.
    pub async fn dry_run(&self, client: &Client, launch: Launch) -> Result<Vec<(u32, u64)>, Error> {
        let errand = Errand::new(self, client, &launch)?;
        let scheduled_at = launch.scheduled_at.unwrap_or(errand.runs.now().await?);
        let key = RunKey::new(&self.name, launch.id.as_deref().unwrap_or_default());
        let facts = errand.facts(&key, scheduled_at, &errand.parameters, None);
        let source = Source::open(self, &facts).await?;
        let scope = Source::scope(source.as_ref(), self, &facts).await?;
        match source {
            Some(source) => source.count(&scope, &facts, self.limits.concurrency).await,
            None => Ok(scope.shards.into_keys().map(|shard| (shard, 1)).collect()),
        }
    }
}

impl<'a> Errand<'a> {
    fn new(job: &'a Job, client: &Client, launch: &'a Launch) -> Result<Self, Error> {
        job.check()?;
        client.check_unpinned()?;
        launch.id.iter().try_for_each(|id| check_name("run's id", id)).map_err(Error::Job)?;
        if launch.scheduled_at.is_some_and(|moment| moment < Timestamp::UNIX_EPOCH) {
            return Err(Error::Job("the scheduled time must not be before 1970".to_owned()));
        }
        Ok(Self { job, launch, runs: Runs::new(client), parameters: job.parameters_with(&launch.parameters)? })
    }

    async fn find_and_work(&self) -> Result<Status, Error> {
        let Launch { slice, scheduled_at, sent_at, retried_within, .. } = *self.launch;
        let arrival = Arrival::new(slice, sent_at, scheduled_at, &self.parameters, retried_within);
        let ticket = self.starting(|| ledger::enter(&self.runs, &self.job.name, &arrival)).await?;
        let Ticket { run, scheduled_at, is_retry, deserted } = &ticket;
        let mut earlier = Ok(());
        for id in deserted {
            self.launch.observer.note(&format!("first finishing run {id}, which its workers have left"));
            let outcome = self.work(&RunKey::new(&self.job.name, id), None, false).await;
            earlier = earlier.and(outcome.map(drop));
        }
        let outcome = self.work(&RunKey::new(&self.job.name, run), Some(*scheduled_at), *is_retry).await;
        let outcome = outcome.and_then(|status| earlier.map(|()| status));
        let told = match &outcome {
            Ok(_) => Outcome::Succeeded,
            Err(Error::Unsuccessful(_)) => Outcome::Failed,
            // The slice has yet to hear how its run ends.
            Err(_) => return outcome,
        };
        let leaving = patiently(STARTING_PATIENCE, || ledger::leave(&self.runs, &self.job.name, &arrival, run, told));
        if let Err(error) = leaving.await {
            self.launch.observer.note(&format!("the next call of this slice may be taken for a retry: {error}"));
        }
        outcome
    }

    async fn work(&self, key: &RunKey, scheduled_at: Option<Timestamp>, may_retry: bool) -> Result<Status, Error> {
        let Launch { slice, stop, observer, .. } = self.launch;
        let stopped = || Error::Stopped { job: key.job.clone(), run: key.id.clone() };
        let joined = tokio::select! {
            biased;
            () = stop.requested() => return Err(stopped()),
            joined = self.starting(|| self.join(key, scheduled_at, may_retry)) => joined?,
        };
        let seen = match joined {
            Some((shift, run)) => Some(worker::work(shift, run, *slice, stop).await?),
            None => None,
        };
        let status = match (self.runs.status(&key.job, &key.id).await, seen) {
            // The run may have been retried since, which is another worker's business.
            (Ok(latest), Some(seen)) if !seen.run.is_open() => {
                Status { run: Run { rows: latest.rows(), ..seen.run }, ..latest }
            }
            (Ok(status), _) | (Err(_), Some(status)) => status,
            (Err(error), None) => return Err(error),
        };
        observer.ended(&status);
        match status.run.state {
            RunState::Succeeded => Ok(status),
            RunState::Failed | RunState::Cancelled | RunState::Missed | RunState::Skipped => {
                Err(Error::Unsuccessful(Box::new(status.run)))
            }
            RunState::Queued | RunState::Running | RunState::Paused => Err(stopped()),
        }
    }

    /// `None` if the run has ended.
    async fn join(
        &self,
        key: &RunKey,
        scheduled_at: Option<Timestamp>,
        may_retry: bool,
    ) -> Result<Option<(Shift, Run)>, Error> {
        let (job, runs, observer) = (self.job, &self.runs, &self.launch.observer);
        let (mut source, mut verb) = (None, "joining");
        if !self.launch.only_joins && runs.find(&key.job, &key.id).await?.is_none() {
            let scheduled_at = match scheduled_at {
                Some(moment) => moment,
                None => Timestamp::from_second(runs.now().await?.as_second()).unwrap_or_default(),
            };
            let facts = self.facts(key, scheduled_at, &self.parameters, None);
            source = Source::open(job, &facts).await?;
            let scope = &Source::scope(source.as_ref(), job, &facts).await?;
            if runs.create(NewRun { key, scheduled_at, parameters: &self.parameters, scope }).await? {
                verb = "starting";
            }
        }
        let mut run = runs.get(key).await?;
        self.check_is_meant(&run)?;
        if run.state == RunState::Queued && !self.launch.only_joins {
            return Err(Error::Job(format!("run {} of {} is queued; leave it to `serve`", key.id, key.job)));
        }
        let reopens = may_retry && (run.state == RunState::Failed || run.is_deserted());
        if !run.is_open() && !reopens {
            observer.note(&format!("run {} of {} has already ended; there is nothing to do", key.id, key.job));
            return Ok(None);
        }
        // A parameter that the job has gained since has its default.
        let parameters = job.parameters.clone().into_iter().chain(run.parameters.clone()).collect();
        let facts = self.facts(key, run.scheduled_at, &parameters, run.trigger.clone());
        if source.is_none() {
            source = Source::open(job, &facts).await?;
        }
        if run.shards == 0 {
            runs.fix_scope(key, &Source::scope(source.as_ref(), job, &facts).await?).await?;
        }
        let scope = runs.scope(key).await?;
        Source::check_fits(source.as_ref(), job, &scope)?;
        if reopens {
            verb = if run.is_open() { "resuming" } else { "retrying" };
            runs.reopen(&run).await?;
            run = runs.get(key).await?;
        }
        observer.note(&format!("{verb} run {} of {}, scheduled for {}", key.id, key.job, run.scheduled_at));
        Ok(Some((Shift::new(job, runs, facts, scope, source), run)))
    }

    /// All workers of a run use its values, so one that was given others must not pretend to use them.
    fn check_is_meant(&self, run: &Run) -> Result<(), Error> {
        let differs = |(name, _): &&(String, String)| {
            run.parameters.get(name).is_some_and(|value| Some(value) != self.parameters.get(name))
        };
        let what = match self.launch.parameters.iter().find(differs) {
            _ if self.launch.id.is_none() => return Ok(()),
            Some((name, _)) => format!("value of {name}"),
            None if self
                .launch
                .scheduled_at
                .is_some_and(|moment| moment.as_second() != run.scheduled_at.as_second()) =>
            {
                "scheduled time".to_owned()
            }
            None => return Ok(()),
        };
        Err(Error::Job(format!(
            "run {} of {} began with another {what}; choose a new id for a new run",
            run.id, run.job
        )))
    }

    fn facts(
        &self,
        key: &RunKey,
        scheduled_at: Timestamp,
        parameters: &Parameters,
        trigger: Option<String>,
    ) -> Arc<Facts> {
        Arc::new(Facts {
            address: self.runs.0.address.clone(),
            run: key.clone(),
            scheduled_at,
            parameters: parameters.clone(),
            trigger,
            observer: self.launch.observer.clone(),
            leaving: Stop::default(),
        })
    }

    async fn starting<T, F: Future<Output = Result<T, Error>>>(&self, call: impl FnMut() -> F) -> Result<T, Error> {
        patiently(STARTING_PATIENCE.min(self.job.limits.patience), call).await
    }
}
