//! What one rule does to the keys of another.

use rhumb_rules::{Key, Layout};

use crate::{sharding, shop};

const RANGES: &str = "algorithm = 'ranges'\nranges.0 = '0-99'";
const LIST: &str = "algorithm = 'list'\nvalues.0 = ['a']";
const MONTHS: &str = "algorithm = 'date'\nstart = 2024-01-01\nevery = 'month'";

#[test]
fn an_edit_is_told_in_words_and_extends_only_if_no_key_moves() {
    let with = |base: &str, more: &str| format!("{base}\n{more}");
    for (before, after, extends, words) in [
        (RANGES.into(), with(RANGES, "ranges.1 = '100-max'"), true, "now 100-max on shard 1"),
        (RANGES.into(), RANGES.replace("99", "199"), true, "now 0-199 on shard 0"),
        (RANGES.into(), RANGES.replace("99", "9"), false, "no longer 0-99 on shard 0"),
        (RANGES.into(), with(RANGES, "default = 1"), true, "now 1 range, others on shard 1; was 1 range"),
        (with(RANGES, "default = 1"), with(RANGES, "default = 1\nranges.2 = '100'"), false, "now 100-100 on shard 2"),
        (RANGES.into(), with(RANGES, "overrides.3 = [100]"), true, "key 100 on shard 3, was on no shard"),
        (RANGES.into(), with(RANGES, "overrides.3 = [99]"), false, "key 99 on shard 3, was on shard 0"),
        (LIST.into(), with(LIST, "values.1 = ['b']"), true, "key b on shard 1, was on no shard"),
        (LIST.into(), with(LIST, "match_case = true"), false, "matching case; was a list of 1 value"),
        (with(MONTHS, "shards = '0-1'"), with(MONTHS, "shards = '0-1, 3'"), true, "2024-01-01 over shards 0-1, 3; was"),
        (with(MONTHS, "shards = '0-1'"), with(MONTHS, "shards = '1-3'"), false, "1 month a shard"),
        (with(MONTHS, "cycle = true\nshards = '0-1'"), with(MONTHS, "cycle = true"), false, "in a cycle"),
        ("shards = '0-1'".into(), String::new(), false, "now modulo; was modulo over shards 0-1"),
        ("overrides.1 = [5]".into(), String::new(), true, "key 5 on shard 1, was on shard 1"),
        (
            "overrides.0 = [1, 2, 3, 5, 6, 7]".into(),
            String::new(),
            false,
            "key 6 on shard 2, was on shard 0; and 1 more key",
        ),
    ] {
        let (old, new) = (sharding(4, &before), sharding(4, &after));
        assert_eq!(new.extends(&old), extends, "{after}");
        assert!(new.changes_from(&old).contains(words), "{}", new.changes_from(&old));
    }
}

#[test]
fn the_step_before_an_extension_holds_back_only_the_new_keys_and_is_stored_whole() {
    let layout = |more: &str| shop(4, &format!("[databases.shop.tables.t]\nkey = 'k'\n{RANGES}\n{more}")).layout;
    let (old, new) = (layout(""), layout("ranges.1 = '100-199'"));
    assert_eq!([new.step_from(&new), old.step_from(&new)], [None, None]);
    let step = new.step_from(&old).unwrap();
    let stored: Layout = serde_json::from_str(&serde_json::to_string(&step).unwrap()).unwrap();
    let sharding = stored.databases["shop"].table("t").unwrap().sharding().unwrap();
    let fate = |key| (sharding.shard(Key::Number(key)), sharding.holds_back(Key::Number(key)));
    assert_eq!([fate(99), fate(100)], [(Some(0), false), (Some(1), true)]);
    assert_eq!(new.step_from(&stored), Some(step), "an apply that was cut short takes the step again");
}
