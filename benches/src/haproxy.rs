//! HAProxy in TCP mode: a relay that understands nothing of MySQL.

use std::fs;
use std::path::Path;

use miette::{IntoDiagnostic, Result};
use rhumb_sandbox::{Port, Process, Server, connect};

pub struct Haproxy {
    pub process: Process,
    pub port: Port,
}

impl Haproxy {
    /// Relays to `server`, with one thread a core unless `threads` is given.
    pub async fn start(server: &Server, threads: Option<u32>, folder: &Path) -> Result<Self> {
        Self::start_before(server.port(), server, threads, folder).await
    }

    /// Relays to `server` by way of the port `backend`.
    pub async fn start_before(backend: u16, server: &Server, threads: Option<u32>, folder: &Path) -> Result<Self> {
        let port = Port::free().into_diagnostic()?;
        let listen = port.number();
        let threads = threads.map(|count| format!("nbthread {count}")).unwrap_or_default();
        let configuration = format!(
            "global
                maxconn 256
                {threads}
            listen mysql
                mode tcp
                bind 127.0.0.1:{listen}
                timeout connect 10s
                timeout client 10m
                timeout server 10m
                server only 127.0.0.1:{backend}\n"
        );
        let path = folder.join("haproxy.cfg");
        fs::write(&path, configuration).into_diagnostic()?;
        let arguments = [Path::new("-db"), Path::new("-f"), &path];
        let process = Process::spawn("haproxy", arguments, &folder.join("haproxy.log")).into_diagnostic()?;
        let url = server.url_at(listen);
        process.wait_until_ready(|| connect(&url)).await.into_diagnostic()?;
        Ok(Self { process, port })
    }
}
