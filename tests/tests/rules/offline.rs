//! `check` and `locate`, which need no server.

use std::process::Stdio;

use rhumb_tests::{Output, Program};
use serde_json::json;

use crate::{SHOP, assert_mentions, json, rhumb, rules_file};

fn rules() -> String {
    format!("groups.a.primary = \"mysql://u:hunter2@127.0.0.1:1\"\ngroups.b.primary = \"mysql://u@127.0.0.1:2\"{SHOP}")
}

#[tokio::test]
async fn check_sums_up_a_valid_file() {
    let summary = rhumb("check", &rules(), &[]).await.succeeded();
    assert_mentions(&summary, &["is valid.", "shop: shards 0-1 on a; shards 2-3 on b", "users: sharded by user_id"]);
}

#[tokio::test]
async fn check_lists_every_fault_without_passwords() {
    let faulty = rules().replace("a.primary", "a.primry").replace("2-3", "3");
    let output = rhumb("check", &faulty, &["--json"]).await;
    assert!(!format!("{output:?}").contains("hunter2"));
    let report = json(&output.stdout);
    assert_eq!((&report["ok"], &report["faults"][1]["line"]), (&json!(false), &json!(6)));
    assert_mentions(&output.failed(), &[".toml:1: unknown key `primry`. Did you mean `primary`?", ".toml:6: placed"]);
}

#[tokio::test]
async fn secrets_come_from_the_environment() {
    let file = rules_file(&rules().replace("hunter2", "${RHUMB_TEST_PASSWORD}"));
    let mut check = Program::under_test().command(["check".as_ref(), file.path()]);
    assert_mentions(&Output::of(&mut check).await.failed(), &["RHUMB_TEST_PASSWORD is not set"]);
    Output::of(check.env("RHUMB_TEST_PASSWORD", "hunter2")).await.succeeded();
}

#[tokio::test]
async fn locate_names_shard_schema_and_server() {
    let locate = async |arguments: &[&str]| rhumb("locate", &rules(), arguments).await.succeeded();
    assert_eq!(locate(&["users", "6"]).await, "shard 2: schema shop_2 on group b (127.0.0.1:2)\n");
    assert_eq!(json(&locate(&["shop.Users", "-5", "--json"]).await)["schema"], "shop_1");
    assert_eq!(json(&locate(&["users", "18446744073709551615", "--json"]).await)["shard"], 3);
    assert_mentions(&locate(&["city", "Paris"]).await, &["broadcast to every shard"]);
    assert_mentions(&locate(&["shop.settings", "7"]).await, &["has no rule", "shard 0"]);
}

#[tokio::test]
async fn locate_does_not_guess() {
    let rules = rules() + &SHOP.replace("shop", "blog");
    for (table, key, words) in [
        ("user", "1", "Did you mean `users`?"),
        ("users", "1", "Write blog.users or shop.users"),
        ("shpo.users", "1", "unknown database `shpo`"),
        ("shop.users", "1.5", "`1.5` is not an integer"),
    ] {
        assert_mentions(&rhumb("locate", &rules, &[table, key]).await.failed(), &[words]);
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let file = rules_file(&rules());
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut check = Program::under_test().command(["check".as_ref(), file.path()]);
    let output = check.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
