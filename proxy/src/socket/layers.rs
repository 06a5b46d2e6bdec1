//! What may lie between packets and TCP: compression, and below it TLS.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rhumb_wire::{Compression, Inbox, Outbox};
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;

use super::records::{self, Flow, Side, Stage};
use super::{closed, poll_read};

/// How much of an outbox is worked on at a time, so that a large one is not held twice.
const PIECE: usize = 64 << 10;
/// More than any record or handshake needs to be whole.
const MOST_UNOPENED: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Layers {
    tls: Option<Box<Tls>>,
    /// With the frames that have arrived.
    compression: Option<(Compression, Inbox)>,
    /// As they go on the wire.
    outgoing: Vec<u8>,
    sent: usize,
}

struct Tls {
    side: Side,
    arrived: Inbox,
    opened: Vec<u8>,
    is_closed: bool,
}

impl Tls {
    fn turn(&mut self, to_seal: &[u8], sealed: &mut Vec<u8>) -> io::Result<()> {
        let stage = self.side.turn(Flow { arrived: &mut self.arrived, opened: &mut self.opened, to_seal, sealed })?;
        self.is_closed |= stage == Stage::Closed;
        if self.arrived.unread().len() > MOST_UNOPENED {
            return Err(io::Error::other("TLS: the handshake is too long"));
        }
        if stage == Stage::Open || to_seal.is_empty() { Ok(()) } else { Err(closed()) }
    }

    fn poll_open(
        &mut self,
        stream: &mut TcpStream,
        context: &mut Context,
        sealed: &mut Vec<u8>,
    ) -> Poll<io::Result<()>> {
        if self.is_closed {
            return Poll::Ready(Err(closed()));
        }
        ready!(poll_read(stream, context, &mut self.arrived))?;
        Poll::Ready(self.turn(&[], sealed))
    }
}

impl Layers {
    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// The number of the next compressed frame.
    pub fn sequence(&self) -> Option<u8> {
        self.compression.as_ref().map(|(compression, _)| compression.sequence)
    }

    pub fn set_sequence(&mut self, sequence: u8) {
        self.compression.iter_mut().for_each(|(compression, _)| compression.sequence = sequence);
    }

    pub fn start_compression(&mut self, early: &mut Inbox) {
        self.compression = Some((Compression::default(), taken_from(early)));
    }

    /// What is in `early` has come after the request for TLS, and so is never read as a packet.
    pub fn start_tls(&mut self, side: Side, early: &mut Inbox) -> io::Result<()> {
        let tls = Tls { side, arrived: taken_from(early), opened: Vec::new(), is_closed: false };
        self.tls.insert(Box::new(tls)).turn(&[], &mut self.outgoing)
    }

    pub fn poll_handshake(&mut self, stream: &mut TcpStream, context: &mut Context) -> Poll<io::Result<()>> {
        loop {
            ready!(self.poll_send(stream, context))?;
            match self.tls.as_mut().filter(|tls| tls.side.is_handshaking()) {
                Some(tls) => ready!(tls.poll_open(stream, context, &mut self.outgoing))?,
                None => return Poll::Ready(Ok(())),
            }
        }
    }

    /// Takes the next piece of `outbox`.
    pub fn wrap(&mut self, outbox: &mut Outbox) -> io::Result<()> {
        let piece = &outbox.unsent()[..outbox.unsent().len().min(PIECE)];
        match (&mut self.compression, &mut self.tls) {
            (Some((compression, _)), Some(tls)) => {
                let mut frame = Vec::new();
                compression.pack(piece, &mut frame);
                tls.turn(&frame, &mut self.outgoing)?;
            }
            (Some((compression, _)), None) => compression.pack(piece, &mut self.outgoing),
            (None, Some(tls)) => tls.turn(piece, &mut self.outgoing)?,
            (None, None) => self.outgoing.extend_from_slice(piece),
        }
        outbox.sent(piece.len());
        Ok(())
    }

    fn poll_send(&mut self, stream: &mut TcpStream, context: &mut Context) -> Poll<io::Result<()>> {
        while self.sent < self.outgoing.len() {
            self.sent += ready!(Pin::new(&mut *stream).poll_write(context, &self.outgoing[self.sent..]))?;
        }
        self.outgoing.clear();
        self.sent = 0;
        Poll::Ready(Ok(()))
    }

    pub fn poll_flush(
        &mut self,
        stream: &mut TcpStream,
        context: &mut Context,
        outbox: &mut Outbox,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.poll_send(stream, context))?;
            if outbox.unsent().is_empty() {
                return Poll::Ready(Ok(()));
            }
            self.wrap(outbox)?;
        }
    }

    /// Adds some bytes to `inbox`.
    pub fn poll_read(
        &mut self,
        stream: &mut TcpStream,
        context: &mut Context,
        inbox: &mut Inbox,
    ) -> Poll<io::Result<()>> {
        loop {
            let target = match &mut self.compression {
                Some((compression, frames)) => match compression.unpack(frames, inbox).map_err(io::Error::other)? {
                    true => return Poll::Ready(Ok(())),
                    false => frames,
                },
                None => &mut *inbox,
            };
            match &mut self.tls {
                Some(tls) => {
                    while tls.opened.is_empty() {
                        ready!(tls.poll_open(stream, context, &mut self.outgoing))?;
                    }
                    target.push(&tls.opened);
                    tls.opened.clear();
                }
                None => ready!(poll_read(stream, context, target))?,
            }
            if self.compression.is_none() {
                return Poll::Ready(Ok(()));
            }
        }
    }

    /// Whether `waiting`, the bytes that are next on the wire, are TLS's goodbye.
    pub fn is_goodbye(&self, waiting: &[u8]) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.arrived.unread().is_empty() && records::is_alert(waiting))
    }

    pub fn is_quiet(&self) -> bool {
        self.tls.as_ref().is_none_or(|tls| !tls.is_closed && tls.opened.is_empty() && tls.arrived.unread().is_empty())
    }

    /// Gives back each buffer that is larger than `tolerated`.
    pub fn rest(&mut self, tolerated: usize) {
        let rest = |buffer: &mut Vec<u8>| {
            if buffer.is_empty() && buffer.capacity() > tolerated {
                *buffer = Vec::new();
            }
        };
        rest(&mut self.outgoing);
        if let Some(tls) = &mut self.tls {
            rest(&mut tls.opened);
            tls.arrived.rest(tolerated);
        }
        if let Some((_, frames)) = &mut self.compression {
            frames.rest(tolerated);
        }
    }
}

fn taken_from(early: &mut Inbox) -> Inbox {
    let mut inbox = Inbox::default();
    inbox.push(early.unread());
    early.consume(early.unread().len());
    inbox
}
