//! The keys that say when a job runs.

use std::time::Duration;

use rhumb_rules::Problem;
use rhumb_rules::document::{Field, Node, Section, Shape};

use super::problem;
use crate::job::check_name;
use crate::schedule::{graph, zone};
use crate::{Job, Missed, Overlap, Schedule};

pub(super) const AFTER: Shape = Shape::List(&Shape::Either(&Shape::Text, &Shape::Section(PREDECESSOR)));
const PREDECESSOR: &[Field] = &[
    Field::required("job", Shape::Text, "Its name, which may be in another jobs file."),
    Field::new("within_ms", Shape::Number, "How much earlier its latest success may be scheduled."),
];
const MISSED: [(&str, Missed); 3] = [("once", Missed::Once), ("skip", Missed::Skip), ("all", Missed::All)];
const OVERLAP: [(&str, Overlap); 3] = [("wait", Overlap::Wait), ("skip", Overlap::Skip), ("allow", Overlap::Allow)];
const YEAR_MS: u64 = 366 * 86_400_000;

pub(super) fn with_schedule(mut job: Job, section: &Section) -> Job {
    job.policy.schedule = schedule(section);
    job.policy.missed = section.optional("missed").and_then(|node| node.choice(&MISSED)).unwrap_or_default();
    job.policy.overlap = section.optional("overlap").and_then(|node| node.choice(&OVERLAP)).unwrap_or_default();
    let domain = section.optional("domain").and_then(|node| name("domain", node));
    let after = section.optional("after").into_iter().flat_map(Node::items).filter_map(predecessor);
    after.fold(domain.into_iter().fold(job, Job::domain), |job, (name, window)| match window {
        Some(window) => job.after_within(name, window),
        None => job.after(name),
    })
}

/// Only among sound jobs, as one that is at fault would look like a missing one.
pub(super) fn check_dependencies(jobs: &[Job], entries: &[Node]) {
    for (name, problem) in graph::faults(if jobs.len() == entries.len() { jobs } else { &[] }) {
        if let Some(node) = entries.iter().find(|node| node.name == name) {
            node.peek("after").unwrap_or(*node).note(problem);
        }
    }
}

fn schedule(section: &Section) -> Option<Schedule> {
    let zone = section.optional("timezone").filter(|node| {
        let found = node.text("Asia/Shanghai").map(|name| zone(name).map_err(|error| problem(&error.to_string())));
        found.and_then(|found| node.accept(found)).is_some()
    });
    let mut given = ["cron", "every", "at"].into_iter().filter_map(|key| section.optional(key));
    let Some(node) = given.next() else {
        let zone = zone.filter(|_| !["cron", "every", "at"].iter().any(|key| section.is_misspelled(key)))?;
        return zone.refuse("the job has no `cron` or `at` for its `timezone`", "Add one, or leave the zone out");
    };
    if let Some(other) = given.next() {
        return other.refuse(format!("the job has both `{}` and `{}`", node.name, other.name), "Keep one of them");
    }
    if let Some(zone) = zone.filter(|_| node.name == "every") {
        return zone
            .refuse("`every` counts from 1970 in UTC, whatever the `timezone`", "Use `cron`, or leave the zone out");
    }
    let schedule = match node.name {
        "cron" => Schedule::cron(node.text("0 0/30 * * * ?")?),
        "every" => format!("every {}", node.text("90s")?).parse(),
        // TOML has times of its own, without quotes.
        _ => format!("at {}", node.json().as_str().or_else(|| node.text("2027-01-31T10:00:00"))?).parse(),
    };
    let schedule =
        schedule.and_then(|schedule| schedule.timezone(zone.and_then(|node| node.text("")).unwrap_or("UTC")));
    node.accept(schedule.map_err(|error| problem(&error.to_string())))
}

fn predecessor(node: Node<'_>) -> Option<(&str, Option<Duration>)> {
    if !node.has_entries() {
        return Some((name("job's name", node)?, None));
    }
    let section = node.section(PREDECESSOR, "{ job = \"billing\", within_ms = 3600000 }")?;
    let job = section.required("job", "job = \"billing\"").and_then(|node| name("job's name", node));
    match section.optional("within_ms") {
        Some(window) => job.zip(window.number(0..=YEAR_MS).map(|window| Some(Duration::from_millis(window)))),
        None => job.filter(|_| !section.is_misspelled("within_ms")).map(|job| (job, None)),
    }
}

fn name<'a>(what: &str, node: Node<'a>) -> Option<&'a str> {
    let name = node.text("billing")?.trim();
    node.accept(check_name(what, name).map(|()| name).map_err(|fault| Problem::new(fault, "Rename it")))
}
