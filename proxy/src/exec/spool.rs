//! A result that waits for its client's fetches: in memory while it is small, and then in a file without a name.

use std::io::{Read, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rhumb_planner::refusal;
use rhumb_wire::{Inbox, Outbox};
use tempfile::SpooledTempFile;

use crate::failure::Failure;

const IN_MEMORY: usize = 64 << 10;
const INBOX_SIZE: usize = 1 << 10;

pub struct Spool {
    file: SpooledTempFile,
    inbox: Inbox,
    size: usize,
    /// The size of all of the proxy's spools, and the most that it may be.
    total: (Arc<AtomicUsize>, usize),
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.total.0.fetch_sub(self.size, Relaxed);
    }
}

fn unusable(error: std::io::Error) -> Failure {
    refusal::because(format!("a cursor's file failed: {error}"), "give the proxy a TMPDIR with room in it").into()
}

impl Spool {
    pub fn new(total: Arc<AtomicUsize>, budget: usize) -> Self {
        Self { file: SpooledTempFile::new(IN_MEMORY), inbox: Inbox::new(INBOX_SIZE), size: 0, total: (total, budget) }
    }

    /// Takes what the client would have been sent. A write this small goes to the page cache, and does not wait.
    pub fn take(&mut self, outbox: &mut Outbox) -> Result<(), Failure> {
        let (length, (total, budget)) = (outbox.unsent().len(), &self.total);
        self.size += length;
        let written = match total.fetch_add(length, Relaxed) + length > *budget {
            true => Err(refusal::because(
                format!("the proxy's open cursors would hold more than {} MB", budget >> 20),
                "stream the result without a cursor, or raise cursor_budget_mb in the rules",
            )
            .into()),
            false => self.file.write_all(outbox.unsent()).map_err(unusable),
        };
        outbox.sent(length);
        written
    }

    pub fn rewind(&mut self) -> Result<(), Failure> {
        self.file.rewind().map_err(unusable)
    }

    pub fn next_packet(&mut self) -> Result<&[u8], Failure> {
        while !self.inbox.has_packet() {
            match self.file.read(self.inbox.spare()).map_err(unusable)? {
                0 => return Err(unusable(std::io::ErrorKind::UnexpectedEof.into())),
                count => self.inbox.filled(count),
            }
        }
        Ok(self.inbox.take_packet().map_or(&[], |(payload, _)| payload))
    }
}
