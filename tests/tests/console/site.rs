//! One cluster for all tests, each of which gets a proxy that has counted nothing yet.

use std::collections::BTreeMap;

use mysql_async::{Conn, Row};
use rhumb_tests::{Cluster, Shared, connect, eventually};
use tokio::sync::RwLockWriteGuard;

use crate::fixture::{rows, run};

pub const SHARDS: u32 = 16;
const RULES: &str = r#"users = { key = "id" }

[users.root]
password = "r00t-secret"
databases = ["shop"]
admin = true

[users.viewer]
password = "viewer-secret"
databases = ["shop"]
admin = true
read_only = true

[users.stranger]
password = "viewer-secret"
databases = []
admin = true
"#;

static SITE: Shared<Cluster> = Shared::new(|| {
    Box::pin(async {
        let cluster = Cluster::builder(RULES).shards(SHARDS).replicas().proxy_option("threads = 2").start().await;
        let users: Vec<_> = (0..64).map(|id| format!("({id}, 'user {id}', 0)")).collect();
        let mut client = cluster.client().await;
        run(&mut client, "CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(40), n INT)").await;
        run(&mut client, &format!("INSERT INTO users VALUES {}", users.join(", "))).await;
        cluster.catch_up().await;
        cluster
    })
});

/// `options` go under `[proxy]`.
pub async fn site(options: &str) -> RwLockWriteGuard<'static, Cluster> {
    let cluster = SITE.exclusive().await;
    cluster.kill_proxy();
    cluster.write_rules(&cluster.rules_text_with(|rules| rules.proxy_options += options));
    cluster.start_proxy().await;
    cluster
}

pub fn password_of(user: &str) -> &'static str {
    if user == "root" { "r00t-secret" } else { "viewer-secret" }
}

pub async fn admin(cluster: &Cluster, user: &str) -> Conn {
    connect(&format!("mysql://{user}:{}@127.0.0.1:{}", password_of(user), cluster.port())).await.unwrap()
}

/// A row by its columns' names. NULL is empty.
pub type Named = BTreeMap<String, String>;

pub async fn report(admin: &mut Conn, sql: &str) -> Vec<Named> {
    let named = |row: Row| {
        let cell = |at| row.get::<Option<String>, _>(at).flatten().unwrap_or_default();
        row.columns_ref().iter().enumerate().map(|(at, column)| (column.name_str().into(), cell(at))).collect()
    };
    rows(admin, sql).await.into_iter().map(named).collect()
}

pub fn address(server: &rhumb_tests::Server) -> String {
    format!("127.0.0.1:{}", server.port())
}

pub struct Metrics(pub String);

impl Metrics {
    pub async fn of(cluster: &Cluster) -> Self {
        Self(cluster.admin_page("/metrics").await.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// Of the samples of `name` that have all of `labels`. There must be one.
    pub fn sum(&self, name: &str, labels: &[&str]) -> f64 {
        let lines = self.0.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let lines = lines.filter(|line| labels.iter().all(|label| line.contains(label)));
        let values = lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
        values.reduce(|sum, value| sum + value).unwrap_or_else(|| panic!("no {name} {labels:?} in:\n{}", self.0))
    }

    pub async fn await_sum(cluster: &Cluster, name: &str, labels: &[&str], is_wanted: impl Fn(f64) -> bool) {
        let is_reached = || async { is_wanted(Self::of(cluster).await.sum(name, labels)) };
        eventually(&format!("{name} {labels:?}"), is_reached).await;
    }
}

/// The lines of a JSON log from byte `start` on that have this message.
pub fn logged(cluster: &Cluster, start: usize, message: &str) -> Vec<serde_json::Value> {
    let log = cluster.proxy_log();
    let whole = log[start..].split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let lines = whole.map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap_or_else(|_| panic!("{line}")));
    lines.filter(|line| line["message"] == message).collect()
}
