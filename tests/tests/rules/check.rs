//! `check --connect`

use rhumb_sandbox::Sandbox;
use rhumb_tests::Flavour;
use tokio::net::TcpListener;

use crate::{SHOP, Servers, assert_mentions, execute, json, rhumb};

/// Asserts that there are exactly these findings, each given by some words of its cause.
pub async fn assert_findings(servers: &Servers, rules: &str, expected: &[&str]) {
    let output = servers.rhumb("check", rules, &["--connect", "--json"]).await;
    let report = json(&output.stdout);
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.len(), expected.len(), "{report:#}");
    assert_eq!((output.success, &report["ok"]), (expected.is_empty(), &expected.is_empty().into()));
    for (finding, words) in findings.iter().zip(expected) {
        assert_mentions(finding["cause"].as_str().unwrap(), &[words]);
        assert_mentions(&output.stderr, &[words, finding["mend"].as_str().unwrap()]);
    }
}

#[tokio::test]
async fn passes_only_once_the_rules_are_applied() {
    let servers = Servers::blank().await;
    assert_findings(&servers, &servers.rules, &["has no layout applied"; 2]).await;
    servers.apply(&servers.rules).await.succeeded();
    assert_findings(&servers, &servers.rules, &[]).await;
    assert_findings(&servers, &servers.edited("city", "town"), &["differs from the rules"; 2]).await;
}

#[tokio::test]
async fn finds_schemas_and_tables_out_of_place() {
    let servers = Servers::in_use().await;
    servers.create_table("settings", [0]).await;
    servers.create_table("_rhumb_own", [1]).await;
    assert_findings(&servers, &servers.rules, &[]).await;

    servers.create_table("stray", [0, 2]).await;
    servers.execute("a", "DROP TABLE shop_1.users; DROP DATABASE _rhumb_scratch").await;
    servers.execute("b", "DROP DATABASE shop_3; CREATE DATABASE shop_0; CREATE TABLE shop_0.users (id INT)").await;
    let expected = [
        "lacks the schema _rhumb_scratch",
        "has no schema for shop shard 3",
        "has tables of shop shard 0, which the rules place elsewhere",
        "shop.stray has no rule, but exists on shards 0, 2",
        "shop.users is missing from shard 1",
    ];
    assert_findings(&servers, &servers.rules, &expected).await;
}

#[tokio::test]
async fn finds_unfit_replicas() {
    let servers = Servers::in_use().await;
    servers.sandbox.catch_up().await.unwrap();
    let swapped = servers.swapped(servers.replica("a"), servers.replica("b"));
    assert_findings(&servers, &swapped, &["a server of group b", "a server of group a"]).await;

    servers.replica("b").pause_replication().await.unwrap();
    let rules = servers.edited("city", "town");
    let applied = servers.apply(&rules).await;
    let checked = servers.rhumb("check", &rules, &["--connect"]).await;
    servers.replica("b").resume_replication().await.unwrap();
    applied.succeeded();
    assert_mentions(&checked.failed(), &["of group b has not received"]);
}

#[tokio::test]
async fn gives_up_on_a_silent_server_and_checks_the_others() {
    let servers = Servers::in_use().await;
    servers.execute("a", "DROP TABLE shop_1.users").await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = silent.local_addr().unwrap();
    let rules = servers.edited(&servers.primary("b").url(), &format!("mysql://rhumb@{address}"));
    assert_findings(&servers, &rules, &[&format!("{address}: no answer"), "missing from shard 1"]).await;
}

#[tokio::test]
async fn finds_replication_that_can_lose_a_commit() {
    let servers = Servers::in_use().await;
    let (prefix, replica) = match servers.sandbox.flavour() {
        Flavour::MariaDb => ("rpl_semi_sync_master", "slave"),
        Flavour::MySql => ("rpl_semi_sync_source", "replica"),
    };
    let set =
        async |name: &str, value: &str| servers.execute("b", &format!("SET GLOBAL {prefix}_{name} = {value}")).await;
    let without_replica = servers.edited(&format!("replicas = [\"{}\"]", servers.replica("b").url()), "");
    for (name, bad, good, words) in [
        ("enabled", "OFF", "ON", "semi-sync is off"),
        ("wait_point", "AFTER_COMMIT", "AFTER_SYNC", "before a replica has it"),
        ("timeout", "10000", "4294967295", "stops waiting for a replica after 10000 ms"),
        (&format!("wait_no_{replica}"), "OFF", "ON", "does not wait while no replica is connected"),
    ] {
        set(name, bad).await;
        assert_findings(&servers, &servers.rules, &[words]).await;
        assert_findings(&servers, &without_replica, &[]).await;
        set(name, good).await;
    }

    execute(servers.replica("b"), "STOP REPLICA").await;
    set("timeout", "1").await;
    servers.execute("b", "INSERT INTO shop_2.users VALUES (6)").await;
    set("timeout", "4294967295").await;
    assert_findings(&servers, &servers.rules, &["has fallen back to asynchronous replication"]).await;
    execute(servers.replica("b"), "START REPLICA").await;
    set("enabled", "OFF").await;
    set("enabled", "ON").await;
    assert_findings(&servers, &servers.rules, &[]).await;
}

