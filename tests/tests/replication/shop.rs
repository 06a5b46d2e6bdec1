//! The cluster that most of these tests take in turn, and ways to see which server answers.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::future::join_all;
use mysql_async::Conn;
use rhumb_tests::{Cluster, ClusterBuilder, Group, RulesFile, Server, Shared, eventually};
use tokio::sync::RwLockWriteGuard;

use crate::asking::{one, read_note, rows, run};

/// Group `a` has shards 0-3, and `b` has 4-7.
pub const SHARDS: u32 = 8;
const KEY_SHARDS: [u32; 2] = [1, 5];
/// On each of those shards.
const TELLTALES: u32 = 5_000;
/// A paused replica stays in the rotation, so that nothing but the level of consistency keeps a read from it.
const ANY_LAG: &str = "max_lag_ms = 600000";
/// A busy machine must not make a switch outlast the holding of statements.
const PATIENT: &str = "switch_wait_ms = 60000";

static CLUSTER: Shared<Cluster> = Shared::new(|| Box::pin(start(builder().replicas_a_group(2))));

const RULES: &str = r#"
notes = { key = "user_id" }
handles = { key = "user_id", unique_per_shard = ["handle"] }
posts = { key = "user_id" }
likes = { key = "user_id" }
visits = { key = "user_id" }
servers = { key = "user_id" }
ledger = { key = "account" }
colours = { broadcast = true }
"#;

/// A like goes with the post of another user. A visit changes the host's note, and so does a stamp.
const TABLES: [&str; 10] = [
    "CREATE TABLE notes (user_id BIGINT PRIMARY KEY, body VARCHAR(99))",
    "CREATE TABLE handles (user_id BIGINT PRIMARY KEY, handle BIGINT UNIQUE, score INT)",
    "CREATE TABLE posts (user_id BIGINT PRIMARY KEY)",
    "CREATE TABLE likes (user_id BIGINT PRIMARY KEY, author BIGINT,
        FOREIGN KEY (author) REFERENCES posts (user_id) ON DELETE CASCADE)",
    "CREATE TABLE visits (user_id BIGINT PRIMARY KEY, host BIGINT)",
    "CREATE TRIGGER visited AFTER INSERT ON visits FOR EACH ROW UPDATE notes SET body = 'visited' WHERE user_id = NEW.host",
    "CREATE FUNCTION stamp(host BIGINT) RETURNS INT
        BEGIN UPDATE notes SET body = 'stamped' WHERE user_id = host; RETURN 1; END",
    "CREATE TABLE ledger (account INT, transfer INT, amount BIGINT, PRIMARY KEY (account, transfer))",
    "CREATE TABLE servers (user_id BIGINT PRIMARY KEY, port INT)",
    "CREATE TABLE colours (id BIGINT PRIMARY KEY, name VARCHAR(20))",
];

pub fn builder() -> ClusterBuilder {
    let builder = Cluster::builder(RULES).shards(SHARDS).group_option(ANY_LAG).without_proxy();
    builder.proxy_option(PATIENT).server_option("--log-bin-trust-function-creators")
}

/// It has the tables, and no proxy yet.
pub async fn start(builder: ClusterBuilder) -> Cluster {
    let cluster = builder.start().await;
    cluster.on_every_shard(|_| TABLES.map(String::from).into()).await;
    for (group, (_, shards)) in cluster.sandbox().groups().iter().zip(cluster.primaries()) {
        for shard in KEY_SHARDS.into_iter().filter(|shard| shards.contains(shard)) {
            join_all(group.members().map(|member| write_telltales(member, shard))).await;
        }
    }
    cluster
}

/// Rows that differ from server to server, and so tell where a read has run.
async fn write_telltales(server: &Server, shard: u32) {
    let rows: Vec<_> = (0..TELLTALES).map(|n| format!("({}, {})", n * SHARDS + shard, server.port())).collect();
    let sql = format!("SET sql_log_bin = 0; INSERT INTO shop_{shard}.servers VALUES {}", rows.join(","));
    server.order(&sql).await.unwrap();
}

