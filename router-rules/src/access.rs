//! Who may log in, from where, and to do what.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use ipnet::IpNet;

use crate::Secret;

/// Names the form of what follows it.
const HASH_PREFIX: &str = "rhumb1:";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Password {
    Plain(Secret),
    Hashed(PasswordHash),
}

/// The password hashed twice, with each plugin's function. `Debug` hides it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PasswordHash {
    pub sha1: [u8; 20],
    /// Absent in a hash that a server made for `mysql_native_password`.
    pub sha256: Option<[u8; 32]>,
}

impl PasswordHash {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        use hex::FromHex;
        let text = text.trim();
        if let Some(sha1) = text.strip_prefix('*') {
            return Some(Self { sha1: FromHex::from_hex(sha1).ok()?, sha256: None });
        }
        let (sha1, sha256) = text.strip_prefix(HASH_PREFIX)?.split_once(':')?;
        Some(Self { sha1: FromHex::from_hex(sha1).ok()?, sha256: Some(FromHex::from_hex(sha256).ok()?) })
    }

    /// As the rules file has it.
    pub fn text(&self) -> String {
        match self.sha256 {
            Some(sha256) => format!("{HASH_PREFIX}{}:{}", hex::encode(self.sha1), hex::encode(sha256)),
            None => format!("*{}", hex::encode_upper(self.sha1)),
        }
    }
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("PasswordHash(..)")
    }
}

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    Read,
    Write,
    /// Changes of schema.
    Define,
}

/// The addresses that a user may come from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hosts(pub(crate) Option<Vec<IpNet>>);

impl Hosts {
    /// `None` if all are allowed.
    pub fn networks(&self) -> Option<Vec<String>> {
        Some(self.0.as_ref()?.iter().map(IpNet::to_string).collect())
    }

    pub fn allow(&self, address: IpAddr) -> bool {
        self.0.as_ref().is_none_or(|networks| networks.iter().any(|network| network.contains(&address.to_canonical())))
    }
}

/// PEM files: a chain that starts with the holder's own certificate, and its private key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Certificate {
    pub chain: PathBuf,
    pub key: PathBuf,
}

/// How a server is verified, and what it is shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServerTls {
    /// A PEM file of the only authorities that are trusted.
    pub authorities: PathBuf,
    /// What its certificate must name, in place of its host.
    pub name: Option<String>,
    pub certificate: Option<Certificate>,
}
