//! A TCP connection with framed output, for clients and servers alike.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rhumb_wire::{Inbox, MAX_FRAME, Outbox};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// Finds a peer whose machine has gone without a word, and frees what it held.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(10)).with_interval(Duration::from_secs(2));

#[derive(Debug)]
pub struct Socket {
    stream: TcpStream,
    pub outbox: Outbox,
}

impl Socket {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
        Ok(Self { stream, outbox: Outbox::default() })
    }

    pub fn peer(&self) -> io::Result<std::net::SocketAddr> {
        self.stream.peer_addr()
    }

    /// A second handle, by which another task can shut the connection down.
    pub fn duplicate(&self) -> io::Result<socket2::Socket> {
        SockRef::from(&self.stream).try_clone()
    }

    #[inline]
    fn poll_flush(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while !self.outbox.unsent().is_empty() {
            let count = ready!(Pin::new(&mut self.stream).poll_write(context, self.outbox.unsent()))?;
            self.outbox.sent(count);
        }
        Poll::Ready(Ok(()))
    }

    #[inline]
    pub fn flush(&mut self) -> impl Future<Output = io::Result<()>> {
        poll_fn(|context| self.poll_flush(context))
    }

    /// Receives some bytes, and sends meanwhile: a server answers the first of many commands before it reads the last.
    #[inline]
    pub fn poll_exchange(&mut self, context: &mut Context, inbox: &mut Inbox) -> Poll<io::Result<()>> {
        let sending = self.poll_flush(context);
        let mut buffer = ReadBuf::new(inbox.spare());
        let receiving = Pin::new(&mut self.stream).poll_read(context, &mut buffer);
        match (buffer.filled().len(), sending, receiving) {
            // What was received may say why sending failed.
            (count @ 1.., ..) => inbox.filled(count),
            (_, Poll::Ready(Err(error)), _) | (_, _, Poll::Ready(Err(error))) => return Poll::Ready(Err(error)),
            (_, _, Poll::Ready(Ok(()))) => return Poll::Ready(Err(io::Error::other("the connection was closed"))),
            (_, _, Poll::Pending) => return Poll::Pending,
        }
        Poll::Ready(Ok(()))
    }

    #[inline]
    pub fn exchange(&mut self, inbox: &mut Inbox) -> impl Future<Output = io::Result<()>> {
        poll_fn(|context| self.poll_exchange(context, inbox))
    }

    /// Waits for a whole packet. One longer than `largest` fails as soon as its headers show that.
    #[inline]
    pub async fn await_packet(&mut self, inbox: &mut Inbox, largest: usize) -> io::Result<()> {
        loop {
            match inbox.measure() {
                (length, _) if length > largest => return Err(io::ErrorKind::FileTooLarge.into()),
                (_, true) => return Ok(()),
                (_, false) => self.exchange(inbox).await?,
            }
        }
    }

    /// Takes a packet that has arrived, and numbers what is sent next as its answer.
    #[inline]
    pub fn take_request<'a>(&mut self, inbox: &'a mut Inbox) -> &'a [u8] {
        let (payload, sequence) = inbox.take_packet().unwrap_or_default();
        self.outbox.sequence = sequence.wrapping_add(1);
        payload
    }

    /// Drops a packet of any size as it arrives, and numbers what is sent next as its answer.
    pub async fn skip_packet(&mut self, inbox: &mut Inbox) -> io::Result<()> {
        let (mut left, mut has_more) = (0, true);
        while left > 0 || has_more {
            if left == 0
                && let Some(header) = inbox.take_header()
            {
                (left, has_more) = (header.length, header.length == MAX_FRAME);
                self.outbox.sequence = header.sequence.wrapping_add(1);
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
        self.stream.try_read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Wakes the task if the peer hangs up, and tells whether it has.
    pub fn has_hung_up(&self, context: &mut Context) -> bool {
        matches!(self.stream.poll_peek(context, &mut ReadBuf::new(&mut [0])), Poll::Ready(Ok(0) | Err(_)))
    }
}
