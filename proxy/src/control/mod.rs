//! The control plane: what the servers hold, and making that match the rules.
//!
//! `primaries` takes a `survey`, `guard` judges it against the rules, `rows` settles what that leaves in doubt,
//! `plan` says what is left to do, and `apply` does it. `audit` reports on a cluster without changing it.

mod access;
mod apply;
mod audit;
mod connect;
mod contents;
mod edits;
mod empty_copies;
mod error;
mod fitness;
pub(crate) mod followers;
mod guard;
mod job_tables;
mod membership;
pub(crate) mod own_tables;
mod plan;
mod primaries;
pub mod record;
mod replica_status;
mod rows;
mod sequences;
mod survey;
mod table_names;
mod writable;

pub use apply::{apply, apply_approved, plan};
pub use audit::{Audit, audit};
pub use connect::connect;
pub(crate) use connect::select;
pub use empty_copies::EmptyCopies;
pub use error::{ControlError, Finding, Findings};
pub use plan::{GroupPlan, Plan};

/// An empty schema on every group: the default schema of the proxy's connections.
pub const SCRATCH_SCHEMA: &str = "_rhumb_scratch";
