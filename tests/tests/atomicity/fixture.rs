//! The clusters of these tests, and what their servers hold.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error};
use rhumb_tests::{Cluster, ClusterBuilder, Server, Shared};

/// Groups `a`, `b` and `c`. A test that arms a tap or reads its traffic takes it exclusively.
pub static THREE_GROUPS: Shared<Cluster> = Shared::new(|| Box::pin(start(builder().three_groups())));

pub const DEADLOCK: u16 = 1213;
const RECOVERY_DEADLINE: Duration = Duration::from_secs(10);

const RULES: &str = r#"
ledger = { key = "account" }
rates = { broadcast = true }
"#;

pub fn builder() -> ClusterBuilder {
    Cluster::builder(RULES).taps()
}

pub async fn start(builder: ClusterBuilder) -> Cluster {
    let cluster = builder.start().await;
    let ledger = "CREATE TABLE ledger (account INT, transfer INT, amount BIGINT, PRIMARY KEY (account, transfer))";
    run(&mut cluster.client().await, &[ledger]).await;
    cluster
}

/// One account on each group, which no other test uses. Each group's are on its first shard.
pub fn fresh_accounts(cluster: &Cluster) -> Vec<u32> {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let base = NEXT.fetch_add(Cluster::SHARDS, Ordering::Relaxed);
    cluster.primaries().map(|(_, shards)| base + shards.start).collect()
}

/// Accounts on groups `a`, `b` and `c`, with a balance of 0.
pub async fn open_accounts(cluster: &Cluster) -> [u32; 3] {
    let (accounts, mut client) = (fresh_accounts(cluster), cluster.client().await);
    for &account in &accounts {
        run(&mut client, &[opening(account)]).await;
    }
    accounts.try_into().expect("three groups")
}

/// An account's balance is its line for transfer 0, so that one statement can change balances and add lines.
pub fn opening(account: u32) -> String {
    format!("INSERT INTO ledger VALUES ({account}, 0, 0)")
}

pub fn deposit(account: u32, amount: i64) -> String {
    format!("UPDATE ledger SET amount = amount + {amount} WHERE account = {account} AND transfer = 0")
}

pub fn balance_of(account: u32) -> String {
    format!("SELECT amount FROM ledger WHERE account = {account} AND transfer = 0")
}

/// As the primaries have them. Fails if a lock on one was left behind.
pub async fn balances<const N: usize>(cluster: &Cluster, accounts: [u32; N]) -> [i64; N] {
    let mut balances = [0; N];
    for (balance, account) in balances.iter_mut().zip(accounts) {
        let mut shard = cluster.shard(Cluster::shard_of(account.into())).await;
        limit_lock_waits(&mut shard).await;
        *balance = shard.query_first(balance_of(account) + " FOR UPDATE").await.unwrap().expect("an open account");
    }
    balances
}

pub async fn limit_lock_waits(connection: &mut Conn) {
    run(connection, &[format!("SET innodb_lock_wait_timeout = {}", RECOVERY_DEADLINE.as_secs())]).await;
}

pub async fn run(client: &mut Conn, statements: &[impl AsRef<str>]) {
    for sql in statements.iter().map(AsRef::as_ref) {
        client.query_drop(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    }
}

/// The number in an error packet. Any other failure fails the test.
#[track_caller]
pub fn error_code(outcome: mysql_async::Result<()>) -> Option<u16> {
    outcome.err().map(|error| match error {
        Error::Server(error) => error.code,
        other => panic!("expected an error packet, got {other}"),
    })
}

/// The XA transactions that are prepared on `server`, whoever made them.
pub async fn prepared_on(server: &Server) -> Vec<String> {
    let mut connection = server.connect_as_admin().await.unwrap();
    let describe = |(format, _, _, id): (i64, u32, u32, String)| format!("{id} ({format}) on port {}", server.port());
    let prepared = connection.query_map("XA RECOVER", describe).await.unwrap();
    connection.disconnect().await.unwrap();
    prepared
}

pub async fn prepared(cluster: &Cluster) -> Vec<String> {
    futures_util::future::join_all(cluster.primaries().map(|(primary, _)| prepared_on(primary))).await.concat()
}

/// Waits for the end of each branch that is prepared now, and gives the time that this took.
pub async fn await_recovery(cluster: &Cluster) -> Duration {
    await_end_of(cluster, prepared(cluster).await).await
}

pub async fn await_end_of(cluster: &Cluster, mut branches: Vec<String>) -> Duration {
    let start = Instant::now();
    while !branches.is_empty() {
        assert!(start.elapsed() < RECOVERY_DEADLINE, "still prepared: {branches:#?}\n{}", end_of_log(cluster));
        tokio::time::sleep(Duration::from_millis(50)).await;
        let now = prepared(cluster).await;
        branches.retain(|branch| now.contains(branch));
    }
    start.elapsed()
}

pub fn end_of_log(cluster: &Cluster) -> String {
    let log = cluster.proxy_log();
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(30)..].join("\n")
}

pub async fn restart_primary(cluster: &Cluster, group: &str) {
    cluster.primary(group).restart().await.unwrap();
    await_service(cluster).await;
}

/// Waits until the proxy reaches every group.
pub async fn await_service(cluster: &Cluster) {
    let is_served = || async { cluster.client().await.query_drop("SELECT COUNT(*) FROM ledger").await.is_ok() };
    rhumb_tests::eventually("service to resume", is_served).await;
}
