//! One sequence as all proxies share it, and one proxy's part of it. No I/O.
//!
//! Every id below `next` is either in a proxy's block, or will never be generated. Blocks only ever start at `next`, so
//! what a proxy has read of the ids below it stays true.

use std::ops::Range;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// How long a proxy goes on without asking again.
const LEASE: Duration = Duration::from_secs(2);
/// In milliseconds: the lease, and room for a new primary whose clock is ahead.
const STORED_LEASE: u64 = 3000;
/// An idle proxy keeps its block for this many milliseconds, unless a client brings an id from it.
const KEPT: u64 = 24 * 3_600_000;
const LARGEST_BLOCK: Id = 1 << 16;
/// Explicit ids that raise the sequence more often than this in a row are likely to go on doing so.
const EXACT_RAISES: u32 = 16;
const RAISING_PAUSE: Duration = Duration::from_secs(10);

/// In place of a proxy that must give its block up when it next asks.
const NOBODY: u64 = 0;

pub type Id = i128;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    proxy: u64,
    /// What was left of its block when it last asked.
    block: Range<Id>,
    /// In milliseconds since 1970, on the server's clock.
    expires: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ledger {
    pub next: Id,
    /// Whether `next` is known to be above the rows that exist.
    pub has_started: bool,
    pub holders: Vec<Holder>,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { next: 1, has_started: false, holders: Vec::new() }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Need<'a> {
    /// This many in a row.
    Generate(Id),
    /// A client brings these, and `most` is the largest that their column holds.
    Admit { ids: &'a [Id], most: Id },
}

/// An explicit id that another proxy may yet generate.
#[derive(Debug, PartialEq, Eq)]
pub struct Reserved(pub Id);

/// What a proxy may do without asking.
#[derive(Debug, Clone, Default)]
pub struct Holding {
    block: Range<Id>,
    known_next: Id,
    /// Other proxies' blocks.
    foreign: Vec<Range<Id>>,
    valid_until: Option<Instant>,
    block_size: Id,
    /// The tables whose rows it is known to be above. `None` stands for the sequence's own start.
    met: Vec<Option<String>>,
    /// Mycat takes no block back.
    is_for_good: bool,
    /// A run of raises: its last time, its length, and its first id.
    raising: Option<(Instant, u32, Id)>,
}

impl Holding {
    /// The first id, or 0 for an admission. `None` if the ledger must be asked.
    #[inline]
    pub fn serve(&mut self, need: Need, table: Option<&str>, now: Instant) -> Option<Id> {
        let is_ready =
            (self.is_for_good || self.is_valid(now)) && (matches!(need, Need::Admit { .. }) || self.has_met(table));
        if is_ready { self.serve_if_known(need) } else { None }
    }

    #[inline]
    pub fn has_met(&self, table: Option<&str>) -> bool {
        self.met.iter().any(|met| met.as_deref() == table)
    }

    pub fn meet(&mut self, table: Option<&str>) {
        if !self.has_met(table) {
            self.met.push(table.map(str::to_owned));
        }
    }

    /// For a sequence without a ledger: notes that no later block will start below `floor`.
    pub fn skip_to(&mut self, floor: Id) {
        (self.known_next, self.is_for_good) = (self.known_next.max(floor), true);
        self.block.start = self.block.start.max(floor).min(self.block.end);
    }

    /// For a sequence without a ledger. Returns whether the block goes on where the last one ended.
    pub fn add_block(&mut self, block: Range<Id>) -> bool {
        let goes_on = self.block.end == block.start;
        self.block = if goes_on { self.block.start } else { block.start }..block.end;
        (self.known_next, self.is_for_good) = (self.known_next.max(block.end), true);
        goes_on
    }

    #[inline]
    pub fn serve_if_known(&mut self, need: Need) -> Option<Id> {
        let is_known = |id: &Id| *id < self.known_next && !self.foreign.iter().any(|block| block.contains(id));
        let can_serve = match need {
            Need::Generate(count) => self.block.end - self.block.start >= count,
            Need::Admit { ids, .. } => ids.iter().all(is_known),
        };
        can_serve.then(|| self.take(need))
    }

    fn is_valid(&self, now: Instant) -> bool {
        self.valid_until.is_some_and(|until| now < until)
    }

    fn take(&mut self, need: Need) -> Id {
        let first = self.block.start;
        match need {
            Need::Generate(count) => self.block.start += count,
            Need::Admit { ids, .. } => {
                self.block.start = ids.iter().filter(|id| self.block.contains(id)).max().map_or(first, |id| id + 1);
                return 0;
            }
        }
        first
    }

    /// Stops serving, and returns what it had.
    pub fn suspend(&mut self) -> Self {
        let before = self.clone();
        (self.valid_until, self.is_for_good) = (None, false);
        before
    }

    /// Room above an explicit `id`, so that a stream of rising ones need not ask each time.
    fn headroom(&mut self, id: Id, most: Id, now: Instant) -> Id {
        let (_, raises, first) = self.raising.filter(|(last, ..)| now - *last < RAISING_PAUSE).unwrap_or((now, 0, id));
        self.raising = Some((now, raises.saturating_add(1), first));
        if raises < EXACT_RAISES { 0 } else { (id - first).min((most - id) / 64).max(0) }
    }
}

/// When the ledger was read.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    /// From before the reading was sent.
    pub asked: Instant,
    pub on_server: u64,
}

