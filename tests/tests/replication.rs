//! Reads on replicas never hide a write, and service goes on through failures, fail-overs and overload.

// These four belong to other test binaries, which use all that they offer.
#[allow(dead_code)]
#[path = "proxy/fixture.rs"]
mod asking;
#[allow(dead_code)]
#[path = "atomicity/bank.rs"]
mod bank;
#[allow(dead_code)]
#[path = "atomicity/fixture.rs"]
mod fixture;
#[allow(dead_code)]
#[path = "atomicity/transfer.rs"]
mod transfer;

#[path = "replication/balancers.rs"]
mod balancers;
#[path = "replication/commands.rs"]
mod commands;
#[path = "replication/crowd.rs"]
mod crowd;
#[path = "replication/effects.rs"]
mod effects;
#[path = "replication/fail_overs.rs"]
mod fail_overs;
#[path = "replication/freshness.rs"]
mod freshness;
#[path = "replication/health.rs"]
mod health;
#[path = "replication/levels.rs"]
mod levels;
#[path = "replication/overload.rs"]
mod overload;
#[path = "replication/primary_only.rs"]
mod primary_only;
#[path = "replication/promotions.rs"]
mod promotions;
#[path = "replication/relay.rs"]
mod relay;
#[path = "replication/shop.rs"]
mod shop;
