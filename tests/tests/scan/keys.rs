//! Paging by every kind of key: each row once, in the server's order, and without reading the index twice.

use mysql_async::prelude::Queryable;
use rhumb_sdk::{Error, Scan};
use rhumb_tests::{Cluster, Flavour};

use crate::{CLUSTER, numbers, on_first_shard, read, rows_fetched, try_read};

const TEXTS: &str = r"''|'a'|'a '|'a\t'|'a\0'|'A'|'ab'|'abc'|'abc\t'|'abd'|'B'|'ä'|'ssz'|'ßa'|'it''s'|'\\'|'😀'|'😁'";
const BYTES: &str = "x''|x'00'|x'0000'|x'20'|x'27'|x'5c'|x'61'|x'6100'|x'6120'|x'80'|x'c328'|x'ff'|x'ffffff01'";
const INSTANTS: &str = "'0000-00-00'|'2024-03-10 06:59:59'|'2024-03-10 07:00:00'|'2024-11-03 05:10:00'|\
    '2024-11-03 05:30:00.000001'|'2024-11-03 05:50:00'|'2024-11-03 06:10:00'|'2024-11-03 06:30:00.000001'";

/// A column type, and values that a careless round trip would confuse.
const TYPES: &[(&str, &str)] = &[
    ("BIGINT", "-9223372036854775808|-9223372036854775807|-1|0|9223372036854775806|9223372036854775807"),
    ("BIGINT UNSIGNED", "0|9223372036854775807|9223372036854775808|18446744073709551614|18446744073709551615"),
    ("MEDIUMINT", "-8388608|-1|0|8388607"),
    ("DECIMAL(40,10)", "-1.5|0|0.0000000001|123456789012345678901234567890.1|123456789012345678901234567890.2"),
    ("DECIMAL(6,2) ZEROFILL", "0|0.01|9.99|10|9999.99"),
    ("FLOAT", "-0.1|0|1e-40|0.1|0.7|16777216|16777218|3.4e38"),
    ("FLOAT(9,3)", "-0.1|0|0.001|0.1|0.7|123456.789"),
    ("DOUBLE", "-1e308|0|5e-324|0.1|0.3|0.30000000000000004|1e308"),
    ("DOUBLE(20,4)", "-0.1|0|0.0001|0.1|0.7|123456789012.3456"),
    ("DATE", "'0000-00-00'|'0001-01-01'|'2024-00-00'|'2024-02-29'|'2024-02-31'|'2024-03-01'|'9999-12-31'"),
    ("DATETIME(6)", INSTANTS),
    ("TIMESTAMP(6)", INSTANTS),
    ("TIME(6)", "'-838:59:59'|'-25:00:00'|'-00:00:00.000001'|'00:00:00'|'00:00:00.5'|'24:00:00'|'838:59:59'"),
    ("YEAR", "0|1901|1999|2000|2155"),
    ("BIT(1)", "0|1"),
    ("BIT(64)", "0|1|48|256|9223372036854775808|18446744073709551614|18446744073709551615"),
    ("ENUM('z', '3', 'it''s', 'a,b', '1', '')", "'invalid'|'z'|'3'|'it''s'|'a,b'|'1'|6"),
    ("SET('z', '4', 'a')", "0|1|2|3|5|7"),
    ("VARBINARY(8)", BYTES),
    ("BINARY(4)", BYTES),
    ("VARCHAR(8) COLLATE utf8mb4_general_ci", TEXTS),
    ("VARCHAR(8) COLLATE utf8mb4_bin", TEXTS),
    ("CHAR(8) COLLATE utf8mb4_unicode_ci", TEXTS),
    ("VARCHAR(8) COLLATE utf8mb3_general_ci", TEXTS),
    ("VARCHAR(8) COLLATE latin1_german2_ci", TEXTS),
    ("VARCHAR(8) COLLATE utf16_general_ci", TEXTS),
    // Three codes for one Unicode character.
    ("VARCHAR(8) COLLATE cp932_bin", "'a'|x'81e6'|x'879a'|x'fa5b'|x'82a0'"),
];

const MYSQL_TYPES: &[(&str, &str)] =
    &[("VARCHAR(8) COLLATE utf8mb4_0900_as_cs", TEXTS), ("CHAR(8) COLLATE utf8mb4_0900_ai_ci", TEXTS)];

const MARIADB_TYPES: &[(&str, &str)] = &[
    ("VARCHAR(8) COLLATE utf8mb4_uca1400_nopad_as_cs", TEXTS),
    ("INET6", "'::'|'::1'|'::a'|'::10'|'2001:db8::1'"),
    ("UUID", "'00000002-0000-1000-8000-000000000001'|'00000001-0000-1000-8000-000000000002'|UUID()|UUID()"),
];

/// Fetches that a scan may make beyond one a row. A page takes one or two to find the ends of its ranges.
const SPARE_FETCHES: usize = 200;

