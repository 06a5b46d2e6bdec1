//! The commands that see and steer schedules.

use jiff::Timestamp;
use serde_json::json;

use super::{Choice, print, print_json, report, run};
use crate::store::to_json;
use crate::worker::Plain;
use crate::{Error, Jobs, Observer, RunState, Schedules, TriggerSummary};

#[derive(clap::Args)]
pub(super) struct Next {
    /// A job [default: all that have a schedule]
    name: Option<String>,
    /// One of its added triggers, in place of its own schedule
    #[arg(long, value_name = "NAME", requires = "name")]
    trigger: Option<String>,
    /// How many times of each
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    count: u32,
    /// After this time, as in 2027-01-31T10:00:00+08:00 [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<Timestamp>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct Fire {
    /// The job
    name: String,
    /// Run as this added trigger, with its parameters
    #[arg(long, value_name = "NAME")]
    trigger: Option<String>,
    /// A value for one of the job's parameters
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = run::pair)]
    parameters: Vec<(String, String)>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct Triggers {
    /// The job
    name: String,
    /// Begin after the trigger of this name
    #[arg(long, value_name = "NAME")]
    after: Option<String>,
    /// How many
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    count: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct Switch {
    /// The job
    name: String,
    /// Only this run
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Only this added trigger
    #[arg(long, value_name = "NAME", conflicts_with = "run")]
    trigger: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct Forget {
    /// The job
    name: String,
}

impl Next {
    /// A job's own times need no database.
    pub(super) async fn print(&self, jobs: &Jobs, schedules: &Schedules) -> Result<(), Error> {
        let chosen: Vec<_> = match (&self.name, &self.trigger) {
            (Some(name), Some(trigger)) => {
                vec![(name, schedules.find_trigger(jobs.get(name)?.name(), trigger).await?.parsed()?)]
            }
            (Some(name), None) => {
                let missing =
                    || Error::Job(format!("the job {name} has no schedule of its own; `triggers` lists added ones"));
                vec![(name, jobs.get(name)?.policy.schedule.clone().ok_or_else(missing)?)]
            }
            (None, _) => jobs.jobs.iter().filter_map(|job| Some((&job.name, job.policy.schedule.clone()?))).collect(),
        };
        let (from, mut rows, mut objects) = (self.from.unwrap_or_else(Timestamp::now), Vec::new(), Vec::new());
        for (job, schedule) in chosen {
            let times: Vec<_> =
                schedule.times_after(from).take(self.count as usize).map(|time| schedule.local(time)).collect();
            let (text, zone) = (schedule.to_string(), schedule.zone_name());
            let shown = times.iter().map(String::as_str).chain(times.is_empty().then_some("never"));
            rows.extend(shown.map(|time| [job, &text, zone, time].map(str::to_owned)));
            objects.push(json!({ "job": job, "schedule": text, "timezone": zone, "times": times }));
        }
        match (self.json, rows.is_empty()) {
            (true, _) => print_json(&objects),
            (_, true) => print("no job has `cron`, `every` or `at`\n"),
            _ => print(report::table(["JOB", "SCHEDULE", "ZONE", "FIRES AT"], rows.into_iter(), usize::MAX)),
        }
    }
}

impl Fire {
    pub(super) async fn fire(&self, jobs: &Jobs, schedules: &Schedules) -> Result<(), Error> {
        let name = jobs.get(&self.name)?.name();
        let run = schedules.trigger(name, self.trigger.as_deref(), &self.parameters).await?;
        if schedules.is_served(name).await? == Some(false) {
            Plain.note(&format!("no scheduler serves {name} now, so the run waits for one"));
        }
        if self.json { print_json(&run) } else { print(report::change(&run)) }
    }
}

impl Triggers {
    pub(super) async fn print(&self, jobs: &Jobs, schedules: &Schedules) -> Result<(), Error> {
        let page = schedules.triggers(jobs.get(&self.name)?.name(), self.after.as_deref(), self.count).await?;
        let row = |trigger: &TriggerSummary| {
            let local = |time| trigger.parsed().map_or_else(|error| error.to_string(), |schedule| schedule.local(time));
            let next = trigger.next_at.map_or_else(|| if trigger.is_paused { "paused" } else { "" }.to_owned(), local);
            [
                trigger.name.clone(),
                trigger.schedule.clone(),
                trigger.timezone.clone(),
                next,
                to_json(&trigger.parameters),
            ]
        };
        let table =
            report::table(["TRIGGER", "SCHEDULE", "ZONE", "NEXT", "PARAMETERS"], page.iter().map(row), usize::MAX);
        match page.last() {
            _ if self.json => print_json(&page),
            Some(last) if page.len() == self.count as usize => {
                print(format!("{table}more may follow --after {}\n", last.name))
            }
            Some(_) => print(table),
            None => print(format!("the job {} has no such triggers\n", self.name)),
        }
    }
}

impl Switch {
    pub(super) async fn turn(&self, jobs: &Jobs, schedules: &Schedules, pauses: bool) -> Result<(), Error> {
        let (name, runs, trigger) = (jobs.get(&self.name)?.name(), schedules.runs(), self.trigger.as_deref());
        let turn_run = async |id: &str| if pauses { runs.pause(name, id).await } else { runs.resume(name, id).await };
        if self.run.is_some() || trigger.is_none() && schedules.is_served(name).await?.is_none() {
            let choice = Choice { name: name.to_owned(), run: self.run.clone(), json: self.json };
            return choice.tell(&turn_run(&choice.find(jobs, runs).await?.id).await?);
        }
        if pauses {
            schedules.pause(name, trigger).await?
        } else {
            schedules.resume(name, trigger).await?
        }
        let mut changed = Vec::new();
        let is_other = |run: &crate::Run| (run.state == RunState::Paused) != pauses;
        for run in runs.open(name).await?.into_iter().filter(|run| trigger.is_none() && is_other(run)) {
            match turn_run(&run.id).await {
                // It has ended meanwhile.
                Err(Error::Job(_)) => {}
                outcome => changed.push(outcome?),
            }
        }
        if self.json {
            return print_json(&json!({ "job": name, "trigger": trigger, "is_paused": pauses, "runs": changed }));
        }
        let subject =
            trigger.map_or_else(|| format!("the job {name}"), |trigger| format!("the trigger {trigger} of {name}"));
        let state = if pauses { "is paused" } else { "fires again" };
        print(changed.iter().map(report::change).fold(format!("{subject} {state}\n"), |text, line| text + &line))
    }
}

impl Forget {
    pub(super) async fn forget(&self, schedules: &Schedules) -> Result<(), Error> {
        schedules.forget(&self.name).await?;
        print(format!("the schedule and the triggers of {} are removed; its history stays\n", self.name))
    }
}
