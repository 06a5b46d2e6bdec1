//! A bare connection for a scan's pages, on `rhumb-wire`.
//!
//! The driver spends more on each packet than on the row in it, and more than a server takes to send that row. This
//! decodes rows where they arrive, with the driver's own parsers, so they come out the same.

use std::io;
use std::sync::Arc;

use mysql_async::consts::Command::{COM_STMT_CLOSE, COM_STMT_PREPARE};
use mysql_async::{Column, Opts, Row, ServerError};
use mysql_common::io::ParseBuf;
use mysql_common::packets::ComStmtExecuteRequestBuilder;
use mysql_common::proto::{Binary, MySerialize};
use mysql_common::row::RowDeserializer;
use mysql_common::value::ServerSide;
use rhumb_wire::{
    AuthStep, Authenticator, Capabilities, EofStyle, Greeting, Inbox, Login, Malformed, Outbox, Part, Plugin,
    PrepareOk, ReplyReader, SqlError,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Error;
use crate::sql::Sql;

const BUFFER_BYTES: usize = 64 << 10;
const ERROR_MARK: u8 = 0xFF;
/// As the driver asks for.
const UTF8MB4_GENERAL_CI: u16 = 45;
const CAPABILITIES: Capabilities = Capabilities::CLIENT_LONG_PASSWORD
    .union(Capabilities::CLIENT_CONNECT_WITH_DB)
    .union(Capabilities::CLIENT_PROTOCOL_41)
    .union(Capabilities::CLIENT_TRANSACTIONS)
    .union(Capabilities::CLIENT_SECURE_CONNECTION)
    .union(Capabilities::CLIENT_PLUGIN_AUTH)
    .union(Capabilities::CLIENT_DEPRECATE_EOF);
/// A scan goes back and forth between a page's statement and its fence's.
const KEPT_STATEMENTS: usize = 2;

/// After an error it must not be used again.
pub(crate) struct Line {
    socket: TcpStream,
    inbox: Inbox,
    outbox: Outbox,
    /// Texts and ids, the latest last.
    statements: Vec<(String, u32)>,
    replies: ReplyReader,
    columns: Arc<[Column]>,
}

impl Line {
    pub(crate) async fn open(options: Opts) -> mysql_async::Result<Self> {
        let socket =
            TcpStream::connect((options.ip_or_hostname().trim_matches(['[', ']']), options.tcp_port())).await?;
        socket.set_nodelay(true)?;
        let mut line = Self {
            socket,
            inbox: Inbox::new(BUFFER_BYTES),
            outbox: Outbox::default(),
            statements: Vec::new(),
            replies: ReplyReader::new(EofStyle::Deprecated),
            columns: Arc::new([]),
        };
        let first = line.receive().await?;
        let greeting = Greeting::read(&first).map_err(malformed)?;
        let plugin = Plugin::named(greeting.plugin).unwrap_or(Plugin::NativePassword);
        let password = options.pass().unwrap_or_default().as_bytes();
        let login = Login {
            capabilities: CAPABILITIES,
            collation: UTF8MB4_GENERAL_CI,
            user: options.user().unwrap_or_default().as_bytes(),
            proof: &plugin.proof(&greeting.nonce, password),
            database: options.db_name().unwrap_or_default().as_bytes(),
            plugin: plugin.name(),
        };
        line.outbox.packet(|out| login.put(out));
        let mut authenticator = Authenticator::new(password, &greeting.nonce);
        loop {
            match authenticator.step(&line.receive().await?).map_err(malformed)? {
                AuthStep::Send(payload) => line.outbox.payload(&payload),
                AuthStep::Wait => {}
                AuthStep::Accepted => return Ok(line),
                AuthStep::Refused(error) => return Err(refusal(error)),
            }
        }
    }

    pub(super) async fn prepare(&mut self, text: &str) -> mysql_async::Result<u32> {
        if let Some(&(_, id)) = self.statements.iter().find(|(known, _)| known == text) {
            return Ok(id);
        } else if self.statements.len() == KEPT_STATEMENTS {
            let (_, id) = self.statements.remove(0);
            self.outbox.command(COM_STMT_CLOSE as u8, |out| out.extend(id.to_le_bytes()));
        }
        self.outbox.command(COM_STMT_PREPARE as u8, |out| out.extend(text.as_bytes()));
        let prepared = PrepareOk::read(&self.receive().await?).map_err(malformed)?;
        for _ in (0..prepared.parameters).chain(0..prepared.columns) {
            self.receive().await?;
        }
        self.statements.push((text.to_owned(), prepared.statement));
        Ok(prepared.statement)
    }

    /// All of its rows must be read before anything else is sent.
    pub(super) async fn start(&mut self, statement: &Sql) -> Result<(), Error> {
        let id = self.prepare(&statement.text).await?;
        let (request, false) = ComStmtExecuteRequestBuilder::new(id).build(&statement.values) else {
            return Err(Error::Filter("has more than 16 MiB of parameters; keep long lists in a table".to_owned()));
        };
        self.outbox.sequence = 0;
        self.outbox.packet(|out| request.serialize(out));
        Ok(self.flush().await?)
    }

    pub(super) async fn next_row(&mut self) -> mysql_async::Result<Option<Row>> {
        let mut columns = Vec::new();
        loop {
            let Some((payload, _)) = self.inbox.take_packet() else {
                self.fill().await?;
                continue;
            };
            match self.replies.read(payload).map_err(malformed)? {
                Part::Row(row) => {
                    let row: RowDeserializer<ServerSide, Binary> = ParseBuf(row).parse(self.columns.clone())?;
                    return Ok(Some(row.into()));
                }
                Part::Column { definition, is_last } => {
                    columns.push(ParseBuf(definition).parse::<Column>(())?);
                    if is_last {
                        self.columns = std::mem::take(&mut columns).into();
                    }
                }
                Part::Header(_) | Part::Separator => {}
                Part::Ok(_) | Part::End(_) => {
                    self.inbox.rest(BUFFER_BYTES * 16);
                    return Ok(None);
                }
                Part::Error(error) => return Err(refusal(error)),
            }
        }
    }

    /// Sends what is waiting, and returns the next packet unless that is an error.
    async fn receive(&mut self) -> mysql_async::Result<Vec<u8>> {
        self.flush().await?;
        loop {
            match self.inbox.take_packet() {
                Some((error @ [ERROR_MARK, ..], _)) => return Err(refusal(SqlError::read(error).map_err(malformed)?)),
                Some((payload, sequence)) => {
                    self.outbox.sequence = sequence.wrapping_add(1);
                    return Ok(payload.to_vec());
                }
                None => self.fill().await?,
            }
        }
    }

    async fn flush(&mut self) -> mysql_async::Result<()> {
        self.socket.write_all(self.outbox.unsent()).await?;
        self.outbox.sent(self.outbox.unsent().len());
        Ok(())
    }

    async fn fill(&mut self) -> io::Result<()> {
        let count = self.socket.read(self.inbox.spare()).await?;
        self.inbox.filled(count);
        if count == 0 { Err(io::Error::new(io::ErrorKind::UnexpectedEof, "connection closed")) } else { Ok(()) }
    }
}

fn malformed(fault: Malformed) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, fault.to_string())
}

fn refusal(SqlError { code, state, message }: SqlError) -> mysql_async::Error {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    mysql_async::Error::Server(ServerError { code, message: text(&message), state: text(&state) })
}
