//! Runs a write on temporary tables, and writes the rows that come of it to their shards.

use rhumb_planner::{Batch, FACTS, Flavor, Rehearsal, Verb, WriteBack};
use rhumb_wire::{Cells, Column, Done, Malformed, Part};

use super::Progress;
use super::warnings::SHOW_WARNINGS;
use crate::backend::{Connection, Purpose};
use crate::exec::ids::Generated;
use crate::exec::read::{Encoding, protocol_for};
use crate::exec::{Execution, Executor, client};
use crate::failure::Failure;

impl Executor {
    pub(super) async fn rehearse<'s>(
        &mut self,
        execution: Execution<'s>,
        rehearsal: &Rehearsal,
        progress: &mut Progress<'s>,
    ) -> Result<(), Failure> {
        let Execution { plan, request, binding, snapshot } = execution;
        self.check_not_hinted(request)?;
        if !rehearsal.gather.inputs.is_empty() && binding.pin.is_none() {
            self.check_breadth(plan.shards(binding.statement, None))?;
        }
        let shard = execution.scratch_shard();
        let mut scratch = match plan.temporary {
            Some(_) => self.lend_temporary().await?,
            None => self.lease_apart(snapshot.group_of(binding.catalog, shard), None, Purpose::Rehearsal).await?,
        };
        scratch.set_limits(self.deadline, Some(&self.stop));
        let outcome = async {
            self.run_on_copies(execution, rehearsal, shard, &mut scratch, progress).await?;
            for write_back in &rehearsal.write_backs {
                self.write_back(execution, write_back, &mut scratch, progress).await?;
            }
            Ok(())
        };
        let outcome = outcome.await;
        self.release_scratch(plan, scratch, rehearsal.tables(), &outcome).await;
        outcome
    }

    async fn run_on_copies(
        &mut self,
        execution: Execution<'_>,
        rehearsal: &Rehearsal,
        shard: u32,
        scratch: &mut Connection,
        progress: &mut Progress<'_>,
    ) -> Result<(), Failure> {
        let (Execution { plan, request, binding, .. }, gather) = (execution, &rehearsal.gather);
        let session = self.settings.clone();
        if rehearsal.is_narrowed && session.system("sql_safe_updates").is_some() {
            self.settings = session.with_system([("sql_safe_updates", "0")]);
        }
        let loaded = async {
            scratch.configure(&self.scratch_settings(), true).await?;
            // A server says what is wrong with the statement itself, which the copies could hide.
            if plan.file.is_none() {
                let mut original = Default::default();
                plan.relay.render(binding.statement, &binding.target(shard), &mut original);
                scratch.describe(&original.sql).await?;
            }
            self.load_inputs(execution, gather, None, shard, scratch).await
        };
        let loaded = loaded.await;
        self.settings = session;
        loaded?;
        // MariaDB's DELETE only warns.
        let is_lenient = plan.effects.ignores_errors
            || plan.verb == Some(Verb::Delete) && execution.snapshot.profile.dialect.flavor == Flavor::MariaDb;
        progress.warnings.add_from_inputs(std::mem::take(&mut self.warnings), self.is_strict() && !is_lenient)?;
        if let Some(creation) = rehearsal.creation(&binding, shard) {
            scratch.run(creation.sql).await?;
        }
        let last = gather.last(&binding);
        self.lend_values(scratch, plan);
        match plan.file {
            Some(_) => self.relay_file(execution, &last.sql, scratch).await?,
            None => scratch.send(&[&last], protocol_for([&last], false), request.statement.parameters).await?,
        }
        let rename = |message: &mut Vec<u8>| {
            for input in gather.inputs.iter().rev() {
                *message = client::replace(message, &input.table, input.name.as_deref().unwrap_or_default(), |after| {
                    !after.first().is_some_and(u8::is_ascii_digit)
                });
            }
        };
        plan.assignments.iter().for_each(|assignments| scratch.doubt(&assignments.variables));
        let mut outcome = scratch.outcome().await;
        match &mut outcome {
            Ok(Done { warnings: 0, .. }) | Err(Failure::Server(_) | Failure::Client) => {}
            Ok(done) => progress.warnings.add(done.warnings, scratch.select(SHOW_WARNINGS).await?, |message| {
                rename(message);
                None
            }),
            Err(Failure::Sql(error)) => rename(&mut error.message),
        }
        if let Some(assignments) = &plan.assignments {
            self.read_assigned(scratch, assignments).await?;
        }
        outcome?;
        progress.warnings.has_stored = plan.verb != Some(Verb::Upsert);
        let settings = scratch.settings().with_system([("character_set_results", "'utf8mb4'")]);
        scratch.configure(&settings, true).await
    }

    async fn write_back<'s>(
        &mut self,
        execution: Execution<'s>,
        plan: &WriteBack,
        scratch: &mut Connection,
        progress: &mut Progress<'s>,
    ) -> Result<(), Failure> {
        let (query, mut new_ids) = (
            plan.query(&execution.binding),
            self.number_rows(execution, plan, scratch).await?.into_iter().flat_map(Generated::each),
        );
        let literals = self.literals(protocol_for([&query], plan.has_float), &plan.instants);
        scratch.send(&[&query], literals.protocol, execution.request.statement.parameters).await?;
        let (mut batch, mut encodings, mut types) = (plan.batch(&execution.binding), Vec::new(), Vec::new());
        let mut values: Vec<Vec<u8>> = Vec::new();
        loop {
            scratch.await_packet().await?;
            match scratch.take_part()? {
                Part::Column { definition, .. } => {
                    encodings.push(Encoding::of(&Column::read(definition)?));
                    types.extend(encodings.last().map(|encoding| encoding.type_code));
                    values.resize(types.len().saturating_sub(FACTS), Vec::new());
                }
                Part::Row(row) => {
                    let cells = Cells::new(literals.protocol, &types, row)?.collect::<Result<Vec<_>, _>>()?;
                    for (column, value) in (FACTS..).zip(&mut values) {
                        value.clear();
                        literals.put(column, cells[column], encodings[column], value);
                    }
                    batch.add(
                        *cells.first_chunk().ok_or(Malformed("a row is too short"))?,
                        &mut values,
                        &mut new_ids,
                    )?;
                    if batch.is_full() {
                        self.apply_batch(execution, &mut batch, progress).await?;
                    }
                }
                Part::Ok(_) | Part::End(_) => break,
                Part::Error(error) => return Err(error.into()),
                Part::Header(_) | Part::Separator => {}
            }
        }
        progress.generates_id |= batch.generates_id;
        self.apply_batch(execution, &mut batch, progress).await
    }

    /// Ids for the rows that lack one, all at once and above those that the other rows bring.
    async fn number_rows(
        &mut self,
        execution: Execution<'_>,
        plan: &WriteBack,
        scratch: &mut Connection,
    ) -> Result<Option<Generated>, Failure> {
        let Some((census, numbering)) = plan.census.as_ref().zip(execution.plan.numbering.as_ref()) else {
            return Ok(None);
        };
        let census = scratch.select(census).await?;
        let Some(missing @ 1..) = census.text(0).and_then(|count| count.parse().ok()) else { return Ok(None) };
        self.admit_ids(execution.plan, census.text(1).and_then(|highest| highest.parse().ok()).into_iter().collect())
            .await?;
        self.generate_ids(execution.binding.catalog, numbering, missing).await.map(Some)
    }

    async fn apply_batch<'s>(
        &mut self,
        execution: Execution<'s>,
        batch: &mut Batch<'_>,
        progress: &mut Progress<'s>,
    ) -> Result<(), Failure> {
        self.admit_ids(execution.plan, std::mem::take(&mut batch.explicit_ids)).await?;
        self.apply(execution, batch.take(), progress).await.map(drop)
    }
}
