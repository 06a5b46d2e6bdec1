//! Runs that are single calls, hundreds at a time.
//!
//! Each has the checkpoint and the lease that an ordinary worker would give it, so the two exclude each other and take
//! over from each other. But one statement claims, renews or ends them all. They are claimed ahead of their time, and
//! when that comes, one read confirms them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use mysql_async::Row;
use rhumb_rules::{CHECKPOINTS_TABLE, RUNS_TABLE};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::Post;
use super::call::Call;
use super::metrics::Meter;
use super::voice::{self, Voice};
use crate::job::Facts;
use crate::schedule::session::{CHUNK, NOW, Session, among};
use crate::sql::{Sql, field, padded};
use crate::store::{Bound, Ending, RunKey, Scope, between, clipped, from_json, patiently, required_moment, to_json};
use crate::{Context, Error, Job, Parameters, Stop};

const RETRY_TIME: Duration = Duration::from_millis(100);
/// Calls that end this close together are recorded together.
const GATHERING: Duration = Duration::from_millis(5);
/// Each may have 16 KiB of output.
const TEXTS_AT_ONCE: usize = 64;
/// Renewals keep this far behind a start.
const CLEARANCE: Duration = Duration::from_millis(100);
const LONGEST_RENEWAL_PERIOD: Duration = Duration::from_secs(1);
const TOUCH_PERIOD: Duration = Duration::from_secs(3);
/// A call that has lost this many schedulers is left to an ordinary worker, which counts on and gives it up.
const MOST_STALLS: u32 = 5;

pub(super) struct Batch {
    post: Arc<Post>,
    job: Arc<Job>,
    meter: Arc<Meter>,
    lease: u64,
    /// Up to when no other worker can have these runs, by this machine's steady clock.
    until: Instant,
    touched: Instant,
    /// The last is due first.
    waiting: Vec<Call>,
    running: HashMap<String, Running>,
    tasks: JoinSet<(String, Ending)>,
    finished: Vec<(Context, Ending)>,
    /// Those of `finished` that nobody has ever started.
    unstarted: Vec<String>,
}

struct Running {
    context: Context,
    task: AbortHandle,
    /// The run is paused, so there is no further try.
    halt: Stop,
    /// The output as the checkpoint has it.
    stored: Option<String>,
}

/// A run that is open, and that nobody holds.
pub(super) struct Stray {
    pub(super) run: String,
    pub(super) trigger: String,
    /// A batch can claim it. Otherwise it needs an ordinary worker.
    pub(super) is_plain: bool,
}

struct Ended<'a> {
    run: &'a str,
    error: Option<String>,
    output: Option<String>,
}

enum Step {
    Renew,
    Start,
    Settle,
}

pub(super) fn single_scope() -> String {
    to_json(&Scope { shards: [(0, Bound::Unknown)].into(), ..Scope::default() })
}

pub(super) async fn strays(session: &mut Session, job: &Job) -> Result<Vec<Stray>, Error> {
    let text = format!(
        "SELECT r.run, r.trigger_name, (r.scope = ? AND (c.run IS NULL OR c.state = 'open' AND c.stalls < {MOST_STALLS} \
         OR c.state = 'failed' AND c.attempt < r.attempt)) AS is_plain FROM {} WHERE r.job = ? AND r.state = 'running' \
         AND r.due_at IS NOT NULL AND (c.lease IS NULL OR c.lease_until <= {NOW})",
        with_checkpoints("by_state")
    );
    let rows = session.select(Sql::new(text, [single_scope().into(), job.name().into()]).on_shard(0)).await?;
    let read = |row| {
        Ok(Stray { run: field(row, "run")?, trigger: field(row, "trigger_name")?, is_plain: field(row, "is_plain")? })
    };
    rows.iter().map(read).collect()
}

fn with_checkpoints(index: &str) -> String {
    format!(
        "{RUNS_TABLE} r FORCE INDEX ({index}) LEFT JOIN {CHECKPOINTS_TABLE} c ON c.job = r.job AND c.run = r.run AND c.shard = 0"
    )
}

