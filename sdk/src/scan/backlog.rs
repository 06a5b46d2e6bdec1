//! The rows that one reader has read and the consumer has not, bounded by their memory.

use std::sync::Arc;

use mysql_async::Row;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Error;

/// The memory that a page is sized to take. Only a slow consumer lets that much pile up.
pub(super) const PAGE_BYTES: usize = 8 << 20;
/// The same for a shard's first page, which is read before its turn.
pub(super) const FIRST_PAGE_BYTES: usize = 1 << 20;
/// The next page is asked for when no more than this is waiting.
const LOW_BYTES: usize = FIRST_PAGE_BYTES / 2;
/// Only a page of rows that are wider than expected gets here, and waits with its statement open.
const MOST_BYTES: usize = 12 << 20;

/// What a reader tells the consumer. Each shard's end is explicit, so that a reader that dies does not look like one.
pub(super) enum Batch {
    /// With their share of the backlog's memory.
    Rows(Vec<Row>, OwnedSemaphorePermit),
    End(Result<(), Error>),
}

/// The reader's end.
pub(crate) struct Feed {
    batches: UnboundedSender<Batch>,
    room: Arc<Semaphore>,
}

pub(super) fn backlog() -> (Feed, UnboundedReceiver<Batch>) {
    let (batches, receiver) = mpsc::unbounded_channel();
    (Feed { batches, room: Arc::new(Semaphore::new(MOST_BYTES)) }, receiver)
}

impl Feed {
    pub(super) async fn await_room_for_page(&self) -> Result<(), Error> {
        self.reserve(MOST_BYTES - LOW_BYTES).await.map(drop)
    }

    pub(super) async fn send(&self, rows: Vec<Row>, bytes: usize) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        let share = self.reserve(bytes.min(MOST_BYTES)).await?;
        self.batches.send(Batch::Rows(rows, share)).map_err(|_| Error::Interrupted)
    }

    pub(super) fn end_shard(&self, outcome: Result<(), Error>) {
        // Nobody may be waiting for it any more.
        let _ = self.batches.send(Batch::End(outcome));
    }

    async fn reserve(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Error> {
        self.room.clone().acquire_many_owned(bytes as u32).await.map_err(|_| Error::Interrupted)
    }
}
