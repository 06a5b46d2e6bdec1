//! Each algorithm stores rows where its rule says, and finds them however a key is spelled.

use mysql_async::Value;
use rhumb_rules::Rules;
use rhumb_tests::Cluster;

use crate::SHOP;
use crate::pair::{Pair, assert_refused, route, texts};

const NUMBERS: &str = "-2|0|1|2|9|10|999|1000|1001|4294967297|9007199254740992|9007199254740993|'11'|5 + 7|13.0|14.4";
const NUMBER_PROBES: &str =
    "1|-2|'10'|'10x'|9.5|1e3|1001|9007199254740993|'9007199254740993'|'9007199254740995'|9007199254740992e0|NULL";
const TEXTS: &str = r#"'acme'|'ACME'|'Acme'|'e'|'ss'|''|'7'|'07'|7|008|'O''Brien'|'o\'brien'|"a\"b"|'a\\b'|' a'|CONCAT('x', 1)|x'6869'"#;
const TEXT_PROBES: &str = r#"'acme'|'aCME  '|'é'|'ß'|'ａｃｍｅ'|'ac\0me'|'ac\me'|'o''brien'|'a\\b'|'7'|'7 '|7|8|' '|'张三'|'⼀'|'hi'|x'6869'|'ac' 'me'"#;
const DAYS: &str = "'2023-12-31'|'2024-01-01'|'2024-01-31 23:59:59'|'2024-01-31 23:59:59.7'|'2024-02-01'|'2024-02-29T12:00:00'|\
                    20240301|'24-3-2'|DATE '2024-04-01'|'2024-08-31'";
const DAY_PROBES: &str = "'2024-02-01'|'2024-02-01 00:00:00'|'2024-01-31 23:59:59'|'2024-01-31 23:59:59.7'|\
                          '2024-01-31 23:59:59.9999999'|'2024-02-29 12:00:00'|'2024-3-2'|20240301|'1999-01-01'|'2030-01-01'|20240301e0";

async fn fill(pair: &mut Pair, table: &str, kind: &str, keys: &str) {
    pair.same(&format!("CREATE TABLE {table} (k {kind} NOT NULL, n INT NOT NULL, PRIMARY KEY (n, k))")).await;
    for (number, key) in keys.split('|').enumerate() {
        pair.same(&format!("INSERT INTO {table} VALUES ({key}, {number})")).await;
    }
}

/// Asks for each probe in every way, changes some keys, and then looks at the shards.
async fn exercise(cluster: &Cluster, pair: &mut Pair, table: &str, probes: &str, parameters: &[Value]) {
    let probes: Vec<_> = probes.split('|').collect();
    for (probe, next) in probes.iter().zip(probes.iter().cycle().skip(1)) {
        let comparisons = ["=", "<", "<=", ">", ">="].map(|operator| format!("k {operator} {probe}"));
        let others = [
            format!("k IN ({probe}, {next})"),
            format!("k BETWEEN {probe} AND {next}"),
            format!("k BETWEEN {next} AND {probe}"),
        ];
        for condition in comparisons.iter().chain(&others) {
            pair.alike(&format!("SELECT n FROM {table} WHERE {condition}"), None).await;
        }
    }
    for (number, parameter) in (100..).zip(parameters) {
        for sql in [
            &format!("INSERT INTO # VALUES (?, {number})"),
            "SELECT n FROM # WHERE k = ?",
            "SELECT n FROM # WHERE k < ?",
        ] {
            pair.alike(&sql.replace('#', table), Some(parameter.clone())).await;
        }
    }
    for sql in [
        "SELECT COUNT(*), SUM(n) FROM # GROUP BY k",
        "SELECT COUNT(DISTINCT k) FROM #",
        "SELECT a.n, b.n FROM # a JOIN # b ON a.k = b.k",
        "INSERT INTO # SELECT k, n + 1000 FROM #",
        "UPDATE # SET k = (SELECT k FROM (SELECT DISTINCT k FROM # WHERE n = 4) AS fourth) WHERE n < 3",
        "SELECT k, n FROM #",
    ] {
        pair.same(&sql.replace('#', table)).await;
    }
    assert_in_place(cluster, table).await;
}

