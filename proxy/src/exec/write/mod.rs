//! A write that is more than one shard's statement. It happens on all of its shards or on none.

mod apply;
mod load;
mod rehearse;
mod returning;
mod warnings;

use std::sync::Arc;

use rhumb_planner::{Limited, Route, Spread, Tally};
use rhumb_wire::Done;

use self::returning::Returned;
use self::warnings::Warnings;
use super::{Execution, Executor};
use crate::cluster::Group;
use crate::failure::Failure;
use crate::transaction::Characteristics;

const STATEMENT_START: &str = "SAVEPOINT `_rhumb_statement`";
const UNDO_STATEMENT: &str = "ROLLBACK TO SAVEPOINT `_rhumb_statement`";
const NULL_NOT_ALLOWED: u16 = 1048;

/// What a write has done so far.
#[derive(Default)]
struct Progress<'s> {
    /// It has a transaction of its own, and so needs no savepoint.
    is_alone: bool,
    /// Each with the shards that it has changed.
    groups: Vec<(&'s Arc<Group>, Vec<u32>)>,
    tally: Tally,
    warnings: Warnings,
    generates_id: bool,
    returned: Returned,
}

impl Executor {
    pub(super) async fn write(&mut self, execution: Execution<'_>, route: Route) -> Result<(), Failure> {
        let plan = execution.plan;
        plan.file.iter().for_each(|file| self.define_variables(file));
        // These limit a client's SELECT, and not what a write reads.
        for (name, none) in [("sql_select_limit", "DEFAULT"), ("max_execution_time", "0")] {
            if self.settings.system(name).is_some() {
                self.settings = self.settings.with_system([(name, none)]);
            }
        }
        let may_differ = plan.writes_copies && plan.effects.searches && self.isolation().ends_with("COMMITTED");
        // With ids of the client's own, a reply would not tell an inserted row's from an updated one's.
        let are_all_generated = || self.ids.generated.is_some_and(|ids| ids.each().count() == plan.listed_rows());
        let reads_back = plan.assignments.is_some() && !(plan.effects.reports_updated_id && are_all_generated());
        let is_rehearsed = route == Route::Rehearsed || may_differ || reads_back;
        let outcome = match self.write_atomically(execution, is_rehearsed).await {
            // Outside strict mode, only an INSERT of one row fails on NULL, and a shard's share may be one row.
            Err(Failure::Sql(error))
                if error.code == NULL_NOT_ALLOWED && matches!(plan.spread, Spread::Rows) && !self.is_strict() =>
            {
                self.write_atomically(execution, true).await
            }
            outcome => outcome,
        };
        match outcome? {
            (done, returned) if plan.returning.is_some() => self.send_returned(execution, returned, done).await?,
            (done, _) => self.ok(done),
        }
        Ok(())
    }

    pub(super) fn is_strict(&self) -> bool {
        self.settings.sql_mode(&self.snapshot.profile.sql_mode).contains("STRICT")
    }

    async fn write_atomically(
        &mut self,
        execution: Execution<'_>,
        is_rehearsed: bool,
    ) -> Result<(Done, Returned), Failure> {
        let warnings = Warnings::new(execution.request.protocol);
        let mut progress = Progress { is_alone: !self.transaction.is_open(), warnings, ..Progress::default() };
        if progress.is_alone {
            self.transaction.begin(Characteristics::default());
        }
        let outcome = async {
            self.carry_out(execution, is_rehearsed, &mut progress).await?;
            if let Some(probe) = &execution.plan.returning {
                self.describe_returned(execution, probe, &mut progress.returned).await?;
            }
            self.first_generated_id(execution, &progress).await
        };
        let outcome = outcome.await;
        let first_id = match self.transaction.check_not_victim().map_err(Failure::from).and(outcome) {
            Ok(first_id) => first_id,
            Err(failure) => {
                self.undo(&progress).await;
                return Err(failure);
            }
        };
        let Progress { is_alone, groups, tally, warnings, generates_id, returned } = progress;
        for (group, shards) in groups {
            self.transaction.note_write(group, &shards, self.view.keys()).await;
        }
        if is_alone {
            self.transaction.commit().await?;
        }
        let mut done =
            tally.done(execution.plan.verb.filter(|_| execution.plan.has_summary), warnings.count, generates_id);
        done.last_insert_id = first_id.unwrap_or(done.last_insert_id);
        if first_id.is_some() || (generates_id || execution.plan.effects.reports_updated_id) && done.last_insert_id != 0
        {
            self.values.last_insert_id = done.last_insert_id;
        }
        if done.last_insert_id == 0 && execution.plan.assignments.as_ref().is_some_and(|assigned| assigned.sets_id) {
            done.last_insert_id = self.values.last_insert_id;
        }
        if execution.plan.file.is_some() {
            done.last_insert_id = 0;
        }
        self.warnings = warnings.into_rows(self.most_warnings());
        for message in self.warnings.iter_mut().filter_map(|row| row.last_mut()?.as_mut()) {
            super::name_logically(message, Some(execution.binding.catalog), self.values.database.as_deref());
        }
        Ok((done, returned))
    }

    /// Of the rows that got their id from a sequence, and were inserted.
    async fn first_generated_id(
        &mut self,
        execution: Execution<'_>,
        progress: &Progress<'_>,
    ) -> Result<Option<u64>, Failure> {
        let Execution { plan, binding, .. } = execution;
        let Some((ids, numbering)) = self.ids.generated.zip(plan.numbering.as_ref()) else { return Ok(None) };
        if !plan.may_skip_rows()
            || !plan.effects.is_upsert && plan.returning.is_none() && progress.tally.has_skipped_none()
        {
            return Ok(Some(ids.first as u64));
        }
        let shards = progress.counted_shards(plan.writes_copies).collect();
        self.first_stored_id(binding.catalog, numbering, ids, shards).await
    }

    fn most_warnings(&self) -> usize {
        self.settings
            .system("max_error_count")
            .and_then(|most| most.parse().ok())
            .unwrap_or(self.snapshot.profile.most_warnings)
    }

    async fn carry_out<'s>(
        &mut self,
        execution: Execution<'s>,
        is_rehearsed: bool,
        progress: &mut Progress<'s>,
    ) -> Result<(), Failure> {
        let Execution { plan, binding, .. } = execution;
        match &plan.spread {
            _ if is_rehearsed => self.rehearse(execution, plan.rehearsal()?, progress).await,
            Spread::Load(load) => self.load_lines(execution, load, progress).await,
            Spread::Limited(limited) => {
                let (changes, mut rows_left) = (plan.changes(&binding)?, limited.count(binding.statement)?);
                self.check_breadth(changes.iter().map(|change| change.statement.shard))?;
                for mut change in changes {
                    Limited::narrow(&mut change, rows_left);
                    rows_left = rows_left.saturating_sub(self.apply(execution, vec![change], progress).await?);
                    if rows_left == 0 {
                        break;
                    }
                }
                Ok(())
            }
            _ => self.apply(execution, plan.changes(&binding)?, progress).await.map(drop),
        }
    }

    async fn undo(&mut self, progress: &Progress<'_>) {
        if progress.is_alone {
            return self.transaction.roll_back().await;
        }
        for (group, _) in &progress.groups {
            let Some(mut lease) = self.transaction.lend(group) else { continue };
            if lease.is_idle() && lease.run(UNDO_STATEMENT).await.is_err() {
                lease.discard();
            }
            self.transaction.take_back(group, lease);
        }
    }
}
