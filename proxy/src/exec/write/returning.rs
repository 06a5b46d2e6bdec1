//! The rows of a RETURNING across shards. They are held back until the write is known to stand.

use rhumb_planner::{Access, Change, Outgoing, Template, refusal};
use rhumb_wire::{Done, Part, SqlError};

use crate::backend::Connection;
use crate::exec::{Execution, Executor};
use crate::failure::Failure;

#[derive(Default)]
pub(super) struct Returned {
    columns: Vec<Vec<u8>>,
    /// Each with its number in the client's statement, or 0.
    rows: Vec<(u64, Vec<u8>)>,
    size: usize,
}

impl Returned {
    /// Reads the reply to `change`, and counts each of its rows as affected.
    pub async fn read(connection: &mut Connection, change: &Change, budget: usize) -> Result<(Done, Self), Failure> {
        let (mut returned, mut count) = (Self::default(), 0);
        loop {
            connection.await_packet().await?;
            match connection.take_part()? {
                Part::Column { definition, .. } => returned.columns.push(definition.to_vec()),
                Part::Row(row) => {
                    if !change.is_repeat {
                        returned.size += row.len() + size_of::<(u64, Vec<u8>)>();
                        let number = change.rows.get(count).copied().unwrap_or(0);
                        returned.rows.extend((returned.size <= budget).then(|| (number, row.to_vec())));
                    }
                    count += 1;
                }
                Part::Ok(done) | Part::End(done) => {
                    return Ok((Done { affected_rows: count as u64, ..done }, returned));
                }
                Part::Error(error) => return Err(error.into()),
                Part::Header(_) | Part::Separator => {}
            }
        }
    }

    pub fn add(&mut self, mut more: Self, budget: usize) -> Result<(), SqlError> {
        self.size += more.size;
        if self.size > budget {
            let cause = format!("RETURNING would hold more than {} MB", budget >> 20);
            return Err(refusal::because(cause, "write fewer rows at a time, or raise gather_budget_mb in the rules"));
        }
        self.rows.append(&mut more.rows);
        if self.columns.is_empty() {
            self.columns = more.columns;
        }
        Ok(())
    }
}

impl Executor {
    /// If no shard had anything to write, one is asked for the columns.
    pub(super) async fn describe_returned(
        &mut self,
        execution: Execution<'_>,
        probe: &Template,
        returned: &mut Returned,
    ) -> Result<(), Failure> {
        if returned.columns.is_empty() {
            let (Execution { binding, snapshot, .. }, shard) = (execution, execution.scratch_shard());
            let (group, mut query) = (snapshot.group_of(binding.catalog, shard), Outgoing::default());
            probe.render(binding.statement, &binding.target(shard), &mut query);
            let mut lease = self.lease(group, None, Access::PrimaryRead).await?;
            let description = lease.describe(&query.sql).await;
            self.give_back(group, lease);
            returned.columns = description?.columns;
        }
        Ok(())
    }

    /// ORMs pair the rows with those that they sent by position.
    pub(super) async fn send_returned(
        &mut self,
        execution: Execution<'_>,
        Returned { columns, mut rows, .. }: Returned,
        done: Done,
    ) -> Result<(), Failure> {
        rows.sort_by_key(|(number, _)| *number);
        self.update_status();
        self.client.columns(&columns, Some(execution.binding.catalog))?;
        for (_, row) in &rows {
            self.client.row(row);
            if self.client.is_full() {
                self.client.flush().await?;
            }
        }
        self.end(Done { warnings: done.warnings, ..Done::default() }, rows.len() as u64);
        Ok(())
    }
}
