//! Sequences: ids that are unique across shards and proxies. Each proxy takes them in blocks.

mod ledger;
mod store;

use std::sync::Arc;
use std::time::{Duration, Instant};

use dashmap::DashMap;
pub use ledger::{Id, Need};
use parking_lot::Mutex;
use rhumb_planner::{Catalog, SequenceName, refusal};
use rhumb_rules::{Part, Sequence as Defined};

use self::ledger::{Holding, Ledger, Moment, Reserved};
use self::store::{MycatSequence, Row};
use crate::backend::{Connection, Lease, Purpose};
use crate::cluster::{Group, Snapshot};
use crate::failure::Failure;

/// Each failed attempt means that another proxy has succeeded.
const MOST_ATTEMPTS: usize = 200;
const COPIES_AT_ONCE: usize = 256;

pub struct Sequences {
    /// This proxy's name in the ledgers.
    proxy: u64,
    known: DashMap<String, Arc<Sequence>, foldhash::fast::RandomState>,
}

/// A statement keeps it for as long as it runs with ids that it has taken or brought.
#[derive(Default)]
pub struct Sequence {
    holding: Mutex<Holding>,
    /// Held while a server is asked.
    asking: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub snapshot: &'a Snapshot,
    pub catalog: &'a Catalog,
    pub name: &'a SequenceName,
    /// The table that the ids are for.
    pub table: Option<&'a str>,
}

impl Sequences {
    pub fn new() -> Result<Self, getrandom::Error> {
        Ok(Self { proxy: getrandom::u64()?, known: DashMap::default() })
    }

    #[inline]
    pub fn get(&self, name: &SequenceName) -> Arc<Sequence> {
        let known = self.known.get(&name.key).map(|known| known.clone());
        known.unwrap_or_else(|| self.known.entry(name.key.clone()).or_default().clone())
    }

    /// Returns the first id, if `need` is for some.
    #[inline]
    pub async fn serve(&self, sequence: &Sequence, source: Source<'_>, need: Need<'_>) -> Result<Id, Failure> {
        let served = sequence.holding.lock().serve(need, source.table, Instant::now());
        match served {
            Some(first) => Ok(first),
            None => Box::pin(self.ask(sequence, source, need)).await,
        }
    }

    async fn ask(&self, sequence: &Sequence, source: Source<'_>, need: Need<'_>) -> Result<Id, Failure> {
        let _turn = sequence.asking.lock().await;
        let before = {
            let mut holding = sequence.holding.lock();
            match holding.serve(need, source.table, Instant::now()) {
                Some(first) => return Ok(first),
                None => holding.suspend(),
            }
        };
        let began = Instant::now();
        for _ in 0..MOST_ATTEMPTS {
            let mut holding = before.clone();
            let outcome = match &source.name.defined {
                Some(Defined::Mycat { group, schema }) => {
                    ask_mycat(group, MycatSequence { schema, name: &source.name.name }, &mut holding, source, need)
                        .await
                }
                _ => self.ask_ledger(&mut holding, source, need).await,
            };
            match outcome {
                Ok(Some(first)) => {
                    *sequence.holding.lock() = holding;
                    return Ok(first);
                }
                Ok(None) => {}
                Err(failure) if failure.is_read_only() && source.snapshot.await_switch(began).await => {}
                Err(failure) => return Err(failure),
            }
        }
        Err(source.contended())
    }

    /// `None` if another proxy came first.
    async fn ask_ledger(
        &self,
        holding: &mut Holding,
        source: Source<'_>,
        need: Need<'_>,
    ) -> Result<Option<Id>, Failure> {
        let mut floor = None;
        loop {
            let mut connection = connect(source.snapshot.group_of(source.catalog, 0)).await?;
            let (row, mut ledger, now) = Row::read(&mut connection, &source.catalog.name, &source.name.name).await?;
            // Once a start, too, in case rows were loaded past Rhumb.
            if matches!(need, Need::Generate(_))
                && floor.is_none()
                && !(ledger.has_started && holding.has_met(source.table))
            {
                drop(connection);
                floor = Some(
                    source.floor().await.or_else(|failure| if ledger.has_started { Ok(0) } else { Err(failure) })?,
                );
                holding.meet(source.table);
                continue;
            }
            let first = ledger.serve(self.proxy, holding, need, floor, now).map_err(|Reserved(id)| {
                refusal::because(
                    format!("the id {id} is in a block that another proxy is handing out"),
                    "leave the id out, or try again in a few seconds",
                )
            })?;
            return Ok(row.write(&mut connection, &ledger).await?.then_some(first));
        }
    }

