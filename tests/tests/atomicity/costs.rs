//! What a transaction sends to each server.

use rhumb_tests::{Cluster, Traffic};

use crate::fixture::{THREE_GROUPS, balance_of, balances, deposit, open_accounts, run};

/// The traffic of groups `a`, `b` and `c`. The statements run twice, since the first run may set connections up.
async fn traffic_of(cluster: &Cluster, statements: &[&str]) -> [Traffic; 3] {
    let (mut client, taps) = (cluster.client().await, ["a", "b", "c"].map(|group| cluster.tap(group)));
    run(&mut client, statements).await;
    taps.iter().for_each(|tap| drop(tap.take_traffic()));
    run(&mut client, statements).await;
    taps.map(|tap| tap.take_traffic().of_connections_with("ledger"))
}

fn counts(traffic: &[Traffic; 3], text: &str) -> [usize; 3] {
    traffic.each_ref().map(|traffic| traffic.count(text))
}

#[tokio::test]
async fn a_transaction_on_one_group_costs_what_it_would_without_a_proxy() {
    let cluster = THREE_GROUPS.exclusive().await;
    let [_, b, _] = open_accounts(&cluster).await;
    let (read, write) = (balance_of(b), deposit(b, 1));
    let other_shard = format!("REPLACE INTO ledger VALUES ({}, 0, 0)", b + 1);
    for statements in [
        &["BEGIN", &read, &write, &other_shard, "COMMIT"][..],
        &["BEGIN", &write, "ROLLBACK"],
        &["BEGIN", "SET @a = 1", "SELECT 1", &write, "COMMIT"],
        &["SET autocommit = 0", &write, &other_shard, "COMMIT"],
        &["BEGIN", &write, "SAVEPOINT s", &other_shard, "ROLLBACK TO s", "COMMIT"],
    ] {
        let traffic = traffic_of(&cluster, statements).await;
        assert_eq!([counts(&traffic, "XA "), counts(&traffic, "_rhumb")], [[0; 3]; 2], "{traffic:#?}");
        let round_trips: usize = traffic.iter().map(Traffic::round_trips).sum();
        assert!((1..=statements.len()).contains(&round_trips), "{statements:?} took {traffic:#?}");
    }
    assert_eq!(balances(&cluster, [b]).await, [8]);
}

#[tokio::test]
async fn only_the_second_written_group_onwards_is_prepared() {
    let cluster = THREE_GROUPS.exclusive().await;
    let accounts = open_accounts(&cluster).await;
    let ([read_a, read_b, read_c], [write_a, write_b, write_c]) =
        (accounts.map(balance_of), accounts.map(|account| deposit(account, 1)));
    for (statements, decisions, prepares) in [
        ([&read_a, &read_b, &read_c], [0, 0, 0], [0, 0, 0]),
        ([&write_a, &read_b, &read_c], [0, 0, 0], [0, 0, 0]),
        ([&read_a, &write_b, &read_c], [0, 0, 0], [0, 0, 0]),
        ([&write_a, &read_b, &write_c], [1, 0, 0], [0, 0, 1]),
        ([&write_c, &write_b, &write_a], [0, 0, 1], [1, 1, 0]),
        // The first group decides even so, since it cannot be prepared.
        ([&read_a, &write_b, &write_c], [1, 0, 0], [0, 1, 1]),
    ] {
        let [first, second, third] = statements;
        let traffic = traffic_of(&cluster, &["BEGIN", first, second, third, "COMMIT"]).await;
        assert_eq!(
            [counts(&traffic, "decisions"), counts(&traffic, "XA PREPARE")],
            [decisions, prepares],
            "{traffic:#?}"
        );
    }
    assert_eq!(balances(&cluster, accounts).await, [6, 6, 6]);
}
