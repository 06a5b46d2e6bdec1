//! What a group remembers of a change of schema until every shard has it, in `_rhumb`.`alterations`.
//!
//! Shard 0's row is written first and deleted first. Without it, the other rows are leftovers.

use rhumb_planner::{Definition, DefinitionKind, Statement};
use sha2::{Digest as _, Sha256};

use super::progress::{Attempt, Digest};
use crate::backend::Connection;
use crate::failure::Failure;

const TABLE: &str = "`_rhumb`.`alterations`";

pub fn digest(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> Digest {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    format!("{:.32x}", hasher.finalize())
}

/// One statement's part of the journal.
pub struct Journal {
    kind: DefinitionKind,
    statement: Digest,
    /// One for each table, with its database.
    pub tables: Vec<Digest>,
}

impl Journal {
    pub fn new(definition: &Definition, statement: &Statement) -> Self {
        let tables: Vec<_> = definition.tables.iter().map(|table| digest([&definition.catalog.name, table])).collect();
        let statement = digest([digest(&tables), digest(definition.wording(statement))]);
        Self { kind: definition.kind, statement, tables }
    }

    /// The other kinds can be run twice.
    pub fn is_kept(&self) -> bool {
        matches!(self.kind, DefinitionKind::Alter | DefinitionKind::Swap)
    }

    /// Each attempt with its shard, and whether the shard's witness has been renamed.
    pub async fn read(&self, connection: &mut Connection) -> Result<Vec<(u32, Attempt, bool)>, Failure> {
        if !self.is_kept() {
            return Ok(Vec::new());
        }
        let (statement, witnesses) = (&self.statement, self.witnesses(connection).await?);
        let sql =
            format!("SELECT shard, definition_before, definition_after FROM {TABLE} WHERE statement = '{statement}'");
        let attempt = |row: Vec<Option<Vec<u8>>>| {
            let mut cells = row.into_iter().map(|cell| String::from_utf8(cell?).ok());
            let (shard, before, after) = (cells.next()??.parse().ok()?, cells.next()??, cells.next()?);
            Some((shard, Attempt { before, after }, witnesses.contains(&self.witness(shard, "done"))))
        };
        Ok(connection.select(sql).await?.rows.into_iter().filter_map(attempt).collect())
    }

    pub async fn write(&self, connection: &mut Connection, shard: u32, attempt: &Attempt) -> Result<(), Failure> {
        if !self.is_kept() {
            return Ok(());
        }
        let (statement, tables, before) = (&self.statement, self.tables.join(","), &attempt.before);
        let after = attempt.after.as_ref().map_or("NULL".to_owned(), |after| format!("'{after}'"));
        let columns = "statement, shard, table_ids, definition_before, definition_after";
        let values = format!("'{statement}', {shard}, '{tables}', '{before}', {after}");
        connection.run(format!("REPLACE INTO {TABLE} ({columns}) VALUES ({values})")).await?;
        if self.kind == DefinitionKind::Swap && attempt.after.is_none() {
            let witness = self.witness(shard, "due");
            let sql = format!("CREATE TABLE IF NOT EXISTS `_rhumb`.{witness} (id INT PRIMARY KEY) ENGINE = InnoDB");
            connection.run(sql).await?;
        }
        Ok(())
    }

    pub async fn forget(&self, connection: &mut Connection) -> Result<(), Failure> {
        if self.is_kept() {
            connection.run(format!("DELETE FROM {TABLE} WHERE statement = '{}'", self.statement)).await?;
        }
        let witnesses = self.witnesses(connection).await?;
        if !witnesses.is_empty() {
            connection.run(format!("DROP TABLE `_rhumb`.{}", witnesses.join(", `_rhumb`."))).await?;
        }
        Ok(())
    }

    /// What was left unfinished on a dropped table says nothing of the next one with its name.
    pub async fn forget_tables(&self, connection: &mut Connection) -> Result<(), Failure> {
        let tests: Vec<_> = self.tables.iter().map(|table| format!("FIND_IN_SET('{table}', table_ids)")).collect();
        connection.run(format!("DELETE FROM {TABLE} WHERE {}", tests.join(" OR "))).await.map(drop)
    }

    /// A swap also renames an empty table, its witness. That is one atomic step, which a row could not be part of.
    pub fn witness_pair(&self, shard: u32) -> String {
        format!(", `_rhumb`.{} TO `_rhumb`.{}", self.witness(shard, "due"), self.witness(shard, "done"))
    }

    fn witness(&self, shard: u32, stage: &str) -> String {
        format!("swap_{}_{shard}_{stage}", self.statement)
    }

    async fn witnesses(&self, connection: &mut Connection) -> Result<Vec<String>, Failure> {
        if self.kind != DefinitionKind::Swap {
            return Ok(Vec::new());
        }
        let names = connection.select(format!("SHOW TABLES FROM `_rhumb` LIKE 'swap_{}%'", self.statement)).await?;
        Ok(names.rows.into_iter().flatten().filter_map(|name| String::from_utf8(name?).ok()).collect())
    }
}
