//! Primary-key lookups that arrive in the same moment share a connection, and so one write and one read.
//!
//! The kernel's work for a packet is most of a lookup's cost. The first session takes a connection and offers it;
//! those that run before it is next polled add their commands. The connection is then handed from each to the next,
//! and each reads its own reply. Nobody waits for a convoy to fill.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Connection, Lease};

/// A server runs a connection's statements one after the other, so a long convoy would add latency.
const MOST_MEMBERS: usize = 8;
/// A lookup ahead may be held up by a metadata lock or a slow disk. Those behind it then ask again, alone.
const PATIENCE: Duration = Duration::from_millis(20);

/// The connection, when its next reply is the holder's.
pub struct Turn {
    pub lease: Lease,
    followers: VecDeque<oneshot::Sender<Turn>>,
}

/// Where one server's next convoy forms.
#[derive(Default)]
pub struct Convoys {
    forming: Mutex<Option<Turn>>,
}

pub struct Place(oneshot::Receiver<Turn>);

impl Convoys {
    /// Joins the convoy that is forming, if there is one and `queue` can put a command on its connection.
    #[inline]
    pub fn join(&self, queue: impl FnOnce(&mut Connection) -> bool) -> Option<Place> {
        let mut forming = self.forming.lock();
        let turn = forming.as_mut().filter(|turn| turn.followers.len() < MOST_MEMBERS)?;
        queue(&mut turn.lease).then(|| {
            let (sender, receiver) = oneshot::channel();
            turn.followers.push_back(sender);
            Place(receiver)
        })
    }

    /// Lets the sessions that are ready to run add their commands to the one that `lease` has queued.
    #[inline]
    pub async fn lead(&self, lease: Lease) -> Option<Turn> {
        let (sender, receiver) = oneshot::channel();
        let own = Turn { lease, followers: VecDeque::from([sender]) };
        // The convoy that this one displaces is full, or did not suit it.
        let displaced = self.forming.lock().replace(own);
        displaced.into_iter().for_each(Turn::pass_on);
        let mut has_yielded = false;
        // Unlike tokio's own yield, this does not poll for I/O, which would cost a system call.
        poll_fn(|context| match std::mem::replace(&mut has_yielded, true) {
            true => Poll::Ready(()),
            false => {
                context.waker().wake_by_ref();
                Poll::Pending
            }
        })
        .await;
        let formed = self.forming.lock().take_if(|_| receiver.is_empty());
        formed.into_iter().for_each(Turn::pass_on);
        receiver.await.ok()
    }
}

impl Place {
    /// `None` if the convoy has broken up or is too slow.
    #[inline]
    pub async fn await_turn(mut self) -> Option<Turn> {
        match tokio::time::timeout(PATIENCE, &mut self.0).await {
            Ok(turn) => turn.ok(),
            Err(_) => {
                self.0.close();
                self.0.try_recv().ok()
            }
        }
    }
}

impl Turn {
    /// Must follow the whole of the holder's reply. Dropping a turn instead sends the followers off alone.
    #[inline]
    pub fn pass_on(mut self) {
        if let Some(next) = self.followers.pop_front()
            && let Err(unwanted) = next.send(self)
        {
            tokio::spawn(unwanted.skip());
        }
    }

    async fn skip(mut self) {
        if !matches!(self.lease.outcome().await, Err(crate::failure::Failure::Server(_))) {
            self.pass_on();
        }
    }
}
