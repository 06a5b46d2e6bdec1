//! One connection on the data path. Commands are queued, and go out while their replies are awaited.

use std::fmt::Display;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use rhumb_wire::{Command, EofStyle, Inbox, MAX_FRAME, Outbox, Part, ReplyReader, StatusFlags};

use super::alarm::Alarm;
use super::endpoint::Endpoint;
use super::prepared::PreparedCache;
use super::{Settings, Stop};
use crate::failure::Failure;
use crate::socket::Socket;

/// The most buffer that an idle connection keeps.
const RESTING_BUFFER: usize = 256 << 10;
/// A longer row is passed on in pieces, so that memory does not grow with it.
const LARGE_ROW: usize = 64 << 10;

pub struct Connection {
    pub(super) socket: Socket,
    pub(super) inbox: Inbox,
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) epoch: u64,
    _handle: Arc<socket2::Socket>,
    alarm: Option<Alarm>,
    stop: Option<Arc<Stop>>,
    /// It can finish its transaction, but must then serve nobody else.
    pub(super) is_spent: bool,
    /// It may hold state of its client's that nobody tracks, and so is closed instead of lent again.
    pub is_private: bool,
    /// The server's number for it.
    pub(super) id: u32,
    pub(super) prepared: PreparedCache,
    pub(super) settings: Arc<Settings>,
    /// Replies that have not ended yet.
    pub(super) owed: usize,
    /// Replies before those, which nobody waits for.
    preludes: usize,
    pub(super) has_failed: bool,
    reader: ReplyReader,
    autocommit: bool,
    in_transaction: bool,
}

impl Connection {
    pub(super) fn new(
        socket: Socket,
        inbox: Inbox,
        style: EofStyle,
        id: u32,
        endpoint: Arc<Endpoint>,
        epoch: u64,
        handle: Arc<socket2::Socket>,
    ) -> Self {
        Self {
            socket,
            inbox,
            prepared: PreparedCache::new(endpoint.clone()),
            endpoint,
            epoch,
            _handle: handle,
            alarm: None,
            stop: None,
            is_spent: false,
            is_private: false,
            id,
            settings: Arc::default(),
            owed: 0,
            preludes: 0,
            has_failed: false,
            reader: ReplyReader::new(style),
            autocommit: true,
            in_transaction: false,
        }
    }

    pub(super) fn eof_style(&self) -> EofStyle {
        self.reader.style()
    }

