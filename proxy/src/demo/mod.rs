//! A whole installation on loopback: two groups of real servers, sample rows, and the proxy.

mod shop;
mod traffic;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use miette::{Context, IntoDiagnostic, miette};
use rhumb_rules::{Proxy, Rules};
use rhumb_sandbox::{Port, RulesFile, Sandbox};
use rhumb_sdk::{Jobs, Observer, Scheduler, Serving};

use crate::control;
use crate::server::Server;

const JOBS_FILE: &str = "jobs.toml";
const SHARDS: u32 = 128;
const ADMIN: &str = "admin";

/// Dropping it stops the scheduler and the proxy, then the servers, and removes their folder.
pub struct Demo {
    _scheduler: Scheduler,
    _proxy: Server,
    sandbox: Sandbox,
    rules: RulesFile,
    rules_path: PathBuf,
    admin_password: String,
    _ports: [Port; 2],
}

/// Leaves the terminal to the guide. `rhumb jobs logs` has the output.
struct Quiet;

impl Observer for Quiet {
    fn note(&self, _line: &str) {}

    fn output(&self, _line: &[u8], _is_error: bool) {}
}

impl Demo {
    /// Tells `announce` of each step as it begins.
    pub async fn start(port: u16, announce: impl Fn(&str) -> miette::Result<()>) -> miette::Result<Self> {
        let listen = Port::claim(port).map_err(|error| {
            miette!(help = "Choose another port with --port.", "cannot listen on 127.0.0.1:{port}: {error}")
        })?;
        let usual = Some(Proxy::default()).filter(|usual| usual.listen.port() == port);
        let admin = usual.and_then(|usual| Port::claim(usual.admin.port()).ok()).map_or_else(Port::free, Ok);
        let (admin, admin_password) =
            (admin.into_diagnostic()?, format!("{:016x}", getrandom::u64().into_diagnostic()?));

        announce("Starting two primaries, each with a replica")?;
        let sandbox = Sandbox::builder(&["a", "b"]).replicas(1).semi_sync().start().await.into_diagnostic()?;

        announce(&format!("Creating {SHARDS} shards"))?;
        let rules = RulesFile {
            listen_port: port,
            admin_port: admin.number(),
            database: shop::DATABASE.into(),
            shards: SHARDS,
            tables: format!(
                "{}\n\n[users.{ADMIN}]\npassword = \"{admin_password}\"\ndatabases = [\"{}\"]\nadmin = true",
                shop::RULES,
                shop::DATABASE
            ),
            ..RulesFile::default()
        };
        let rules_path = sandbox.folder().join("rules.toml");
        fs::write(&rules_path, rules.render(&sandbox)).into_diagnostic().wrap_err("cannot write the rules file")?;
        let jobs = format!("url = \"{}\"\n{}", rules.client_url(shop::DATABASE), shop::JOBS);
        fs::write(sandbox.folder().join(JOBS_FILE), jobs).into_diagnostic().wrap_err("cannot write the jobs file")?;
        control::apply(&Rules::load(&rules_path)?).await?;
        sandbox.catch_up().await.into_diagnostic()?;
        let proxy = Server::start(&rules_path).await?;

        announce("Loading sample rows through the proxy")?;
        let loaded = shop::load(&rules.client_url(shop::DATABASE)).await;
        loaded.into_diagnostic().wrap_err("cannot load the sample rows")?;
        sandbox.catch_up().await.into_diagnostic()?;
        let serving = Serving::default().name("demo").observer(Arc::new(Quiet));
        let scheduler =
            Scheduler::start(&Jobs::load(&sandbox.folder().join(JOBS_FILE))?, serving).await.into_diagnostic()?;
        Ok(Self {
            _scheduler: scheduler,
            _proxy: proxy,
            sandbox,
            rules,
            rules_path,
            admin_password,
            _ports: [listen, admin],
        })
    }

    /// Runs until it is dropped.
    pub async fn generate_traffic(&self) {
        traffic::generate(self.rules.client_url(shop::DATABASE)).await;
    }

    /// What is running, and what to try.
    pub fn guide(&self) -> String {
        let (database, user, password) = (shop::DATABASE, RulesFile::USER, RulesFile::PASSWORD);
        let (port, url, rules) = (self.rules.listen_port, self.rules.client_url(database), self.rules_path.display());
        // A build in a clone is not on the PATH.
        let rhumb = std::env::current_exe().unwrap_or_else(|_| "rhumb".into());
        let rhumb = rhumb.display();
        let jobs = self.sandbox.folder().join(JOBS_FILE);
        let jobs = jobs.display();
        let (admin_port, admin_password) = (self.rules.admin_port, &self.admin_password);
        let mut groups = String::new();
        for (group, shards) in self.rules.placement(&self.sandbox) {
            let (name, first, last) = (&group.name, shards.start, shards.end - 1);
            let (primary, replica) = (group.primary.port(), group.replicas[0].port());
            groups +=
                &format!("  Group {name}: shards {first}-{last}, primary on port {primary}, replica on {replica}\n");
        }
        format!(
            "
Rhumb is serving database `{database}` on 127.0.0.1:{port}.

{groups}  Tables:  users, orders, task_record and page_event by user_id % {SHARDS}; city on every shard
  Rules:   {rules}
  Console: http://127.0.0.1:{admin_port}/ as {ADMIN}, password {admin_password}

Connect from another terminal:

  mysql -h 127.0.0.1 -P {port} -u {user} -p{password} {database}

  SELECT * FROM orders WHERE user_id = 17;   -- goes to one shard
  SHOW SHARDS;
  USE `{database}:17`;                             -- pins the session to shard 17
  SELECT user_id, name FROM users;

Or stream one shard's rows:

  {rhumb} scan {url} orders --shards 17

Or run a job over all shards. The file has a slow one too, `gift`:

  {rhumb} jobs run {jobs} expire_orders

A scheduler is running `take_stock` twice a minute, and `report` after it:

  {rhumb} jobs list {jobs}

Press Ctrl-C to stop the servers and remove their data.
"
        )
    }
}
