//! A statement's dealings with its table's sequence.

use std::sync::Arc;

use rhumb_planner::{Access, Catalog, DataPlan, Numbering, Outgoing, ShardStatement, path, quote_name};
use rhumb_rules::Part;
use rhumb_wire::{Done, SqlError};

use super::Executor;
use crate::failure::Failure;
use crate::ids::{Id, Need, Sequence, Source};

/// The ids that a statement has been given.
#[derive(Debug, Clone, Copy)]
pub struct Generated {
    pub first: Id,
    pub last: Id,
    pub step: Id,
}

impl Generated {
    pub fn each(self) -> impl Iterator<Item = Id> {
        (self.first..=self.last).step_by(self.step as usize)
    }
}

/// What the statement at hand has to do with a sequence.
#[derive(Default)]
pub struct StatementIds {
    pub generated: Option<Generated>,
    _in_use: Option<Arc<Sequence>>,
}

impl Executor {
    pub fn keeps_zero(&self) -> bool {
        self.settings.sql_mode(&self.snapshot.profile.sql_mode).contains("NO_AUTO_VALUE_ON_ZERO")
    }

    #[inline]
    async fn ask_sequence(&mut self, catalog: &Catalog, numbering: &Numbering, need: Need<'_>) -> Result<Id, Failure> {
        let source =
            Source { snapshot: &self.snapshot, catalog, name: &numbering.sequence, table: Some(&numbering.table) };
        let sequence = self.ids._in_use.insert(self.sequences.get(source.name));
        self.sequences.serve(sequence, source, need).await
    }

    /// Makes sure that the sequence will never generate one of `ids`.
    #[inline]
    pub async fn admit_ids(&mut self, plan: &DataPlan, mut ids: Vec<Id>) -> Result<(), Failure> {
        let Some((numbering, catalog)) = plan.numbering.as_ref().zip(plan.catalog.as_deref()) else { return Ok(()) };
        // One that is too large fails its statement, or else is stored as the largest.
        let is_clamped = || plan.effects.ignores_errors || plan.file.is_some() || !self.is_strict();
        ids.retain(|&id| id > 0 && (id <= numbering.most || is_clamped()));
        ids.iter_mut().for_each(|id| *id = numbering.most.min(*id));
        if ids.is_empty() {
            return Ok(());
        }
        self.ask_sequence(catalog, numbering, Need::Admit { ids: &ids, most: numbering.most }).await.map(drop)
    }

    /// Drivers work out a batch's ids from the first and `auto_increment_increment`, so the step is kept to.
    #[inline]
    pub async fn generate_ids(
        &mut self,
        catalog: &Catalog,
        numbering: &Numbering,
        count: usize,
    ) -> Result<Generated, Failure> {
        let setting = |name, default: u16| {
            self.settings.system(name).and_then(|value| value.parse().ok()).unwrap_or(default).max(1)
        };
        let [step, offset] = self.snapshot.profile.id_spacing;
        let (step, offset) =
            (Id::from(setting("auto_increment_increment", step)), Id::from(setting("auto_increment_offset", offset)));
        let start = self.ask_sequence(catalog, numbering, Need::Generate(count as Id * step)).await?;
        let first = start + (offset - start).rem_euclid(step);
        let generated = Generated { first, last: first + (count as Id - 1) * step, step };
        if generated.last > numbering.most {
            let Numbering { table, column, .. } = numbering;
            return Err(SqlError::new(
                1467,
                b"HY000",
                format!("Rhumb: {table}.{column} has run out of ids; widen the column"),
            )
            .into());
        }
        Ok(*self.ids.generated.insert(generated))
    }

    /// Has the reply of one shard's INSERT, and LAST_INSERT_ID(), give the first id that was generated.
    #[inline]
    pub(super) fn report_ids(&mut self, plan: &DataPlan, done: &mut Done) {
        let is_inserted = |ids: &Generated| {
            done.affected_rows > 0 && (!plan.effects.is_upsert || ids.first == done.last_insert_id.into())
        };
        if let Some(generated) = self.ids.generated.filter(is_inserted) {
            (done.last_insert_id, self.values.last_insert_id) = (generated.first as u64, generated.first as u64);
        }
    }

    /// The first generated id that some of `shards` now hold, for a write that may have skipped rows.
    pub(super) async fn first_stored_id(
        &mut self,
        catalog: &Catalog,
        numbering: &Numbering,
        ids: Generated,
        shards: Vec<u32>,
    ) -> Result<Option<u64>, Failure> {
        let (snapshot, column, rules) = (self.snapshot.clone(), quote_name(&numbering.column), &catalog.rules);
        let query = |part @ Part { shard, .. }| {
            let (table, Generated { first, last, .. }) = (path(rules, &numbering.table, part), ids);
            let sql = format!(
                "(SELECT {column} + 0 FROM {table} WHERE {column} BETWEEN {first} AND {last} ORDER BY {column} LIMIT 1)"
            );
            ShardStatement { shard, outgoing: Outgoing::text(sql) }
        };
        let parts = shards.into_iter().flat_map(|shard| Part::all_of(shard, rules.tables_a_shard(&numbering.table)));
        let queries: Vec<_> = parts.map(query).collect();
        let mut shares = self.share_out(&snapshot, catalog, queries, Access::Write, None).await?;
        let read = async {
            let mut found = Vec::new();
            for share in &mut shares {
                let arms: Vec<_> = share.statements.iter().map(|statement| &statement.outgoing.sql[..]).collect();
                let rows = share
                    .lease
                    .select([arms.join(&b" UNION ALL "[..]), b" ORDER BY 1 LIMIT 1".into()].concat())
                    .await?;
                found.extend(rows.text(0).and_then(|id| id.parse::<u64>().ok()));
            }
            Ok(found.into_iter().min())
        };
        let outcome = read.await;
        self.hand_back(shares);
        outcome
    }
}
