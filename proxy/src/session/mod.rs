//! One client, from its login to its last command.

mod admin;
mod cursors;
mod define;
mod desks;
mod enquiries;
mod handshake;
mod ids;
mod kills;
mod login;
mod named;
mod pin;
mod prepared;
mod processes;
mod recording;
mod show;
mod statement;
mod steps;
mod table_locks;
mod variables;

use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Instant;

use rhumb_planner::{Dialect, Lexed, SessionValues};
use rhumb_rules::{Consistency, User};
use rhumb_wire::{Command, Done, Inbox, Malformed, Protocol, SqlError, StatusFlags};
use tokio::net::TcpStream;

pub use self::desks::Desks;
use self::desks::Waiting;
use self::handshake::Line;
pub use self::kills::KillDesk;
pub use self::login::{Beginnings, turn_away};
use self::pin::Selection;
use self::prepared::PreparedStatements;
pub use self::processes::Processes;
use self::processes::{Activity, Process};
use crate::backend::Settings;
use crate::cluster::{Account, Cluster};
use crate::door::{Door, Place, Seat};
use crate::exec::Executor;
use crate::failure::Failure;
use crate::ids::Sequences;
use crate::status::History;
use crate::transaction::deadlock::Watchlist;
use crate::usage::Usage;

const RESTING_INBOX: usize = 16 << 10;

/// What all sessions share.
pub struct Shared {
    pub cluster: Arc<Cluster>,
    pub door: Door,
    pub desks: Desks,
    pub beginnings: Beginnings,
    pub started: Instant,
    pub usage: Arc<Usage>,
    pub history: Arc<History>,
    pub processes: Arc<Processes>,
    pub sequences: Arc<Sequences>,
    /// The bytes that open cursors hold.
    pub spooled: Arc<AtomicUsize>,
    pub watchlist: Arc<Watchlist>,
}

struct Session {
    shared: Arc<Shared>,
    executor: Executor,
    line: Line,
    /// It has not waited for a command yet.
    is_new: bool,
    /// The COM_CHANGE_USER that ends this session.
    successor: Option<Vec<u8>>,
    process: processes::Entry,
    named: named::NamedStatements,
    user: String,
    /// Among its user's connections.
    _place: Place<String>,
    account: Arc<Account>,
    selection: Selection,
    dialect: Dialect,
    /// What a reset goes back to.
    initial: (Arc<Settings>, Dialect),
    multi_statements: bool,
    locks: table_locks::Locks,
    /// In place of the user's.
    consistency: Option<Consistency>,
}

pub async fn serve(stream: TcpStream, peer: SocketAddr, id: u32, shared: Arc<Shared>, mut seat: Seat) {
    let mut closing = pin!(shared.door.closing());
    let _ = poll_fn(|context| Poll::Ready(closing.as_mut().poll(context))).await;
    let mut inbox = Inbox::default();
    let Some(mut session) = Box::pin(login::admit(stream, peer, id, seat.is_spare, &mut inbox, shared.clone())).await
    else {
        return;
    };
    seat.note_login();
    loop {
        let (mut lexed, mut prepared) = (Lexed::default(), PreparedStatements::default());
        let process = session.process.clone();
        while session.next_command(&process, &mut inbox, &mut lexed, &mut prepared).await.is_ok() {
            session.executor.rest();
            inbox.rest(RESTING_INBOX);
            lexed.rest();
        }
        Box::pin(session.executor.transaction.roll_back()).await;
        Box::pin(session.unlock()).await;
        let Some(request) = session.successor.take() else { break };
        let Some(next) = Box::pin(login::change_user(session, request, &mut inbox)).await else { return };
        session = next;
    }
    // A last error is sent if it fits; a client that has stopped reading is not waited for.
    let _ = futures_util::FutureExt::now_or_never(session.executor.client.flush());
}

