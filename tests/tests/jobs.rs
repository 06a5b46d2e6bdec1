//! Jobs: the SDK in this process, and `rhumb jobs` as real workers.

#[path = "jobs/commands.rs"]
mod commands;
#[path = "jobs/crashes.rs"]
mod crashes;
#[path = "jobs/external.rs"]
mod external;
#[path = "jobs/fixture.rs"]
mod fixture;
#[path = "jobs/keys.rs"]
mod keys;
#[path = "jobs/protection.rs"]
mod protection;
#[path = "jobs/transactional.rs"]
mod transactional;
#[path = "jobs/xxl.rs"]
mod xxl;
#[path = "jobs/xxl_java.rs"]
mod xxl_java;
