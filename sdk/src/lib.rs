//! Scans and jobs over the physical shards behind a Rhumb proxy.
//!
//! A [`Job`] names a table, a filter and a handler. Any number of workers share its runs shard by shard, and what a
//! transactional handler writes happens exactly once, whichever of them dies or freezes.
//!
//! ```no_run
//! use rhumb_sdk::{Job, Jobs, Scan, Transaction};
//!
//! #[tokio::main]
//! async fn main() -> std::process::ExitCode {
//!     let overdue = Scan::table("orders")
//!         .columns(["id", "user_id"])
//!         .filter("status = 0 AND created_at < :scheduled_at - INTERVAL 30 MINUTE", ());
//!     let expire = Job::transactional("expire_orders", overdue, |key: (u64, u64), tx: Transaction| async move {
//!         tx.execute("UPDATE orders SET status = -1 WHERE id = ? AND user_id = ?", key).await?;
//!         Ok(())
//!     });
//!     Jobs::new("mysql://app:app@127.0.0.1:3307/shop").with(expire).main().await
//! }
//! ```
//!
//! A [`Client`] turns a [`Scan`] into [`Rows`]: a typed stream of one shard or many, in primary-key order, in bounded memory.
//!
//! ```no_run
//! use rhumb_sdk::{Client, Scan};
//!
//! # async fn unpaid_orders() -> Result<(), rhumb_sdk::Error> {
//! let client = Client::new("mysql://app:app@127.0.0.1:3307/shop")?;
//! let unpaid = Scan::table("orders").columns(["id", "user_id"]).filter("status = ?", (0,));
//!
//! let mut orders = client.scan::<(u64, u64)>(17, &unpaid).await?;
//! while let Some((id, user_id)) = orders.try_next().await? {
//!     println!("order {id} of user {user_id}");
//! }
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod address;
pub mod cli;
mod client;
mod error;
mod file;
mod http;
mod job;
mod launch;
mod scan;
mod schedule;
mod sql;
mod store;
mod worker;

pub use client::{Client, Shard};
pub use error::Error;
pub use file::jobs_schema;
pub use jiff::Timestamp;
pub use job::{
    Breaker, BreakerError, Call, Context, HandlerError, Job, Jobs, Outcome, Parameter, Parameters, Transaction,
};
pub use launch::{Launch, Slice};
/// The driver whose rows, values and conversions this crate uses.
pub use mysql_async;
pub use scan::Scan;
pub use scan::rows::Rows;
pub use schedule::{
    Alert, Event, Format, JobSummary, Log, Missed, Overlap, Predecessor, Schedule, Scheduler, Schedules, Serving,
    Trigger, TriggerSummary,
};
pub use store::{Cause, Checkpoint, Run, RunState, Runs, ShardState, Skip, Status};
pub use worker::{Observer, Stop};
