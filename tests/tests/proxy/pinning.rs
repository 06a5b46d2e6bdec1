//! Sessions and statements that name their shard.

use mysql_async::prelude::Queryable;
use rhumb_tests::connect;

use crate::fixture::{
    SHOP, assert_contains, error_of, fresh_keys, one, read_note, rows, run, server_error, stored_note, write_note,
};

#[tokio::test]
async fn a_pin_or_a_hint_shows_one_shards_rows() {
    let cluster = SHOP.get().await;
    let ([a, b], mut client) = (fresh_keys(), cluster.client().await);
    run(&mut client, &format!("INSERT INTO notes VALUES ({a}, 'pinned'), ({b}, 'pinned')")).await;
    let sql = "SELECT MAX(user_id) FROM notes WHERE body = 'pinned'";

    assert_eq!(one::<i64>(&mut cluster.client_of("shop:70").await, sql).await, b);
    for (hint, expected) in
        [("/*rhumb:shard=7*/", Some(a)), ("/* rhumb:shard=70 */", Some(b)), ("/*rhumb:shard=0*/", None)]
    {
        assert_eq!(one::<Option<i64>>(&mut client, &format!("{hint} {sql}")).await, expected);
        assert_eq!(client.exec_first(format!("{hint} {sql}"), ()).await.unwrap(), Some(expected));
    }
    for (database, expected) in [("`shop:7`", a), ("shop:70", b)] {
        run(&mut client, &format!("USE {database}")).await;
        assert_eq!(one::<i64>(&mut client, sql).await, expected);
    }
    assert_eq!(rows::<String>(&mut client, &read_note(a)).await, [""; 0]);
    run(&mut client, "USE shop").await;
    assert_eq!(one::<String>(&mut client, &read_note(a)).await, "pinned");
}

#[tokio::test]
async fn a_pinned_session_writes_only_its_own_shard() {
    let cluster = SHOP.get().await;
    let ([a, b], mut pinned) = (fresh_keys(), cluster.client_of("shop:7").await);
    run(&mut cluster.client().await, &write_note(b, "elsewhere")).await;
    run(&mut pinned, &write_note(a, "mine")).await;
    for (sql, reason) in [
        (&*write_note(b, "stray"), "belongs on shard 70"),
        (&format!("REPLACE INTO notes VALUES ({a}, 'stray'), ({b}, 'stray')"), "belongs on shard 70"),
        (&format!("UPDATE notes SET user_id = {b} WHERE user_id = {a}"), "belongs on shard 70"),
        (&format!("/*rhumb:shard=70*/ DELETE FROM notes WHERE user_id = {b}"), "pinned"),
        ("SELECT * FROM settings", "lives on shard 0"),
        ("TRUNCATE notes", "every shard"),
    ] {
        assert_contains(&error_of(&mut pinned, sql).await.message, reason);
    }
    assert_eq!(stored_note(&cluster, a).await.unwrap(), "mine");
    run(&mut pinned, &format!("DELETE FROM notes WHERE user_id IN ({a}, {b})")).await;
    assert_eq!(stored_note(&cluster, a).await, None);
    assert_eq!(stored_note(&cluster, b).await.unwrap(), "elsewhere");
}

#[tokio::test]
async fn a_prepared_statement_keeps_the_pin_that_it_was_prepared_under() {
    let cluster = SHOP.get().await;
    let ([a, b], mut client) = (fresh_keys(), cluster.client().await);
    run(&mut client, &format!("INSERT INTO notes VALUES ({a}, 'a'), ({b}, 'b'); USE `shop:7`")).await;
    let statement = client.prep(format!("SELECT body FROM notes WHERE user_id IN ({a}, {b})")).await.unwrap();
    run(&mut client, "USE `shop:70`").await;
    assert_eq!(client.exec::<String, _, _>(statement, ()).await.unwrap(), ["a"]);
}

#[tokio::test]
async fn a_mistaken_pin_or_hint_is_refused() {
    let cluster = SHOP.get().await;
    for database in ["shop:128", "shop:-1", "shop:", "shop:x", "shop:7@standby"] {
        assert_eq!(server_error(connect(&cluster.url_of(database)).await, database).code, 1049);
    }
    let mut client = cluster.client().await;
    for (hint, reason) in [("shard=128", "0 to 127"), ("shard=x", "hint"), ("shrad=7", "hint")] {
        let error = error_of(&mut client, &format!("/*rhumb:{hint}*/ SELECT COUNT(*) FROM notes")).await;
        assert_contains(&error.message, reason);
    }
}

#[tokio::test]
async fn show_shards_lists_each_with_its_servers_and_no_password() {
    let cluster = SHOP.get().await;
    type Shard = (u32, String, String, String, String, String, Option<u32>);
    let shards: Vec<Shard> = rows(&mut cluster.client().await, "SHOW SHARDS").await;
    assert_eq!(shards.len(), 128);
    for (number, (shard, group, schema, primary, replicas, ..)) in (0..).zip(shards) {
        assert_eq!((shard, &*group, schema), (number, if number < 64 { "a" } else { "b" }, format!("shop_{number}")));
        for (listed, server) in [(primary, cluster.primary(&group)), (replicas, cluster.replica(&group))] {
            assert_contains(&listed, &format!("127.0.0.1:{}", server.port()));
            assert!(!listed.contains(server.password()));
        }
    }
}

/// A statement that asks every shard gives the right rows too, so only its plan shows that a key was understood.
#[tokio::test]
async fn explain_route_shows_that_a_key_finds_its_one_shard() {
    let cluster = SHOP.get().await;
    let mut client = cluster.client().await;
    for sql in [
        "SELECT * FROM notes WHERE user_id = 198",
        "SELECT * FROM shop.`notes` n WHERE '-70' = n.`USER_ID` AND body <> 'user_id = 7'",
        "SELECT * FROM notes /*!50000 WHERE user_id IN (70, 198.0) */",
        "SELECT * FROM notes a JOIN notes b USING (user_id) WHERE b.user_id = 70",
        "SELECT (SELECT 1 FROM notes b WHERE b.user_id = a.user_id) FROM notes a WHERE user_id = 70",
        "WITH n AS (SELECT * FROM notes WHERE user_id = 70) SELECT * FROM n",
        "INSERT INTO notes (body, user_id) VALUES (7, 70), (7, 198)",
        "UPDATE notes SET body = 7 WHERE user_id = 70",
        "DELETE FROM notes WHERE user_id <=> 70",
    ] {
        let (_, shards, _, outgoing): (String, String, String, String) =
            one(&mut client, &format!("EXPLAIN ROUTE {sql}")).await;
        assert_eq!(shards, "70", "{sql}");
        assert_contains(&outgoing, "shop_70");
    }
}