    /// Returns once no proxy generates an id from the source's sequence that its table may hold.
    pub async fn rise_above(&self, source: Source<'_>) -> Result<(), Failure> {
        let floor = source.floor().await?;
        if let Some(Defined::Mycat { .. }) = source.name.defined {
            let highest = [floor - 1];
            let need = Need::Admit { ids: &highest, most: floor };
            return self.serve(&self.get(source.name), source, need).await.map(drop);
        }
        let mut patience = Duration::ZERO;
        self.edit(source, |ledger, _, now| patience = ledger.raise(self.proxy, floor, now)).await?;
        tokio::time::sleep(patience).await;
        Ok(())
    }

    /// After a change of schema, ids go on from the table's own counters, so from 1 after a TRUNCATE.
    pub async fn restart(&self, source: Source<'_>, may_go_down: bool) -> Result<(), Failure> {
        let may_go_down = may_go_down && source.name.defined.is_none();
        self.edit(source, |ledger, is_unused, now| ledger.restart(self.proxy, may_go_down && is_unused, now)).await
    }

    /// Gives up this proxy's block, and changes the ledger if there is one. `change` is told whether no statement of
    /// this proxy is using the sequence.
    async fn edit(&self, source: Source<'_>, mut change: impl FnMut(&mut Ledger, bool, Moment)) -> Result<(), Failure> {
        let sequence = self.get(source.name);
        let _turn = sequence.asking.lock().await;
        *sequence.holding.lock() = Holding::default();
        let is_unused = Arc::strong_count(&sequence) == 2;
        let mut connection = connect(source.snapshot.group_of(source.catalog, 0)).await?;
        for _ in 0..MOST_ATTEMPTS {
            let (row, before, now) = Row::read(&mut connection, &source.catalog.name, &source.name.name).await?;
            let mut ledger = before.clone();
            change(&mut ledger, is_unused, now);
            if !row.exists() || ledger == before || row.write(&mut connection, &ledger).await? {
                return Ok(());
            }
        }
        Err(source.contended())
    }
}

impl Source<'_> {
    fn contended(&self) -> Failure {
        Failure::server(format_args!("others keep taking the ids of sequence {}; try again", self.name.name))
    }

    /// The least id that may be generated.
    pub async fn floor(&self) -> Result<Id, Failure> {
        let mut floor = if let Some(Defined::Own { start }) = self.name.defined { start.into() } else { 1 };
        let Some(table) = self.table else { return Ok(floor) };
        let (rules, placement) = (&self.catalog.rules, self.snapshot.placement(self.catalog));
        for (number, group) in self.snapshot.groups.iter().enumerate() {
            let shards = (0..rules.shards()).filter(|&shard| placement[shard as usize] == number);
            let copies: Vec<_> = shards
                .filter(|&shard| rules.table(table).map_or(shard == 0, |rule| rule.uses(shard)))
                .flat_map(|shard| Part::all_of(shard, rules.tables_a_shard(table)))
                .map(|part| [rules.schema(part.shard), rules.physical(table, part)])
                .collect();
            for copies in copies.chunks(COPIES_AT_ONCE) {
                floor = floor.max(store::counter(&mut *connect(group).await?, copies).await?);
            }
        }
        Ok(floor)
    }
}

/// Mycat does not record who holds which block, so an explicit id only raises the sequence.
async fn ask_mycat(
    group: &str,
    shared: MycatSequence<'_>,
    holding: &mut Holding,
    source: Source<'_>,
    need: Need<'_>,
) -> Result<Option<Id>, Failure> {
    let floor = match need {
        Need::Admit { ids, .. } => ids.iter().max().map(|highest| highest + 1),
        Need::Generate(_) if holding.has_met(source.table) => None,
        Need::Generate(_) => Some(source.floor().await?),
    };
    let group = source.snapshot.groups.iter().find(|known| known.name == group);
    let mut lease = connect(group.ok_or_else(|| Failure::server("a sequence's group is not in the rules"))?).await?;
    let connection: &mut Connection = &mut lease;
    if let Some(floor) = floor {
        shared.raise(connection, floor - 1).await?;
        holding.skip_to(floor);
    }
    if matches!(need, Need::Generate(_)) {
        holding.meet(source.table);
    }
    let mut breaks = 0;
    loop {
        if let Some(first) = holding.serve_if_known(need) {
            return Ok(Some(first));
        }
        breaks += usize::from(!holding.add_block(shared.next_block(connection).await?));
        if breaks > MOST_ATTEMPTS {
            return Err(refusal::because(
                format!("Mycat's blocks of {} are too small for this many rows", shared.name),
                "raise its increment",
            )
            .into());
        }
    }
}

async fn connect(group: &Group) -> Result<Lease, Failure> {
    group.lease(None, Purpose::Own, true).await
}
