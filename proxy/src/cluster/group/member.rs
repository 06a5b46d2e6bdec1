//! One server of a group, with what its probes have found.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::presence::Presence;
use crate::backend::Backend;
use crate::cluster::marks::Time;

/// A time that one task writes and all read.
#[derive(Default)]
pub(super) struct SharedTime(AtomicU64);

impl SharedTime {
    #[inline]
    pub fn get(&self) -> Time {
        self.0.load(Acquire)
    }

    pub fn set(&self, time: Time) {
        self.0.store(time, Release);
    }
}

pub struct Member {
    pub backend: Backend,
    pub(super) weight: u32,
    /// It answers its probes in time, and no statement has lost a connection to it since.
    pub(super) is_responsive: AtomicBool,
    /// As a replica, it holds every commit from before this time. 0 while that is unknown or beyond the lag limit.
    pub(super) complete_until: SharedTime,
    /// The same, but kept while it is beyond the lag limit.
    pub(super) last_complete: SharedTime,
    pub(super) last_checked: SharedTime,
    /// It caught up at once when it was last asked to, so that it is worth waiting for.
    pub(super) is_prompt: AtomicBool,
    /// The probes' running mean, in microseconds.
    pub(super) response_time: SharedTime,
    /// Another proxy was there at the last roll call.
    pub(super) has_company: AtomicBool,
    pub(super) alone_until: SharedTime,
    pub(super) last_shared: SharedTime,
    known_from: SharedTime,
    known_until: SharedTime,
}

impl Member {
    pub(super) fn new(backend: Backend, weight: u32) -> Self {
        let (is_responsive, complete_until, is_prompt, response_time) = Default::default();
        let (has_company, alone_until, last_shared, known_from, known_until) = Default::default();
        Self {
            backend,
            weight,
            is_responsive,
            complete_until,
            last_complete: SharedTime::default(),
            last_checked: SharedTime::default(),
            is_prompt,
            response_time,
            has_company,
            alone_until,
            last_shared,
            known_from,
            known_until,
        }
    }

    #[inline]
    pub fn is_responsive(&self) -> bool {
        self.is_responsive.load(Acquire)
    }

    /// As a replica.
    #[inline]
    pub(super) fn takes_reads(&self) -> bool {
        self.is_responsive() && !self.backend.is_drained()
    }

    /// Takes it out of the rotation until its next probe.
    pub fn suspect(&self) {
        self.is_responsive.store(false, Release);
    }

    /// Each bound is stored before the one that makes a reader rely on it.
    pub(super) fn publish(&self, presence: &Presence) {
        self.last_shared.set(presence.last_shared);
        self.alone_until.set(presence.alone_until);
        self.known_from.set(presence.known_from);
        self.known_until.set(presence.known_until);
    }

    /// Whether every other proxy of this server knows that it is not alone.
    #[inline]
    pub(super) fn knows_this_proxy(&self, now: Time) -> bool {
        now < self.known_until.get() && self.known_from.get() <= now
    }
}
