//! One job's affairs in one scheduler. Each job has a task of its own, so that none waits for another.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rhumb_rules::RUNS_TABLE;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};

use super::batch::{self, Batch};
use super::voice::Voice;
use super::{Post, admission, firing, sequel};
use crate::schedule::control::servers_of;
use crate::sql::{Sql, field};
use crate::store::{RunKey, between};
use crate::{Error, Job, Launch};

/// After an outage, those who hold leases get this long to renew them or to record what has ended.
const RESPITE: Duration = Duration::from_secs(1);
/// Between two searches for runs that have lost their worker.
const SEARCH_PERIOD: Duration = Duration::from_millis(300);
const REST: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub(super) firing: bool,
    pub(super) admission: bool,
    pub(super) workers: bool,
    pub(super) sequel: bool,
    /// Work has ended on a job that is no longer served, so the watch will not ask for its sequel.
    farewell: bool,
}

pub(super) struct Desk {
    post: Arc<Post>,
    name: String,
    /// The job as it was last served.
    last: Option<Arc<Job>>,
    /// Batches, workers and deliveries of alerts.
    tasks: JoinSet<()>,
    /// The runs that an ordinary worker of this scheduler is on.
    joined: HashMap<String, AbortHandle>,
    /// When the next queued run is due.
    alarm: Option<Instant>,
    swept_at: Option<Instant>,
    searched_at: Option<Instant>,
    /// The last error, which is not repeated.
    complaint: Option<String>,
}

impl Desk {
    pub(super) fn new(post: Arc<Post>, name: String) -> Self {
        let (tasks, joined, alarm, swept_at, searched_at, complaint) = Default::default();
        Self { post, name, last: None, tasks, joined, alarm, swept_at, searched_at, complaint }
    }

    pub(super) async fn serve(mut self, mut calls: mpsc::Receiver<Needs>) {
        loop {
            let needs = tokio::select! {
                needs = calls.recv() => match needs {
                    Some(needs) => needs,
                    None => break,
                },
                () = sleep_until(self.alarm.unwrap_or_else(Instant::now)), if self.alarm.is_some() => {
                    Needs { admission: true, ..Needs::default() }
                }
                Some(_) = self.tasks.join_next() => match self.post.served().jobs.contains_key(&self.name) {
                    true => continue,
                    false => Needs { farewell: true, ..Needs::default() },
                },
            };
            let complaint = self.attend(needs).await.err().map(|error| error.to_string());
            if let Some(error) = complaint.as_ref().filter(|_| complaint != self.complaint) {
                self.post.note(&self.name, format_args!("{error}; trying again"));
            }
            self.complaint = complaint;
        }
        while self.tasks.join_next().await.is_some() {}
    }

    /// A step that fails holds up no other.
    async fn attend(&mut self, needs: Needs) -> Result<(), Error> {
        let (job, mut outcome) = (self.post.served().jobs.get(&self.name).cloned(), Ok(()));
        self.last = job.clone().or(self.last.take());
        self.alarm = self.alarm.filter(|_| !needs.admission);
        if let Some(job) = job.as_ref().filter(|_| !self.post.draining.is_requested()) {
            if needs.firing {
                outcome = firing::fire(&self.post, job).await;
            }
            if needs.firing || needs.admission {
                outcome = outcome.and(self.admit(job).await);
            }
            if needs.workers {
                outcome = outcome.and(self.find_work(job).await);
            }
        }
        if needs.sequel || needs.farewell {
            let job = if needs.farewell { self.last.clone() } else { job };
            let notices = sequel::follow(&self.post, &self.name, job.as_deref()).await;
            for notice in outcome.and(notices)? {
                self.tasks.spawn(notice.deliver(self.post.clone()));
            }
            return Ok(());
        }
        outcome
    }

    async fn admit(&mut self, job: &Arc<Job>) -> Result<(), Error> {
        let admitted = admission::admit(&self.post, job, &mut self.swept_at).await?;
        self.alarm = admitted.alarm;
        admitted.batches.into_iter().for_each(|batch| drop(self.tasks.spawn(batch.work())));
        admitted.others.into_iter().for_each(|(run, due_at)| self.join(job, run, Some(due_at)));
        Ok(())
    }

