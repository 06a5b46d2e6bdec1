use rhumb_tests::differential::Case;

use crate::fixture::SHOP;

#[tokio::test]
async fn writes_to_the_sample_rows_do_what_one_database_does() {
    SHOP.get().await.run_file("cross_write.sql").await.assert_all_same();
}

#[tokio::test]
async fn types_defaults_foreign_keys_and_triggers_work_as_in_one_database() {
    SHOP.get().await.run_file("cross_write_tables.sql").await.assert_all_same();
}

#[tokio::test]
async fn a_write_past_the_gather_budget_is_refused_and_the_transaction_goes_on() {
    let case = Case::parse(
        "BEGIN ;; UPDATE orders SET note = REPEAT('x', 8000) ;; UPDATE orders SET user_id = id !! gather_budget_mb \
         ;; INSERT INTO imports (user_id, body) SELECT id, note FROM orders !! gather_budget_mb \
         ;; UPDATE orders SET user_id = id WHERE id < 100 ;; COMMIT",
    );
    SHOP.get().await.run_cases([case]).await.assert_all_same();
}
