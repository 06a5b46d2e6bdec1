//! A server as the rules name it, with what its connections share.

use std::fmt;
use std::net::{Shutdown, SocketAddr};
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rhumb_rules::ServerUrl;

use super::load::Load;

#[derive(Debug)]
pub(super) struct Endpoint {
    pub url: ServerUrl,
    pub group: String,
    /// The weight of the statements that are prepared on it, and the most that is wanted.
    pub prepared: AtomicUsize,
    pub prepared_budget: AtomicUsize,
    /// The circuit breaker: while it is set, no statement tries the server.
    pub is_hung: AtomicBool,
    /// As a replica, it gets no reads.
    pub is_drained: AtomicBool,
    pub load: Load,
    /// Where the probes found it, with its server id. All connections go there, so that probes speak for them.
    place: Mutex<Option<(SocketAddr, String)>>,
    /// Connections from an earlier one are not used again.
    epoch: AtomicU64,
    sockets: Mutex<Vec<Weak<socket2::Socket>>>,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "server {} of group {}", self.url, self.group)
    }
}

impl Endpoint {
    pub fn new(url: ServerUrl, group: String) -> Self {
        let (prepared, prepared_budget, is_hung, is_drained, load, place, epoch, sockets) = Default::default();
        Self { url, group, prepared, prepared_budget, is_hung, is_drained, load, place, epoch, sockets }
    }

    #[inline]
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Acquire)
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.place.lock().as_ref().map(|(address, _)| *address)
    }

    /// The addresses that its name has now, with the one in use first.
    pub async fn resolve(&self) -> std::io::Result<Vec<SocketAddr>> {
        let (used, found) = (self.address(), tokio::net::lookup_host((self.url.host.as_str(), self.url.port)).await);
        // A failing name server is no reason to leave a server.
        let mut addresses: Vec<_> = match (found, used) {
            (Err(_), Some(used)) => vec![used],
            (found, _) => found?.collect(),
        };
        addresses.sort_by_key(|&address| Some(address) != used);
        Ok(addresses)
    }

    pub fn note_place(&self, address: SocketAddr, server_id: String) {
        let mut place = self.place.lock();
        if place.as_ref().is_some_and(|(_, old)| *old != server_id) {
            self.epoch.fetch_add(1, AcqRel);
            tracing::info!("{self} is another server now, at {address}");
        }
        *place = Some((address, server_id));
    }

    /// Lets [`Endpoint::cut_connections`] reach `socket` for as long as the result lives.
    pub fn register(&self, socket: socket2::Socket) -> Arc<socket2::Socket> {
        let (socket, mut sockets) = (Arc::new(socket), self.sockets.lock());
        sockets.retain(|socket| socket.strong_count() > 0);
        sockets.push(Arc::downgrade(&socket));
        socket
    }

    /// Ends every wait for the server, at no cost to the query path.
    pub fn cut_connections(&self) {
        self.epoch.fetch_add(1, AcqRel);
        for socket in self.sockets.lock().drain(..).filter_map(|socket| socket.upgrade()) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}
