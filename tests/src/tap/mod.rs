//! A relay between the proxy and a server, with which a test watches statements and stops the proxy at one of them.

mod conversation;
mod relay;
mod trap;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};

use rhumb_sandbox::Port;
use tokio::sync::oneshot;

use trap::Snare;
pub use trap::{Held, Moment, Trap};

/// It has a thread of its own, so tests with different runtimes can share it.
///
/// ```no_run
/// # use rhumb_tests::{Cluster, Moment};
/// # async fn test(cluster: &Cluster, commit: impl Future) {
/// let trap = cluster.tap("b").arm(Moment::After, |sql| sql.starts_with("XA PREPARE"));
/// let crash = async {
///     let held = trap.sprung().await;
///     cluster.kill_proxy();
///     held.cut();
/// };
/// tokio::join!(commit, crash);
/// # }
/// ```
pub struct Tap {
    port: Port,
    board: Arc<Board>,
    _lifeline: oneshot::Sender<()>,
}

/// What a test and the relayed connections share.
#[derive(Default)]
struct Board {
    log: Mutex<Vec<Sent>>,
    snares: Mutex<Vec<Snare>>,
}

/// A command that expects a reply.
#[derive(Clone, Debug)]
pub struct Sent {
    /// Numbered by the tap.
    pub connection: u64,
    /// The start of a query, or of the statement that is executed. Otherwise `PREPARE ...`, `PING` or `COMMAND n`.
    pub sql: String,
    /// False if it was sent along with the command before it.
    pub begins_round_trip: bool,
}

/// Commands in the order in which they were sent.
#[derive(Clone, Debug)]
pub struct Traffic(pub Vec<Sent>);

impl Tap {
    /// Relays to a port on loopback.
    pub fn before(server_port: u16) -> Self {
        let port = Port::free().expect("a free port");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.number())).expect("a free port");
        let (board, (lifeline, dropped)) = (Arc::<Board>::default(), oneshot::channel());
        let serving = relay::serve(listener, server_port, board.clone());
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
            runtime.spawn(serving);
            let _ = runtime.block_on(dropped);
        });
        Self { port, board, _lifeline: lifeline }
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Holds the next connection that carries a matching statement. `matches` sees it as in [`Sent::sql`].
    pub fn arm(&self, moment: Moment, matches: impl Fn(&str) -> bool + Send + 'static) -> Trap {
        let (snare, trap) = trap::set(moment, Box::new(matches));
        self.board.snares.lock().unwrap().push(snare);
        trap
    }

    /// All that was sent since the last call.
    pub fn take_traffic(&self) -> Traffic {
        Traffic(std::mem::take(&mut self.board.log.lock().unwrap()))
    }
}

impl Board {
    /// Logs a command, and gives the snare that it runs into.
    fn note(&self, sent: Sent) -> Option<Snare> {
        let mut snares = self.snares.lock().unwrap();
        snares.retain(Snare::is_awaited);
        let snare = snares.iter().position(|snare| snare.catches(&sent.sql)).map(|found| snares.remove(found));
        self.log.lock().unwrap().push(sent);
        snare
    }
}

impl Traffic {
    /// Only the connections that carried `text`, which leaves out the proxy's work in the background.
    pub fn of_connections_with(mut self, text: &str) -> Self {
        let mut wanted: Vec<_> =
            self.0.iter().filter(|sent| sent.sql.contains(text)).map(|sent| sent.connection).collect();
        wanted.dedup();
        self.0.retain(|sent| wanted.contains(&sent.connection));
        self
    }

    /// How many statements contain `text`.
    pub fn count(&self, text: &str) -> usize {
        self.0.iter().filter(|sent| sent.sql.contains(text)).count()
    }

    pub fn round_trips(&self) -> usize {
        self.0.iter().filter(|sent| sent.begins_round_trip).count()
    }
}
