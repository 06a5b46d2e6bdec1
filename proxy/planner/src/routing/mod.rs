//! From the values in a statement to shards.

mod keys;
mod shards;

pub(crate) use keys::{KeyRule, Keys, whole_number};
pub use shards::Shards;
