//! Real servers with the real proxy before them.

use std::fs;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_sandbox::{Flavour, Group, Port, Process, RulesFile, Sandbox, Server, connect};
use rustix::process::Signal;

use crate::{Output, Program};

/// Groups `a` (shards 0-63) and `b` (64-127) of the database `shop`, whose login is app/app.
pub struct Cluster {
    proxy: Mutex<Option<Arc<Process>>>,
    program: Program,
    rules: RulesFile,
    rules_path: String,
    sandbox: Sandbox,
    _ports: [Port; 2],
}

pub struct ClusterBuilder {
    sandbox: rhumb_sandbox::Builder,
    program: Option<Program>,
    tables: String,
    proxy_options: String,
    user_options: String,
    applies: bool,
    serves: bool,
}

impl ClusterBuilder {
    /// Gives each group one replica.
    pub fn replicas(mut self) -> Self {
        self.sandbox = self.sandbox.replicas(1);
        self
    }

    /// Gives each group one replica, without which its primary does not commit.
    pub fn semi_sync_replicas(mut self) -> Self {
        self.sandbox = self.sandbox.semi_sync();
        self.replicas()
    }

    /// Adds to every server's command line.
    pub fn server_option(mut self, option: &str) -> Self {
        self.sandbox = self.sandbox.server_option(option);
        self
    }

    /// Adds a line under `[proxy]`.
    pub fn proxy_option(mut self, line: &str) -> Self {
        self.proxy_options += &format!("{line}\n");
        self
    }

    /// Adds a line under `[users.app]`.
    pub fn user_option(mut self, line: &str) -> Self {
        self.user_options += &format!("{line}\n");
        self
    }

    pub fn program(mut self, program: Program) -> Self {
        self.program = Some(program);
        self
    }

    /// Applies the rules, but leaves `serve` to [`Cluster::start_proxy`].
    pub fn without_proxy(mut self) -> Self {
        self.serves = false;
        self
    }

    /// Only starts empty servers and writes the rules file.
    pub fn without_apply(mut self) -> Self {
        self.applies = false;
        self.without_proxy()
    }

    pub async fn start(self) -> Cluster {
        let sandbox = self.sandbox.start().await.unwrap_or_else(|error| panic!("{error}\n{error:?}"));
        let ports = [(); 2].map(|()| Port::free().expect("a free port"));
        let rules = RulesFile {
            listen_port: ports[0].number(),
            admin_port: ports[1].number(),
            database: Cluster::DATABASE.into(),
            shards: Cluster::SHARDS,
            tables: self.tables,
            proxy_options: self.proxy_options,
            user_options: self.user_options,
        };
        let rules_path = sandbox.folder().join("rules.toml").display().to_string();
        let program = self.program.unwrap_or_else(Program::under_test);
        let cluster = Cluster { proxy: Mutex::new(None), program, rules, rules_path, sandbox, _ports: ports };
        cluster.write_rules(&cluster.rules_text());
        if self.applies {
            cluster.rhumb(&["apply", cluster.rules_path(), "--yes"]).await.succeeded();
            cluster.catch_up().await;
        }
        if self.serves {
            cluster.start_proxy().await;
        }
        cluster
    }
}

impl Cluster {
    pub const DATABASE: &str = "shop";
    pub const SHARDS: u32 = 128;

    /// `tables` is the text under `[databases.shop.tables]`. Further sections, such as more users, may follow it.
    pub fn builder(tables: &str) -> ClusterBuilder {
        ClusterBuilder {
            sandbox: Sandbox::builder(&["a", "b"]),
            program: None,
            tables: tables.to_owned(),
            proxy_options: String::new(),
            user_options: String::new(),
            applies: true,
            serves: true,
        }
    }

    /// The default algorithm, written apart from the product's so that it can check that one.
    pub fn shard_of(key: i64) -> u32 {
        (key.unsigned_abs() % u64::from(Self::SHARDS)) as u32
    }

    pub fn schema_of(shard: u32) -> String {
        format!("{}_{shard}", Self::DATABASE)
    }

    // Rules and commands

    pub fn rules_path(&self) -> &str {
        &self.rules_path
    }

    /// The rules as they were at the start.
    pub fn rules_text(&self) -> String {
        self.rules.render(&self.sandbox)
    }

    /// Replaces the rules file in one step, so that a running proxy never reads half of it.
    pub fn write_rules(&self, text: &str) {
        let draft = format!("{}.draft", self.rules_path);
        fs::write(&draft, text).and_then(|()| fs::rename(&draft, &self.rules_path)).expect("a writable rules file");
    }

