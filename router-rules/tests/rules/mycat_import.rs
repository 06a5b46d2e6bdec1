//! Mycat's configuration, imported.

use std::fs;

use rhumb_rules::{Database, Import, Right, Rules, RulesError, Sequence, TableRule, import_mycat};

use crate::shard_of;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules/mycat");

/// The sample folder, with each file as `edit` leaves it.
fn import_with(version: &str, edit: impl Fn(&str, String) -> Vec<u8>) -> Result<Import, RulesError> {
    let folder = tempfile::tempdir().unwrap();
    let names = fs::read_dir(SAMPLE).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    for name in names.chain(["sequence_conf.properties".to_owned()]) {
        let text = fs::read_to_string(format!("{SAMPLE}/{name}")).unwrap_or_default();
        fs::write(folder.path().join(&name), edit(&name, text)).unwrap();
    }
    let import = import_mycat(folder.path(), version.parse().ok());
    let shown = import.as_ref().map_or_else(|error| format!("{error:?}"), |import| format!("{:?}", import.notes));
    assert!(!shown.contains("hunter2"), "{shown}");
    import
}

/// Each edit replaces a text in all files.
fn import(version: &str, edits: &[(&str, &str)]) -> (Rules, String) {
    let edit = |_: &str, text: String| edits.iter().fold(text, |text, (from, to)| text.replace(from, to)).into_bytes();
    read(import_with(version, edit).unwrap_or_else(|error| panic!("{edits:?}: {error:#?}")))
}

/// The rules, and the notes.
fn read(import: Import) -> (Rules, String) {
    let notes: String = import.notes.iter().map(|note| format!("# {note}\n")).collect();
    assert!(import.rules.contains(&notes));
    (Rules::parse_in("rules.toml", &import.rules, &|name| Some(name.to_owned())).unwrap(), notes)
}

fn node_of<'a>(database: &'a Database, table: &str, key: &str) -> &'a str {
    let shard = shard_of(database.table(table).unwrap().sharding().unwrap(), key);
    shard.map_or("none", |shard| database.shard_name(shard).unwrap())
}

/// Gives `events` another function, and `map` as the file `ranges.txt`. `expected` holds positions, as in
/// `7 -> 3 | 8 -> none`.
#[track_caller]
fn assert_positions(class: &str, properties: &str, map: &str, expected: &str) {
    let property =
        |pair: &str| pair.split_once('=').map(|(name, value)| format!("<property name='{name}'>{value}</property>"));
    let properties: String = properties.split("; ").filter_map(property).collect();
    let function =
        format!("<function name='long' class='io.mycat.route.function.{class}'>{properties}</function></mycat:rule>");
    let imported = import_with("1.6.7.6", |name, text| match name {
        "ranges.txt" => map.into(),
        _ => text.replace("</mycat:rule>", &function).into(),
    });
    let (rules, notes) = read(imported.unwrap());
    assert!(!notes.contains("`events`"), "{notes}");
    for (key, position) in expected.split(" | ").map(|pair| pair.split_once(" -> ").unwrap()) {
        let node = position.parse::<u32>().map_or("none".to_owned(), |position| format!("dn{}", position + 1));
        assert_eq!(node_of(&rules.layout.databases["shop"], "events", key), node, "{key} under {class} {properties}");
    }
}

