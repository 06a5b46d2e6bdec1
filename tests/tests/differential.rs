//! The files in `cases`, through Rhumb and on one plain database.

#[path = "differential/charsets.rs"]
mod charsets;
#[path = "differential/routines.rs"]
mod routines;

use rhumb_tests::Shared;
use rhumb_tests::differential::Differential;

static SHOP: Shared<Differential> = Shared::new(|| Box::pin(Differential::start(1)));

async fn assert_all_same(file: &str) {
    SHOP.get().await.run_file(file).await.assert_all_same();
}

#[tokio::test]
async fn reads_of_one_shard() {
    assert_all_same("one_shard.sql").await;
}

#[tokio::test]
async fn writes() {
    assert_all_same("writes.sql").await;
}

#[tokio::test]
async fn transactions() {
    assert_all_same("transactions.sql").await;
}

#[tokio::test]
async fn changes_of_schema() {
    assert_all_same("schema.sql").await;
}

#[tokio::test]
async fn session_state() {
    assert_all_same("session.sql").await;
}

#[tokio::test]
async fn assignments() {
    assert_all_same("assignments.sql").await;
}

#[tokio::test]
async fn temporary_tables() {
    assert_all_same("temporary.sql").await;
}

#[tokio::test]
async fn rarer_syntax() {
    assert_all_same("syntax.sql").await;
}

#[tokio::test]
async fn refusals() {
    assert_all_same("refusals.sql").await;
}

#[tokio::test]
async fn information_schema_and_show() {
    assert_all_same("dictionary.sql").await;
}
