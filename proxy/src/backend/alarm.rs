//! A statement's time limit, or its KILL. The server is told to stop the statement, so its reply still says what became of it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, Sleep, sleep_until};

use super::endpoint::Endpoint;

/// Each of several queued statements has to be stopped.
const REPEAT: Duration = Duration::from_millis(20);

pub(super) struct Alarm {
    timer: Pin<Box<Sleep>>,
    // The lock only makes the connection `Sync`.
    stopping: Option<parking_lot::Mutex<BoxFuture<'static, ()>>>,
    pub has_rung: bool,
}

impl Alarm {
    pub fn new(deadline: Instant) -> Self {
        Self { timer: Box::pin(sleep_until(deadline)), stopping: None, has_rung: false }
    }

    /// No reply may be read until this is ready, or a KILL on its way could hit the next statement.
    pub fn poll_quiet(&mut self, context: &mut Context) -> Poll<()> {
        if let Some(stopping) = &mut self.stopping {
            ready!(stopping.get_mut().as_mut().poll(context));
            self.stopping = None;
            self.timer.as_mut().reset(Instant::now() + REPEAT);
        }
        Poll::Ready(())
    }

    /// For a connection that is waiting for a reply.
    pub fn watch(&mut self, context: &mut Context, endpoint: &Arc<Endpoint>, id: u32) {
        if self.timer.as_mut().poll(context).is_ready() {
            self.ring(endpoint, id);
            context.waker().wake_by_ref();
        }
    }

    pub fn ring(&mut self, endpoint: &Arc<Endpoint>, id: u32) {
        if self.stopping.is_none() {
            let stopping: BoxFuture<_> = Box::pin(super::threads::kill_from_outside(endpoint.clone(), "QUERY", id));
            (self.stopping, self.has_rung) = (Some(stopping.into()), true);
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_some()
    }
}
