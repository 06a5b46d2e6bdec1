use std::collections::BTreeSet;

use mysql_async::prelude::Queryable;
use rhumb_tests::Flavour;
use rhumb_tests::differential::Case;

use crate::{SCATTERS, SHOP};

#[tokio::test]
async fn values_survive_being_stored_on_the_way() {
    SHOP.get().await.run_file("stored_values.sql").await.assert_all_same();
}

#[tokio::test]
async fn distinct_random_values_are_counted_as_on_one_server_or_refused() {
    let shop = SHOP.get().await;
    let refusal = if shop.cluster().flavour() == Flavour::MySql { " !! derived table" } else { "" };
    let direct = format!("SELECT COUNT(DISTINCT UUID()) FROM users{refusal}");
    let mended = "SELECT COUNT(DISTINCT mark) FROM (SELECT UUID() mark FROM users) marks";
    shop.run_cases([Case::parse(&direct), Case::parse(mended)]).await.assert_all_same();
}

#[tokio::test]
async fn picked_cases_get_the_answer_of_one_database() {
    SHOP.get().await.run_file("cross_read.sql").await.assert_all_same();
}

#[tokio::test]
async fn reads_in_a_transaction_see_its_writes() {
    let writes = "INSERT INTO orders (id, user_id, amount) VALUES (0, 7, 9000), (-7, 70, 8000) \
                  ;; UPDATE orders SET status = 9 WHERE user_id = 135 ;; DELETE FROM orders WHERE user_id = 70 AND id > 0";
    let reads = SCATTERS.join(" ;; ");
    let cases = [
        format!("BEGIN ;; {writes} ;; {reads} ;; COMMIT"),
        // A gather must neither commit the transaction nor leave it.
        format!("BEGIN ;; {reads} ;; {writes} ;; {reads} ;; ROLLBACK ;; {reads}"),
        format!("SET autocommit = 0 ;; {writes} ;; {reads} ;; ROLLBACK"),
    ];
    SHOP.get().await.run_cases(cases.iter().map(|case| Case::parse(case))).await.assert_all_same();
}

#[tokio::test]
async fn now_has_one_value_in_a_statement() {
    let shop = SHOP.get().await;
    let mut client = shop.cluster().client().await;
    for sql in [
        "SELECT NOW(6) FROM users",
        "SELECT CURRENT_TIMESTAMP(6) FROM users ORDER BY name, user_id",
        "SELECT MIN(at) FROM (SELECT NOW(6) AS at FROM users) t UNION ALL SELECT MAX(NOW(6)) FROM orders \
         UNION ALL SELECT NOW(6)",
    ] {
        let moments: Vec<String> = client.query(sql).await.unwrap();
        assert!(moments.len() > 1, "{sql}");
        assert_eq!(BTreeSet::from_iter(&moments).len(), 1, "{sql}: {:?}", BTreeSet::from_iter(&moments));
    }
}

#[tokio::test]
async fn the_clock_goes_on_after_a_scatter() {
    let shop = SHOP.get().await;
    let mut client = shop.cluster().client().await;
    let mut moments = Vec::new();
    for filter in ["", "WHERE user_id = 7", "WHERE user_id = 70", ""] {
        let moment: Option<String> = client.query_first(format!("SELECT NOW(6) FROM users {filter}")).await.unwrap();
        moments.push(moment.unwrap());
    }
    assert!(moments.is_sorted_by(|earlier, later| earlier < later), "{moments:?}");
}

#[tokio::test]
async fn a_locking_read_locks_rows_on_every_shard() {
    let shop = SHOP.exclusive().await;
    let mut client = shop.cluster().client().await;
    client.query_drop("BEGIN").await.unwrap();
    client.query_drop("SELECT name FROM users WHERE user_id IN (7, 8, 70, 71) ORDER BY name FOR UPDATE").await.unwrap();
    for user in [7, 8, 70, 71] {
        let mut shard = shop.cluster().shard(user).await;
        let lock = format!("SELECT COUNT(*) FROM users WHERE user_id = {user} FOR UPDATE SKIP LOCKED");
        assert_eq!(crate::count(&mut shard, &lock).await, 0, "user {user} is not locked");
    }
    client.query_drop("ROLLBACK").await.unwrap();
}