#[test]
fn nodes_hosts_tables_users_and_sequences() {
    let (rules, _) = import("1.6.7.4", &[]);
    let shop = &rules.layout.databases["shop"];
    let places = [0, 63, 64, 127]
        .map(|shard| format!("{}/{}/{}", shop.shard_name(shard).unwrap(), shop.group(shard), shop.schema(shard)));
    assert_eq!(places, ["dn1/host1/db0", "dn64/host1/db63", "dn65/host2/db0", "dn128/host2/db63"]);
    assert_eq!(shop.schema_naming().to_string(), "\"db{shard%64}\"");
    assert_eq!(shop.table("orders").unwrap().to_string(), "sharded by buyer_id (modulo)");
    assert_eq!(
        ["country", "coupons", "settings"].map(|table| shop.table(table)),
        [Some(&TableRule::Broadcast), Some(&TableRule::Whole(98)), None]
    );
    for (table, key, node) in [
        ("users", "-1", "dn2"),
        ("logins", "abc", "dn5"),
        ("tickets", "5000000", "dn70"),
        ("tickets", "5000001", "dn3"),
        ("offices", "10000", "dn2"),
        ("offices", "10010", "dn100"),
        ("offices", "7", "none"),
        ("visits", "2013-06-01", "dn65"),
        ("visits", "2016-12-31", "dn71"),
    ] {
        assert_eq!(node_of(shop, table, key), node, "{key} of {table}");
    }
    let group = &rules.groups["host1"];
    let servers: Vec<_> = [&group.primary].into_iter().chain(&group.replicas).map(|url| &url.host).collect();
    assert_eq!(servers, ["10.0.1.2", "10.0.1.1", "10.0.1.3"], "dnindex.properties names the writer");
    assert_eq!((group.max_lag.as_secs(), rules.proxy.outside_writers), (5, true));
    assert_eq!(rules.users.keys().collect::<Vec<_>>(), ["app", "report"]);
    assert_eq!(["app", "report"].map(|name| rules.users[name].right), [Right::Define, Right::Read]);
    assert_eq!(rules.users["app"].databases, ["shop", "blog"]);
    for database in ["shop", "blog"] {
        assert_eq!(
            rules.layout.databases[database].sequences().named["ORDERS"],
            Sequence::Mycat { group: "host1".into(), schema: "db0".into() }
        );
    }
    assert_eq!(rules.layout.databases["shop"].sequences().of_table("orders"), Some("ORDERS"));
}

#[test]
fn the_version_decides_where_large_keys_are() {
    for (version, node) in
        [("1.6-RELEASE", "dn1"), ("1.6.7.3", "dn1"), ("1.6.7.4-release-20200105", "dn55"), ("1.6.76", "dn55")]
    {
        let shop = &import(version, &[]).0.layout.databases["shop"];
        assert_eq!(node_of(shop, "events", "1182852086782627841"), node, "{version}");
        assert_eq!(node_of(shop, "users", "abc"), if version == "1.6.76" { "dn99" } else { "none" });
    }
    for unclear in ["", "1.6.7", "2.0"] {
        assert!(import_with(unclear, |_, text| text.into()).unwrap_err().to_string().contains("--mycat-version"));
    }
}

#[test]
fn each_function_with_the_values_of_mycats_tests() {
    let file = "mapFile=ranges.txt";
    assert_positions(
        "AutoPartitionByLong",
        file,
        "0-200M=0\n// x\n200M1-400M=1\n400M1-600M=2",
        "0 -> 0 | 2000000 -> 0 | 2000001 -> 1 | 4000000 -> 1 | 4000001 -> 2 | -1 -> none",
    );
    assert_positions(
        "AutoPartitionByLong",
        &format!("{file}; defaultNode=2"),
        "1k-2K=1\n0 - 1M = 0",
        "999 -> 0 | 2000 -> 1 | 2001 -> 0 | 10001 -> 2",
    );
    assert_positions(
        "PartitionByFileMap",
        &format!("{file}; type=1"),
        "BJ=1\nSH=1\nSH=2",
        "bj -> 1 | SH -> 2 | GZ -> none",
    );
    assert_positions("PartitionByFileMap", &format!("{file}; type=1; defaultNode=0"), "BJ=1", "BJ -> 1 | bj -> 0");
    let slots = "partitionCount=2,1; partitionLength=256, 512";
    assert_positions("PartitionByLong", slots, "", "12345 -> 0 | 512 -> 2");
    assert_positions("PartitionByString", slots, "", "qiushuo -> 2");
    assert_positions(
        "PartitionByString",
        "partitionCount=2; partitionLength=512; hashSlice=-4:0",
        "",
        "aaaabbb0000 -> 0 | aaaabbb2359 -> 0",
    );
    assert_positions("PartitionByMod", "count=3", "", "5 -> 2");
    assert_positions("PartitionByJumpConsistentHash", "totalBuckets=3", "", "1 -> 1 | 2 -> 2 | 4 -> 0");
    assert_positions(
        "PartitionByMurmurHash",
        "count=4; seed=1; weightMapFile=ranges.txt",
        "2=1",
        "hello, world -> 1 | 你好, 中国 -> 0",
    );
    assert_positions(
        "PartitionByMurmurHash",
        "count=2; virtualBucketTimes=1; weightMapFile=ranges.txt",
        "1=9999",
        "a -> 1 | b -> 1 | c -> 1 | d -> 1",
    );
    let dates = "dateFormat=yyyy-MM-dd; sBeginDate=2014-01-01";
    let days = format!("{dates}; sPartionDay=10");
    assert_positions(
        "PartitionByDate",
        &days,
        "",
        "2014-01-10 -> 0 | 2014-01-11 -> 1 | 2014-05-01 -> 12 | 2013-12-23 -> 0 | 2013-12-22 -> none",
    );
    assert_positions(
        "PartitionByDate",
        &format!("{days}; sEndDate=2014-01-31"),
        "",
        "2014-02-01 -> 3 | 2014-02-19 -> 0 | 2014-02-20 -> 1",
    );
    assert_positions("PartitionByDate", &format!("{days}; sNaturalDay=1"), "", "2014-05-31 -> 30");
    assert_positions("PartitionByDate", &format!("{days}; sNaturalDay=1; sEndDate=2014-01-20"), "", "2014-01-31 -> 1");
    assert_positions(
        "PartitionByMonth",
        dates,
        "",
        "2014-02-01 -> 1 | 2015-01-31 -> 12 | 2015-12-31 -> 23 | 1999-05-05 -> 0",
    );
    assert_positions("PartitionByMonth", "dateFormat=yyyy-MM-dd", "", "1960-01-31 -> 0 | 2024-12-01 -> 11");
}