/// A table with the key column `k`, a small integer `n` for composite keys, and a `tag` that names each row.
struct Sample<'a> {
    cluster: &'a Cluster,
    name: String,
    description: String,
    order: String,
}

impl<'a> Sample<'a> {
    /// Pairs each of `values` with each `n` below `repeats`. `key` is an index's column list.
    async fn create(cluster: &'a Cluster, (declared, values): (&str, &str), key: &str, repeats: u32) -> Self {
        let name = format!("keyed_{}", fastrand::u64(..));
        let rows = values.split('|').flat_map(|value| (0..repeats).map(move |n| (value, n)));
        let rows: Vec<_> = rows.enumerate().map(|(tag, (value, n))| format!("({value}, {n}, {tag})")).collect();
        let create = format!("CREATE TABLE {name} (k {declared} NOT NULL, n INT, tag INT, PRIMARY KEY ({key}))");
        on_first_shard(cluster, &[&create, &format!("INSERT IGNORE INTO {name} VALUES {}", rows.join(", "))]).await;
        let order = key.replace("(2)", "").replace("(3)", "");
        Self { cluster, name, description: format!("{declared} with key ({key})"), order }
    }

    /// Returns the number of rows, and the fetches that the scan made.
    async fn assert_scans_in_order(&self, page_rows: u32) -> (usize, usize) {
        let in_order = format!("SELECT tag FROM {} ORDER BY {}", self.name, self.order);
        let expected: Vec<u32> = self.cluster.shard(0).await.query(in_order).await.unwrap();
        assert!(expected.len() > 1, "{} has too few rows to page", self.description);

        let before = rows_fetched(self.cluster, &self.name).await;
        let scanned = try_read(self.cluster, 0, &Scan::table(&self.name).columns(["tag"]).page_rows(page_rows)).await;
        assert_eq!(scanned.map_err(|error| error.to_string()), Ok(expected.clone()), "{}", self.description);
        (expected.len(), rows_fetched(self.cluster, &self.name).await - before)
    }
}

#[tokio::test]
async fn every_type_pages_by_index_range() {
    let cluster = CLUSTER.get().await;
    let own_types = if cluster.flavour() == Flavour::MariaDb { MARIADB_TYPES } else { MYSQL_TYPES };
    for &column in TYPES.iter().chain(own_types) {
        Sample::create(&cluster, column, "k", 1).await.assert_scans_in_order(1).await;
        Sample::create(&cluster, column, "n, k DESC", 2).await.assert_scans_in_order(1).await;
        for key in ["k, n DESC", "k DESC, n"] {
            // To reread even one value's rows for each page would take 1,000 fetches more.
            let sample = Sample::create(&cluster, column, key, 200).await;
            let (rows, fetches) = sample.assert_scans_in_order(19).await;
            assert!((rows..rows + SPARE_FETCHES).contains(&fetches), "{}: {fetches} for {rows}", sample.description);
        }
    }
}

#[tokio::test]
async fn a_filter_does_not_take_a_page_off_its_range() {
    let cluster = CLUSTER.get().await;
    for column in [("INT", "1|2"), ("VARCHAR(8) COLLATE utf8mb4_bin", "'1'|'2'"), ("ENUM('1', '2')", "'1'|'2'")] {
        let sample = Sample::create(&cluster, column, "k, n", 400).await;
        on_first_shard(&cluster, &[&format!("ALTER TABLE {} ADD KEY (tag)", sample.name)]).await;
        let (low, high) = column.1.split_once('|').unwrap();
        for (condition, first) in [(&*format!("k = {low}"), 0), (&format!("k = {high}"), 400), ("tag < 400", 0)] {
            let before = rows_fetched(&cluster, &sample.name).await;
            let scan = Scan::table(&sample.name).columns(["tag"]).filter(condition, ()).page_rows(19);
            assert_eq!(read::<u32>(&cluster, 0, &scan).await, Vec::from_iter(first..first + 400));
            let fetches = rows_fetched(&cluster, &sample.name).await - before;
            // The first page may sort its rows once.
            assert!(fetches < 1200 + SPARE_FETCHES, "{}, {condition}: {fetches}", sample.description);
        }
    }
}

#[tokio::test]
async fn partitions_and_other_engines_keep_the_order() {
    let cluster = CLUSTER.get().await;
    for key in ["k, n", "k(2), n"] {
        for change in ["PARTITION BY HASH (n) PARTITIONS 3", "ENGINE = MyISAM", "ENGINE = MEMORY"] {
            let sample = Sample::create(&cluster, ("VARCHAR(8) COLLATE utf8mb4_bin", TEXTS), key, 3).await;
            on_first_shard(&cluster, &[&format!("ALTER TABLE {} {change}", sample.name)]).await;
            sample.assert_scans_in_order(2).await;
        }
    }
}

