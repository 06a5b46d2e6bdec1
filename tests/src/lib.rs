//! The harness for Rhumb's tests against real servers.
//!
//! It panics, with the reason, wherever a test could not go on. Set `RHUMB_MYSQLD` to choose the server program.

mod authority;
mod cluster;
pub mod differential;
pub mod generator;
mod program;
mod proxy;
mod shared;
mod tap;

pub use authority::{Authority, Issued};
pub use cluster::{Cluster, ClusterBuilder};
pub use program::{Output, Program};
pub use proxy::Proxy;
pub use rhumb_sandbox::{Flavour, Group, RulesFile, Server, connect};
pub use shared::Shared;
pub use tap::{Held, Moment, Sent, Tap, Traffic, Trap};

/// Waits until `condition` holds. `what` completes "waited 120 s for ...".
pub async fn eventually<F: Future<Output = bool>>(what: &str, condition: impl Fn() -> F) {
    let outcome = rhumb_sandbox::poll_until(what, || async { Ok(condition().await.then_some(())) }).await;
    outcome.unwrap_or_else(|error| panic!("{error}"));
}
