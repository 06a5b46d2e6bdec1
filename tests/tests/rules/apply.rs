//! What `apply` does when it agrees.

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use rhumb::control::{self, record::Record};
use rhumb_rules::Rules;
use serde_json::json;

use crate::{Servers, assert_mentions, json};

#[tokio::test]
async fn creates_schemas_and_records_once() {
    let servers = Servers::blank().await;
    let plan = json(&servers.rhumb("plan", &servers.rules, &["--json"]).await.succeeded());
    assert_eq!(plan["groups"][1]["create_schemas"], json!(["shop_2", "shop_3"]));
    assert_mentions(&servers.rhumb("apply", &servers.rules, &[]).await.failed(), &["no terminal", "--yes"]);
    assert_eq!(servers.schemas("a").await, [""; 0]);

    let done = servers.apply(&servers.rules).await.succeeded();
    assert_mentions(&done, &["create 2 schemas, shop_0 to shop_1", "Applied layout version 1."]);
    assert_eq!(servers.schemas("a").await, ["_rhumb", "_rhumb_scratch", "shop_0", "shop_1"]);
    assert_eq!(servers.schemas("b").await, ["_rhumb", "_rhumb_scratch", "shop_2", "shop_3"]);
    let layout = Rules::parse("rules.toml", &servers.rules).unwrap().layout;
    assert_eq!(servers.record("b").await, Some(Record { group: "b".into(), version: 1, layout }));

    assert_mentions(&servers.apply(&servers.rules).await.succeeded(), &["Nothing to do"]);
    assert_eq!(servers.versions().await, [1, 1]);
}

#[tokio::test]
async fn adds_own_tables_without_a_new_version() {
    let servers = Servers::in_use().await;
    servers.execute("b", "DROP TABLE _rhumb.decisions, _rhumb.waits").await;
    let checked = servers.rhumb("check", &servers.rules, &["--connect"]).await.failed();
    assert_mentions(&checked, &["group b", "lacks tables in _rhumb: decisions, waits"]);
    let plan = json(&servers.rhumb("plan", &servers.rules, &["--json"]).await.succeeded());
    assert_eq!(plan["groups"][0]["create_own_tables"], json!(["decisions", "waits"]));

    assert_mentions(&servers.apply(&servers.rules).await.succeeded(), &["create in _rhumb: decisions, waits"]);
    assert_mentions(&servers.apply(&servers.rules).await.succeeded(), &["Nothing to do"]);
    assert_eq!(servers.versions().await, [1, 1]);
}

#[tokio::test]
async fn adopts_schemas_with_their_rows() {
    let servers = Servers::blank().await;
    servers.create_table("users", 0..4).await;
    assert_mentions(&servers.apply(&servers.rules).await.succeeded(), &["adopt 2 schemas, shop_2 to shop_3"]);
    let mut conn = servers.primary("b").connect().await.unwrap();
    assert_eq!(conn.query::<u32, _>("SELECT user_id FROM shop_3.users").await.unwrap(), [3]);
}

#[tokio::test]
async fn allows_edits_that_touch_no_rows() {
    let servers = Servers::in_use().await;
    servers.create_table("orders", 0..4).await;
    let mut rules = servers.rules.clone();
    for (version, (from, to, words)) in (2..).zip([
        ("users =", "\"it's `新`\\\\\" = { key = \"id\" }\nusers =", "shop.it's `新`\\: new rule"),
        ("users =", "orders = { key = \"user_id\" }\nusers =", "shop.orders: new rule"),
        ("{ broadcast = true }", "{ key = \"id\" }", "shop.city: sharded by id (modulo), was broadcast"),
        ("city = { key = \"id\" }", "", "shop.city: no rule"),
        ("user_id", "USER_ID", "shop.users: sharded by USER_ID"),
        (
            "[databases.shop]",
            "[databases.blog]\nshards = 1\nschema = \"b-$\"\nplacement.b = \"0\"\n[databases.shop]",
            "b-$",
        ),
    ]) {
        rules = rules.replace(from, to);
        assert_mentions(&servers.apply(&rules).await.succeeded(), &[words]);
        assert_eq!(servers.versions().await, [version, version]);
    }
    assert_eq!(servers.record("a").await.unwrap().layout, Rules::parse("rules.toml", &rules).unwrap().layout);
}

