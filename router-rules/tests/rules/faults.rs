//! Each mistake gives one fault, with its line and its mend, and never a password.

use miette::{Diagnostic, NarratableReportHandler};
use rhumb_rules::{Rules, RulesError};

use crate::SHOP;
const PRIMARY_B: &str = "mysql://rhumb:hunter2@10.0.0.3:3306";

fn error_of(text: &str) -> RulesError {
    let error = Rules::parse_in("rules.toml", text, &|name| (name == "EMPTY").then(String::new)).unwrap_err();
    let shown = format!("{error} {error:?} {}", report(&error));
    assert!(!shown.contains("hunter2"), "{shown}");
    error
}

fn report(error: &dyn Diagnostic) -> String {
    let mut report = String::new();
    NarratableReportHandler::new().render_report(&mut report, error).unwrap();
    report
}

/// Each case replaces one text with another, and names the line and some words of the one fault that follows.
#[track_caller]
fn assert_faults(cases: &[(&str, &str, usize, &str)]) {
    for (from, to, line, words) in cases {
        let text = SHOP.replace(from, to);
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            let error = error_of(&text);
            let shown = error.to_string();
            assert_eq!(error.faults().len(), 1, "{to}: {error:#?}");
            assert!(shown.starts_with(&format!("rules.toml:{line}: ")) && shown.contains(words), "{to}: {shown}");
        }
    }
}

#[test]
fn syntax_and_keys() {
    assert_faults(&[
        ("\"hunter2\"", "hunter2", 5, "not valid TOML"),
        ("\"hunter2\"", "\"hunter2", 5, "not valid TOML"),
        ("[groups.b]", "[groups.a]", 12, "duplicate key"),
        ("[proxy]", "format = 2\nnovelty = 1\n[proxy]", 1, "Upgrade Rhumb."),
        ("[groups.", "[group.", 8, "unknown key `group`. Did you mean `groups`?"),
        ("password =", "pasword =", 5, "Did you mean `password`?"),
        ("replicas", "replica", 10, "Did you mean `replicas`?"),
        ("broadcast", "Broadcast", 22, "Did you mean `broadcast`?"),
        ("listen", "zone", 2, "Use one of `listen`, `admin`"),
        ("schema = \"shop_{shard}\"", "", 15, "`shop` has no `schema`. Add schema ="),
    ]);
}

#[test]
fn proxy_and_users() {
    assert_faults(&[
        ("\"127.0.0.1:3307\"", "3307", 2, "such as \"127.0.0.1:3307\""),
        ("127.0.0.1:3307", PRIMARY_B, 2, "not an IP address with a port"),
        ("127.0.0.1:3307", "0.0.0.0:9307", 2, "both use port 9307"),
        ("[proxy]", "[proxy]\nthreads = 0", 2, "from 1 to 1024"),
        ("[\"shop\"]", "[\n\"shpo\"]", 7, "unknown database `shpo`. Did you mean `shop`?"),
        ("[\"shop\"]", "\"shop\"", 6, "square brackets"),
        ("[\"shop\"]", &format!("[\"{PRIMARY_B}\"]"), 6, "unknown database (hidden"),
        ("\"hunter2\"", "\"${UNSET}\"", 5, "UNSET is not set"),
        ("\"hunter2\"", "\"${EMPTY}\"", 5, "EMPTY is not set, or is empty"),
        ("\"hunter2\"", "\"${hunter2\"", 5, "not one whole"),
    ]);
}

#[test]
fn servers() {
    assert_faults(&[
        (PRIMARY_B, "rhumb:hunter2@db", 13, "does not start with mysql://"),
        (PRIMARY_B, "mysql://rhumb:hunter2", 13, "names no user"),
        (PRIMARY_B, "mysql://db@rhumb:hunter2", 13, "port"),
        (PRIMARY_B, "mysql://rhumb:hunter2@db:65536", 13, "port"),
        (PRIMARY_B, "mysql://rhumb:hunter2@::1:3306", 13, "brackets"),
        (PRIMARY_B, "mysql://rhumb:hunter2@10.0.3", 13, "no valid host"),
        (PRIMARY_B, "mysql://rhumb:hunter2@db/shop", 13, "End it at the port"),
        (PRIMARY_B, "mysql://rhumb:hunter2@db?ssl-mode=REQUIRED", 13, "End it at the port"),
        (PRIMARY_B, "mysql://rhumb:hunter2%ff@db", 13, "%25"),
        (PRIMARY_B, "mysql://rhumb:hunter2@${HOST}", 13, "outside its password"),
        (PRIMARY_B, "mysql://other@10.0.0.2", 13, "10.0.0.2:3306 is also listed on line 10"),
        ("[groups.b]", "[groups.\"c d\"]\nprimary = \"mysql://u@c\"\n[groups.b]", 12, "not allowed"),
    ]);
}

