//! A decision is kept for as long as a branch may need it, and no longer.

use std::time::Duration;

use futures_util::future::join;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, eventually};

use crate::fixture::{builder, opening, restart_primary, run, start};
use crate::steps::{Point, Role, Stalled};
use crate::transfer::Answer;

async fn decisions(cluster: &Cluster) -> usize {
    let mut decider = cluster.primary(Role::Decider.group()).connect().await.unwrap();
    decider.query_first("SELECT COUNT(*) FROM _rhumb.decisions").await.unwrap().unwrap()
}

/// Prepares one more branch of a transaction that is stalled, and gives its id. It names a deciding group that does not
/// exist, since recovery would settle any other long before a purge.
async fn prepare_lasting_branch(cluster: &Cluster) -> String {
    let mut connection = cluster.shard(Cluster::SHARDS - 1).await;
    let listed: Option<(i64, usize, usize, String)> = connection.query_first("XA RECOVER").await.unwrap();
    let (format, length, _, names) = listed.expect("a prepared branch");
    let id = format!("'{}', 'elsewhere', {format}", &names[..length]);
    let [start, end, prepare] = ["START", "END", "PREPARE"].map(|verb| format!("XA {verb} {id}"));
    run(&mut connection, &[start, opening(Cluster::SHARDS - 1), end, prepare]).await;
    connection.disconnect().await.unwrap();
    id
}

/// Both cases are in one test, since each has to wait for a purge.
#[tokio::test]
async fn decisions_are_purged_unless_their_branch_is_prepared_or_a_group_is_down() {
    let (up, down) = join(start(builder()), start(builder())).await;

    let mut on_dead_group = Stalled::at(&down, [Point::DECIDED]).await;
    down.primary(Role::Branch.group()).kill();
    on_dead_group.release();

    let mut finished = Stalled::at(&up, [Point::DECIDED]).await;
    let lasting = prepare_lasting_branch(&up).await;
    finished.release();
    finished.await_answers().await;
    assert_eq!(decisions(&up).await, 2);
    eventually("a decision to be purged", || async {
        tokio::time::sleep(Duration::from_millis(250)).await;
        decisions(&up).await < 2
    })
    .await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(decisions(&up).await, 1);
    assert_eq!(decisions(&down).await, 2);

    run(&mut up.shard(Cluster::SHARDS - 1).await, &[format!("XA ROLLBACK {lasting}")]).await;
    restart_primary(&down, Role::Branch.group()).await;
    for (stalled, cluster) in [(on_dead_group, &down), (finished, &up)] {
        assert!(stalled.audit(cluster).await.iter().all(|ending| ending.receipt.answer == Answer::Acknowledged));
    }
}
