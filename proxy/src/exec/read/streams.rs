//! The rows of several servers, read as they come. Each server's statements give one stream.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use rhumb_planner::{Access, Catalog, ShardStatement, refusal};
use rhumb_wire::{Column, Done, Malformed, Part, SqlError};

use crate::exec::leases::Share;
use crate::exec::{Client, Executor, Request};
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
    /// Those of the probe, if it leads with one.
    pub described: Vec<Vec<u8>>,
    pub warnings: u16,
    has_probe: bool,
    has_failed: bool,
    arriving: Vec<Vec<u8>>,
    finished: usize,
}

impl<'s> Stream<'s> {
    pub fn new(share: Share<'s>) -> Self {
        let (columns, described, arriving) = Default::default();
        Self { share, columns, described, warnings: 0, has_probe: false, has_failed: false, arriving, finished: 0 }
    }

    /// Puts a statement first that gives columns but no rows.
    pub fn lead_with(&mut self, probe: ShardStatement) {
        self.share.statements.insert(0, probe);
        self.has_probe = true;
    }

    /// The shard whose statement gave an error.
    pub fn failed_shard(&self) -> Option<u32> {
        self.has_failed.then(|| self.shard(self.finished))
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
                if is_last && self.has_probe && self.finished == 0 {
                    self.described = std::mem::take(&mut self.arriving);
                } else if is_last && self.columns.is_empty() {
                    self.columns = std::mem::take(&mut self.arriving);
                } else if is_last {
                    check_alike((&self.columns, self.shard(0)), (&self.arriving, self.shard(self.finished)))?;
                    self.arriving.clear();
                }
            }
            Part::Ok(done) | Part::End(done) => {
                if !self.has_probe || self.finished > 0 {
                    self.warnings = self.warnings.saturating_add(done.warnings);
                }
                self.finished += 1;
            }
            Part::Error(error) => {
                self.has_failed = true;
                return Err(error.into());
            }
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

async fn send(streams: &mut [Stream<'_>], request: &Request<'_>) -> Result<(), Failure> {
    let sent =
        futures_util::future::join_all(streams.iter_mut().map(|stream| stream.share.send(request)).collect::<Vec<_>>());
    sent.await.into_iter().collect()
}

/// Sends, and waits for every stream's columns. Locks are taken group by group, as writes take them.
pub async fn start(
    streams: &mut [Stream<'_>],
    request: &Request<'_>,
    access: Access,
    client: &Client,
) -> Result<(), Failure> {
    for wave in streams.chunks_mut(if access == Access::LockingRead { 1 } else { usize::MAX }) {
        send(wave, request).await?;
        await_each_columns(wave, client).await?;
    }
    Ok(())
}

async fn await_each_columns(streams: &mut [Stream<'_>], client: &Client) -> Result<(), Failure> {
    for stream in streams {
        while stream.advance()? == Next::Waiting && stream.columns.is_empty() {
            receive(std::slice::from_mut(stream), client).await?;
        }
    }
    Ok(())
}

/// Reads streams to their end, and drops their rows.
pub async fn finish(streams: &mut [Stream<'_>], client: &Client) -> Result<(), Failure> {
    each_row(streams, client, |_| Ok(())).await
}

/// Reads streams to their end, one after the other.
pub async fn each_row(
    streams: &mut [Stream<'_>],
    client: &Client,
    mut take: impl FnMut(&[u8]) -> Result<(), Malformed>,
) -> Result<(), Failure> {
    for stream in streams {
        loop {
            match stream.advance()? {
                Next::Finished => break,
                Next::Row => take(stream.take_row()?)?,
                Next::Waiting | Next::LargeRow => receive(std::slice::from_mut(stream), client).await?,
            }
        }
    }
    Ok(())
}

pub fn check_streams_alike(streams: &[Stream]) -> Result<(), Failure> {
    streams.iter().try_for_each(|stream| {
        check_alike((&streams[0].columns, streams[0].shard(0)), (&stream.columns, stream.shard(0)))
    })
}

fn check_alike<'c>(first: (&'c [Vec<u8>], u32), other: (&'c [Vec<u8>], u32)) -> Result<(), Failure> {
    // Whether a shard's plan uses a temporary table decides among the string types, which are all sent alike.
    let shape = |definition: &'c Vec<u8>| {
        let column = Column::read(definition).ok()?;
        let encoding = super::reshape::Encoding::of(&column);
        Some((column.original_name, encoding.is_bytes, (!encoding.is_string()).then_some(column.type_code)))
    };
    if first.0.iter().map(shape).eq(other.0.iter().map(shape)) {
        return Ok(());
    }
    let cause = format!("shard {} gives other columns than shard {}", other.1, first.1);
    Err(refusal::because(cause, "make the table's definition the same on both").into())
}

pub fn stale_catalog() -> SqlError {
    refusal::because(
        "the result has other columns than Rhumb expected",
        "name the columns instead of *, or try again if a table has just changed",
    )
}

impl Executor {
    /// Ends a result of `outcome` rows. What is left of the streams is read first: an error there is the statement's.
    pub(super) async fn conclude(
        &mut self,
        mut streams: Vec<Stream<'_>>,
        mut outcome: Result<u64, Failure>,
        catalog: &Catalog,
    ) -> Result<(), Failure> {
        if outcome.is_ok() {
            outcome = finish(&mut streams, &self.client).await.and(outcome);
        }
        if outcome.is_ok() {
            outcome = self.collect_warnings(&mut streams, catalog).await.and(outcome);
        }
        self.close(streams, &outcome).await;
        self.end(Done { warnings: self.warning_count(), ..Done::default() }, outcome?);
        Ok(())
    }

    /// MySQL checks dates against the SQL mode as it stores a UNION's rows, and puts zero for one that fails.
    pub(super) async fn collect_warnings(
        &mut self,
        streams: &mut [Stream<'_>],
        catalog: &Catalog,
    ) -> Result<(), Failure> {
        for stream in streams.iter_mut().filter(|stream| stream.warnings > 0) {
            self.fetch_warnings(&mut stream.share.lease, Some(catalog)).await?;
        }
        let message = |row: &[Option<Vec<u8>>]| {
            String::from_utf8_lossy(row.last().and_then(Option::as_deref).unwrap_or_default()).into_owned()
        };
        let is_of_storing = |message: &str| message.starts_with("Incorrect date") && message.contains("' for column '");
        let is_of_zero = |message: &str| is_of_storing(message) && message.contains("value: '0000-00-00");
        self.warnings.retain(|row| !is_of_zero(&message(row)));
        if self.warnings.iter().any(|row| is_of_storing(&message(row))) {
            return Err(refusal::because(
                "a date is not valid in this SQL mode",
                "mend it, or SET sql_mode = 'ALLOW_INVALID_DATES'",
            )
            .into());
        }
        Ok(())
    }

    pub(super) fn warning_count(&self) -> u16 {
        self.warnings.len().try_into().unwrap_or(u16::MAX)
    }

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
