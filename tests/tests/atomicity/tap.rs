//! The tap itself, since the other tests prove nothing if it stops at the wrong place.

use futures_util::future::join;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Moment, connect};

use crate::fixture::{THREE_GROUPS, balances, open_accounts, run};

#[tokio::test]
async fn a_tap_stops_before_or_after_a_statement() {
    let cluster = THREE_GROUPS.exclusive().await;
    let ([.., c], mut client) = (open_accounts(&cluster).await, cluster.client().await);
    for (moment, balance) in [(Moment::Before, 0), (Moment::After, 1)] {
        let trap = cluster.tap("c").arm(moment, |sql| sql.starts_with("UPDATE"));
        let update = client.exec_drop("UPDATE ledger SET amount = amount + 1 WHERE account = ?", (c,));
        join(update, async { trap.sprung().await.cut() }).await.0.unwrap_err();
        assert_eq!(balances(&cluster, [c]).await, [balance]);
    }
}

#[tokio::test]
async fn a_tap_counts_a_round_trip_for_each_statement_of_a_plain_client() {
    let cluster = THREE_GROUPS.exclusive().await;
    let tap = cluster.tap("a");
    let mut client = connect(&cluster.primary("a").url_at(tap.port())).await.unwrap();
    tap.take_traffic();
    // The rows outnumber the sequence numbers.
    run(&mut client, &["DO 'marker'", "SELECT 1 FROM information_schema.columns LIMIT 600", "DO 2"]).await;
    assert_eq!(tap.take_traffic().of_connections_with("marker").round_trips(), 3);
}
