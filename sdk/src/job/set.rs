//! The jobs that one program or file offers.

use std::path::PathBuf;

use super::{Job, unknown};
use crate::{Alert, Client, Error};

/// Some jobs, and the database that they work on.
#[derive(Clone)]
#[must_use]
pub struct Jobs {
    pub(crate) url: String,
    pub(crate) jobs: Vec<Job>,
    pub(crate) alerts: Vec<Alert>,
    /// The file that they were read from, with its text.
    pub(crate) file: Option<(PathBuf, String)>,
}

impl Jobs {
    /// Takes the proxy's URL, such as `mysql://app:app@127.0.0.1:3307/shop`.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), jobs: Vec::new(), alerts: Vec::new(), file: None }
    }

    /// Adds a job, whose name must be new.
    pub fn with(mut self, job: Job) -> Self {
        self.jobs.push(job);
        self
    }

    /// Adds a receiver of the schedulers' alerts.
    pub fn alert(mut self, alert: Alert) -> Self {
        self.alerts.push(alert);
        self
    }

    /// The job with this name.
    pub fn get(&self, name: &str) -> Result<&Job, Error> {
        let found = self.jobs.iter().find(|job| job.name == name);
        found.ok_or_else(|| unknown("job", name, self.jobs.iter().map(Job::name)))
    }

    /// A client of their database, if the URL and all jobs are sound.
    pub fn client(&self) -> Result<Client, Error> {
        for (place, job) in self.jobs.iter().enumerate() {
            job.check()?;
            if self.jobs[..place].iter().any(|earlier| earlier.name == job.name) {
                return Err(Error::Job(format!("two jobs are called {}; rename one", job.name)));
            }
            let known = || self.alerts.iter().map(Alert::name);
            if let Some(name) = job.policy.alerts.iter().flatten().find(|&name| !known().any(|known| known == name)) {
                return Err(unknown("alert", name, known()));
            }
        }
        if let Some((_, problem)) = crate::schedule::graph::faults(&self.jobs).first() {
            return Err(Error::Job(format!("{}. {}", problem.fault, problem.mend)));
        }
        let client = Client::new(&self.url)?;
        client.check_unpinned().map(|()| client)
    }
}