#[test]
fn shards_and_schemas() {
    let second = |name: &str, schema: &str| {
        format!("[databases.{name}]\nshards = 1\nschema = \"{schema}\"\nplacement.a = \"0\"\n[databases.shop.tables]")
    };
    let tables = "[databases.shop.tables]";
    assert_faults(&[
        ("128", "4097", 16, "from 1 to 4096"),
        ("128", "-1", 16, "from 1 to 4096"),
        ("128", "\"128\"", 16, "without quotes"),
        ("0-63", "0-65", 18, "placed twice, on `b` and on another group: shards 64-65"),
        ("0-63", "0-63, 7", 18, "shard 7 is placed twice"),
        ("0-63", "1-60", 18, "placed nowhere: shards 0, 61-63"),
        ("0-63", "63-0", 18, "Write 0-63"),
        ("0-63", "0..63", 18, "`0..63` is not a shard"),
        ("64-127", "64-128", 18, "the last is 127"),
        ("b = ", "c = ", 18, "unknown group `c`. Use one of `a`, `b`."),
        ("shop_{shard}", "shop", 17, "Put {shard} in it"),
        ("shop_{shard}", "shop`{shard}", 17, "not allowed"),
        ("shop_{shard}", "_Rhumb{shard}", 17, "reserved"),
        ("shop_{shard}", &format!("{}{{shard}}", "s".repeat(62)), 17, "too long"),
        (tables, &second("blog", "SHOP_17"), 22, "also belongs to the database `shop`"),
        (tables, &second("blog", "mysql"), 22, "reserved"),
        (tables, &second("\"blog:1\"", "blog"), 20, "':' or '@'"),
        (tables, &second("information_schema", "blog"), 20, "reserved"),
    ]);
}

#[test]
fn tables() {
    assert_faults(&[
        ("broadcast = true", "broadcast = true, key = \"id\"", 22, "both `key` and `broadcast`"),
        ("broadcast = true", "broadcast = false", 22, "neither"),
        ("broadcast = true", "broadcast = true, algorithm = \"modulo\"", 22, "Remove it"),
        ("{ key = \"user_id\" }", "\"user_id\"", 21, "{ key = \"user_id\" }"),
        ("\"user_id\"", "\"\"", 21, "empty"),
        ("\"user_id\"", "\"id\", algorithm = \"mod\"", 21, "Did you mean `modulo`?"),
        ("city", "Users", 22, "differ only in letter case"),
        ("city", "_rhumb_jobs", 22, "reserved"),
    ]);
}

#[test]
fn names_of_shards_and_schemas() {
    let named = |names: &str| format!("names = {names}\nplacement");
    assert_faults(&[
        ("{shard}", "{shard:3}", 17, "unknown placeholder. Write {shard}, {shard+1}"),
        ("{shard}", "{shard%0}", 17, "unknown placeholder"),
        ("{shard}", "{shard%32}", 17, "shards 0 and 32 are both the schema `shop_0` on group `a`"),
        ("\"shop_{shard}\"", "['a', 'b']", 17, "2 names for 128 shards"),
        ("placement", &named("'{shard+1}'"), 18, "could be taken for a number"),
        ("placement", &named("'dn{shard%2}'"), 18, "shards 0 and 2 are both named `dn0`"),
        ("placement = { a = \"0-63", &(named("'dn{shard+1}'") + " = { a = \"dn1-dm64"), 19, "Did you mean `dn64`?"),
    ]);
}

#[test]
fn algorithms_and_overrides() {
    for (options, words) in [
        ("algoritm = 'ranges', ranges.0 = '1'", "Did you mean `algorithm`?"),
        ("ranges.0 = '1'", "no option of the algorithm modulo. Remove it, or write algorithm = \"ranges\""),
        ("algorithm = 'ranges'", "has no `ranges`"),
        ("algorithm = 'ranges', rangse.0 = '1'", "Did you mean `ranges`?"),
        ("algorithm = 'ranges', ranges = {}", "lists nothing"),
        ("algorithm = 'ranges', ranges = { 0 = '0-10', 1 = '10-max' }", "10-max on shard 1 overlaps 0-10 on shard 0"),
        ("algorithm = 'ranges', ranges.0 = '9-1'", "runs backwards"),
        ("algorithm = 'ranges', ranges.0 = '0-5M'", "`0-5M` is not a range"),
        ("algorithm = 'ranges', ranges.128 = '1'", "the last is 127"),
        (
            "algorithm = 'list', values = { 0 = ['a'], 1 = ['A '] }",
            "`a` is listed for shards 0 and 1. Keep one; letter case",
        ),
        ("algorithm = 'list', values.0 = []", "lists nothing"),
        ("algorithm = 'date', start = 2024-01-15, every = 'month'", "Write 2024-01-01"),
        ("algorithm = 'date', start = '01/02/2024', every = 'day'", "is not a date such as 2024-01-31"),
        ("algorithm = 'date', start = 2024-01-01T08:00:00, every = 'day'", "is not a date"),
        ("algorithm = 'date', start = 2024-01-01, every = '0 days'", "not a period"),
        ("algorithm = 'mycat_long'", "has no `xor_halves`"),
        ("algorithm = 'mycat_string', shards = '0-2'", "not shared out among the rule's 3 shards"),
        ("algorithm = 'mycat_murmur', points = 1_000_000", "the ring has over"),
        ("shards = ''", "lists nothing"),
        ("overrides = { 1 = [7], 2 = [7] }", "`7` is listed for shards 1 and 2"),
        ("overrides.1 = ['acme']", "`acme` is not an integer"),
        ("overrides.1 = [1.5]", "cannot be a decimal number"),
        ("overrides.1 = 7", "square brackets"),
        ("overrides.dn1 = [7]", "`dn1` is not a shard"),
        ("rule = 'big'", "unknown rule `big`"),
        ("shard = 3", "both `key` and `shard`"),
        ("sequence = 'ids'", "unknown sequence `IDS`"),
    ] {
        assert_faults(&[("\"user_id\"", &format!("'user_id', {options}"), 21, words)]);
    }
}

