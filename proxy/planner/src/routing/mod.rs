//! From the values in a statement to shards.

mod keys;
mod list;
mod shards;
mod touched;

pub(crate) use keys::{KeyRule, Keys, whole_number};
pub(crate) use list::{KeyList, next_member};
pub use shards::Shards;
