//! `rhumb serve` before real servers, used as applications and operators use it.

#[path = "proxy/cursors.rs"]
mod cursors;
#[path = "proxy/fixture.rs"]
mod fixture;
#[path = "proxy/kills.rs"]
mod kills;
#[path = "proxy/lookups.rs"]
mod lookups;
#[path = "proxy/outages.rs"]
mod outages;
#[path = "proxy/pinning.rs"]
mod pinning;
#[path = "proxy/pooling.rs"]
mod pooling;
#[path = "proxy/programs.rs"]
mod programs;
#[path = "proxy/protocol.rs"]
mod protocol;
#[path = "proxy/raw_client.rs"]
mod raw_client;
#[path = "proxy/reloading.rs"]
mod reloading;
#[path = "proxy/replicas.rs"]
mod replicas;
#[path = "proxy/sessions.rs"]
mod sessions;
#[path = "proxy/spreading.rs"]
mod spreading;
#[path = "proxy/transactions.rs"]
mod transactions;
