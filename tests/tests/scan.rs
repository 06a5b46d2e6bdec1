//! The SDK's scan and `rhumb scan`, through the proxy.

#[path = "scan/command.rs"]
mod command;
#[path = "scan/keys.rs"]
mod keys;
#[path = "scan/stream.rs"]
mod stream;

use futures_util::{StreamExt, TryStreamExt};
use mysql_async::prelude::{FromRow, Queryable};
use rhumb_sdk::{Client, Scan};
use rhumb_tests::{Cluster, Shared};

const TABLES: &str = r#"
orders = { key = "user_id" }
city = { broadcast = true }
"#;

/// Order `id` belongs to user `id % 256` and has status `id % 3`, so each shard has 10.
const ORDERS: u32 = 1280;

/// A zone whose clocks go back from 02:00 to 01:00 at 2024-11-03 06:00 UTC. Servers come with no zones loaded.
const ZONE_WITH_SUMMER_TIME: &str = "
    INSERT INTO mysql.time_zone VALUES (9000, 'N');
    INSERT INTO mysql.time_zone_name VALUES ('Test/Eastern', 9000);
    INSERT INTO mysql.time_zone_transition_type VALUES (9000, 0, -18000, 0, 'EST'), (9000, 1, -14400, 1, 'EDT');
    INSERT INTO mysql.time_zone_transition VALUES (9000, 1710054000, 1), (9000, 1730613600, 0);
    SET GLOBAL time_zone = 'Test/Eastern'";

static CLUSTER: Shared<Cluster> = Shared::new(|| Box::pin(start_cluster()));

async fn start_cluster() -> Cluster {
    let cluster =
        Cluster::builder(TABLES).replicas().server_option("--performance-schema=ON").without_proxy().start().await;
    cluster.primary("a").connect_as_admin().await.unwrap().query_drop(ZONE_WITH_SUMMER_TIME).await.unwrap();
    let tables = |shard| {
        let orders: Vec<_> = orders_on(shard).map(|id| format!("({id}, {}, {})", id % 256, id % 3)).collect();
        vec![
            "CREATE TABLE orders (id INT PRIMARY KEY, user_id INT NOT NULL, status INT, KEY (status))".to_owned(),
            format!("INSERT INTO orders VALUES {}", orders.join(", ")),
            "CREATE TABLE city (name VARCHAR(20) PRIMARY KEY)".to_owned(),
            "INSERT INTO city VALUES ('Oslo'), ('Lima')".to_owned(),
        ]
    };
    cluster.on_every_shard(tables).await;
    cluster.start_proxy().await;
    cluster
}

fn orders_on(shard: u32) -> impl Iterator<Item = u32> {
    (shard..ORDERS).step_by(Cluster::SHARDS as usize)
}

/// Runs statements directly on shard 0, the home of tables with no rule. They may store what a strict mode would refuse.
async fn on_first_shard(cluster: &Cluster, statements: &[&str]) {
    let mut connection = cluster.shard(0).await;
    for statement in ["SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'"].iter().chain(statements) {
        connection.query_drop(*statement).await.unwrap_or_else(|error| panic!("{statement:.300}: {error}"));
    }
}

/// `(0), (1), ...` for an INSERT.
fn numbers(count: u32) -> String {
    (0..count).map(|number| format!("({number})")).collect::<Vec<_>>().join(", ")
}

fn client(cluster: &Cluster) -> Client {
    Client::new(&cluster.url()).unwrap()
}

/// Stops far past the size of any table here, so that a scan that goes in circles fails rather than hangs.
async fn try_read<T: FromRow>(cluster: &Cluster, shard: u32, scan: &Scan) -> Result<Vec<T>, rhumb_sdk::Error> {
    client(cluster).scan(shard, scan).await?.take(10_000).try_collect().await
}

async fn read<T: FromRow>(cluster: &Cluster, shard: u32, scan: &Scan) -> Vec<T> {
    try_read(cluster, shard, scan).await.unwrap_or_else(|error| panic!("{scan:?}: {error}"))
}

/// Rows that shard 0's primary has fetched from a table. Server-wide counters would include the proxy's own reads.
async fn rows_fetched(cluster: &Cluster, table: &str) -> usize {
    let counter = "SELECT COUNT_FETCH FROM performance_schema.table_io_waits_summary_by_table
        WHERE OBJECT_SCHEMA = ? AND OBJECT_NAME = ?";
    let mut connection = cluster.primary_of(0).connect_as_admin().await.unwrap();
    connection.exec_first(counter, (Cluster::schema_of(0), table)).await.unwrap().expect("a table that has been used")
}
