//! Runs each job's triggers one after the other, under its block strategy.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::sleep;

use super::journal::Log;
use super::wire::{self, FAILURE, Receipt, Request, SUCCESS, TIMEOUT};
use super::{ADMIN_PATIENCE, Executor};
use crate::worker::Owned;
use crate::{Job, Launch, Observer, Slice, Stop};

const MOST_QUEUED: usize = 100;
const MOST_JOBS: usize = 1000;
const REMEMBERED: usize = 10_000;
/// The admin looks for failures to retry every 10 seconds.
const RETRIED_WITHIN: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Queues {
    /// By the admin's job id. The first trigger of each is the one that runs.
    by_job: HashMap<i64, VecDeque<Arc<Trigger>>>,
    accepted: VecDeque<(i64, i64)>,
    is_closed: bool,
}

struct Trigger {
    job: Job,
    launch: Launch,
    timeout: Option<Duration>,
    receipt: Receipt,
    log: Arc<Log>,
    stop: Stop,
    /// What to report for it, once it was told to stop.
    cause: OnceLock<(u16, &'static str)>,
}

impl Executor {
    pub(super) fn is_busy(&self, job_id: i64) -> bool {
        self.queues.lock().by_job.contains_key(&job_id)
    }

    pub(super) fn accept(self: &Arc<Self>, request: Request, is_wrapped: bool) -> Result<(), String> {
        let (job, launch) = self.interpret(&request)?;
        let (identity, mut queues) = ((request.log_id, request.log_date_time), self.queues.lock());
        let waiting = queues.by_job.get(&request.job_id).map_or(0, VecDeque::len);
        let strategy = request.executor_block_strategy.as_deref().unwrap_or_default();
        let is_queued = queues.by_job.values().flatten().any(|trigger| trigger.receipt.log_id == request.log_id);
        if queues.is_closed {
            return Err("This executor is stopping.".to_owned());
        } else if is_queued || queues.accepted.contains(&identity) {
            return Err(format!("The trigger {} has been accepted before.", request.log_id));
        } else if waiting > 0 && strategy == "DISCARD_LATER" {
            return Err("The job is running or queued here, and its block strategy is DISCARD_LATER.".to_owned());
        } else if waiting > MOST_QUEUED || waiting == 0 && queues.by_job.len() >= MOST_JOBS {
            return Err(format!(
                "This executor holds {MOST_JOBS} jobs with {MOST_QUEUED} waiting triggers each, and is full."
            ));
        }
        let (receipt, log) = self
            .journal
            .begin(identity, is_wrapped)
            .map_err(|error| format!("The trigger cannot be recorded: {error}."))?;
        queues.accepted.truncate(REMEMBERED);
        queues.accepted.push_front(identity);
        let queue = queues.by_job.entry(request.job_id).or_default();
        if strategy == "COVER_EARLY" || queue.back().is_some_and(|last| last.job.name != job.name) {
            self.end_all(queue, "a later trigger has replaced it");
        }
        let (stop, timeout) =
            (Stop::default(), u64::try_from(request.executor_timeout).ok().filter(|&seconds| seconds > 0));
        let launch = launch.stop(stop.clone()).observer(log.clone());
        log.note(&format!("accepted as slice {}/{}", request.broadcast_index, request.broadcast_total.max(1)));
        let timeout = timeout.map(Duration::from_secs);
        queue.push_back(Arc::new(Trigger { job, launch, timeout, receipt, log, stop, cause: OnceLock::new() }));
        if waiting == 0 {
            tokio::spawn(self.clone().work_off(request.job_id));
        }
        Ok(())
    }

    pub(super) fn kill(&self, job_id: i64) {
        self.queues.lock().by_job.get_mut(&job_id).into_iter().for_each(|queue| self.end_all(queue, "it was killed"));
    }

    /// Refuses new triggers, and ends those that it has.
    pub(super) async fn close(&self) {
        {
            let mut queues = self.queues.lock();
            queues.is_closed = true;
            queues.by_job.values_mut().for_each(|queue| self.end_all(queue, "the executor is stopping"));
        }
        while !self.queues.lock().by_job.is_empty() {
            sleep(Duration::from_millis(20)).await;
        }
    }

    fn interpret(&self, request: &Request) -> Result<(Job, Launch), String> {
        if request.glue_type.as_deref().is_some_and(|kind| kind != "BEAN") {
            return Err("This executor runs no code that is sent to it. Set the job's mode to BEAN.".to_owned());
        }
        let job = self
            .jobs
            .get(request.executor_handler.as_deref().unwrap_or_default().trim())
            .map_err(|error| error.to_string())?;
        let parameters = wire::parameters(request.executor_params.as_deref().unwrap_or_default())?;
        job.parameters_with(&parameters).map_err(|error| error.to_string())?;
        let slice = Slice::new(request.broadcast_index, Some(request.broadcast_total.max(1)))
            .map_err(|error| error.to_string())?;
        let mut launch = parameters
            .into_iter()
            .fold(Launch::default().slice(slice), |launch, (name, value)| launch.parameter(name, value));
        launch.sent_at = Timestamp::from_millisecond(request.log_date_time).ok().filter(|_| request.log_date_time > 0);
        launch.retried_within = RETRIED_WITHIN;
        let age = launch.sent_at.and_then(|sent| Duration::try_from(Timestamp::now().duration_since(sent)).ok());
        // The admin has counted it as failed, so its retry would be taken for the next firing.
        if self.has_just_woken() && age > Some(ADMIN_PATIENCE) {
            return Err("The trigger arrived while this executor was frozen.".to_owned());
        }
        Ok((job.clone(), launch))
    }

    fn end_all(&self, queue: &mut VecDeque<Arc<Trigger>>, cause: &'static str) {
        queue.front().into_iter().for_each(|running| running.end(FAILURE, cause));
        for waiting in queue.drain(queue.len().min(1)..) {
            self.journal.finish(&waiting.receipt, &waiting.log, FAILURE, format!("not started: {cause}"));
        }
    }

    async fn work_off(self: Arc<Self>, job_id: i64) {
        let mut next = self.queues.lock().by_job.get(&job_id).and_then(|queue| queue.front().cloned());
        while let Some(trigger) = next {
            let timed = trigger.clone();
            let _timer = trigger.timeout.map(|limit| {
                Owned::spawn(async move {
                    sleep(limit).await;
                    timed.end(TIMEOUT, "its time limit has passed");
                })
            });
            let (code, message) =
                match (trigger.job.run(&self.client, trigger.launch.clone()).await, trigger.cause.get()) {
                    (Ok(status), _) => (SUCCESS, status.summary()),
                    (Err(error), Some((code, cause))) => (*code, format!("{cause}: {error}")),
                    (Err(error), None) => (FAILURE, error.to_string()),
                };
            // An admin that has heard of the end must find the job idle.
            let mut queues = self.queues.lock();
            next = queues.by_job.get_mut(&job_id).and_then(|queue| queue.pop_front().and(queue.front().cloned()));
            if next.is_none() {
                queues.by_job.remove(&job_id);
            }
            self.journal.finish(&trigger.receipt, &trigger.log, code, message);
        }
    }
}

impl Trigger {
    fn end(&self, code: u16, cause: &'static str) {
        self.cause.get_or_init(|| (code, cause));
        self.stop.request();
    }
}
