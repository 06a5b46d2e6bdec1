//! The metrics, the dashboard and the alert rules, as Prometheus reads them.

use std::collections::BTreeSet;
use std::process::Command;

use rhumb_tests::{Output, eventually};
use serde_json::{Value, json};

use crate::jobs::start_scheduler;
use crate::site::{Metrics, site};
use crate::web::Web;

const DASHBOARD: &str = include_str!("../../../monitoring/dashboard.json");
const ALERTS: &str = include_str!("../../../monitoring/alerts.yml");
const MANUAL: &str = include_str!("../../../docs/monitoring.md");

fn metrics_named_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with("rhumb_")).collect()
}

#[tokio::test]
async fn every_metric_that_is_named_exists_and_is_in_the_manual() {
    let cluster = site("").await;
    let jobs = "[jobs.broken]\nevery = '1s'\ncommand = 'false'\nretries = 0\n\
        [jobs.touch]\nevery = '1s'\nscan = { table = 'users', where = 'id = 1' }\neach = 'UPDATE users SET n = 1 WHERE id = :id'\n";
    let scheduler = start_scheduler(&cluster, jobs).await;
    let of_workers = || Web::at(scheduler.metrics.number()).get("/metrics").body;
    let have_run = || async {
        let page = of_workers();
        [r#"failed_total{job_name="broken"}"#, r#"rows_total{job_name="touch"}"#, "_bucket{"]
            .iter()
            .all(|part| page.contains(part))
    };
    eventually("the worker to have run its jobs", have_run).await;
    let own = Metrics::of(&cluster).await.0;
    let pages = own.clone() + &of_workers();
    let served = metrics_named_in(&pages);
    for text in [DASHBOARD, ALERTS, MANUAL] {
        let missing: Vec<_> = metrics_named_in(text).into_iter().filter(|name| !served.contains(name)).collect();
        assert!(missing.is_empty(), "{missing:?}");
    }
    for name in own.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(MANUAL.contains(name), "the manual lacks {name}");
    }
}

#[tokio::test]
#[ignore = "needs promtool: scripts/test --all"]
async fn promtool_accepts_the_metrics_the_rules_and_the_dashboards_queries() {
    let cluster = site("").await;
    let (metrics, queries) =
        (cluster.sandbox().folder().join("metrics"), cluster.sandbox().folder().join("queries.yml"));
    std::fs::write(&metrics, Metrics::of(&cluster).await.0).unwrap();
    let dashboard: Value = serde_json::from_str(&DASHBOARD.replace("$__rate_interval", "1m")).unwrap();
    let targets =
        dashboard["panels"].as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array()).flatten();
    let rules: Vec<_> =
        targets.enumerate().map(|(n, target)| json!({ "record": format!("q{n}"), "expr": target["expr"] })).collect();
    assert!(rules.len() > 10);
    std::fs::write(&queries, json!({ "groups": [{ "name": "dashboard", "rules": rules }] }).to_string()).unwrap();
    let script = r#"promtool check metrics < "$0" && promtool check rules ../monitoring/alerts.yml "$1" &&
        promtool test rules tests/console/alerts.yml"#;
    Output::of(Command::new("sh").args(["-c", script]).args([metrics, queries])).await.succeeded();
}
