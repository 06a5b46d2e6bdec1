//! The sandbox against a real server program.

use mysql_async::prelude::Queryable;
use rhumb_sandbox::{Sandbox, Server};

const READ_ONLY_ERROR: u16 = 1290;

async fn count_rows(server: &Server) -> u32 {
    server.connect().await.unwrap().query_first("SELECT COUNT(*) FROM d.t").await.unwrap().unwrap()
}

async fn run(server: &Server, sql: &str) -> mysql_async::Result<()> {
    server.connect().await.unwrap().query_drop(sql).await
}

#[tokio::test]
async fn a_group_replicates_through_faults_and_leaves_nothing_behind() {
    let sandbox = Sandbox::builder(&["a"]).replicas(1).semi_sync().start().await.unwrap();
    let (primary, replica) = (&sandbox.groups()[0].primary, &sandbox.groups()[0].replicas[0]);
    sandbox.catch_up().await.unwrap();
    for sql in ["CREATE DATABASE d", "CREATE TABLE d.t (id INT PRIMARY KEY)", "INSERT INTO d.t VALUES (1)"] {
        run(primary, sql).await.unwrap();
    }
    sandbox.catch_up().await.unwrap();
    assert_eq!(count_rows(replica).await, 1);

    let acknowledged = "SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_%_yes_tx'";
    let acknowledged: Option<(String, u32)> = primary.connect().await.unwrap().query_first(acknowledged).await.unwrap();
    assert_eq!(acknowledged.unwrap().1, 3);

    replica.pause_replication().await.unwrap();
    run(primary, "INSERT INTO d.t VALUES (2)").await.unwrap();
    assert_eq!(count_rows(replica).await, 1);
    replica.resume_replication().await.unwrap();
    sandbox.catch_up().await.unwrap();
    assert_eq!(count_rows(replica).await, 2);

    primary.kill();
    assert!(primary.connect().await.is_err());
    primary.restart().await.unwrap();
    replica.restart().await.unwrap();
    run(primary, "INSERT INTO d.t VALUES (3)").await.unwrap();
    sandbox.catch_up().await.unwrap();
    assert_eq!(count_rows(replica).await, 3);

    let refused = run(replica, "INSERT INTO d.t VALUES (4)").await;
    assert!(matches!(&refused, Err(mysql_async::Error::Server(error)) if error.code == READ_ONLY_ERROR), "{refused:?}");

    replica.freeze().unwrap();
    let (folder, urls) = (sandbox.folder().to_owned(), [primary.url(), replica.url()]);
    drop(sandbox);
    assert!(!folder.exists());
    for url in urls {
        assert!(rhumb_sandbox::connect(&url).await.is_err());
    }
}

#[tokio::test]
async fn a_semi_sync_group_changes_its_primary_by_plan_and_after_a_freeze() {
    let sandbox = Sandbox::builder(&["a"]).replicas(2).semi_sync().start().await.unwrap();
    let group = &sandbox.groups()[0];
    for sql in ["CREATE DATABASE d", "CREATE TABLE d.t (id INT PRIMARY KEY)"] {
        run(&group.primary, sql).await.unwrap();
    }
    group.switch_over(&group.replicas[0]).await.unwrap();
    assert!(run(&group.primary, "INSERT INTO d.t VALUES (0)").await.is_err());

    // Only the second replica receives the row, so it must be the heir.
    group.primary.stop_receiving().await.unwrap();
    run(&group.replicas[0], "INSERT INTO d.t VALUES (1)").await.unwrap();
    group.replicas[0].freeze().unwrap();
    let heir = group.fail_over().await.unwrap();
    assert_eq!(heir.port(), group.replicas[1].port());
    run(heir, "INSERT INTO d.t VALUES (2)").await.unwrap();

    group.replicas[0].thaw().unwrap();
    group.rejoin(&group.replicas[0]).await.unwrap();
    group.catch_up().await.unwrap();
    for member in group.members() {
        assert_eq!(count_rows(member).await, 2);
    }
}
