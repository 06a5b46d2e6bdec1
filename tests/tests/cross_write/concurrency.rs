//! A write that reads its rows first must not overwrite what another client has committed since.

use futures_util::future::join_all;
use mysql_async::Error;
use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use crate::fixture::{SHOP, one, run};

const DEADLOCK: u16 = 1213;
const ROUNDS: u64 = 12;

/// Runs each statement `ROUNDS` times, on a connection of its own. Gives the rows that they affected.
async fn race(cluster: &Cluster, statements: &[&str]) -> u64 {
    let repeat = async |sql: &&str| {
        let (mut client, mut affected) = (cluster.client().await, 0);
        for _ in 0..ROUNDS {
            match client.query_drop(*sql).await {
                Ok(()) => affected += client.affected_rows(),
                Err(Error::Server(error)) if error.code == DEADLOCK => {}
                Err(error) => panic!("{sql}: {error}"),
            }
        }
        affected
    };
    let affected = join_all(statements.iter().map(repeat)).await.into_iter().sum();
    assert!(affected >= ROUNDS, "only {affected} rows were written");
    affected
}

#[tokio::test]
async fn no_update_is_lost() {
    let shop = SHOP.exclusive().await;
    let mut client = shop.cluster().client().await;
    run(&mut client, "INSERT INTO owners (user_id, n) VALUES (7, 0), (70, 0)").await;
    let increments = [
        "UPDATE owners SET n = n + 1 ORDER BY n LIMIT 1",
        "UPDATE owners SET n = n + (SELECT COUNT(*) FROM orders WHERE id = 1) WHERE user_id IN (7, 70)",
        "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; UPDATE owners SET n = n + 1 ORDER BY user_id LIMIT 2",
        "UPDATE owners o JOIN orders ON orders.id = o.user_id SET o.n = o.n + 1",
        "UPDATE owners SET n = n + 1 WHERE user_id = 70",
    ];
    let affected = race(shop.cluster(), &increments).await;
    let sum: u64 = one(&mut client, "SELECT SUM(n) FROM owners").await;
    run(&mut client, "DELETE FROM owners").await;
    assert_eq!(sum, affected);
}

#[tokio::test]
async fn a_row_that_several_clients_move_stays_one_row() {
    let shop = SHOP.exclusive().await;
    let mut client = shop.cluster().client().await;
    run(&mut client, "INSERT INTO owners (user_id, n) VALUES (7, 0)").await;
    let moves = race(shop.cluster(), &["UPDATE owners SET user_id = user_id + 63, n = n + 1"; 3]).await;
    let rows: Vec<(u64, u64)> = client.query("SELECT user_id, n FROM owners").await.unwrap();
    run(&mut client, "DELETE FROM owners").await;
    assert_eq!(rows, [(7 + 63 * moves, moves)]);
}

#[tokio::test]
async fn a_write_sees_what_was_committed_after_its_transactions_snapshot() {
    let shop = SHOP.exclusive().await;
    let (mut early, mut late) = (shop.cluster().client().await, shop.cluster().client().await);
    run(&mut early, "INSERT INTO owners (user_id, n) VALUES (7, 0), (70, 0); BEGIN; SELECT * FROM owners").await;
    run(&mut late, "UPDATE owners SET n = 10").await;
    run(&mut early, "INSERT INTO imports (user_id, amount) SELECT user_id + 1, n FROM owners").await;
    run(&mut early, "UPDATE owners SET n = n + 1 ORDER BY user_id LIMIT 2; COMMIT").await;
    let sums: (u64, f64) =
        one(&mut late, "SELECT (SELECT SUM(n) FROM owners), (SELECT SUM(amount) FROM imports)").await;
    run(&mut late, "DELETE FROM owners; DELETE FROM imports").await;
    assert_eq!(sums, (22, 20.0));
}
