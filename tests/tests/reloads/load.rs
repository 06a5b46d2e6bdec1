//! No edit drops a connection, a prepared statement or a transaction.

use std::cell::Cell;

use futures_util::future::join_all;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, RulesFile, connect, eventually};
use rustix::process::Signal;

use crate::{IN_FORCE, reaction_to};

const TELLERS: usize = 4;
const ADD: &str = "UPDATE accounts SET balance = balance + ? WHERE id = ?";

/// Each pair has one account on either group.
fn accounts(pair: usize) -> [usize; 2] {
    [pair * 2, pair * 2 + 1]
}

/// Makes transfers until `is_over`, and reads each back.
async fn transfer(mut client: Conn, pair: usize, made: &Cell<i64>, is_over: &Cell<bool>) {
    let ([from, to], add) = (accounts(pair), client.prep(ADD).await.unwrap());
    let read = client.prep("SELECT balance FROM accounts WHERE id = ?").await.unwrap();
    while !is_over.get() {
        client.query_drop("BEGIN").await.unwrap();
        client.exec_batch(&add, [(-1, from), (1, to)]).await.unwrap();
        client.query_drop("COMMIT").await.unwrap();
        made.set(made.get() + 1);
        assert_eq!(client.exec_first(&read, (to,)).await.unwrap(), Some(made.get()));
    }
}

fn edits(cluster: &Cluster) -> Vec<String> {
    let guest = |rules: &mut RulesFile| rules.tables += "\n[users.guest]\npassword = \"guest\"\ndatabases = [\"shop\"]";
    let without_replicas = cluster.rules_text().replace("replicas =", "# replicas =");
    vec![
        cluster.rules_text_with(guest),
        cluster.rules_text_with(|rules| rules.user_options += "max_shards = 2\n"),
        cluster.rules_text_with(|rules| rules.proxy_options += "pool_size = 9\n"),
        without_replicas,
        cluster.rules_text_with(|rules| rules.weights = vec![3]),
        cluster.rules_text_with(|rules| {
            rules.tables += "\nbadges = { key = \"owner\" }";
            guest(rules);
        }),
    ]
}

#[tokio::test]
async fn edits_under_load_drop_no_connection_or_transaction() {
    let cluster = Cluster::builder(r#"accounts = { key = "id" }"#).shards(2).replicas().start().await;
    let mut client = cluster.client().await;
    client.query_drop("CREATE TABLE accounts (id INT PRIMARY KEY, balance INT DEFAULT 0)").await.unwrap();
    client.exec_batch("INSERT INTO accounts (id) VALUES (?)", (0..2 * TELLERS + 4).map(|id| (id,))).await.unwrap();
    let (made, is_over) = ([const { Cell::new(0) }; TELLERS], Cell::new(false));
    let tellers = (0..TELLERS).map(async |pair| transfer(cluster.client().await, pair, &made[pair], &is_over).await);

    let editor = async {
        // One transaction lasts through all edits, and another through each.
        let mut lasting = cluster.client().await;
        let (lasting_add, add) = (lasting.prep(ADD).await.unwrap(), client.prep(ADD).await.unwrap());
        lasting.query_drop("BEGIN").await.unwrap();
        for rules in edits(&cluster) {
            lasting.exec_batch(&lasting_add, accounts(TELLERS).map(|id| (1, id))).await.unwrap();
            let [first, second] = accounts(TELLERS + 1);
            client.query_drop("BEGIN").await.unwrap();
            client.exec_drop(&add, (1, first)).await.unwrap();
            let edit = async {
                cluster.write_rules(&rules);
                if rules.contains("badges") {
                    cluster.rhumb(&["apply", cluster.rules_path(), "--yes"]).await.succeeded();
                }
                cluster.signal_proxy(Signal::HUP);
            };
            reaction_to(&cluster, edit, IN_FORCE).await;
            client.exec_drop(&add, (1, second)).await.unwrap();
            client.query_drop("COMMIT").await.unwrap();
            let before = made.each_ref().map(Cell::get);
            let go_on = || async { made.iter().zip(before).all(|(now, before)| now.get() > before + 3) };
            eventually("more transfers", go_on).await;
        }
        lasting.query_drop("COMMIT").await.unwrap();
        is_over.set(true);
    };
    tokio::join!(join_all(tellers), editor);

    let mut guest = connect(&cluster.url().replace("app:app", "guest:guest")).await.unwrap();
    let expected = made.iter().flat_map(|made| [-made.get(), made.get()]).chain([edits(&cluster).len() as i64; 4]);
    let balances: Vec<i64> = guest.query("SELECT balance FROM accounts ORDER BY id").await.unwrap();
    assert_eq!(balances, Vec::from_iter(expected));
    guest.query_drop("CREATE TABLE badges (owner INT)").await.unwrap();
    cluster.shard(1).await.query_drop("SELECT owner FROM badges").await.unwrap();
}
