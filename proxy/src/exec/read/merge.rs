//! Each server gives its shards' rows in order, and the proxy merges the servers' streams.

use rhumb_planner::{Merge, Window};

use super::order::{Head, Order};
use super::reshape::Reshape;
use super::streams::{self, Next, Stream};
use super::{Reading, unite};
use crate::exec::Executor;
use crate::failure::Failure;

impl Executor {
    pub(super) async fn merge(&mut self, reading: Reading<'_>, merge: &Merge) -> Result<(), Failure> {
        let window = merge.window(reading.binding.statement)?.or(self.session_window());
        let arms = merge.arms(&reading.binding, window);
        let mut streams = self.open(reading, arms).await?;
        unite(&mut streams, &merge.union, window.map(Window::end), reading.snapshot);
        // One connection gives one ordered stream at a time.
        if !merge.keys.is_empty() && streams.iter().any(|stream| stream.share.statements.len() > 1) {
            self.close(streams, &Ok(())).await;
            return self.gather(reading).await;
        }
        let outcome = self.merge_streams(&mut streams, reading, merge, window).await;
        self.conclude(streams, outcome, reading.binding.catalog).await
    }

    async fn merge_streams(
        &mut self,
        streams: &mut [Stream<'_>],
        reading: Reading<'_>,
        merge: &Merge,
        window: Option<Window>,
    ) -> Result<u64, Failure> {
        let protocol = reading.request.protocol;
        let probe = reading.read.probe(&reading.binding, streams[0].share.statements[0].shard);
        streams[0].lead_with(probe);
        streams::start(streams, reading.request, reading.plan.access, &self.client).await?;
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
        self.client.columns(reshapes[0].columns(), Some(reading.binding.catalog))?;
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