    /// Runs any `rhumb` command to its end.
    pub async fn rhumb(&self, arguments: &[&str]) -> Output {
        self.program.run(arguments).await
    }

    // Through the proxy

    pub fn port(&self) -> u16 {
        self.rules.listen_port
    }

    pub fn admin_port(&self) -> u16 {
        self.rules.admin_port
    }

    pub fn url(&self) -> String {
        self.url_of(Self::DATABASE)
    }

    /// `database` may be pinned, as in `shop:17`, or empty.
    pub fn url_of(&self, database: &str) -> String {
        self.rules.client_url(database)
    }

    pub async fn client(&self) -> Conn {
        self.client_of(Self::DATABASE).await
    }

    pub async fn client_of(&self, database: &str) -> Conn {
        let connected = connect(&self.url_of(database)).await;
        connected.unwrap_or_else(|error| panic!("cannot connect to {database}: {error}\n{}", self.proxy_log()))
    }

    // The proxy's process

    /// Runs `rhumb serve`, after killing any earlier one, and waits until it lets a client in.
    pub async fn start_proxy(&self) {
        self.kill_proxy();
        let log = self.sandbox.folder().join("proxy.log");
        let proxy = Process::spawn(self.program.path(), ["serve", self.rules_path()], &log).expect("a new process");
        let url = self.url();
        let ready = proxy.wait_until_ready(|| async { connect(&url).await?.disconnect().await }).await;
        ready.unwrap_or_else(|error| panic!("{error}\n{}", proxy.log()));
        *self.proxy.lock().unwrap() = Some(Arc::new(proxy));
    }

    /// A crash: SIGKILL.
    pub fn kill_proxy(&self) {
        if let Some(proxy) = &*self.proxy.lock().unwrap() {
            proxy.kill();
        }
    }

    pub fn signal_proxy(&self, signal: Signal) {
        self.proxy().signal(signal).expect("a signal to the proxy");
    }

    pub fn proxy_pid(&self) -> u32 {
        self.proxy().pid()
    }

    /// All that every run of the proxy has printed.
    pub fn proxy_log(&self) -> String {
        self.proxy().log()
    }

    /// The latest run of `rhumb serve`.
    pub fn proxy(&self) -> Arc<Process> {
        let proxy = self.proxy.lock().unwrap().clone();
        proxy.expect("the proxy was never started")
    }

    // Around the proxy

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    pub fn flavour(&self) -> Flavour {
        self.sandbox.flavour()
    }

    /// A [`Server`] gives direct connections, and can be killed, restarted and frozen.
    pub fn primary(&self, group: &str) -> &Server {
        &self.group(group).primary
    }

    pub fn replica(&self, group: &str) -> &Server {
        self.group(group).replicas.first().expect("a cluster built with replicas")
    }

    /// Each primary with its shards.
    pub fn primaries(&self) -> impl Iterator<Item = (&Server, Range<u32>)> {
        self.rules.placement(&self.sandbox).map(|(group, shards)| (&group.primary, shards))
    }

    pub fn primary_of(&self, shard: u32) -> &Server {
        self.primaries().find(|(_, shards)| shards.contains(&shard)).expect("a shard below 128").0
    }

    /// A direct connection to a shard's primary, with the shard's schema selected.
    pub async fn shard(&self, shard: u32) -> Conn {
        let mut connection = self.primary_of(shard).connect().await.expect("a running primary");
        connection.query_drop(format!("USE {}", Self::schema_of(shard))).await.expect("an applied schema");
        connection
    }

    /// Runs the statements that `sql` gives for each shard, directly, with the shard's schema selected.
    pub async fn on_every_shard(&self, sql: impl Fn(u32) -> Vec<String>) {
        let on_primary = async |(primary, shards): (&Server, Range<u32>)| {
            let mut connection = primary.connect().await.expect("a running primary");
            for (shard, statements) in shards.map(|shard| (shard, sql(shard))).filter(|(_, sql)| !sql.is_empty()) {
                for statement in [format!("USE {}", Self::schema_of(shard))].into_iter().chain(statements) {
                    let outcome = connection.query_drop(&statement).await;
                    outcome.unwrap_or_else(|error| panic!("on shard {shard}: {statement:.200}: {error}"));
                }
            }
            connection.disconnect().await.expect("a running primary");
        };
        futures_util::future::join_all(self.primaries().map(on_primary)).await;
        self.catch_up().await;
    }

    /// Waits until every replica has applied all that its primary has committed so far.
    pub async fn catch_up(&self) {
        self.sandbox.catch_up().await.unwrap_or_else(|error| panic!("{error}"));
    }

    fn group(&self, name: &str) -> &Group {
        self.sandbox.group(name).expect("group a or b")
    }
}
