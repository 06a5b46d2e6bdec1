//! Throwaway MySQL and MariaDB servers on loopback, for the demo, the tests and the benchmarks.
//!
//! A [`Sandbox`] has its own folder and ports and reads no system configuration. Its servers and its folder go when
//! it is dropped, or when its owner ends in any other way. Nothing here is tied to one tokio runtime, so tests can
//! keep a sandbox in a static.

mod error;
mod folder;
mod group;
mod poll;
mod port;
mod process;
mod program;
mod replication;
mod rules;
mod sandbox;
mod server;

pub use error::{Error, Result};
pub use group::Group;
pub use poll::{PATIENCE, poll_until, poll_within};
pub use port::Port;
pub use process::Process;
pub use program::Flavour;
pub use rules::RulesFile;
pub use sandbox::{Builder, Sandbox};
pub use server::{Server, connect};
