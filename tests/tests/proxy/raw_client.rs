//! A client that shows every packet, for what drivers hide or never send.

use std::io::ErrorKind;

use rhumb_tests::Cluster;
use rhumb_wire::{
    AuthStep, Authenticator, Capabilities, Cells, Column, Command, Done, EofStyle, Greeting, Inbox, Login, Outbox,
    Part, Plugin, PrepareOk, Protocol, ReplyReader, SqlError, StatusFlags, column_type,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::fixture::PATIENCE;

const UTF8MB4_GENERAL_CI: u16 = 45;
const ALWAYS_ASKED: Capabilities = Capabilities::CLIENT_PROTOCOL_41
    .union(Capabilities::CLIENT_SECURE_CONNECTION)
    .union(Capabilities::CLIENT_TRANSACTIONS)
    .union(Capabilities::CLIENT_CONNECT_WITH_DB)
    .union(Capabilities::CLIENT_PLUGIN_AUTH);

#[derive(Clone, Copy)]
pub struct Credentials {
    pub user: &'static str,
    pub password: &'static str,
    pub database: &'static str,
    pub plugin: &'static [u8],
    pub capabilities: Capabilities,
}

pub const APP: Credentials = Credentials {
    user: "app",
    password: "app",
    database: Cluster::DATABASE,
    plugin: b"mysql_native_password",
    capabilities: Capabilities::CLIENT_DEPRECATE_EOF,
};

/// One result. It has no columns if it is only an OK packet.
#[derive(Debug, Default)]
pub struct Reply {
    /// Each as `schema.original_table.name`.
    pub columns: Vec<String>,
    /// Each with `|` between its cells.
    pub rows: Vec<String>,
    pub done: Done,
}

pub struct RawClient {
    stream: TcpStream,
    inbox: Inbox,
    outbox: Outbox,
    style: EofStyle,
    greeting: Vec<u8>,
}

impl RawClient {
    /// Connects and reads the greeting.
    pub async fn greeted(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        let (inbox, outbox) = (Inbox::new(1 << 16), Outbox::default());
        let mut client = Self { stream, inbox, outbox, style: EofStyle::Classic, greeting: Vec::new() };
        client.greeting = client.packet().await;
        client
    }

    pub async fn logged_in(cluster: &Cluster, credentials: Credentials) -> Self {
        let mut client = Self::greeted(cluster.port()).await;
        client.log_in(credentials).await.unwrap_or_else(|error| panic!("cannot log in: {error}"));
        client
    }

    pub fn greeting(&self) -> Greeting<'_> {
        Greeting::read(&self.greeting).unwrap()
    }

    /// Gives the first byte of each packet of the answer.
    pub async fn log_in(&mut self, credentials: Credentials) -> Result<Vec<u8>, SqlError> {
        let Credentials { user, password, database, plugin, capabilities } = credentials;
        let nonce = self.greeting().nonce;
        let login = Login {
            capabilities: capabilities | ALWAYS_ASKED,
            collation: UTF8MB4_GENERAL_CI,
            user: user.as_bytes(),
            proof: &Plugin::named(plugin).map(|plugin| plugin.proof(&nonce, password.as_bytes())).unwrap_or_default(),
            database: database.as_bytes(),
            plugin,
        };
        self.style = capabilities.into();
        self.outbox.packet(|out| login.put(out));
        let (mut authenticator, mut markers) = (Authenticator::new(password.as_bytes(), &nonce), Vec::new());
        loop {
            let packet = self.packet().await;
            markers.push(packet[0]);
            match authenticator.step(&packet).unwrap() {
                AuthStep::Send(payload) => self.outbox.payload(&payload),
                AuthStep::Wait => {}
                AuthStep::Accepted => return Ok(markers),
                AuthStep::Refused(error) => return Err(error),
            }
        }
    }

    /// Queues a command, which goes out before the next read.
    pub fn send(&mut self, code: u8, body: &[u8]) {
        self.outbox.command(code, |out| out.extend_from_slice(body));
    }

    /// Sends bytes at once and unframed.
    pub async fn send_bytes(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).await.unwrap();
    }

    pub async fn command(&mut self, code: u8, body: &[u8]) -> Result<Reply, SqlError> {
        self.send(code, body);
        self.reply(if code == Command::EXECUTE { Protocol::Binary } else { Protocol::Text }).await
    }

    pub async fn query(&mut self, sql: &str) -> Reply {
        self.command(Command::QUERY, sql.as_bytes()).await.unwrap_or_else(|error| panic!("{sql:.200}: {error}"))
    }

    /// Gives the statement's id.
    pub async fn prepare(&mut self, sql: &str) -> u32 {
        self.send(Command::PREPARE, sql.as_bytes());
        let head = self.packet().await;
        assert_eq!(head[0], 0, "{sql}: {}", head.escape_ascii());
        let PrepareOk { statement, columns, parameters } = PrepareOk::read(&head).unwrap();
        for count in [parameters, columns].into_iter().filter(|&count| count > 0) {
            for _ in 0..count {
                Column::read(&self.packet().await).unwrap();
            }
            if self.style == EofStyle::Classic {
                assert_classic_eof(&self.packet().await);
            }
        }
        statement
    }

    pub async fn reply(&mut self, protocol: Protocol) -> Result<Reply, SqlError> {
        let (mut reader, mut reply, mut types) = (ReplyReader::new(self.style), Reply::default(), Vec::new());
        loop {
            let packet = self.packet().await;
            match reader.read(&packet).unwrap() {
                Part::Error(error) => return Err(error),
                Part::Ok(done) | Part::End(done) => return Ok(Reply { done, ..reply }),
                Part::Header(_) => {}
                Part::Separator => assert_classic_eof(&packet),
                Part::Column { definition, .. } => {
                    let column = Column::read(definition).unwrap();
                    types.push(column.type_code);
                    reply.columns.push(joined([column.schema, column.original_table, column.name], "."));
                }
                Part::Row(row) => {
                    let cells = Cells::new(protocol, &types, row).unwrap();
                    reply.rows.push(joined(cells.map(|cell| cell.unwrap().unwrap_or(b"NULL")), "|"));
                }
            }
        }
    }

    /// Executes a statement without parameters, and gives the status that follows its columns.
    pub async fn open_cursor(&mut self, statement: u32) -> Result<StatusFlags, SqlError> {
        self.send(Command::EXECUTE, &[&statement.to_le_bytes()[..], &[1, 1, 0, 0, 0]].concat());
        let mut reader = ReplyReader::new(EofStyle::Deprecated);
        loop {
            let packet = self.packet().await;
            match (packet[0], reader.expects_row()) {
                (0xFE, true) => return Ok(status_of(&packet)),
                _ => match reader.read(&packet).unwrap() {
                    Part::Error(error) => return Err(error),
                    Part::Ok(done) => return Ok(done.status),
                    part => assert!(!matches!(part, Part::Row(_)), "a row came before a fetch"),
                },
            }
        }
    }

    /// For a result of one string.
    pub async fn fetch(&mut self, statement: u32, most: u32) -> Result<(Vec<String>, StatusFlags), SqlError> {
        self.send(Command::FETCH, &[statement, most].map(u32::to_le_bytes).concat());
        let mut rows = Vec::new();
        loop {
            let packet = self.packet().await;
            match packet[0] {
                0xFF => return Err(SqlError::read(&packet).unwrap()),
                0xFE => return Ok((rows, status_of(&packet))),
                _ => {
                    let cells = Cells::new(Protocol::Binary, &[column_type::BLOB], &packet).unwrap();
                    rows.push(joined(cells.map(|cell| cell.unwrap().unwrap()), "|"));
                }
            }
        }
    }

    /// Reads to the end of the connection, which may bring errors but nothing else.
    pub async fn assert_hangs_up(mut self) {
        while let Some((packet, _)) = self.receive().await {
            assert_eq!(packet[0], 0xFF, "expected an error, got {}", packet.escape_ascii());
        }
    }

    /// The next packet, whose sequence number must follow on from the last.
    pub async fn packet(&mut self) -> Vec<u8> {
        let (packet, last_sequence) = self.receive().await.expect("the proxy hung up");
        let further_frames = (packet.len() / rhumb_wire::MAX_FRAME) as u8;
        assert_eq!(last_sequence, self.outbox.sequence.wrapping_add(further_frames), "the sequence number");
        self.outbox.sequence = last_sequence.wrapping_add(1);
        packet
    }

    pub async fn receive(&mut self) -> Option<(Vec<u8>, u8)> {
        self.stream.write_all(self.outbox.unsent()).await.unwrap();
        self.outbox.sent(self.outbox.unsent().len());
        while !self.inbox.has_packet() {
            match tokio::time::timeout(PATIENCE, self.stream.read(self.inbox.spare())).await.expect("an answer") {
                Ok(0) => return None,
                Ok(count) => self.inbox.filled(count),
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return None,
                Err(error) => panic!("{error}"),
            }
        }
        self.inbox.take_packet().map(|(payload, sequence)| (payload.to_vec(), sequence))
    }
}

/// Both kinds of packet that end a result have it in the same place.
fn status_of(end: &[u8]) -> StatusFlags {
    StatusFlags::from_bits_retain(u16::from_le_bytes([end[3], end[4]]))
}

fn assert_classic_eof(packet: &[u8]) {
    assert!(matches!(packet, [0xFE, _, _, _, _]), "expected an EOF packet, got {}", packet.escape_ascii());
}

fn joined<'a>(parts: impl IntoIterator<Item = &'a [u8]>, separator: &str) -> String {
    parts.into_iter().map(String::from_utf8_lossy).collect::<Vec<_>>().join(separator)
}
