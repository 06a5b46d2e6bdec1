//! From a login to a session. A change of user makes a new session too, so that nothing of the old one can be left.

use std::net::SocketAddr;
use std::sync::Arc;

use dashmap::DashMap;
use futures_util::FutureExt;
use rhumb_planner::{Dialect, SessionValues};
use rhumb_wire::{Capabilities, Done, Inbox, SqlError};
use tokio::net::TcpStream;

use super::handshake::{Admitted, Handshake, Line};
use super::{Selection, Session, Shared, variables};
use crate::backend::Settings;
use crate::cluster::Profile;
use crate::exec::{Client, Executor};
use crate::failure::Failure;
use crate::socket::Socket;
use crate::transaction::Transaction;

/// The settings that sessions start with, by collation and IGNORE_SPACE. Sharing them saves each client a kilobyte,
/// and lets a statement see by one pointer that a server connection has them.
#[derive(Default)]
pub struct Beginnings(DashMap<(u16, bool), (Arc<Settings>, Dialect)>);

impl Beginnings {
    fn get(
        &self,
        profile: &Profile,
        collation: u16,
        capabilities: Capabilities,
    ) -> Result<(Arc<Settings>, Dialect), SqlError> {
        let known = if profile.collations.contains_key(&collation) { collation } else { 0 };
        let entry = self.0.entry((known, capabilities.contains(Capabilities::CLIENT_IGNORE_SPACE)));
        Ok(entry.or_try_insert_with(|| variables::initial(profile, known, capabilities))?.clone())
    }
}

pub(super) async fn admit(
    stream: TcpStream,
    peer: SocketAddr,
    id: u32,
    is_for_admins: bool,
    inbox: &mut Inbox,
    shared: Arc<Shared>,
) -> Option<Session> {
    let mut session =
        open(Socket::new(stream).ok()?, Line::new(id, peer.ip(), is_for_admins)?, None, inbox, shared).await?;
    if session.line.capabilities.contains(Capabilities::CLIENT_COMPRESS) {
        session.executor.client.socket.start_compression(inbox);
    }
    Some(session)
}

pub(super) async fn change_user(old: Session, request: Vec<u8>, inbox: &mut Inbox) -> Option<Session> {
    // The rest is dropped at once, which frees the old user's locks and its place among its connections.
    let keep = |old: Session| (old.executor.client.socket, old.line, old.shared);
    let (socket, line, shared) = keep(old);
    open(socket, line, Some(&request), inbox, shared).await
}

async fn open(
    mut socket: Socket,
    mut line: Line,
    change: Option<&[u8]>,
    inbox: &mut Inbox,
    shared: Arc<Shared>,
) -> Option<Session> {
    let snapshot = shared.cluster.snapshot();
    let login = async {
        let handshake = Handshake { socket: &mut socket, inbox, line: &mut line, shared: &shared, snapshot: &snapshot };
        let admitted = match change {
            None => handshake.greet().await?,
            Some(request) => handshake.change_user(request).await?,
        };
        if line.is_for_admins && !admitted.account.user.is_admin && admitted.user != rhumb_rules::CONSOLE_USER {
            return Err(crate::door::is_full().into());
        }
        let initial = shared.beginnings.get(&snapshot.profile, admitted.collation, line.capabilities)?;
        let selection = Selection::parse(&admitted.database, &admitted.account)?;
        Ok::<_, Failure>((admitted, initial, selection))
    };
    let late = |_| Err(SqlError::new(1159, b"08S01", "The login took longer than Rhumb's login_timeout_ms").into());
    let (Admitted { user, account, place, .. }, initial, selection) =
        match tokio::time::timeout(snapshot.rules.proxy.login_timeout, login).await.unwrap_or_else(late) {
            Ok(accepted) => accepted,
            Err(failure) => {
                refuse(socket, failure.error()?);
                return None;
            }
        };
    let Line { id, address, capabilities, .. } = line;
    let database = selection.catalog.as_ref().map(|catalog| catalog.name.clone());
    let values = SessionValues {
        database,
        user: format!("{user}@{address}"),
        connection_id: id,
        autocommit: true,
        ..SessionValues::default()
    };
    let host = socket.peer().map_or_else(|_| address.to_string(), |peer| peer.to_string());
    let (client, found_rows) =
        (Client::new(socket, capabilities), capabilities.contains(Capabilities::CLIENT_FOUND_ROWS));
    let transaction = Transaction::new(shared.watchlist.clone());
    let process = shared.processes.enter(id, host).await;
    let mut executor =
        Executor::new(client, snapshot, initial.0.clone(), values, transaction, shared.sequences.clone(), found_rows);
    (executor.stop, executor.lock_connection) = (process.stop.clone(), process.lock_connection.clone());
    let multi_statements = capabilities.contains(Capabilities::CLIENT_MULTI_STATEMENTS);
    let mut session = Session {
        shared,
        executor,
        line,
        is_new: true,
        successor: None,
        process,
        named: Default::default(),
        user,
        _place: place,
        account,
        selection,
        dialect: initial.1,
        initial,
        multi_statements,
        locks: Default::default(),
        consistency: None,
    };
    session.follow_account();
    session.set_dialect(session.dialect);
    session.executor.client.ok(Done::default());
    session.executor.client.flush().await.ok()?;
    Some(session)
}

pub async fn turn_away(stream: TcpStream, error: SqlError) {
    if stream.writable().await.is_ok()
        && let Ok(socket) = Socket::new(stream)
    {
        refuse(socket, &error);
    }
}

/// A client that does not read is not waited for.
fn refuse(mut socket: Socket, error: &SqlError) {
    socket.outbox.packet(|out| error.put(out));
    tokio::task::unconstrained(socket.flush()).now_or_never();
}