impl Session {
    /// An error ends the session.
    #[inline]
    async fn next_command(
        &mut self,
        process: &Process,
        inbox: &mut Inbox,
        lexed: &mut Lexed,
        prepared: &mut PreparedStatements,
    ) -> Result<(), Failure> {
        let mut timer = self.idle_limit().map(|limit| Box::pin(tokio::time::sleep(limit)));
        // The buffers of a login are dropped, or each login would add to the spare ones.
        let has_desk = !std::mem::take(&mut self.is_new) || !inbox.unread().is_empty();
        let holds_tables = self.holds_tables();
        let mut waiting = Waiting { executor: &mut self.executor, inbox, lexed, has_desk };
        // Its error says whether the client is told why it has to leave.
        let arrival = poll_fn(|context| {
            if process.is_killed() || timer.as_mut().is_some_and(|timer| timer.as_mut().poll(context).is_ready()) {
                Poll::Ready(Err(false))
            } else if self.shared.door.is_closing() && !waiting.executor.transaction.is_open() && !holds_tables {
                Poll::Ready(Err(true))
            } else {
                waiting.poll_command(context, &self.shared.desks).map(Ok)
            }
        });
        let arrival = arrival.await.map_err(|is_told| if is_told { self.dismiss() } else { Failure::Client })?;
        let socket = &mut self.executor.client.socket;
        let sequence = inbox.header().map_or(0, |header| header.sequence);
        let command = match arrival {
            Ok(()) if sequence == 0 => Command::read(socket.take_request(inbox)),
            Ok(()) => Err(Malformed("it is out of order")),
            Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                return Err(Box::pin(self.refuse_large(inbox)).await);
            }
            Err(_) => return Err(Failure::Client),
        };
        let command = command.map_err(|fault| self.hang_up(fault))?;
        if self.shared.cluster.renew(&mut self.executor.snapshot) {
            self.follow_rules()?;
        }
        let Executor { named_locks, temporary, .. } = &self.executor;
        let locks = named_locks.as_ref().map_or(Ok(()), |locks| locks.check_held());
        if let Err(lost) = locks.and_then(|()| temporary.as_ref().map_or(Ok(()), |tables| tables.check_kept())) {
            lost.error().into_iter().for_each(|error| self.executor.client.error(error));
            return Err(Failure::Client);
        }
        let text;
        let (activity, sql) = match command {
            Command::Query(sql) => (Activity::Query, sql),
            Command::Execute { statement, .. } => {
                text = prepared.text(statement);
                (Activity::Execute, text.as_deref().unwrap_or_default())
            }
            _ => (Activity::Sleep, &[][..]),
        };
        // A KILL QUERY that found the session idle is not for this statement.
        process.stop.set(false);
        let started = Instant::now();
        process.note(activity, started);
        process.run(sql, pin!(self.obey(command, lexed, prepared, started))).await
    }

    #[inline]
    async fn obey(
        &mut self,
        command: Command<'_>,
        lexed: &mut Lexed,
        prepared: &mut PreparedStatements,
        mut clock: Instant,
    ) -> Result<(), Failure> {
        let is_statement = matches!(command, Command::Query(_) | Command::Execute { .. });
        let outcome = match command {
            Command::Query(sql) => self.query(sql, lexed, &mut clock).await,
            Command::Execute { statement, arguments } => self.execute(prepared, statement, arguments, &mut clock).await,
            other => Box::pin(self.other_command(other, prepared)).await,
        };
        if let Err(failure) = &outcome {
            // A server just hangs up on a session that is killed.
            if self.process.is_killed() {
                return Err(Failure::Client);
            }
            Box::pin(self.executor.fail(failure.error().ok_or(Failure::Client)?)).await;
        }
        if !self.executor.transaction.echoes.is_empty() {
            Box::pin(self.executor.echo_transaction()).await;
        }
        if is_statement {
            self.process.note(Activity::Sleep, clock);
            self.process.in_transaction.store(!self.executor.transaction.is_untouched(), Relaxed);
        }
        self.executor.client.flush().await
    }

    async fn other_command(&mut self, command: Command<'_>, prepared: &mut PreparedStatements) -> Result<(), Failure> {
        match command {
            Command::Quit => return Err(Failure::Client),
            Command::Prepare(sql) => {
                let mut clock = Instant::now();
                return self
                    .prepare(prepared, sql)
                    .await
                    .map_err(|failure| self.record_failed_prepare(sql, failure, &mut clock));
            }
            Command::LongData { statement, parameter, data } => {
                prepared.add_long_data(statement, parameter, data, self.executor.snapshot.profile.largest_packet);
                return Ok(());
            }
            Command::CloseStatement(statement) => {
                prepared.close(statement);
                return Ok(());
            }
            Command::SetOption { multi_statements } => {
                self.multi_statements = multi_statements;
                self.executor.client.end(Done::default());
                return Ok(());
            }
            Command::ChangeUser(request) => {
                self.successor = Some(request.to_vec());
                return Err(Failure::Client);
            }
            Command::FieldList { table, pattern } => return self.list_fields(table, pattern).await,
            Command::Statistics => {
                self.send_statistics();
                return Ok(());
            }
            Command::Fetch { statement, rows } => return self.fetch(prepared, statement, rows).await,
            Command::Ping => {}
            Command::ProcessList => return self.list_processes(false, Protocol::Text).await,
            Command::Kill(id) => self.kill(id.into(), false).await?,
            Command::InitDb(name) => self.select(&self.dialect.charset.decode(name))?,
            Command::ResetStatement(statement) => prepared.reset(statement)?,
            Command::ResetConnection => {
                *prepared = PreparedStatements::default();
                self.reset().await;
            }
            _ => return Err(SqlError::new(1047, b"08S01", "Unknown command").into()),
        }
        self.executor.update_status();
        self.executor.client.ok(Done::default());
        Ok(())
    }

    async fn reset(&mut self) {
        self.unlock().await;
        let executor = &mut self.executor;
        executor.transaction.roll_back().await;
        self.process.in_transaction.store(false, Relaxed);
        executor.transaction.next = Default::default();
        executor.warnings.clear();
        (executor.named_locks, executor.temporary) = (None, None);
        let SessionValues { database, user, connection_id, .. } = std::mem::take(&mut executor.values);
        executor.values = SessionValues { database, user, connection_id, autocommit: true, ..SessionValues::default() };
        executor.settings = self.initial.0.clone();
        self.consistency = None;
        self.named = Default::default();
        self.follow_idle_limits();
        self.follow_account();
        self.set_dialect(self.initial.1);
    }

    fn set_dialect(&mut self, dialect: Dialect) {
        let temporary_tables = self.executor.temporary.as_ref().map_or(0, |temporary| temporary.tables.digest());
        self.dialect = Dialect { temporary_tables, ..dialect };
        self.process.who.lock().dialect = Some(dialect);
        // Drivers escape strings by this flag.
        self.executor.client.status.set(StatusFlags::SERVER_STATUS_NO_BACKSLASH_ESCAPES, !dialect.backslash_escapes);
    }

    /// Takes the account and the database from a new snapshot. A user who could no longer log in this way is logged out.
    fn follow_rules(&mut self) -> Result<(), Failure> {
        let is_encrypted = self.executor.client.socket.is_encrypted();
        let is_allowed = |user: &User| user.hosts.allow(self.line.address) && (is_encrypted || !user.requires_tls);
        let Some(account) = self.executor.snapshot.accounts.get(&self.user).filter(|account| is_allowed(&account.user))
        else {
            self.executor.client.error(&handshake::denied(&self.executor.values.user));
            return Err(Failure::Client);
        };
        self.account = account.clone();
        self.follow_account();
        self.selection.follow(&self.account);
        Ok(())
    }

    fn follow_account(&mut self) {
        let (executor, user) = (&mut self.executor, &self.account.user);
        (executor.max_shards, executor.statement_timeout) = (user.max_shards, user.statement_timeout);
        executor.values.consistency = self.consistency.unwrap_or(user.consistency);
        self.publish();
    }

    /// For SHOW PROCESSLIST and KILL.
    fn publish(&self) {
        let mut who = self.process.who.lock();
        who.user.clone_from(&self.user);
        who.database.clone_from(&self.executor.values.database);
    }

    fn select(&mut self, name: &str) -> Result<(), SqlError> {
        if name.is_empty() {
            return Err(rhumb_planner::refusal::no_database());
        }
        self.selection = Selection::parse(name, &self.account)?;
        self.executor.values.database = self.selection.catalog.as_ref().map(|catalog| catalog.name.clone());
        self.publish();
        Ok(())
    }

    /// Answers the client's next command in advance, so that it knows that this has not run.
    #[cold]
    fn dismiss(&mut self) -> Failure {
        self.executor.client.socket.expect_command();
        self.executor.client.error(&SqlError::new(1053, b"08S01", "Server shutdown in progress"));
        Failure::Client
    }

    #[cold]
    fn hang_up(&mut self, fault: Malformed) -> Failure {
        self.executor.client.error(&SqlError::new(1835, b"08S01", format!("Rhumb: {fault}")));
        Failure::Client
    }

    /// Reads past the packet first, as a client does not listen until it has sent all of it.
    async fn refuse_large(&mut self, inbox: &mut Inbox) -> Failure {
        let socket = &mut self.executor.client.socket;
        let _ = tokio::time::timeout(std::time::Duration::from_secs(2), socket.skip_packet(inbox)).await;
        self.executor.client.error(&SqlError::new(
            1153,
            b"08S01",
            "Got a packet bigger than 'max_allowed_packet' bytes",
        ));
        Failure::Client
    }
}
