use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use crate::SHOP;

/// Name, shards, where it runs, and SQL.
type Step = (String, String, String, String);

const JOIN: &str = "SELECT r.name FROM users u JOIN users r ON r.user_id = u.referrer_id WHERE u.user_id IN (7, 70)";

async fn route(cluster: &Cluster, sql: &str) -> Vec<Step> {
    cluster.client().await.query(format!("EXPLAIN ROUTE {sql}")).await.unwrap()
}

#[tokio::test]
async fn explain_route_names_the_steps_and_their_shards() {
    let shop = SHOP.get().await;
    for (sql, expected) in [
        ("SELECT * FROM users WHERE user_id IN (7, 135)", &[("relay", "7")][..]),
        ("SELECT * FROM users WHERE user_id IN (7, 8, 9, 70)", &[("concatenate", "7-9, 70")]),
        ("SELECT * FROM users ORDER BY name LIMIT 3", &[("merge in order", "0-127")]),
        (JOIN, &[("gather", "7, 70"), ("gather matching", "0-127"), ("finish", "")]),
    ] {
        let steps = route(shop.cluster(), sql).await;
        let outline: Vec<_> = steps.iter().map(|(name, shards, ..)| (name.as_str(), shards.as_str())).collect();
        assert_eq!(outline, expected, "{sql}");
    }
}

#[tokio::test]
async fn explain_route_runs_nothing() {
    let shop = SHOP.get().await;
    assert_eq!(route(shop.cluster(), "DELETE FROM orders").await[0].1, "0-127");
    shop.run_cases([rhumb_tests::differential::Case::parse("SELECT COUNT(*) FROM orders")]).await.assert_all_same();
}

#[tokio::test]
async fn the_command_prints_the_same_plan() {
    let shop = SHOP.get().await;
    let cluster = shop.cluster();
    let json = cluster.rhumb(&["explain", cluster.rules_path(), JOIN, "--json"]).await.succeeded();
    let printed: Vec<serde_json::Value> = serde_json::from_str(&json).unwrap();
    let step = |step: &serde_json::Value| {
        ["step", "shards", "runs_on", "sql"].map(|key| step[key].as_str().unwrap().to_owned()).into()
    };
    let steps = route(cluster, JOIN).await;
    assert_eq!(printed.iter().map(step).collect::<Vec<Step>>(), steps);

    let text = cluster.rhumb(&["explain", cluster.rules_path(), JOIN]).await.succeeded();
    assert!(text.starts_with("gather, shards 7, 70"), "{text}");
    assert!(steps.iter().all(|(.., sql)| text.contains(sql)), "{text}");
}

#[tokio::test]
async fn the_command_fails_on_what_the_proxy_refuses() {
    let shop = SHOP.get().await;
    let cluster = shop.cluster();
    let error = cluster.rhumb(&["explain", cluster.rules_path(), "SELECT * FROM mysql.user"]).await.failed();
    assert!(error.contains("denied") && error.contains("mysql"), "{error}");
}
