//! The first two packets of a connection, in both directions.

pub use mysql_common::constants::CapabilityFlags as Capabilities;

use crate::{EofStyle, Malformed, Put, Reader, StatusFlags};

pub const NONCE_LENGTH: usize = 20;
const PROTOCOL_VERSION: u8 = 10;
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

/// A client's answer to the greeting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Login<'a> {
    pub capabilities: Capabilities,
    pub collation: u8,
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
        let (_largest_packet, collation, _reserved) = (reader.u32()?, reader.u8()?, reader.take(23)?);
        if reader.rest().is_empty() {
            return Err(Malformed("the client asks for TLS, which was not offered"));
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

    pub fn put(&self, out: &mut Vec<u8>) {
        out.put_u32(self.capabilities.bits());
        out.put_u32(LARGEST_PACKET);
        out.push(self.collation);
        out.extend_from_slice(&[0; 23]);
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
