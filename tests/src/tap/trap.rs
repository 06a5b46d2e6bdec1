//! The two ends of a trap: the test's, and the relay's.

use std::time::Duration;

use tokio::sync::oneshot;

/// Only a statement that never comes should reach this.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Moment {
    /// The server has not seen the statement.
    Before,
    /// The server has answered it, and the proxy has not heard.
    After,
}

/// Dropping it disarms it.
pub struct Trap(oneshot::Receiver<Held>);

/// A connection that is held at a statement. Like a slow network, it does not pass on the proxy's hanging up either.
/// Dropping this releases it.
pub struct Held(oneshot::Sender<Cut>);

pub(super) struct Cut;

pub(super) type Matcher = Box<dyn Fn(&str) -> bool + Send>;

pub(super) struct Snare {
    pub moment: Moment,
    matches: Matcher,
    sprung: oneshot::Sender<Held>,
}

pub(super) fn set(moment: Moment, matches: Matcher) -> (Snare, Trap) {
    let (sprung, awaited) = oneshot::channel();
    (Snare { moment, matches, sprung }, Trap(awaited))
}

impl Trap {
    pub async fn sprung(self) -> Held {
        let held = tokio::time::timeout(PATIENCE, self.0).await.expect("the statement that the trap waits for");
        held.expect("an answer to the statement that the trap waits for")
    }
}

impl Held {
    pub fn release(self) {}

    /// Closes the connection on both sides. What was held is never delivered.
    pub fn cut(self) {
        // The server may have closed it already.
        let _ = self.0.send(Cut);
    }
}

impl Snare {
    pub fn is_awaited(&self) -> bool {
        !self.sprung.is_closed()
    }

    pub fn catches(&self, sql: &str) -> bool {
        (self.matches)(sql)
    }

    /// Waits for the test's verdict.
    pub async fn hold(self) -> Result<(), Cut> {
        let (verdict, awaited) = oneshot::channel();
        drop(self.sprung.send(Held(verdict)));
        awaited.await.map_or(Ok(()), Err)
    }
}
