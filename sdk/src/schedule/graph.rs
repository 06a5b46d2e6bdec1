//! Checks of the dependencies between jobs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use rhumb_rules::Problem;

use super::{Predecessor, Schedule};
use crate::Job;

/// The start of 2026. A common time is looked for from here, so that a file is judged the same at any time.
const ORIGIN: Timestamp = Timestamp::constant(1_767_225_600, 0);
/// Each passes at least one time of the sparsest schedule.
const MOST_LEAPS: usize = 10_000;
const MOST_PREDECESSORS: usize = 1000;

/// Each job's predecessors.
pub(crate) type Graph<'a> = BTreeMap<&'a str, &'a [Predecessor]>;

/// The faults of one program's or file's dependencies, each with its job's name.
pub(crate) fn faults(jobs: &[Job]) -> Vec<(&str, Problem)> {
    let by_name: BTreeMap<_, _> = jobs.iter().map(|job| (job.name(), job)).collect();
    let graph = jobs.iter().map(|job| (job.name(), &job.policy.after[..])).collect();
    if let Some(cycle) = cycle(&graph) {
        return vec![(cycle[0], Problem::new(describe(&cycle), "Take one of them out of `after`"))];
    }
    let fault = |job: &Job| {
        if job.policy.after.len() > MOST_PREDECESSORS {
            return Some(Problem::new(
                format!("it has more than {MOST_PREDECESSORS} predecessors"),
                "Join them in steps",
            ));
        } else if let Some(stranger) = in_step(job).find(|name| !by_name.contains_key(name)) {
            let mut problem =
                rhumb_rules::document::unknown("job", stranger, &by_name.keys().copied().collect::<Vec<_>>());
            problem.fault += ", and one of another file or program needs `within_ms`";
            return Some(problem);
        }
        let (leaders, own) = (leaders(job, &by_name), job.policy.schedule.as_ref());
        let is_sound = meet(&Vec::from_iter(own.into_iter().chain(leaders.iter().map(|(_, leader)| *leader))));
        let names: Vec<_> = own.map(|_| job.name()).into_iter().chain(leaders.iter().map(|(name, _)| *name)).collect();
        let fault = format!(
            "{} would wait for times that never come, as the schedules of {} differ",
            job.name(),
            names.join(" and ")
        );
        (!is_sound).then(|| Problem::new(fault, "Give a predecessor on another schedule `within_ms`"))
    };
    jobs.iter().filter_map(|job| Some((job.name(), fault(job)?))).collect()
}

/// Whether they have a time in common. One that has no time at all is not at odds with the others.
fn meet(schedules: &[&Schedule]) -> bool {
    let mut after = ORIGIN;
    for _ in 0..MOST_LEAPS {
        let times: Option<BTreeSet<_>> = schedules.iter().map(|schedule| schedule.next_after(after)).collect();
        let Some(times) = times else { return after == ORIGIN };
        match times.last() {
            Some(&latest) if times.len() > 1 => after = latest - SignedDuration::from_secs(1),
            _ => return true,
        }
    }
    false
}

/// The jobs of one cycle, each waiting for the next.
pub(crate) fn cycle<'a>(graph: &Graph<'a>) -> Option<Vec<&'a str>> {
    let (mut cleared, mut entered) = (BTreeSet::new(), BTreeSet::new());
    for &start in graph.keys() {
        let mut path = vec![(start, 0)];
        while let Some((job, looked_at)) = path.pop() {
            entered.insert(job);
            let Some(next) = graph.get(job).and_then(|after| after.get(looked_at)).map(|next| next.job.as_str()) else {
                cleared.insert(job);
                continue;
            };
            path.push((job, looked_at + 1));
            if !entered.contains(next) {
                path.push((next, 0));
            } else if !cleared.contains(next) {
                return Some(path.into_iter().map(|(job, _)| job).skip_while(|&job| job != next).collect());
            }
        }
    }
    None
}

pub(crate) fn describe(cycle: &[&str]) -> String {
    format!("the jobs wait for each other: {} after {}", cycle.join(" after "), cycle[0])
}

/// The predecessors that must succeed for the same time.
fn in_step(job: &Job) -> impl Iterator<Item = &str> {
    job.policy.after.iter().filter(|other| other.within_ms.is_none()).map(|other| other.job.as_str())
}

/// The schedules from which the job's predecessors take their times.
fn leaders<'a>(job: &'a Job, jobs: &BTreeMap<&str, &'a Job>) -> Vec<(&'a str, &'a Schedule)> {
    let (mut found, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), in_step(job).collect::<Vec<_>>());
    while let Some(name) = pending.pop() {
        let Some(other) = jobs.get(name).filter(|_| seen.insert(name)) else { continue };
        match &other.policy.schedule {
            Some(schedule) => found.push((name, schedule)),
            None => pending.extend(in_step(other)),
        }
    }
    found
}
