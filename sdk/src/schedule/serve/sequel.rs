//! What follows the end of a run: its successors, or its alerts.
//!
//! The statement that ends a run also sets its `follow_at`, so no crash can come between the two.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use mysql_async::Value;
use rhumb_rules::{JOBS_TABLE, RUNS_TABLE, TRIGGERS_TABLE};
use tokio::time::{Instant, sleep};

use super::Post;
use crate::schedule::alert::Report;
use crate::schedule::control::Definition;
use crate::schedule::session::{CHUNK, Entry, Locked, NOW, Session, run_id};
use crate::sql::{Sql, field, padded};
use crate::store::{RUN_COLUMNS, from_json, moment, patiently, required_moment, stored_moment, to_json};
use crate::{Alert, Cause, Error, Event, Job, Parameters, Run, RunState};

const MOST_AT_ONCE: usize = 8 * CHUNK;
/// How long the others leave an alert to the scheduler that has taken it.
const HOLD: Duration = Duration::from_secs(15);
const DELIVERY_PATIENCE: Duration = Duration::from_secs(600);
const LONGEST_REST: Duration = Duration::from_secs(60);

/// One job's successes at some times, by trigger.
pub(super) struct Successes(BTreeMap<Timestamp, BTreeMap<String, Parameters>>);

/// An alert that this scheduler has taken.
pub(super) struct Notice {
    report: Report,
    alerts: Vec<Alert>,
}

/// Without `job`, the scheduler only serves a successor of it.
pub(super) async fn follow(post: &Post, name: &str, job: Option<&Job>) -> Result<Vec<Notice>, Error> {
    let Locked { mut session, now, .. } = post.pool().lock(name).await?;
    let known =
        session.select(Sql::new(format!("SELECT known_since FROM {JOBS_TABLE} WHERE job = ?"), [name.into()])).await?;
    let known_since = moment(known.first().ok_or(Error::Answer("job"))?, "known_since")?;
    // Its alerts are left to those who know where they go.
    let is_mine = if job.is_none() && known_since.is_some() { "AND state = 'succeeded'" } else { "" };
    let text = format!(
        "SELECT {RUN_COLUMNS} FROM {RUNS_TABLE} FORCE INDEX (to_follow) WHERE job = ? AND follow_at <= ? {is_mine} \
         ORDER BY follow_at LIMIT {MOST_AT_ONCE} FOR UPDATE"
    );
    let rows = session.select(Sql::new(text, [name.into(), stored_moment(now)])).await?;
    let (mut successes, mut troubles, mut done) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for run in rows.iter().map(Run::read) {
        let run = run?;
        // What a launcher did before any scheduler had the job is no news.
        match Event::of(&run).filter(|_| job.is_some() && (run.cause.is_some() || run.ended_at >= known_since)) {
            Some(event) => troubles.entry(event).or_default().push(run),
            None => {
                done.push(run.id.clone());
                successes.extend((run.state == RunState::Succeeded).then_some(run));
            }
        }
    }
    let has_queued = !successes.is_empty() && queue_successors(&mut session, name, &successes, now).await?;
    let (served, mut notices) = (post.served(), Vec::new());
    let failures: usize =
        troubles.iter().filter(|(event, _)| **event != Event::Missed).map(|(_, runs)| runs.len()).sum();
    for (event, runs) in troubles {
        let wanted = |alert: &&Alert| job.is_some_and(|job| alert.hears(job, event));
        let report = Report { event, database: post.client.address.database().to_owned(), runs, now };
        notices.push(Notice { report, alerts: served.alerts.iter().filter(wanted).cloned().collect() });
    }
    for notice in &notices {
        notice.mark(&mut session, !notice.alerts.is_empty()).await?;
    }
    let clear = format!("UPDATE {RUNS_TABLE} FORCE INDEX (PRIMARY) SET follow_at = NULL WHERE job = ? AND run IN");
    session.for_all(&Sql::new(clear, [name.into()]), &done).await?;
    session.commit().await?;
    if failures > 0 {
        post.metrics.of(name).failed(failures as u64);
    }
    if has_queued {
        post.urge.notify_one();
    }
    notices
        .iter()
        .filter(|notice| notice.report.event == Event::Missed)
        .for_each(|notice| post.note(name, notice.report.message()));
    notices.retain(|notice| !notice.alerts.is_empty());
    Ok(notices)
}

