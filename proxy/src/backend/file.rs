//! LOAD DATA LOCAL towards a server. It gets the bytes that the caller gives, whichever file it names.

use rhumb_wire::{Done, FILE_REQUEST, Malformed};

use super::Connection;
use crate::failure::Failure;

/// Below any server's `max_allowed_packet`, in practice.
const PIECE: usize = 256 << 10;

impl Connection {
    pub async fn load(&mut self, sql: &[u8], file: &[u8]) -> Result<Done, Failure> {
        self.offer_file(sql).await?;
        self.queue_file_piece(file);
        self.queue_file_piece(&[]);
        self.outcome().await
    }

    /// Runs a LOAD DATA LOCAL up to where the server asks for the file.
    pub async fn offer_file(&mut self, sql: &[u8]) -> Result<(), Failure> {
        self.queue(sql);
        self.await_packet().await?;
        if self.inbox.unread().get(4) == Some(&FILE_REQUEST) {
            self.socket.take_request(&mut self.inbox);
            return Ok(());
        }
        self.outcome().await.and(Err(Malformed("a request for the file was due").into()))
    }

    /// No bytes end the file.
    pub async fn send_file_piece(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.queue_file_piece(bytes);
        self.socket.flush().await.map_err(|cause| self.lost(cause))
    }

    fn queue_file_piece(&mut self, bytes: &[u8]) {
        bytes
            .chunks(PIECE)
            .chain(bytes.is_empty().then_some(bytes))
            .for_each(|piece| self.socket.outbox.payload(piece));
    }
}
