//! Counts the orders of `rhumb demo` by status, reading four shards at a time from their replicas.
//!
//! `cargo run -p rhumb-sdk --example all_shards [URL]`

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use rhumb_sdk::{Client, Error, Scan};

const SHARDS_AT_ONCE: usize = 4;

#[tokio::main]
async fn main() -> Result<(), Error> {
    let url = std::env::args().nth(1).unwrap_or_else(|| "mysql://app:app@127.0.0.1:3307/shop".to_owned());
    let client = Client::new(&url)?;
    let scan = Scan::table("orders").columns(["status"]).replica();

    let mut statuses = stream::iter(client.shards_of("orders").await?)
        .then(|shard| client.scan::<i32>(shard.number, &scan))
        .boxed()
        .try_flatten_unordered(SHARDS_AT_ONCE);

    let mut counts = BTreeMap::<i32, u64>::new();
    while let Some(status) = statuses.try_next().await? {
        *counts.entry(status).or_default() += 1;
    }
    for (status, orders) in counts {
        println!("status {status}: {orders} orders");
    }
    Ok(())
}
