//! The flag by which KILL reaches the connections that a statement is waiting for.
//!
//! Only the session that holds a connection tells its server to stop, so no KILL can reach a later borrower.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Poll;

use rhumb_wire::SqlError;

use crate::failure::Failure;

/// Whoever raises it must also wake the session's task.
#[derive(Debug, Default)]
pub struct Stop(AtomicBool);

impl Stop {
    #[inline]
    pub fn set(&self, is_raised: bool) {
        self.0.store(is_raised, Release);
    }

    #[inline]
    pub fn is_raised(&self) -> bool {
        self.0.load(Acquire)
    }

    pub fn interrupted() -> Failure {
        SqlError::new(1317, b"70100", "Query execution was interrupted").into()
    }

    /// For a wait that can be given up at any point.
    #[inline]
    pub fn unless_raised<T>(
        &self,
        mut wait: Pin<&mut impl Future<Output = Result<T, Failure>>>,
    ) -> impl Future<Output = Result<T, Failure>> {
        poll_fn(
            move |context| {
                if self.is_raised() { Poll::Ready(Err(Self::interrupted())) } else { wait.as_mut().poll(context) }
            },
        )
    }
}
