use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mysql_async::{Conn, Opts, OptsBuilder};
use rustix::process::Signal;

use crate::program::Program;
use crate::{Error, Flavour, Port, Process, Result};

const MAX_PACKET: usize = 64 << 20;
const ADMIN: &str = "sandbox";

/// Connects to exactly the address in `url`. By default the driver would move to the server's Unix socket, and so
/// go around a proxy.
pub async fn connect(url: &str) -> mysql_async::Result<Conn> {
    let options = OptsBuilder::from_opts(Opts::from_url(url)?);
    Conn::new(options.prefer_socket(false).max_allowed_packet(Some(MAX_PACKET))).await
}

/// One database server.
#[derive(Debug)]
pub struct Server {
    program: Program,
    options: Vec<String>,
    folder: PathBuf,
    port: Port,
    password: String,
    process: Mutex<Arc<Process>>,
    is_frozen: AtomicBool,
}

impl Server {
    /// The account for the proxy. It has every privilege except those that write to a read-only replica.
    pub const USER: &str = "rhumb";

    /// Starts a server in `folder` on a copy of the data in `template`.
    pub(crate) async fn start(
        program: &Program,
        template: &Path,
        folder: PathBuf,
        password: &str,
        extra_options: Vec<String>,
    ) -> Result<Self> {
        fs::create_dir(&folder).map_err(Error::io(format!("create {}", folder.display())))?;
        let log = folder.join("log");
        Process::spawn("cp", [Path::new("-R"), &template.join("data"), &folder], &log)?.finish().await?;
        let accounts = folder.join("accounts.sql");
        fs::write(&accounts, accounts_sql(program.flavour, password)).map_err(Error::io("write accounts.sql"))?;

        let port = Port::free()?;
        let options = [program.serving_options(&folder, port.number()), extra_options].concat();
        let first_start = format!("--init-file={}", accounts.display());
        let process = Mutex::new(Arc::new(Process::spawn(&program.path, options.iter().chain([&first_start]), &log)?));
        let (program, password, is_frozen) = (program.clone(), password.to_owned(), false.into());
        let server = Self { program, options, folder, port, password, process, is_frozen };
        server.wait_until_ready().await?;
        Ok(server)
    }

    pub fn flavour(&self) -> Flavour {
        self.program.flavour
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// The password of [`Self::USER`]. It is random, and the same on all servers of a sandbox.
    pub fn password(&self) -> &str {
        &self.password
    }

    /// The URL for a rules file, with no database.
    pub fn url(&self) -> String {
        self.url_at(self.port())
    }

    /// The URL by way of a relay on another port.
    pub fn url_at(&self, port: u16) -> String {
        self.url_of(Self::USER, port)
    }

    /// Connects as [`Self::USER`].
    pub async fn connect(&self) -> Result<Conn> {
        Ok(connect(&self.url()).await?)
    }

    /// Connects with every privilege, so also able to write to a replica.
    pub async fn connect_as_admin(&self) -> Result<Conn> {
        Ok(connect(&self.url_of(ADMIN, self.port())).await?)
    }

    pub fn pid(&self) -> u32 {
        self.process().pid()
    }

    pub fn log(&self) -> String {
        self.process().log()
    }

    /// A crash: SIGKILL.
    pub fn kill(&self) {
        self.process().kill();
    }

    /// A graceful shutdown, to its end.
    pub async fn stop(&self) -> Result<()> {
        let process = Arc::clone(&self.process());
        process.signal(Signal::TERM)?;
        process.finish().await
    }

    /// Neither ended nor frozen.
    pub fn is_running(&self) -> bool {
        !self.is_frozen.load(Ordering::Relaxed) && matches!(self.process().exit_status(), Ok(None))
    }

    /// Kills the server if it runs, starts it on the same data and port, and waits until it answers.
    pub async fn restart(&self) -> Result<()> {
        self.kill();
        self.is_frozen.store(false, Ordering::Relaxed);
        *self.process() = Arc::new(Process::spawn(&self.program.path, &self.options, &self.folder.join("log"))?);
        self.wait_until_ready().await
    }

    /// A hang: connections stay open and nothing answers.
    pub fn freeze(&self) -> Result<()> {
        self.is_frozen.store(true, Ordering::Relaxed);
        self.process().signal(Signal::STOP)
    }

    pub fn thaw(&self) -> Result<()> {
        self.is_frozen.store(false, Ordering::Relaxed);
        self.process().signal(Signal::CONT)
    }

    async fn wait_until_ready(&self) -> Result<()> {
        let process = Arc::clone(&self.process());
        Ok(process.wait_until_ready(|| self.connect_as_admin()).await?.disconnect().await?)
    }

    fn url_of(&self, user: &str, port: u16) -> String {
        format!("mysql://{user}:{}@127.0.0.1:{port}", self.password)
    }

    fn process(&self) -> MutexGuard<'_, Arc<Process>> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Each server makes its own accounts, so they stay out of the binary log. The admin comes last: once it can log in,
/// all is in place.
fn accounts_sql(flavour: Flavour, password: &str) -> String {
    let user = Server::USER;
    let (plugin, writes_when_read_only) = match flavour {
        Flavour::MariaDb => ("", "READ_ONLY ADMIN"),
        Flavour::MySql => ("WITH caching_sha2_password", "CONNECTION_ADMIN"),
    };
    format!(
        "SET sql_log_bin = 0;
         CREATE USER {user}@'%' IDENTIFIED {plugin} BY '{password}';
         GRANT ALL ON *.* TO {user}@'%';
         REVOKE SUPER, {writes_when_read_only} ON *.* FROM {user}@'%';
         CREATE USER {ADMIN}@'%' IDENTIFIED {plugin} BY '{password}';
         GRANT ALL ON *.* TO {ADMIN}@'%' WITH GRANT OPTION;\n"
    )
}
