//! Primary-key lookups that arrive together share a server connection, and no client may notice.

use futures_util::future::{join, join_all};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Value};
use rhumb_tests::Cluster;

use crate::fixture::{NARROW, PATIENCE, SHOP, await_running, error_of, fresh_keys, one, rows, run};

const CLIENTS: usize = 24;
const ROUNDS: usize = 20;

/// A client, and the key of a profile on shard 7 that is named after that key.
async fn client_with_profile(cluster: &Cluster) -> (Conn, i64) {
    let (mut client, [key, _]) = (cluster.client().await, fresh_keys());
    run(&mut client, &format!("INSERT INTO profiles VALUES ({key}, 'user {key}', FROM_UNIXTIME(86400))")).await;
    (client, key)
}

/// Runs `work` with each client's number, once all of them are connected.
async fn all_at_once(cluster: &Cluster, work: impl AsyncFn(usize, Conn, i64)) {
    let clients = join_all((0..CLIENTS).map(|_| client_with_profile(cluster))).await;
    join_all(clients.into_iter().enumerate().map(|(number, (client, key))| work(number, client, key))).await;
}

fn look_up(key: impl std::fmt::Display) -> String {
    format!("SELECT name FROM profiles WHERE user_id = {key}")
}

#[tokio::test]
async fn each_client_gets_its_own_row_under_its_own_settings() {
    for cluster in [&SHOP, &NARROW] {
        all_at_once(&*cluster.get().await, async |number, mut client, key| {
            let hours = number % 3;
            run(&mut client, &format!("SET time_zone = '+0{hours}:00'")).await;
            let sql = "SELECT name, seen FROM profiles WHERE user_id = ";
            let expected = (format!("user {key}"), format!("1970-01-02 0{hours}:00:00"));
            for _ in 0..ROUNDS {
                assert_eq!(one::<(String, String)>(&mut client, &format!("{sql}{key}")).await, expected);
                let bound = client.exec::<(String, Value), _, _>(format!("{sql}?"), (key,)).await;
                let seen = Value::Date(1970, 1, 2, hours as u8, 0, 0, 0);
                assert_eq!(bound.unwrap(), [(expected.0.clone(), seen)]);
                assert_eq!(rows::<String>(&mut client, &look_up(-key)).await, [""; 0]);
            }
        })
        .await;
    }
}

#[tokio::test]
async fn errors_and_warnings_reach_only_their_own_client() {
    all_at_once(&*SHOP.get().await, async |number, mut client, key| {
        for round in 0..ROUNDS {
            let expected: &[u16] = match (number + round) % 3 {
                0 => {
                    let overflows = format!("{} AND user_id + {} > 0", look_up(key), i64::MAX);
                    assert_eq!(error_of(&mut client, &overflows).await.code, 1690);
                    &[1690]
                }
                kind => {
                    let (condition, warnings) = if kind == 1 { ("AND name = 0", &[1292][..]) } else { ("", &[][..]) };
                    let name: String = one(&mut client, &format!("{} {condition}", look_up(key))).await;
                    assert_eq!((name, client.get_warnings().into()), (format!("user {key}"), warnings.len()));
                    warnings
                }
            };
            let warnings: Vec<(String, u16, String)> = rows(&mut client, "SHOW WARNINGS").await;
            assert_eq!(warnings.iter().map(|warning| warning.1).collect::<Vec<_>>(), expected);
        }
    })
    .await;
}

#[tokio::test]
async fn a_locked_shard_holds_up_only_its_own_lookups() {
    let cluster = SHOP.exclusive().await;
    let on_primary = |key| format!("/*rhumb:primary*/ {}", look_up(key));
    let mut free = join_all((0..CLIENTS).map(|_| client_with_profile(&cluster))).await;
    let (mut held, mut locker) = (cluster.client().await, cluster.shard(8).await);
    for _ in 0..5 {
        run(&mut locker, "LOCK TABLES profiles WRITE").await;
        let others = async {
            let each = free.iter_mut().map(async |(client, key)| {
                assert_eq!(one::<String>(client, &on_primary(*key)).await, format!("user {key}"));
            });
            // The lock is only given up after this, so lookups that were stuck behind it would never end.
            tokio::time::timeout(PATIENCE, join_all(each)).await.expect("lookups on another shard to end");
            await_running(cluster.primary("a"), "user_id = 8", 1).await;
            run(&mut locker, "UNLOCK TABLES").await;
        };
        assert_eq!(join(rows::<String>(&mut held, &on_primary(8)), others).await.0, [""; 0]);
    }
}
