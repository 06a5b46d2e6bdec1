//! The OK packet, LAST_INSERT_ID() and the stored ids, wherever one server's answer is defined.

use crate::twins::{Form, Ids, Twins, offer_file};
use crate::{CLUSTER, SHARDS, creation, error_of, insert, numbers, run};

const PLAIN: &[&str] = &[
    "INSERT INTO $t (user_id) VALUES ({1}); INSERT INTO $t (user_id) VALUES ({2}), ({3}), ({4}); INSERT INTO $t SET user_id = {5}",
    "INSERT INTO $t (user_id) VALUES ({1}), ({5}); UPDATE $t SET n = {1}; DELETE FROM $t; INSERT INTO $t (user_id) VALUES ({2})",
    "INSERT INTO $t (id, user_id) VALUES ({NULL}, 1); INSERT INTO $t (id, user_id) VALUES ({0}, 2);
     INSERT INTO $t (id, user_id) VALUES (DEFAULT, {3}); INSERT INTO $t VALUES (NULL, {4}, 'a', 0), ({'0'}, 5, 'b', 0)",
    "INSERT INTO $t (id, user_id) VALUES ({50}, 1); INSERT INTO $t (user_id) VALUES ({2});
     INSERT INTO $t (id, user_id) VALUES ({20}, 3), ({21}, 2); INSERT INTO $t (user_id) VALUES ({4})",
    "INSERT INTO $t (id, user_id) VALUES ({-5}, 1); INSERT INTO $t (user_id) VALUES ({2})",
    "INSERT INTO $t (id, user_id) VALUES ({30} + 3, 1); INSERT INTO $t (id, user_id) VALUES (NULLIF({1}, 1), 2)",
    "INSERT INTO $t (user_id) VALUES ({1} + 1), ({2} + 1); INSERT INTO $t (user_id, n) VALUES ({1}, LAST_INSERT_ID())",
    "INSERT INTO $t (user_id, n) VALUES ({1}, (SELECT id FROM (SELECT 3 AS id) three))",
    "BEGIN; INSERT INTO $t (user_id) VALUES ({1}), ({2}); ROLLBACK; INSERT INTO $t (user_id) VALUES ({3})",
    "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'; INSERT INTO $t (id, user_id) VALUES ({0}, 1);
     INSERT INTO $t (id, user_id) VALUES ({NULL}, 2)",
    "SET auto_increment_increment = 5, auto_increment_offset = 3; INSERT INTO $t (user_id) VALUES ({1}), (2), (3);
     INSERT INTO $t (user_id) VALUES ({4})",
    "INSERT INTO $t (user_id) VALUES ({1}), (2), (3); INSERT INTO $t (user_id, tag) SELECT user_id + {1}, 'copy' FROM $t ORDER BY id",
    "INSERT INTO $t (user_id) SELECT user_id FROM $t WHERE n = {9}",
];

/// For a table with a unique key on `(user_id, tag)`.
const WITH_DUPLICATES: &[&str] = &[
    "INSERT INTO $t (user_id, tag) VALUES ({1}, 'a'); INSERT INTO $t (user_id, tag) VALUES ({1}, 'a');
     INSERT INTO $t (user_id) VALUES ({NULL}); INSERT INTO $t (user_id, tag) VALUES ({2}, 'a')",
    "INSERT INTO $t (user_id, tag) VALUES ({1}, 'a'); INSERT IGNORE INTO $t (user_id, tag) VALUES ({1}, 'a');
     INSERT IGNORE INTO $t (user_id, tag) VALUES ({1}, 'a'), (2, 'a'), (3, 'a');
     INSERT IGNORE INTO $t (user_id, tag) VALUES ({1}, 'a'), (5, 'a');
     INSERT IGNORE INTO $t (user_id, tag) VALUES ({1}, 'a'), (2, 'a')",
    "INSERT INTO $t (user_id, tag) VALUES ({1}, 'a') ON DUPLICATE KEY UPDATE n = n + 1;
     INSERT INTO $t (user_id, tag) VALUES ({2}, 'a') ON DUPLICATE KEY UPDATE n = n + 1;
     INSERT INTO $t (user_id, tag) VALUES ({1}, 'a') ON DUPLICATE KEY UPDATE n = n + 1;
     INSERT INTO $t (user_id, tag) VALUES ({1}, 'a') ON DUPLICATE KEY UPDATE n = n;
     INSERT INTO $t (user_id, tag) VALUES ({1}, 'a'), (3, 'a'), (4, 'a') ON DUPLICATE KEY UPDATE n = n + 1;
     INSERT INTO $t (user_id, tag) VALUES ({1}, 'a'), (5, 'a'), (9, 'a') ON DUPLICATE KEY UPDATE n = n + 1;
     INSERT INTO $t (user_id, tag) VALUES ({13}, 'a'), (1, 'a') ON DUPLICATE KEY UPDATE n = n + 1;
     INSERT INTO $t (user_id, tag) VALUES ({1}, 'a'), (2, 'a') ON DUPLICATE KEY UPDATE n = n",
    "REPLACE INTO $t (user_id, tag) VALUES ({1}, 'a'); REPLACE INTO $t (user_id, tag) VALUES ({1}, 'a');
     REPLACE INTO $t (user_id, tag) VALUES ({2}, 'a'), (1, 'a')",
    "INSERT INTO $t (id, user_id, tag) VALUES ({40}, 1, 'a'), ({NULL}, 2, 'a'), (NULL, 3, 'a')",
    "INSERT INTO $t (user_id, tag) VALUES ({1}, 'a'), (2, 'a'); INSERT IGNORE INTO $t (user_id, tag) SELECT user_id + {1}, tag FROM $t ORDER BY id",
];

