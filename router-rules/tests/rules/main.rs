//! The rules file and the stored layout, without servers.

mod algorithms;
mod edits;
mod faults;
mod mycat_import;
mod mycat_values;
mod naming;
mod properties;
mod reading;
mod schema;

use rhumb_rules::{Layout, Rules, Sharding};

const SHOP: &str = include_str!("shop.toml");

/// A database `shop` on one group, with `more` after its first keys. Also asserts that storing it loses nothing.
fn shop(shards: u32, more: &str) -> Rules {
    let text = format!(
        "groups.a.primary = 'mysql://u@a'\n[databases.shop]\nshards = {shards}\nschema = 's{{shard}}'\n\
         placement.a = '0-{}'\n{more}",
        shards - 1
    );
    let rules = Rules::parse("rules.toml", &text).unwrap_or_else(|error| panic!("{more}: {error}"));
    let stored = serde_json::to_string(&rules.layout).unwrap();
    assert_eq!(serde_json::from_str::<Layout>(&stored).unwrap(), rules.layout);
    rules
}

/// That of a table with these options, one a line.
fn sharding(shards: u32, options: &str) -> Sharding {
    let rules = shop(shards, &format!("[databases.shop.tables.t]\nkey = 'k'\n{options}"));
    rules.layout.databases["shop"].table("t").unwrap().sharding().unwrap().clone()
}

fn shard_of(sharding: &Sharding, key: &str) -> Option<u32> {
    sharding.shard(sharding.reads().key(key)?)
}

/// `expected` is as in `7 -> 3 | 8 -> none`.
#[track_caller]
fn assert_shards(shards: u32, options: &str, expected: &str) {
    let sharding = sharding(shards, options);
    for (key, shard) in expected.split(" | ").map(|pair| pair.split_once(" -> ").unwrap()) {
        assert_eq!(shard_of(&sharding, key), shard.parse().ok(), "key `{key}` under {options}");
    }
}
