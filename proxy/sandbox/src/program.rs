//! Finds the server program, and knows the options that each flavour needs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, Process, Result};

/// Where packages put a server without putting it on an ordinary user's PATH.
const USUAL_FOLDERS: [&str; 7] = [
    "/usr/sbin",
    "/usr/libexec",
    "/opt/homebrew/bin",
    "/usr/local/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/opt/homebrew/opt/mysql@8.4/bin",
    "/usr/local/opt/mysql@8.4/bin",
];

/// Nothing is flushed to disk, which makes DDL on 128 shards fast. Commits still reach the kernel, so they survive
/// a SIGKILL of the server.
const WITHOUT_FLUSHES: [&str; 5] = [
    "--loose-innodb-flush-method=nosync",
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-doublewrite=0",
    "--sync-binlog=0",
    "--loose-debug-no-sync",
];
const WITH_FLUSHES: [&str; 2] = ["--innodb-flush-log-at-trx-commit=1", "--sync-binlog=1"];

pub(crate) fn flush_options(is_durable: bool) -> &'static [&'static str] {
    if is_durable { &WITH_FLUSHES } else { &WITHOUT_FLUSHES }
}

const SERVING_OPTIONS: [&str; 10] = [
    "--bind-address=127.0.0.1",
    "--skip-name-resolve",
    "--log-bin=binlog",
    "--relay-log=relay",
    "--max-connections=1000",
    "--max-allowed-packet=64M",
    "--table-definition-cache=4000",
    "--local-infile=1",
    "--character-set-server=utf8mb4",
    "--collation-server=utf8mb4_general_ci",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    MariaDb,
    MySql,
}

impl Flavour {
    fn redo_log_option(self) -> &'static str {
        match self {
            Self::MariaDb => "--innodb-log-file-size=32M",
            Self::MySql => "--innodb-redo-log-capacity=64M",
        }
    }

    fn serving_options(self) -> &'static [&'static str] {
        match self {
            Self::MariaDb => &["--binlog-format=ROW", "--log-slave-updates"],
            Self::MySql => &["--mysqlx=OFF", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"],
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub path: PathBuf,
    pub flavour: Flavour,
}

impl Program {
    pub fn find() -> Result<Self> {
        let path = match env::var_os("RHUMB_MYSQLD").filter(|path| !path.is_empty()) {
            Some(path) => PathBuf::from(path),
            None => locate("mariadbd", &[]).or_else(|_| locate("mysqld", &[]))?,
        };
        let version = Command::new(&path)
            .args(["--no-defaults", "--version"])
            .output()
            .map_err(Error::io(format!("run the server program {}", path.display())))?;
        let is_mariadb = String::from_utf8_lossy(&version.stdout).contains("MariaDB");
        Ok(Self { path, flavour: if is_mariadb { Flavour::MariaDb } else { Flavour::MySql } })
    }

    /// Fills `folder` with the data of a new server, ready to be copied for any number of them.
    pub async fn initialise(&self, folder: &Path) -> Result<()> {
        let mut options = self.base_options(folder);
        options.extend(WITHOUT_FLUSHES.map(String::from));
        let installer = match self.flavour {
            // Given --user, this script would change the owner of the system's PAM plugin. It runs as root without.
            Flavour::MariaDb => {
                options.extend(["--skip-test-db", "--skip-name-resolve"].map(String::from));
                let beside: Vec<_> = self.path.ancestors().skip(1).take(2).map(Path::to_owned).collect();
                let near: Vec<_> = beside.iter().flat_map(|up| [up.join("bin"), up.join("scripts")]).collect();
                locate("mariadb-install-db", &near)?
            }
            Flavour::MySql => {
                options.extend(root_option().into_iter().chain(["--initialize-insecure".into()]));
                self.path.clone()
            }
        };
        Process::spawn(installer, options, &folder.join("install.log"))?.finish().await?;
        if self.flavour == Flavour::MySql {
            // It holds the server's UUID, which the copies must not share.
            std::fs::remove_file(folder.join("data/auto.cnf")).map_err(Error::io("remove auto.cnf"))?;
        }
        Ok(())
    }

    pub fn serving_options(&self, folder: &Path, port: u16) -> Vec<String> {
        let mut options = self.base_options(folder);
        options.extend(root_option());
        options.extend(SERVING_OPTIONS.iter().chain(self.flavour.serving_options()).map(|&option| option.into()));
        // The socket's path is relative to the data folder, since a full one may pass the limit of about 100 bytes.
        options.extend([format!("--port={port}"), format!("--server-id={port}"), "--socket=socket".into()]);
        options
    }

    fn base_options(&self, folder: &Path) -> Vec<String> {
        let folder = folder.display();
        // A server accepts --no-defaults only as its first option.
        let mut options =
            vec!["--no-defaults".into(), format!("--datadir={folder}/data"), format!("--tmpdir={folder}")];
        options.extend(["--loose-innodb-use-native-aio=0", self.flavour.redo_log_option()].map(String::from));
        options
    }
}

/// A server refuses to run as root unless told to.
fn root_option() -> Option<String> {
    rustix::process::geteuid().is_root().then(|| "--user=root".into())
}

fn locate(name: &'static str, first: &[PathBuf]) -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = first.iter().cloned().chain(env::split_paths(&path)).chain(USUAL_FOLDERS.map(PathBuf::from));
    folders.map(|folder| folder.join(name)).find(|file| file.is_file()).ok_or(Error::NoProgram(name))
}