const UNIQUE_TAGS: &str = "ALTER TABLE $t ADD UNIQUE (user_id, tag)";

async fn compare_all(table: &'static str, form: Form, counts_found_rows: bool) {
    let cluster = CLUSTER.get().await;
    let mut twins = Twins::create(&cluster, table, form, counts_found_rows).await;
    twins.compare(Ids::Equal, PLAIN).await;
    twins.compare(Ids::Equal, &[UNIQUE_TAGS]).await;
    twins.compare(Ids::OfSameRows, WITH_DUPLICATES).await;
}

#[tokio::test]
async fn text_statements_answer_as_one_server() {
    compare_all("texts", Form::Text, false).await;
}

#[tokio::test]
async fn prepared_statements_answer_as_one_server() {
    compare_all("bound", Form::Prepared, false).await;
}

#[tokio::test]
async fn a_client_that_counts_found_rows_gets_the_same_ids() {
    compare_all("found", Form::Prepared, true).await;
}

#[tokio::test]
async fn the_id_can_be_the_key() {
    let cluster = CLUSTER.get().await;
    Twins::create(&cluster, "keyed", Form::Prepared, false).await.compare(Ids::Equal, PLAIN).await;
    run(&mut cluster.client().await, "INSERT INTO keyed (user_id) VALUES (0), (0), (0), (0)").await;
    for shard in 0..SHARDS {
        assert_eq!(numbers(&mut cluster.shard(shard).await, "SELECT id % 4 FROM keyed").await, [u64::from(shard)]);
    }
}

#[tokio::test]
async fn every_copy_of_a_broadcast_row_has_the_same_id() {
    let cluster = CLUSTER.get().await;
    let mut twins = Twins::create(&cluster, "copied", Form::Text, false).await;
    twins.compare(Ids::Equal, PLAIN).await;
    twins.compare(Ids::Equal, &[UNIQUE_TAGS]).await;
    twins.compare(Ids::OfSameRows, WITH_DUPLICATES).await;
    let listing = "SELECT id * 10 + user_id FROM copied ORDER BY id";
    let first = numbers(&mut cluster.shard(0).await, listing).await;
    assert_eq!(first.len(), 3);
    for shard in 1..SHARDS {
        assert_eq!(numbers(&mut cluster.shard(shard).await, listing).await, first);
    }
}

#[tokio::test]
async fn loaded_lines_get_ids() {
    let cluster = CLUSTER.get().await;
    let cases = [
        "LOAD DATA LOCAL INFILE 'f' INTO TABLE $t (@id, user_id, tag) SET id = @id",
        "LOAD DATA LOCAL INFILE 'f' INTO TABLE $t (@skipped, user_id, tag)",
        "INSERT INTO $t (user_id) VALUES (9); LOAD DATA LOCAL INFILE 'f' INTO TABLE $t (n, user_id, tag)",
        "LOAD DATA LOCAL INFILE 'f' INTO TABLE $t (@skipped, id, tag) SET user_id = id + 1; INSERT INTO $t (user_id) VALUES (9)",
    ];
    Twins::create(&cluster, "loaded", Form::Text, false).await.compare(Ids::Equal, &cases).await;

    let mut client = cluster.client().await;
    offer_file(&mut client);
    let error = error_of(&mut client, "LOAD DATA LOCAL INFILE 'f' INTO TABLE loaded (id, user_id, tag)").await;
    assert!(error.message.contains("a line has no plain id"), "{error}");
}

#[tokio::test]
async fn changes_of_schema_set_the_next_id() {
    let cluster = CLUSTER.get().await;
    let (add, create) = ("INSERT INTO $t (user_id) VALUES (1), (2)", creation("$t"));
    let cases = [
        format!("{add}; ALTER TABLE $t AUTO_INCREMENT = 500; {add}; ALTER TABLE $t AUTO_INCREMENT = 7; {add}"),
        format!("{add}; DELETE FROM $t; ALTER TABLE $t AUTO_INCREMENT = 1; {add}"),
        format!("{add}; DELETE FROM $t; ALTER TABLE $t COMMENT 'kept'; {add}"),
        format!("{add}; TRUNCATE $t; {add}"),
        format!("{add}; DROP TABLE $t; {create}; {add}"),
        format!("DROP TABLE $t; {create} AUTO_INCREMENT = 1000; {add}"),
    ];
    let mut twins = Twins::create(&cluster, "redefined", Form::Text, false).await;
    twins.compare(Ids::Equal, &cases.each_ref().map(String::as_str)).await;
}

#[tokio::test]
async fn a_full_column_is_an_error_until_it_is_widened() {
    let cluster = CLUSTER.get().await;
    let mut client = cluster.client().await;
    run(&mut client, &(creation("narrow").replace("BIGINT", "TINYINT") + " AUTO_INCREMENT = 127")).await;
    assert_eq!(insert(&mut client, "narrow", 1).await, 127);
    let error = error_of(&mut client, "INSERT INTO narrow (user_id) VALUES (2)").await;
    assert!(error.code == 1467 && error.message.contains("narrow.id has run out"), "{error}");
    run(&mut client, "ALTER TABLE narrow MODIFY id INT AUTO_INCREMENT").await;
    assert!(insert(&mut client, "narrow", 2).await > 127);
}
