//! What is undone on one group is undone on all.

use futures_util::future::join;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Moment};

use crate::fixture::{DEADLOCK, THREE_GROUPS, balances, deposit, error_code, open_accounts, opening, run};

const DUPLICATE_KEY: u16 = 1062;

#[tokio::test]
async fn a_savepoint_covers_groups_that_join_later() {
    let cluster = THREE_GROUPS.get().await;
    let ([a, b, c], mut client) = (open_accounts(&cluster).await, cluster.client().await);
    run(&mut client, &["BEGIN", "SAVEPOINT empty_one", &deposit(a, 1), &deposit(b, 1), "ROLLBACK TO empty_one"]).await;
    run(&mut client, &[&deposit(a, 2), "SAVEPOINT one", &deposit(b, 4), "SAVEPOINT two", &deposit(c, 8)]).await;
    run(&mut client, &[&deposit(a, 16), "ROLLBACK TO two", &deposit(c, 32), "ROLLBACK TO one"]).await;
    assert_eq!(error_code(client.query_drop("ROLLBACK TO two").await), Some(1305));
    run(&mut client, &[&deposit(c, 64), "RELEASE SAVEPOINT one", "COMMIT"]).await;
    assert_eq!(balances(&cluster, [a, b, c]).await, [2, 0, 64]);
}

#[tokio::test]
async fn a_failed_statement_is_undone_on_the_groups_that_it_brought_in() {
    let cluster = THREE_GROUPS.get().await;
    let ([a, b, c], mut client) = (open_accounts(&cluster).await, cluster.client().await);
    let ([new_a, new_b], duplicate) = ([a + 1, b + 1], c);
    run(&mut client, &["BEGIN", &deposit(a, 1)]).await;
    let failing = format!("INSERT INTO ledger VALUES ({new_a}, 0, 9), ({new_b}, 0, 9), ({duplicate}, 0, 9)");
    assert_eq!(error_code(client.query_drop(failing).await), Some(DUPLICATE_KEY));
    run(&mut client, &[&opening(new_a), &opening(new_b), &deposit(c, 1), "COMMIT"]).await;
    assert_eq!(balances(&cluster, [a, new_a, new_b, c]).await, [1, 0, 0, 1]);
}

#[tokio::test]
async fn a_group_whose_write_changed_nothing_does_not_stop_the_commit() {
    let cluster = THREE_GROUPS.get().await;
    let mut client = cluster.client().await;
    for amounts in [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1], [0, 0, 0]] {
        let accounts = open_accounts(&cluster).await;
        // An account that was never opened matches no row.
        let [a, b, c] = [0, 1, 2].map(|n| deposit(accounts[n] + u32::from(amounts[n] == 0), 1));
        run(&mut client, &["BEGIN", &a, &b, &c, "COMMIT"]).await;
        assert_eq!(balances(&cluster, accounts).await, amounts);
    }
}

#[tokio::test]
async fn a_deadlock_within_one_server_rolls_back_every_group() {
    let cluster = THREE_GROUPS.get().await;
    for contested in 0..3 {
        let (own, rivals) = (open_accounts(&cluster).await, open_accounts(&cluster).await);
        let mut client = cluster.client().await;
        let [a, b, c] = own.map(|account| deposit(account, 1));
        run(&mut client, &["BEGIN", &a, &b, &c]).await;

        // The server sacrifices the transaction that has written less.
        let (mut rival, rivals) = (cluster.shard(Cluster::shard_of(own[contested].into())).await, rivals[contested]);
        let ballast = (1..50).map(|line| format!("INSERT INTO ledger VALUES ({rivals}, {line}, 0)"));
        run(&mut rival, &["BEGIN".to_owned(), deposit(rivals, 1)].into_iter().chain(ballast).collect::<Vec<_>>()).await;
        let (lost, won) =
            join(client.query_drop(deposit(rivals, 1)), rival.query_drop(deposit(own[contested], 1))).await;
        assert_eq!([error_code(lost), error_code(won)], [Some(DEADLOCK), None]);
        run(&mut rival, &["ROLLBACK"]).await;

        assert_eq!(balances(&cluster, own).await, [0; 3]);
        run(&mut client, &["COMMIT", "BEGIN", &a, &b, &c, "COMMIT"]).await;
        assert_eq!(balances(&cluster, own).await, [1; 3]);
    }
}

#[tokio::test]
async fn a_lost_connection_rolls_back_every_group() {
    let cluster = THREE_GROUPS.exclusive().await;
    for (lost, group) in ["a", "b"].into_iter().enumerate() {
        let (accounts, mut client) = (open_accounts(&cluster).await, cluster.client().await);
        let writes = accounts.map(|account| deposit(account, 1));
        let [a, b, c] = &writes;
        run(&mut client, &["BEGIN", a, b, c]).await;
        let trap = cluster.tap(group).arm(Moment::After, |sql| sql.contains("ledger"));
        let (outcome, ()) = join(client.query_drop(&writes[lost]), async { trap.sprung().await.cut() }).await;
        assert!(error_code(outcome).is_some());

        assert_eq!(balances(&cluster, accounts).await, [0; 3]);
        for sql in [c, "COMMIT"] {
            assert!(error_code(client.query_drop(sql).await).is_some(), "{sql} should have failed");
        }
        run(&mut client, &["BEGIN", a, b, c, "COMMIT"]).await;
        assert_eq!(balances(&cluster, accounts).await, [1; 3]);
    }
}

#[tokio::test]
async fn a_client_that_leaves_takes_its_branches_along() {
    let cluster = THREE_GROUPS.get().await;
    let (accounts, mut client) = (open_accounts(&cluster).await, cluster.client().await);
    let [a, b, c] = accounts.map(|account| deposit(account, 1));
    run(&mut client, &["BEGIN", &a, &b, &c]).await;
    client.disconnect().await.unwrap();
    assert_eq!(balances(&cluster, accounts).await, [0; 3]);
}
