//! What holds for every key, placement and text.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rhumb_rules::{Key, Layout, MAX_SHARDS, Rules, ShardList};

use crate::SHOP;

fn key() -> impl Strategy<Value = i128> {
    let edges = vec![0, -1, i64::MIN.into(), u64::MAX.into(), i128::from(u64::MAX) + 1, i128::MIN, i128::MAX];
    prop_oneof![any::<i64>().prop_map(i128::from), any::<i128>(), prop::sample::select(edges)]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn modulo_is_the_size_of_the_remainder(key in key(), shards in 1..=MAX_SHARDS) {
        let text = SHOP.replace("= 128", &format!("= {shards}"));
        let text = text.replace(r#"a = "0-63", b = "64-127""#, &format!(r#"a = "0-{}""#, shards - 1));
        let layout = Rules::parse("rules.toml", &text)?.layout;
        let sharding = layout.databases["shop"].table("users").unwrap().sharding().unwrap();
        prop_assert_eq!(sharding.shard(Key::Number(key)).map(i128::from), Some((key % i128::from(shards)).abs()));
    }

    #[test]
    fn any_placement_is_read_and_stored_unchanged(
        groups in prop::collection::vec(prop::sample::select(&["a", "b"]), 1..200),
    ) {
        let list = |name| -> ShardList { (0..).zip(&groups).filter(|(_, on)| **on == name).map(|(n, _)| n).collect() };
        let text = SHOP.replace("= 128", &format!("= {}", groups.len())).replace(
            r#"a = "0-63", b = "64-127""#,
            &format!(r#"a = "{}", b = "{}""#, list("a"), list("b")),
        );
        let layout = Rules::parse("rules.toml", &text)?.layout;
        let shop = &layout.databases["shop"];
        prop_assert_eq!((0..shop.shards()).map(|shard| shop.group(shard)).collect::<Vec<_>>(), groups);
        prop_assert_eq!(serde_json::from_str::<Layout>(&serde_json::to_string(&layout)?)?, layout);
    }

    #[test]
    fn a_damaged_file_gives_one_line_and_no_password(
        start in 0..SHOP.len(),
        length in 0..12usize,
        insertion in r#"[\[\]{}"'=.,:@#$%\\\n\r a-c0-9é-]{0,4}"#,
    ) {
        let mut text = SHOP.to_owned();
        text.replace_range(start..SHOP.len().min(start + length), &insertion);
        if let Err(error) = Rules::parse("rules.toml", &text) {
            prop_assert!(!error.faults().is_empty());
            for fault in error.faults() {
                let shown = fault.to_string();
                prop_assert!(!shown.contains("hunter2") && !shown.contains(['\n', '\r']), "{}", shown);
                prop_assert!(fault.line.is_some_and(|line| (1..=text.split('\n').count()).contains(&line)));
            }
        }
    }
}
