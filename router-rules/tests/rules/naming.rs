//! Names of schemas and shards, and the options that are not stored.

use rhumb_rules::{Rules, Sequence};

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
fn a_shard_answers_to_its_name_and_its_number() {
    let rules = shop(3, "names = ['eu-1', 'eu-2', 'us']\ntables.t = { key = 'k', shards = 'eu-2-us' }");
    let shop = &rules.layout.databases["shop"];
    assert_eq!(["eu-2", "2", "US", "3"].map(|text| shop.shard_called(text)), [Some(1), Some(2), None, None]);
    assert_eq!((shop.shard_name(2), shop.table("t").unwrap().sharding().unwrap().homes()), (Some("us"), &[1, 2][..]));
}

#[test]
fn sequences_and_table_options_are_no_part_of_the_layout() {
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
    assert_eq!(rules.layout, shop(2, plain).layout);
    let options = &rules.options["shop"];
    let shared = |schema: &str| Sequence::Mycat { group: "a".into(), schema: schema.into() };
    assert_eq!(
        ["ORDERS", "FAR", "OWN"].map(|name| options.sequences[name].clone()),
        [shared("s1"), shared("s0"), Sequence::Own { start: 5000 }]
    );
    let orders = options.table("ORDERS").unwrap();
    assert_eq!(
        (orders.sequence.as_deref(), &orders.unique_per_shard[..]),
        (Some("ORDERS"), &["by_code".to_owned()][..])
    );
    assert_eq!(options.table("notes").unwrap().sequence.as_deref(), Some("OWN"));
}
