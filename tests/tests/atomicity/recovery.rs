//! One fault, met by a commit at each of its steps.

use std::time::Duration;

use futures_util::future::join;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Moment};
use rustix::process::Signal;

use crate::fixture::{
    THREE_GROUPS, await_end_of, await_recovery, balances, deposit, open_accounts, prepared, restart_primary, run,
};
use crate::steps::{Ending, Point, Role, Stalled, Step};
use crate::transfer::Answer;

const BOTH_ROLES: &[Role] = &[Role::Decider, Role::Branch];

#[track_caller]
fn assert_applied_from(first: Point, endings: &[Ending]) {
    for Ending { point, receipt, is_applied } in endings {
        assert_eq!(*is_applied, *point >= first, "whether it was applied: {receipt:?}");
    }
}

/// The audit has shown that a definite answer is a true one.
#[track_caller]
fn assert_definite(ending: &Ending) {
    assert!(matches!(ending.receipt.answer, Answer::Acknowledged | Answer::Failed(_)), "{:?}", ending.receipt);
}

async fn crash_proxy_at(cluster: &Cluster, points: impl IntoIterator<Item = Point>) -> Stalled {
    let mut stalled = Stalled::at(cluster, points).await;
    cluster.kill_proxy();
    stalled.cut(BOTH_ROLES);
    stalled
}

#[tokio::test]
async fn a_restarted_proxy_settles_what_it_left() {
    let cluster = THREE_GROUPS.exclusive().await;
    let stalled = crash_proxy_at(&cluster, Point::all()).await;
    cluster.start_proxy().await;
    assert_applied_from(Point::DECIDED, &stalled.audit(&cluster).await);
}

#[tokio::test]
async fn another_proxy_settles_while_the_owner_stays_down() {
    let cluster = THREE_GROUPS.exclusive().await;
    let _other = cluster.start_another_proxy().await;
    let endings = crash_proxy_at(&cluster, Point::all()).await.audit(&cluster).await;
    cluster.start_proxy().await;
    assert_applied_from(Point::DECIDED, &endings);
}

#[tokio::test]
async fn a_dead_proxys_last_statement_may_arrive_during_recovery() {
    let cluster = THREE_GROUPS.exclusive().await;
    let mut stalled = Stalled::at(&cluster, Point::all()).await;
    cluster.start_proxy().await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    stalled.release();
    for Ending { point, receipt, is_applied } in stalled.audit(&cluster).await {
        // A late COMMIT races with recovery, and either may win.
        let may_go_either_way = point == Point(Step::Commit, Moment::Before);
        assert!(may_go_either_way || is_applied == (point >= Point::DECIDED), "{receipt:?}");
    }
}

#[tokio::test]
async fn another_proxy_settles_for_a_frozen_owner_which_then_tells_the_truth() {
    let cluster = THREE_GROUPS.exclusive().await;
    let _other = cluster.start_another_proxy().await;
    let mut stalled = Stalled::at(&cluster, Point::all()).await;
    cluster.signal_proxy(Signal::STOP);
    stalled.release();
    await_recovery(&cluster).await;
    // Once more, for the prepares that were released just now.
    await_recovery(&cluster).await;
    cluster.signal_proxy(Signal::CONT);
    for ending in stalled.audit(&cluster).await {
        // It may say that it does not know, since a decision could have been purged while it slept.
        assert_ne!(ending.receipt.answer, Answer::Missing);
        assert!(ending.is_applied || ending.point < Point::DECIDED, "{:?}", ending.receipt);
    }
}

#[tokio::test]
async fn a_slow_commit_is_not_taken_for_a_dead_one() {
    let cluster = THREE_GROUPS.exclusive().await;
    let _other = cluster.start_another_proxy().await;
    let mut stalled = Stalled::at(&cluster, Point::all().filter(|point| point.0 == Step::Prepare)).await;
    tokio::time::sleep(Duration::from_secs(6)).await;
    stalled.release();
    for Ending { receipt, .. } in stalled.audit(&cluster).await {
        assert_eq!(receipt.answer, Answer::Acknowledged, "{receipt:?}");
    }
}

#[tokio::test]
async fn a_cut_connection_gives_a_definite_answer() {
    let cluster = THREE_GROUPS.exclusive().await;
    let mut stalled = Stalled::at(&cluster, Point::all()).await;
    stalled.cut(BOTH_ROLES);
    let endings = stalled.audit(&cluster).await;
    assert_applied_from(Point::DECIDED, &endings);
    endings.iter().for_each(assert_definite);
}