impl Ledger {
    /// Serves `need` as [`Holding::serve`] does. Neither the result nor `holding` may be used unless the ledger is
    /// then stored, with no change by another in between. No generated id will be below `floor`.
    pub fn serve(
        &mut self,
        proxy: u64,
        holding: &mut Holding,
        need: Need,
        floor: Option<Id>,
        now: Moment,
    ) -> Result<Id, Reserved> {
        let still_holds =
            self.holders.iter().any(|holder| holder.proxy == proxy && holder.block.end == holding.block.end);
        let is_wanted = |holder: &Holder| !holder.block.is_empty() && holder.proxy != NOBODY;
        let is_kept = |holder: &Holder| now.on_server < holder.expires + if is_wanted(holder) { KEPT } else { 0 };
        self.holders.retain(|holder| holder.proxy != proxy && is_kept(holder));
        if !still_holds || floor.is_some_and(|floor| floor > holding.block.start) {
            holding.block = 0..0;
        }
        self.next = self.next.max(floor.unwrap_or(0));
        self.has_started |= floor.is_some();
        match need {
            Need::Generate(count) => self.extend(holding, count, now.asked),
            Need::Admit { ids, most } => self.admit(holding, ids, most, now)?,
        }
        let first = holding.take(need);
        holding.foreign =
            self.holders.iter().map(|holder| holder.block.clone()).filter(|block| !block.is_empty()).collect();
        (holding.known_next, holding.valid_until) = (self.next, Some(now.asked + LEASE));
        self.holders.push(Holder { proxy, block: holding.block.clone(), expires: now.on_server + STORED_LEASE });
        Ok(first)
    }

    /// Blocks grow only under load, so a quiet table is numbered without gaps.
    fn extend(&mut self, holding: &mut Holding, count: Id, now: Instant) {
        if holding.block.end - holding.block.start < count {
            let was_quick = holding.is_valid(now + LEASE - LEASE / 20);
            holding.block_size =
                if was_quick { (holding.block_size * 2).min(LARGEST_BLOCK) } else { holding.block_size / 2 }.max(1);
            let first = if holding.block.end == self.next { holding.block.start } else { self.next };
            self.next = first + count.max(holding.block_size);
            holding.block = first..self.next;
        }
    }

    fn admit(&mut self, holding: &mut Holding, ids: &[Id], most: Id, now: Moment) -> Result<(), Reserved> {
        let clash = |holder: &Holder| ids.iter().copied().find(|id| holder.block.contains(id));
        if let Some(id) = self.holders.iter().filter(|holder| now.on_server < holder.expires).find_map(clash) {
            return Err(Reserved(id));
        }
        self.holders.retain(|holder| clash(holder).is_none());
        if let Some(&highest) = ids.iter().max().filter(|&&highest| highest >= self.next) {
            self.next = highest + 1 + holding.headroom(highest, most, now.asked);
            (holding.block, holding.block_size) = (0..0, 0);
        }
        Ok(())
    }

