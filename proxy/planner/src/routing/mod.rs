//! From the values in a statement to shards.

mod aim;
mod alphabet;
mod dates;
mod keys;
mod list;
mod rule;
mod shards;
mod touched;

pub use aim::aimed_shard;
pub use alphabet::Alphabet;
pub(crate) use keys::{Keys, whole_number};
pub(crate) use list::{KeyList, next_member};
pub(crate) use rule::KeyRule;
pub use shards::Shards;
