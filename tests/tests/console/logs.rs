//! The log of statements.

use mysql_async::prelude::Queryable;
use rhumb_tests::eventually;
use serde_json::json;

use crate::fixture::{assert_contains, error_of, run};
use crate::site::{logged, site};

#[tokio::test]
async fn a_sample_keeps_every_error_and_no_value() {
    let cluster = site("log_one_in = 10\nlog_slow_ms = 150\n").await;
    let (start, mut client) = (cluster.proxy_log().len(), cluster.client().await);
    for _ in 0..50 {
        error_of(&mut client, "INSERT INTO users VALUES (33, 'hunter2', 7654321) /* hunter2 */").await;
        run(&mut client, &"DO 'hunter2';".repeat(10)).await;
    }
    for sql in ["SET PASSWORD = 'hunter2'", "SELEC \"hunter2\"", "SELECT 'hunter2", "DO 'it's hunter2 isn't'"] {
        error_of(&mut client, sql).await;
    }
    client.prep("SELECT 'hunter2' FROM absent").await.unwrap_err();
    run(&mut client, "SELECT SLEEP(0.2), 'hunter2' FROM users WHERE id = 9").await;
    let slow = || logged(&cluster, start, "slow statement").into_iter().find(|line| line["shards"] == "9");
    eventually("the slow statement's line", || async { slow().is_some() }).await;

    let (slow, failed) = (slow().unwrap(), logged(&cluster, start, "failed statement"));
    assert!(
        slow["ms"].as_f64() >= Some(200.0) && slow["sql"] == "SELECT SLEEP(?), ? FROM users WHERE id = ?",
        "{slow}"
    );
    assert_eq!(failed.len(), 55);
    let fields = ["error", "kind", "user", "database", "shards", "sql"].map(|name| failed[0][name].clone());
    assert_eq!(json!(fields), json!([1062, "constraint", "app", "shop", "1", "INSERT INTO users VALUES (?, ...)"]));
    assert!((10..120).contains(&logged(&cluster, start, "sampled statement").len()));
    let log = cluster.proxy_log();
    assert!(!log.contains("hunter2") && !log.contains("7654321") && !log.contains("'33'"), "{log}");
}

#[tokio::test]
async fn a_name_cannot_begin_a_line_of_text() {
    let cluster = site("log_format = \"text\"\n").await;
    let start = cluster.proxy_log().len();
    error_of(&mut cluster.client().await, "SELECT `a\nforged \u{1b}[2J` FROM users WHERE id = 1").await;
    eventually("the line", || async { cluster.proxy_log()[start..].contains("FROM users") }).await;
    let log = &cluster.proxy_log()[start..];
    assert_contains(log, "INFO failed statement ms=");
    assert!(!log.contains("\nforged") && !log.contains('\u{1b}'), "{log}");
}
