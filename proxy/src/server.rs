//! The listeners and the background work of a running proxy.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use miette::{IntoDiagnostic, miette};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{AbortHandle, JoinSet};

use crate::cluster::Cluster;
use crate::door::Door;
use crate::ids::Sequences;
use crate::session::{self, Shared};
use crate::transaction::deadlock;
use crate::transaction::recovery::Recovery;
use crate::usage::Usage;

const BACKLOG: u32 = 4096;
const DRAIN_POLL: Duration = Duration::from_millis(10);

/// Accepts clients on the current runtime until it is dropped.
pub struct Server {
    shared: Arc<Shared>,
    accepting: AbortHandle,
    _tasks: JoinSet<()>,
}

impl Server {
    pub async fn start(rules: &Path) -> miette::Result<Self> {
        let hangups = signal(SignalKind::hangup()).into_diagnostic()?;
        let cluster = Arc::new(Cluster::open(rules).await?);
        let proxy = cluster.snapshot().rules.proxy.clone();
        let (admin, clients) = (listen(proxy.admin, "admin")?, listen(proxy.listen, "listen")?);
        let sequences = Arc::new(Sequences::new().into_diagnostic()?);
        let shared = Arc::new(Shared {
            cluster: cluster.clone(),
            door: Door::default(),
            desks: Default::default(),
            beginnings: Default::default(),
            started: Instant::now(),
            usage: Arc::new(Usage::start().into_diagnostic()?),
            history: Arc::default(),
            processes: Arc::default(),
            sequences,
            spooled: Arc::default(),
            watchlist: Arc::default(),
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(Recovery::start(cluster.clone()).await.run());
        tasks.spawn(session::KillDesk::open(shared.clone()).await.run());
        tasks.spawn(deadlock::watch(cluster.clone(), shared.watchlist.clone()));
        tasks.spawn(cluster.clone().follow_other_proxies());
        tasks.spawn(cluster.clone().follow_table_locks());
        tasks.spawn(shared.history.clone().follow(cluster.clone(), shared.usage.clone()));
        tasks.spawn(cluster.follow(hangups));
        tasks.spawn(crate::admin::serve(admin, clients.local_addr().into_diagnostic()?, shared.clone()));
        let accepting = tasks.spawn(accept(clients, shared.clone()));
        tracing::info!("serving on {}, with the console and metrics on {}", proxy.listen, proxy.admin);
        Ok(Self { shared, accepting, _tasks: tasks })
    }

    /// Takes no more clients, and waits until each has finished its statement or transaction, or the time is up.
    pub async fn drain(&self) {
        let (door, patience) = (&self.shared.door, self.shared.cluster.snapshot().rules.proxy.drain_timeout);
        self.accepting.abort();
        door.close();
        tracing::info!("stopping, once statements and transactions have finished");
        let deadline = Instant::now() + patience;
        while door.clients() > 0 && Instant::now() < deadline {
            tokio::time::sleep(DRAIN_POLL).await;
        }
        if let left @ 1.. = door.clients() {
            tracing::warn!("drain_timeout_ms is up; clients cut off: {left}");
        }
        self.shared.usage.log.flush().await;
    }
}

fn listen(address: SocketAddr, key: &str) -> miette::Result<TcpListener> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    open().map_err(|error| miette!("cannot listen on {address}: {error}; free it, or change {key} under [proxy]"))
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        let id = shared.processes.next_id();
        match listener.accept().await {
            Ok((stream, peer)) => {
                match shared.door.seat(peer.ip(), shared.cluster.snapshot().rules.proxy.max_clients) {
                    Ok(seat) => drop(tokio::spawn(session::serve(stream, peer, id, shared.clone(), seat))),
                    Err(error) => drop(tokio::spawn(session::turn_away(stream, error))),
                }
            }
            Err(error) => {
                // Most likely there are no file descriptors left, which a moment may mend.
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