#[tokio::test]
async fn prefix_keys_come_in_the_order_of_their_whole_values() {
    let cluster = CLUSTER.get().await;
    for column in [
        ("BLOB", BYTES),
        ("TEXT COLLATE utf8mb4_general_ci", TEXTS),
        ("VARCHAR(8) COLLATE utf8mb4_bin", TEXTS),
        ("VARCHAR(8) COLLATE latin1_swedish_ci", TEXTS),
        ("VARCHAR(8) COLLATE utf8mb4_unicode_ci", TEXTS),
    ] {
        // With `tag` in the key, different values share a prefix.
        for key in ["k(2)", "k(3) DESC", "k(2), tag DESC", "k(2) DESC, tag", "n, k(2), tag"] {
            let sample = Sample::create(&cluster, column, key, 2).await;
            sample.assert_scans_in_order(1).await;
            sample.assert_scans_in_order(4).await;
        }
    }
}

#[tokio::test]
async fn prefix_keys_page_by_index_range() {
    let cluster = CLUSTER.get().await;
    let values: Vec<_> = (0..1000).map(|number| format!("'{number:03} and more'")).collect();
    for key in ["k(3)", "k(3) DESC, n"] {
        let sample = Sample::create(&cluster, ("TEXT COLLATE utf8mb4_bin", &values.join("|")), key, 1).await;
        // A row is fetched to find its page's end, to be sorted, and by MariaDB once more after the sort.
        let (rows, fetches) = sample.assert_scans_in_order(20).await;
        assert!((rows..4 * rows).contains(&fetches), "{}: {fetches} for {rows}", sample.description);
    }
}

#[tokio::test]
async fn keys_with_no_sound_ranges_are_read_in_one_pass() {
    let cluster = CLUSTER.get().await;
    let members: Vec<_> = (0..64).map(|member| format!("'m{member}'")).collect();
    let large_set = format!("SET({})", members.join(", "));
    let unpadded = if cluster.flavour() == Flavour::MariaDb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" };
    for column in
        [(large_set.as_str(), "''|'m0'|'m63'|'m5,m62'|'m0,m63'"), (&format!("CHAR(8) COLLATE {unpadded}"), TEXTS)]
    {
        Sample::create(&cluster, column, "k, n", 2).await.assert_scans_in_order(1).await;
    }
}

#[tokio::test]
async fn the_key_may_be_invisible_and_names_may_hold_anything() {
    let cluster = CLUSTER.get().await;
    let create = "CREATE TABLE `odd ``?:a` (`k``?` INT INVISIBLE DEFAULT 0, `select, 'x` INT, PRIMARY KEY (`k``?`))";
    let insert = "INSERT INTO `odd ``?:a` (`k``?`, `select, 'x`) VALUES (3, 10), (1, 30), (2, 20)";
    on_first_shard(&cluster, &[create, insert]).await;

    let scan = Scan::table("odd `?:a").page_rows(1);
    assert_eq!(read::<u32>(&cluster, 0, &scan).await, [30, 20, 10]);
    assert_eq!(
        read::<(u32, u32)>(&cluster, 0, &scan.columns(["select, 'x", "K`?"])).await,
        [(30, 1), (20, 2), (10, 3)]
    );
}

#[tokio::test]
async fn a_unique_key_serves_only_if_it_cannot_be_null() {
    let cluster = CLUSTER.get().await;
    let create = "CREATE TABLE unkeyed (a INT NOT NULL, b INT, KEY (a), UNIQUE (b), UNIQUE (a, b))";
    on_first_shard(&cluster, &[create, &format!("INSERT INTO unkeyed (a) VALUES {}", numbers(5))]).await;
    let scan = Scan::table("unkeyed").columns(["a"]).page_rows(2);

    let error = try_read::<u32>(&cluster, 0, &scan).await.unwrap_err();
    assert!(matches!(error, Error::NoKey { .. }), "{error}");
    assert!(error.to_string().contains("ALTER TABLE `unkeyed` ADD PRIMARY KEY"), "{error}");

    on_first_shard(&cluster, &["ALTER TABLE unkeyed ADD UNIQUE `by a` (a DESC)"]).await;
    assert_eq!(read::<u32>(&cluster, 0, &scan).await, [4, 3, 2, 1, 0]);
}

#[tokio::test]
async fn only_a_timestamp_key_changes_the_time_zone() {
    let cluster = CLUSTER.get().await;
    for (name, key, hour) in [("zoned", "id", 1), ("in_utc", "at", 5)] {
        let create = format!("CREATE TABLE {name} (id INT, at TIMESTAMP NOT NULL, PRIMARY KEY ({key}))");
        on_first_shard(&cluster, &[&create, &format!("INSERT INTO {name} VALUES (1, '2024-11-03 05:30:00')")]).await;
        let scan = Scan::table(name).columns(["id"]).filter("HOUR(at) = ?", (hour,));
        assert_eq!(read::<u32>(&cluster, 0, &scan).await, [1], "{name}");
    }
}
