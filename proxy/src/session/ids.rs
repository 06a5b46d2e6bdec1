//! Writes a sequence's ids into a statement, which then runs like one that brought its own.

use std::sync::Arc;

use rhumb_planner::{
    Action, Bound, Catalog, DataPlan, Definition, Draws, Filled, Gap, Hints, Lexed, Numbering, SequenceName, refusal,
};
use rhumb_wire::{Parameter, Protocol, column_type};

use super::{Selection, Session};
use crate::exec::{Executor, Request};
use crate::failure::Failure;
use crate::ids::{Id, Need, Source};

impl Session {
    pub(super) async fn number(
        &mut self,
        plan: &DataPlan,
        numbering: &Numbering,
        request: &Request<'_>,
    ) -> Result<(), Failure> {
        let outcome = async {
            let given = numbering.given(&request.statement, self.executor.keeps_zero());
            self.executor.admit_ids(plan, given.explicit).await?;
            let Some(catalog) = plan.catalog.as_ref().filter(|_| given.missing > 0) else {
                return self.executor.run(plan, request).await;
            };
            let generated = self.executor.generate_ids(catalog, numbering, given.missing).await?;
            self.run_filled(catalog, &given.gaps, generated.each(), request, false).await
        };
        let outcome = outcome.await;
        self.executor.ids = Default::default();
        outcome
    }

    pub(super) async fn draw(&mut self, draws: &Draws, request: &Request<'_>) -> Result<(), Failure> {
        let (mut ids, sequences) = (vec![0; draws.gaps.len()], &self.executor.sequences);
        // One request a sequence, so that each gives consecutive values.
        while let Some(name) = ids.iter().position(|&id| id == 0).map(|gap| &draws.sequences[gap]) {
            let gaps: Vec<usize> = (0..ids.len()).filter(|&gap| draws.sequences[gap].key == name.key).collect();
            let source = Source { snapshot: &self.executor.snapshot, catalog: &draws.catalog, name, table: None };
            let first = sequences.serve(&sequences.get(name), source, Need::Generate(gaps.len() as Id)).await?;
            gaps.into_iter().zip(first..).for_each(|(gap, id)| ids[gap] = id);
        }
        self.run_filled(&draws.catalog, &draws.gaps.iter().collect::<Vec<_>>(), ids.into_iter(), request, true).await
    }

    pub(super) fn check_zeros_are_kept(&self, definition: &Definition) -> Result<(), Failure> {
        if !definition.numbers_zeros || self.executor.keeps_zero() {
            return Ok(());
        }
        let mend = "first run SET sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO'), which keeps them";
        Err(refusal::because("each shard would by itself number the rows whose id is 0", mend).into())
    }

    /// Before a table takes another's name: no proxy may go on giving that name ids which the table holds.
    pub(super) async fn raise_renamed_sequences(&self, definition: &Definition) -> Result<(), Failure> {
        let (Executor { sequences, snapshot, .. }, catalog) = (&self.executor, &*definition.catalog);
        for [from, to] in definition.renames.iter().filter(|[_, to]| definition.tables.contains(to)) {
            let columns = catalog.table(from).map_or(&[][..], |table| &table.columns);
            if columns.iter().any(|column| column.filled == Filled::AutoIncrement) {
                let name = &SequenceName::of_table(catalog, to);
                sequences.rise_above(Source { snapshot, catalog, name, table: Some(from) }).await?;
            }
        }
        Ok(())
    }

    /// A failure leaves a sequence as it was, which is still safe. It goes down only when asked to, as the tables do not
    /// know of the ids that are on their way.
    pub(super) async fn restart_sequences(&self, definition: &Definition, has_succeeded: bool) {
        let (Executor { sequences, snapshot, .. }, catalog) = (&self.executor, &*definition.catalog);
        for table in &definition.tables {
            let source =
                Source { snapshot, catalog, name: &SequenceName::of_table(catalog, table), table: Some(table) };
            let _ = sequences.restart(source, has_succeeded && definition.lowers_ids).await;
        }
    }

    /// `may_lack_ids` says that it may still need those of an AUTO_INCREMENT column.
    async fn run_filled(
        &mut self,
        catalog: &Arc<Catalog>,
        gaps: &[&Gap],
        ids: impl Iterator<Item = Id>,
        request: &Request<'_>,
        may_lack_ids: bool,
    ) -> Result<(), Failure> {
        let (sql, bound) = request.statement.filled(gaps, ids, request.protocol == Protocol::Binary);
        let bytes: Vec<[u8; 8]> = bound
            .iter()
            .map(|bound| if let Bound::Id(id) = bound { (*id as u64).to_le_bytes() } else { [0; 8] })
            .collect();
        let parameters = bound.iter().zip(&bytes).map(|(bound, bytes)| match *bound {
            Bound::Client(number) => request.statement.parameters[number],
            Bound::Id(id) => {
                Parameter { type_code: column_type::LONGLONG, unsigned: id > i64::MAX.into(), bytes: Some(bytes) }
            }
        });
        let parameters: Vec<Parameter> = parameters.collect();
        let mut lexed = Lexed::default();
        let plan = self.plan_in(Selection::of(Some(catalog.clone()), &self.account), &sql, &mut lexed).await?;
        let mut statement = lexed.statement(&sql, &parameters);
        statement.keeps_unicode = request.statement.keeps_unicode;
        match plan.action.bare() {
            Action::Data(plan) if !may_lack_ids => self.executor.run(plan, &Request { statement, ..*request }).await,
            action => {
                let pin = Hints { shard: request.shard, ..Hints::default() };
                Box::pin(self.act(
                    action,
                    statement,
                    Hints { role: request.role, ..lexed.hints() },
                    pin,
                    request.protocol,
                ))
                .await
            }
        }
    }
}