    /// Helps with the runs that go shard by shard, and takes over single calls that have lost their scheduler.
    async fn find_work(&mut self, job: &Arc<Job>) -> Result<(), Error> {
        let post = self.post.clone();
        if self.searched_at.is_some_and(|then| job.is_single_call() && then.elapsed() < SEARCH_PERIOD)
            || post.troubled_at.lock().is_some_and(|then| then.elapsed() < RESPITE)
        {
            return Ok(());
        }
        self.searched_at = Some(Instant::now());
        self.joined.retain(|_, worker| !worker.is_finished());
        if !job.is_single_call() {
            let text = format!(
                "SELECT run, scope = ? AS is_single FROM {RUNS_TABLE} WHERE job = ? AND state = 'running' AND due_at IS NOT NULL"
            );
            let mut has_single = false;
            for row in post.pool().select(Sql::new(text, [batch::single_scope().into(), job.name().into()])).await? {
                match field(&row, "is_single")? {
                    true => has_single = true,
                    false => self.join(job, field(&row, "run")?, None),
                }
            }
            // A single call needs no help, and one from before the job was changed must end as it began.
            if has_single {
                let strays = batch::strays(&mut post.pool().session().await?, job).await?;
                strays.into_iter().for_each(|stray| self.join(job, stray.run, None));
            }
            return Ok(());
        }
        let (mut session, mut plain) = (post.pool().session().await?, Vec::new());
        let strays = batch::strays(&mut session, job).await?;
        if strays.is_empty() {
            return Ok(());
        }
        let preference =
            super::queue::Preference::new(post.id, &post.serving.name, servers_of(&mut session, job.name()).await?);
        for stray in strays.into_iter().filter(|stray| preference.is_mine(job.name(), &stray.trigger)) {
            match stray.is_plain {
                true if !self.joined.contains_key(&stray.run) => plain.push(stray.run),
                _ => self.join(job, stray.run, None),
            }
        }
        if !plain.is_empty() {
            post.note(job.name(), format_args!("taking over {}", super::voice::runs(&plain)));
            for batch in Batch::claim(&mut session, &post, job, &plain).await? {
                self.tasks.spawn(batch.work());
            }
        }
        Ok(())
    }

    fn join(&mut self, job: &Arc<Job>, run: String, admitted_for: Option<Timestamp>) {
        if self.joined.get(&run).is_none_or(AbortHandle::is_finished) {
            let worker = self.tasks.spawn(work(self.post.clone(), job.clone(), run.clone(), admitted_for));
            self.joined.insert(run, worker);
        }
    }
}

/// As `run` would, beside the other schedulers.
async fn work(post: Arc<Post>, job: Arc<Job>, id: String, admitted_for: Option<Timestamp>) {
    let (meter, runs) = (post.metrics.of(job.name()), &post.schedules.runs);
    let _running = meter.running();
    let mut launch = Launch::run(&id).observer(Arc::new(Voice::new(&post, job.name(), &id, &meter)));
    launch.only_joins = true;
    // Shards go on from their checkpoints elsewhere, while a call or a command would have to begin again.
    let launch = launch.stop(if job.scan().is_some() { post.draining.clone() } else { post.leaving.clone() });
    let measuring = async {
        if let Some((due_at, now)) = match admitted_for {
            Some(due_at) => runs.now().await.ok().map(|now| (due_at, now)),
            None => None,
        } {
            meter.started(between(due_at, now));
        }
    };
    match tokio::join!(job.run(&post.client, launch), measuring).0 {
        Ok(status) => post.note(job.name(), status.summary()),
        Err(error @ (Error::Unsuccessful(_) | Error::Stopped { .. })) => post.note(job.name(), error),
        Err(error) => {
            post.note(job.name(), format_args!("run {id}: {error}"));
            // Such as a missing table. It must end the run, or nobody would hear of it.
            if !error.is_transient()
                && let Ok(run) = runs.get(&RunKey::new(job.name(), &id)).await
                && runs.end(&run, run.rows, Some(&error.to_string())).await.is_ok()
            {
                return;
            }
            sleep(REST).await;
        }
    }
    post.urge.notify_one();
}
