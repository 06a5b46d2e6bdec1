//! A circuit breaker for calls to an outside service.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Stops calling a service that keeps failing. After a rest it lets one call through, whose success closes it again.
///
/// Clones share their state, within one process.
#[derive(Clone, Debug)]
pub struct Breaker(Arc<Shared>);

/// Why a guarded call gave no value.
#[derive(Debug, thiserror::Error)]
pub enum BreakerError<E> {
    /// The service was not called.
    #[error("the circuit breaker is open")]
    Open,
    /// The service's own error.
    #[error(transparent)]
    Failed(E),
}

#[derive(Debug)]
struct Shared {
    threshold: u32,
    rest: Duration,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Closed { failures: u32 },
    Open { since: Instant, next_trial: Instant },
}

/// The right to make one call. Dropped without a verdict it counts as a failure, as a call that timed out should.
pub(crate) struct Pass<'a> {
    breaker: &'a Breaker,
    has_succeeded: bool,
}

impl Default for Breaker {
    /// Opens after 20 failures in a row, and rests for 2 seconds.
    fn default() -> Self {
        Self::new(20, Duration::from_secs(2))
    }
}

impl Breaker {
    /// Opens after `failures` in a row, and then tries one call in each `rest`.
    pub fn new(failures: u32, rest: Duration) -> Self {
        let rest = rest.min(Duration::from_secs(86_400));
        Self(Arc::new(Shared { threshold: failures.max(1), rest, state: Mutex::new(State::Closed { failures: 0 }) }))
    }

    /// Awaits `call`, unless the breaker is open.
    pub async fn call<T, E>(&self, call: impl Future<Output = Result<T, E>>) -> Result<T, BreakerError<E>> {
        let pass = self.admit().map_err(|_| BreakerError::Open)?;
        let outcome = call.await;
        pass.report(outcome.is_ok());
        outcome.map_err(BreakerError::Failed)
    }

    /// Whether calls are being refused.
    pub fn is_open(&self) -> bool {
        matches!(*self.0.state.lock(), State::Open { .. })
    }

    /// The error is the time when it opened.
    pub(crate) fn admit(&self) -> Result<Pass<'_>, Instant> {
        if let State::Open { since, next_trial } = &mut *self.0.state.lock() {
            let now = Instant::now();
            if now < *next_trial {
                return Err(*since);
            }
            *next_trial = now + self.0.rest;
        }
        Ok(Pass { breaker: self, has_succeeded: false })
    }
}

impl Pass<'_> {
    pub(crate) fn report(mut self, has_succeeded: bool) {
        self.has_succeeded = has_succeeded;
    }

    /// The call counts neither way.
    pub(crate) fn waive(self) {
        std::mem::forget(self);
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        let Shared { threshold, rest, state } = &*self.breaker.0;
        let mut state = state.lock();
        *state = match *state {
            _ if self.has_succeeded => State::Closed { failures: 0 },
            State::Closed { failures } if failures + 1 < *threshold => State::Closed { failures: failures + 1 },
            State::Closed { .. } => State::Open { since: Instant::now(), next_trial: Instant::now() + *rest },
            open => open,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn is_called(breaker: &Breaker, outcome: Result<(), ()>) -> bool {
        !matches!(breaker.call(async { outcome }).await, Err(BreakerError::Open))
    }

    #[tokio::test]
    async fn opens_on_failures_in_a_row_only() {
        let breaker = Breaker::new(2, Duration::from_secs(600));
        for outcome in [Err(()), Ok(()), Err(()), Err(())] {
            assert!(is_called(&breaker, outcome).await);
        }
        assert!(breaker.is_open() && !is_called(&breaker, Ok(())).await);
    }

    #[tokio::test]
    async fn a_trial_decides_whether_it_closes() {
        let breaker = Breaker::new(1, Duration::ZERO);
        assert!(is_called(&breaker, Err(())).await && is_called(&breaker, Err(())).await && breaker.is_open());
        assert!(is_called(&breaker, Ok(())).await && !breaker.is_open());
    }

    #[test]
    fn a_dropped_call_is_a_failure() {
        let breaker = Breaker::new(1, Duration::from_secs(600));
        drop(breaker.admit());
        assert!(breaker.is_open());
    }
}
