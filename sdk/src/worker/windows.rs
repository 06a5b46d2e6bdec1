//! Cuts what is left of a shard into ranges of the key, and reads their matching rows without locks.
//!
//! A range is measured in all rows, matching or not, so a filter that matches few still gives short statements and a
//! checkpoint that moves.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};

use crate::Error;
use crate::scan::pages::{Pages, Position};
use crate::scan::reader::memory_of;
use crate::scan::rows::narrowed;
use crate::sql::Sql;
use crate::store::{Bound, Place, Scope, Step};

const MOST_ROWS: u32 = 16_384;
/// The memory that a window is sized to take. It is cut short at four times as much.
const BYTES: usize = 1 << 20;

pub(super) struct Windows<'a> {
    pages: &'a Pages,
    span: Span,
    after: Option<Position>,
    has_ended: bool,
    size: &'a AtomicU32,
}

/// From a shard's first key to its last.
#[derive(Clone)]
pub(super) struct Span {
    first: Option<f64>,
    last: Position,
}

pub(super) struct Window {
    pub(super) rows: Vec<Row>,
    pub(super) end: Position,
}

impl<'a> Windows<'a> {
    /// `None` if the shard had no rows.
    pub(super) async fn open(
        connection: &mut Conn,
        pages: &'a Pages,
        scope: &Scope,
        shard: u32,
        place: Option<&Place>,
        size: &'a AtomicU32,
    ) -> Result<Option<Self>, Error> {
        let bound = match (place, scope.shards.get(&shard)) {
            (Some(place), _) => Bound::Last(place.last.clone()),
            (None, None | Some(Bound::Unknown)) => super::source::bound(connection, pages, shard).await?,
            (None, Some(bound)) => bound.clone(),
        };
        let Bound::Last(last) = bound else { return Ok(None) };
        let mut span = Span { first: None, last: last.position() };
        if number(&span.last).is_some() {
            span.first = fence(connection, pages, None, &span.last, 1).await?.as_ref().and_then(number);
        }
        Ok(Some(Self { pages, span, after: place.map(|place| place.after.position()), has_ended: false, size }))
    }

    pub(super) fn span(&self) -> Span {
        self.span.clone()
    }

    pub(super) async fn next(&mut self, connection: &mut Conn) -> Result<Option<Window>, Error> {
        if self.has_ended {
            return Ok(None);
        }
        let (pages, size) = (self.pages, self.size.load(Relaxed));
        let fence = fence(connection, pages, self.after.as_deref(), &self.span.last, size).await?;
        self.has_ended = fence.is_none();
        let mut window = Window { rows: Vec::new(), end: fence.unwrap_or_else(|| self.span.last.clone()) };
        let Sql { text, values } = pages.page(self.after.as_deref(), Some(&window.end), None);
        let (mut result, mut bytes) = (connection.exec_iter(text, values).await?, 0);
        while let Some(row) = result.next().await? {
            if let Some(previous) = window.rows.last().filter(|_| bytes > 4 * BYTES)
                && let Some(cut) = cut_between(pages, previous, &row)?
            {
                (window.end, self.has_ended) = (cut, false);
                break;
            }
            bytes += memory_of(&row);
            window.rows.push(row);
        }
        result.drop_result().await?;
        let rows_that_fit = (window.rows.len() * BYTES).checked_div(bytes).unwrap_or(usize::MAX);
        let size = if bytes > BYTES { rows_that_fit } else { rows_that_fit.max(size as usize).min(size as usize * 4) };
        self.size.store(size.clamp(1, MOST_ROWS as usize) as u32, Relaxed);
        self.after = Some(window.end.clone());
        Ok(Some(window))
    }
}

impl Span {
    /// A step to `after` that has handled no rows yet.
    pub(super) fn step_to(&self, after: &Position) -> Step {
        let fraction = || Some((number(after)? - self.first?) / (number(&self.last)? - self.first?));
        let progress =
            fraction().filter(|fraction| fraction.is_finite()).map_or(0.0, |fraction| fraction.clamp(0.0, 1.0));
        Step { place: Place { after: after.into(), last: (&self.last).into() }, progress, rows: 0, skips: Vec::new() }
    }
}

/// The key of `row`, if `next` is certainly after it, so that a checkpoint may stand between them.
pub(super) fn cut_between(pages: &Pages, row: &Row, next: &Row) -> Result<Option<Position>, Error> {
    let position = pages.position_of(row)?;
    // Only a server knows which texts are equal.
    let may_tie = pages.has_ties() && (pages.key().has_text() || position == pages.position_of(next)?);
    Ok((!may_tie).then_some(position))
}

/// The rows as a handler gets them.
pub(super) fn as_asked(pages: &Pages, rows: Vec<Row>) -> Vec<Row> {
    let columns: Arc<[_]> =
        rows.iter().take(1).flat_map(Row::columns_ref).take(pages.wanted_columns()).cloned().collect();
    rows.into_iter().map(|row| narrowed(row, &columns)).collect()
}

/// Such as `id = 17`.
pub(super) fn label(identity: &[(&str, Value)]) -> String {
    identity.iter().map(|(name, value)| format!("{name} = {}", value.as_sql(false))).collect::<Vec<_>>().join(", ")
}

async fn fence(
    connection: &mut Conn,
    pages: &Pages,
    after: Option<&[Value]>,
    last: &[Value],
    rows: u32,
) -> Result<Option<Position>, Error> {
    let Sql { text, values } = pages.fence(after, Some(last), rows);
    let found: Option<Row> = connection.exec_first(text, values).await?;
    found.map(|row| pages.position_of_fence(&row)).transpose()
}

fn number(position: &Position) -> Option<f64> {
    match *position.first()? {
        Value::Int(number) => Some(number as f64),
        Value::UInt(number) => Some(number as f64),
        _ => None,
    }
}
