//! The console in a real browser. The steps are in `tests/browser/console.js`.

use std::process::Command;
use std::time::Duration;

use rhumb_tests::Output;

use crate::fixture::{error_of, run};
use crate::jobs::start_scheduler;
use crate::site::{logged, site};

#[tokio::test]
#[ignore = "needs Chromium and Node.js: scripts/test --all"]
async fn an_admin_finds_a_hot_shard_explains_a_statement_and_retries_a_job() {
    let cluster = site("").await;
    let (start, mut client) = (cluster.proxy_log().len(), cluster.client().await);
    let _scheduler = start_scheduler(&cluster, "").await;
    error_of(&mut client, "SELECT `<img src=x onerror=alert(1)>` FROM users").await;
    run(&mut client, "SELECT name FROM users ORDER BY id LIMIT 3").await;
    let traffic = async {
        loop {
            run(&mut client, &"SELECT name FROM users WHERE id = 37;".repeat(20)).await;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let mut node = Command::new("node");
    node.arg("browser/console.js").env("RHUMB_RULES", cluster.rules_text());
    node.env("RHUMB_CONSOLE", format!("http://127.0.0.1:{}/", cluster.admin_port()));
    let report = tokio::select! {
        output = Output::of(&mut node) => output.succeeded(),
        () = traffic => unreachable!(),
    };
    let audit = logged(&cluster, start, "admin action");
    let actions: Vec<_> = audit.iter().map(|line| line["action"].as_str().unwrap()).collect();
    assert_eq!(
        actions,
        ["log in", "drain", "restore", "trigger job", "retry run", "pause job", "log in", "log out"],
        "{report}"
    );
}
