//! The stream that a scan returns.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::{Stream, TryStreamExt};
use mysql_async::prelude::FromRow;
use mysql_async::{Column, FromRowError, Row, Value};
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::UnboundedReceiver;

use super::backlog::{Batch, backlog};
use super::reader::Reader;
use crate::Error;
use crate::worker::Owned;

/// They take the shards in turn, so that one's round trips pass while another's rows arrive.
const READERS: usize = 4;

/// Rows shard by shard, each shard's in key order, as a [`Stream`] of `Result<T, Error>`.
///
/// Up to four tasks read ahead while the rows are consumed. That of the present shard holds up to about 8 MiB, and the
/// others 1 MiB; where rows turn out wider than expected, 12 MiB and three rows each. Dropping the stream stops them.
///
/// After an [`Error::Conversion`] the stream goes on with the next row. Any other error is its last item.
#[must_use]
pub struct Rows<T = Row> {
    columns: Arc<[Column]>,
    shards: Vec<u32>,
    /// In `shards`. It is past their end once the stream has ended.
    place: usize,
    shard: u32,
    current: std::vec::IntoIter<Row>,
    current_share: Option<OwnedSemaphorePermit>,
    readers: Vec<(UnboundedReceiver<Batch>, Owned<()>)>,
    target: PhantomData<fn() -> T>,
}

impl<T: FromRow> Rows<T> {
    pub(crate) fn read_ahead(first: Reader, columns: Arc<[Column]>, shards: Vec<u32>) -> Self {
        let others: Vec<_> = (1..READERS.min(shards.len())).map(|_| first.another()).collect();
        let readers = [first].into_iter().chain(others).enumerate().map(|(number, reader)| {
            let (feed, batches) = backlog();
            let own = shards.iter().copied().skip(number).step_by(READERS).collect();
            (batches, Owned::spawn(reader.run(own, feed)))
        });
        Self {
            columns,
            readers: readers.collect(),
            place: 0,
            shard: shards.first().copied().unwrap_or(0),
            shards,
            current: Vec::new().into_iter(),
            current_share: None,
            target: PhantomData,
        }
    }

    /// The shard of the latest row or error.
    pub fn shard(&self) -> u32 {
        self.shard
    }

    /// The names and types of the columns, known even if there are no rows.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The next row, or `None` after the last. No row is lost if this future is dropped.
    pub async fn try_next(&mut self) -> Result<Option<T>, Error> {
        TryStreamExt::try_next(self).await
    }
}

impl<T: FromRow> Stream for Rows<T> {
    type Item = Result<T, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            if let Some(row) = self.current.next() {
                return Poll::Ready(Some(convert(narrowed(row, &self.columns))));
            }
            self.current_share = None;
            let place = self.place;
            let Some(&shard) = self.shards.get(place) else { return Poll::Ready(None) };
            let batch = ready!(self.readers[place % READERS].0.poll_recv(context));
            match batch.unwrap_or(Batch::End(Err(Error::Interrupted))) {
                Batch::Rows(rows, share) => {
                    (self.shard, self.current, self.current_share) = (shard, rows.into_iter(), Some(share));
                }
                Batch::End(Ok(())) => self.place += 1,
                Batch::End(Err(error)) => {
                    (self.shard, self.place) = (shard, self.shards.len());
                    self.readers.clear();
                    return Poll::Ready(Some(Err(error)));
                }
            }
        }
    }
}

/// The row without the key that was selected after `columns`, only for paging.
pub(crate) fn narrowed(row: Row, columns: &Arc<[Column]>) -> Row {
    if row.len() <= columns.len() {
        return row;
    }
    let mut values = row.unwrap();
    values.truncate(columns.len());
    mysql_common::row::new_row(values, columns.clone())
}

pub(crate) fn convert<T: FromRow>(row: Row) -> Result<T, Error> {
    T::from_row_opt(row)
        .map_err(|FromRowError(row)| Error::Conversion { columns: describe(&row), target: std::any::type_name::<T>() })
}

/// The row's shape without its data, which may be private or huge.
fn describe(row: &Row) -> String {
    let columns = row.columns_ref().iter().enumerate().map(|(index, column)| {
        let kind = match row.as_ref(index) {
            None => "taken",
            Some(Value::NULL) => "NULL",
            Some(Value::Bytes(_)) => "text or bytes",
            Some(Value::Int(..0)) => "negative integer",
            Some(Value::Int(_) | Value::UInt(_)) => "integer",
            Some(Value::Float(_) | Value::Double(_)) => "floating point",
            Some(Value::Date(..)) => "date",
            Some(Value::Time(..)) => "time",
        };
        format!("{}: {kind}", column.name_str())
    });
    columns.collect::<Vec<_>>().join(", ")
}
