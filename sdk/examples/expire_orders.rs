//! Gives status -1 to the orders of `rhumb demo` that are unpaid after 30 minutes.
//!
//! `cargo run -p rhumb-sdk --example expire_orders -- run expire_orders`
//!
//! An order that is paid meanwhile stays paid: the handler gets only rows that are locked and still meet the filter.

use rhumb_sdk::{Job, Jobs, Scan, Transaction};

#[tokio::main]
async fn main() -> std::process::ExitCode {
    let overdue = Scan::table("orders")
        .columns(["id", "user_id"])
        .filter("status = 0 AND created_at < :scheduled_at - INTERVAL :minutes MINUTE", ());
    let expire = Job::transactional("expire_orders", overdue, |key: (u64, u64), tx: Transaction| async move {
        tx.execute("UPDATE orders SET status = -1 WHERE id = ? AND user_id = ?", key).await?;
        Ok(())
    });
    Jobs::new("mysql://app:app@127.0.0.1:3307/shop").with(expire.parameter("minutes", 30)).main().await
}
