//! The MySQL protocol as bytes in, bytes out. No sockets and no clock, so every byte split is a unit test.

mod auth;
mod bytes;
mod column;
mod command;
mod compression;
mod frame;
mod handshake;
mod reply;
mod row;
mod statement;
mod status;
mod verifier;

pub use auth::{AuthStep, Authenticator, Plugin};
pub use bytes::{Put, Reader};
pub use column::{BINARY_CHARSET, Column, column_flag, column_type};
pub use command::Command;
pub use compression::Compression;
pub use frame::{FrameHeader, Inbox, MAX_FRAME, Mark, Outbox};
pub use handshake::{Capabilities, Greeting, Login, NONCE_LENGTH, TlsRequest};
pub use reply::{FILE_REQUEST, Part, ReplyReader};
pub use row::{Cells, Protocol, put_row};
pub use statement::{Bindings, Parameter, ParameterValue, PrepareOk, put_execute};
pub use status::{Done, EofStyle, SqlError, StatusFlags};
pub use verifier::Verifier;

/// The peer broke the protocol; its connection cannot be used again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("malformed packet: {0}")]
pub struct Malformed(pub &'static str);
