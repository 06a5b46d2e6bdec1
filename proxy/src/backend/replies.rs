//! Whole statements whose replies are small, or of no interest.

use rhumb_planner::quote_name;
use rhumb_wire::{Cells, Column, Command, Done, Part, Protocol};

use super::Connection;
use crate::control::SCRATCH_SCHEMA;
use crate::failure::Failure;

/// A small result in the text protocol, read whole.
#[derive(Debug, Default)]
pub struct Table {
    pub definitions: Vec<Vec<u8>>,
    pub rows: Vec<Vec<Option<Vec<u8>>>>,
}

impl Table {
    /// A cell of the first row.
    pub fn text(&self, column: usize) -> Option<&str> {
        self.texts().next()?(column)
    }

    /// Each row as a function from a column's number to its cell.
    pub fn texts<'t>(&'t self) -> impl Iterator<Item = impl Fn(usize) -> Option<&'t str>> {
        self.rows.iter().map(|row| |column: usize| str::from_utf8(row.get(column)?.as_ref()?).ok())
    }

    pub fn column(&self, column: usize) -> Option<Column<'_>> {
        Column::read(self.definitions.get(column)?).ok()
    }
}

impl Connection {
    /// Does `work` with `schema` as the default, so that the server itself tells stored functions from its own.
    pub async fn within<T>(
        &mut self,
        schema: &str,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.run(format!("USE {}", quote_name(schema))).await?;
        let outcome = work(self).await;
        // One that owes a reply is closed anyway.
        if self.is_idle() {
            self.queue_prelude(&format!("USE {SCRATCH_SCHEMA}"));
        }
        outcome
    }

    /// Reads one reply to its end, and drops its rows.
    pub async fn outcome(&mut self) -> Result<Done, Failure> {
        loop {
            self.await_packet().await?;
            match self.take_part()? {
                Part::Ok(done) | Part::End(done) => return Ok(done),
                Part::Error(error) => return Err(error.into()),
                _ => {}
            }
        }
    }

    /// Reads all replies that are still owed, whatever they say.
    pub async fn drain(&mut self) {
        while self.owed > 0 && !self.has_failed {
            let _ = self.outcome().await;
        }
    }

    pub async fn run(&mut self, sql: impl AsRef<[u8]>) -> Result<Done, Failure> {
        self.queue(sql.as_ref());
        self.outcome().await
    }

    /// Brings [`Connection::in_transaction`] up to date.
    pub async fn ping(&mut self) -> Result<Done, Failure> {
        self.queue_command(Command::PING, |_| {});
        self.outcome().await
    }

    pub async fn select(&mut self, sql: impl AsRef<[u8]>) -> Result<Table, Failure> {
        self.queue(sql.as_ref());
        self.table().await
    }

    /// A refusal gives an empty table.
    pub async fn select_if_allowed(&mut self, sql: &str) -> Result<Table, Failure> {
        match self.select(sql).await {
            Err(Failure::Sql(_)) if self.is_idle() => Ok(Table::default()),
            outcome => outcome,
        }
    }

    /// Reads one reply, which has no rows, and returns its columns.
    pub async fn columns(&mut self) -> Result<Vec<Vec<u8>>, Failure> {
        Ok(self.table().await?.definitions)
    }

    /// Reads one reply whole.
    pub async fn table(&mut self) -> Result<Table, Failure> {
        let (mut table, mut types) = (Table::default(), Vec::new());
        loop {
            self.await_packet().await?;
            match self.take_part()? {
                Part::Ok(_) | Part::End(_) => return Ok(table),
                Part::Error(error) => return Err(error.into()),
                Part::Column { definition, .. } => {
                    types.push(Column::read(definition)?.type_code);
                    table.definitions.push(definition.to_vec());
                }
                Part::Row(row) => {
                    let cells = Cells::new(Protocol::Text, &types, row)?.map(|cell| Ok(cell?.map(<[u8]>::to_vec)));
                    table.rows.push(cells.collect::<Result<_, Failure>>()?);
                }
                Part::Header(_) | Part::Separator => {}
            }
        }
    }
}
