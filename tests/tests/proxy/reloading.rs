//! `serve` routes only by a layout that was applied, and follows the rules file as it changes.

use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, connect, eventually};
use rustix::process::Signal;

use crate::fixture::{NARROW, assert_contains, fresh_keys, one, read_note, run, write_note};

/// What a second `serve` says of `rules` as it fails.
async fn complaint_about(cluster: &Cluster, rules: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, rules).unwrap();
    let report = cluster.rhumb(&["serve", file.path().to_str().unwrap()]).await.failed();
    // Reports are wrapped behind a margin.
    report.split_whitespace().filter(|word| *word != "│").collect::<Vec<_>>().join(" ")
}

fn with_swapped_urls(cluster: &Cluster) -> String {
    let (a, b) = (cluster.primary("a").url(), cluster.primary("b").url());
    cluster.rules_text().split(&a).map(|part| part.replace(&b, &a)).collect::<Vec<_>>().join(&b)
}

/// Writes the rules, and waits until the proxy logs `reaction` once more.
async fn edit_rules(cluster: &Cluster, rules: &str, reaction: &str) {
    let count = || cluster.proxy_log().matches(reaction).count();
    let before = count();
    cluster.write_rules(rules);
    cluster.signal_proxy(Signal::HUP);
    eventually(&format!("the proxy to log \"{reaction}\""), || async { count() > before }).await;
}

#[tokio::test]
async fn serve_does_not_start_on_rules_that_could_misroute() {
    let cluster = NARROW.get().await;
    let rules = cluster.rules_text();
    let other_placement = rules.replace(r#"a = "0-63", b = "64-127""#, r#"a = "0-62", b = "63-127""#);
    assert_contains(&complaint_about(&cluster, &other_placement).await, "run rhumb apply");
    let other_key = rules.replace(r#"key = "user_id""#, r#"key = "id""#);
    assert_contains(&complaint_about(&cluster, &other_key).await, "run rhumb apply");
    assert_contains(&complaint_about(&cluster, &with_swapped_urls(&cluster)).await, "belongs to group b, not a");
    assert_contains(&complaint_about(&cluster, &rules).await, "cannot listen on");
}

#[tokio::test]
async fn a_bad_edit_leaves_the_old_rules_in_force() {
    let cluster = NARROW.exclusive().await;
    let ([_, key], mut client, rules) = (fresh_keys(), cluster.client().await, cluster.rules_text());
    run(&mut client, &write_note(key, "found")).await;
    for edited in ["[proxy".to_owned(), with_swapped_urls(&cluster), rules.replace("notes = {", "# notes = {")] {
        edit_rules(&cluster, &edited, "the old rules stay in force").await;
        assert_eq!(one::<String>(&mut client, &read_note(key)).await, "found");
    }
    cluster.write_rules(&rules);
}

#[tokio::test]
async fn a_new_user_and_an_applied_rule_are_followed_without_a_restart() {
    let cluster = NARROW.exclusive().await;
    let (mut client, rules) = (cluster.client().await, cluster.rules_text());
    let guest_url = cluster.url().replace("app:app", "guest:secret");
    cluster.write_rules(&format!(
        "{rules}badges = {{ key = \"owner\" }}\n[users.guest]\npassword = \"secret\"\ndatabases = [\"shop\"]\n"
    ));
    cluster.rhumb(&["apply", cluster.rules_path(), "--yes"]).await.succeeded();
    eventually("the new user to be let in", || async { connect(&guest_url).await.is_ok() }).await;
    run(&mut client, "CREATE TABLE badges (owner INT PRIMARY KEY); INSERT INTO badges VALUES (70)").await;
    assert_eq!(one::<u8>(&mut cluster.shard(70).await, "SELECT owner FROM badges").await, 70);

    let mut guest = connect(&guest_url).await.unwrap();
    run(&mut guest, "DROP TABLE badges").await;
    cluster.write_rules(&rules);
    cluster.rhumb(&["apply", cluster.rules_path(), "--yes"]).await.succeeded();
    eventually("the removed user to be turned away", || async { connect(&guest_url).await.is_err() }).await;
    guest.query_drop("SELECT 1").await.unwrap_err();
}
