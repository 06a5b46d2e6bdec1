//! Valid rules files, and the stored layout.

use std::time::Duration;

use rhumb_rules::{Layout, Password, Proxy, Rules, Secret, ServerUrl, TableRule};

use crate::SHOP;

/// A layout as release 0.1 stores it. Every later release must still read this text.
const STORED_SHOP: &str = concat!(
    r#"{"databases":{"shop":{"shards":128,"schema":"shop_{shard}","placement":{"a":"0-63","b":"64-127"},"#,
    r#""tables":{"city":"broadcast","users":{"sharded":{"key":"user_id","algorithm":"modulo"}}}}}}"#
);

fn parse(text: &str) -> Rules {
    let environment = |name: &str| match name {
        "PASSWORD" => Some("p%40@:/".to_owned()),
        "URL" => Some("mysql://env:s%40@db.example:1\n".to_owned()),
        _ => None,
    };
    Rules::parse_in("rules.toml", text, &environment).unwrap()
}

fn edited(from: &str, to: &str) -> Rules {
    assert!(SHOP.contains(from), "{from}");
    parse(&SHOP.replace(from, to))
}

#[test]
fn reads_every_section() {
    let rules = parse(SHOP);
    assert_eq!(rules.proxy, Proxy::default());
    assert_eq!(rules.users["app"].password, Password::Plain(Secret::new("hunter2")));
    assert_eq!(rules.users["app"].databases, ["shop"]);
    assert_eq!(rules.groups["a"].replicas[0].to_string(), "10.0.0.2:3306");

    let shop = &rules.layout.databases["shop"];
    assert_eq!((shop.shards(), shop.schema(127), shop.group(63), shop.group(64)), (128, "shop_127", "a", "b"));
    assert_eq!((shop.schema(128), shop.group(128)), ("", ""));
    assert_eq!(shop.table("USERS").unwrap().to_string(), "sharded by user_id (modulo)");
    assert_eq!(shop.table("city"), Some(&TableRule::Broadcast));
    assert_eq!(shop.table("settings"), None);
    assert!(!format!("{rules:?}").contains("hunter2"));
}

#[test]
fn reads_limits() {
    let limits = "threads = 2\npool_size = 0x10\npool_wait_ms = 1_500\ngather_budget_mb = 3";
    let proxy = edited("[proxy]", &format!("[proxy]\n{limits}")).proxy;
    assert_eq!(proxy.threads.map(usize::from), Some(2));
    assert_eq!((proxy.pool_size, proxy.pool_wait, proxy.gather_budget), (16, Duration::from_millis(1500), 3 << 20));
    assert_eq!(edited("[users.app]", "[users.app]\nmax_shards = 1").users["app"].max_shards, Some(1));
}

#[test]
fn other_spellings_read_the_same() {
    let rules = parse(SHOP);
    assert_eq!(parse(&format!("\u{feff}{}", SHOP.replace('\n', "\r\n"))), rules);
    for (from, to) in [
        ("[proxy]", "format = 1\n[proxy]"),
        ("127.0.0.1:3307", "localhost:3307"),
        ("\"0-63\"", "\" 32 - 63 , 1-31,0, \""),
        ("10.0.0.1:3306", "10.0.0.1/"),
        ("\"user_id\"", "\"user_id\", algorithm = \"modulo\", broadcast = false"),
        ("city = { broadcast = true }", "[databases.shop.tables.city]\nbroadcast = true"),
    ] {
        assert_eq!(edited(from, to), rules, "{to}");
    }
}

#[test]
fn reads_urls() {
    for (url, address, user, password) in [
        ("mysql://r%40:p%3A%2f@DB.Example:3310", "db.example:3310", "r@", "p:/"),
        ("mysql://r:1/#?@:%z@db_1", "db_1:3306", "r", "1/#?@:%z"),
        ("mysql://r@[::1]", "[::1]:3306", "r", ""),
        ("mysql://r:p@[2001:DB8:0::1]:7", "[2001:db8::1]:7", "r", "p"),
        ("mysql://r:${PASSWORD}@db:1", "db:1", "r", "p%40@:/"),
        ("${URL}", "db.example:1", "env", "s@"),
    ] {
        let read: ServerUrl = edited("mysql://rhumb:hunter2@10.0.0.3:3306", url).groups["b"].primary.clone();
        assert_eq!((read.to_string().as_str(), read.user.as_str(), read.password.expose()), (address, user, password));
        assert!(!read.host.contains('['));
    }
    assert_eq!(edited("\"hunter2\"", "\"${PASSWORD}\"").users["app"].password, Password::Plain(Secret::new("p%40@:/")));
}

#[test]
fn one_shard_needs_no_placeholder() {
    let rules = parse(&format!("{SHOP}[databases.blog]\nshards = 1\nschema = \"blog\"\nplacement.b = \"0\""));
    assert_eq!(rules.layout.databases["blog"].schema(0), "blog");
}

