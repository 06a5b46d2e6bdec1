//! Reads pages from one connection, ahead of whoever consumes the rows.

use std::sync::Arc;

use mysql_async::prelude::Queryable;
use mysql_async::{Column, Conn, Row, Value};
use tokio::sync::mpsc::Sender;

use super::key::Paging;
use super::pages::{Pages, Position};
use super::table::Table;
use crate::sql::{Sql, field};
use crate::{Error, Scan};

/// Small, because nothing is known yet of how wide the rows are.
const FIRST_PAGE_ROWS: u32 = 128;
/// The memory that a page is sized to take.
const PAGE_BYTES: usize = 1 << 20;
/// The memory at which rows are handed over in the middle of a page. It is well above a usual page, so that a slow
/// consumer is waited for between statements, where it holds nothing on the server.
const BATCH_BYTES: usize = 4 * PAGE_BYTES;

/// What the reader tells the consumer. The end is explicit, so that a reader that dies does not look like one.
pub(crate) enum Batch {
    Rows(Vec<Row>),
    End(Result<(), Error>),
}

pub(crate) struct Reader {
    connection: Conn,
    pages: Pages,
    columns: Arc<[Column]>,
    max_page_rows: u32,
}

/// What one statement returned.
#[derive(Default)]
struct Page {
    rows: usize,
    bytes: usize,
    /// The rows that have not been handed over yet. The page's last row is among them.
    unsent: Vec<Row>,
}

impl Reader {
    /// Does all that can show the scan to be wrong, short of reading a row.
    pub(crate) async fn open(mut connection: Conn, scan: &Scan) -> Result<Self, Error> {
        let filters = scan.conditions(&sql_mode(&mut connection).await?, &|_| None)?;
        let table = Table::describe(&mut connection, &scan.table).await?;
        if table.key.needs_utc() {
            connection.query_drop("SET time_zone = '+00:00'").await?;
        }
        let pages = Pages::new(scan, table, filters)?;
        let limit = (pages.paging() == Paging::Seek).then_some(FIRST_PAGE_ROWS);
        let statement = connection.prep(pages.page(None, None, limit).text).await?;
        let columns = statement.columns().get(..pages.wanted_columns()).ok_or(Error::Answer("columns"))?.into();
        Ok(Self { connection, pages, columns, max_page_rows: scan.page_rows })
    }

    /// The columns that were asked for. Rows may carry the key after them.
    pub(crate) fn columns(&self) -> Arc<[Column]> {
        self.columns.clone()
    }

    pub(crate) async fn run(mut self, consumer: Sender<Batch>) {
        let outcome = self.read_pages(&consumer).await;
        // The outcome stands whether or not the goodbye arrives, and whether or not anyone still waits for it.
        let _ = self.connection.disconnect().await;
        let _ = consumer.send(Batch::End(outcome)).await;
    }

    async fn read_pages(&mut self, consumer: &Sender<Batch>) -> Result<(), Error> {
        let mut start: Option<Position> = None;
        let mut rows = FIRST_PAGE_ROWS.min(self.max_page_rows);
        loop {
            let (fence, limit) = match self.pages.paging() {
                Paging::Seek => (None, Some(rows)),
                Paging::Fence => (self.find_fence(start.as_deref(), rows).await?, None),
                Paging::Whole => (None, None),
            };
            let page = self.read_page(self.pages.page(start.as_deref(), fence.as_deref(), limit), consumer).await?;
            start = match page.unsent.last() {
                Some(last) if limit.is_some_and(|limit| page.rows >= limit as usize) => {
                    Some(self.pages.position_of(last)?)
                }
                _ => fence,
            };
            let rows_that_fit = page.rows.saturating_mul(PAGE_BYTES).checked_div(page.bytes).unwrap_or(usize::MAX);
            rows = u32::try_from(rows_that_fit).unwrap_or(u32::MAX).clamp(1, self.max_page_rows);
            hand_over(page.unsent, consumer).await?;
            if start.is_none() {
                return Ok(());
            }
        }
    }

    async fn find_fence(&mut self, start: Option<&[Value]>, rows: u32) -> Result<Option<Position>, Error> {
        let Sql { text, values } = self.pages.fence(start, None, rows);
        let found: Vec<Row> = self.connection.exec(text, values).await?;
        found.first().map(|row| self.pages.position_of_fence(row)).transpose()
    }

    async fn read_page(&mut self, statement: Sql, consumer: &Sender<Batch>) -> Result<Page, Error> {
        let mut result = self.connection.exec_iter(statement.text, statement.values).await?;
        let mut page = Page::default();
        let mut sent_bytes = 0;
        while let Some(row) = result.next().await? {
            if page.bytes - sent_bytes >= BATCH_BYTES {
                hand_over(std::mem::take(&mut page.unsent), consumer).await?;
                sent_bytes = page.bytes;
            }
            page.rows += 1;
            page.bytes += memory_of(&row);
            page.unsent.push(row);
        }
        Ok(page)
    }
}

pub(crate) async fn sql_mode(connection: &mut Conn) -> Result<String, Error> {
    let answer: Option<Row> = connection.query_first("SELECT @@sql_mode").await?;
    field(&answer.ok_or(Error::Answer("@@sql_mode"))?, "@@sql_mode")
}

async fn hand_over(rows: Vec<Row>, consumer: &Sender<Batch>) -> Result<(), Error> {
    consumer.send(Batch::Rows(rows)).await.map_err(|_| Error::Interrupted)
}

pub(crate) fn memory_of(row: &Row) -> usize {
    let held = |column| if let Some(Value::Bytes(bytes)) = row.as_ref(column) { bytes.len() } else { 0 };
    size_of::<Row>() + row.len() * size_of::<Value>() + (0..row.len()).map(held).sum::<usize>()
}
