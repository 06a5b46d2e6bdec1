//! TLS records in and out. rustls's unbuffered interface is used, because the other keeps 4 KB for each idle client.

use std::io;

use rhumb_wire::Inbox;
use rustls::client::UnbufferedClientConnection;
use rustls::server::UnbufferedServerConnection;
use rustls::unbuffered::{ConnectionState, EncodeError, EncryptError, UnbufferedStatus};

/// Room for the header and the tag of a few records. More is given when rustls asks for it.
const OVERHEAD: usize = 256;

pub enum Side {
    Server(UnbufferedServerConnection),
    Client(UnbufferedClientConnection),
}

/// The buffers of one turn.
pub(super) struct Flow<'a> {
    pub arrived: &'a mut Inbox,
    /// Gets what `arrived` decrypts to.
    pub opened: &'a mut Vec<u8>,
    pub to_seal: &'a [u8],
    /// Gets `to_seal` encrypted, after whatever the handshake has to send.
    pub sealed: &'a mut Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Handshake,
    Open,
    /// By the peer.
    Closed,
}

impl Side {
    pub(super) fn is_handshaking(&self) -> bool {
        match self {
            Self::Server(connection) => connection.is_handshaking(),
            Self::Client(connection) => connection.is_handshaking(),
        }
    }

    /// Works through all whole records.
    pub(super) fn turn(&mut self, mut flow: Flow) -> io::Result<Stage> {
        loop {
            let Flow { arrived, opened, to_seal, sealed } = &mut flow;
            let (used, outcome) = match self {
                Self::Server(side) => step(side.process_tls_records(arrived.unread_mut()), opened, to_seal, sealed),
                Self::Client(side) => step(side.process_tls_records(arrived.unread_mut()), opened, to_seal, sealed),
            };
            arrived.consume(used);
            if let Some(stage) = outcome? {
                return Ok(stage);
            }
        }
    }
}

/// How many bytes were used up, and the stage if nothing more can be done.
fn step<Data>(
    status: UnbufferedStatus<Data>,
    opened: &mut Vec<u8>,
    to_seal: &[u8],
    sealed: &mut Vec<u8>,
) -> (usize, io::Result<Option<Stage>>) {
    let UnbufferedStatus { mut discard, state } = status;
    let work = || {
        match state.map_err(fault)? {
            ConnectionState::ReadTraffic(mut records) => {
                while let Some(record) = records.next_record().transpose().map_err(fault)? {
                    opened.extend_from_slice(record.payload);
                    discard += record.discard;
                }
            }
            ConnectionState::EncodeTlsData(mut message) => append(sealed, 0, |room| match message.encode(room) {
                Err(EncodeError::InsufficientSize(needed)) => Ok(Err(needed.required_size)),
                outcome => outcome.map(Ok).map_err(fault),
            })?,
            ConnectionState::TransmitTlsData(sending) => sending.done(),
            ConnectionState::WriteTraffic(_) if to_seal.is_empty() => return Ok(Some(Stage::Open)),
            ConnectionState::WriteTraffic(mut writer) => {
                append(sealed, to_seal.len() + OVERHEAD, |room| match writer.encrypt(to_seal, room) {
                    Err(EncryptError::InsufficientSize(needed)) => Ok(Err(needed.required_size)),
                    outcome => outcome.map(Ok).map_err(fault),
                })?;
                return Ok(Some(Stage::Open));
            }
            ConnectionState::BlockedHandshake => return Ok(Some(Stage::Handshake)),
            _ => return Ok(Some(Stage::Closed)),
        }
        Ok(None)
    };
    let outcome = { work }();
    (discard, outcome)
}

/// `write` gives the length that it wrote, or else the room that it needs.
fn append(
    out: &mut Vec<u8>,
    mut room: usize,
    mut write: impl FnMut(&mut [u8]) -> io::Result<Result<usize, usize>>,
) -> io::Result<()> {
    let at = out.len();
    loop {
        out.resize(at + room, 0);
        let outcome = write(&mut out[at..]);
        out.truncate(at + if let Ok(Ok(length)) = outcome { length } else { 0 });
        match outcome? {
            Ok(_) => return Ok(()),
            Err(needed) => room = needed,
        }
    }
}

fn fault(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("TLS: {cause}"))
}

/// By a record's header. TLS 1.3 hides the type, but an alert, with its type and tag, is shorter than any packet.
pub(super) fn is_alert(header: &[u8]) -> bool {
    matches!(header, [21, ..] | [23, _, _, 0, 19, ..])
}
