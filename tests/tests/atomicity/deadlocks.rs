//! Circles of lock waits that no single server can see.

use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use crate::fixture::{
    DEADLOCK, THREE_GROUPS, balance_of, balances, deposit, error_code, limit_lock_waits, open_accounts, run,
};

const DEADLINE: Duration = Duration::from_secs(5);

/// Each client locks its account with `lock`, and then deposits into the next one's. One must give way.
async fn assert_circle_is_broken<const N: usize>(
    cluster: &Cluster,
    mut clients: [Conn; N],
    accounts: [u32; N],
    lock: fn(u32) -> String,
) {
    for (client, account) in clients.iter_mut().zip(accounts) {
        limit_lock_waits(client).await;
        run(client, &["BEGIN", &lock(account)]).await;
    }
    let start = Instant::now();
    let parties = clients.iter_mut().enumerate().map(async |(n, client)| {
        let code = error_code(client.query_drop(deposit(accounts[(n + 1) % N], 10)).await);
        assert!(start.elapsed() < DEADLINE, "party {n} got {code:?} after {:?}", start.elapsed());
        run(client, &["COMMIT"]).await;
        code
    });
    let codes = join_all(parties).await;
    assert_eq!(codes.iter().flatten().collect::<Vec<_>>(), [&DEADLOCK], "{codes:?}");

    let own_deposit = i64::from(lock(0) == write_lock(0));
    let survived = |n: usize| i64::from(codes[n % N].is_none());
    let expected = std::array::from_fn(|n| survived(n) * own_deposit + survived(n + N - 1) * 10);
    assert_eq!(balances(cluster, accounts).await, expected, "{codes:?}");
}

fn write_lock(account: u32) -> String {
    deposit(account, 1)
}

fn shared_lock(account: u32) -> String {
    balance_of(account) + " LOCK IN SHARE MODE"
}

async fn clients<const N: usize>(cluster: &Cluster) -> [Conn; N] {
    join_all([(); N].map(|()| cluster.client())).await.try_into().unwrap()
}

#[tokio::test]
async fn one_of_two_parties_gives_way() {
    let cluster = THREE_GROUPS.get().await;
    let [a, b, _] = open_accounts(&cluster).await;
    assert_circle_is_broken(&cluster, clients(&cluster).await, [a, b], write_lock).await;
}

#[tokio::test]
async fn one_of_three_parties_gives_way() {
    let cluster = THREE_GROUPS.get().await;
    assert_circle_is_broken(&cluster, clients(&cluster).await, open_accounts(&cluster).await, write_lock).await;
}

#[tokio::test]
async fn the_parties_may_use_different_proxies() {
    let cluster = THREE_GROUPS.get().await;
    let (other, [_, b, c]) = (cluster.start_another_proxy().await, open_accounts(&cluster).await);
    assert_circle_is_broken(&cluster, [cluster.client().await, other.client().await], [b, c], write_lock).await;
}

#[tokio::test]
async fn the_locks_may_be_shared_ones() {
    let cluster = THREE_GROUPS.get().await;
    let [a, b, _] = open_accounts(&cluster).await;
    assert_circle_is_broken(&cluster, clients(&cluster).await, [a, b], shared_lock).await;
}

#[tokio::test]
async fn a_party_may_stay_on_one_group() {
    let cluster = THREE_GROUPS.get().await;
    let ([a, b, _], [also_a, ..]) = (open_accounts(&cluster).await, open_accounts(&cluster).await);
    assert_circle_is_broken(&cluster, clients(&cluster).await, [a, also_a, b], write_lock).await;
}

#[tokio::test]
async fn a_long_wait_without_a_circle_is_left_alone() {
    let cluster = THREE_GROUPS.get().await;
    let ([a, b, c], [mut first, mut second, mut third]) = (open_accounts(&cluster).await, clients(&cluster).await);
    let [other_a, ..] = open_accounts(&cluster).await;
    run(&mut first, &["BEGIN", &deposit(other_a, 1), &deposit(b, 1)]).await;
    run(&mut second, &["BEGIN", &deposit(a, 1)]).await;
    run(&mut third, &["BEGIN", &deposit(c, 1)]).await;
    let finish = async |client: &mut Conn, account| run(client, &[&deposit(account, 1), "COMMIT"]).await;
    let dawdle = async {
        tokio::time::sleep(DEADLINE + Duration::from_secs(1)).await;
        run(&mut first, &["COMMIT"]).await;
    };
    join(dawdle, join(finish(&mut second, b), finish(&mut third, a))).await;
    assert_eq!(balances(&cluster, [other_a, a, b, c]).await, [1, 2, 2, 1]);
}
