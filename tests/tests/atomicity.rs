//! Writes to several groups happen everywhere or nowhere, whatever dies and whenever.

#[path = "atomicity/bank.rs"]
mod bank;
#[path = "atomicity/broadcast.rs"]
mod broadcast;
#[path = "atomicity/costs.rs"]
mod costs;
#[path = "atomicity/crashes.rs"]
mod crashes;
#[path = "atomicity/deadlocks.rs"]
mod deadlocks;
#[path = "atomicity/decisions.rs"]
mod decisions;
#[path = "atomicity/faults.rs"]
mod faults;
#[path = "atomicity/fixture.rs"]
mod fixture;
#[path = "atomicity/recovery.rs"]
mod recovery;
#[path = "atomicity/replication.rs"]
mod replication;
#[path = "atomicity/rollbacks.rs"]
mod rollbacks;
#[path = "atomicity/steps.rs"]
mod steps;
#[path = "atomicity/tap.rs"]
mod tap;
#[path = "atomicity/transfer.rs"]
mod transfer;
