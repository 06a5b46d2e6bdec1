//! Counts the orders of `rhumb demo` by status, reading all shards from their replicas.
//!
//! `cargo run -p rhumb-sdk --example all_shards [URL]`

use std::collections::BTreeMap;

use rhumb_sdk::{Client, Error, Scan};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let url = std::env::args().nth(1).unwrap_or_else(|| "mysql://app:app@127.0.0.1:3307/shop".to_owned());
    let scan = Scan::table("orders").columns(["status"]).replica();
    let mut statuses = Client::new(&url)?.scan_all::<i32>(&scan).await?;

    let mut counts = BTreeMap::<i32, u64>::new();
    while let Some(status) = statuses.try_next().await? {
        *counts.entry(status).or_default() += 1;
    }
    for (status, orders) in counts {
        println!("status {status}: {orders} orders");
    }
    Ok(())
}
