//! A result that is the shards' results, in any order.

use rhumb_planner::{Catalog, DataPlan, ShardStatement, Window};

use super::reshape::Reshape;
use super::streams::{self, Next, Stream};
use crate::exec::{Executor, Request};
use crate::failure::Failure;

impl Executor {
    /// For statements that cannot be arms of a UNION: each shard gets its own.
    pub(in crate::exec) async fn concatenate(
        &mut self,
        plan: &DataPlan,
        catalog: &Catalog,
        request: &Request<'_>,
        statements: Vec<ShardStatement>,
    ) -> Result<(), Failure> {
        self.check_breadth(statements.iter().map(|statement| statement.shard))?;
        let snapshot = self.snapshot.clone();
        let shares = self.share_out(&snapshot, catalog, statements, plan.access, request.role).await?;
        let mut streams: Vec<Stream> = shares.into_iter().map(Stream::new).collect();
        let outcome = async {
            streams::start(&mut streams, request, plan.access, &self.client).await?;
            streams::check_streams_alike(&streams)?;
            let reshapes =
                streams.iter().map(|stream| Reshape::new(request.protocol, &stream.columns, &stream.columns));
            let mut reshapes = reshapes.collect::<Result<Vec<_>, _>>()?;
            self.client.columns(reshapes[0].columns(), Some(catalog))?;
            self.interleave(&mut streams, &mut reshapes, self.session_window()).await
        };
        let outcome = outcome.await;
        self.conclude(streams, outcome, catalog).await
    }

    /// What `sql_select_limit` makes of a query without a LIMIT.
    pub(super) fn session_window(&self) -> Option<Window> {
        let count = self.settings.system("sql_select_limit")?.parse().ok().filter(|&count| count < u64::MAX)?;
        Some(Window { offset: 0, count })
    }

    /// Passes rows on as they come, and returns how many were read.
    pub(super) async fn interleave(
        &mut self,
        streams: &mut [Stream<'_>],
        reshapes: &mut [Reshape],
        window: Option<Window>,
    ) -> Result<u64, Failure> {
        let (mut rows, offset, end) =
            (0, window.map_or(0, |window| window.offset), window.map_or(u64::MAX, Window::end));
        loop {
            let mut finished = 0;
            for (stream, reshape) in streams.iter_mut().zip(&mut *reshapes) {
                while rows < end {
                    match stream.advance()? {
                        Next::Row if rows < offset => drop(stream.take_row()?),
                        Next::Row => reshape.send(stream.take_row()?, &mut self.client)?,
                        Next::LargeRow
                            if rows >= offset && reshape.changes_nothing() && self.client.spool.is_none() =>
                        {
                            stream.share.lease.stream_row(&mut self.client.socket).await?
                        }
                        next => {
                            finished += usize::from(next == Next::Finished);
                            break;
                        }
                    }
                    rows += 1;
                }
            }
            if rows == end || finished == streams.len() {
                return Ok(rows);
            } else if self.client.is_full() {
                self.client.flush().await?;
            }
            streams::receive(streams, &self.client).await?;
        }
    }
}