#[tokio::test]
async fn finds_servers_that_were_started_without_what_commits_need() {
    let sandbox = Sandbox::builder(&["a"]).replicas(1).server_option("--performance-schema=OFF").start().await.unwrap();
    let (servers, group) = (Servers::blank().await, &sandbox.groups()[0]);
    let (primary, replica) = (group.primary.url(), group.replicas[0].url());
    let rules = format!(
        "[groups.a]\nprimary = \"{primary}\"\nreplicas = [\"{replica}\"]\n[groups.b]\nprimary = \"{}\"\n{SHOP}",
        servers.primary("b").url()
    );
    servers.apply(&rules).await.succeeded();
    let expected: &[&str] = match sandbox.flavour() {
        Flavour::MariaDb => &["semi-sync is off", "before a replica has it", "after 10000 ms"],
        Flavour::MySql => &["neither semi-sync nor group replication", "performance schema off"],
    };
    assert_findings(&servers, &rules, expected).await;
}

#[tokio::test]
async fn finds_privileges_that_several_groups_need() {
    let servers = Servers::in_use().await;
    let account = "DROP USER IF EXISTS plain; CREATE USER plain IDENTIFIED BY 'plain';
        GRANT ALL ON `\\_rhumb%`.* TO plain; GRANT ALL ON `shop\\_%`.* TO plain";
    servers.execute("b", account).await;
    let url = format!("mysql://plain:plain@127.0.0.1:{}", servers.primary("b").port());
    let rules = servers.edited(&servers.primary("b").url(), &url);
    let expected: &[&str] = match servers.sandbox.flavour() {
        Flavour::MariaDb => &["replica status", "innodb_trx", "innodb_lock_waits"],
        Flavour::MySql => &["replica status", "cannot run XA RECOVER", "innodb_trx", "data_lock_waits"],
    };
    assert_findings(&servers, &rules, expected).await;

    let lone = format!("[groups.b]\nprimary = \"{url}\"\n{}", SHOP.replace("a = \"0-1\", b = \"2-3\"", "b = \"0-3\""));
    let report = rhumb("check", &lone, &["--connect"]).await.failed();
    assert!(report.contains("differs from the rules") && !report.contains("Grant"), "{report}");

    let report = json(&servers.rhumb("check", &rules, &["--connect", "--json"]).await.stdout);
    for finding in report["findings"].as_array().unwrap() {
        let privilege = finding["mend"].as_str().unwrap().strip_prefix("Grant it ").unwrap().trim_end_matches('.');
        servers.execute("b", &format!("GRANT {privilege} TO plain")).await;
    }
    assert_findings(&servers, &rules, &[]).await;
}

#[tokio::test]
async fn finds_accounts_that_write_despite_read_only() {
    let servers = Servers::in_use().await;
    let (replica, flavour) = (servers.replica("a"), servers.sandbox.flavour());
    let on_replica = async |sql: &str| execute(replica, &format!("SET sql_log_bin = 0; {sql}")).await;
    let privileges: &[&str] = match flavour {
        Flavour::MariaDb => &["READ_ONLY ADMIN"],
        Flavour::MySql => &["SUPER", "CONNECTION_ADMIN"],
    };
    let url = format!("mysql://mighty:mighty@127.0.0.1:{}", replica.port());
    let rules = servers.edited(&replica.url(), &url);
    on_replica("CREATE USER mighty IDENTIFIED BY 'mighty'; GRANT ALL ON *.* TO mighty; CREATE ROLE strong").await;
    assert_findings(&servers, &rules, &["can write despite read_only"]).await;
    on_replica(&format!("REVOKE {} ON *.* FROM mighty", privileges.join(", "))).await;
    assert_findings(&servers, &rules, &[]).await;

    let of = if flavour == Flavour::MariaDb { "FOR" } else { "TO" };
    on_replica(&format!("GRANT strong TO mighty; SET DEFAULT ROLE strong {of} mighty")).await;
    for privilege in privileges {
        on_replica(&format!("GRANT {privilege} ON *.* TO strong")).await;
        assert_mentions(&servers.rhumb("check", &rules, &["--connect"]).await.failed(), &["Revoke", privilege]);
    }
    if flavour == Flavour::MySql {
        on_replica("SET GLOBAL super_read_only = 1").await;
        assert_findings(&servers, &rules, &[]).await;
        on_replica("SET GLOBAL super_read_only = 0").await;
    }
}

#[tokio::test]
async fn finds_members_without_a_full_binary_log() {
    for (option, words) in
        [("--skip-log-bin", "has no binary log"), ("--log-slave-updates=OFF", "does not log what it replicates")]
    {
        let sandbox = Sandbox::builder(&["a"]).replicas(1).server_option(option).start().await.unwrap();
        let (primary, replica) = (sandbox.groups()[0].primary.url(), sandbox.groups()[0].replicas[0].url());
        let shop = SHOP.replace("a = \"0-1\", b = \"2-3\"", "a = \"0-3\"");
        let rules = format!("[groups.a]\nprimary = \"{primary}\"\nreplicas = [\"{replica}\"]\n{shop}");
        let report = rhumb("check", &rules, &["--connect"]).await.failed();
        assert_eq!(report.matches(words).count(), 2, "{report}");
        assert_mentions(&report, &["_updates = ON"]);
    }
}
