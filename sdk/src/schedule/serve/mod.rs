//! One scheduler at work. Any number run side by side, with no leader: all that they share is in the job tables.
//!
//! `watch` asks which jobs need attention, and wakes each one's `desk`. There, `firing` turns times into queued runs,
//! `admission` starts those that `queue` picks, `batch` or the ordinary worker does them, and `sequel` queues their
//! successors and raises their alerts. `retention` deletes old ones.

mod admission;
mod batch;
mod call;
mod desk;
mod firing;
mod metrics;
mod queue;
mod reload;
mod retention;
mod sequel;
mod voice;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use self::metrics::Metrics;
use super::policy::DEFAULT_DOMAIN;
use super::session::Pool;
use crate::job::check_name;
use crate::store::patiently;
use crate::worker::{Owned, Plain};
use crate::{Alert, Client, Error, Job, Jobs, Observer, Schedule, Schedules, Stop};

/// Runs are made and claimed this long before their time, so that nothing is left to write when it comes.
const LEAD: SignedDuration = SignedDuration::from_secs(2);
/// A wrong address should show at once, and a proxy that starts with the scheduler should be waited for.
const STARTING_PATIENCE: Duration = Duration::from_secs(10);
/// More than the time that handlers get once they are told to stop.
const LEAVING_TIME: Duration = Duration::from_secs(15);

/// How a [`Scheduler`] serves.
#[derive(Clone)]
#[must_use]
pub struct Serving {
    domains: Vec<String>,
    name: String,
    drain: Duration,
    observer: Arc<dyn Observer>,
}

/// Fires and runs jobs in the background. Dropping it is as safe as a crash.
pub struct Scheduler {
    post: Arc<Post>,
    watch: Owned<()>,
    chores: [Owned<()>; 3],
}

/// What all parts of one scheduler share.
struct Post {
    id: u64,
    serving: Serving,
    url: String,
    client: Client,
    schedules: Schedules,
    /// For keeping leases, which must not queue behind anything that waits for a job's lock.
    leases: Pool,
    served: Mutex<Arc<Served>>,
    metrics: Metrics,
    /// Has the watch look now.
    urge: Notify,
    /// Has the jobs file read now.
    reread: Notify,
    /// When the database last could not be used.
    troubled_at: Mutex<Option<Instant>>,
    /// It starts nothing more.
    draining: Stop,
    /// What still runs must stop.
    leaving: Stop,
}

/// The jobs of the scheduler's domains. A reload replaces it.
struct Served {
    jobs: BTreeMap<String, Arc<Job>>,
    /// With their predecessors, whose successes may have no other scheduler to notice them.
    watched: Vec<String>,
    alerts: Vec<Alert>,
}

impl Default for Serving {
    fn default() -> Self {
        let name = format!("{:.100}", rustix::system::uname().nodename().to_string_lossy());
        Self { domains: Vec::new(), name, drain: Duration::from_secs(20), observer: Arc::new(Plain) }
    }
}

impl Serving {
    /// Adds a domain whose jobs it runs. With none, it runs those that name no domain.
    pub fn domain(mut self, name: impl Into<String>) -> Self {
        self.domains.push(name.into());
        self
    }

    /// A trigger prefers the same name each time. The default is the host's.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// How long [`Scheduler::stop`] lets calls and commands go on: 20 seconds by default.
    pub fn drain(self, drain: Duration) -> Self {
        Self { drain, ..self }
    }

