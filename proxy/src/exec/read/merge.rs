//! Each server gives its shards' rows in order, and the proxy merges the servers' streams.

use rhumb_planner::{Access, CrossRead, Merge, ShardStatement, Union, Window};
use rhumb_wire::{Cells, Malformed, column_type};

use super::order::{Head, Order};
use super::reshape::{Encoding, Reshape};
use super::streams::{self, Next, Stream};
use super::unite;
use crate::exec::{Execution, Executor};
use crate::failure::Failure;

impl Executor {
    pub(super) async fn merge(
        &mut self,
        execution: Execution<'_>,
        read: &CrossRead,
        merge: &Merge,
    ) -> Result<(), Failure> {
        let window = merge.window(execution.binding.statement)?.or(self.session_window());
        let arms = merge.arms(&execution.binding, window);
        let found_rows = match merge.counts(&execution.binding) {
            Some(counts) => Some(self.add_up(execution, counts).await?),
            None => None,
        };
        let mut streams = self.open(execution, arms).await?;
        unite(&mut streams, &merge.union, window.map(Window::end), execution.snapshot);
        // One connection gives one ordered stream at a time.
        if !merge.keys.is_empty() && streams.iter().any(|stream| stream.share.statements.len() > 1) {
            self.close(streams, &Ok(())).await;
            return self.gather(execution, read).await;
        }
        let outcome = self.merge_streams(&mut streams, execution, read, merge, window).await;
        self.conclude(streams, outcome.map(|rows| found_rows.unwrap_or(rows)), execution.binding.catalog).await
    }

    async fn add_up(&mut self, execution: Execution<'_>, counts: Vec<ShardStatement>) -> Result<u64, Failure> {
        let (mut streams, protocol) = (self.open(execution, counts).await?, execution.request.protocol);
        unite(&mut streams, &Union::default(), Some(u64::MAX), execution.snapshot);
        let (mut total, count) = (0, Encoding { type_code: column_type::LONGLONG, is_unsigned: false, is_bytes: true });
        let outcome = async {
            streams::start(&mut streams, execution.request, Access::Read, &self.client).await?;
            streams::each_row(&mut streams, &self.client, |row| {
                let cell = Cells::new(protocol, &[count.type_code], row)?
                    .next()
                    .transpose()?
                    .flatten()
                    .and_then(|cell| count.integer(protocol, cell));
                total += cell.ok_or(Malformed("a count is unreadable"))? as u64;
                Ok(())
            })
            .await
        };
        let outcome = outcome.await;
        self.close(streams, &outcome).await;
        outcome.map(|()| total)
    }

    async fn merge_streams(
        &mut self,
        streams: &mut [Stream<'_>],
        execution: Execution<'_>,
        read: &CrossRead,
        merge: &Merge,
        window: Option<Window>,
    ) -> Result<u64, Failure> {
        let protocol = execution.request.protocol;
        let probe = read.probe(&execution.binding, streams[0].share.statements[0].shard);
        streams[0].lead_with(probe);
        streams::start(streams, execution.request, execution.plan.access, &self.client).await?;
        let described = std::mem::take(&mut streams[0].described);
        if described.len() != merge.visible {
            return Err(streams::stale_catalog().into());
        }
        // A server with one arm and a server with several may encode the same column differently.
        let reshapes = streams.iter().map(|stream| Reshape::new(protocol, &described, &stream.columns));
        let mut reshapes = reshapes.collect::<Result<Vec<_>, _>>()?;
        if reshapes.iter().any(|reshape| !reshape.gives_same_as(&reshapes[0])) {
            streams::check_streams_alike(streams)?;
        }
        self.client.columns(reshapes[0].columns(), Some(execution.binding.catalog))?;
        if merge.keys.is_empty() {
            return self.interleave(streams, &mut reshapes, window).await;
        }
        let orders = streams
            .iter()
            .map(|stream| Order::new(protocol, &stream.columns, &merge.keys))
            .collect::<Result<Vec<_>, _>>()?;
        let mut heads: Vec<Option<Head>> = streams.iter().map(|_| Some(Head::default())).collect();
        for index in 0..streams.len() {
            self.next_head(&mut streams[index], &orders[index], &mut heads[index]).await?;
        }
        let (mut rows, offset, end) =
            (0, window.map_or(0, |window| window.offset), window.map_or(u64::MAX, Window::end));
        while rows < end {
            let waiting = heads.iter().enumerate().filter_map(|(index, head)| Some((index, head.as_ref()?)));
            let Some((index, head)) = waiting.min_by(|left, right| orders[0].compare(left.1, right.1)) else { break };
            if rows >= offset {
                reshapes[index].send(&head.row, &mut self.client)?;
            }
            rows += 1;
            self.next_head(&mut streams[index], &orders[index], &mut heads[index]).await?;
        }
        Ok(rows)
    }

    #[inline]
    async fn next_head(
        &mut self,
        stream: &mut Stream<'_>,
        order: &Order,
        head: &mut Option<Head>,
    ) -> Result<(), Failure> {
        if self.client.is_full() {
            self.client.flush().await?;
        }
        while let Some(kept) = head {
            match stream.advance()? {
                Next::Row => return Ok(order.load(stream.take_row()?, kept)?),
                Next::Finished => *head = None,
                Next::Waiting | Next::LargeRow => streams::receive(std::slice::from_mut(stream), &self.client).await?,
            }
        }
        Ok(())
    }
}
