//! The rows of several servers, read as they come. Each server's statements give one stream.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use rhumb_planner::refusal;
use rhumb_wire::{Column, Malformed, Part};

use super::leases::Share;
use super::{Client, Executor};
use crate::failure::Failure;

/// How long replies that nobody wants are read, to save their connection, before their statements are stopped.
const DRAIN_TIME: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Row,
    /// The start of a row that has not all arrived, and should not have to.
    LargeRow,
    Waiting,
    Finished,
}

pub struct Stream<'s> {
    pub share: Share<'s>,
    /// Those of its first result, once all have come.
    pub columns: Vec<Vec<u8>>,
    pub warnings: u16,
    arriving: Vec<Vec<u8>>,
    finished: usize,
}

impl<'s> Stream<'s> {
    pub fn new(share: Share<'s>) -> Self {
        Self { share, columns: Vec::new(), warnings: 0, arriving: Vec::new(), finished: 0 }
    }

    fn shard(&self, statement: usize) -> u32 {
        self.share.statements[statement].shard
    }

    /// Reads up to the next row, as far as it has arrived.
    #[inline]
    pub fn advance(&mut self) -> Result<Next, Failure> {
        loop {
            let lease = &mut self.share.lease;
            match (lease.has_packet(), lease.next_row_length()) {
                _ if self.finished == self.share.statements.len() => return Ok(Next::Finished),
                (true, Some(_)) => return Ok(Next::Row),
                (false, _) if lease.large_row_is_next() => return Ok(Next::LargeRow),
                (false, _) => return Ok(Next::Waiting),
                (true, None) => self.read_frame()?,
            }
        }
    }

    fn read_frame(&mut self) -> Result<(), Failure> {
        match self.share.lease.take_part()? {
            Part::Column { definition, is_last } => {
                self.arriving.push(definition.to_vec());
                if is_last && self.columns.is_empty() {
                    self.columns = std::mem::take(&mut self.arriving);
                } else if is_last {
                    check_alike((&self.columns, self.shard(0)), (&self.arriving, self.shard(self.finished)))?;
                    self.arriving.clear();
                }
            }
            Part::Ok(done) | Part::End(done) => {
                self.finished += 1;
                self.warnings = self.warnings.saturating_add(done.warnings);
            }
            Part::Error(error) => return Err(error.into()),
            Part::Header(_) | Part::Separator | Part::Row(_) => {}
        }
        Ok(())
    }

    /// After [`Next::Row`].
    #[inline]
    pub fn take_row(&mut self) -> Result<&[u8], Failure> {
        match self.share.lease.take_part()? {
            Part::Row(row) => Ok(row),
            _ => Err(Malformed("a row was due").into()),
        }
    }
}

/// Waits until one of `streams` has received more. Fails if the client hangs up meanwhile.
pub async fn receive(streams: &mut [Stream<'_>], client: &Client) -> Result<(), Failure> {
    poll_fn(|context| {
        let mut progress = Poll::Pending;
        for stream in streams.iter_mut().filter(|stream| stream.finished < stream.share.statements.len()) {
            if !stream.share.lease.has_packet() && stream.share.lease.poll_receive(context)?.is_ready() {
                progress = Poll::Ready(Ok(()));
            }
        }
        if progress.is_pending() && client.socket.has_hung_up(context) {
            Poll::Ready(Err(Failure::Client))
        } else {
            progress
        }
    })
    .await
}

/// Waits for every stream's columns, which must agree.
pub async fn await_columns(streams: &mut [Stream<'_>], client: &Client) -> Result<(), Failure> {
    for index in 0..streams.len() {
        while streams[index].advance()? == Next::Waiting && streams[index].columns.is_empty() {
            receive(&mut streams[index..=index], client).await?;
        }
        check_alike((&streams[0].columns, streams[0].shard(0)), (&streams[index].columns, streams[index].shard(0)))?;
    }
    Ok(())
}

fn check_alike(first: (&[Vec<u8>], u32), other: (&[Vec<u8>], u32)) -> Result<(), Failure> {
    let encoding = |definition: &Vec<u8>| Column::read(definition).map(|column| (column.type_code, column.charset));
    if first.0.iter().map(encoding).eq(other.0.iter().map(encoding)) {
        return Ok(());
    }
    let cause = format!("shard {} gives other columns than shard {}", other.1, first.1);
    Err(refusal::because(cause, "make the table's definition the same on both").into())
}

impl Executor {
    /// Hands the streams' connections back, whether or not they were read to their end.
    pub(super) async fn close(&mut self, streams: Vec<Stream<'_>>, outcome: &Result<impl Sized, Failure>) {
        let mut shares: Vec<Share> = streams.into_iter().map(|stream| stream.share).collect();
        for share in shares.iter_mut().filter(|share| !share.lease.is_idle()) {
            match outcome {
                Err(Failure::Client) => {}
                _ if self.transaction.is_open() => share.lease.drain().await,
                _ => drop(tokio::time::timeout(DRAIN_TIME, share.lease.drain()).await),
            }
        }
        self.hand_back(shares);
    }
}