#[test]
fn lists_of_names_lose_their_padding_and_may_follow_digits() {
    let nodes = r#"<dataNode name="x1$0-2, y$7" dataHost="host2" database="p$00-02, q, r$2-1"/><dataNode name="blog""#;
    let (rules, _) = import(
        "1.6",
        &[
            ("<dataNode name=\"blog\"", nodes),
            ("dataNode=\"blog\"/>", "dataNode='x12'><table name='t' dataNode='x1$0-2,y7' type='global'/></schema>"),
        ],
    );
    let blog = &rules.layout.databases["blog"];
    let places: Vec<_> =
        (0..blog.shards()).map(|shard| format!("{}/{}", blog.shard_name(shard).unwrap(), blog.schema(shard))).collect();
    assert_eq!(places, ["x12/p2", "x10/p0", "x11/p1", "y7/q"], "the default node is shard 0");
}

#[test]
fn sequences_go_on_from_a_file_or_are_shared_on_any_node() {
    let in_file = import_with("1.6", |name, text| match name {
        "sequence_conf.properties" => "ORDERS.HISIDS=\nORDERS.MINID=1\nORDERS.MAXID=9000\nORDERS.CURID=4999".into(),
        _ => text.replace("Type\">1", "Type\">0").into(),
    });
    assert_eq!(
        read(in_file.unwrap()).0.layout.databases["shop"].sequences().named["ORDERS"],
        Sequence::Own { start: 5000 }
    );
    let apart = "<dataNode name='ids' dataHost='host2' database='ids'/><dataNode name=\"blog\"";
    let (rules, _) = import(
        "1.6",
        &[("GLOBAL=dn1", "GLOBAL=ids"), ("ORDERS=dn1", "ORDERS=dn9"), ("<dataNode name=\"blog\"", apart)],
    );
    assert_eq!(
        rules.layout.databases["shop"].sequences().named["GLOBAL"],
        Sequence::Mycat { group: "host2".into(), schema: "ids".into() }
    );
    assert_eq!(rules.layout.databases["shop"].table("mycat_sequence"), Some(&TableRule::Whole(8)));
}

