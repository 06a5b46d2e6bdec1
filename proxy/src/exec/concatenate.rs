//! A read whose result is the shards' results, in any order.

use rhumb_planner::{Catalog, DataPlan, ShardStatement};
use rhumb_wire::Done;

use super::streams::{self, Next, Stream};
use super::{Executor, Request};
use crate::failure::Failure;

impl Executor {
    pub(super) async fn concatenate(
        &mut self,
        plan: &DataPlan,
        catalog: &Catalog,
        request: &Request<'_>,
        statements: Vec<ShardStatement>,
    ) -> Result<(), Failure> {
        self.check_breadth(statements.len())?;
        let snapshot = self.snapshot.clone();
        let shares = self.share_out(&snapshot, catalog, statements, plan.access, request.role).await?;
        let mut streams: Vec<Stream> = shares.into_iter().map(Stream::new).collect();
        let outcome = self.interleave(&mut streams, catalog, request).await;
        let warnings = streams.iter().map(|stream| stream.warnings).fold(0, u16::saturating_add);
        self.close(streams, &outcome).await;
        self.end(Done { warnings, ..Done::default() }, outcome?);
        Ok(())
    }

    /// Returns the number of rows.
    async fn interleave(
        &mut self,
        streams: &mut [Stream<'_>],
        catalog: &Catalog,
        request: &Request<'_>,
    ) -> Result<u64, Failure> {
        for stream in streams.iter_mut() {
            stream.share.send(request).await?;
        }
        streams::await_columns(streams, &self.client).await?;
        self.client.columns(&streams[0].columns, Some(catalog))?;
        let (mut rows, most) =
            (0, self.settings.system("sql_select_limit").and_then(|most| most.parse().ok()).unwrap_or(u64::MAX));
        loop {
            let mut finished = 0;
            for stream in streams.iter_mut() {
                while rows < most {
                    match stream.advance()? {
                        Next::Row => self.client.row(stream.take_row()?),
                        Next::LargeRow => stream.share.lease.stream_row(&mut self.client.socket).await?,
                        next => {
                            finished += usize::from(next == Next::Finished);
                            break;
                        }
                    }
                    rows += 1;
                }
            }
            if rows == most || finished == streams.len() {
                return Ok(rows);
            } else if self.client.is_full() {
                self.client.flush().await?;
            }
            streams::receive(streams, &self.client).await?;
        }
    }
}
