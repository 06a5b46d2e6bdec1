//! Starts queued runs, under the job's lock, so that its cap and its rule on overlap hold over all schedulers.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mysql_async::Row;
use rhumb_rules::{CHECKPOINTS_TABLE, RUNS_TABLE};
use tokio::time::{Instant, timeout};

use super::batch::{Batch, single_scope};
use super::queue::{Decision, Preference, Queued, Situation, decide};
use super::{LEAD, Post, sequel};
use crate::schedule::control::servers_of;
use crate::schedule::session::{CHUNK, Locked, NOW, Session};
use crate::sql::{Sql, field};
use crate::store::{between, required_moment, stored_moment};
use crate::{Error, Job};

/// Of one transaction, which must be short beside a lease.
const MOST_STARTS: usize = 6 * CHUNK;
const MOST_READ: usize = 100_000;
/// Under a tight cap, only the head of a long queue is read each time, and all of it this often.
const SWEEP_PERIOD: Duration = Duration::from_secs(1);
/// For asking the shards about leases, while the job is locked.
const ASKING_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Admitted {
    pub(super) batches: Vec<Batch>,
    /// For ordinary workers, each with the time when it was due.
    pub(super) others: Vec<(String, Timestamp)>,
    /// When to come back.
    pub(super) alarm: Option<Instant>,
}

pub(super) async fn admit(post: &Arc<Post>, job: &Arc<Job>, swept_at: &mut Option<Instant>) -> Result<Admitted, Error> {
    let Locked { mut session, is_paused, now } = post.pool().lock(job.name()).await?;
    let (heard, name) = (Instant::now(), job.name());
    let open = read_open(&mut session, post, job).await?;
    let busy: HashSet<String> = open.iter().cloned().collect();
    let room = job.most_runs().saturating_sub(open.len()).min(MOST_STARTS);
    let horizon = if job.is_single_call() { now + LEAD } else { now };
    let situation = Situation { policy: &job.policy, now, horizon, is_paused, busy: &busy, room };
    let preference = Preference::new(post.id, &post.serving.name, servers_of(&mut session, name).await?);
    let is_mine = |trigger: &str| preference.is_mine(name, trigger);

    let sweeps = swept_at.is_none_or(|then| then.elapsed() > SWEEP_PERIOD);
    let head = if sweeps { MOST_READ } else { room * 8 + 64 };
    let mut queue = read_queue(&mut session, job, now, head).await?;
    if !sweeps && queue.len() == head && room > 0 && decide(&queue, &situation, is_mine).start.is_empty() {
        queue = read_queue(&mut session, job, now, MOST_READ).await?;
    }
    *swept_at = if sweeps { Some(Instant::now()) } else { *swept_at };
    let Decision { start, give_up, next } = decide(&queue, &situation, is_mine);

    let mut verdicts = BTreeMap::<_, Vec<_>>::new();
    give_up
        .iter()
        .for_each(|(state, reason, run)| verdicts.entry((state.to_string(), *reason)).or_default().push(&run.run));
    for ((state, reason), runs) in verdicts {
        let change = format!("state = ?, error = ?, ended_at = {NOW}, follow_at = {NOW}");
        session.for_all(&of_queued(name, Sql::new(change, [state.into(), reason.into()])), &runs).await?;
    }
    let runs: Vec<_> = start.iter().map(|run| &run.run).collect();
    let begin = format!("GREATEST(due_at, {NOW})");
    let mut change = Sql::new(
        format!(
            "state = 'running', started_at = IF(shards = 0, {begin}, started_at), resumed_at = {begin}, touched_at = {begin}"
        ),
        [],
    );
    if job.is_single_call() {
        change = change.then(Sql::new(
            ", scope = IF(shards = 0, ?, scope), shards = GREATEST(shards, 1)",
            [single_scope().into()],
        ));
    }
    session.for_all(&of_queued(name, change), &runs).await?;

    let alarm = if start.len() == MOST_STARTS { Some(heard) } else { next.map(|next| heard + between(now, next)) };
    let mut admitted = Admitted { alarm, ..Admitted::default() };
    match job.is_single_call() {
        true => admitted.batches = Batch::claim(&mut session, post, job, &runs).await?,
        false => admitted.others = start.iter().map(|run| (run.run.clone(), run.due_at)).collect(),
    }
    session.commit().await.map(|()| admitted)
}

/// Ends in `IN`. A run may have been cancelled since it was read.
fn of_queued(job: &str, change: Sql) -> Sql {
    let rows = Sql::new(" WHERE job = ? AND state = 'queued' AND run IN", [job.into()]);
    Sql::new(format!("UPDATE {RUNS_TABLE} FORCE INDEX (PRIMARY) SET "), []).then(change).then(rows)
}

