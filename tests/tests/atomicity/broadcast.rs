//! The copies of a broadcast table under concurrent writers.

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use rhumb_tests::Cluster;

use crate::fixture::{DEADLOCK, THREE_GROUPS, balance_of, error_code, open_accounts, run};

const WRITES_A_CLIENT: usize = 8;

/// Their order matters, and some depend on which rows exist, on the clock or on chance.
fn random_write(random: &mut fastrand::Rng) -> String {
    let (id, n) = (random.u8(..6), random.u8(1..100));
    match random.u8(..7) {
        0 => format!("INSERT IGNORE INTO rates (id, value) VALUES ({id}, {n})"),
        1 => {
            format!("INSERT INTO rates (id, value) VALUES ({id}, {n}) ON DUPLICATE KEY UPDATE value = value * 3 % 101")
        }
        2 => format!("REPLACE INTO rates (id, value, token) VALUES ({id}, RAND() * 100, UUID())"),
        3 => format!("UPDATE rates SET value = (value * 7 + {n}) % 101"),
        4 => format!("UPDATE rates SET value = {n}, token = NOW(6) WHERE value % 2 = {id} % 2"),
        5 => format!("UPDATE rates SET value = {n} WHERE id = {id}"),
        _ => format!("DELETE FROM rates WHERE value % 3 = {id} % 3"),
    }
}

/// Gives the number of writes that were committed.
async fn write_at_random(client: &mut Conn, seed: u64, accounts: [u32; 3]) -> usize {
    let (mut random, mut committed) = (fastrand::Rng::with_seed(seed), 0);
    for _ in 0..WRITES_A_CLIENT {
        // Half are in a transaction that began on any group.
        if random.bool() {
            run(client, &["BEGIN", &balance_of(accounts[random.usize(..3)])]).await;
        }
        let sql = random_write(&mut random);
        match client.query_drop(&sql).await {
            Ok(()) => committed += 1,
            Err(error) => {
                let message = error.to_string();
                assert_eq!(error_code(Err(error)), Some(DEADLOCK), "{sql}: {message}");
            }
        }
        run(client, &["COMMIT"]).await;
    }
    committed
}

async fn assert_copies_are_identical(cluster: &Cluster, level: &str) {
    let mut first = None;
    for (primary, shards) in cluster.primaries() {
        let mut connection = primary.connect().await.unwrap();
        for shard in shards {
            let sql = format!("SELECT * FROM {}.rates ORDER BY id", Cluster::schema_of(shard));
            let copy = connection.query_map(sql, Row::unwrap).await.unwrap();
            assert_eq!(&copy, first.get_or_insert_with(|| copy.clone()), "shard {shard} beside shard 0 at {level}");
        }
    }
}

#[tokio::test]
async fn concurrent_writers_leave_identical_copies() {
    let cluster = THREE_GROUPS.get().await;
    let (other, accounts) = (cluster.start_another_proxy().await, open_accounts(&cluster).await);
    let table = "CREATE TABLE rates (id INT PRIMARY KEY, value INT, token VARCHAR(40),
        changed TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6))";
    run(&mut cluster.client().await, &[table]).await;
    let mut clients = [cluster.client().await, cluster.client().await, other.client().await, other.client().await];
    for (level, seeds) in [("REPEATABLE READ", 0..), ("READ COMMITTED", 100..)] {
        let writers = clients.iter_mut().zip(seeds).map(async |(client, seed)| {
            run(client, &[format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}")]).await;
            write_at_random(client, seed, accounts).await
        });
        let committed: usize = join_all(writers).await.into_iter().sum();
        assert!(committed * 2 > clients.len() * WRITES_A_CLIENT, "only {committed} writes got through at {level}");
        assert_copies_are_identical(&cluster, level).await;
    }
}
