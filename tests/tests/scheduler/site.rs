//! Schedulers in this process, and what their jobs have done.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rhumb_sandbox::Process;
use rhumb_sdk::{Context, Job, Jobs, Run, RunState, Schedule, Scheduler, Schedules, Serving, Timestamp};
use rhumb_tests::{Cluster, eventually};

use crate::fixture::*;

/// The calls that handlers have had, in order.
#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<Vec<Context>>>);

impl Calls {
    pub fn job(&self, name: &str) -> Job {
        let calls = self.clone();
        quick(Job::once(name, move |context| {
            calls.note(context);
            async { Ok(()) }
        }))
    }

    pub fn note(&self, context: Context) {
        self.0.lock().push(context);
    }

    pub fn all(&self) -> Vec<Context> {
        self.0.lock().clone()
    }

    /// The scheduled seconds of one job's.
    pub fn seconds(&self, job: &str) -> Vec<i64> {
        self.0.lock().iter().filter(|call| call.job() == job).map(|call| call.scheduled_at().as_second()).collect()
    }

    pub async fn await_count(&self, job: &str, count: usize) {
        eventually(&format!("{count} calls of {job}"), || async { self.seconds(job).len() >= count }).await;
    }
}

pub fn jobs(cluster: &Cluster, jobs: impl IntoIterator<Item = Job>) -> Jobs {
    jobs.into_iter().fold(Jobs::new(cluster.url()), Jobs::with)
}

pub async fn serve(cluster: &Cluster, served: impl IntoIterator<Item = Job>) -> Scheduler {
    Scheduler::start(&jobs(cluster, served), Serving::default()).await.unwrap()
}

pub async fn serve_file(file: &JobsFile, options: &str) -> Process {
    let scheduler = file.start(&format!("serve {options}"));
    await_log(&scheduler, "serving ").await;
    scheduler
}

pub fn schedules(cluster: &Cluster) -> Schedules {
    Schedules::new(&client(cluster))
}

pub fn each_second() -> Schedule {
    Schedule::every(Duration::from_secs(1)).unwrap()
}

pub fn in_seconds(seconds: i64) -> Schedule {
    Schedule::at(Timestamp::from_second(Timestamp::now().as_second() + seconds).unwrap())
}

/// Oldest first.
pub async fn history(cluster: &Cluster, job: &str) -> Vec<Run> {
    let mut runs = schedules(cluster).history(job, None, None, 10_000).await.unwrap();
    runs.sort_by_key(|run| (run.scheduled_at, run.started_at));
    runs
}

/// Waits until `count` of the job's runs are in one state, and returns all that are.
pub async fn await_runs(cluster: &Cluster, job: &str, state: RunState, count: usize) -> Vec<Run> {
    let found = || async {
        let runs = Vec::from_iter(history(cluster, job).await.into_iter().filter(|run| run.state == state));
        Ok((runs.len() >= count).then_some(runs))
    };
    rhumb_sandbox::poll_until(&format!("{count} runs of {job} to be {state}"), found).await.unwrap()
}

#[track_caller]
pub fn assert_consecutive(seconds: &[i64]) {
    assert!(seconds.windows(2).all(|pair| pair[1] == pair[0] + 1), "{seconds:?}");
}
