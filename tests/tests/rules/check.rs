//! `check --connect`

use tokio::net::TcpListener;

use crate::{Servers, assert_mentions, execute, json};

/// Asserts that there are exactly these findings, each given by some words of its cause.
async fn assert_findings(servers: &Servers, rules: &str, expected: &[&str]) {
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

    execute(servers.replica("a"), "SET GLOBAL read_only = 0").await;
    execute(servers.replica("b"), "STOP REPLICA").await;
    let rules = servers.edited("city", "town");
    let applied = servers.apply(&rules).await;
    let checked = servers.rhumb("check", &rules, &["--connect"]).await;
    execute(servers.replica("a"), "SET GLOBAL read_only = 1").await;
    execute(servers.replica("b"), "START REPLICA").await;
    applied.succeeded();
    assert_mentions(&checked.failed(), &["of group a is not read-only", "of group b has not received"]);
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
