//! sysbench, with its default AUTO_INCREMENT key.

use std::process::Command;

use rhumb_tests::Output;

use crate::{CLUSTER, numbers};

#[tokio::test]
async fn sysbench_prepares_and_inserts() {
    let cluster = CLUSTER.get().await;
    let sysbench = async |arguments: &[&str]| {
        let mut sysbench = Command::new("sysbench");
        sysbench.args(["--db-driver=mysql", "--mysql-host=127.0.0.1", "--mysql-user=app", "--mysql-password=app"]);
        sysbench.args(["--mysql-db=shop", &format!("--mysql-port={}", cluster.port()), "--table-size=5000"]);
        Output::of(sysbench.args(arguments)).await.succeeded()
    };
    let mut client = cluster.client().await;
    sysbench(&["oltp_read_write", "prepare"]).await;
    assert_eq!(numbers(&mut client, "SELECT id FROM sbtest1 ORDER BY id").await, Vec::from_iter(1..=5000));
    for mode in ["--db-ps-mode=auto", "--db-ps-mode=disable"] {
        sysbench(&["oltp_insert", mode, "--threads=8", "--events=500", "--time=0", "run"]).await;
    }
    assert_eq!(numbers(&mut client, "SELECT id FROM sbtest1 ORDER BY id").await, Vec::from_iter(1..=6000));
    assert_eq!(numbers(&mut cluster.shard(3).await, "SELECT COUNT(*) FROM sbtest1 WHERE id % 4 = 3").await, [1500]);
}