impl Batch {
    /// Takes the leases of those runs that are free. Which those are shows when they are confirmed.
    pub(super) async fn claim(
        session: &mut Session,
        post: &Arc<Post>,
        job: &Arc<Job>,
        runs: &[impl AsRef<str>],
    ) -> Result<Vec<Self>, Error> {
        let mut batches = Vec::new();
        for runs in runs.chunks(CHUNK) {
            let lease =
                getrandom::u64().map_err(|error| Error::Job(format!("the system gives no random numbers: {error}")))?;
            let (post, job, meter, now) = (post.clone(), job.clone(), post.metrics.of(job.name()), Instant::now());
            let (until, (waiting, running, tasks, finished, unstarted)) = (now + job.limits.lease, Default::default());
            let mut batch =
                Self { post, job, meter, lease, until, touched: now, waiting, running, tasks, finished, unstarted };
            batch.take(session, runs).await?;
            batches.push(batch);
        }
        Ok(batches)
    }

    async fn take(&mut self, session: &mut Session, runs: &[impl AsRef<str>]) -> Result<(), Error> {
        let text = format!(
            "SELECT r.run, r.trigger_name, r.scheduled_at, r.parameters, r.attempt, r.due_at, \
             c.run IS NULL AS is_new FROM {} WHERE r.job = ? AND r.state = 'running' AND r.scope = ? AND r.run IN",
            with_checkpoints("PRIMARY")
        );
        let rows =
            session.for_all(&Sql::new(text, [self.job.name().into(), single_scope().into()]).on_shard(0), runs).await?;
        // The database's clock has reached `now` by the time that it is heard, so no call is early by it.
        let (now, heard) = (session.now().await?, Instant::now());
        let (worker, length) = (format!("{:.100}:{}", self.post.serving.name, std::process::id()), self.micros());
        let (mut new, mut begun) = (Vec::new(), BTreeMap::<u32, Vec<String>>::new());
        for row in &rows {
            let (context, attempt) = (self.context(row)?, field::<u32>(row, "attempt")?);
            let (job, run) = (self.job.name(), context.run_id().to_owned());
            let is_new = field(row, "is_new")?;
            match is_new {
                true => new.push(vec![
                    job.into(),
                    run.into(),
                    attempt.into(),
                    (&worker).into(),
                    self.lease.into(),
                    length.into(),
                ]),
                false => begun.entry(attempt).or_default().push(run),
            }
            let due_at = required_moment(row, "due_at")?;
            let due = heard + between(now, due_at);
            // A call that is taken over begins again, and may never have begun, so it gets all of its time.
            let deadline = self.job.limits.timeout.and_then(|limit| due.checked_add(limit));
            self.waiting.push(Call { context, due, overdue: between(due_at, now), deadline, is_new });
        }
        self.waiting.sort_by_key(|call| std::cmp::Reverse(call.due));
        let until = format!("{NOW} + INTERVAL ? MICROSECOND");
        let start =
            format!("INSERT INTO {CHECKPOINTS_TABLE} (shard, state, job, run, attempt, worker, lease, lease_until)");
        session
            .insert(&start, &format!("(0, 'open', ?, ?, ?, ?, ?, {until})"), new, "ON DUPLICATE KEY UPDATE step = step")
            .await?;
        for (attempt, runs) in begun {
            let text = format!(
                "UPDATE {CHECKPOINTS_TABLE} SET takeovers = takeovers + (lease IS NOT NULL), \
                 stalls = stalls + (lease IS NOT NULL), state = 'open', error = NULL, attempt = ?, worker = ?, lease = ?, \
                 lease_until = {until} WHERE shard = 0 AND job = ? AND (state = 'open' AND (lease IS NULL OR \
                 lease_until <= {NOW}) OR state = 'failed' AND attempt < ?) AND run IN"
            );
            let values = [
                attempt.into(),
                (&worker).into(),
                self.lease.into(),
                length.into(),
                self.job.name().into(),
                attempt.into(),
            ];
            session.for_all(&Sql::new(text, values), &runs).await?;
        }
        Ok(())
    }

