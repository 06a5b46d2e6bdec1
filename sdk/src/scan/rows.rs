//! The stream that a scan returns.

use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::{Stream, TryStreamExt};
use mysql_async::prelude::FromRow;
use mysql_async::{Column, FromRowError, Row, Value};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::reader::{Batch, Reader};
use crate::Error;

/// One shard's rows in key order, as a [`Stream`] of `Result<T, Error>`.
///
/// A task reads ahead while the rows are consumed. It holds three pages of about 1 MiB each; where rows turn out wider
/// than expected, three batches of 4 MiB and one row each. Dropping the stream stops it.
///
/// After an [`Error::Conversion`] the stream goes on with the next row. Any other error is its last item.
#[must_use]
pub struct Rows<T = Row> {
    columns: Arc<[Column]>,
    current: std::vec::IntoIter<Row>,
    batches: mpsc::Receiver<Batch>,
    ended: bool,
    reader: AbortHandle,
    target: PhantomData<fn() -> T>,
}

impl<T: FromRow> Rows<T> {
    pub(crate) fn read_ahead(reader: Reader) -> Self {
        let (consumer, batches) = mpsc::channel(1);
        Self {
            columns: reader.columns(),
            current: Vec::new().into_iter(),
            batches,
            ended: false,
            reader: tokio::spawn(reader.run(consumer)).abort_handle(),
            target: PhantomData,
        }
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
            if self.ended {
                return Poll::Ready(None);
            }
            match ready!(self.batches.poll_recv(context)).unwrap_or(Batch::End(Err(Error::Interrupted))) {
                Batch::Rows(rows) => self.current = rows.into_iter(),
                Batch::End(outcome) => {
                    self.ended = true;
                    return Poll::Ready(outcome.err().map(Err));
                }
            }
        }
    }
}

impl<T> Drop for Rows<T> {
    fn drop(&mut self) {
        self.reader.abort();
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