/// For the jobs that take their times from this one. Those with times of their own wait in their queues.
async fn queue_successors(session: &mut Session, name: &str, runs: &[Run], now: Timestamp) -> Result<bool, Error> {
    // A job that no scheduler has had for a week is probably gone, and its queue would only grow.
    let text = format!(
        "SELECT job, definition, known_since FROM {JOBS_TABLE} j WHERE LOCATE(?, definition) AND NOT is_paused \
         AND served_at > {NOW} - INTERVAL 7 DAY AND NOT EXISTS (SELECT 1 FROM {TRIGGERS_TABLE} t WHERE t.job = j.job AND t.name = '')"
    );
    let (mut has_queued, mut defaults) = (false, Parameters::new());
    if runs.iter().any(stems_from_hand) {
        let own = format!("SELECT definition FROM {JOBS_TABLE} WHERE job = ? AND definition IS NOT NULL");
        if let Some(row) = session.select(Sql::new(own, [name.into()])).await?.first() {
            defaults = Definition::read(row)?.parameters;
        }
    }
    for row in session.select(Sql::new(text, [format!("\"job\":{}", to_json(&name)).into()])).await? {
        let (Definition { after, parameters, .. }, since) = (Definition::read(&row)?, moment(&row, "known_since")?);
        let in_step: Vec<_> =
            after.iter().filter(|other| other.within_ms.is_none()).map(|other| other.job.as_str()).collect();
        if !(in_step.contains(&name) || in_step.is_empty() && after.iter().any(|other| other.job == name)) {
            continue;
        }
        let (news, mut others) = (runs.iter().filter(|run| run.ended_at >= since), Vec::new());
        for other in in_step.into_iter().filter(|&other| other != name) {
            others.push(Successes::read(session, other, news.clone().map(|run| run.scheduled_at)).await?);
        }
        let mut entries = BTreeMap::new();
        for run in news {
            let (scheduled_at, own) = (run.scheduled_at, run.trigger.as_deref().unwrap_or_default());
            let is_by_hand = stems_from_hand(run);
            let given = run.parameters.iter().filter(|&(name, value)| is_by_hand && defaults.get(name) != Some(value));
            // Several may share a second. A join has one run for each time.
            let id = (is_by_hand && others.is_empty()).then(|| run.id.clone());
            // A run without a trigger may be the last that the others' triggers were waiting for.
            let of_others = others.iter().filter(|_| own.is_empty()).filter_map(|other| other.0.get(&scheduled_at));
            for trigger in of_others.flat_map(BTreeMap::keys).map(String::as_str).chain([own]) {
                let found: Option<Vec<_>> = others.iter().map(|other| other.serving(scheduled_at, trigger)).collect();
                let Some(found) = found else { continue };
                let of_trigger = found.into_iter().chain([(own, &run.parameters)]).filter(|(name, _)| !name.is_empty());
                let mut parameters = parameters.clone();
                for (name, value) in of_trigger.flat_map(|(_, inherited)| inherited).chain(given.clone()) {
                    parameters.entry(name.clone()).and_modify(|default| *default = value.clone());
                }
                let (trigger, parameters) = (trigger.to_owned(), to_json(&parameters));
                let entry = Entry { trigger, scheduled_at, due_at: now, parameters, missed: None, id: id.clone() };
                entries.insert((scheduled_at, entry.trigger.clone(), id.clone()), entry);
            }
        }
        has_queued |= !entries.is_empty();
        session.enqueue(&field::<String>(&row, "job")?, "after", entries.into_values().collect()).await?;
    }
    Ok(has_queued)
}

/// Whether it was triggered by hand, or has taken its id from a run that was.
fn stems_from_hand(run: &Run) -> bool {
    matches!(run.cause, Some(Cause::Hand | Cause::After))
        && run.id != run_id(run.scheduled_at, run.trigger.as_deref().unwrap_or_default())
}

