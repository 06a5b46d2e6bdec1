//! Edits to the rule of a table that has rows, and adopting a table that is on some shards only.

use mysql_async::prelude::Queryable;

use crate::{Servers, assert_mentions};

const USERS: &str = "key = \"user_id\"";

/// Shard n has the row with key n.
#[tokio::test]
async fn an_edit_that_moves_keys_is_judged_by_the_rows() {
    let servers = Servers::in_use().await;
    let with = |options: &str| servers.edited(USERS, &format!("{USERS}, {options}"));
    servers
        .assert_refused(&with("overrides.0 = [3, 7]"), &["strand 1 of the rows of shop.users", "key 3 is on shard 3"])
        .await;
    servers.assert_refused(&with("shards = '0-1'"), &["strand 2 of the rows", "would belong on shard 0"]).await;
    servers.assert_refused(&with("algorithm = 'hash'"), &["is stored sharded by user_id (modulo)"]).await;

    let mut like_a_proxy = servers.primary("b").connect().await.unwrap();
    like_a_proxy.query_drop("USE _rhumb_scratch").await.unwrap();
    servers.assert_refused(&with("overrides.0 = [7]"), &["a running proxy may store such a key"]).await;
    like_a_proxy.query_drop("USE shop_2").await.unwrap();
    assert_mentions(
        &servers.apply(&with("overrides.0 = [7]")).await.succeeded(),
        &["shop.users: key 7 on shard 0, was on shard 3"],
    );

    let ranges = "algorithm = 'ranges', ranges = { 0 = '0', 1 = '1', 2 = '2', 3 = '3-9' }";
    servers.apply(&with(ranges)).await.succeeded();
    let grown = servers.apply(&with(&ranges.replace("'0'", "'0, 10-max'"))).await.succeeded();
    assert_mentions(&grown, &["shop.users: now 10-max on shard 0"]);
    servers
        .assert_refused(&with(&ranges.replace("3-9", "4-9")), &["key 3 is on shard 3, and would belong on no shard"])
        .await;
}

#[tokio::test]
async fn an_adopted_table_gets_empty_copies_on_the_shards_that_its_rule_does_not_use() {
    let servers = Servers::blank().await;
    servers.create_table("users", [0, 1, 3]).await;
    servers.execute("b", "UPDATE shop_3.users SET user_id = 2").await;
    servers.create_table("notes", [2]).await;
    let rules =
        |shards: &str| servers.edited(USERS, &format!("{USERS}, shards = '{shards}'")) + "notes = { shard = 2 }";
    servers.assert_refused(&rules("0-1"), &["shop.users has rows on shard 3, which its rule does not use"]).await;
    servers.assert_refused(&rules("0-2"), &["shop.users would get a rule, but exists only on shards 0-1, 3"]).await;
    let applied = servers.apply(&rules("0-1, 3")).await.succeeded();
    assert_mentions(
        &applied,
        &["shop.users: create an empty copy on shard 2", "shop.notes: create an empty copy on shards 0-1, 3"],
    );
    let counts =
        "SELECT (SELECT COUNT(*) FROM shop_2.users), (SELECT COUNT(*) FROM shop_3.notes), COUNT(*) FROM shop_2.notes";
    assert_eq!(servers.primary("b").connect().await.unwrap().query_first(counts).await.unwrap(), Some((0, 0, 1)));
    assert_mentions(&servers.apply(&rules("0-1, 3")).await.succeeded(), &["Nothing to do"]);
}

#[tokio::test]
async fn a_sequence_goes_on_in_its_new_place_once_no_proxy_runs() {
    let servers = Servers::in_use().await;
    let with = |sequence: &str, users: &str| {
        servers.edited(USERS, &format!("{USERS}{users}")) + &format!("[databases.shop.sequences]\nids = {sequence}")
    };
    let mycat = "USE shop_3; CREATE TABLE MYCAT_SEQUENCE SELECT 'IDS' AS name, 1000 AS current_value, 50 AS increment";
    servers.execute("b", mycat).await;
    assert_mentions(&servers.apply(&with("{ mycat = 3 }", "")).await.succeeded(), &["new sequence IDS"]);

    let mut like_a_proxy = servers.primary("a").connect().await.unwrap();
    like_a_proxy.query_drop("USE _rhumb_scratch").await.unwrap();
    servers.assert_refused(&with("{}", ""), &["shop.IDS would get its ids from elsewhere"]).await;
    servers.assert_refused(&with("{ mycat = 3 }", ", sequence = 'ids'"), &["shop.users would get its ids"]).await;
    like_a_proxy.query_drop("USE _rhumb").await.unwrap();
    let next =
        async |conn: &mut mysql_async::Conn| conn.query::<u64, _>("SELECT next_value FROM sequences").await.unwrap();
    servers.apply(&with("{}", "")).await.succeeded();
    assert_eq!(next(&mut like_a_proxy).await, [1050]);

    // Shard 0 goes to the other group.
    servers.execute("a", "DROP DATABASE shop_0").await;
    servers.execute("b", "CREATE DATABASE shop_0; CREATE TABLE shop_0.users LIKE shop_2.users").await;
    let moved = with("{}", "").replace("a = \"0-1\", b = \"2-3\"", "a = \"1\", b = \"0, 2-3\"");
    servers.apply(&moved).await.succeeded();
    let mut new_home = servers.primary("b").connect().await.unwrap();
    new_home.query_drop("USE _rhumb").await.unwrap();
    assert_eq!(next(&mut new_home).await, [1050]);
}

#[tokio::test]
async fn a_rule_that_is_not_true_of_the_rows_is_not_adopted() {
    let servers = Servers::blank().await;
    servers.create_table("users", 0..4).await;
    servers.assert_refused(&servers.edited(USERS, "key = 'id'"), &["shop.users has no column id"]).await;
    let backwards = servers.edited(USERS, &format!("{USERS}, shards = '3, 2, 1, 0'"));
    servers.assert_refused(&backwards, &["shop.users was not spread by its rule: 2 of 2 rows"]).await;
    servers.assert_refused(&servers.edited(USERS, "broadcast = true"), &["hold 4 different sets of rows"]).await;
}

#[tokio::test]
async fn an_edit_must_keep_a_child_beside_its_parent() {
    let servers = Servers::in_use().await;
    let with = |options: &str| format!("{}pets = {{ {USERS}{options} }}", servers.rules);
    servers.apply(&with("")).await.succeeded();
    for (shard, group) in ["a", "a", "b", "b"].into_iter().enumerate() {
        let creation = "CREATE TABLE pets (user_id INT, FOREIGN KEY (user_id) REFERENCES users (user_id))";
        servers.execute(group, &format!("USE shop_{shard}; {creation}")).await;
    }
    servers
        .assert_refused(&with(", overrides.0 = [3]"), &["the foreign key from pets to users would have to look"])
        .await;
}
