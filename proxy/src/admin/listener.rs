//! HTTP and HTTPS on one port, so that probes and scrapes need no certificate while the console has one.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::door::{Tally, origin};

const MOST_CONNECTIONS: u32 = 1024;
/// So that no one address can shut out the probes.
const MOST_FROM_AN_ADDRESS: u32 = 128;
/// For a handshake or a request's head, and so also for an idle connection.
const PATIENCE: Duration = Duration::from_secs(20);
const TLS_HANDSHAKE: u8 = 0x16;

#[derive(Clone, Copy)]
pub struct Peer {
    pub address: IpAddr,
    pub is_encrypted: bool,
}

pub async fn serve(listener: TcpListener, routes: Router, cluster: Arc<Cluster>) {
    let (all, by_address) = (Tally::default(), Tally::default());
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (address, routes, cluster) = (peer.ip().to_canonical(), routes.clone(), cluster.clone());
        if let Some(places) = all.take((), MOST_CONNECTIONS).zip(by_address.take(origin(address), MOST_FROM_AN_ADDRESS))
        {
            tokio::spawn(async move {
                greet(stream, address, routes, &cluster).await;
                drop(places);
            });
        }
    }
}

async fn greet(stream: TcpStream, address: IpAddr, routes: Router, cluster: &Cluster) -> Option<()> {
    let mut first = [0];
    stream.set_nodelay(true).ok()?;
    timeout(PATIENCE, stream.peek(&mut first)).await.ok()?.ok()?;
    if first == [TLS_HANDSHAKE] {
        let stream = timeout(PATIENCE, cluster.acceptor.offer()?.for_streams().accept(stream)).await.ok()?.ok()?;
        converse(stream, Peer { address, is_encrypted: true }, routes).await
    } else {
        converse(stream, Peer { address, is_encrypted: false }, routes).await
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, routes: Router) -> Option<()> {
    let service = TowerToHyperService::new(routes.layer(Extension(peer)));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(64 << 10);
    http.serve_connection(TokioIo::new(stream), service).await.ok()
}
