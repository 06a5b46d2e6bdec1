//! One `rhumb serve`, with its own ports, rules file and log.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mysql_async::Conn;
use rhumb_sandbox::{Port, Process, RulesFile, connect};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Cluster, Program};

/// Dropping it kills the process.
pub struct Proxy {
    process: Mutex<Option<Arc<Process>>>,
    pub(crate) program: Program,
    pub(crate) rules: RulesFile,
    pub(crate) rules_path: String,
    log: PathBuf,
    _ports: [Port; 2],
}

impl Proxy {
    /// Picks ports for `rules`, and neither writes nor starts anything.
    pub(crate) fn new(program: Program, rules: RulesFile, folder: &Path) -> Self {
        let ports = [(); 2].map(|()| Port::free().expect("a free port"));
        let rules = RulesFile { listen_port: ports[0].number(), admin_port: ports[1].number(), ..rules };
        let folder = folder.join(format!("proxy-{}", rules.listen_port));
        fs::create_dir_all(&folder).expect("a folder for the proxy");
        let rules_path = folder.join("rules.toml").display().to_string();
        Self { process: Mutex::new(None), program, rules, rules_path, log: folder.join("log"), _ports: ports }
    }

    /// Replaces the rules file in one step, so that a running proxy never reads half of it.
    pub fn write_rules(&self, text: &str) {
        let draft = format!("{}.draft", self.rules_path);
        fs::write(&draft, text).and_then(|()| fs::rename(&draft, &self.rules_path)).expect("a writable rules file");
    }

    /// Runs `rhumb serve`, after killing any earlier one, and waits until it lets a client in.
    pub async fn start(&self) {
        self.kill();
        let process = Process::spawn(self.program.path(), ["serve", &self.rules_path], &self.log);
        let (process, url) = (process.expect("a new process"), self.url());
        let ready = process.wait_until_ready(|| async { connect(&url).await?.disconnect().await }).await;
        ready.unwrap_or_else(|error| panic!("{error}\n{}", process.log()));
        *self.process.lock().unwrap() = Some(Arc::new(process));
    }

    /// A crash: SIGKILL.
    pub fn kill(&self) {
        if let Some(process) = &*self.process.lock().unwrap() {
            process.kill();
        }
    }

    /// The latest run of `rhumb serve`.
    pub fn process(&self) -> Arc<Process> {
        let process = self.process.lock().unwrap().clone();
        process.expect("the proxy was never started")
    }

    pub fn port(&self) -> u16 {
        self.rules.listen_port
    }

    /// The rules file as it is now.
    pub fn rules_text(&self) -> String {
        fs::read_to_string(&self.rules_path).expect("a rules file")
    }

    /// A page of the admin listener, with its HTTP headers.
    pub async fn admin_page(&self, path: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.rules.admin_port)).await.expect("a running proxy");
        let mut page = String::new();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.expect("a running proxy");
        stream.read_to_string(&mut page).await.expect("a page of text");
        page
    }

    pub fn url(&self) -> String {
        self.rules.client_url(Cluster::DATABASE)
    }

    pub async fn client(&self) -> Conn {
        self.client_of(Cluster::DATABASE).await
    }

    pub async fn client_of(&self, database: &str) -> Conn {
        let connected = connect(&self.rules.client_url(database)).await;
        connected.unwrap_or_else(|error| panic!("cannot connect to {database}: {error}\n{}", self.process().log()))
    }
}
