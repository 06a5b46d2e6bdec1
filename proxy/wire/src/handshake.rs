//! The first two packets of a connection, in both directions.

pub use mysql_common::constants::CapabilityFlags as Capabilities;

use crate::{EofStyle, Malformed, Put, Reader, StatusFlags};

pub const NONCE_LENGTH: usize = 20;
const PROTOCOL_VERSION: u8 = 10;
const LOGIN_HEAD: usize = 32;
const LARGEST_PACKET: u32 = 1 << 30;

impl From<Capabilities> for EofStyle {
    fn from(agreed: Capabilities) -> Self {
        if agreed.contains(Capabilities::CLIENT_DEPRECATE_EOF) { Self::Deprecated } else { Self::Classic }
    }
}

/// What a server says first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Greeting<'a> {
    pub version: &'a [u8],
    pub connection_id: u32,
    pub nonce: [u8; NONCE_LENGTH],
    pub capabilities: Capabilities,
    pub collation: u8,
    pub plugin: &'a [u8],
}

impl<'a> Greeting<'a> {
    pub fn read(payload: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        if reader.u8()? != PROTOCOL_VERSION {
            return Err(Malformed("this is not a MySQL greeting"));
        }
        let (version, connection_id) = (reader.terminated(), reader.u32()?);
        let mut nonce = [0; NONCE_LENGTH];
        nonce[..8].copy_from_slice(&reader.take(9)?[..8]);
        let (low, collation, _status, high) = (reader.u16()?, reader.u8()?, reader.u16()?, reader.u16()?);
        reader.take(11)?;
        nonce[8..].copy_from_slice(&reader.take(13)?[..12]);
        let capabilities = Capabilities::from_bits_retain(u32::from(high) << 16 | u32::from(low));
        Ok(Self { version, connection_id, nonce, capabilities, collation, plugin: reader.terminated() })
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.push(PROTOCOL_VERSION);
        out.put_terminated(self.version);
        out.put_u32(self.connection_id);
        out.put_terminated(&self.nonce[..8]);
        out.put_u16(self.capabilities.bits() as u16);
        out.push(self.collation);
        out.put_u16(StatusFlags::SERVER_STATUS_AUTOCOMMIT.bits());
        out.put_u16((self.capabilities.bits() >> 16) as u16);
        out.push(NONCE_LENGTH as u8 + 1);
        out.extend_from_slice(&[0; 10]);
        out.put_terminated(&self.nonce[8..]);
        out.put_terminated(self.plugin);
    }
}

/// The head of a login alone, which asks for TLS. The whole login follows within it.
pub struct TlsRequest;

impl TlsRequest {
    pub fn is(payload: &[u8]) -> bool {
        let asks = |bits| Capabilities::from_bits_retain(bits).contains(Capabilities::CLIENT_SSL);
        payload.len() == LOGIN_HEAD && Reader::new(payload).u32().is_ok_and(asks)
    }

    pub fn put(login: &Login, out: &mut Vec<u8>) {
        put_head(login.capabilities, login.collation, out);
    }
}

fn put_head(capabilities: Capabilities, collation: u16, out: &mut Vec<u8>) {
    out.put_u32(capabilities.bits());
    out.put_u32(LARGEST_PACKET);
    out.push(collation as u8);
    out.extend_from_slice(&[0; 23]);
}

/// A client's answer to the greeting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Login<'a> {
    pub capabilities: Capabilities,
    pub collation: u16,
    pub user: &'a [u8],
    pub proof: &'a [u8],
    /// Empty if none is asked for.
    pub database: &'a [u8],
    /// Empty for a client without plugins.
    pub plugin: &'a [u8],
}

impl<'a> Login<'a> {
    pub fn read(payload: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        let capabilities = Capabilities::from_bits_retain(reader.u32()?);
        if !capabilities.contains(Capabilities::CLIENT_PROTOCOL_41) {
            return Err(Malformed("the client speaks a protocol older than 4.1"));
        }
        let (_largest_packet, collation, _reserved) = (reader.u32()?, reader.u8()?.into(), reader.take(23)?);
        if reader.rest().is_empty() {
            return Err(Malformed("the client asks for TLS, which was not offered or has begun already"));
        }
        let user = reader.terminated();
        let proof = if capabilities.contains(Capabilities::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA) {
            reader.string()?
        } else {
            let length = reader.u8()?;
            reader.take(length.into())?
        };
        let mut optional = |flag| if capabilities.contains(flag) { reader.terminated() } else { &[] };
        let database = optional(Capabilities::CLIENT_CONNECT_WITH_DB);
        let plugin = optional(Capabilities::CLIENT_PLUGIN_AUTH);
        Ok(Self { capabilities, collation, user, proof, database, plugin })
    }

    /// Reads what follows the code of a COM_CHANGE_USER. Without a collation it has 0, which no collation has.
    pub fn read_change(payload: &'a [u8], capabilities: Capabilities) -> Result<Self, Malformed> {
        let mut reader = Reader::new(payload);
        let (user, length) = (reader.terminated(), reader.u8()?);
        let (proof, database) = (reader.take(length.into())?, reader.terminated());
        let collation = if reader.rest().is_empty() { 0 } else { reader.u16()? };
        let plugin = if capabilities.contains(Capabilities::CLIENT_PLUGIN_AUTH) { reader.terminated() } else { &[] };
        Ok(Self { capabilities, collation, user, proof, database, plugin })
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        put_head(self.capabilities, self.collation, out);
        out.put_terminated(self.user);
        // A proof is short enough for both of its encodings to be the same.
        out.put_string(self.proof);
        if self.capabilities.contains(Capabilities::CLIENT_CONNECT_WITH_DB) {
            out.put_terminated(self.database);
        }
        if self.capabilities.contains(Capabilities::CLIENT_PLUGIN_AUTH) {
            out.put_terminated(self.plugin);
        }
    }
}
