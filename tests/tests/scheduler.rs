//! The built-in scheduler: in this process, and `rhumb jobs serve` as real ones.

#[path = "scheduler/alerts.rs"]
mod alerts;
#[path = "scheduler/changes.rs"]
mod changes;
#[path = "scheduler/commands.rs"]
mod commands;
#[path = "scheduler/dependencies.rs"]
mod dependencies;
#[path = "scheduler/faults.rs"]
mod faults;
#[path = "jobs/fixture.rs"]
#[allow(dead_code, reason = "the tests of jobs use the rest")]
mod fixture;
#[path = "scheduler/policies.rs"]
mod policies;
#[path = "scheduler/quartz.rs"]
mod quartz;
#[path = "scheduler/site.rs"]
mod site;
#[path = "scheduler/triggers.rs"]
mod triggers;
