//! Real drivers and ORMs, unchanged, on sharded tables. Those of other languages are in `tests/drivers`.

#[path = "drivers/sqlx.rs"]
mod sqlx;

use std::path::{Path, PathBuf};
use std::process::Command;

use mysql_async::prelude::Queryable;
use rhumb_tests::{Authority, Cluster, Output, Shared};

const LANGUAGES: [&str; 6] = ["go", "java", "node", "php", "python", "rust"];

/// Each language has a database and a user of its name.
static CLUSTER: Shared<(Cluster, Authority)> = Shared::new(|| {
    let section = |name: &str| {
        format!(
            r#"[users.{name}]
            password = "{name}"
            databases = ["{name}"]
            [databases.{name}]
            shards = 4
            schema = "{name}_{{shard}}"
            placement = {{ a = "0-1", b = "2-3" }}
            [databases.{name}.tables]
            customers = {{ key = "id" }}
            orders = {{ key = "customer_id" }}
            samples = {{ key = "id", tables = 2 }}
            "#
        )
    };
    Box::pin(async move {
        let authority = Authority::named("drivers");
        let builder = Cluster::builder(&LANGUAGES.map(section).concat()).shards(2);
        (builder.proxy_option(&authority.issue("127.0.0.1").keys()).start().await, authority)
    })
});

fn suite() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("drivers")
}

async fn assert_passes(language: &str, program: impl AsRef<Path>, arguments: &[&str]) {
    let (cluster, authority) = &*CLUSTER.get().await;
    let mut command = Command::new(program.as_ref());
    command.args(arguments).current_dir(suite().join(language)).env("RHUMB_AUTHORITY", authority.path());
    command.env("RHUMB_PORT", cluster.port().to_string()).env("RHUMB_DATABASE", language);
    // Each command is a whole suite.
    Output::within(4 * rhumb_sandbox::PATIENCE, &mut command).await.succeeded();
    assert_has_spread_rows(cluster, language).await;
}

/// A runner that found no test succeeds too.
async fn assert_has_spread_rows(cluster: &Cluster, database: &str) {
    for (group, shard) in [("a", 1), ("b", 2)] {
        let sql = format!("SELECT COUNT(*) > 0 AND MIN(customer_id % 4 = {shard}) FROM {database}_{shard}.orders");
        let mut conn = cluster.primary(group).connect().await.unwrap();
        assert_eq!(conn.query_first(&sql).await.unwrap(), Some(true), "{sql}");
    }
}

#[tokio::test]
#[ignore = "needs Java: scripts/test --all"]
async fn java_with_connector_j_hikari_mybatis_hibernate_and_flyway() {
    assert_passes("java", "mvn", &["--batch-mode", "--quiet", "--offline", "-DfailIfNoTests", "surefire:test"]).await;
}

#[tokio::test]
#[ignore = "needs Go: scripts/test --all"]
async fn go_with_database_sql_and_gorm() {
    assert_passes("go", "go", &["test", "-count=1", "-vet=off"]).await;
}

#[tokio::test]
#[ignore = "needs Python: scripts/test --all"]
async fn python_with_pymysql_sqlalchemy_and_django() {
    assert_passes("python", suite().join("python/.venv/bin/python"), &["-m", "unittest"]).await;
}

#[tokio::test]
#[ignore = "needs Node.js: scripts/test --all"]
async fn node_with_mysql2() {
    assert_passes("node", "node", &["--test"]).await;
}

#[tokio::test]
#[ignore = "needs PHP: scripts/test --all"]
async fn php_with_pdo() {
    assert_passes("php", "php", &["pdo.php"]).await;
}
