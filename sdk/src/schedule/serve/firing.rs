//! Turns the times of triggers into queued runs. The runs and the triggers' next times commit together.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use rhumb_rules::TRIGGERS_TABLE;

use super::queue::{MOST_BEHIND, hashed};
use super::{LEAD, Post};
use crate::schedule::Policy;
use crate::schedule::control::advance;
use crate::schedule::session::{CHUNK, Entry, Locked};
use crate::sql::Sql;
use crate::store::{stored_moment, to_json};
use crate::{Error, Job, Missed, Schedule, TriggerSummary};

/// Of one transaction. Further triggers wait for the next.
const MOST_ENTRIES: usize = 4 * CHUNK;
/// After these, the runs that were made get their turn to start.
const MOST_TRANSACTIONS: usize = 16;

/// What becomes of one trigger's times up to the horizon.
#[derive(Debug, Default, PartialEq)]
struct Firing {
    /// The first time that gets no run, and why. One record stands for all of them.
    missed: Option<(Timestamp, String)>,
    times: Vec<Timestamp>,
    next: Option<Timestamp>,
}

pub(super) async fn fire(post: &Post, job: &Job) -> Result<(), Error> {
    for _ in 0..MOST_TRANSACTIONS {
        if !fire_some(post, job).await? {
            break;
        }
    }
    Ok(())
}

/// Returns whether more may be due.
async fn fire_some(post: &Post, job: &Job) -> Result<bool, Error> {
    let Locked { mut session, is_paused, now } = post.pool().lock(job.name()).await?;
    let due = Sql::new(" WHERE job = ? AND next_at <= ?", [job.name().into(), stored_moment(now + LEAD)]);
    if is_paused {
        // Resuming finds their times anew. Until then the watch need not see them.
        session.change(Sql::new(format!("UPDATE {TRIGGERS_TABLE} SET next_at = NULL"), []).then(due)).await?;
        return session.commit().await.map(|()| false);
    }
    let select = Sql::new(format!("SELECT * FROM {TRIGGERS_TABLE} FORCE INDEX (by_time)"), []).then(due);
    let rows = session.select(select.and_text(&format!(" ORDER BY next_at LIMIT {CHUNK}"))).await?;
    let (mut firings, mut entries, mut next) = (HashMap::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for row in &rows {
        let trigger = TriggerSummary::read(row)?;
        let Some(first) = trigger.next_at.filter(|_| entries.len() < MOST_ENTRIES) else { break };
        // The cities of one zone share the answer.
        let firing = firings.entry((trigger.schedule.clone(), trigger.timezone.clone(), first)).or_insert_with(|| {
            let unreadable = |error: Error| Firing { missed: Some((first, error.to_string())), ..Firing::default() };
            trigger.parsed().map_or_else(unreadable, |schedule| Firing::of(&schedule, first, now, &job.policy))
        });
        let parameters = to_json(&BTreeMap::from_iter(job.parameters.iter().chain(&trigger.parameters)));
        let entry = |scheduled_at, due_at, missed| Entry {
            trigger: trigger.name.clone(),
            scheduled_at,
            due_at,
            parameters: parameters.clone(),
            missed,
            id: None,
        };
        let delay = delay(job, &trigger.name);
        entries.extend(firing.missed.iter().map(|(time, reason)| entry(*time, now.min(*time), Some(reason.clone()))));
        entries.extend(firing.times.iter().map(|&time| entry(time, time + delay, None)));
        next.entry(firing.next).or_default().push(trigger.name);
    }
    let has_more = rows.len() == CHUNK || entries.len() >= MOST_ENTRIES;
    session.enqueue(job.name(), "schedule", entries).await?;
    advance(&mut session, job.name(), next).await?;
    session.commit().await.map(|()| has_more)
}

pub(super) fn delay(job: &Job, trigger: &str) -> Duration {
    Duration::from_millis(hashed((job.name(), trigger)).checked_rem(job.policy.jitter.as_millis() as u64).unwrap_or(0))
}

impl Firing {
    /// `first` is the trigger's first time that has no run.
    fn of(schedule: &Schedule, first: Timestamp, now: Timestamp, policy: &Policy) -> Self {
        let (limit, horizon) = (now - policy.missed_after, now + LEAD);
        let mut times = Vec::from(schedule.last_between(first, horizon, MOST_BEHIND));
        times.extend(schedule.has(horizon).then_some(horizon));
        if times.is_empty() {
            // The zone's rules have changed since it was worked out.
            times.push(first);
        }
        let late = times.partition_point(|&time| time < limit);
        let dropped = match policy.missed {
            Missed::All => 0,
            Missed::Once if times.get(late).is_none_or(|&time| time > now) => late.saturating_sub(1),
            Missed::Once | Missed::Skip => late,
        };
        times.drain(..dropped);
        let end = times.first().copied().unwrap_or(limit);
        let missed = schedule.last_between(first, end, 1).pop_back().map(|last| match last == first {
            true => (first, "no scheduler was there in time".to_owned()),
            false => (first, format!("no scheduler was there in time for it, nor for the times up to {last}")),
        });
        Self { missed, times, next: schedule.next_after(horizon) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first missed hour, and the hours that get runs, when an hourly trigger is found `minutes` after hour 10.
    fn after_outage(missed: Missed, first: i64, minutes: i64) -> (Option<i64>, Vec<i64>) {
        let (at, hour) = (|second| Timestamp::from_second(second).unwrap(), |time: Timestamp| time.as_second() / 3600);
        let mut policy = Policy::default();
        policy.missed = missed;
        let firing = Firing::of(&"every 1h".parse().unwrap(), at(first * 3600), at(36_000 + minutes * 60), &policy);
        assert_eq!(firing.next.map(hour), Some(11 + minutes / 60));
        (firing.missed.map(|(time, _)| hour(time)), firing.times.into_iter().map(hour).collect())
    }

    #[test]
    fn each_policy_keeps_its_share_of_an_outage() {
        assert_eq!(after_outage(Missed::Once, 7, 30), (Some(7), vec![10]));
        assert_eq!(after_outage(Missed::Once, 7, 0), (Some(7), vec![10]));
        assert_eq!(after_outage(Missed::Once, 10, 30), (None, vec![10]));
        assert_eq!(after_outage(Missed::Skip, 7, 30), (Some(7), vec![]));
        assert_eq!(after_outage(Missed::Skip, 10, 1), (None, vec![10]));
        assert_eq!(after_outage(Missed::All, 7, 30), (None, vec![7, 8, 9, 10]));
        assert_eq!(after_outage(Missed::All, 7, 120_030), (Some(7), (1011..=2010).collect()));
    }
}