/// The latest time that has come and for which the job has succeeded.
pub(super) async fn latest_success(session: &mut Session, job: &str) -> Result<Option<Timestamp>, Error> {
    let text = format!(
        "SELECT scheduled_at FROM {RUNS_TABLE} FORCE INDEX (by_time) WHERE job = ? AND state = 'succeeded' \
         AND scheduled_at <= {NOW} ORDER BY scheduled_at DESC LIMIT 1"
    );
    session
        .select(Sql::new(text, [job.into()]))
        .await?
        .first()
        .map(|row| required_moment(row, "scheduled_at"))
        .transpose()
}

impl Successes {
    pub(super) async fn read(
        session: &mut Session,
        job: &str,
        times: impl IntoIterator<Item = Timestamp>,
    ) -> Result<Self, Error> {
        let mut found = BTreeMap::<_, BTreeMap<_, _>>::new();
        for times in Vec::from_iter(BTreeSet::from_iter(times)).chunks(CHUNK) {
            let text = format!(
                "SELECT scheduled_at, trigger_name, parameters FROM {RUNS_TABLE} FORCE INDEX (by_time) \
                 WHERE job = ? AND state = 'succeeded' AND scheduled_at IN ("
            );
            let times = Sql::list(padded(times).map(|&time| Sql::new("?", [stored_moment(time)])));
            for row in session.select(Sql::new(text, [job.into()]).then(times).and_text(")")).await? {
                let parameters = from_json(&field::<String>(&row, "parameters")?, "parameters")?;
                found
                    .entry(required_moment(&row, "scheduled_at")?)
                    .or_default()
                    .insert(field(&row, "trigger_name")?, parameters);
            }
        }
        Ok(Self(found))
    }

    /// The success that a successor's run rests on: that of its own trigger, or else one that has none.
    pub(super) fn serving(&self, time: Timestamp, trigger: &str) -> Option<(&str, &Parameters)> {
        let at_time = self.0.get(&time)?;
        at_time
            .get_key_value(trigger)
            .or(at_time.get_key_value(""))
            .map(|(name, parameters)| (name.as_str(), parameters))
    }
}

impl Notice {
    /// A receiver that fails is tried again, and those that have heard are not. If this scheduler is lost meanwhile,
    /// another begins anew.
    pub(super) async fn deliver(self, post: Arc<Post>) {
        let began = Instant::now();
        let insist = async |alert: &Alert| {
            let mut rest = Duration::from_millis(500);
            while let Err(cause) = alert.send(&self.report, &post.client, began.elapsed()).await {
                let gives_up = began.elapsed() > DELIVERY_PATIENCE;
                let plan = if gives_up { "giving up" } else { "trying again" };
                post.note(
                    self.report.job(),
                    format_args!("cannot deliver the alert {}: {cause}; {plan}", alert.name()),
                );
                if gives_up {
                    break;
                }
                sleep(rest).await;
                rest = (rest * 2).min(LONGEST_REST);
            }
        };
        let mark = async |is_held| self.mark(&mut post.leases.session().await?, is_held).await;
        let holding = async {
            loop {
                sleep(HOLD / 3).await;
                let _ = mark(true).await;
            }
        };
        tokio::select! {
            _ = join_all(self.alerts.iter().map(insist)) => drop(patiently(DELIVERY_PATIENCE, || mark(false)).await),
            () = holding => {}
            () = post.leaving.requested() => {}
        }
    }

    /// A run that was retried since has another end, which is another matter.
    async fn mark(&self, session: &mut Session, is_held: bool) -> Result<(), Error> {
        let text = format!(
            "UPDATE {RUNS_TABLE} FORCE INDEX (PRIMARY) SET follow_at = {NOW} + INTERVAL ? SECOND \
             WHERE job = ? AND ended_at <= ? AND follow_at IS NOT NULL AND run IN"
        );
        let seconds = if is_held { HOLD.as_secs().into() } else { Value::NULL };
        let runs: Vec<_> = self.report.runs.iter().map(|run| &run.id).collect();
        let values = [seconds, self.report.job().into(), stored_moment(self.report.now)];
        session.for_all(&Sql::new(text, values), &runs).await.map(drop)
    }
}
