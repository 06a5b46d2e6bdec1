//! An address before a server, which can be slow, and can move to another server.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use rhumb_tests::Server;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// It ends with the test's runtime.
pub struct Relay {
    pub port: u16,
    target: Arc<AtomicU16>,
}

impl Relay {
    /// `delay` holds up all that goes to the server.
    pub async fn before(server: &Server, delay: Duration) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), target: Arc::new(server.port().into()) };
        let target = relay.target.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, target.load(Ordering::Relaxed), delay));
            }
        });
        relay
    }

    /// Connections that are open stay with the old server.
    pub fn move_to(&self, server: &Server) {
        self.target.store(server.port(), Ordering::Relaxed);
    }
}

async fn carry(mut client: TcpStream, port: u16, delay: Duration) -> io::Result<()> {
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
    let requests = async {
        let mut buffer = vec![0; 16 << 10];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            tokio::time::sleep(delay).await;
            to_server.write_all(&buffer[..length]).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = io::copy(&mut from_server, &mut to_client) => ended.map(drop),
    }
}
