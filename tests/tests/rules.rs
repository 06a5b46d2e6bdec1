//! `rhumb check`, `plan`, `apply` and `locate`, run as a DBA runs them.

#[path = "rules/apply.rs"]
mod apply;
#[path = "rules/check.rs"]
mod check;
#[path = "rules/contents.rs"]
mod contents;
#[path = "rules/edits.rs"]
mod edits;
#[path = "rules/offline.rs"]
mod offline;
#[path = "rules/refusals.rs"]
mod refusals;

use std::io::Write;

use mysql_async::prelude::Queryable;
use rhumb::control::record::{self, Record};
use rhumb_sandbox::Sandbox;
use rhumb_tests::{Output, Program, Server, Shared};
use tempfile::NamedTempFile;
use tokio::sync::RwLockWriteGuard;

static SANDBOX: Shared<Sandbox> =
    Shared::new(|| Box::pin(async { Sandbox::builder(&["a", "b"]).replicas(1).semi_sync().start().await.unwrap() }));

const SHOP: &str = r#"
[databases.shop]
shards = 4
schema = "shop_{shard}"
placement = { a = "0-1", b = "2-3" }

[databases.shop.tables]
users = { key = "user_id" }
city = { broadcast = true }
"#;

/// Groups `a` and `b`, each with a replica, for one test alone. The rules put two shards of `shop` on each.
struct Servers {
    sandbox: RwLockWriteGuard<'static, Sandbox>,
    rules: String,
}

impl Servers {
    async fn blank() -> Self {
        let sandbox = SANDBOX.exclusive().await;
        let mut rules = String::new();
        for group in sandbox.groups() {
            let (name, primary, replica) = (&group.name, group.primary.url(), group.replicas[0].url());
            rules += &format!("[groups.{name}]\nprimary = \"{primary}\"\nreplicas = [\"{replica}\"]\n");
        }
        let servers = Self { sandbox, rules: rules + SHOP };
        for group in ["a", "b"] {
            servers.wipe(group).await;
        }
        servers
    }

    /// The rules are applied, and the table `users` is on every shard.
    async fn in_use() -> Self {
        let servers = Self::blank().await;
        servers.apply(&servers.rules).await.succeeded();
        servers.create_table("users", 0..4).await;
        servers
    }

    fn primary(&self, group: &str) -> &Server {
        &self.sandbox.group(group).unwrap().primary
    }

    fn replica(&self, group: &str) -> &Server {
        &self.sandbox.group(group).unwrap().replicas[0]
    }

    #[track_caller]
    fn edited(&self, from: &str, to: &str) -> String {
        assert!(self.rules.contains(from), "{from}");
        self.rules.replace(from, to)
    }

    /// The rules with two servers in each other's place.
    fn swapped(&self, left: &Server, right: &Server) -> String {
        self.edited(&left.url(), "LEFT").replace(&right.url(), &left.url()).replace("LEFT", &right.url())
    }

    /// Also asserts that the servers' password is not shown.
    async fn rhumb(&self, command: &str, rules: &str, flags: &[&str]) -> Output {
        let output = rhumb(command, rules, flags).await;
        assert!(!format!("{output:?}").contains(self.primary("a").password()), "{output:?}");
        output
    }

    async fn apply(&self, rules: &str) -> Output {
        self.rhumb("apply", rules, &["--yes"]).await
    }

    /// Asserts that `plan` and `apply` both fail with these words, and that neither changes anything.
    async fn assert_refused(&self, rules: &str, words: &[&str]) {
        let state = async |group| (self.schemas(group).await, self.record(group).await);
        let before = [state("a").await, state("b").await];
        assert_mentions(&self.rhumb("plan", rules, &[]).await.failed(), words);
        assert_mentions(&self.apply(rules).await.failed(), words);
        assert_eq!([state("a").await, state("b").await], before);
    }

    async fn execute(&self, group: &str, sql: &str) {
        execute(self.primary(group), sql).await;
    }

    /// Creates the shards' schemas too, if they are missing.
    async fn create_table(&self, table: &str, shards: impl IntoIterator<Item = u32>) {
        for shard in shards {
            let sql = format!(
                "CREATE DATABASE IF NOT EXISTS shop_{shard};
                 CREATE TABLE shop_{shard}.{table} (user_id INT PRIMARY KEY);
                 INSERT INTO shop_{shard}.{table} VALUES ({shard})"
            );
            self.execute(if shard < 2 { "a" } else { "b" }, &sql).await;
        }
    }

    /// Leaves the group as it was when it first started.
    async fn wipe(&self, group: &str) {
        for schema in self.schemas(group).await {
            self.execute(group, &format!("DROP DATABASE `{schema}`")).await;
        }
        self.sandbox.catch_up().await.unwrap();
    }

    /// Sorted, without the system's.
    async fn schemas(&self, group: &str) -> Vec<String> {
        let mut conn = self.primary(group).connect().await.unwrap();
        let mut schemas: Vec<String> = conn.query("SHOW DATABASES").await.unwrap();
        schemas.retain(|schema| !["information_schema", "mysql", "performance_schema", "sys"].contains(&&**schema));
        schemas.sort();
        schemas
    }

    async fn record(&self, group: &str) -> Option<Record> {
        record::read(&mut self.primary(group).connect().await.unwrap()).await.unwrap()
    }

    async fn versions(&self) -> [u64; 2] {
        [self.record("a").await.unwrap().version, self.record("b").await.unwrap().version]
    }
}

/// Runs one or more statements with every privilege.
async fn execute(server: &Server, sql: &str) {
    let mut conn = server.connect_as_admin().await.unwrap();
    for statement in sql.split(';') {
        conn.query_drop(statement).await.unwrap_or_else(|error| panic!("{statement}: {error}"));
    }
    conn.disconnect().await.unwrap();
}

fn rules_file(rules: &str) -> NamedTempFile {
    let mut file = NamedTempFile::with_suffix(".toml").unwrap();
    file.write_all(rules.as_bytes()).unwrap();
    file
}

async fn rhumb(command: &str, rules: &str, arguments: &[&str]) -> Output {
    let file = rules_file(rules);
    Output::of(Program::under_test().command([command]).arg(file.path()).args(arguments)).await
}

fn json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    for words in words {
        assert!(text.contains(words), "no \"{words}\" in:\n{text}");
    }
}