#[test]
fn what_is_not_carried_over_is_listed_with_its_place() {
    let (_, notes) = import("1.6", &[]);
    for words in [
        "schema.xml:4: Mycat added LIMIT 100",
        "schema.xml:7: the table `order_lines` is LEFT OUT",
        "`maxCon` of <dataHost> is not carried over (2 places)",
        "server.xml:8: the property `useOffHeapForMerge` is not carried over",
        "promotes no server",
    ] {
        assert!(notes.contains(words), "no \"{words}\" in:\n{notes}");
    }
    for (from, to, words) in [
        (
            "<property name=\"readOnly\">true</property>",
            "<privileges check=\"true\"/>",
            "the user `report` is LEFT OUT",
        ),
        (
            "function.PartitionByLong",
            "function.PartitionByRangeMod",
            "`events` is LEFT OUT: in the function `long`, the class",
        ),
        ("dn$65-128, dn$1-64", "distribute(dn$1-128)", "`logins` is LEFT OUT: the order that distribute() gives"),
        ("dn$60-71", "dn$60-65", "spread over 12 nodes, and the table has 6"),
        ("yyyy-MM-dd", "yyyyMMdd", "`visits` is LEFT OUT"),
        ("10010=1", "10010=2", "areas.txt:2 names node 2"),
        ("10010=1", "north=1", "areas.txt:2: `north=1` cannot be read"),
        (" rule=\"long\"", "", "several dataNodes and no rule"),
        (" rule=\"long\"", " subTables='e$1-2'", "it has subTables"),
        ("global\" dataNode=\"dn$1-128", "global\" dataNode=\"dn$1-126", "not on shards 126-127"),
        ("dataNode=\"blog\"", "dataNode=\"dn7\"", "`blog` is LEFT OUT: it shares the dataNode `dn7` with `shop`"),
        ("GLOBAL=dn1", "GLOBAL=dn0", "`GLOBAL` is LEFT OUT: there is no dataNode `dn0`"),
        ("host1=1", "", "does not say which writeHost is active"),
        ("host=\"only2\"", "host=\"only2\" usingDecrypt=\"1\"", "Set ONLY2_PASSWORD"),
        ("Type\">1", "Type\">2", "handler type 2 are not carried over"),
        ("<system>", "<firewall><whitehost/></firewall><system>", "the firewall is LEFT OUT"),
        (
            "<heartbeat>show",
            "<connectionInitSql>x</connectionInitSql><heartbeat>show",
            "<connectionInitSql> is not carried over",
        ),
    ] {
        let (_, notes) = import("1.6", &[(from, to)]);
        assert!(notes.contains(words), "no \"{words}\" in:\n{notes}");
    }
}

#[test]
fn an_import_that_leaves_no_schema_fails_with_the_causes() {
    let error = import_with("1.6", |_, text| text.replace("host2=0", "host2=1").into()).unwrap_err();
    assert!(error.to_string().contains("no schema can be carried over"), "{error}");
    assert!(error.faults().iter().any(|fault| fault.fault.contains("no writeHost number `1`")), "{error:#?}");
}

#[test]
fn passwords_and_shared_servers_survive() {
    let (rules, _) = import(
        "1.6",
        &[
            ("\"hunter2\"", "\" p@%41${x}&quot;é\""),
            ("10.0.2.1", "10.0.1.2"),
            ("db$0-63", "db$0-127"),
            ("host$1-2", "host1"),
        ],
    );
    assert_eq!(rules.groups["host1"].primary.password.expose(), " p@%41${x}\"é");
    assert_eq!((rules.groups.len(), rules.layout.databases["blog"].group(0)), (1, "host1"));
}

#[test]
fn files_as_windows_saves_them_read_the_same() {
    let plain = import("1.6", &[]);
    let saved = import_with("1.6", |_, text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into());
    assert_eq!(read(saved.unwrap()), plain);
    let in_gbk = |part: &'static str| {
        move |_: &str, text: String| text.split(part).map(str::as_bytes).collect::<Vec<_>>().join(&b"\xCA\xC7"[..])
    };
    assert_eq!(read(import_with("1.6", in_gbk("默认是")).unwrap()), plain);
    assert!(import_with("1.6", in_gbk("hunter2")).unwrap_err().to_string().contains("not UTF-8"));
    assert!(
        import_with("1.6", |_, text| text.replace("</schema>", "").into())
            .unwrap_err()
            .to_string()
            .contains("not valid XML")
    );
}