    fn context(&self, row: &Row) -> Result<Context, Error> {
        let (run, own) = (
            field::<String>(row, "run")?,
            from_json::<Parameters>(&field::<String>(row, "parameters")?, "parameters")?,
        );
        let facts = Facts {
            address: self.post.client.address.clone(),
            scheduled_at: required_moment(row, "scheduled_at")?,
            parameters: self.job.parameters.clone().into_iter().chain(own).collect(),
            trigger: Some(field::<String>(row, "trigger_name")?).filter(|name| !name.is_empty()),
            observer: Arc::new(Voice::new(&self.post, self.job.name(), &run, &self.meter)),
            run: RunKey::new(self.job.name(), &run),
            leaving: Stop::default(),
        };
        Ok(Context::new(Arc::new(facts), None))
    }

    pub(super) async fn work(mut self) {
        let (post, length) = (self.post.clone(), self.job.limits.lease);
        let (mut renewal, mut settling) = (self.next_renewal(), Instant::now());
        while !(self.waiting.is_empty() && self.running.is_empty() && self.finished.is_empty()) {
            let due = self.waiting.last().map(|call| call.due);
            let step = tokio::select! {
                biased;
                () = sleep_until(renewal) => Step::Renew,
                () = post.draining.requested(), if due.is_some() => {
                    let new = self.waiting.iter().filter(|call| call.is_new);
                    self.unstarted.extend(new.map(|call| call.context.run_id().to_owned()));
                    self.finished.extend(self.waiting.drain(..).map(|call| (call.context, Ending::Released)));
                    continue;
                }
                () = sleep_until(due.unwrap_or(renewal)), if due.is_some() => Step::Start,
                () = sleep_until(settling), if !self.finished.is_empty() => Step::Settle,
                Some(joined) = self.tasks.join_next() => {
                    settling = if self.finished.is_empty() { Instant::now() + GATHERING } else { settling };
                    self.collect(joined.ok());
                    continue;
                }
            };
            let outcome = timeout_at(self.until.max(Instant::now() + length / 4), async {
                match step {
                    Step::Renew => self.renew().await.map(|()| renewal = self.next_renewal()),
                    Step::Start => self.start().await,
                    Step::Settle => self.settle().await.map(|()| (self.finished, self.unstarted) = Default::default()),
                }
            });
            let error = match outcome.await {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(_) => "the database gave no answer in time".to_owned(),
            };
            if Instant::now() >= self.until {
                return self.give_up(&error).await;
            }
            sleep(RETRY_TIME).await;
        }
    }

    /// Others may have the runs by now, so the handlers are dropped. What has ended is recorded if it still can be.
    async fn give_up(mut self, error: &str) {
        self.post.note(self.job.name(), format_args!("the leases could not be renewed: {error}"));
        self.tasks.abort_all();
        while let Some(joined) = self.tasks.join_next().await {
            self.collect(joined.ok());
        }
        if !self.finished.is_empty() {
            let _ = patiently(self.job.limits.patience, || self.settle()).await;
        }
    }

    fn collect(&mut self, ended: Option<(String, Ending)>) {
        if let Some((running, ending)) = ended.and_then(|(run, ending)| Some((self.running.remove(&run)?, ending))) {
            self.finished.push((running.context, ending));
        }
    }

    fn next_renewal(&self) -> Instant {
        let period = (self.job.limits.lease / 4).min(LONGEST_RENEWAL_PERIOD);
        let regular = self.until - self.job.limits.lease + period;
        let start = self.waiting.last().map(|call| call.due + CLEARANCE);
        start.filter(|start| (regular..regular + period).contains(start)).unwrap_or(regular)
    }

    async fn start(&mut self) -> Result<(), Error> {
        let first = self.waiting.partition_point(|call| call.due > Instant::now());
        let runs: Vec<_> = self.waiting[first..].iter().map(|call| call.context.run_id()).collect();
        // The lock waits for whoever is taking them back, as for a pause.
        let states = self.states(&runs, " LOCK IN SHARE MODE").await?;
        if Instant::now() >= self.until {
            return self.renew().await;
        }
        let mut started = Vec::new();
        for mut call in self.waiting.split_off(first).into_iter().rev() {
            let run = call.context.run_id().to_owned();
            match states.get(&run).map(String::as_str) {
                Some("running") => {
                    let (context, halt) = (call.context.clone(), Stop::default());
                    let task = self.tasks.spawn(call.make(
                        self.post.clone(),
                        self.job.clone(),
                        self.meter.clone(),
                        halt.clone(),
                    ));
                    self.running.insert(run.clone(), Running { context, task, halt, stored: None });
                    started.push(run);
                }
                // The database's clock was set back.
                Some("early") => {
                    call.due = Instant::now() + RETRY_TIME;
                    self.waiting.insert(self.waiting.partition_point(|other| other.due > call.due), call);
                }
                Some(_) => self.finished.push((call.context, Ending::Released)),
                None => {}
            }
        }
        if !started.is_empty() {
            self.post.note(self.job.name(), format_args!("starting {}", voice::runs(&started)));
        }
        Ok(())
    }

