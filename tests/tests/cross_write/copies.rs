//! The copies of a broadcast table stay identical, though each server would work out other values.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;
use rhumb_tests::differential::offer_file;

use crate::fixture::{SHOP, run};

const UNSTABLE: [&str; 7] =
    ["NOW(6)", "UUID()", "RAND()", "SYSDATE(6)", "@@server_id", "UUID_SHORT()", "'a constant beside the defaults'"];

/// The id, value, token and time of each row.
type Copy = BTreeSet<(i32, Option<String>, Option<String>, String)>;

/// The rows of `stamps`, after checking that every shard has the same.
async fn stamps(cluster: &Cluster, after: &str) -> Copy {
    let mut copies = BTreeSet::new();
    for (primary, shards) in cluster.primaries() {
        let mut connection = primary.connect().await.unwrap();
        for schema in shards.map(Cluster::schema_of) {
            copies.insert(Copy::from_iter(connection.query(format!("SELECT * FROM {schema}.stamps")).await.unwrap()));
        }
    }
    assert_eq!(copies.len(), 1, "after {after}: {:?} and {:?}", copies.first(), copies.last());
    copies.pop_first().unwrap()
}

/// Runs each write with each unstable value for its `$`, on the rows 1 and 2. Each must leave `rows` rows.
async fn assert_copies_agree(writes: &[&str], rows: usize) {
    let shop = SHOP.exclusive().await;
    let mut client = shop.cluster().client().await;
    for sql in writes.iter().flat_map(|write| UNSTABLE.map(|value| write.replace('$', value))) {
        run(&mut client, "DELETE FROM stamps; INSERT INTO stamps (id, token) VALUES (1, 'a'), (2, 'b')").await;
        offer_file(&mut client, vec![b"3\n4\n".to_vec()]);
        run(&mut client, &sql).await;
        let stamps = stamps(shop.cluster(), &sql).await;
        assert_eq!(stamps.len(), rows, "{sql}");
        assert_eq!(stamps.iter().filter(|(_, value, ..)| value.is_some()).count(), 2, "{sql}");
        assert_eq!(
            BTreeSet::from_iter(stamps.iter().flat_map(|(.., token, _)| token)).len(),
            rows,
            "tokens after {sql}"
        );
    }
    run(&mut client, "DELETE FROM stamps").await;
}

#[tokio::test]
async fn new_rows_are_the_same_on_every_copy() {
    let writes = [
        "INSERT INTO stamps (id, value) VALUES (3, $), (4, $)",
        "REPLACE INTO stamps SELECT id + 2, $, UUID(), SYSDATE(6) FROM stamps",
        "LOAD DATA LOCAL INFILE 'rows' INTO TABLE stamps (id) SET value = $",
    ];
    assert_copies_agree(&writes, 4).await;
}

#[tokio::test]
async fn changed_rows_are_the_same_on_every_copy() {
    let writes = [
        "UPDATE stamps SET value = $",
        "UPDATE stamps SET value = $, token = DEFAULT",
        "INSERT INTO stamps (id) VALUES (1), (2) ON DUPLICATE KEY UPDATE value = $, token = VALUES(token)",
        "INSERT INTO stamps (id, value) VALUES (1, $), (2, $) ON DUPLICATE KEY UPDATE value = VALUES(value), token = UUID()",
    ];
    assert_copies_agree(&writes, 2).await;
}

#[tokio::test]
async fn every_copy_loses_the_same_rows() {
    let shop = SHOP.exclusive().await;
    let mut client = shop.cluster().client().await;
    run(&mut client, "DELETE FROM stamps; INSERT INTO stamps (id) SELECT id FROM orders WHERE id <= 60").await;
    let mut left = 60;
    for rows in ["LIMIT 5", "ORDER BY RAND() LIMIT 5", "ORDER BY value LIMIT 5", "WHERE RAND() < 0.5", ""] {
        run(&mut client, &format!("DELETE FROM stamps {rows}")).await;
        left -= client.affected_rows();
        assert_eq!(stamps(shop.cluster(), rows).await.len() as u64, left, "{rows}");
    }
}

#[tokio::test]
async fn concurrent_writers_leave_the_same_rows_on_every_copy() {
    let shop = SHOP.exclusive().await;
    let mut client = shop.cluster().client().await;
    run(&mut client, "DELETE FROM stamps; INSERT INTO stamps (id, value) VALUES (1, '')").await;
    let append = async |(letter, token): (char, &str)| {
        let mut client = shop.cluster().client().await;
        for _ in 0..8 {
            run(&mut client, &format!("UPDATE stamps SET value = CONCAT(value, '{letter}'), token = {token}")).await;
        }
    };
    join_all([('a', "'fixed'"), ('b', "UUID()"), ('c', "token"), ('d', "RAND()")].map(append)).await;
    let (_, value, ..) = stamps(shop.cluster(), "the appends").await.pop_first().unwrap();
    run(&mut client, "DELETE FROM stamps").await;
    assert_eq!(value.unwrap().len(), 32);
}

#[tokio::test]
async fn a_new_column_gets_one_time_on_every_copy() {
    let shop = SHOP.exclusive().await;
    let mut client = shop.cluster().client().await;
    run(&mut client, "DELETE FROM stamps; INSERT INTO stamps (id) VALUES (1)").await;
    run(&mut client, "ALTER TABLE stamps ADD added DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6)").await;
    run(&mut client, "UPDATE stamps SET value = added; ALTER TABLE stamps DROP added").await;
    assert_eq!(stamps(shop.cluster(), "a new column").await.len(), 1);
    run(&mut client, "DELETE FROM stamps").await;
}
