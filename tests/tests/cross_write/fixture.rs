//! The cluster that the tests share, and short ways to ask it things.

use std::time::Duration;

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Error, ServerError};
use rhumb_tests::Shared;
use rhumb_tests::differential::Differential;

use crate::tables::TABLES;

/// A test that writes other than through a case must have it exclusively, and empty the tables that it has filled.
pub static SHOP: Shared<Differential> = Shared::new(|| Box::pin(start()));

/// Only a hang should reach this.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// In the zone `Test/Fold`, the hour after 2020-10-25 01:00:00 UTC has the local times of the hour before.
const FOLDING_ZONE: &str = "INSERT INTO mysql.time_zone VALUES (9000, 'N');
    INSERT INTO mysql.time_zone_name VALUES ('Test/Fold', 9000);
    INSERT INTO mysql.time_zone_transition_type VALUES (9000, 0, 3600, 0, 'W'), (9000, 1, 7200, 1, 'S');
    INSERT INTO mysql.time_zone_transition VALUES (9000, 1585443600, 1), (9000, 1603587600, 0)";

async fn start() -> Differential {
    let shop =
        Differential::start_with_tables(1, &TABLES, |cluster| cluster.proxy_option("gather_budget_mb = 4")).await;
    for mut administrator in shop.administrators().await {
        run(&mut administrator, FOLDING_ZONE).await;
    }
    shop
}

pub async fn run(client: &mut Conn, sql: &str) {
    let outcome = async { client.query_iter(sql).await?.drop_result().await }.await;
    outcome.unwrap_or_else(|error| panic!("{sql}: {error}"));
}

pub async fn one<Row: FromRow + Send + 'static>(client: &mut Conn, sql: &str) -> Row {
    client.query_first(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}")).expect("one row")
}

pub async fn error_of(client: &mut Conn, sql: &str) -> ServerError {
    match client.query_drop(sql).await {
        Err(Error::Server(error)) => error,
        outcome => panic!("{sql}: expected an error packet, got {outcome:?}"),
    }
}
