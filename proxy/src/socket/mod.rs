//! A TCP connection with framed output, for clients and servers alike.

mod layers;
mod records;

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rhumb_wire::{Inbox, MAX_FRAME, Outbox};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use self::layers::Layers;
pub use self::records::Side;

/// Finds a peer whose machine has gone without a word, and frees what it held.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(10)).with_interval(Duration::from_secs(2));

pub struct Socket {
    stream: TcpStream,
    /// Plain TCP pays only for a look at this.
    layers: Option<Box<Layers>>,
    pub outbox: Outbox,
    /// How long a flush may wait for the peer.
    pub patience: Option<Duration>,
}

impl Socket {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
        Ok(Self { stream, layers: None, outbox: Outbox::default(), patience: None })
    }

    pub fn peer(&self) -> io::Result<std::net::SocketAddr> {
        self.stream.peer_addr()
    }

    /// A second handle, by which another task can shut the connection down.
    pub fn duplicate(&self) -> io::Result<socket2::Socket> {
        SockRef::from(&self.stream).try_clone()
    }

    /// Sends what is queued in the clear, and then shakes hands.
    pub async fn start_tls(&mut self, side: Side, inbox: &mut Inbox) -> io::Result<()> {
        self.flush().await?;
        let layers = self.layers.get_or_insert_default();
        layers.start_tls(side, inbox)?;
        poll_fn(|context| layers.poll_handshake(&mut self.stream, context)).await
    }

    pub fn is_encrypted(&self) -> bool {
        self.layers.as_ref().is_some_and(|layers| layers.is_encrypted())
    }

    pub fn start_compression(&mut self, inbox: &mut Inbox) {
        self.layers.get_or_insert_default().start_compression(inbox);
    }

    /// Under compression, a further result starts a frame and takes its number, as a server's does.
    #[cold]
    pub fn expect_further_result(&mut self) {
        let Some(layers) = self.layers.as_mut().filter(|layers| layers.sequence().is_some()) else { return };
        // A fault comes up again at the flush.
        while !self.outbox.unsent().is_empty() && layers.wrap(&mut self.outbox).is_ok() {}
        self.outbox.sequence = layers.sequence().unwrap_or_default();
    }

    /// Gives back the memory that a large packet needed, if it is more than `tolerated`.
    #[inline]
    pub fn rest(&mut self, tolerated: usize) {
        self.outbox.rest(tolerated);
        self.rest_layers(tolerated);
    }

    #[inline]
    pub fn rest_layers(&mut self, tolerated: usize) {
        if let Some(layers) = &mut self.layers {
            layers.rest(tolerated);
        }
    }

    #[inline]
    fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        if let Some(layers) = &mut self.layers {
            return layers.poll_flush(&mut self.stream, context, &mut self.outbox);
        }
        while !self.outbox.unsent().is_empty() {
            let count = ready!(Pin::new(&mut self.stream).poll_write(context, self.outbox.unsent()))?;
            self.outbox.sent(count);
        }
        Poll::Ready(Ok(()))
    }

    #[inline]
    pub fn flush(&mut self) -> impl Future<Output = io::Result<()>> {
        let mut timer = None;
        poll_fn(move |context| match (self.poll_flush(context), self.patience) {
            (Poll::Pending, Some(patience)) => {
                let timer = timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(patience)));
                timer.as_mut().poll(context).map(|()| Err(io::ErrorKind::TimedOut.into()))
            }
            (flushed, _) => flushed,
        })
    }

    /// Receives some bytes, and sends meanwhile: a server answers the first of many commands before it reads the last.
    #[inline]
    pub fn poll_exchange(&mut self, context: &mut Context, inbox: &mut Inbox) -> Poll<io::Result<()>> {
        let sending = self.poll_flush(context);
        let receiving = match &mut self.layers {
            None => poll_read(&mut self.stream, context, inbox),
            Some(layers) => layers.poll_read(&mut self.stream, context, inbox),
        };
        match (sending, receiving) {
            // What was received may say why sending failed.
            (_, Poll::Ready(Ok(()))) => Poll::Ready(Ok(())),
            (Poll::Ready(Err(error)), _) => Poll::Ready(Err(error)),
            (_, receiving) => receiving,
        }
    }

    #[inline]
    pub fn exchange(&mut self, inbox: &mut Inbox) -> impl Future<Output = io::Result<()>> {
        poll_fn(|context| self.poll_exchange(context, inbox))
    }

    /// Waits for a whole packet. One longer than `largest` fails as soon as its headers show that.
    #[inline]
    pub fn poll_packet(&mut self, context: &mut Context, inbox: &mut Inbox, largest: usize) -> Poll<io::Result<()>> {
        loop {
            match inbox.measure() {
                (length, _) if length > largest => return Poll::Ready(Err(io::ErrorKind::FileTooLarge.into())),
                (_, true) => return Poll::Ready(Ok(())),
                (_, false) => ready!(self.poll_exchange(context, inbox))?,
            }
        }
    }

    #[inline]
    pub fn await_packet(&mut self, inbox: &mut Inbox, largest: usize) -> impl Future<Output = io::Result<()>> {
        poll_fn(move |context| self.poll_packet(context, inbox, largest))
    }

    /// Takes a packet that has arrived, and numbers what is sent next as its answer.
    #[inline]
    pub fn take_request<'a>(&mut self, inbox: &'a mut Inbox) -> &'a [u8] {
        let (payload, sequence) = inbox.take_packet().unwrap_or_default();
        self.answer(sequence);
        payload
    }

    /// Numbers what is sent next as the answer to a command that has yet to come.
    pub fn expect_command(&mut self) {
        self.outbox.sequence = 1;
        self.layers.iter_mut().for_each(|layers| layers.set_sequence(1));
    }

    /// Numbers what is sent next as the answer to the frame with this number.
    #[inline]
    fn answer(&mut self, sequence: u8) {
        let compressed = self.layers.as_ref().and_then(|layers| layers.sequence());
        self.outbox.sequence = compressed.unwrap_or(sequence.wrapping_add(1));
    }

    /// Drops a packet of any size as it arrives, and numbers what is sent next as its answer.
    pub async fn skip_packet(&mut self, inbox: &mut Inbox) -> io::Result<()> {
        let (mut left, mut has_more) = (0, true);
        while left > 0 || has_more {
            if left == 0
                && let Some(header) = inbox.take_header()
            {
                (left, has_more) = (header.length, header.length == MAX_FRAME);
                self.answer(header.sequence);
            } else if left > 0 && !inbox.unread().is_empty() {
                let count = left.min(inbox.unread().len());
                inbox.consume(count);
                left -= count;
            } else {
                self.exchange(inbox).await?;
            }
        }
        Ok(())
    }

    /// Whether the peer has neither spoken nor hung up. It costs no system call unless the peer has.
    #[inline]
    pub fn is_quiet(&self) -> bool {
        self.layers.as_ref().is_none_or(|layers| layers.is_quiet())
            && self.stream.try_read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Wakes the task if the peer hangs up, and tells whether it has.
    pub fn has_hung_up(&self, context: &mut Context) -> bool {
        let mut waiting = [0; 5];
        match self.stream.poll_peek(context, &mut ReadBuf::new(&mut waiting)) {
            Poll::Pending => false,
            Poll::Ready(Ok(0) | Err(_)) => true,
            Poll::Ready(Ok(count)) => self.layers.as_ref().is_some_and(|layers| layers.is_goodbye(&waiting[..count])),
        }
    }
}

/// Adds at least one byte to `inbox`.
#[inline]
fn poll_read(stream: &mut TcpStream, context: &mut Context, inbox: &mut Inbox) -> Poll<io::Result<()>> {
    let mut buffer = ReadBuf::new(inbox.spare());
    ready!(Pin::new(stream).poll_read(context, &mut buffer))?;
    let count = buffer.filled().len();
    inbox.filled(count);
    Poll::Ready(if count == 0 { Err(closed()) } else { Ok(()) })
}

#[cold]
fn closed() -> io::Error {
    io::Error::other("the connection was closed")
}
