//! Reads shards page by page on one connection, ahead of whoever consumes the rows.

use std::sync::Arc;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Column, Conn, Row, Value};
use tokio::time::Instant;

use super::backlog::{FIRST_PAGE_BYTES, Feed, PAGE_BYTES};
use super::key::Paging;
use super::line::Line;
use super::pages::{Pages, Position};
use super::table::Table;
use crate::address::Address;
use crate::sql::{Sql, field};
use crate::{Error, Scan};

/// Small, because nothing is known yet of how wide the rows are.
const FIRST_PAGE_ROWS: u32 = 128;
/// Rows are handed over in pieces of this much memory, so that a quick consumer finds them in the processor's cache.
const BATCH_BYTES: usize = 64 << 10;
/// After this, a firewall may have dropped a connection that has waited for the consumer.
const IDLE_TIME: Duration = Duration::from_secs(30);

/// What all readers of a scan share. The proxy describes a table alike for all shards, so it is asked once.
pub(crate) struct Reading {
    address: Address,
    replica: bool,
    pages: Pages,
    max_page_rows: u32,
}

pub(crate) struct Reader {
    reading: Arc<Reading>,
    link: Option<Link>,
    /// The memory of a row on the latest page that had any.
    row_bytes: usize,
}

enum Link {
    Bare(Box<Line>),
    Driver(Conn),
}

/// What one statement returned.
#[derive(Default)]
struct Page {
    rows: usize,
    bytes: usize,
    /// The rows that have not been handed over yet. The page's last row is among them.
    unsent: Vec<Row>,
    unsent_bytes: usize,
}

impl Reader {
    /// Does all that can show the scan to be wrong, short of reading a row. Returns the columns that were asked for.
    pub(crate) async fn open(address: &Address, scan: &Scan, shard: u32) -> Result<(Self, Arc<[Column]>), Error> {
        let mut connection = address.connect_to_read(scan.replica).await?;
        let sql_mode = if scan.filters.is_empty() { String::new() } else { sql_mode(&mut connection).await? };
        let filters = scan.conditions(&sql_mode, &|_| None)?;
        let pages = Pages::new(scan, Table::describe(&mut connection, &scan.table).await?, filters)?;
        let Sql { text, values } = pages.page(None, None, Some(0)).on_shard(shard);
        let statement = connection.prep(text).await?;
        // The proxy looks at the shard only now.
        connection.exec_drop(&statement, values).await?;
        let columns = statement.columns().get(..pages.wanted_columns()).ok_or(Error::Answer("columns"))?.into();
        connection.disconnect().await?;
        let reading = Reading { address: address.clone(), replica: scan.replica, pages, max_page_rows: scan.page_rows };
        let row_bytes = FIRST_PAGE_BYTES / FIRST_PAGE_ROWS as usize;
        Ok((Self { reading: Arc::new(reading), link: None, row_bytes }, columns))
    }

    pub(crate) fn another(&self) -> Self {
        Self { reading: self.reading.clone(), link: None, row_bytes: self.row_bytes }
    }

    pub(crate) async fn run(mut self, shards: Vec<u32>, feed: Feed) {
        for shard in shards {
            let outcome = self.read_shard(shard, &feed).await;
            let has_failed = outcome.is_err();
            feed.end_shard(outcome);
            if has_failed {
                return;
            }
        }
    }

    async fn read_shard(&mut self, shard: u32, feed: &Feed) -> Result<(), Error> {
        let (reading, mut start) = (self.reading.clone(), None::<Position>);
        let pages = &reading.pages;
        loop {
            let bytes = if start.is_none() { FIRST_PAGE_BYTES } else { PAGE_BYTES };
            let rows = ((bytes / self.row_bytes) as u32).clamp(1, reading.max_page_rows);
            let limit = (pages.paging() == Paging::Seek).then_some(rows);
            if let (Some(Link::Bare(line)), Some(_)) = (&mut self.link, limit) {
                // This round trip is then over when the turn comes.
                line.prepare(&pages.page(start.as_deref(), None, limit).on_shard(shard).text).await?;
            }
            let (link, mut fence) = (self.await_turn(feed).await?, None);
            if pages.paging() == Paging::Fence {
                // A page's last row is never handed over, and this one has no other.
                let found = link.read(pages.fence(start.as_deref(), None, rows).on_shard(shard), feed).await?;
                fence = found.unsent.first().map(|row| pages.position_of_fence(row)).transpose()?;
            }
            let page = link.read(pages.page(start.as_deref(), fence.as_deref(), limit).on_shard(shard), feed).await?;
            start = match page.unsent.last() {
                Some(last) if limit.is_some_and(|limit| page.rows >= limit as usize) => Some(pages.position_of(last)?),
                _ => fence,
            };
            self.row_bytes = page.bytes.checked_div(page.rows).unwrap_or(self.row_bytes);
            feed.send(page.unsent, page.unsent_bytes).await?;
            if start.is_none() {
                return Ok(());
            }
        }
    }

    /// A slow consumer is waited for here, between statements, where that holds nothing on the server.
    async fn await_turn(&mut self, feed: &Feed) -> Result<&mut Link, Error> {
        let began = Instant::now();
        feed.await_room_for_page().await?;
        if let Some(link) = self.link.take().filter(|_| began.elapsed() < IDLE_TIME) {
            return Ok(self.link.insert(link));
        }
        let Reading { address, replica, pages, .. } = &*self.reading;
        let mut link = match address.open_line(*replica).await? {
            Some(line) => Link::Bare(Box::new(line)),
            None => Link::Driver(address.connect_to_read(*replica).await?),
        };
        if pages.key().needs_utc() {
            link.read(Sql::new("SET time_zone = '+00:00'", []), feed).await?;
        }
        Ok(self.link.insert(link))
    }
}

impl Link {
    async fn read(&mut self, statement: Sql, feed: &Feed) -> Result<Page, Error> {
        let mut page = Page::default();
        match self {
            Self::Bare(line) => {
                line.start(&statement).await?;
                while let Some(row) = line.next_row().await? {
                    page.add(row, feed).await?;
                }
            }
            Self::Driver(connection) => {
                let mut result = connection.exec_iter(statement.text, statement.values).await?;
                while let Some(row) = result.next().await? {
                    page.add(row, feed).await?;
                }
            }
        }
        Ok(page)
    }
}

impl Page {
    async fn add(&mut self, row: Row, feed: &Feed) -> Result<(), Error> {
        if self.unsent_bytes >= BATCH_BYTES {
            let next = Vec::with_capacity(self.unsent.len());
            feed.send(std::mem::replace(&mut self.unsent, next), std::mem::take(&mut self.unsent_bytes)).await?;
            tokio::task::yield_now().await;
        }
        let bytes = memory_of(&row);
        (self.rows, self.bytes, self.unsent_bytes) = (self.rows + 1, self.bytes + bytes, self.unsent_bytes + bytes);
        self.unsent.push(row);
        Ok(())
    }
}

pub(crate) async fn sql_mode(connection: &mut Conn) -> Result<String, Error> {
    let answer: Option<Row> = connection.query_first("SELECT @@sql_mode").await?;
    field(&answer.ok_or(Error::Answer("@@sql_mode"))?, "@@sql_mode")
}

pub(crate) fn memory_of(row: &Row) -> usize {
    let held = |column| if let Some(Value::Bytes(bytes)) = row.as_ref(column) { bytes.len() } else { 0 };
    size_of::<Row>() + row.len() * size_of::<Value>() + (0..row.len()).map(held).sum::<usize>()
}