#[tokio::test]
async fn reshapes_a_database_that_has_no_tables() {
    let servers = Servers::blank().await;
    servers.apply(&servers.rules).await.succeeded();
    let rules = servers.edited("shards = 4", "shards = 3").replace("0-1", "2").replace("2-3", "0-1");
    assert_mentions(&servers.apply(&rules).await.succeeded(), &["shards = 3, was 4", "shards 0-1 now on group b"]);
    servers.rhumb("check", &rules, &["--connect"]).await.succeeded();
}

#[tokio::test]
async fn follows_a_shard_that_was_moved_by_hand() {
    let servers = Servers::in_use().await;
    let rules = servers.edited("0-1", "0-2").replace("2-3", "3");
    servers.execute("a", "CREATE DATABASE shop_2; CREATE TABLE shop_2.users (user_id INT PRIMARY KEY)").await;
    servers.assert_refused(&rules, &["shard 2 of shop would move"]).await;
    servers.execute("b", "DROP DATABASE shop_2").await;
    assert_mentions(&servers.apply(&rules).await.succeeded(), &["adopt the schema shop_2"]);
}

#[tokio::test]
async fn finishes_a_run_that_a_server_cut_short() {
    let servers = Servers::blank().await;
    let account =
        "CREATE USER weak IDENTIFIED BY 'weak'; GRANT ALL ON `\\_rhumb%`.* TO weak; GRANT ALL ON shop_2.* TO weak";
    servers.execute("b", &format!("DROP USER IF EXISTS weak; {account}")).await;
    let weak_url = format!("mysql://weak:weak@127.0.0.1:{}", servers.primary("b").port());
    let failure = servers.apply(&servers.edited(&servers.primary("b").url(), &weak_url)).await.failed();
    assert_mentions(&failure, &["only in part", "group b", "shop_3"]);
    assert_eq!((servers.record("a").await, servers.record("b").await), (None, None));

    assert_mentions(&servers.apply(&servers.rules).await.succeeded(), &["create the schema shop_3"]);
    assert_eq!(servers.versions().await, [1, 1]);
}

#[tokio::test]
async fn finishes_a_run_that_recorded_on_one_group_only() {
    let servers = Servers::in_use().await;
    servers
        .execute("b", "CREATE TABLE _rhumb.saved LIKE _rhumb.layout; INSERT _rhumb.saved SELECT * FROM _rhumb.layout")
        .await;
    let rules = servers.edited("{ broadcast = true }", "{ key = \"user_id\" }");
    servers.apply(&rules).await.succeeded();
    let undo_on_b = "REPLACE _rhumb.layout SELECT * FROM _rhumb.saved";
    for undo in ["DELETE FROM _rhumb.layout", undo_on_b] {
        servers.execute("b", undo).await;
        servers.apply(&rules).await.succeeded();
        assert_eq!(servers.versions().await, [2, 2]);
    }

    // A proxy that still follows the older layout stores the table in the older way.
    servers.execute("b", undo_on_b).await;
    servers.create_table("city", 0..4).await;
    servers.assert_refused(&rules, &["shop.city is stored broadcast"]).await;
}

#[tokio::test]
async fn applies_at_once_take_turns() {
    let servers = Servers::blank().await;
    let files: Vec<_> = (0..4).map(|n| servers.edited("city", &format!("city{n}"))).collect();
    for output in join_all(files.iter().map(|rules| servers.apply(rules))).await {
        output.succeeded();
    }
    assert_eq!(servers.versions().await, [4, 4]);
    assert_eq!(servers.record("a").await.unwrap().layout, servers.record("b").await.unwrap().layout);
}

#[tokio::test]
async fn an_approval_covers_only_the_plan_that_was_shown() {
    let servers = Servers::blank().await;
    let rules = Rules::parse("rules.toml", &servers.rules).unwrap();
    let shown = control::plan(&rules).await.unwrap();
    servers.apply(&servers.edited("city", "town")).await.succeeded();
    assert_mentions(&control::apply_approved(&rules, &shown).await.unwrap_err().to_string(), &["servers changed"]);

    let shown = control::plan(&rules).await.unwrap();
    let applied = tokio::spawn(async move { control::apply_approved(&rules, &shown).await });
    assert_eq!(applied.await.unwrap().unwrap().version, 2);
}

#[tokio::test]
async fn records_where_autocommit_is_off_by_default() {
    let servers = Servers::blank().await;
    servers.execute("b", "SET GLOBAL autocommit = 0").await;
    let output = servers.apply(&servers.rules).await;
    servers.execute("b", "SET GLOBAL autocommit = 1").await;
    output.succeeded();
    assert_eq!(servers.versions().await, [1, 1]);
}
