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
