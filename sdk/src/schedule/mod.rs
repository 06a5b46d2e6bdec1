//! The built-in scheduler.
//!
//! `times` and `cron` say when a job fires, `policy` and `graph` under which conditions. `control` is what programs,
//! commands and consoles use to see and steer it. `serve` is a scheduler at work, and `alert` tells people of trouble.

mod alert;
mod control;
mod cron;
pub(crate) mod graph;
mod policy;
mod serve;
mod session;
mod times;

pub use self::alert::{Alert, Event, Format};
pub use self::control::{JobSummary, Log, Schedules, Trigger, TriggerSummary};
pub(crate) use self::policy::{MOST_RUNS, Policy};
pub use self::policy::{Missed, Overlap, Predecessor};
pub use self::serve::{Scheduler, Serving};
pub use self::times::Schedule;
pub(crate) use self::times::zone;
