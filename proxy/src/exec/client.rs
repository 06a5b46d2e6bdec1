//! Writing replies to a client, with logical names in place of physical ones.

use memchr::memmem;
use rhumb_planner::{Catalog, name_tables_logically};
use rhumb_wire::{
    BINARY_CHARSET, Capabilities, Column, Done, EofStyle, Malformed, Protocol, Put, SqlError, StatusFlags, column_type,
    put_row,
};

use super::Spool;
use crate::backend::Description;
use crate::control::SCRATCH_SCHEMA;
use crate::failure::Failure;
use crate::socket::Socket;

/// Rows are sent on when this much has gathered, and no more are read until the client has taken them.
const FLUSH_SIZE: usize = 64 << 10;
pub const RESTING_BUFFER: usize = 16 << 10;
const UTF8MB4: u16 = 45;
/// The flags that describe a statement. The others describe a connection.
const OF_THE_STATEMENT: StatusFlags = StatusFlags::SERVER_STATUS_NO_GOOD_INDEX_USED
    .union(StatusFlags::SERVER_STATUS_NO_INDEX_USED)
    .union(StatusFlags::SERVER_QUERY_WAS_SLOW);

pub struct Client {
    pub socket: Socket,
    pub status: StatusFlags,
    pub sends_files: bool,
    /// More than one for a statement.
    pub takes_results: bool,
    /// While a cursor is being opened, it gets what would be sent.
    pub spool: Option<Box<Spool>>,
    pub style: EofStyle,
}

impl Client {
    pub fn new(socket: Socket, capabilities: Capabilities) -> Self {
        let sends_files = capabilities.contains(Capabilities::CLIENT_LOCAL_FILES);
        let takes_results =
            capabilities.intersects(Capabilities::CLIENT_MULTI_RESULTS | Capabilities::CLIENT_MULTI_STATEMENTS);
        Self {
            socket,
            status: StatusFlags::SERVER_STATUS_AUTOCOMMIT,
            sends_files,
            takes_results,
            spool: None,
            style: capabilities.into(),
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.socket.outbox.unsent().len() >= FLUSH_SIZE
    }

    #[inline]
    pub async fn flush(&mut self) -> Result<(), Failure> {
        match &mut self.spool {
            None => self.socket.flush().await.map_err(|_| Failure::Client),
            Some(spool) => spool.take(&mut self.socket.outbox),
        }
    }

    /// Has the packets that `write` adds carry `flags` too.
    pub fn with_status(&mut self, flags: StatusFlags, write: impl FnOnce(&mut Self)) {
        let status = self.status;
        self.status |= flags;
        write(self);
        self.status = status;
    }

    #[inline]
    pub fn rest(&mut self) {
        self.socket.rest(RESTING_BUFFER);
    }

    pub fn ok(&mut self, done: Done) {
        let done = Done { status: done.status & OF_THE_STATEMENT | self.status, ..done };
        self.socket.outbox.packet(|out| done.put_ok(out));
        self.note_end();
    }

    #[inline]
    fn note_end(&mut self) {
        if self.status.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS) {
            self.socket.expect_further_result();
        }
    }

    pub fn error(&mut self, error: &SqlError) {
        self.socket.outbox.packet(|out| error.put(out));
    }

    #[inline]
    pub fn header(&mut self, columns: usize) {
        self.socket.outbox.packet(|out| out.put_varint(columns as u64));
    }

    /// Sends a server's column definition.
    #[inline]
    pub fn column(&mut self, definition: &[u8], catalog: Option<&Catalog>) -> Result<(), Malformed> {
        let mut column = Column::read(definition)?;
        if let Some(catalog) = catalog.filter(|_| !column.schema.is_empty() && column.schema != b"information_schema") {
            column.schema = catalog.name.as_bytes();
            if catalog.rules.renames_tables()
                && let Some(owner) = catalog.rules.owner_of(&String::from_utf8_lossy(column.original_table))
            {
                column.original_table = owner.logical().as_bytes();
            }
        }
        self.socket.outbox.packet(|out| column.put(out));
        Ok(())
    }

    #[inline]
    pub fn end_columns(&mut self) {
        if self.style == EofStyle::Classic {
            self.put_end(Done::default());
        }
    }

    /// A column as COM_FIELD_LIST gives it, with NULL for its default.
    pub fn field(&mut self, definition: &[u8], catalog: Option<&Catalog>) -> Result<(), Malformed> {
        let schema = catalog.map_or("", |catalog| &catalog.name).as_bytes();
        let column = Column { schema, ..Column::read(definition)? };
        self.socket.outbox.packet(|out| {
            column.put(out);
            put_row(Protocol::Text, &[column.type_code], [None], out);
        });
        Ok(())
    }

