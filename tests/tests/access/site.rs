//! The one cluster of these tests. Its proxy offers TLS, and uses TLS and an account with all privileges towards the
//! servers, so that whatever is refused is refused by Rhumb.

use std::process::Command;

use mysql_async::{Conn, OptsBuilder};
use rhumb_tests::{Authority, Cluster, Output, Proxy, Server, Shared};

use crate::fixture::run;
use crate::privileges;

pub static SITE: Shared<Site> = Shared::new(|| Box::pin(Site::start()));

pub const MAX_PACKET: usize = 18 << 20;

/// Each user's password is its name.
const RULES: &str = r#"
notes = { key = "id" }
made = { key = "id" }
colours = { broadcast = true }

[databases.shop.sequences]
tickets = {}

[databases.vault]
shards = 1
schema = "vault_{shard}"
placement = { a = "0" }

[users]
keeper = { password = "keeper", databases = ["vault"] }
reader = { password = "reader", databases = ["shop"], read_only = true }
writer = { password = "writer", databases = ["shop"], ddl = false }
careful = { password = "careful", databases = ["shop"], require_tls = true }
near = { password = "near", databases = ["shop"], hosts = ["10.0.0.0/8", "127.0.0.0/24"] }
far = { password = "far", databases = ["shop"], hosts = ["10.0.0.0/8", "::1"] }
pair = { password = "pair", databases = ["shop"], max_connections = 2 }
guessed = { password = "guessed", databases = ["shop"] }
"#;

pub struct Site {
    pub cluster: Cluster,
    pub authority: Authority,
}

impl Site {
    async fn start() -> Self {
        let authority = Authority::named("site");
        let own = authority.issue("127.0.0.1");
        let builder = (Cluster::builder(RULES).shards(4).semi_sync_replicas())
            .server_option(&format!("--ssl-ca={}", authority.path()))
            .server_option(&format!("--ssl-cert={}", own.chain))
            .server_option(&format!("--ssl-key={}", own.key))
            .server_option(&format!("--max-allowed-packet={MAX_PACKET}"))
            .server_option("--report-password=treasure")
            .group_option(&format!("tls_ca = {:?}", authority.path()))
            .proxy_option(&own.keys());
        let site = Self { cluster: builder.without_apply().start().await, authority };
        privileges::apply_with_the_least(&site).await;
        site.cluster.start_proxy().await;
        let mut client = site.cluster.client().await;
        run(&mut client, "CREATE TABLE notes (id BIGINT PRIMARY KEY, body LONGTEXT)").await;
        run(&mut client, "CREATE TABLE settings (name VARCHAR(99) PRIMARY KEY, value TEXT)").await;
        run(&mut client, "INSERT INTO settings VALUES ('a', 'b'); INSERT INTO notes VALUES (0, 'a'), (3, 'b')").await;
        let mut keeper = Conn::new(site.login("keeper").db_name(Some("vault"))).await.unwrap();
        run(&mut keeper, "CREATE TABLE gold (id INT, value TEXT); INSERT INTO gold VALUES (1, 'treasure')").await;
        site.cluster.catch_up().await;
        site
    }

    pub fn login(&self, user: &str) -> OptsBuilder {
        login(self.cluster.port(), user)
    }

    pub async fn client(&self, user: &str) -> Conn {
        Conn::new(self.login(user)).await.unwrap_or_else(|error| panic!("{user}: {error}"))
    }

    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        ["a", "b"].into_iter().flat_map(|group| [self.cluster.primary(group), self.cluster.replica(group)])
    }

    /// A proxy of the test's own, with more lines under `[proxy]`.
    pub async fn proxy_with(&self, lines: &str) -> Proxy {
        self.cluster
            .start_another_proxy_with(|rules| rules.replacen("[proxy]\n", &format!("[proxy]\n{lines}\n"), 1))
            .await
    }

    /// Runs a `rhumb` command on other rules.
    pub async fn rhumb(&self, command: &[&str], rules: &str) -> Output {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, rules).unwrap();
        self.cluster.rhumb(&[command, &[file.path().to_str().unwrap()]].concat()).await
    }

    /// Runs `mariadb` or `mariadb-admin` as `user`.
    pub async fn program(&self, name: &str, user: &str, arguments: &[&str]) -> Output {
        let mut command = Command::new(name);
        command.args(["--no-defaults", "--host=127.0.0.1", &format!("--port={}", self.cluster.port())]);
        Output::of(command.args([format!("--user={user}"), format!("--password={user}")]).args(arguments)).await
    }
}

pub fn login(port: u16, user: &str) -> OptsBuilder {
    let options = OptsBuilder::default().ip_or_hostname("127.0.0.1").tcp_port(port).prefer_socket(false);
    options.user(Some(user)).pass(Some(user)).db_name(Some("shop")).max_allowed_packet(Some(2 * MAX_PACKET))
}