    /// Has no later block start below `floor`. Returns for how long other proxies may still use one that does.
    pub fn raise(&mut self, proxy: u64, floor: Id, now: Moment) -> Duration {
        self.next = self.next.max(floor);
        self.holders.retain(|holder| holder.proxy != proxy);
        let mut until = now.on_server;
        for holder in self.holders.iter_mut().filter(|holder| holder.block.start < floor) {
            holder.proxy = NOBODY;
            until = until.max(if holder.block.is_empty() { 0 } else { holder.expires });
        }
        Duration::from_millis((until - now.on_server).min(STORED_LEASE))
    }

    /// After a change to the table: has it start from the table's own counters again. It can go down only if nobody
    /// relies on it.
    pub fn restart(&mut self, proxy: u64, may_go_down: bool, now: Moment) {
        self.holders.retain(|holder| holder.proxy != proxy && now.on_server < holder.expires);
        self.holders.iter_mut().for_each(|holder| holder.proxy = NOBODY);
        if may_go_down && self.holders.is_empty() {
            self.next = 1;
        }
        self.has_started = false;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    struct World {
        ledger: Ledger,
        proxies: [Holding; 3],
        start: Instant,
        elapsed: u64,
        readings: usize,
    }

    impl World {
        fn new() -> Self {
            Self {
                ledger: Ledger::default(),
                proxies: Default::default(),
                start: Instant::now(),
                elapsed: 0,
                readings: 0,
            }
        }

        fn serve(&mut self, proxy: usize, need: Need) -> Result<Id, Reserved> {
            let now = Moment { asked: self.start + Duration::from_millis(self.elapsed), on_server: self.elapsed };
            if let Some(first) = self.proxies[proxy].serve(need, None, now.asked) {
                return Ok(first);
            }
            self.readings += 1;
            let (mut ledger, mut holding) = (self.ledger.clone(), self.proxies[proxy].suspend());
            holding.meet(None);
            let first = ledger.serve(proxy as u64, &mut holding, need, None, now)?;
            (self.ledger, self.proxies[proxy]) = (ledger, holding);
            Ok(first)
        }

        fn admit(&mut self, proxy: usize, id: Id) -> Result<Id, Reserved> {
            self.serve(proxy, Need::Admit { ids: &[id], most: i64::MAX.into() })
        }
    }

    #[test]
    fn no_id_is_generated_that_was_generated_or_admitted_before() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..100 {
            let (mut world, mut used) = (World::new(), BTreeSet::new());
            for _ in 0..500 {
                world.elapsed += [0, 0, 0, 1, 30, 1500][random.usize(..6)];
                let (proxy, count) = (random.usize(..3), random.i128(1..4));
                let nearby = (world.ledger.next + random.i128(-30..3)).max(1);
                match random.u8(..40) {
                    0 => world.proxies[proxy] = Holding::default(),
                    1..10 => used.extend(world.admit(proxy, nearby).map(|_| nearby)),
                    _ => {
                        let first = world.serve(proxy, Need::Generate(count)).unwrap();
                        assert!((first..first + count).all(|id| used.insert(id)), "{first} again");
                    }
                }
            }
        }
    }

    #[test]
    fn a_lone_proxy_leaves_no_gaps_and_seldom_asks() {
        let mut world = World::new();
        assert!((1..=100_000).all(|id| world.serve(0, Need::Generate(1)) == Ok(id)));
        world.elapsed += 60_000;
        assert_eq!(world.serve(0, Need::Generate(70_000)), Ok(100_001));
        assert_eq!((world.admit(0, 500_000), world.serve(0, Need::Generate(1))), (Ok(0), Ok(500_001)));
        assert!(world.readings < 25);
    }

    #[test]
    fn rising_explicit_ids_seldom_ask_and_never_block_another_proxy() {
        let mut world = World::new();
        assert!((1..10_000).all(|id| world.admit(id as usize % 2, id << 22).is_ok()));
        assert!(world.readings < 100);
    }

    #[test]
    fn a_block_is_reserved_only_while_its_lease_lasts() {
        let mut world = World::new();
        let last = (0..100).map(|_| world.serve(0, Need::Generate(1)).unwrap()).last().unwrap();
        assert_eq!(world.admit(1, last + 1), Err(Reserved(last + 1)));
        world.elapsed += STORED_LEASE;
        assert_eq!(world.admit(1, last + 1), Ok(0));
        assert!(world.serve(0, Need::Generate(1)).unwrap() > last + 1);
    }
}
