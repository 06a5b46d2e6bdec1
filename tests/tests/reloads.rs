//! Edits of the rules file under load, and files that are not whole.

#[path = "reloads/cuts.rs"]
mod cuts;
#[path = "reloads/load.rs"]
mod load;

use rhumb_tests::{Cluster, eventually};

const IN_FORCE: &str = "the edited rules are in force";

/// Makes an edit, and returns the first line with `reaction` that the proxy logs after it.
async fn reaction_to(cluster: &Cluster, edit: impl Future<Output = ()>, reaction: &str) -> String {
    let before = cluster.proxy_log().len();
    edit.await;
    let line = || cluster.proxy_log()[before..].lines().find(|line| line.contains(reaction)).map(String::from);
    eventually(&format!("the proxy to log \"{reaction}\""), || async { line().is_some() }).await;
    line().unwrap()
}
