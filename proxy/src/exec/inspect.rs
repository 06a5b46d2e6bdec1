//! Statements about tables for which shard 0's answer is not the whole one.

use memchr::memmem;
use rhumb_planner::{
    Access, Catalog, DataPlan, Fetch, Inspection, Outgoing, SequenceName, Target, logical_definition, logical_key,
    name_tables_logically,
};
use rhumb_wire::{Cells, Column, Done, Malformed, Part, put_row};

use super::{Executor, Request};
use crate::backend::Connection;
use crate::control::SCRATCH_SCHEMA;
use crate::failure::Failure;
use crate::ids::Source;

impl Executor {
    pub(super) async fn inspect(
        &mut self,
        plan: &DataPlan,
        inspection: &Inspection,
        catalog: &Catalog,
        request: &Request<'_>,
    ) -> Result<(), Failure> {
        let (snapshot, mut fillings, mut next_id) = (self.snapshot.clone(), Vec::new(), None);
        match inspection {
            Inspection::Fetching(fetches) => fillings = self.fetch_fillings(fetches, request).await?,
            Inspection::Definition { numbered: Some(table) } => {
                let name = &SequenceName::of_table(catalog, table);
                // A group that is down leaves the definition without a counter, and not the client without it.
                let floor = Source { snapshot: &snapshot, catalog, name, table: Some(table) }.floor().await;
                next_id = Some(floor.unwrap_or(1));
            }
            _ => {}
        }
        let fillings: Vec<_> = fillings.iter().collect();
        self.outgoing.clear();
        let target = Target::new(Some(catalog), 0, &self.values).filled(&fillings);
        plan.relay.render(&request.statement, &target, &mut self.outgoing);

        let group = snapshot.group_of(catalog, 0);
        let replica = self.replica(group, &[0], plan.access, request.role).await;
        let mut lease = self.lease(group, replica, plan.access).await?;
        let outcome = match inspection {
            Inspection::Fetching(_) => self.exchange(&mut lease, plan, request, |_| {}).await,
            _ => {
                let edit = |column: usize, cell: &[u8]| match (inspection, column, next_id) {
                    (Inspection::Database, 0, _) => catalog.name.clone().into_bytes(),
                    (_, 0, _) => name_tables_logically(cell, &catalog.rules),
                    (Inspection::Keys, 2, _) => logical_key(cell, &catalog.rules),
                    (Inspection::Keys, ..) => cell.to_vec(),
                    (.., Some(id)) => with_counter(logical_definition(catalog, cell), id),
                    (.., None) => logical_definition(catalog, cell),
                };
                // Only in its own schema is a view printed without one, and so can be restored under another name.
                let is_current = self.values.database.as_ref() == Some(&catalog.name);
                let schema = if is_current { catalog.rules.schema(0) } else { SCRATCH_SCHEMA };
                // A prepared statement keeps its default schema, so each must have a text of its own.
                self.outgoing.push(if is_current { "\n/* within */" } else { "" });
                lease
                    .within(schema, async |connection| self.relay_edited(connection, catalog, request, edit).await)
                    .await
            }
        };
        self.give_back(group, lease);
        if plan.access == Access::Write {
            self.transaction.note_write(group, &[0], None).await;
        }
        outcome
    }

    async fn fetch_fillings(&mut self, fetches: &[Fetch], request: &Request<'_>) -> Result<Vec<Outgoing>, Failure> {
        let snapshot = self.snapshot.clone();
        let mut fillings = vec![Outgoing::default(); fetches.iter().map(|fetch| fetch.filling + 1).max().unwrap_or(0)];
        for group in &snapshot.groups {
            for fetch in fetches.iter().filter(|fetch| fetch.group == group.name) {
                let (target, mut query) = (Target::new(None, 0, &self.values), Outgoing::default());
                fetch.query.render(&request.statement, &target, &mut query);
                let mut lease = self.lease_aside(group).await?;
                let found = lease.select(&query.sql).await;
                self.give_back(group, lease);
                fillings[fetch.filling].sql.extend(found?.rows.into_iter().flatten().flatten().flatten());
            }
        }
        Ok(fillings)
    }

    /// Sends what has been rendered, and passes its result on with `edit` applied to each cell.
    async fn relay_edited(
        &mut self,
        connection: &mut Connection,
        catalog: &Catalog,
        request: &Request<'_>,
        edit: impl Fn(usize, &[u8]) -> Vec<u8>,
    ) -> Result<(), Failure> {
        connection.send(&[&self.outgoing], request.protocol, request.statement.parameters).await?;
        self.warnings.clear();
        let (mut types, mut rows) = (Vec::new(), 0);
        loop {
            connection.await_packet().await?;
            match connection.take_part()? {
                Part::Header(columns) => self.client.header(columns),
                Part::Column { definition, is_last } => {
                    types.push(Column::read(definition)?.type_code);
                    self.client.column(definition, Some(catalog))?;
                    if is_last {
                        self.client.end_columns();
                    }
                }
                Part::Row(row) => {
                    let edited = |(column, cell): (usize, Result<Option<&[u8]>, Malformed>)| {
                        Ok(cell?.map(|cell| edit(column, cell)))
                    };
                    let cells = Cells::new(request.protocol, &types, row)?.enumerate().map(edited);
                    let cells = cells.collect::<Result<Vec<_>, Malformed>>()?;
                    let cells = cells.iter().map(Option::as_deref);
                    self.client.socket.outbox.packet(|out| put_row(request.protocol, &types, cells, out));
                    rows += 1;
                }
                Part::Separator => {}
                Part::Ok(done) | Part::End(done) => {
                    self.end(Done { warnings: 0, ..done }, rows);
                    return Ok(());
                }
                Part::Error(error) => return Err(error.into()),
            }
        }
    }
}

/// A table's definition with `next_id` as its counter, which follows the engine's name and is left out while it is 1.
pub(super) fn with_counter(mut definition: Vec<u8>, next_id: crate::ids::Id) -> Vec<u8> {
    let word_end = |text: &[u8], from: usize| {
        text[from..].iter().position(u8::is_ascii_whitespace).map_or(text.len(), |length| from + length)
    };
    if let Some(line) = memmem::find(&definition, b"\n) ENGINE=") {
        let start = word_end(&definition, line + b"\n) ".len());
        let has_one = definition[start..].starts_with(b" AUTO_INCREMENT=");
        let end = if has_one { word_end(&definition, start + 1) } else { start };
        let counter = if next_id > 1 { format!(" AUTO_INCREMENT={next_id}") } else { String::new() };
        definition.splice(start..end, counter.into_bytes());
    }
    definition
}
