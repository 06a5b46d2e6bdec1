//! A valid rules file, as values.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::fault::Problem;
use crate::{
    Balance, Certificate, Consistency, DatabaseOptions, Environment, Fault, Hosts, Layout, Logging, Password, Right,
    RulesError, Secret, ServerUrl, read,
};

pub(crate) const MEGABYTE: usize = 1 << 20;

/// Every group that the layout names is in `groups`, and every database that a user names is in the layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    pub proxy: Proxy,
    pub users: BTreeMap<String, User>,
    pub groups: BTreeMap<String, Group>,
    pub layout: Layout,
    /// For each database of the layout.
    pub options: BTreeMap<String, DatabaseOptions>,
}

impl Rules {
    pub fn load(path: &Path) -> Result<Self, RulesError> {
        RulesFile::new(path).load()
    }

    /// `file_name` labels the faults, and paths start from its folder. `${NAME}` is read from the process's environment.
    pub fn parse(file_name: &str, text: &str) -> Result<Self, RulesError> {
        Self::parse_in(file_name, text, &|name| std::env::var(name).ok())
    }

    pub fn parse_in(file_name: &str, text: &str, environment: Environment) -> Result<Self, RulesError> {
        read::rules(file_name, text, environment)
    }
}

/// A rules file that is read again and again, and parsed only when its text has changed.
pub struct RulesFile {
    path: PathBuf,
    last: Option<(String, Result<Rules, RulesError>)>,
}

impl RulesFile {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), last: None }
    }

    pub fn load(&mut self) -> Result<Rules, RulesError> {
        let file_name = self.path.display().to_string();
        let text = std::fs::read_to_string(&self.path).map_err(|error| {
            let problem = Problem::new(format!("cannot read the file: {error}"), "Name a rules file saved as UTF-8");
            Fault::new(&file_name, None, problem)
        })?;
        let known = self.last.take().filter(|(last, _)| *last == text).map(|(_, rules)| rules);
        let rules = known.unwrap_or_else(|| Rules::parse(&file_name, &text));
        self.last.insert((text, rules)).1.clone()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proxy {
    pub listen: SocketAddr,
    pub admin: SocketAddr,
    /// Absent means one a core.
    pub threads: Option<NonZeroUsize>,
    /// The most connections to one server.
    pub pool_size: u32,
    /// How long a statement waits for a free connection.
    pub pool_wait: Duration,
    /// The most bytes that one cross-shard statement may copy to a server.
    pub gather_budget: usize,
    /// The most bytes that all open cursors may hold.
    pub cursor_budget: usize,
    pub max_clients: u32,
    /// How long statements are held while a group has no primary.
    pub switch_wait: Duration,
    /// How long a server may leave a probe unanswered before its connections are cut.
    pub hang_timeout: Duration,
    /// Some writes do not pass through any proxy.
    pub outside_writers: bool,
    /// With one, clients are offered TLS.
    pub certificate: Option<Certificate>,
    pub login_timeout: Duration,
    /// How long statements and transactions may go on after SIGTERM.
    pub drain_timeout: Duration,
    pub logging: Logging,
    /// Other machines may send an admin's password in the clear.
    pub console_without_tls: bool,
}

impl Default for Proxy {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 3307).into(),
            admin: (Ipv4Addr::LOCALHOST, 9307).into(),
            threads: None,
            pool_size: 64,
            pool_wait: Duration::from_secs(10),
            gather_budget: 256 * MEGABYTE,
            cursor_budget: 4000 * MEGABYTE,
            max_clients: 20_000,
            switch_wait: Duration::from_secs(3),
            hang_timeout: Duration::from_secs(3),
            outside_writers: false,
            certificate: None,
            login_timeout: Duration::from_secs(10),
            drain_timeout: Duration::from_secs(25),
            logging: Logging::default(),
            console_without_tls: false,
        }
    }
}

/// The console reads and steers jobs through the proxy, under this name.
pub const CONSOLE_USER: &str = "_rhumb_console";

/// An account that clients log in with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub password: Password,
    pub databases: Vec<String>,
    pub right: Right,
    /// It may use admin SQL and the console.
    pub is_admin: bool,
    pub hosts: Hosts,
    pub requires_tls: bool,
    /// On each proxy.
    pub max_connections: Option<u32>,
    /// The most shards that one statement may touch.
    pub max_shards: Option<u32>,
    pub consistency: Consistency,
    pub statement_timeout: Option<Duration>,
}

impl User {
    /// [`CONSOLE_USER`].
    pub fn of_the_console(password: Secret, layout: &Layout) -> Self {
        Self {
            password: Password::Plain(password),
            databases: layout.databases.keys().cloned().collect(),
            right: Right::Write,
            is_admin: false,
            hosts: Hosts::default(),
            requires_tls: false,
            max_connections: None,
            max_shards: None,
            consistency: Consistency::Fresh,
            statement_timeout: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub primary: ServerUrl,
    pub replicas: Vec<ServerUrl>,
    /// One a replica.
    pub weights: Vec<u32>,
    pub balance: Balance,
    /// A replica that is further behind serves only those who ask for it.
    pub max_lag: Duration,
}