#[test]
fn the_stored_layout_keeps_its_format() {
    let layout = parse(SHOP).layout;
    assert_eq!(serde_json::to_string(&layout).unwrap(), STORED_SHOP);
    assert_eq!(serde_json::from_str::<Layout>(STORED_SHOP).unwrap(), layout);
}

#[test]
fn a_stored_layout_that_is_newer_or_damaged_is_refused() {
    for (from, to) in [
        (r#"{"databases""#, r#"{"sequences":{},"databases""#),
        (r#""shards""#, r#""first_shard":1,"shards""#),
        (r#""key""#, r#""overrides":{},"key""#),
        (r#""modulo""#, r#"{"ranges":[]}"#),
        (r#""broadcast""#, r#""pinned""#),
        ("128", "4294967295"),
        ("64-127", "65-127"),
        ("64-127", "63-127"),
        ("shop_{shard}", "a`{shard}"),
    ] {
        assert!(serde_json::from_str::<Layout>(&STORED_SHOP.replace(from, to)).is_err(), "{to}");
    }
}

/// All that release 0.1 accepts of a stored database.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct FirstRelease {
    shards: u32,
    schema: String,
    #[serde(rename = "placement")]
    _placement: serde_json::Value,
    tables: std::collections::BTreeMap<String, serde_json::Value>,
}

#[test]
fn only_a_layout_that_uses_nothing_new_is_stored_as_the_first_release_reads_it() {
    let opens = |rules: Rules| {
        let plain = serde_json::json!({ "sharded": { "key": "user_id", "algorithm": "modulo" } });
        serde_json::from_value::<FirstRelease>(serde_json::to_value(&rules.layout.databases["shop"]).unwrap())
            .is_ok_and(|old| {
                old.shards == 128
                    && !old.schema.replace("{shard}", "").contains('{')
                    && old.tables.values().all(|rule| *rule == plain || rule == "broadcast")
            })
    };
    assert!(opens(edited("\"user_id\"", "'user_id', shards = '0-127', overrides = {}, unique_per_shard = ['k']")));
    for (from, to) in [
        ("\"user_id\"", "'user_id', overrides.1 = [2]"),
        ("\"user_id\"", "'user_id', shards = '0-63'"),
        ("\"user_id\"", "'user_id', algorithm = 'hash'"),
        ("broadcast = true", "shard = 0"),
        ("{shard}", "{shard+1}"),
        ("placement", "names = 'dn{shard}'\nplacement"),
    ] {
        assert!(!opens(edited(from, to)), "{to}");
    }
}

#[test]
fn a_stored_rule_keeps_its_format_and_refuses_what_it_does_not_know() {
    const STORED: &str = concat!(
        r#"{"databases":{"shop":{"shards":2,"schema":"s{shard}","names":["x","y"],"placement":{"a":"0-1"},"#,
        r#""rules":{"r":{"algorithm":"date","every":"day","overrides":{"y":["2020-01-01"]},"start":"2024-01-01"}},"#,
        r#""tables":{"t":{"ruled":{"key":"k","rule":"r"}},"u":{"shard":1}}}}}"#
    );
    let text = "names = ['x', 'y']\ntables = { t = { key = 'k', rule = 'r' }, u.shard = 'y' }
        rules.r = { algorithm = 'date', start = 2024-01-01, every = 'day', overrides.y = [2020-01-01] }";
    assert_eq!(serde_json::from_str::<Layout>(STORED).unwrap(), crate::shop(2, text).layout);
    for (from, to) in [
        (r#""every""#, r#""zone":1,"every""#),
        ("date", "week"),
        (r#""rule":"r""#, r#""rule":"q""#),
        (r#""shard":1"#, r#""shard":2"#),
    ] {
        assert!(serde_json::from_str::<Layout>(&STORED.replace(from, to)).is_err(), "{to}");
    }
}

#[test]
fn paths_start_from_the_files_folder_and_hosts_match_in_either_notation() {
    let text = SHOP.replace("[groups.a]", "hosts = [' 10.1.2.3/16', '::1']\n[groups.a]\ntls_ca = 'ca.pem'");
    let rules = Rules::parse("/etc/rhumb/rules.toml", &text).unwrap();
    assert_eq!(rules.groups["a"].replicas[0].tls.as_ref().unwrap().authorities.to_str(), Some("/etc/rhumb/ca.pem"));
    let addresses = ["10.1.9.9", "::ffff:10.1.0.1", "::1", "10.2.0.1", "127.0.0.1"];
    let allowed = addresses.map(|address| rules.users["app"].hosts.allow(address.parse().unwrap()));
    assert_eq!(allowed, [true, true, true, false, false]);
}