    /// Whether it can take a command.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.owed == 0 && !self.has_failed
    }

    /// Whether it is idle, and its server has not hung up on it, as one does that restarts or times it out.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.is_idle() && self.epoch == self.endpoint.epoch() && self.socket.is_quiet()
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    /// As of the last reply that was not an error.
    #[inline]
    pub fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    /// Has the server stop what runs after `deadline`, or once `stop` is raised.
    #[inline]
    pub fn set_limits(&mut self, deadline: Option<tokio::time::Instant>, stop: Option<&Arc<Stop>>) {
        if let Some(old) = std::mem::replace(&mut self.alarm, deadline.map(Alarm::new)) {
            self.has_failed |= old.is_stopping();
            // A KILL that was given up on may yet arrive.
            self.is_spent |= old.has_rung;
        }
        self.stop = stop.cloned();
    }

    #[inline]
    pub fn clear_limits(&mut self) {
        self.set_limits(None, None);
    }

    /// Has the connection closed instead of used again.
    pub fn discard(&mut self) {
        self.has_failed = true;
    }

    #[cold]
    pub(super) fn lost(&mut self, cause: impl Display) -> Failure {
        self.has_failed = true;
        let cause: &dyn Display = if self.endpoint.is_hung.load(Relaxed) { &"it does not answer" } else { &cause };
        Failure::server(format_args!("lost the connection to {}: {cause}", self.endpoint))
    }

    #[inline]
    pub(super) fn rest(&mut self) {
        self.inbox.rest(RESTING_BUFFER);
        self.socket.rest(RESTING_BUFFER);
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline]
    pub fn has_settings(&self, settings: &Arc<Settings>) -> bool {
        Arc::ptr_eq(&self.settings, settings) || self.settings == *settings
    }

    #[inline]
    pub fn has_autocommit(&self) -> bool {
        self.autocommit
    }

    /// Turning autocommit on commits, so it must not be asked for within a transaction.
    pub async fn configure(&mut self, settings: &Arc<Settings>, autocommit: bool) -> Result<(), Failure> {
        let assignments = self.settings.assignments_for(settings);
        if !assignments.is_empty() {
            self.run(format!("SET {}", assignments.join(", "))).await.inspect_err(|_| self.has_failed = true)?;
        }
        self.settings = settings.clone();
        self.set_autocommit(autocommit);
        Ok(())
    }

    pub fn set_autocommit(&mut self, autocommit: bool) {
        if std::mem::replace(&mut self.autocommit, autocommit) != autocommit {
            self.queue_prelude(if autocommit { "SET autocommit = 1" } else { "SET autocommit = 0" });
        }
    }

    /// Queues a statement that only fails with its connection, to go out with the next command. No reply may be owed.
    pub fn queue_prelude(&mut self, sql: &str) {
        self.socket.outbox.command(Command::QUERY, |out| out.extend_from_slice(sql.as_bytes()));
        self.preludes += 1;
    }

    /// Queues the prelude that starts a transaction.
    pub fn begin(&mut self, sql: &str) {
        self.queue_prelude(sql);
        self.in_transaction = true;
    }

    fn skip_preludes(&mut self) -> Result<(), Failure> {
        while self.preludes > 0
            && let Some((payload, _)) = self.inbox.take_packet()
        {
            match self.reader.read(payload).inspect_err(|_| self.has_failed = true)? {
                Part::Ok(_) | Part::End(_) => self.preludes -= 1,
                Part::Error(error) => return Err(self.lost(error).noting("what the statement did is unknown")),
                _ => {}
            }
        }
        Ok(())
    }

    /// Rolls back, and makes it as it was when it was opened.
    pub async fn renew(&mut self) -> Result<(), Failure> {
        self.queue_command(Command::RESET_CONNECTION, |_| {});
        self.queue(super::dial::FIRST_STATEMENT.as_bytes());
        (self.prepared, self.settings, self.autocommit) =
            (PreparedCache::new(self.endpoint.clone()), Arc::default(), true);
        let outcome = self.outcome().await;
        outcome.and(self.outcome().await).map(drop).inspect_err(|_| self.has_failed = true)
    }

    /// Notes what a client's own SET has changed.
    pub fn assume(&mut self, settings: Arc<Settings>) {
        self.settings = settings;
    }

    #[inline]
    pub fn queue(&mut self, sql: &[u8]) {
        self.queue_command(Command::QUERY, |out| out.extend_from_slice(sql));
    }

    #[inline]
    pub(super) fn queue_command(&mut self, code: u8, write: impl FnOnce(&mut Vec<u8>)) {
        self.socket.outbox.command(code, write);
        self.owed += 1;
    }

    /// Sends what is queued without waiting for a reply, so that several servers work at once.
    pub fn start(&mut self) {
        // What does not fit now, and any error, comes up again when the reply is awaited.
        let _ = futures_util::FutureExt::now_or_never(self.socket.flush());
    }

    #[inline]
    pub fn poll_receive(&mut self, context: &mut Context) -> Poll<Result<(), Failure>> {
        if self.stop.take_if(|stop| stop.is_raised()).is_some() {
            self.alarm.get_or_insert_with(|| Alarm::new(tokio::time::Instant::now())).ring(&self.endpoint, self.id);
        }
        if let Some(alarm) = &mut self.alarm {
            ready!(alarm.poll_quiet(context));
        }
        let received = self.socket.poll_exchange(context, &mut self.inbox);
        if let Some(alarm) = self.alarm.as_mut().filter(|_| received.is_pending()) {
            alarm.watch(context, &self.endpoint, self.id);
        }
        ready!(received).map_err(|cause| self.lost(cause))?;
        Poll::Ready(if self.preludes == 0 { Ok(()) } else { self.skip_preludes() })
    }

    #[inline]
    pub fn receive(&mut self) -> impl Future<Output = Result<(), Failure>> {
        poll_fn(|context| self.poll_receive(context))
    }

    #[inline]
    pub fn has_packet(&self) -> bool {
        self.inbox.has_packet()
    }

    pub async fn await_packet(&mut self) -> Result<(), Failure> {
        while !self.has_packet() {
            self.receive().await?;
        }
        Ok(())
    }

    /// The next part of the reply, which must have arrived.
    #[inline]
    pub fn take_part(&mut self) -> Result<Part<'_>, Failure> {
        let payload = self.inbox.take_packet().map_or(&[][..], |(payload, _)| payload);
        let part = self.reader.read(payload).inspect_err(|_| self.has_failed = true)?;
        match &part {
            Part::Ok(done) | Part::End(done) => {
                let is_last = !done.status.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS);
                self.owed = self.owed.saturating_sub(is_last.into());
                self.in_transaction = done.status.contains(StatusFlags::SERVER_STATUS_IN_TRANS);
            }
            Part::Error(error) => {
                self.owed = self.owed.saturating_sub(1);
                self.has_failed |= error.ends_connection();
            }
            _ => {}
        }
        Ok(part)
    }

    /// The length of the next packet's first frame, if that is known to be a row.
    #[inline]
    pub fn next_row_length(&self) -> Option<usize> {
        let (header, marker) = (self.inbox.header()?, *self.inbox.unread().get(4)?);
        (self.reader.expects_row() && (marker < 0xFE || header.length == MAX_FRAME)).then_some(header.length)
    }

    #[inline]
    pub fn large_row_is_next(&self) -> bool {
        self.next_row_length().is_some_and(|length| length > LARGE_ROW)
    }

    /// Passes the next row on as it arrives. A failure leaves the client inside a packet, and so ends its session.
    pub async fn stream_row(&mut self, client: &mut Socket) -> Result<(), Failure> {
        loop {
            let Some(header) = self.inbox.take_header() else {
                self.receive().await.map_err(|_| Failure::Client)?;
                continue;
            };
            client.outbox.start_frame(header.length);
            let mut left = header.length;
            while left > 0 {
                if self.inbox.unread().is_empty() {
                    self.receive().await.map_err(|_| Failure::Client)?;
                }
                left -= self.pass_on(left, &mut client.outbox);
                client.flush().await.map_err(|_| Failure::Client)?;
            }
            if header.length < MAX_FRAME {
                return Ok(());
            }
        }
    }

    fn pass_on(&mut self, most: usize, outbox: &mut Outbox) -> usize {
        let count = most.min(self.inbox.unread().len());
        outbox.body(&self.inbox.unread()[..count]);
        self.inbox.consume(count);
        count
    }
}

/// Says goodbye, as a server counts and logs the connections that end without.
impl Drop for Connection {
    fn drop(&mut self) {
        if self.is_idle() && self.preludes == 0 {
            self.socket.outbox.command(Command::QUIT, |_| {});
            self.start();
        }
    }
}
