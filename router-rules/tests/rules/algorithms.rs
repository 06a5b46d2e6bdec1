//! Rhumb's own algorithms, and overrides.

use rhumb_rules::TableRule;

use crate::{assert_shards, sharding, shop};

#[test]
fn modulo_over_listed_shards() {
    assert_shards(8, "shards = '5-6, 1'", "0 -> 5 | 1 -> 6 | 2 -> 1 | -3 -> 5");
    assert_eq!(sharding(8, "shards = '5-6, 1'\noverrides.7 = [1]").homes(), [1, 5, 6, 7]);
}

/// CRC32('acme') is 96778814, and CRC32('42') is 841265288.
#[test]
fn hash_ignores_case_and_trailing_spaces() {
    assert_shards(1000, "algorithm = 'hash'", "acme -> 814 | ACMe   -> 814 | 42 -> 288");
}

#[test]
fn ranges() {
    let options = "algorithm = 'ranges'\nranges = { 2 = 'min - -10, 7', 0 = '-9-5', 1 = ' 1_000 - max, ' }";
    assert_shards(
        4,
        options,
        "-10 -> 2 | -9 -> 0 | 5 -> 0 | 6 -> none | 7 -> 2 | 999 -> none | 18446744073709551615 -> 1",
    );
    assert_shards(4, &format!("{options}\ndefault = 3"), "6 -> 3 | 7 -> 2");
    assert_eq!(sharding(4, options).homes(), [0, 1, 2]);
}

#[test]
fn lists() {
    assert_shards(
        3,
        "algorithm = 'list'\nvalues = { 1 = [10, -10], 2 = [18446744073709551615] }",
        "010 -> 1 | 11 -> none | 18446744073709551615 -> 2",
    );
    let options = "algorithm = 'list'\nvalues = { 1 = ['North', '7'], 2 = ['华南'] }\ndefault = 0";
    assert_shards(3, options, "NORTH  -> 1 | 7 -> 1 | 07 -> 0 | 华南 -> 2 | west -> 0");
    assert_shards(3, &format!("{options}\nmatch_case = true"), "North -> 1 | north -> 0");
}

#[test]
fn dates() {
    let quarters = "algorithm = 'date'\nstart = 2024-02-01\nevery = '3 months'";
    assert_shards(2, quarters, "2024-01-31 -> none | 2024-04-30 23:59:59 -> 0 | 2024-05-01 -> 1 | 2024-08-01 -> none");
    assert_shards(2, &format!("{quarters}\ncycle = true"), "2024-01-31 -> 1 | 2024-08-01 -> 0 | 2024-02-30 -> none");
    assert_shards(2, &format!("{quarters}\nearliest = '2000-01-01'"), "1999-12-31 -> none | 2000-01-01 -> 0");
    assert_shards(9, "algorithm = 'date'\nstart = 1969-12-29\nevery = 'week'", "1970-01-04 -> 0 | 1970-01-05 -> 1");
    assert_shards(16, "algorithm = 'day_of_month'", "2024-02-01 -> 0 | 2024-02-16 -> 15 | 9999-12-31 -> 14");
}

#[test]
fn overrides_come_before_any_algorithm() {
    assert_shards(
        8,
        "overrides = { 7 = [1, -2, 18446744073709551615], 0 = ['3'] }",
        "1 -> 7 | -1 -> 1 | -2 -> 7 | 3 -> 0",
    );
    assert_shards(1000, "algorithm = 'hash'\noverrides.7 = ['Acme', 42]", "ACME  -> 7 | 42 -> 7");
    assert_shards(128, "algorithm = 'mycat_mod'\noverrides.1 = ['ABC', 7]", "ABC -> 1 | abc -> 98 | 7 -> 1 | 007 -> 7");
    assert_shards(8, "algorithm = 'ranges'\nranges.0 = '0-9'\noverrides.7 = [5, 50]", "5 -> 7 | 50 -> 7 | 51 -> none");
    assert_shards(
        8,
        "algorithm = 'day_of_month'\noverrides.7 = [2024-11-11]",
        "2024-11-11 08:00:00 -> 7 | 2024-12-11 -> 2",
    );
}

#[test]
fn rules_agree_by_what_they_mean() {
    let rules = shop(
        4,
        "names = 'dn{shard+1}'
        rules.big = { overrides = { 3 = [1, 2] } }
        [databases.shop.tables]
        a = { key = 'k', rule = 'big' }
        b = { key = 'j', shards = 'dn1-dn4', overrides = { dn4 = [2, 1] } }
        c = { key = 'k', overrides = { 3 = [1] } }
        d = { key = 'k', shards = '1-3, 0', overrides = { 3 = [1, 2] } }
        e = { shard = 'dn3' }",
    );
    let shop = &rules.layout.databases["shop"];
    let of = |table| shop.table(table).unwrap().sharding();
    assert_eq!(["b", "c", "d"].map(|table| of(table) == of("a")), [true, false, false]);
    assert_eq!(shop.table("e"), Some(&TableRule::Whole(2)));
    assert_eq!(serde_json::to_string(shop).unwrap().matches("[1,2]").count(), 2, "a and b share one stored rule");
}
