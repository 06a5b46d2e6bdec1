//! The plugins' exchanges, and our side of a login to a server.

use mysql_common::{crypto, scramble};

use crate::{Malformed, Put, Reader, SqlError};

const SWITCH: u8 = 0xFE;
const MORE_DATA: u8 = 0x01;
const ASK_FOR_PUBLIC_KEY: u8 = 0x02;
const FAST_PATH_SUCCEEDED: u8 = 0x03;
const FULL_LOGIN_NEEDED: u8 = 0x04;
/// What OAEP padding leaves of a 2048-bit key, less the terminator.
const LONGEST_ENCRYPTED_PASSWORD: usize = 213;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plugin {
    NativePassword,
    CachingSha2,
}

impl Plugin {
    pub fn named(name: &[u8]) -> Option<Self> {
        [Self::NativePassword, Self::CachingSha2].into_iter().find(|plugin| plugin.name() == name)
    }

    pub fn name(self) -> &'static [u8] {
        match self {
            Self::NativePassword => b"mysql_native_password",
            Self::CachingSha2 => b"caching_sha2_password",
        }
    }

    /// Empty for an empty password.
    pub fn proof(self, nonce: &[u8], password: &[u8]) -> Vec<u8> {
        match self {
            Self::NativePassword => scramble::scramble_native(nonce, password).map(Vec::from),
            Self::CachingSha2 => scramble::scramble_sha256(nonce, password).map(Vec::from),
        }
        .unwrap_or_default()
    }

    /// Asks a client to prove its password again, with this plugin.
    pub fn put_switch(self, nonce: &[u8], out: &mut Vec<u8>) {
        out.push(SWITCH);
        out.put_terminated(self.name());
        out.put_terminated(nonce);
    }

    /// The packet that a client expects before the OK that accepts `proof`.
    pub fn confirmation(self, proof: &[u8]) -> Option<&'static [u8]> {
        (self == Self::CachingSha2 && proof.len() > 1).then_some(&[MORE_DATA, FAST_PATH_SUCCEEDED])
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum AuthStep {
    Send(Vec<u8>),
    Wait,
    Accepted,
    Refused(SqlError),
}

/// Our side of a login to a server, from the login packet on.
pub struct Authenticator<'a> {
    password: &'a [u8],
    nonce: Vec<u8>,
    is_encrypted: bool,
}

impl<'a> Authenticator<'a> {
    pub fn new(password: &'a [u8], nonce: &[u8]) -> Self {
        Self { password, nonce: nonce.to_vec(), is_encrypted: false }
    }

    /// Within TLS, a server expects the password itself where it would else hand out its public key.
    pub fn within_tls(self, is_encrypted: bool) -> Self {
        Self { is_encrypted, ..self }
    }

    pub fn step(&mut self, payload: &[u8]) -> Result<AuthStep, Malformed> {
        let refuse = |reason: String| AuthStep::Refused(SqlError::new(1251, b"08004", reason));
        Ok(match payload {
            [0x00, ..] => AuthStep::Accepted,
            [0xFF, ..] => AuthStep::Refused(SqlError::read(payload)?),
            [SWITCH, request @ ..] => {
                let mut reader = Reader::new(request);
                let name = reader.terminated();
                let Some(plugin) = Plugin::named(name) else {
                    return Ok(refuse(format!(
                        "the account uses {}; give it caching_sha2_password or mysql_native_password",
                        String::from_utf8_lossy(name)
                    )));
                };
                self.nonce = reader.take(crate::NONCE_LENGTH)?.to_vec();
                AuthStep::Send(plugin.proof(&self.nonce, self.password))
            }
            [MORE_DATA, FAST_PATH_SUCCEEDED] => AuthStep::Wait,
            [MORE_DATA, FULL_LOGIN_NEEDED] if self.is_encrypted => AuthStep::Send([self.password, &[0]].concat()),
            [MORE_DATA, FULL_LOGIN_NEEDED] if self.password.len() > LONGEST_ENCRYPTED_PASSWORD => {
                refuse(format!("the password is longer than {LONGEST_ENCRYPTED_PASSWORD} bytes; choose a shorter one"))
            }
            [MORE_DATA, FULL_LOGIN_NEEDED] => AuthStep::Send(vec![ASK_FOR_PUBLIC_KEY]),
            [MORE_DATA, key @ ..] => {
                let terminated = self.password.iter().chain(&[0]);
                let masked: Vec<u8> = terminated.zip(self.nonce.iter().cycle()).map(|(a, b)| a ^ b).collect();
                // The library reports a bad key by panicking.
                let encrypted = std::panic::catch_unwind(|| crypto::encrypt(&masked, key));
                AuthStep::Send(encrypted.map_err(|_| Malformed("the server's public key is unusable"))?)
            }
            _ => return Err(Malformed("unexpected reply to a login")),
        })
    }
}
