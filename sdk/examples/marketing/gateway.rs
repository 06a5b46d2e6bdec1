//! Stands in for an SMS gateway, on loopback.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::TcpSocket;

const CALL_TIME: Duration = Duration::from_millis(100);

pub struct Gateway {
    pub url: String,
    /// The calls so far, and their different keys.
    seen: Arc<Mutex<(usize, HashSet<u128>)>>,
}

impl Gateway {
    pub async fn start() -> std::io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let listener = socket.listen(4096)?;
        let gateway = Self { url: format!("http://{}/send", listener.local_addr()?), seen: Arc::default() };
        let seen = gateway.seen.clone();
        let send = async move |headers: HeaderMap, _: Bytes| {
            let key = headers.get("Idempotency-Key").and_then(|key| u128::from_str_radix(key.to_str().ok()?, 16).ok());
            let Some(key) = key else { return StatusCode::BAD_REQUEST };
            tokio::time::sleep(CALL_TIME).await;
            let (calls, keys) = &mut *seen.lock();
            *calls += 1;
            keys.insert(key);
            StatusCode::OK
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/send", post(send))).into_future());
        Ok(gateway)
    }

    /// The calls that it took, and the messages that it sent.
    pub fn counts(&self) -> (usize, usize) {
        let (calls, keys) = &*self.seen.lock();
        (*calls, keys.len())
    }
}

/// Each call in flight has a socket.
pub fn allow_many_sockets() -> std::io::Result<()> {
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum.or(Some(10_240));
    Ok(setrlimit(Resource::Nofile, files)?)
}
