//! Prints the unpaid orders on shard 17 of `rhumb demo`.
//!
//! `cargo run -p rhumb-sdk --example one_shard [URL]`

use rhumb_sdk::{Client, Error, Scan};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let url = std::env::args().nth(1).unwrap_or_else(|| "mysql://app:app@127.0.0.1:3307/shop".to_owned());
    let client = Client::new(&url)?;

    let unpaid = Scan::table("orders").columns(["id", "user_id"]).filter("status = ?", (0,));
    let mut orders = client.scan::<(u64, u64)>(17, &unpaid).await?;
    while let Some((id, user_id)) = orders.try_next().await? {
        println!("order {id} of user {user_id}");
    }
    Ok(())
}
