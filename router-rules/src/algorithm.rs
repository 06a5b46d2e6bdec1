//! From a key's value to its shard.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a key picks a shard. The serialized names are part of the stored layout and never change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Algorithm {
    /// `abs(key) % shards`, as Mycat's `PartitionByMod`.
    #[default]
    Modulo,
}

impl Algorithm {
    /// The shard, below `shards`, that holds `key`.
    #[inline]
    pub fn shard(&self, key: i128, shards: u32) -> u32 {
        let shards = shards.max(1);
        match self {
            // 128-bit division is a library call, and every integer column fits in 64 bits.
            Self::Modulo => match u64::try_from(key.unsigned_abs()) {
                Ok(magnitude) => (magnitude % u64::from(shards)) as u32,
                Err(_) => (key.unsigned_abs() % u128::from(shards)) as u32,
            },
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Modulo => "modulo",
        })
    }
}
