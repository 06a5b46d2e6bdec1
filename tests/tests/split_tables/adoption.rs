//! Tables that Compass has filled: 4 schemas of 8 tables, each counted from 1.

use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use crate::run;

const PLANS: &str = r#"plan = { key = "user_id", tables = 8, name = "plan_{shard+1:02}{table+1:02}" }"#;

async fn assert_refused(cluster: &Cluster, rules: &str, words: &str) {
    cluster.write_rules(rules);
    let refusal = cluster.rhumb(&["apply", cluster.rules_path(), "--yes"]).await.failed();
    assert!(refusal.contains(words), "{refusal}");
}

#[tokio::test]
async fn tables_are_adopted_in_place_and_no_edit_loses_them() {
    let cluster = Cluster::builder(PLANS).shards(4).without_apply().without_proxy().start().await;
    for (primary, shards) in cluster.primaries() {
        let mut conn = primary.connect().await.unwrap();
        for (shard, table) in shards.flat_map(|shard| (0..8).map(move |table| (shard, table))) {
            let (name, key) = (format!("shop_{shard}.plan_{:02}{:02}", shard + 1, table + 1), table * 4 + shard);
            run(&mut conn, &format!("CREATE DATABASE IF NOT EXISTS shop_{shard}")).await;
            run(&mut conn, &format!("CREATE TABLE {name} (id INT AUTO_INCREMENT PRIMARY KEY, user_id BIGINT)")).await;
            run(&mut conn, &format!("INSERT INTO {name} VALUES ({}, {key})", 100 + key)).await;
        }
    }
    let (rules, path) = (cluster.rules_text(), cluster.rules_path());
    assert_refused(&cluster, &rules.replace("tables = 8", "tables = 4"), "also has plan_0105, beyond its 4").await;
    assert_refused(&cluster, &rules.replace("tables = 8", "tables = 9"), "has plan_0101, but not plan_0109").await;
    assert_refused(&cluster, &rules.replace("table+1", "table"), "has plan_0101, but not plan_0100").await;
    cluster.write_rules(&rules);
    cluster.rhumb(&["apply", path, "--yes"]).await.succeeded();
    let checked = cluster.rhumb(&["check", path, "--connect"]).await.succeeded();
    assert!(checked.contains("all 32 sharded rows were checked"), "{checked}");
    for (key, table) in [("0", "plan_0101"), ("5", "plan_0202"), ("31", "plan_0408"), ("32", "plan_0101")] {
        let located = cluster.rhumb(&["locate", path, "plan", key]).await.succeeded();
        assert!(located.contains(&format!("table {table} in schema")), "{located}");
    }

    for (edited, words) in [
        (rules.replace("tables = 8", "tables = 16"), "would change from 8 named"),
        (rules.replace("\"plan_{", "\"plans_{"), "leaving their rows behind"),
        (rules.replace(PLANS, r#"plan = { key = "user_id" }"#), "to one with its own name"),
        (rules.replace(PLANS, ""), "to one with its own name"),
        (
            rules.replace("tables = 8", "tables = 8, shards = '0-1'"),
            "key 2 is on shard 2, table 0, and would belong on shard 0, table 1",
        ),
    ] {
        assert_refused(&cluster, &edited, words).await;
    }

    cluster.write_rules(&rules);
    cluster.start_proxy().await;
    let mut client = cluster.client().await;
    assert_eq!(client.query_first("SELECT id FROM plan WHERE user_id = 31").await.unwrap(), Some(131));
    run(&mut client, "INSERT INTO plan (user_id) VALUES (37), (32)").await;
    assert_eq!(client.last_insert_id(), Some(132));
    assert_eq!(client.query_first("SELECT COUNT(*), MAX(id) FROM plan").await.unwrap(), Some((34, 133)));

    let mut shard = cluster.shard(1).await;
    assert_eq!(shard.query_first("SELECT id FROM plan_0202 WHERE user_id = 37").await.unwrap(), Some(132));
    run(&mut shard, "INSERT INTO plan_0203 VALUES (500, 5)").await;
    run(&mut shard, "ALTER TABLE plan_0204 ADD note TEXT").await;
    let found = cluster.rhumb(&["check", path, "--connect"]).await.failed();
    assert!(found.contains("key 5 is on shard 1, table 2, and belongs on shard 1, table 1"), "{found}");
    assert!(found.contains("shop.plan differs between shards: column note"), "{found}");
}
