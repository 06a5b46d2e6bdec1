//! Names of schemas and shards, and the options that are not stored.

use rhumb_rules::{Key, Part, Rules, Sequence};

use crate::{SHOP, shop};

fn with_schema(schema: &str) -> Vec<String> {
    let layout = Rules::parse("rules.toml", &SHOP.replace("\"shop_{shard}\"", schema)).unwrap().layout;
    [0, 9, 64, 127].map(|shard| layout.databases["shop"].schema(shard).to_owned()).into()
}

#[test]
fn schemas_may_be_padded_counted_from_one_repeated_on_each_group_or_listed() {
    assert_eq!(with_schema("'s{shard:03}'"), ["s000", "s009", "s064", "s127"]);
    assert_eq!(with_schema("'s{ shard + 1 }x'"), ["s1x", "s10x", "s65x", "s128x"]);
    assert_eq!(with_schema("'s{shard%64+1:02}'"), ["s01", "s10", "s01", "s64"]);
    let listed: Vec<_> = (0..128).rev().map(|number| format!("s{number}")).collect();
    assert_eq!(with_schema(&format!("{listed:?}")), ["s127", "s118", "s63", "s0"]);
}

#[test]
fn tables_are_picked_and_named_as_by_compass() {
    let rule = "tables.plan = { key = 'k', tables = 8, name = 'plan_{shard+1:02}{table+1:02}', overrides.2 = [9] }";
    for (shards, key, name) in [
        (4, 0, "plan_0101"),
        (4, 5, "plan_0202"),
        (4, -5, "plan_0202"),
        (4, 31, "plan_0408"),
        (4, 32, "plan_0101"),
        (4, 9, "plan_0303"),
        (128, 127, "plan_12801"),
        (128, 128, "plan_0102"),
    ] {
        let shop = &shop(shards, rule).layout.databases["shop"];
        let part @ Part { shard, table } =
            shop.table("plan").unwrap().sharding().unwrap().part(Key::Number(key)).unwrap();
        assert_eq!((shop.physical("plan", part), shop.logical(shard, name)), (name, Some(("plan", table))));
        assert_eq!([shop.logical(shard ^ 1, name), shop.logical(shard, "plan")], [None, None]);
    }
}

#[test]
fn physical_names_that_clash_or_cannot_exist_are_faults() {
    for (tables, words) in [
        ("a = { key = 'k', tables = 2, name = 'a_{shard}' }", "two tables of a shard the same name"),
        ("a = { key = 'k', tables = 2, name = 'a_{tabel}' }", "unknown placeholder"),
        ("a = { key = 'k', tables = 2, name = 'a`{table}' }", "not allowed"),
        ("a = { key = 'k', name = '_rhumb_a' }", "is reserved"),
        ("a = { key = 'k', tables = 2 }\na_1 = { broadcast = true }", "would belong to both"),
        ("a_1 = { broadcast = true }\nb = { key = 'k', tables = 2, name = 'A_{table}' }", "would belong to both"),
        ("a = { key = 'k', name = 'c' }\nb = { key = 'k', name = 'c' }", "would belong to both"),
        ("a = { key = 'k', tables = 1024 }", "more than 65536"),
        ("a = { key = 'k', tables = 0 }", "1024"),
        ("a = { broadcast = true, name = 'b' }", "has `name` but no `key`"),
        ("a = { key = 'k', algorithm = 'day_of_month', tables = 2 }", "no option of the algorithm"),
    ] {
        let error = Rules::parse("rules.toml", &format!("{SHOP}\n{tables}")).unwrap_err().to_string();
        assert!(error.contains(words), "{tables}: {error}");
    }
}

#[test]
fn a_shard_answers_to_its_name_and_its_number() {
    let rules = shop(3, "names = ['eu-1', 'eu-2', 'us']\ntables.t = { key = 'k', shards = 'eu-2-us' }");
    let shop = &rules.layout.databases["shop"];
    assert_eq!(["eu-2", "2", "US", "3"].map(|text| shop.shard_called(text)), [Some(1), Some(2), None, None]);
    assert_eq!((shop.shard_name(2), shop.table("t").unwrap().sharding().unwrap().homes()), (Some("us"), &[1, 2][..]));
}

#[test]
fn sequences_are_stored_with_the_layout_and_accepted_keys_are_not() {
    let plain = "names = 'dn{shard+1}'\ntables.orders.key = 'k'";
    let rules = shop(
        2,
        &format!(
            "{plain}
        tables.orders.sequence = 'orders'
        tables.orders.unique_per_shard = ['by_code']
        tables.notes.sequence = 'OWN'
        sequences = {{ Orders = {{ mycat = 'dn2' }}, FAR = {{ mycat = 'shop:0' }}, OWN = {{ start = 5000 }} }}"
        ),
    );
    let stored = serde_json::to_string(&rules.layout).unwrap();
    assert_eq!(serde_json::from_str::<rhumb_rules::Layout>(&stored).unwrap(), rules.layout);
    assert_eq!(shop(2, &format!("{plain}\ntables.orders.unique_per_shard = ['a']")).layout, shop(2, plain).layout);
    let sequences = rules.layout.databases["shop"].sequences();
    let shared = |schema: &str| Sequence::Mycat { group: "a".into(), schema: schema.into() };
    assert_eq!(
        ["ORDERS", "FAR", "OWN"].map(|name| sequences.named[name].clone()),
        [shared("s1"), shared("s0"), Sequence::Own { start: 5000 }]
    );
    assert_eq!(["ORDERS", "notes"].map(|table| sequences.of_table(table)), [Some("ORDERS"), Some("OWN")]);
    assert_eq!(rules.options["shop"].unique_per_shard("ORDERS"), ["by_code"]);
}