/// The primary stays down until every client has its answer.
async fn crash_primary(cluster: &Cluster, role: Role) -> Vec<Ending> {
    let mut stalled = Stalled::at(cluster, Point::all()).await;
    cluster.primary(role.group()).kill();
    stalled.cut(&[role]);
    stalled.await_answers().await;
    restart_primary(cluster, role.group()).await;
    stalled.audit(cluster).await
}

#[tokio::test]
async fn a_dead_deciding_primary_leaves_only_its_commit_unknown() {
    let endings = crash_primary(&*THREE_GROUPS.exclusive().await, Role::Decider).await;
    assert_applied_from(Point::DECIDED, &endings);
    for ending in &endings {
        match ending.point {
            Point(Step::Commit, _) => assert_eq!(ending.receipt.answer, Answer::Unknown),
            // Its COMMIT may go out before the proxy has noticed.
            Point(Step::InsertDecision | Step::Prepare, _) => assert_ne!(ending.receipt.answer, Answer::Missing),
            Point(Step::CommitBranch, _) => assert_definite(ending),
        }
    }
}

#[tokio::test]
async fn a_branch_that_was_prepared_outlives_its_primary() {
    let endings = crash_primary(&*THREE_GROUPS.exclusive().await, Role::Branch).await;
    assert_applied_from(Point(Step::Commit, Moment::Before), &endings);
    endings.iter().for_each(assert_definite);
}

#[tokio::test]
async fn a_write_to_one_group_whose_reply_is_lost_is_unknown_and_not_replayed() {
    let cluster = THREE_GROUPS.exclusive().await;
    for is_transaction in [true, false] {
        let ([_, b, _], mut client) = (open_accounts(&cluster).await, cluster.client().await);
        let (last, seen_as) = if is_transaction { ("COMMIT".to_owned(), "COMMIT") } else { (deposit(b, 1), "UPDATE") };
        if is_transaction {
            run(&mut client, &["BEGIN", &deposit(b, 1)]).await;
        }
        let trap = cluster.tap("b").arm(Moment::After, move |sql| sql.starts_with(seen_as));
        let (outcome, ()) = join(client.query_drop(&last), async { trap.sprung().await.cut() }).await;
        assert_eq!(Answer::of(outcome), Answer::Unknown, "{last}");
        assert_eq!(balances(&cluster, [b]).await, [1]);
    }
}

#[tokio::test]
async fn an_orphan_that_wrote_no_rows_is_settled() {
    let cluster = THREE_GROUPS.exclusive().await;
    for (point, expected) in [(Point(Step::Commit, Moment::Before), [0, 0, 0]), (Point::DECIDED, [1, 0, 1])] {
        let ([a, b, c], mut client) = (open_accounts(&cluster).await, cluster.client().await);
        // It matches its row and changes nothing.
        run(&mut client, &["BEGIN", &deposit(a, 1), &deposit(b, 0), &deposit(c, 1)]).await;
        let trap = point.arm(cluster.tap("a"));
        let crash = async {
            let held = trap.sprung().await;
            cluster.kill_proxy();
            held.cut();
        };
        join(client.query_drop("COMMIT"), crash).await.0.unwrap_err();
        cluster.start_proxy().await;
        await_recovery(&cluster).await;
        assert_eq!(balances(&cluster, [a, b, c]).await, expected);
    }
}

#[tokio::test]
async fn the_prepared_transactions_of_others_are_left_alone() {
    let cluster = THREE_GROUPS.exclusive().await;
    // The second differs from one of Rhumb's only in its format.
    let ids = ["'theirs'".to_owned(), format!("'{}.1.2', 'a', 7", "5".repeat(32))];
    let accounts = [open_accounts(&cluster).await[1], open_accounts(&cluster).await[1]];
    for (id, account) in ids.iter().zip(accounts) {
        let [start, end, prepare] = ["START", "END", "PREPARE"].map(|verb| format!("XA {verb} {id}"));
        let mut stranger = cluster.shard(Cluster::shard_of(account.into())).await;
        run(&mut stranger, &[start, deposit(account, 1), end, prepare]).await;
        stranger.disconnect().await.unwrap();
    }
    let foreign = prepared(&cluster).await;

    // Orphans of its own show when recovery has been through the list.
    let stalled = crash_proxy_at(&cluster, [Point(Step::Commit, Moment::Before), Point::DECIDED]).await;
    let mut orphans = prepared(&cluster).await;
    orphans.retain(|branch| !foreign.contains(branch));
    assert!(!orphans.is_empty());
    cluster.start_proxy().await;
    await_end_of(&cluster, orphans).await;

    run(&mut cluster.primary("b").connect().await.unwrap(), &ids.map(|id| format!("XA COMMIT {id}"))).await;
    assert_eq!(balances(&cluster, accounts).await, [1, 1]);
    assert_applied_from(Point::DECIDED, &stalled.audit(&cluster).await);
}