/// The trigger of each run that is open, or that was cancelled and whose worker has yet to leave.
async fn read_open(session: &mut Session, post: &Post, job: &Job) -> Result<Vec<String>, Error> {
    // A launcher's run counts for as long as it has a worker.
    let text = format!(
        "SELECT run, trigger_name, ended_at IS NOT NULL AS has_ended FROM {RUNS_TABLE} FORCE INDEX (by_state) \
         WHERE job = ? AND (state IN ('running', 'paused') AND (due_at IS NOT NULL OR touched_at > {NOW} - INTERVAL 10 SECOND) \
         OR state = 'cancelled' AND shards > 0 AND ended_at > {NOW} - INTERVAL 1 MINUTE)"
    );
    let (mut open, mut cancelled) = (Vec::new(), BTreeMap::<String, String>::new());
    for row in session.select(Sql::new(text, [job.name().into()])).await? {
        match field(&row, "has_ended")? {
            true => drop(cancelled.insert(field(&row, "run")?, field(&row, "trigger_name")?)),
            false => open.push(field(&row, "trigger_name")?),
        }
    }
    if !cancelled.is_empty() {
        let shards = if job.is_single_call() { "shard = 0 AND" } else { "" };
        let text = format!(
            "SELECT run FROM {CHECKPOINTS_TABLE} WHERE {shards} job = ? AND lease IS NOT NULL AND lease_until > {NOW} AND run IN"
        );
        let (question, runs) = (Sql::new(text, [job.name().into()]), Vec::from_iter(cancelled.keys().cloned()));
        let asking = async { post.leases.session().await?.for_all(&question, &runs).await };
        // Without an answer, all may still be held.
        if let Ok(Ok(rows)) = timeout(ASKING_TIME, asking).await {
            let held = rows.iter().map(|row| field(row, "run")).collect::<Result<HashSet<String>, _>>()?;
            cancelled.retain(|run, _| held.contains(run));
        }
    }
    open.extend(cancelled.into_values());
    Ok(open)
}

async fn read_queue(session: &mut Session, job: &Job, now: Timestamp, most: usize) -> Result<Vec<Queued>, Error> {
    // A run that has shards has begun before, so its predecessors were met.
    let text = format!(
        "SELECT run, trigger_name, scheduled_at, due_at, (attempt > 1 OR cause <=> 'hand') AS is_forced, \
         (shards > 0 OR cause <=> 'hand') AS is_exempt, cause <=> 'after' AS is_in_step FROM {RUNS_TABLE} \
         FORCE INDEX (by_state) WHERE job = ? AND state = 'queued' AND due_at <= ? ORDER BY due_at, run LIMIT ?"
    );
    let rows = session.select(Sql::new(text, [job.name().into(), stored_moment(now + LEAD), most.into()])).await?;
    let read = |row: &Row| {
        Ok(Queued {
            run: field(row, "run")?,
            trigger: field(row, "trigger_name")?,
            scheduled_at: required_moment(row, "scheduled_at")?,
            due_at: required_moment(row, "due_at")?,
            is_forced: field(row, "is_forced")?,
            is_ready: true,
        })
    };
    let mut queue = rows.iter().map(read).collect::<Result<Vec<_>, Error>>()?;
    for other in &job.policy.after {
        let mut waiting = Vec::new();
        for (run, row) in queue.iter_mut().zip(&rows) {
            // The successes that made a run may have been deleted since.
            let is_met = field(row, "is_exempt")? || other.within_ms.is_none() && field(row, "is_in_step")?;
            waiting.extend((!is_met).then_some(run));
        }
        if waiting.is_empty() {
            continue;
        } else if let Some(window) = other.within_ms.map(Duration::from_millis) {
            let latest = sequel::latest_success(session, &other.job).await?;
            for run in waiting {
                run.is_ready &= latest.is_some_and(|latest| between(latest, run.scheduled_at) <= window);
            }
        } else {
            let times = Vec::from_iter(waiting.iter().map(|run| run.scheduled_at));
            let successes = sequel::Successes::read(session, &other.job, times).await?;
            for run in waiting {
                run.is_ready &= successes.serving(run.scheduled_at, &run.trigger).is_some();
            }
        }
    }
    // A retry waits for predecessors as long as a first attempt does.
    queue.iter_mut().for_each(|run| run.is_forced &= run.is_ready);
    Ok(queue)
}
