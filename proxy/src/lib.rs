//! A sharding proxy for MySQL.
//!
//! Imports go one way: `cli`, `server`, `session`, `exec`, `ids`, `transaction`, `cluster`, `backend`. `control` changes and
//! audits the servers, apart from the data path.

mod admin;
mod backend;
pub mod cli;
mod cluster;
pub mod control;
mod demo;
mod door;
mod exec;
mod failure;
mod ids;
pub mod server;
mod session;
mod socket;
mod status;
mod steering;
mod tls;
mod transaction;
mod usage;
