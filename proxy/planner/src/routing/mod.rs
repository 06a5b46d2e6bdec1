//! From the values in a statement to shards.

mod keys;
mod list;
mod shards;

pub(crate) use keys::{KeyRule, Keys, whole_number};
pub(crate) use list::{KeyList, next_member};
pub use shards::Shards;
