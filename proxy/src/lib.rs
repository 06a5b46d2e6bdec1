//! A sharding proxy for MySQL.

pub mod cli;
pub mod control;
