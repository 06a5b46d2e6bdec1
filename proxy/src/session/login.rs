//! The handshake with a client.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rhumb_planner::{Flavor, SessionValues};
use rhumb_wire::{Capabilities, Done, Greeting, Inbox, Login, NONCE_LENGTH, Plugin, SqlError};
use tokio::net::TcpStream;

use super::{Selection, Session, Shared, variables};
use crate::cluster::{Account, Snapshot};
use crate::exec::{Client, Executor};
use crate::failure::Failure;
use crate::socket::Socket;
use crate::transaction::Transaction;

const DEADLINE: Duration = Duration::from_secs(10);
const LARGEST_PACKET: usize = 128 << 10;
const OFFERED: Capabilities = Capabilities::CLIENT_LONG_PASSWORD
    .union(Capabilities::CLIENT_FOUND_ROWS)
    .union(Capabilities::CLIENT_LONG_FLAG)
    .union(Capabilities::CLIENT_CONNECT_WITH_DB)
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

/// A client that has proved who it is.
struct Admitted {
    user: String,
    account: Arc<Account>,
    capabilities: Capabilities,
    collation: u8,
    database: String,
}

pub(super) async fn admit(
    stream: TcpStream,
    peer: SocketAddr,
    id: u32,
    inbox: &mut Inbox,
    shared: Arc<Shared>,
) -> Option<Session> {
    let (mut socket, snapshot) = (Socket::new(stream).ok()?, shared.cluster.snapshot());
    let login = async {
        let admitted = authenticate(&mut socket, inbox, &snapshot, peer, id).await?;
        let initial = variables::initial(&snapshot.profile, admitted.collation, admitted.capabilities)?;
        let selection = Selection::parse(&admitted.database, &admitted.account)?;
        Ok::<_, Failure>((admitted, initial, selection))
    };
    let (Admitted { user, account, capabilities, .. }, initial, selection) =
        match tokio::time::timeout(DEADLINE, login).await.ok()? {
            Ok(accepted) => accepted,
            Err(failure) => {
                let error = failure.error()?;
                socket.outbox.packet(|out| error.put(out));
                return socket.flush().await.ok().and(None);
            }
        };
    let database = selection.catalog.as_ref().map(|catalog| catalog.name.clone());
    let values = SessionValues {
        database,
        user: format!("{user}@{}", peer.ip()),
        connection_id: id,
        autocommit: true,
        ..SessionValues::default()
    };
    let (client, found_rows) =
        (Client::new(socket, capabilities), capabilities.contains(Capabilities::CLIENT_FOUND_ROWS));
    let transaction = Transaction::new(shared.watchlist.clone());
    let executor =
        Executor::new(client, snapshot, initial.0.clone(), values, transaction, shared.sequences.clone(), found_rows);
    let multi_statements = capabilities.contains(Capabilities::CLIENT_MULTI_STATEMENTS);
    let mut session = Session {
        shared,
        executor,
        user,
        account,
        selection,
        dialect: initial.1,
        initial,
        multi_statements,
        consistency: None,
    };
    session.follow_account();
    session.set_dialect(session.dialect);
    session.executor.client.ok(Done::default());
    Some(session)
}

pub async fn turn_away(stream: TcpStream) {
    let Ok(mut socket) = Socket::new(stream) else { return };
    let error = SqlError::new(1040, b"08004", "Too many connections; raise max_clients in Rhumb's rules");
    socket.outbox.packet(|out| error.put(out));
    let _ = socket.flush().await;
}

async fn authenticate(
    socket: &mut Socket,
    inbox: &mut Inbox,
    snapshot: &Snapshot,
    peer: SocketAddr,
    id: u32,
) -> Result<Admitted, Failure> {
    let (profile, nonce) = (&snapshot.profile, new_nonce()?);
    let offered = if profile.dialect.flavor == Flavor::MySql { Plugin::CachingSha2 } else { Plugin::NativePassword };
    let greeting = Greeting {
        version: &profile.identity.version,
        connection_id: id,
        nonce,
        capabilities: OFFERED,
        collation: profile.identity.collation,
        plugin: offered.name(),
    };
    socket.outbox.packet(|out| greeting.put(out));
    let packet = read(socket, inbox).await?;
    let login =
        Login::read(&packet).map_err(|fault| SqlError::new(1043, b"08S01", format!("Bad handshake: {fault}")))?;
    let (plugin, proof) = match Plugin::named(login.plugin) {
        None if login.plugin.is_empty() => (Plugin::NativePassword, login.proof.to_vec()),
        Some(plugin) if plugin == offered || !login.proof.is_empty() => (plugin, login.proof.to_vec()),
        // A client that prefers another plugin sends no proof until it is asked.
        preferred => {
            let plugin = preferred.unwrap_or(offered);
            socket.outbox.packet(|out| plugin.put_switch(&nonce, out));
            (plugin, read(socket, inbox).await?)
        }
    };
    let user = String::from_utf8_lossy(login.user).into_owned();
    let account = snapshot.accounts.get(&user);
    // An unknown user takes as long as a wrong password.
    let is_proved =
        plugin.accepts(&proof, &nonce, account.map_or("unknown", |account| account.user.password.expose()).as_bytes());
    let account = account.filter(|_| is_proved).ok_or_else(|| denied(&format!("{user}@{}", peer.ip())))?.clone();
    if let Some(confirmation) = plugin.confirmation(&proof) {
        socket.outbox.payload(confirmation);
    }
    let database = String::from_utf8_lossy(login.database).into_owned();
    Ok(Admitted { user, account, capabilities: login.capabilities & OFFERED, collation: login.collation, database })
}

pub(super) fn denied(who: &str) -> SqlError {
    SqlError::new(1045, b"28000", format!("Access denied for user '{who}'"))
}

async fn read(socket: &mut Socket, inbox: &mut Inbox) -> Result<Vec<u8>, Failure> {
    socket.await_packet(inbox, LARGEST_PACKET).await.map_err(|_| Failure::Client)?;
    Ok(socket.take_request(inbox).to_vec())
}

/// Printable, because some clients treat it as text.
fn new_nonce() -> Result<[u8; NONCE_LENGTH], Failure> {
    let mut nonce = [0; NONCE_LENGTH];
    getrandom::fill(&mut nonce).map_err(|_| Failure::Client)?;
    Ok(nonce.map(|byte| b'0' + byte % 64))
}
