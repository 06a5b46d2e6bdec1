//! The packets of a login: the greeting, TLS, and the proof of the password.

use std::net::IpAddr;
use std::sync::Arc;

use rhumb_planner::Flavor;
use rhumb_wire::{Capabilities, Greeting, Inbox, Login, Malformed, NONCE_LENGTH, Plugin, SqlError, TlsRequest};

use super::Shared;
use crate::cluster::{Account, Profile, Snapshot};
use crate::door::Place;
use crate::failure::Failure;
use crate::socket::Socket;

const LARGEST_PACKET: usize = 128 << 10;
const OFFERED: Capabilities = Capabilities::CLIENT_LONG_PASSWORD
    .union(Capabilities::CLIENT_FOUND_ROWS)
    .union(Capabilities::CLIENT_LONG_FLAG)
    .union(Capabilities::CLIENT_CONNECT_WITH_DB)
    .union(Capabilities::CLIENT_COMPRESS)
    .union(Capabilities::CLIENT_LOCAL_FILES)
    .union(Capabilities::CLIENT_IGNORE_SPACE)
    .union(Capabilities::CLIENT_PROTOCOL_41)
    .union(Capabilities::CLIENT_INTERACTIVE)
    .union(Capabilities::CLIENT_TRANSACTIONS)
    .union(Capabilities::CLIENT_SECURE_CONNECTION)
    .union(Capabilities::CLIENT_MULTI_STATEMENTS)
    .union(Capabilities::CLIENT_MULTI_RESULTS)
    .union(Capabilities::CLIENT_PS_MULTI_RESULTS)
    .union(Capabilities::CLIENT_PLUGIN_AUTH)
    .union(Capabilities::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA)
    .union(Capabilities::CLIENT_DEPRECATE_EOF);

/// What holds for a connection, whoever is logged in on it.
#[derive(Clone, Copy)]
pub struct Line {
    pub id: u32,
    pub address: IpAddr,
    pub capabilities: Capabilities,
    /// It came when the proxy was full.
    pub is_for_admins: bool,
    collation: u16,
    nonce: [u8; NONCE_LENGTH],
}

impl Line {
    pub fn new(id: u32, address: IpAddr, is_for_admins: bool) -> Option<Self> {
        let mut nonce = [0; NONCE_LENGTH];
        getrandom::fill(&mut nonce).ok()?;
        // Printable, because some clients treat it as text.
        let nonce = nonce.map(|byte| b'0' + byte % 64);
        Some(Self { id, address: address.to_canonical(), capabilities: OFFERED, is_for_admins, collation: 0, nonce })
    }
}

/// A client that has proved who it is.
pub struct Admitted {
    pub user: String,
    pub account: Arc<Account>,
    pub place: Place<String>,
    pub collation: u16,
    pub database: String,
}

pub struct Handshake<'a> {
    pub socket: &'a mut Socket,
    pub inbox: &'a mut Inbox,
    pub line: &'a mut Line,
    pub shared: &'a Shared,
    pub snapshot: &'a Snapshot,
}

impl Handshake<'_> {
    pub async fn greet(mut self) -> Result<Admitted, Failure> {
        let (profile, tls) = (&self.snapshot.profile, self.shared.cluster.acceptor.offer());
        self.line.capabilities.set(Capabilities::CLIENT_SSL, tls.is_some());
        let greeting = Greeting {
            version: &profile.identity.version,
            connection_id: self.line.id,
            nonce: self.line.nonce,
            capabilities: self.line.capabilities,
            collation: profile.identity.collation,
            plugin: offered_plugin(profile).name(),
        };
        self.socket.outbox.packet(|out| greeting.put(out));
        let mut packet = self.read().await?;
        if let Some(offer) = tls.filter(|_| TlsRequest::is(&packet)) {
            let side = offer.accept().map_err(|_| Failure::Client)?;
            self.socket.start_tls(side, self.inbox).await.map_err(|_| Failure::Client)?;
            packet = self.read().await?;
        }
        let login = Login::read(&packet).map_err(bad_handshake)?;
        self.line.capabilities &= login.capabilities;
        self.line.collation = login.collation;
        self.check(login).await
    }

    pub async fn change_user(self, request: &[u8]) -> Result<Admitted, Failure> {
        let login = Login::read_change(request, self.line.capabilities).map_err(bad_handshake)?;
        let collation = if login.collation == 0 { self.line.collation } else { login.collation };
        self.check(Login { collation, ..login }).await
    }

    async fn check(mut self, login: Login<'_>) -> Result<Admitted, Failure> {
        let (user, Line { address, nonce, .. }) = (String::from_utf8_lossy(login.user).into_owned(), *self.line);
        // An unknown user, or one from the wrong address, goes the way of a wrong password.
        let account = self.snapshot.accounts.get(&user).filter(|account| account.user.hosts.allow(address));
        let verifier = account.map_or(Account::NOBODY, |account| account.verifier);
        let offered = offered_plugin(&self.snapshot.profile);
        let (plugin, proof) = match Plugin::named(login.plugin) {
            None if login.plugin.is_empty() => (Plugin::NativePassword, login.proof.to_vec()),
            Some(plugin) if verifier.suits(plugin) && (plugin == offered || !login.proof.is_empty()) => {
                (plugin, login.proof.to_vec())
            }
            // A client that prefers another plugin sends no proof until it is asked.
            preferred => {
                let plugin = Some(preferred.unwrap_or(offered)).filter(|&plugin| verifier.suits(plugin));
                let plugin = plugin.unwrap_or(Plugin::NativePassword);
                self.socket.outbox.packet(|out| plugin.put_switch(&nonce, out));
                (plugin, self.read().await?)
            }
        };
        let door = &self.shared.door;
        let is_proved = door.try_password(address, &user, || verifier.accepts(plugin, &proof, &nonce)).await?;
        let who = format!("{user}@{address}");
        let account = account.filter(|_| is_proved).ok_or_else(|| denied(&who))?.clone();
        if account.user.requires_tls && !self.socket.is_encrypted() {
            return Err(Failure::from(denied(&who)).noting("this user must connect with TLS"));
        }
        let place = door.count_user(&user, account.user.max_connections)?;
        if let Some(confirmation) = plugin.confirmation(&proof).filter(|_| !verifier.accepts_reversed(&proof, &nonce)) {
            self.socket.outbox.payload(confirmation);
        }
        let database = String::from_utf8_lossy(login.database).into_owned();
        Ok(Admitted { user, account, place, collation: login.collation, database })
    }

    async fn read(&mut self) -> Result<Vec<u8>, Failure> {
        match self.socket.await_packet(self.inbox, LARGEST_PACKET).await {
            Ok(()) => Ok(self.socket.take_request(self.inbox).to_vec()),
            Err(error) if error.kind() == std::io::ErrorKind::FileTooLarge => {
                self.socket.outbox.sequence = self.socket.outbox.sequence.wrapping_add(1);
                Err(bad_handshake(Malformed("it is longer than 128 KB")).into())
            }
            Err(_) => Err(Failure::Client),
        }
    }
}

fn offered_plugin(profile: &Profile) -> Plugin {
    if profile.dialect.flavor == Flavor::MySql { Plugin::CachingSha2 } else { Plugin::NativePassword }
}

fn bad_handshake(fault: Malformed) -> SqlError {
    SqlError::new(1043, b"08S01", format!("Bad handshake: {fault}"))
}

pub fn denied(who: &str) -> SqlError {
    SqlError::new(1045, b"28000", format!("Access denied for user '{who}'"))
}
