//! What the database is told of each job, so that other programs can show it, follow it and ask for runs.

use std::collections::BTreeMap;

use mysql_async::Row;
use rhumb_rules::{JOBS_TABLE, RUNS_TABLE, SCHEDULERS_TABLE, TRIGGERS_TABLE};
use serde::{Deserialize, Serialize};

use super::{Schedules, Trigger, is_present, triggers};
use crate::schedule::graph;
use crate::schedule::session::{Locked, NOW, Session, unscheduled};
use crate::sql::{Sql, field};
use crate::store::{from_json, to_json};
use crate::{Error, Job, Jobs, Parameters, Predecessor};

const FORMAT: u32 = 1;

/// It holds no command, SQL or secret: those come only from a scheduler's own file or program.
#[derive(PartialEq, Serialize, Deserialize)]
pub(in crate::schedule) struct Definition {
    format: u32,
    pub(super) kind: String,
    pub(super) domain: String,
    pub(in crate::schedule) after: Vec<Predecessor>,
    pub(in crate::schedule) parameters: Parameters,
}

impl Definition {
    fn of(job: &Job) -> Self {
        let (domain, after) = (job.policy.domain.clone(), job.policy.after.clone());
        Self { format: FORMAT, kind: job.kind().to_owned(), domain, after, parameters: job.parameters.clone() }
    }

    pub(in crate::schedule) fn read(row: &Row) -> Result<Self, Error> {
        match from_json::<Self>(&field::<String>(row, "definition")?, "definition")? {
            definition if definition.format <= FORMAT => Ok(definition),
            Self { format, .. } => Err(Error::Job(format!("a job's definition has format {format}; upgrade Rhumb"))),
        }
    }
}

impl Schedules {
    /// Records the jobs' schedules, dependencies and parameters, as a scheduler does when it starts. A cycle through
    /// other programs' jobs is refused, with nothing changed.
    pub async fn publish(&self, jobs: &Jobs) -> Result<(), Error> {
        jobs.client()?;
        let mut session = self.pool.session().await?;
        let known = definitions(&mut session).await?;
        let own = jobs.jobs.iter().map(|job| (job.name(), &job.policy.after[..]));
        let all = known.iter().map(|(name, known)| (name.as_str(), &known.after[..])).chain(own).collect();
        if let Some(cycle) = graph::cycle(&all) {
            let mend = "take one out of `after`, or `forget` a job that no longer exists";
            return Err(Error::Job(format!("with those of other files, {}; {mend}", graph::describe(&cycle))));
        }
        // A predecessor needs its row too, or nobody would look at its runs.
        let predecessors = jobs.jobs.iter().flat_map(|job| &job.policy.after).map(|other| other.job.as_str());
        let names = jobs.jobs.iter().map(Job::name).chain(predecessors).filter(|&name| !known.contains_key(name));
        let (start, rows) = (format!("INSERT INTO {JOBS_TABLE} (job)"), names.map(|name| vec![name.into()]).collect());
        session.insert(&start, "(?)", rows, "ON DUPLICATE KEY UPDATE is_paused = is_paused").await?;
        drop(session);
        for job in &jobs.jobs {
            let Locked { mut session, .. } = self.pool.lock(job.name()).await?;
            let text = format!(
                "UPDATE {JOBS_TABLE} SET definition = ?, known_since = COALESCE(known_since, {NOW}), served_at = {NOW} \
                 WHERE job = ?"
            );
            session.change(Sql::new(text, [to_json(&Definition::of(job)).into(), job.name().into()])).await?;
            match job.policy.schedule.clone() {
                Some(schedule) => {
                    triggers::put(
                        &mut session,
                        job.name(),
                        &[(&Trigger::new("", schedule), to_json(&Parameters::new()))],
                    )
                    .await?
                }
                None => drop(triggers::delete(&mut session, job.name(), &[""]).await?),
            }
            session.commit().await?;
        }
        Ok(())
    }

    /// Removes a job that no scheduler serves any more, with its triggers and its queue. Its history stays.
    pub async fn forget(&self, job: &str) -> Result<(), Error> {
        self.definition(job).await?;
        let Locked { mut session, .. } = self.pool.lock(job).await?;
        if let Some((_, name)) = servers_of(&mut session, job).await?.first() {
            return Err(Error::Job(format!(
                "the scheduler {name} still serves {job}; take the job out of its file first"
            )));
        }
        triggers::withdraw(&mut session, job, |_| true).await?;
        for text in [
            format!("DELETE FROM {TRIGGERS_TABLE} WHERE job = ?"),
            format!("UPDATE {RUNS_TABLE} SET state = 'cancelled', ended_at = {NOW} WHERE job = ? AND state = 'queued'"),
            format!("UPDATE {JOBS_TABLE} SET definition = NULL, known_since = NULL, is_paused = FALSE WHERE job = ?"),
        ] {
            session.change(Sql::new(text, [job.into()])).await?;
        }
        session.commit().await
    }

    /// `None` if no scheduler has had the job, and otherwise whether one serves it now.
    pub(crate) async fn is_served(&self, job: &str) -> Result<Option<bool>, Error> {
        match self.find_definition(job).await? {
            Some(_) => Ok(Some(!servers_of(&mut self.pool.session().await?, job).await?.is_empty())),
            None => Ok(None),
        }
    }

    pub(super) async fn definition(&self, job: &str) -> Result<Definition, Error> {
        self.find_definition(job).await?.ok_or_else(|| unscheduled(job))
    }

    async fn find_definition(&self, job: &str) -> Result<Option<Definition>, Error> {
        let text = format!("SELECT definition FROM {JOBS_TABLE} WHERE job = ? AND definition IS NOT NULL");
        self.pool.select(Sql::new(text, [job.into()])).await?.first().map(Definition::read).transpose()
    }
}

/// The ids and names of the living schedulers that serve a job.
pub(in crate::schedule) async fn servers_of(session: &mut Session, job: &str) -> Result<Vec<(u64, String)>, Error> {
    let text =
        format!("SELECT id, name FROM {SCHEDULERS_TABLE} WHERE {} AND LOCATE(CAST(? AS BINARY), jobs)", is_present());
    let rows = session.select(Sql::new(text, [format!("\n{job}\n").into()])).await?;
    rows.iter().map(|row| Ok((field(row, "id")?, field(row, "name")?))).collect()
}

pub(in crate::schedule) async fn definitions(session: &mut Session) -> Result<BTreeMap<String, Definition>, Error> {
    let text = format!("SELECT job, definition FROM {JOBS_TABLE} WHERE definition IS NOT NULL");
    let rows = session.select(Sql::new(text, [])).await?;
    rows.iter().map(|row| Ok((field(row, "job")?, Definition::read(row)?))).collect()
}