/// Two groups of a primary and two asynchronous replicas, for one test alone. That test may leave servers dead,
/// frozen, paused or switched over.
pub struct Shop(RwLockWriteGuard<'static, Cluster>);

impl Deref for Shop {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl Shop {
    pub async fn open() -> Self {
        Self::open_with(|_| ()).await
    }

    /// Starts a new proxy, on rules with these changes.
    pub async fn open_with(edit: impl FnOnce(&mut RulesFile)) -> Self {
        let shop = Self(CLUSTER.exclusive().await);
        shop.kill_proxy();
        join_all(shop.sandbox().groups().iter().map(mend)).await;
        shop.serve(&shop.rules_text_with(edit)).await;
        shop
    }

    pub async fn serve(&self, rules: &str) {
        self.kill_proxy();
        self.write_rules(rules);
        self.start_proxy().await;
    }

    pub fn replicas(&self) -> impl Iterator<Item = &Server> {
        self.sandbox().groups().iter().flat_map(Group::followers)
    }

    pub async fn pause_replicas(&self) {
        join_all(self.replicas().map(async |replica| replica.pause_replication().await.unwrap())).await;
    }

    pub async fn resume_replicas(&self) {
        join_all(self.replicas().map(async |replica| replica.resume_replication().await.unwrap())).await;
        self.catch_up().await;
    }

    /// Waits until the proxy has found that it is the only one: only then does a fresh read use a replica that lags.
    pub async fn await_lone_proxy(&self) {
        let is_lone = || async {
            let (mut client, written, untouched) = (self.client().await, new_keys(), new_keys());
            self.pause_replicas().await;
            let mut is_lone = true;
            for (written, untouched) in written.into_iter().zip(untouched) {
                run(&mut client, &add_note(written, "")).await;
                is_lone &= self.is_replica(server_of(&mut client, untouched).await);
            }
            self.resume_replicas().await;
            is_lone
        };
        eventually("the proxy to find itself alone", is_lone).await;
    }

    pub fn is_replica(&self, port: u16) -> bool {
        self.replicas().any(|replica| replica.port() == port)
    }

    /// Waits until a run of reads of `key` is shared among exactly these servers.
    pub async fn await_rotation(&self, key: i64, servers: &[&Server]) {
        let mut wanted: Vec<_> = servers.iter().map(|server| server.port()).collect();
        wanted.sort();
        let is_reached = || async {
            let mut ports = servers_of(&mut self.client().await, key, 30).await;
            ports.sort();
            ports.dedup();
            ports == wanted
        };
        eventually(&format!("reads to go to the ports {wanted:?}"), is_reached).await;
    }

    /// How many statements the proxy has sent to replicas.
    pub async fn replica_reads(&self) -> u64 {
        let page = self.admin_page("/metrics").await;
        self.replicas().map(|replica| metric(&page, "rhumb_server_statements_total", replica)).sum()
    }

    /// Waits until a metric of a server has this value.
    pub async fn await_metric(&self, name: &str, server: &Server, value: u64) {
        let is_reached = || async { metric(&self.admin_page("/metrics").await, name, server) == value };
        eventually(&format!("{name} of port {} to be {value}", server.port()), is_reached).await;
    }
}

async fn mend(group: &Group) {
    for member in group.members() {
        member.thaw().unwrap();
        if member.order("DO 0").await.is_err() {
            member.restart().await.unwrap();
        }
    }
    for follower in group.followers() {
        follower.set_read_only(true).await.unwrap();
        follower.resume_replication().await.unwrap();
    }
    if group.leader().port() != group.primary.port() {
        group.switch_over(&group.primary).await.unwrap();
    }
    group.primary.set_read_only(false).await.unwrap();
    group.catch_up().await.unwrap();
}

fn metric(page: &str, name: &str, server: &Server) -> u64 {
    let label = format!("\"{}\"", address(server));
    let line = page.lines().find(|line| line.starts_with(name) && line.contains(&label));
    line.and_then(|line| line.rsplit(' ').next()?.parse().ok()).unwrap_or_else(|| panic!("no {name} in:\n{page}"))
}

/// As messages name it.
pub fn address(server: &Server) -> String {
    format!("127.0.0.1:{}", server.port())
}

/// Keys that no other test uses: one on shard 1 of group `a`, and one on shard 5 of group `b`.
pub fn new_keys() -> [i64; 2] {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    keys_numbered(NEXT.fetch_add(1, Ordering::Relaxed))
}

/// The same for tests that need thousands, and never ask for [`server_of`] them.
pub fn bulk_keys() -> [i64; 2] {
    static NEXT: AtomicU32 = AtomicU32::new(TELLTALES);
    keys_numbered(NEXT.fetch_add(1, Ordering::Relaxed))
}

fn keys_numbered(number: u32) -> [i64; 2] {
    KEY_SHARDS.map(|shard| (number * SHARDS + shard).into())
}

pub fn add_note(key: i64, body: &str) -> String {
    format!("INSERT INTO notes VALUES ({key}, '{body}')")
}

pub async fn note(client: &mut Conn, key: i64) -> Option<String> {
    rows(client, &read_note(key)).await.pop()
}

/// The port of the server that answers a read of `key`.
pub async fn server_of(client: &mut Conn, key: i64) -> u16 {
    one(client, &format!("SELECT port FROM servers WHERE user_id = {key}")).await
}

pub async fn servers_of(client: &mut Conn, key: i64, reads: usize) -> Vec<u16> {
    let mut ports = Vec::new();
    for _ in 0..reads {
        ports.push(server_of(client, key).await);
    }
    ports
}
