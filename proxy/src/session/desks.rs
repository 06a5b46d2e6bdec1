//! The buffers that a command needs. A session holds them only while it has one, so an idle client costs the same
//! whatever it ran last, and a busy one allocates nothing.

use std::cell::RefCell;
use std::io;
use std::mem::swap;
use std::task::{Context, Poll};

use rhumb_planner::{Lexed, Outgoing};
use rhumb_wire::{Inbox, Outbox};
use thread_local::ThreadLocal;

use crate::exec::Executor;

/// For each thread.
const MOST_SPARE: usize = 256;

#[derive(Default)]
pub struct Desks(ThreadLocal<RefCell<Vec<Desk>>>);

#[derive(Default)]
struct Desk {
    inbox: Inbox,
    lexed: Lexed,
    outgoing: Outgoing,
    outbox: Outbox,
}

/// A session between two commands.
pub(super) struct Waiting<'a> {
    pub executor: &'a mut Executor,
    pub inbox: &'a mut Inbox,
    pub lexed: &'a mut Lexed,
    pub has_desk: bool,
}

impl Waiting<'_> {
    #[inline]
    pub fn poll_command(&mut self, context: &mut Context, desks: &Desks) -> Poll<io::Result<()>> {
        let spare = desks.0.get_or_default();
        if !self.has_desk
            && let Some(mut desk) = spare.borrow_mut().pop()
        {
            self.trade(&mut desk);
        }
        let Executor { client, snapshot, .. } = &mut *self.executor;
        let arrival = client.socket.poll_packet(context, self.inbox, snapshot.profile.largest_packet);
        self.has_desk =
            arrival.is_ready() || !self.inbox.unread().is_empty() || !client.socket.outbox.unsent().is_empty();
        if !self.has_desk {
            client.socket.rest_layers(0);
            let (mut desk, mut spare) = (Desk::default(), spare.borrow_mut());
            self.trade(&mut desk);
            if spare.len() < MOST_SPARE {
                spare.push(desk);
            }
        }
        arrival
    }

    #[inline]
    fn trade(&mut self, desk: &mut Desk) {
        swap(self.inbox, &mut desk.inbox);
        swap(self.lexed, &mut desk.lexed);
        swap(&mut self.executor.outgoing, &mut desk.outgoing);
        swap(&mut self.executor.client.socket.outbox, &mut desk.outbox);
    }
}