    /// The states of those of `runs` that it still holds.
    async fn states(&self, runs: &[&str], locking: &str) -> Result<HashMap<String, String>, Error> {
        if runs.is_empty() {
            return Ok(HashMap::new());
        }
        let text = format!(
            "SELECT STRAIGHT_JOIN r.run, IF(r.state = 'running' AND r.due_at > {NOW}, 'early', r.state) AS state FROM {} \
             WHERE r.job = ? AND c.lease = ? AND r.run IN",
            with_checkpoints("PRIMARY")
        );
        let sql = Sql::new(text, [self.job.name().into(), self.lease.into()]).then(among(runs)).and_text(locking);
        let rows = self.post.leases.select(sql.on_shard(0)).await?;
        rows.iter().map(|row| Ok((field(row, "run")?, field(row, "state")?))).collect()
    }

    /// Also hears of pauses and cancels, and stores what was printed.
    async fn renew(&mut self) -> Result<(), Error> {
        let (asked, pool) = (Instant::now(), self.post.leases.clone());
        let running: Vec<_> = self.running.keys().map(String::as_str).collect();
        let others =
            self.waiting.iter().map(|call| &call.context).chain(self.finished.iter().map(|(context, _)| context));
        let all: Vec<_> = others.map(Context::run_id).chain(running.iter().copied()).collect();
        let change = Sql::new(format!("lease_until = {NOW} + INTERVAL ? MICROSECOND"), [self.micros().into()]);
        pool.session().await?.for_all(&self.of_held(change), &all).await?;
        let states = self.states(&running, "").await?;
        if self.touched.elapsed() > TOUCH_PERIOD {
            pool.session().await?.for_all(&self.of_open(Sql::new(format!("touched_at = {NOW}"), [])), &running).await?;
            self.touched = asked;
        }
        self.running.retain(|run, running| {
            match states.get(run).map(String::as_str) {
                Some("running" | "early") => {}
                Some("paused") => running.halt.request(),
                Some(_) => running.context.facts.leaving.request(),
                None => running.task.abort(),
            }
            states.contains_key(run)
        });
        self.until = asked + self.job.limits.lease;
        let outputs = self.running.iter().map(|(run, running)| (run, running.context.printed(), &running.stored));
        let news =
            outputs.filter(|(_, output, stored)| output != *stored).map(|(run, output, _)| (run.clone(), output));
        for (run, output) in news.collect::<Vec<_>>().into_iter().take_while(|_| asked.elapsed() < RETRY_TIME) {
            pool.change(self.of_held(Sql::new("output = ?", [output.clone().into()])).then(among(&[&run]))).await?;
            self.running.entry(run).and_modify(|running| running.stored = output);
        }
        Ok(())
    }

    /// Undoes the claim of runs that never started, so that the job's policies judge them when a scheduler comes.
    async fn requeue(&self) -> Result<(), Error> {
        let (mut session, job) = (self.post.leases.transaction().await?, self.job.name());
        // Runs before checkpoints, as a pause locks them.
        let text = format!(
            "SELECT STRAIGHT_JOIN r.run FROM {} WHERE r.job = ? AND r.state = 'running' AND c.lease = ? AND r.run IN",
            with_checkpoints("PRIMARY")
        );
        let lock = Sql::new(text, [job.into(), self.lease.into()]).then(among(&self.unstarted)).and_text(" FOR UPDATE");
        let rows = session.select(lock.on_shard(0)).await?;
        let held = rows.iter().map(|row| field(row, "run")).collect::<Result<Vec<String>, _>>()?;
        let change = Sql::new("state = 'queued', shards = 0, scope = ?", [to_json(&Scope::default()).into()]);
        session.for_all(&self.of_open(change), &held).await?;
        let delete = format!("DELETE FROM {CHECKPOINTS_TABLE} WHERE shard = 0 AND job = ? AND run IN");
        session.for_all(&Sql::new(delete, [job.into()]), &held).await?;
        session.commit().await
    }

