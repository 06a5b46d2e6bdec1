//! A bad, empty or half-written file leaves the old rules in force, and the log says why.

use std::fs;

use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, connect};
use rustix::process::Signal;

use crate::{IN_FORCE, reaction_to};

const KEPT: &str = "the old rules stay in force";
const GUEST: &str = "[users.guest]\npassword = \"guest\"\ndatabases = [\"shop\"]\nmax_shards = 12\n";

/// With the layout first, so that many of its starts are valid and have the applied layout.
async fn start() -> (Cluster, String) {
    let builder = Cluster::builder(r#"notes = { key = "id" }"#).shards(2).one_group().replicas();
    let (cluster, mut sections) = (builder.without_proxy().start().await, Vec::new());
    let text = format!("\n{}", cluster.rules_text());
    for name in ["proxy", "databases", "groups", "users"] {
        sections.extend(
            text.split("\n[").filter(|section| section.starts_with(name)).map(|section| format!("[{section}\n")),
        );
    }
    let rules = sections.concat() + GUEST;
    cluster.write_rules(&rules);
    cluster.start_proxy().await;
    (cluster, rules)
}

fn guest_url(cluster: &Cluster) -> String {
    cluster.url().replace("app:app", "guest:guest")
}

#[tokio::test]
async fn a_file_that_is_cut_short_is_not_taken() {
    let (cluster, rules) = start().await;
    let mut guest = connect(&guest_url(&cluster)).await.unwrap();
    let (path, at) = (cluster.rules_path(), |text: &str| rules.find(text).unwrap());
    let write = async |bytes: &[u8], hangs_up: bool| {
        fs::write(path, bytes).unwrap();
        if hangs_up {
            cluster.signal_proxy(Signal::HUP);
        }
    };
    let explained = [
        (0, "groups"),
        (at("replicas ="), "has no users left"),
        (at("replicas =") + 20, "not valid TOML"),
        (at("[users.app]"), "has no users left"),
        (rules.len() - "2\n".len(), "is cut short in line"),
    ];
    let everywhere = (1..at("[users.app]")).step_by(17).map(|cut| (cut, ""));
    for (cut, why) in explained.into_iter().chain(everywhere) {
        let line = reaction_to(&cluster, write(&rules.as_bytes()[..cut], true), KEPT).await;
        assert!(line.contains(why), "cut at {cut}: {line}");
        guest.ping().await.unwrap();
    }
    let line = reaction_to(&cluster, write(b"\xff\xfe[\0", true), "cannot read the file").await;
    assert!(line.contains(KEPT), "{line}");
    fs::remove_file(path).unwrap();
    reaction_to(&cluster, async { cluster.signal_proxy(Signal::HUP) }, "No such file").await;
    guest.query_drop("SELECT 1").await.unwrap();
    assert!(!cluster.proxy_log().contains(IN_FORCE));
}

#[tokio::test]
async fn a_file_that_only_lost_its_last_lines_needs_a_signal_or_a_rename() {
    let (cluster, rules) = start().await;
    let (path, url) = (cluster.rules_path(), guest_url(&cluster));
    for lost in ["max_shards = 12\n", GUEST] {
        let start = rules.strip_suffix(lost).unwrap();
        let why = format!("lost its end from line {}", start.lines().count() + 1);
        let line = reaction_to(&cluster, async { fs::write(path, start).unwrap() }, &why).await;
        assert!(line.contains(KEPT) && line.contains("send SIGHUP"), "{line}");
        connect(&url).await.unwrap();
    }
    reaction_to(&cluster, async { cluster.signal_proxy(Signal::HUP) }, IN_FORCE).await;
    connect(&url).await.unwrap_err();

    // Adding a section and taking it out again is no cut.
    for text in [&rules, rules.strip_suffix(GUEST).unwrap(), &rules] {
        reaction_to(&cluster, async { fs::write(path, text).unwrap() }, IN_FORCE).await;
    }
    reaction_to(&cluster, async { cluster.write_rules(rules.strip_suffix("max_shards = 12\n").unwrap()) }, IN_FORCE)
        .await;
}
