//! Real servers with the real proxy before them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_sandbox::{Flavour, Group, Process, RulesFile, Sandbox, Server};
use rustix::process::Signal;

use crate::{Output, Program, Proxy, Tap};

/// Groups `a` (shards 0-63) and `b` (64-127) of the database `shop`, whose login is app/app.
pub struct Cluster {
    proxy: Proxy,
    taps: HashMap<String, Tap>,
    sandbox: Sandbox,
}

pub struct ClusterBuilder {
    sandbox: rhumb_sandbox::Builder,
    program: Option<Program>,
    rules: RulesFile,
    has_taps: bool,
    applies: bool,
    serves: bool,
}

impl ClusterBuilder {
    /// Groups `a` (shards 0-42), `b` (43-85) and `c` (86-127).
    pub fn three_groups(mut self) -> Self {
        self.sandbox = self.sandbox.groups(&["a", "b", "c"]);
        self
    }

    /// Group `a` alone.
    pub fn one_group(mut self) -> Self {
        self.sandbox = self.sandbox.groups(&["a"]);
        self
    }

    /// Fewer shards make tables quicker to create. [`Cluster::shard_of`] still counts with [`Cluster::SHARDS`].
    pub fn shards(mut self, count: u32) -> Self {
        self.rules.shards = count;
        self
    }

    /// Puts a [`Tap`] between the proxy and each primary.
    pub fn taps(mut self) -> Self {
        self.has_taps = true;
        self
    }

    /// Has the servers flush each commit to disk.
    pub fn durable(mut self) -> Self {
        self.sandbox = self.sandbox.durable();
        self
    }

    /// Gives each group one replica.
    pub fn replicas(self) -> Self {
        self.replicas_a_group(1)
    }

    pub fn replicas_a_group(mut self, count: usize) -> Self {
        self.sandbox = self.sandbox.replicas(count);
        self
    }

    /// Has the replicas follow by file and offset.
    pub fn without_gtids(mut self) -> Self {
        self.sandbox = self.sandbox.without_gtids();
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
        self.rules.proxy_options += &format!("{line}\n");
        self
    }

    /// Adds a line under `[users.app]`.
    pub fn user_option(mut self, line: &str) -> Self {
        self.rules.user_options += &format!("{line}\n");
        self
    }

    /// Adds a line under each `[groups.NAME]`.
    pub fn group_option(mut self, line: &str) -> Self {
        self.rules.group_options += &format!("{line}\n");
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
        let proxy = Proxy::new(self.program.unwrap_or_else(Program::under_test), self.rules, sandbox.folder());
        let tapped = sandbox.groups().iter().filter(|_| self.has_taps);
        let taps = tapped.map(|group| (group.name.clone(), Tap::before(group.primary.port()))).collect();
        let cluster = Cluster { proxy, taps, sandbox };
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
        let (database, tables) = (Self::DATABASE.into(), tables.into());
        ClusterBuilder {
            sandbox: Sandbox::builder(&["a", "b"]),
            program: None,
            rules: RulesFile { database, shards: Self::SHARDS, tables, ..RulesFile::default() },
            has_taps: false,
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
        &self.proxy.rules_path
    }

    /// The rules as they were at the start.
    pub fn rules_text(&self) -> String {
        self.rules_text_with(|_| ())
    }

    /// The same with other options.
    pub fn rules_text_with(&self, edit: impl FnOnce(&mut RulesFile)) -> String {
        let mut rules = self.proxy.rules.clone();
        edit(&mut rules);
        self.taps.iter().fold(rules.render(&self.sandbox), |text, (group, tap)| {
            let primary = &self.group(group).primary;
            text.replace(&primary.url(), &primary.url_at(tap.port()))
        })
    }

    /// Replaces the rules file in one step, so that a running proxy never reads half of it.
    pub fn write_rules(&self, text: &str) {
        self.proxy.write_rules(text);
    }

    /// Runs any `rhumb` command to its end.
    pub async fn rhumb(&self, arguments: &[&str]) -> Output {
        self.proxy.program.run(arguments).await
    }

    // Through the proxy

    pub fn port(&self) -> u16 {
        self.proxy.rules.listen_port
    }

    pub fn admin_port(&self) -> u16 {
        self.proxy.rules.admin_port
    }

    /// A page of the admin listener, with its HTTP headers. It must be found.
    pub async fn admin_page(&self, path: &str) -> String {
        let page = self.proxy.admin_page(path).await;
        assert!(page.contains(" 200 OK\r\n"), "{page}");
        page
    }

    pub fn url(&self) -> String {
        self.url_of(Self::DATABASE)
    }

    /// `database` may be pinned, as in `shop:17`, or empty.
    pub fn url_of(&self, database: &str) -> String {
        self.proxy.rules.client_url(database)
    }

    pub async fn client(&self) -> Conn {
        self.client_of(Self::DATABASE).await
    }

    pub async fn client_of(&self, database: &str) -> Conn {
        self.proxy.client_of(database).await
    }

    // The proxy's process

    /// Runs `rhumb serve`, after killing any earlier one, and waits until it lets a client in.
    pub async fn start_proxy(&self) {
        self.proxy.start().await;
    }

    /// One more proxy on the same servers. It goes around the taps, so they see the first proxy alone.
    pub async fn start_another_proxy(&self) -> Proxy {
        self.start_another_proxy_with(|rules| rules).await
    }

    /// The same, with its rules as `edit` leaves them.
    pub async fn start_another_proxy_with(&self, edit: impl FnOnce(String) -> String) -> Proxy {
        let proxy = Proxy::new(self.proxy.program.clone(), self.proxy.rules.clone(), self.sandbox.folder());
        proxy.write_rules(&edit(proxy.rules.render(&self.sandbox)));
        proxy.start().await;
        proxy
    }

    /// A crash: SIGKILL.
    pub fn kill_proxy(&self) {
        self.proxy.kill();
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
        self.proxy.process()
    }

    // Around the proxy

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    pub fn flavour(&self) -> Flavour {
        self.sandbox.flavour()
    }

    /// The present one. A [`Server`] gives direct connections, and can be killed, restarted and frozen.
    pub fn primary(&self, group: &str) -> &Server {
        self.group(group).leader()
    }

    pub fn tap(&self, group: &str) -> &Tap {
        self.taps.get(group).expect("a cluster built with taps")
    }

    pub fn replica(&self, group: &str) -> &Server {
        self.group(group).followers().next().expect("a cluster built with replicas")
    }

    /// Each primary with its shards.
    pub fn primaries(&self) -> impl Iterator<Item = (&Server, Range<u32>)> {
        self.proxy.rules.placement(&self.sandbox).map(|(group, shards)| (group.leader(), shards))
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

    /// A [`Group`] can switch over and fail over.
    pub fn group(&self, name: &str) -> &Group {
        self.sandbox.group(name).expect("a group of this cluster")
    }
}
