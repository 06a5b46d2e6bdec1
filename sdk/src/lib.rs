//! Iterates the physical shards behind a Rhumb proxy.
//!
//! A [`Client`] is a plain MySQL client of the proxy. It turns a [`Scan`] of one shard's table into [`Rows`]: a typed
//! stream in primary-key order that is read ahead in pages, in bounded memory.
//!
//! ```no_run
//! use rhumb_sdk::{Client, Scan};
//!
//! # async fn unpaid_orders() -> Result<(), rhumb_sdk::Error> {
//! let client = Client::new("mysql://app:app@127.0.0.1:3307/shop")?;
//! let unpaid = Scan::table("orders").columns(["id", "user_id"]).filter("status = ?", (0,));
//!
//! let mut orders = client.scan::<(u64, u64)>(17, &unpaid).await?;
//! while let Some((id, user_id)) = orders.try_next().await? {
//!     println!("order {id} of user {user_id}");
//! }
//! # Ok(())
//! # }
//! ```

mod address;
mod client;
mod error;
mod filter;
mod key;
mod pages;
mod reader;
mod rows;
mod scan;
mod sql;
mod table;

pub use client::{Client, Shard};
pub use error::Error;
/// The driver whose rows, values and conversions this crate uses.
pub use mysql_async;
pub use rows::Rows;
pub use scan::Scan;
