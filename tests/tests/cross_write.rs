//! Writes that span shards.

#[path = "cross_write/answers.rs"]
mod answers;
#[path = "cross_write/concurrency.rs"]
mod concurrency;
#[path = "cross_write/copies.rs"]
mod copies;
#[path = "cross_write/files.rs"]
mod files;
#[path = "cross_write/fixture.rs"]
mod fixture;
#[path = "cross_write/loading.rs"]
mod loading;
#[expect(dead_code, reason = "the proxy's tests use the rest")]
#[path = "proxy/raw_client.rs"]
mod raw_client;
#[path = "cross_write/tables.rs"]
mod tables;