    /// In place of lines on standard error. It hears notes and output.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer, ..self }
    }

    fn choose(&self, jobs: &Jobs) -> Result<Served, Error> {
        let domains = if self.domains.is_empty() { &[DEFAULT_DOMAIN.to_owned()] } else { &self.domains[..] };
        let (own, others): (Vec<_>, Vec<_>) = jobs.jobs.iter().partition(|job| domains.contains(&job.policy.domain));
        let others =
            Vec::from_iter(BTreeSet::from_iter(others.iter().map(|job| job.policy.domain.as_str()))).join(", ");
        if own.is_empty() && !others.is_empty() {
            let domains = domains.join(" or ");
            return Err(Error::Job(format!("no job is in the domain {domains}; give --domain one of: {others}")));
        } else if !others.is_empty() {
            self.observer.note(&format!("leaving the jobs of other domains to their schedulers: {others}"));
        }
        for job in &own {
            let is_spent =
                |schedule: &&Schedule| schedule.next_after(Timestamp::now() - job.policy.missed_after).is_none();
            if let Some(schedule) = job.policy.schedule.as_ref().filter(is_spent) {
                self.observer
                    .note(&format!("{}: `{schedule}` has no time left; check its date and its zone", job.name));
            }
        }
        let predecessors = own.iter().flat_map(|job| &job.policy.after).map(|other| other.job.clone());
        let watched: BTreeSet<_> = own.iter().map(|job| job.name.clone()).chain(predecessors).collect();
        let served = own.into_iter().map(|job| (job.name.clone(), Arc::new(job.clone()))).collect();
        Ok(Served { jobs: served, watched: Vec::from_iter(watched), alerts: jobs.alerts.clone() })
    }
}

impl Scheduler {
    /// [Publishes](Schedules::publish) the jobs, and begins to serve them. From then on it waits out any outage.
    /// Jobs that were [loaded](Jobs::load) are read again whenever their file changes.
    pub async fn start(jobs: &Jobs, serving: Serving) -> Result<Self, Error> {
        check_name("scheduler's name", &serving.name).map_err(Error::Job)?;
        let (client, served) = (jobs.client()?, serving.choose(jobs)?);
        let post = Arc::new(Post {
            id: getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)),
            serving,
            url: jobs.url.clone(),
            schedules: Schedules::new(&client),
            leases: Pool::new(&client.address),
            client,
            metrics: Metrics::new(&served),
            served: Mutex::new(Arc::new(served)),
            urge: Notify::new(),
            reread: Notify::new(),
            troubled_at: Mutex::default(),
            draining: Stop::default(),
            leaving: Stop::default(),
        });
        patiently(STARTING_PATIENCE, || post.schedules.publish(jobs)).await?;
        patiently(STARTING_PATIENCE, || watch::announce(&post)).await?;
        let chores = [
            Owned::spawn(watch::stay_present(post.clone())),
            Owned::spawn(retention::keep_tidy(post.clone())),
            Owned::spawn(reload::follow(post.clone(), jobs.file.clone())),
        ];
        Ok(Self { watch: Owned::spawn(watch::keep_watch(post.clone())), chores, post })
    }

    /// Serves other jobs from now on. Open runs end as they began. Jobs that are refused change nothing.
    pub async fn reload(&self, jobs: &Jobs) -> Result<(), Error> {
        reload::replace(&self.post, jobs).await
    }

    /// Reads the jobs file again, even if it has not changed.
    pub(crate) fn reread(&self) {
        self.post.reread.notify_one();
    }

    /// The names of the jobs that it serves.
    pub fn jobs(&self) -> Vec<String> {
        self.post.served().jobs.keys().cloned().collect()
    }

    /// Its metrics, as text for Prometheus.
    pub fn metrics(&self) -> String {
        self.post.metrics.text()
    }

    /// The same, for a task that outlives the borrow.
    pub(crate) fn metrics_source(&self) -> impl Fn() -> String + Clone + use<> {
        let post = self.post.clone();
        move || post.metrics.text()
    }

    /// Starts nothing more, and hands its shards over. Calls and commands get the time of [`Serving::drain`] to end.
    pub async fn stop(self) {
        let Self { post, mut watch, chores } = self;
        drop(chores);
        post.draining.request();
        let (_, drained) = tokio::join!(watch::take_leave(&post), timeout(post.serving.drain, &mut watch.0));
        if drained.is_err() {
            post.leaving.request();
            let _ = timeout(LEAVING_TIME, &mut watch.0).await;
        }
    }
}

impl Post {
    fn served(&self) -> Arc<Served> {
        self.served.lock().clone()
    }

    fn pool(&self) -> &Pool {
        &self.schedules.pool
    }

    fn note(&self, job: &str, line: impl std::fmt::Display) {
        self.serving.observer.note(&crate::cli::printable(&format!("{job}: {line}")));
    }
}
