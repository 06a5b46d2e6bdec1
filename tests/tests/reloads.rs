//! Edits of the rules file under load, and files that are not whole.

#[path = "reloads/cuts.rs"]
mod cuts;
#[path = "reloads/load.rs"]
mod load;

use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, eventually};
use rustix::process::Signal;

const IN_FORCE: &str = "the edited rules are in force";

/// Makes an edit, and returns the first line with `reaction` that the proxy logs after it.
async fn reaction_to(cluster: &Cluster, edit: impl Future<Output = ()>, reaction: &str) -> String {
    let before = cluster.proxy_log().len();
    edit.await;
    let line = || cluster.proxy_log()[before..].lines().find(|line| line.contains(reaction)).map(String::from);
    eventually(&format!("the proxy to log \"{reaction}\""), || async { line().is_some() }).await;
    line().unwrap()
}

#[tokio::test]
async fn a_table_is_created_by_the_rule_that_was_applied_a_moment_before() {
    let cluster = Cluster::builder("").one_group().shards(2).start().await;
    let mut client = cluster.client().await;
    cluster.write_rules(&(cluster.rules_text() + "\nfresh = { key = 'id', tables = 2, name = 'fresh_{table}' }\n"));
    // A frozen proxy wakes to the statement before it has read the layout again.
    cluster.signal_proxy(Signal::STOP);
    cluster.rhumb(&["apply", cluster.rules_path(), "--yes"]).await.succeeded();
    let creation = client.query_drop("CREATE TABLE fresh (id INT PRIMARY KEY)");
    let (created, ()) = tokio::join!(biased; creation, async { cluster.signal_proxy(Signal::CONT) });
    created.unwrap();
    client.query_drop("INSERT INTO fresh VALUES (0), (1), (2), (3)").await.unwrap();
    let keys = "SELECT constraint_name FROM information_schema.table_constraints
        WHERE table_schema = DATABASE() AND table_name = 'fresh'";
    assert_eq!(client.query::<String, _>(keys).await.unwrap(), ["PRIMARY"]);
}