#[test]
fn named_rules_and_sequences() {
    let before_tables = |line: &str| format!("{line}\n[databases.shop.tables]\nlogs = {{ key = 'k', rule = 'big' }}");
    let tables = "[databases.shop.tables]";
    assert_faults(&[
        (tables, &before_tables("rules.big.algorithm = 'hsah'"), 20, "Did you mean `hash`?"),
        (tables, &before_tables("rules.bgi = {}"), 22, "Did you mean `bgi`?"),
        (
            tables,
            &before_tables("rules.big = {}").replace("rule =", "shards = '1', rule ="),
            22,
            "Move it into the rule `big`",
        ),
        (tables, &format!("sequences.A = {{ mycat = 'dn1' }}\n{tables}"), 20, "`dn1` is not a shard"),
        (tables, &format!("sequences.A = {{ mycat = 0, start = 1 }}\n{tables}"), 20, "has a `start`"),
        (tables, &format!("sequences = {{ A = {{}}, a = {{}} }}\n{tables}"), 20, "another letter case"),
    ]);
}

#[test]
fn each_faulty_range_and_override_has_its_own_line() {
    let rule = "[databases.shop.rules.r]\nalgorithm = 'ranges'\nranges.0 = '0-99'\nranges.1 = '5-9'\nranges.2 = '99-120'\n\
                overrides.3 = [\n1,\n'x',\n]\noverrides.200 = [2]";
    let error = error_of(&format!("{SHOP}{rule}"));
    assert_eq!(
        error.faults().iter().filter_map(|fault| fault.line).collect::<Vec<_>>(),
        [26, 27, 30, 32],
        "{error:#?}"
    );
}

#[test]
fn all_faults_are_reported_in_line_order() {
    let error = error_of(&SHOP.replace("0-63", "0-62").replace("key =", "kye =").replace("[\"shop\"]", "[\"x\"]"));
    assert_eq!(error.faults().iter().map(|fault| fault.line).collect::<Vec<_>>(), [Some(6), Some(18), Some(21)]);
    assert!(error.to_string().ends_with("(The first of 3 faults.)"), "{error}");
    assert!(error.faults().iter().all(|fault| report(&error).contains(&fault.to_string())));
}

#[test]
fn an_empty_or_missing_file_is_refused() {
    assert!(error_of("").to_string().starts_with("rules.toml:1: the file has no `groups`"));
    let missing = Rules::load("no/such.toml".as_ref()).unwrap_err();
    assert!(missing.to_string().starts_with("no/such.toml: cannot read the file"), "{missing}");
}

#[test]
fn logins_and_tls() {
    const PASSWORD: &str = "password = \"hunter2\"";
    let hash = format!("\"*{}\"", "0A".repeat(20));
    let with = |line: &str| format!("{PASSWORD}\n{line}");
    assert_faults(&[
        ("password =", "password_hash =", 5, "rhumb hash-password"),
        ("\"hunter2\"", &hash, 5, "Call the key password_hash"),
        (PASSWORD, &with(&format!("password_hash = {hash}")), 6, "Keep one"),
        (PASSWORD, &with("read_only = true\nddl = true"), 7, "Keep one"),
        (PASSWORD, &with("hosts = []"), 6, "lists nothing"),
        (PASSWORD, &with("hosts = ['10.0.%']"), 6, "not an IP address or network"),
        (PASSWORD, &with("max_connections = 0"), 6, "out of range"),
        (PASSWORD, &with("require_tls = true"), 6, "Add tls_cert and tls_key"),
        ("[proxy]", "[proxy]\ntls_cert = 'a.pem'", 1, "has no `tls_key`"),
        ("[proxy]", "[proxy]\ntls_cert = 'a.pem'\ntls_key = '-----BEGIN hunter2'", 3, "not a path"),
        ("[groups.b]", "[groups.b]\ntls_name = 'db'", 12, "has no `tls_ca`"),
    ]);
}
