//! Statements about tables for which shard 0's answer is not the whole one.

use memchr::memmem;
use rhumb_planner::{Access, Catalog, DataPlan, Fetch, Inspection, Outgoing, SequenceName, Target, logical_definition};
use rhumb_wire::{Cells, Column, Done, Part, put_row};

use super::{Executor, Request};
use crate::backend::Connection;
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
            Inspection::Definition { numbered: Some(table), .. } => {
                let name = &SequenceName::of_table(catalog, table);
                // A group that is down leaves the definition without a counter, and not the client without it.
                let floor = Source { snapshot: &snapshot, catalog, name, table: Some(table) }.floor().await;
                next_id = Some(floor.unwrap_or(1));
            }
            Inspection::Definition { .. } => {}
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
            &Inspection::Definition { is_of_database, .. } => {
                let edit = |cell: &[u8]| match next_id {
                    _ if is_of_database && cell == catalog.rules.schema(0).as_bytes() => {
                        catalog.name.clone().into_bytes()
                    }
                    Some(id) => with_counter(logical_definition(catalog, cell), id),
                    None => logical_definition(catalog, cell),
                };
                self.relay_edited(&mut lease, catalog, request, edit).await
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

    /// Sends what has been rendered, and passes its result on with `edit` applied to each text.
    async fn relay_edited(
        &mut self,
        connection: &mut Connection,
        catalog: &Catalog,
        request: &Request<'_>,
        edit: impl Fn(&[u8]) -> Vec<u8>,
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
                    let edited = |(cell, &code): (Option<&[u8]>, &u8)| {
                        let is_text = code >= rhumb_wire::column_type::TINY_BLOB;
                        cell.map(|cell| if is_text { edit(cell) } else { cell.to_vec() })
                    };
                    let cells = Cells::new(request.protocol, &types, row)?.collect::<Result<Vec<_>, _>>()?;
                    let cells: Vec<_> = cells.into_iter().zip(&types).map(edited).collect();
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