async fn assert_in_place(cluster: &Cluster, table: &str) {
    let layout = Rules::load(cluster.rules_path().as_ref()).unwrap().layout;
    let shop = &layout.databases["shop"];
    let sharding = shop.table(table).unwrap().sharding().unwrap();
    for shard in 0..shop.shards() {
        let mut direct = cluster.primary(shop.group(shard)).connect().await.unwrap();
        for key in texts(&mut direct, &format!("SELECT k FROM {}.{table}", shop.schema(shard))).await {
            assert_eq!(sharding.shard(sharding.reads().key(&key).unwrap()), Some(shard), "key `{key}` of {table}");
        }
    }
}

#[tokio::test]
async fn integer_keys() {
    let cluster = SHOP.get().await;
    let mut pair = Pair::open(&cluster).await;
    for table in ["overridden", "partial", "ranged", "listed", "hashed_number", "slotted"] {
        fill(&mut pair, table, "BIGINT", NUMBERS).await;
        exercise(&cluster, &mut pair, table, NUMBER_PROBES, &[1001.into(), "9".into()]).await;
    }
    pair.same("SELECT a.n, b.n FROM overridden a JOIN ranged b USING (k) JOIN listed c USING (k) WHERE a.n < 9").await;
    for (sql, expected) in [
        ("SELECT n FROM overridden WHERE k = 1", "relay 7"),
        ("SELECT n FROM partial", "concatenate 1-2, 6"),
        ("SELECT n FROM ranged WHERE k > 9 AND k < 1000", "relay 1"),
        ("SELECT n FROM ranged WHERE k >= 1182852086782627841", "relay 2"),
    ] {
        assert_eq!(route(&mut pair.proxy, sql).await, expected);
    }
}

#[tokio::test]
async fn text_keys() {
    let cluster = SHOP.get().await;
    let mut pair = Pair::open(&cluster).await;
    for (table, kind, more) in [
        ("hashed", "VARCHAR(9) COLLATE utf8mb4_unicode_ci", "|'acme '|'张三'|'一'"),
        ("hashed_too", "CHAR(9) COLLATE utf8mb4_unicode_ci", "|'e '|'张三'"),
        ("hashed_binary", "VARCHAR(9) COLLATE utf8mb4_bin", "|'é'|'É'|'ac\\0me'"),
        ("hashed_bytes", "VARBINARY(9)", "|'é'|'acme '"),
        ("hashed_latin", "VARCHAR(9) COLLATE latin1_swedish_ci", ""),
        ("regions", "VARCHAR(9) COLLATE utf8mb4_general_ci", "|'张三'"),
        ("loose", "VARCHAR(9) COLLATE utf8mb4_general_ci", "|'张三'"),
        ("loose_too", "VARCHAR(9) COLLATE utf8mb4_general_ci", ""),
        ("exact", "VARCHAR(9) COLLATE utf8mb4_bin", "|'é'"),
    ] {
        fill(&mut pair, table, kind, &format!("{TEXTS}{more}")).await;
        let file = b"\"a,B\",300\nO\\'Brien,301\n\"X\",302\n";
        pair.load(
            &format!("LOAD DATA LOCAL INFILE 'f' INTO TABLE {table} FIELDS TERMINATED BY ',' ENCLOSED BY '\"'"),
            file,
        )
        .await;
        exercise(&cluster, &mut pair, table, TEXT_PROBES, &["O'Brien".into(), "a\\b".into(), 7.into()]).await;
    }
    let join = |left, right| format!("SELECT a.n, b.n FROM {left} a JOIN {right} b ON a.k = b.k");
    for (left, right, is_local) in
        [("hashed", "hashed_too", true), ("hashed", "hashed_binary", false), ("loose", "loose_too", false)]
    {
        pair.same(&join(left, right)).await;
        assert_eq!(route(&mut pair.proxy, &join(left, right)).await == "concatenate 0-7", is_local, "{left}, {right}");
    }
    for (table, key, is_pruned) in [
        ("hashed", "'aCME '", true),
        ("hashed", "'张三'", true),
        ("hashed", "'é'", false),
        ("exact", "'é'", true),
        ("loose", "'acme'", false),
        ("loose", "'138-0013'", true),
    ] {
        let route = route(&mut pair.proxy, &format!("SELECT n FROM {table} WHERE k = {key}")).await;
        assert_eq!(route.starts_with("relay"), is_pruned, "{key} in {table}: {route}");
    }
    assert_refused(&mut pair.proxy, "INSERT INTO hashed VALUES ('é', 0)", "a utf8mb4_bin column takes more").await;
    assert_refused(&mut pair.proxy, "INSERT INTO exact VALUES ('a ', 0)", "with no trailing space").await;

    // These bytes now mean two Latin letters, or a letter that the connection has not.
    for settings in [
        "NAMES latin1",
        "NAMES utf8mb4, collation_connection = latin1_bin",
        "NAMES utf8mb4, sql_mode = NO_BACKSLASH_ESCAPES",
    ] {
        pair.same(&format!("SET {settings}")).await;
        for sql in [
            "DELETE FROM # WHERE n BETWEEN 400 AND 402",
            "INSERT INTO # VALUES ('é', 400), ('一', 401), ('a\\\\b', 402)",
            "SELECT n FROM # WHERE k IN ('é', '一')",
            "SELECT n FROM # WHERE k = 'a\\b'",
        ] {
            pair.same(&sql.replace('#', "hashed_binary")).await;
        }
        assert_in_place(&cluster, "hashed_binary").await;
    }
}

