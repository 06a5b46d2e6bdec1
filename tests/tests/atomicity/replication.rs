//! Crashes of primaries that have semi-sync replicas.

use mysql_async::Row;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Flavour, Moment, Server, eventually};

use crate::crashes::crash_and_audit;
use crate::fixture::{builder, prepared_on, restart_primary, run, start};
use crate::steps::{Point, Stalled, Step};

async fn replication_error(replica: &Server) -> Option<String> {
    let status: Option<Row> =
        replica.connect_as_admin().await.unwrap().query_first("SHOW REPLICA STATUS").await.unwrap();
    status.expect("a replica").get("Last_SQL_Error").filter(|error: &String| !error.is_empty())
}

/// Fails with the error that stops the replica.
async fn catch_up(replica: &Server, primary: &Server) -> Result<(), String> {
    let stop = eventually("the replica to catch up", || async { replication_error(replica).await.is_some() });
    tokio::select! {
        caught_up = replica.catch_up_with(primary) => caught_up.map_err(|error| error.to_string()),
        () = stop => Err(replication_error(replica).await.unwrap_or_default()),
    }
}

async fn ledger(server: &Server, shard: u32) -> Vec<(u32, u32, i64)> {
    let sql = format!("SELECT * FROM {}.ledger ORDER BY account, transfer", Cluster::schema_of(shard));
    server.connect().await.unwrap().query(sql).await.unwrap()
}

async fn assert_replicas_agree(cluster: &Cluster) {
    for (group, (primary, shards)) in ["a", "b"].into_iter().zip(cluster.primaries()) {
        let replica = cluster.replica(group);
        assert_eq!(catch_up(replica, primary).await, Ok(()), "the replica of {group}");
        assert_eq!(prepared_on(replica).await, [""; 0], "on the replica of {group}");
        let (original, copy) = (ledger(primary, shards.start).await, ledger(replica, shards.start).await);
        assert!(original == copy, "group {group} has {} lines, and its replica {}", original.len(), copy.len());
    }
}

/// Kills a primary that has written the step to its binary log and waits for its replica.
async fn crash_within(cluster: &Cluster, step: Step) {
    let group = step.role().group();
    let mut stalled = Stalled::at(cluster, [Point(step, Moment::Before)]).await;
    cluster.replica(group).freeze().unwrap();
    stalled.release();
    let is_waiting = || async {
        let sql = "SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'";
        cluster.primary(group).connect().await.unwrap().query_first::<u8, _>(sql).await.unwrap().is_some()
    };
    eventually("the primary to wait for its replica", is_waiting).await;
    cluster.primary(group).kill();
    cluster.replica(group).thaw().unwrap();
    restart_primary(cluster, group).await;
    stalled.audit(cluster).await;
}

/// MariaDB logs XA PREPARE and XA COMMIT before InnoDB does them, and does not reconcile the two after a crash. Its
/// primary stays right, but the replica needs what an operator would do here.
async fn mend_mariadb_replica(cluster: &Cluster, step: Step) {
    let (primary, replica) = (cluster.primary(step.role().group()), cluster.replica(step.role().group()));
    let mut operator = replica.connect_as_admin().await.unwrap();
    while let Err(error) = catch_up(replica, primary).await {
        // The primary had the branch prepared again, and so has logged its commit twice.
        assert!(step == Step::CommitBranch && error.contains("XAER_NOTA"), "{error}");
        run(&mut operator, &["STOP REPLICA", "SET GLOBAL sql_slave_skip_counter = 1", "START REPLICA"]).await;
    }
    if step == Step::Prepare {
        // The primary has forgotten these, and so will never log their end.
        let forgotten: Vec<(i64, u32, u32, String)> = operator.query("XA RECOVER FORMAT = 'SQL'").await.unwrap();
        for (.., id) in forgotten {
            run(&mut operator, &["SET sql_log_bin = 0", &format!("XA ROLLBACK {id}")]).await;
        }
    }
}

#[tokio::test]
async fn primaries_with_replicas_may_die_within_any_step() {
    let cluster = start(builder().semi_sync_replicas()).await;
    for step in [Step::Prepare, Step::Commit, Step::CommitBranch] {
        crash_within(&cluster, step).await;
        if cluster.flavour() == Flavour::MariaDb {
            mend_mariadb_replica(&cluster, step).await;
        }
        assert_replicas_agree(&cluster).await;
    }
    crash_and_audit(&cluster, 10).await;
    // Any of those kills may have fallen within a step, after which MariaDB's replicas do not follow unaided.
    if cluster.flavour() == Flavour::MySql {
        assert_replicas_agree(&cluster).await;
    }
}
