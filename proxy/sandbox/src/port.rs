use std::io;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

use crate::{Error, Result};

/// Below the kernel's ephemeral range, so that no outgoing connection takes a port while its server restarts.
const CANDIDATES: Range<u16> = 15_000..30_000;
const ATTEMPTS: usize = 1_000;

/// A free TCP port on loopback that no other sandbox picks while this value lives.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// The UDP port of the same number is a lock between processes that leaves the TCP port free to be bound.
    _claim: UdpSocket,
}

impl Port {
    pub fn free() -> Result<Self> {
        (0..ATTEMPTS)
            .find_map(|_| Self::claim(fastrand::u16(CANDIDATES)).ok())
            .ok_or(io::ErrorKind::AddrInUse)
            .map_err(Error::io("find a free port on 127.0.0.1"))
    }

    pub fn claim(number: u16) -> io::Result<Self> {
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number))?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, number))?;
        Ok(Self { number, _claim: claim })
    }

    pub fn number(&self) -> u16 {
        self.number
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claimed_port_can_be_listened_on_but_not_claimed_again() {
        let port = Port::free().unwrap();
        assert_eq!(Port::claim(port.number()).unwrap_err().kind(), io::ErrorKind::AddrInUse);
        TcpListener::bind((Ipv4Addr::LOCALHOST, port.number())).unwrap();
    }
}
