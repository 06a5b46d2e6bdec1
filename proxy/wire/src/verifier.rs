//! Checks a client's proof against hashes, which are not enough to make one.

use sha1::Sha1;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::Plugin;

/// A password hashed twice, once for each plugin. The protocol leaves no room for a salt.
#[derive(Clone, Copy, Default)]
pub struct Verifier {
    pub sha1: [u8; 20],
    /// A hash that comes from a server's own accounts lacks it.
    pub sha256: Option<[u8; 32]>,
}

impl Verifier {
    pub fn of(password: &[u8]) -> Self {
        let (sha1, sha256) = (Sha1::digest(Sha1::digest(password)), Sha256::digest(Sha256::digest(password)));
        Self { sha1: sha1.into(), sha256: Some(sha256.into()) }
    }

    pub fn suits(&self, plugin: Plugin) -> bool {
        plugin == Plugin::NativePassword || self.sha256.is_some()
    }

    pub fn accepts(&self, plugin: Plugin, proof: &[u8], nonce: &[u8]) -> bool {
        match plugin {
            Plugin::NativePassword => unmasks_to::<Sha1>(proof, [nonce, &self.sha1], &self.sha1),
            Plugin::CachingSha2 => {
                self.sha256.is_some_and(|hash| unmasks_to::<Sha256>(proof, [&hash, nonce], &hash))
                    | self.accepts_reversed(proof, nonce)
            }
        }
    }

    /// sqlx puts the nonce first. A server rejects that and asks for the password itself, which Rhumb never does.
    /// As that driver never gets a [`Plugin::confirmation`] from a server, it would take one for the final OK.
    pub fn accepts_reversed(&self, proof: &[u8], nonce: &[u8]) -> bool {
        self.sha256.is_some_and(|hash| unmasks_to::<Sha256>(proof, [nonce, &hash], &hash))
    }
}

/// A proof is the password hashed once, under a mask that is the hash of `seed`.
fn unmasks_to<Hash: Digest>(proof: &[u8], seed: [&[u8]; 2], twice: &[u8]) -> bool {
    let mut once = Hash::new().chain_update(seed[0]).chain_update(seed[1]).finalize();
    match proof {
        // Clients send nothing, or one zero byte, for an empty password.
        [] | [0] => once = Hash::digest([]),
        _ if proof.len() == once.len() => once.iter_mut().zip(proof).for_each(|(mask, byte)| *mask ^= byte),
        _ => return false,
    }
    Hash::digest(once)[..].ct_eq(twice).into()
}