    pub fn columns(&mut self, definitions: &[Vec<u8>], catalog: Option<&Catalog>) -> Result<(), Malformed> {
        self.header(definitions.len());
        self.definitions(definitions, catalog)
    }

    fn definitions(&mut self, definitions: &[Vec<u8>], catalog: Option<&Catalog>) -> Result<(), Malformed> {
        definitions.iter().try_for_each(|definition| self.column(definition, catalog))?;
        if !definitions.is_empty() {
            self.end_columns();
        }
        Ok(())
    }

    #[inline]
    pub fn row(&mut self, row: &[u8]) {
        self.socket.outbox.payload(row);
    }

    #[inline]
    pub fn end(&mut self, done: Done) {
        self.put_end(done);
        self.note_end();
    }

    #[inline]
    fn put_end(&mut self, done: Done) {
        let done = Done { status: done.status & OF_THE_STATEMENT | self.status, ..done };
        self.socket.outbox.packet(|out| done.put_end(self.style, out));
    }

    pub fn prepared(&mut self, description: &Description, catalog: Option<&Catalog>) -> Result<(), Malformed> {
        self.socket.outbox.packet(|out| description.head.put(out));
        self.definitions(&description.parameters, None)?;
        self.definitions(&description.columns, catalog)
    }

    /// The definition of a column of Rhumb's own.
    pub fn definition(name: &str, is_number: bool) -> Vec<u8> {
        let (type_code, charset, length) =
            if is_number { (column_type::LONG, BINARY_CHARSET, 10) } else { (column_type::VAR_STRING, UTF8MB4, 2048) };
        let (flags, mut definition) = (if is_number { rhumb_wire::column_flag::UNSIGNED } else { 0 }, Vec::new());
        Column { name: name.as_bytes(), type_code, charset, length, flags, ..Column::default() }.put(&mut definition);
        definition
    }

    /// The same for a BIGINT UNSIGNED.
    pub fn count_definition(name: &str) -> Vec<u8> {
        let (type_code, flags, mut definition) = (column_type::LONGLONG, rhumb_wire::column_flag::UNSIGNED, Vec::new());
        Column { name: name.as_bytes(), type_code, charset: BINARY_CHARSET, length: 21, flags, ..Column::default() }
            .put(&mut definition);
        definition
    }

    /// Sends a result of Rhumb's own, whose cells are given as text.
    pub fn table(
        &mut self,
        protocol: Protocol,
        definitions: &[Vec<u8>],
        rows: &[Vec<Option<Vec<u8>>>],
    ) -> Result<(), Malformed> {
        let types = definitions
            .iter()
            .map(|definition| Ok(Column::read(definition)?.type_code))
            .collect::<Result<Vec<_>, _>>()?;
        self.columns(definitions, None)?;
        for row in rows {
            let encode = |(cell, &type_code): (&Option<Vec<u8>>, &u8)| match (protocol, type_code) {
                (Protocol::Binary, column_type::LONG | column_type::LONGLONG) => {
                    let number: i64 = str::from_utf8(cell.as_ref()?).ok()?.parse().ok()?;
                    Some(number.to_le_bytes()[..column_type::fixed_width(type_code)?].to_vec())
                }
                _ => cell.clone(),
            };
            let cells: Vec<_> = row.iter().zip(&types).map(encode).collect();
            self.socket.outbox.packet(|out| put_row(protocol, &types, cells.iter().map(Option::as_deref), out));
        }
        self.end(Done::default());
        Ok(())
    }
}

/// Puts logical names into a server's message: a table's, and the database's wherever a schema qualifies a name.
pub fn name_logically(message: &mut Vec<u8>, catalog: Option<&Catalog>, current: Option<&str>) {
    let qualifies = |after: &[u8]| after.starts_with(b".") || after.starts_with(b"`.");
    if let Some(catalog) = catalog {
        for schema in (0..catalog.rules.shards()).map(|shard| catalog.rules.schema(shard)) {
            if memmem::find(message, schema.as_bytes()).is_some() {
                *message = replace(message, schema, &catalog.name, qualifies);
            }
        }
        if catalog.rules.renames_tables() {
            // What comes before this is the user's value.
            let names = message.split_off(memmem::rfind(message, b"' for key '").unwrap_or(0));
            message.extend(name_tables_logically(&names, &catalog.rules));
        }
    }
    *message = replace(message, SCRATCH_SCHEMA, current.unwrap_or_default(), qualifies);
}

pub fn replace(text: &[u8], from: &str, to: &str, is_wanted_before: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let (mut replaced, mut copied) = (Vec::new(), 0);
    for at in memmem::find_iter(text, from).filter(|at| is_wanted_before(&text[at + from.len()..])) {
        replaced.extend_from_slice(&text[copied..at]);
        replaced.extend_from_slice(to.as_bytes());
        copied = at + from.len();
    }
    replaced.extend_from_slice(&text[copied..]);
    replaced
}
