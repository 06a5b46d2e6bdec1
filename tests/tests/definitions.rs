//! Statements that change or maintain every copy of a table.

#[path = "definitions/crashes.rs"]
mod crashes;
#[path = "definitions/keys.rs"]
mod keys;
#[path = "definitions/lab.rs"]
mod lab;
#[path = "definitions/maintenance.rs"]
mod maintenance;
#[path = "definitions/reruns.rs"]
mod reruns;
#[path = "definitions/upgrade.rs"]
mod upgrade;
