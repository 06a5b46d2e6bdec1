//! Deletes old runs with their checkpoints, spent triggers, and the traces of dead schedulers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use mysql_async::Value;
use rhumb_rules::{CHECKPOINTS_TABLE, JOBS_TABLE, RUNS_TABLE, SCHEDULERS_TABLE, TRIGGERS_TABLE};
use tokio::time::sleep;

use super::batch::single_scope;
use super::queue::Preference;
use super::{Post, sequel};
use crate::schedule::control::{Definition, definitions, servers_of};
use crate::schedule::session::{CHUNK, NOW, among};
use crate::sql::{Sql, field};
use crate::store::{required_moment, stored_moment};
use crate::{Error, Job};

const PERIOD: Duration = Duration::from_secs(60);
/// A run may have a checkpoint on each of 1,024 shards.
const SHARDED_RUNS_AT_ONCE: usize = 16;

type Definitions = BTreeMap<String, Definition>;

pub(super) async fn keep_tidy(post: Arc<Post>) {
    loop {
        let mut known = None;
        for job in post.served().jobs.values() {
            match tidy(&post, job, &mut known).await {
                Err(error) if !error.is_transient() => {
                    post.note(job.name(), format_args!("cannot delete old runs: {error}"))
                }
                _ => {}
            }
        }
        let dead = format!("DELETE FROM {SCHEDULERS_TABLE} WHERE seen_at < {NOW} - INTERVAL 1 HOUR");
        let _ = post.pool().change(Sql::new(dead, [])).await;
        // Not on the minute, when most jobs fire.
        sleep(PERIOD + Duration::from_millis(fastrand::u64(..5000))).await;
    }
}

/// `known` is read once for all jobs of a round.
async fn tidy(post: &Post, job: &Job, known: &mut Option<Definitions>) -> Result<(), Error> {
    let (mut session, name) = (post.pool().session().await?, job.name());
    if !Preference::new(post.id, &post.serving.name, servers_of(&mut session, name).await?).is_mine(name, "") {
        return Ok(());
    }
    session.change(Sql::new(format!("UPDATE {JOBS_TABLE} SET served_at = {NOW} WHERE job = ?"), [name.into()])).await?;
    let text = format!(
        "SELECT started_at FROM {RUNS_TABLE} WHERE job = ? AND started_at <= {NOW} ORDER BY started_at DESC LIMIT ?, 1"
    );
    let last_kept = session.select(Sql::new(text, [name.into(), (job.policy.keep_runs - 1).into()])).await?;
    let last_kept = last_kept.first().map(|row| required_moment(row, "started_at")).transpose()?;
    let too_old = session.now().await? - job.policy.keep;
    let limit = stored_moment(last_kept.map_or(too_old, |last_kept| last_kept.max(too_old)));
    // Successors with a window ask for it, however old it is.
    let latest = sequel::latest_success(&mut session, name).await?.map_or(Value::NULL, stored_moment);
    let partners = match known {
        Some(known) => partners(known, name),
        None => partners(known.insert(definitions(&mut session).await?), name),
    };
    drop(session);
    // A launcher's run stays, since its id is what keeps it from running again.
    let text = format!(
        "SELECT run, (shards = 0 OR scope = ?) AS is_single FROM {RUNS_TABLE} FORCE INDEX (by_start) WHERE job = ? \
         AND started_at < ? AND ended_at IS NOT NULL AND cause IS NOT NULL AND follow_at IS NULL \
         AND NOT (state = 'succeeded' AND scheduled_at <=> ?)"
    );
    let most = if job.is_single_call() { CHUNK } else { SHARDED_RUNS_AT_ONCE };
    let mut old = Sql::new(text, [single_scope().into(), name.into(), limit.clone(), latest]);
    if !partners.is_empty() {
        let awaited = format!(
            " AND (state <> 'succeeded' OR scheduled_at NOT IN (SELECT o.scheduled_at FROM {RUNS_TABLE} o \
             WHERE o.state IN ('queued', 'running', 'paused', 'failed', 'cancelled', 'missed', 'skipped') AND o.job IN"
        );
        old = old.and_text(&awaited).then(among(&partners)).and_text("))");
    }
    let old = old.then(Sql::new(" ORDER BY started_at LIMIT ? FOR UPDATE", [most.into()]));
    while delete(post, name, old.clone()).await? == most {}

    let text = format!(
        "SELECT t.name FROM {TRIGGERS_TABLE} t JOIN {JOBS_TABLE} j ON j.job = t.job WHERE t.job = ? AND t.next_at IS NULL \
         AND t.name <> '' AND NOT t.is_paused AND NOT j.is_paused AND t.schedule LIKE 'at %' AND t.schedule < ? LIMIT 100000"
    );
    // Its time sorts as text, to within a day.
    let spent_before = format!("at {}", too_old - Duration::from_secs(86_400));
    let rows = post.pool().select(Sql::new(text, [name.into(), spent_before.into()])).await?;
    let spent = rows.iter().map(|row| field(row, "name")).collect::<Result<Vec<String>, _>>()?;
    let text = format!("DELETE FROM {TRIGGERS_TABLE} WHERE job = ? AND next_at IS NULL AND name IN");
    post.pool().session().await?.for_all(&Sql::new(text, [name.into()]), &spent).await.map(drop)
}

/// The job's successors for the same time, and all else that they wait for. While one of them has a run that has yet to
/// succeed, the job's success for that time is needed.
fn partners(known: &Definitions, job: &str) -> Vec<String> {
    let in_step = |name: &str| {
        let after = known.get(name).into_iter().flat_map(|definition| &definition.after);
        Vec::from_iter(after.filter(|other| other.within_ms.is_none()).map(|other| other.job.as_str()))
    };
    let mut pending = Vec::from_iter(known.keys().map(String::as_str).filter(|name| in_step(name).contains(&job)));
    let mut found = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if name != job && found.insert(name.to_owned()) {
            pending.extend(in_step(name));
        }
    }
    Vec::from_iter(found)
}

/// In one transaction, as a retry of a run without its checkpoints would do its rows again.
async fn delete(post: &Post, job: &str, old: Sql) -> Result<usize, Error> {
    let mut session = post.pool().transaction().await?;
    let (rows, mut is_single) = (session.select(old).await?, true);
    let runs = rows.iter().map(|row| field(row, "run")).collect::<Result<Vec<String>, _>>()?;
    for row in &rows {
        is_single &= field::<bool>(row, "is_single")?;
    }
    let shards = if is_single { "shard = 0 AND" } else { "" };
    for table in [format!("{CHECKPOINTS_TABLE} WHERE {shards}"), format!("{RUNS_TABLE} WHERE")] {
        session.for_all(&Sql::new(format!("DELETE FROM {table} job = ? AND run IN"), [job.into()]), &runs).await?;
    }
    session.commit().await.map(|()| runs.len())
}
