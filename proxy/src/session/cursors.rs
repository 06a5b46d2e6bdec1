//! Cursors. As on a server, the whole result is worked out at once. It is kept by the proxy, so a cursor holds no
//! server connection, and any statement can run between its fetches.

use rhumb_wire::{Done, Part, ReplyReader, SqlError, StatusFlags};

use super::Session;
use super::prepared::PreparedStatements;
use crate::exec::Spool;
use crate::failure::Failure;

const IS_OPEN: StatusFlags = StatusFlags::SERVER_STATUS_CURSOR_EXISTS;

pub(super) struct Cursor {
    spool: Box<Spool>,
    reader: ReplyReader,
}

impl Session {
    /// Has what the next statement answers go to a spool. Returns the number that its first packet must get.
    pub(super) fn start_spooling(&mut self) -> u8 {
        let budget = self.executor.snapshot.rules.proxy.cursor_budget;
        self.executor.client.spool = Some(Box::new(Spool::new(self.shared.spooled.clone(), budget)));
        self.executor.client.socket.outbox.sequence
    }

    /// Sends the spooled result's columns, or the reply of a statement that has given none.
    pub(super) fn open_cursor(
        &mut self,
        sequence: u8,
        outcome: Result<(), Failure>,
    ) -> Result<Option<Box<Cursor>>, Failure> {
        let (warnings, client) = (self.executor.values.warning_count, &mut self.executor.client);
        let Some(mut spool) = client.spool.take() else { return outcome.map(|()| None) };
        let kept = spool.take(&mut client.socket.outbox);
        client.socket.outbox.sequence = sequence;
        outcome.and(kept).and_then(|()| spool.rewind())?;
        let mut reader = ReplyReader::new(client.style);
        while !reader.expects_row() {
            let packet = spool.next_packet()?;
            match reader.read(packet)? {
                Part::Separator => {}
                Part::Ok(_) => {
                    client.row(packet);
                    return Ok(None);
                }
                _ => client.row(packet),
            }
        }
        client.with_status(IS_OPEN, |client| client.end(Done { warnings, ..Done::default() }));
        Ok(Some(Box::new(Cursor { spool, reader })))
    }

    pub(super) async fn fetch(&mut self, all: &mut PreparedStatements, id: u32, rows: u32) -> Result<(), Failure> {
        let slot = all.cursor(id)?;
        let closed = || SqlError::new(1421, b"HY000", format!("The statement ({id}) has no open cursor."));
        let mut cursor = slot.take().ok_or_else(closed)?;
        self.executor.update_status();
        let client = &mut self.executor.client;
        for _ in 0..rows {
            match cursor.reader.read(cursor.spool.next_packet()?)? {
                Part::Row(row) => client.row(row),
                _ => {
                    client.with_status(StatusFlags::SERVER_STATUS_LAST_ROW_SENT, |client| client.end(Done::default()));
                    return Ok(());
                }
            }
            if client.is_full() {
                client.flush().await?;
            }
        }
        client.with_status(IS_OPEN, |client| client.end(Done::default()));
        *slot = Some(cursor);
        Ok(())
    }
}
