//! How a command ends: OK, EOF and ERR packets.

use std::fmt;

pub use mysql_common::constants::StatusFlags;

use crate::{Malformed, Put, Reader};

/// How a peer marks the end of column definitions and rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EofStyle {
    /// An EOF packet after each.
    Classic,
    /// `CLIENT_DEPRECATE_EOF`: nothing after the definitions, an OK packet after the rows.
    Deprecated,
}

/// The content of an OK packet, or of the packet that ends a result set.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Done {
    pub affected_rows: u64,
    pub last_insert_id: u64,
    pub status: StatusFlags,
    pub warnings: u16,
    /// Such as `Rows matched: 1  Changed: 1  Warnings: 0`.
    pub info: Vec<u8>,
}

impl Done {
    #[inline]
    pub(crate) fn read_ok(payload: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        reader.u8()?;
        Ok(Self {
            affected_rows: reader.varint()?,
            last_insert_id: reader.varint()?,
            status: StatusFlags::from_bits_retain(reader.u16()?),
            warnings: reader.u16()?,
            info: if reader.rest().is_empty() { Vec::new() } else { reader.string()?.to_vec() },
        })
    }

    pub(crate) fn read_eof(payload: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        reader.u8()?;
        Ok(Self { warnings: reader.u16()?, status: StatusFlags::from_bits_retain(reader.u16()?), ..Self::default() })
    }

    pub fn put_ok(&self, out: &mut Vec<u8>) {
        self.put_with_marker(0x00, out);
    }

    /// Writes the packet that follows the last row.
    #[inline]
    pub fn put_end(&self, style: EofStyle, out: &mut Vec<u8>) {
        match style {
            EofStyle::Deprecated => self.put_with_marker(0xFE, out),
            EofStyle::Classic => {
                out.push(0xFE);
                out.put_u16(self.warnings);
                out.put_u16(self.status.bits());
            }
        }
    }

    #[inline]
    fn put_with_marker(&self, marker: u8, out: &mut Vec<u8>) {
        out.push(marker);
        out.put_varint(self.affected_rows);
        out.put_varint(self.last_insert_id);
        out.put_u16(self.status.bits());
        out.put_u16(self.warnings);
        if !self.info.is_empty() {
            out.put_string(&self.info);
        }
    }
}

/// An ERR packet. The message is in the session's character set, so it stays bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SqlError {
    pub code: u16,
    pub state: [u8; 5],
    pub message: Vec<u8>,
}

impl SqlError {
    pub fn new(code: u16, state: &[u8; 5], message: impl Into<Vec<u8>>) -> Self {
        Self { code, state: *state, message: message.into() }
    }

    pub fn read(payload: &[u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        reader.u8()?;
        let code = reader.u16()?;
        // A server that refuses a connection before the handshake sends no SQLSTATE.
        Ok(match reader.rest() {
            [b'#', a, b, c, d, e, message @ ..] => Self::new(code, &[*a, *b, *c, *d, *e], message),
            message => Self::new(code, b"HY000", message),
        })
    }

    /// Whether a server hangs up after it. 1927 is MariaDB's "connection was killed".
    pub fn ends_connection(&self) -> bool {
        self.state.starts_with(b"08") || self.code == 1927
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.push(0xFF);
        out.put_u16(self.code);
        out.push(b'#');
        out.extend_from_slice(&self.state);
        out.extend_from_slice(&self.message);
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} (error {})", String::from_utf8_lossy(&self.message), self.code)
    }
}

impl std::error::Error for SqlError {}
