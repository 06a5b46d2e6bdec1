//! Opening a connection: logging in, and checking that the server belongs to the group that the rules say.

use std::error::Error;
use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rhumb_wire::{AuthStep, Authenticator, Capabilities, Greeting, Inbox, Login, Plugin, SqlError, TlsRequest};
use tokio::net::TcpStream;

use super::Connection;
use super::endpoint::Endpoint;
use crate::control::SCRATCH_SCHEMA;
use crate::failure::Failure;
use crate::socket::Socket;

const DEADLINE: Duration = Duration::from_secs(3);
const UTF8MB4_GENERAL_CI: u16 = 45;
const LARGEST_LOGIN_PACKET: usize = 64 << 10;
pub(super) const FIRST_STATEMENT: &str = "SET autocommit = 1, completion_type = 0";
/// Multi-statements stay off, so that no mistake in lexing can smuggle in a second statement.
const CAPABILITIES: Capabilities = Capabilities::CLIENT_LONG_PASSWORD
    .union(Capabilities::CLIENT_LONG_FLAG)
    .union(Capabilities::CLIENT_CONNECT_WITH_DB)
    .union(Capabilities::CLIENT_LOCAL_FILES)
    .union(Capabilities::CLIENT_PROTOCOL_41)
    .union(Capabilities::CLIENT_TRANSACTIONS)
    .union(Capabilities::CLIENT_SECURE_CONNECTION)
    .union(Capabilities::CLIENT_MULTI_RESULTS)
    .union(Capabilities::CLIENT_PS_MULTI_RESULTS)
    .union(Capabilities::CLIENT_PLUGIN_AUTH)
    .union(Capabilities::CLIENT_DEPRECATE_EOF);

type Cause = Box<dyn Error + Send + Sync>;

/// What a server says of itself before the login.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    pub version: Vec<u8>,
    pub collation: u8,
}

impl Endpoint {
    /// `found_rows` makes an UPDATE count matched rows, and can only be chosen here.
    pub async fn dial(self: &Arc<Self>, found_rows: bool) -> Result<(Connection, Identity), Failure> {
        if self.is_hung.load(Relaxed) {
            return Err(self.unreachable("it does not answer"));
        }
        let opening = async {
            let addresses = match self.address() {
                Some(address) => vec![address],
                None => self.resolve().await?,
            };
            self.open(&addresses, found_rows).await
        };
        match tokio::time::timeout(DEADLINE, opening).await {
            Ok(opened) => opened.map_err(|cause| self.unreachable(cause)),
            Err(_) => Err(self.unreachable(format_args!("no answer within {} seconds", DEADLINE.as_secs()))),
        }
    }

    /// For the probes: looks the name up anew, and has later connections go where this one went.
    pub async fn locate(self: &Arc<Self>) -> Result<Connection, Failure> {
        let addresses = self.resolve().await.map_err(|cause| self.unreachable(cause))?;
        let (mut connection, _) = self.open(&addresses, false).await.map_err(|cause| self.unreachable(cause))?;
        let server_id = connection.select("SELECT @@server_id LIMIT 1").await?.text(0).unwrap_or_default().to_owned();
        self.note_place(connection.socket.peer().map_err(|cause| self.unreachable(cause))?, server_id);
        connection.epoch = self.epoch();
        self.is_hung.store(false, Relaxed);
        Ok(connection)
    }

    fn unreachable(&self, cause: impl Display) -> Failure {
        Failure::server(format_args!("cannot reach {self}: {cause}"))
    }

    async fn open(
        self: &Arc<Self>,
        addresses: &[SocketAddr],
        found_rows: bool,
    ) -> Result<(Connection, Identity), Cause> {
        let (mut connection, identity) = self.log_in(addresses, found_rows).await?;
        let as_cause =
            |failure: Failure| failure.error().map_or_else(|| Cause::from("it hung up"), |error| error.clone().into());
        connection.run(FIRST_STATEMENT).await.map_err(as_cause)?;
        let sql = "SELECT group_name, @@max_prepared_stmt_count FROM `_rhumb`.`layout` LIMIT 1";
        let facts = connection.select(sql).await.map_err(as_cause)?;
        match facts.text(0) {
            Some(group) if group == self.group => {}
            Some(group) => return Err(format!("it belongs to group {group}; mend the URLs in the rules").into()),
            None => return Err("it has no layout; run rhumb apply".into()),
        }
        // The rest is left to other proxies and clients.
        self.prepared_budget.store(facts.text(1).and_then(|most| most.parse().ok()).unwrap_or(0_usize) / 3, Relaxed);
        Ok((connection, identity))
    }

    async fn log_in(
        self: &Arc<Self>,
        addresses: &[SocketAddr],
        found_rows: bool,
    ) -> Result<(Connection, Identity), Cause> {
        let epoch = self.epoch();
        let mut socket = Socket::new(TcpStream::connect(addresses).await?)?;
        let handle = self.register(socket.duplicate()?);
        let mut inbox = Inbox::new(16 << 10);
        let first = read_packet(&mut socket, &mut inbox).await?;
        if first.first() == Some(&0xFF) {
            return Err(SqlError::read(&first)?.into());
        }
        let greeting = Greeting::read(&first)?;
        let mut capabilities = CAPABILITIES & greeting.capabilities;
        capabilities.set(Capabilities::CLIENT_FOUND_ROWS, found_rows);
        capabilities.set(Capabilities::CLIENT_SSL, self.url.tls.is_some());
        let (plugin, password) =
            (Plugin::named(greeting.plugin).unwrap_or(Plugin::NativePassword), self.url.password.expose());
        let login = Login {
            capabilities,
            collation: UTF8MB4_GENERAL_CI,
            user: self.url.user.as_bytes(),
            proof: &plugin.proof(&greeting.nonce, password.as_bytes()),
            database: SCRATCH_SCHEMA.as_bytes(),
            plugin: plugin.name(),
        };
        if let Some(tls) = &self.url.tls {
            if !greeting.capabilities.contains(Capabilities::CLIENT_SSL) {
                return Err("it offers no TLS; give it a certificate, or leave out the group's tls_ca".into());
            }
            let side = crate::tls::towards(&self.url.host, tls).map_err(|fault| fault.to_string())?;
            socket.outbox.packet(|out| TlsRequest::put(&login, out));
            socket.start_tls(side, &mut inbox).await?;
        }
        socket.outbox.packet(|out| login.put(out));
        let mut authenticator =
            Authenticator::new(password.as_bytes(), &greeting.nonce).within_tls(socket.is_encrypted());
        loop {
            match authenticator.step(&read_packet(&mut socket, &mut inbox).await?)? {
                AuthStep::Send(payload) => socket.outbox.payload(&payload),
                AuthStep::Wait => {}
                AuthStep::Accepted => break,
                AuthStep::Refused(error) => return Err(error.into()),
            }
        }
        let identity = Identity { version: greeting.version.to_vec(), collation: greeting.collation };
        Ok((
            Connection::new(socket, inbox, capabilities.into(), greeting.connection_id, self.clone(), epoch, handle),
            identity,
        ))
    }
}

async fn read_packet(socket: &mut Socket, inbox: &mut Inbox) -> std::io::Result<Vec<u8>> {
    socket.await_packet(inbox, LARGEST_LOGIN_PACKET).await?;
    Ok(socket.take_request(inbox).to_vec())
}