#[tokio::test]
async fn date_keys() {
    let cluster = SHOP.get().await;
    let mut pair = Pair::open(&cluster).await;
    let parameters =
        [Value::Date(2024, 2, 1, 0, 0, 0, 0), Value::Date(2024, 1, 31, 23, 59, 59, 700_000), "2024-03-01".into()];
    for (table, kind) in [("monthly", "DATETIME"), ("daily", "DATE")] {
        fill(&mut pair, table, kind, DAYS).await;
        pair.load(&format!("LOAD DATA LOCAL INFILE 'f' INTO TABLE {table}"), b"2024-05-05\t300\n").await;
        exercise(&cluster, &mut pair, table, DAY_PROBES, &parameters).await;
    }
    assert_eq!(
        route(&mut pair.proxy, "SELECT n FROM monthly WHERE k >= '2024-02-01' AND k < '2024-03-01'").await,
        "relay 1"
    );
    assert_eq!(
        route(&mut pair.proxy, "SELECT n FROM daily WHERE k BETWEEN '2024-01-08' AND '2024-01-09'").await,
        "concatenate 0, 7"
    );
    assert_refused(
        &mut pair.proxy,
        "INSERT INTO monthly VALUES ('2024-09-01', 0)",
        "value 2024-09-01 of the key monthly.k no shard",
    )
    .await;
}

#[tokio::test]
async fn a_key_with_no_shard_is_refused_and_matches_nothing() {
    let cluster = SHOP.get().await;
    let mut pair = Pair::open(&cluster).await;
    fill(&mut pair, "gapped", "INT", "1|25").await;
    for sql in [
        "INSERT INTO gapped VALUES (2, 0), (15, 0)",
        "INSERT INTO gapped VALUES (5 * 3, 0)",
        "UPDATE gapped SET k = 15 WHERE k = 1",
    ] {
        assert_refused(&mut pair.proxy, sql, "the rules give the value 15 of the key gapped.k no shard").await;
    }
    for sql in [
        "SELECT COUNT(*) FROM gapped WHERE k = 15",
        "SELECT n FROM gapped WHERE k IN (1, 15, 25)",
        "SELECT a.n, b.n FROM gapped a LEFT JOIN gapped b ON b.k = 15",
        "DELETE FROM gapped WHERE k BETWEEN 10 AND 19",
        "SELECT k, n FROM gapped",
    ] {
        pair.same(sql).await;
    }
}
