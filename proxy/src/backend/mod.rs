//! Connections to one MySQL server, shared between clients.

mod alarm;
mod connection;
mod convoy;
mod dial;
mod endpoint;
mod file;
mod load;
mod pool;
mod prepared;
mod replies;
mod settings;
mod stop;
mod threads;
mod variables;

pub use connection::Connection;
pub use dial::Identity;
pub use load::Event;
pub use pool::{Backend, Lease, Purpose};
pub use prepared::Description;
pub use replies::Table;
pub use settings::Settings;
pub use stop::Stop;
pub use variables::{facets_of, literal};