    /// Ends checkpoints and runs together, if the lease is still this one's.
    async fn settle(&self) -> Result<(), Error> {
        if !self.unstarted.is_empty() {
            self.requeue().await?;
        }
        let mut session = self.post.leases.transaction().await?;
        let all: Vec<_> = self.finished.iter().map(|(context, _)| context.run_id()).collect();
        let text = format!("SELECT run FROM {CHECKPOINTS_TABLE} WHERE shard = 0 AND job = ? AND lease = ? AND run IN");
        let lock =
            Sql::new(text, [self.job.name().into(), self.lease.into()]).then(among(&all)).and_text(" FOR UPDATE");
        let held =
            session.select(lock).await?.iter().map(|row| field(row, "run")).collect::<Result<HashSet<String>, _>>()?;
        let mut by_state = BTreeMap::<_, Vec<_>>::new();
        for (context, ending) in self.finished.iter().filter(|(context, _)| held.contains(context.run_id())) {
            let (state, error) = match ending {
                Ending::Succeeded => ("succeeded", None),
                Ending::Failed(error) => ("failed", Some(clipped(error).to_owned())),
                Ending::Released => ("open", None),
            };
            by_state.entry(state).or_default().push(Ended { run: context.run_id(), error, output: context.printed() });
        }
        for (&state, all) in &by_state {
            let has_texts = all.iter().any(|ended| ended.error.is_some() || ended.output.is_some());
            for some in all.chunks(if has_texts { TEXTS_AT_ONCE } else { CHUNK }) {
                let runs: Vec<_> = some.iter().map(|ended| ended.run).collect();
                let outcome = Sql::new("state = ?, error = ", [state.into()]).then(by_run(some, |ended| &ended.error));
                let rest =
                    Sql::new(", lease = NULL, stalls = 0, progress = ?, output = ", [(state == "succeeded").into()]);
                let change = outcome.clone().then(rest).then(by_run(some, |ended| &ended.output));
                session.for_all(&self.of_held(change), &runs).await?;
                if state != "open" {
                    let times = format!(", ended_at = {NOW}, touched_at = {NOW}, follow_at = {NOW}");
                    session.for_all(&self.of_open(outcome.and_text(&times)), &runs).await?;
                }
            }
        }
        session.commit().await?;
        for (state, all) in by_state.into_iter().filter(|(state, _)| *state != "open") {
            let runs = voice::runs(&Vec::from_iter(all.iter().map(|ended| ended.run)));
            let reason = all[0].error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            self.post.note(self.job.name(), format_args!("{runs} {state}{reason}"));
        }
        self.post.urge.notify_one();
        Ok(())
    }

    /// Changes checkpoints. It ends in `IN`, as does the next.
    fn of_held(&self, change: Sql) -> Sql {
        let rows = Sql::new(
            " WHERE shard = 0 AND job = ? AND lease = ? AND run IN",
            [self.job.name().into(), self.lease.into()],
        );
        Sql::new(format!("UPDATE {CHECKPOINTS_TABLE} SET "), []).then(change).then(rows)
    }

    fn of_open(&self, change: Sql) -> Sql {
        let rows = Sql::new(" WHERE job = ? AND state IN ('running', 'paused') AND run IN", [self.job.name().into()]);
        Sql::new(format!("UPDATE {RUNS_TABLE} FORCE INDEX (PRIMARY) SET "), []).then(change).then(rows)
    }

    fn micros(&self) -> u64 {
        self.job.limits.lease.as_micros() as u64
    }
}

/// The expression that gives each run its own text.
fn by_run<'a>(all: &'a [Ended], text: impl Fn(&'a Ended) -> &'a Option<String>) -> Sql {
    if all.iter().all(|ended| text(ended).is_none()) {
        return Sql::new("NULL", []);
    }
    let cases = padded(all).map(|ended| Sql::new(" WHEN ? THEN ?", [ended.run.into(), text(ended).as_deref().into()]));
    cases.fold(Sql::new("CASE run", []), Sql::then).and_text(" END")
}
