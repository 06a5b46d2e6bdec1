//! What a change of schema does on one group's connection.

use std::sync::Arc;

use rhumb_planner::{Definition, DefinitionKind, SessionValues, Statement, name_tables_logically, path, refusal};
use rhumb_rules::Part;
use rhumb_wire::{Done, SqlError};

use super::journal::{Journal, digest};
use super::progress::{Attempt, Digest, ShardState};
use crate::backend::{Connection, Settings};
use crate::exec::inspect::with_counter;
use crate::exec::leases::Share;
use crate::failure::Failure;

const NO_SUCH_SCHEMA: u16 = 1049;

/// Under these, a definition is printed alike whichever client asks, and no limit of a client's hinders the journal.
const PLAIN_SETTINGS: [(&str, &str); 8] = [
    ("character_set_client", "'utf8mb4'"),
    ("character_set_results", "'utf8mb4'"),
    ("collation_connection", "'utf8mb4_general_ci'"),
    ("sql_mode", "''"),
    ("sql_quote_show_create", "1"),
    ("sql_safe_updates", "0"),
    ("sql_select_limit", "18446744073709551615"),
    ("time_zone", "'+00:00'"),
];

pub struct Steps<'a> {
    pub definition: &'a Definition,
    pub journal: Journal,
    statement: Statement<'a>,
    session: SessionValues,
    client_settings: Arc<Settings>,
    plain_settings: Arc<Settings>,
}

impl<'a> Steps<'a> {
    pub fn new(
        definition: &'a Definition,
        statement: Statement<'a>,
        session: SessionValues,
        client_settings: Arc<Settings>,
    ) -> Self {
        let (journal, plain_settings) =
            (Journal::new(definition, &statement), Settings::default().with_system(PLAIN_SETTINGS));
        Self { definition, journal, statement, session, client_settings, plain_settings }
    }

    /// The journal and the states know each physical table by this number, which for most is its shard's.
    pub fn part(&self, copy: u32) -> Part {
        Part::at(copy as usize, self.definition.catalog.rules.shards())
    }

    /// The numbers of those on one group.
    pub fn copies(&self, share: &Share) -> Vec<u32> {
        let own =
            self.definition.parts().filter(|part| self.definition.catalog.rules.group(part.shard) == share.group.name);
        own.map(|part| part.index(self.definition.catalog.rules.shards()) as u32).collect()
    }

    /// Puts changes of one table in one order on all shards. A server keeps a dead proxy's locks until its last
    /// statement has ended, so the next run sees how it ended.
    pub async fn lock(&self, connection: &mut Connection) -> Result<(), Failure> {
        connection.configure(&self.plain_settings, true).await?;
        let patience = self.client_settings.system("lock_wait_timeout").unwrap_or("@@lock_wait_timeout");
        for (table, id) in self.definition.tables.iter().zip(&self.journal.tables) {
            let lock = format!("'_rhumb.table.{id}'");
            let answer =
                connection.select(format!("SELECT GET_LOCK({lock}, {patience}), IS_USED_LOCK({lock})")).await?;
            if answer.text(0) != Some("1") {
                let holder = answer.text(1).unwrap_or("unknown");
                let message = format!(
                    "Lock wait timeout exceeded; the server's connection {holder} is still changing table {table}"
                );
                return Err(SqlError::new(1205, b"HY000", message).into());
            }
        }
        Ok(())
    }

    pub async fn unlock(&self, connection: &mut Connection) {
        if !connection.is_idle() || connection.run("DO RELEASE_ALL_LOCKS()").await.is_err() {
            connection.discard();
        }
    }

    /// Runs the statement on one copy, and keeps `state` and the journal in step with it. Returns its warnings too.
    pub async fn attempt(
        &self,
        connection: &mut Connection,
        copy: u32,
        state: &mut ShardState,
    ) -> Result<(Done, Vec<Vec<Option<Vec<u8>>>>), Failure> {
        let attempt = state.attempt.insert(Attempt { before: state.definition.clone(), after: None });
        self.journal.write(connection, copy, attempt).await?;

        let sql = self.definition.on(self.part(copy), &self.statement, &self.session, &self.journal.witness_pair(copy));
        connection.configure(&self.client_settings, true).await?;
        let outcome = match connection.run(&sql.outgoing.sql).await {
            Ok(done) if copy == 0 && done.warnings > 0 => {
                Ok((done, connection.select("SHOW WARNINGS LIMIT 1024").await?.rows))
            }
            Err(failure) if !connection.is_idle() => return Err(failure),
            outcome => outcome.map(|done| (done, Vec::new())),
        };
        connection.configure(&self.plain_settings, true).await?;

        // When MariaDB fails to drop some tables, it still drops the others.
        if outcome.is_ok() || self.definition.kind == DefinitionKind::Drop {
            state.definition = self.read_definition(connection, copy).await?;
            if outcome.is_ok() || state.definition != attempt.before {
                let finished = Attempt { after: Some(state.definition.clone()), ..attempt.clone() };
                self.journal.write(connection, copy, &finished).await?;
                *attempt = finished;
            }
        }
        outcome
    }

    /// Equal for copies that lack the same of the tables, and define the others alike.
    pub async fn read_definition(&self, connection: &mut Connection, copy: u32) -> Result<Digest, Failure> {
        let (rules, part, mut texts) = (&self.definition.catalog.rules, self.part(copy), Vec::new());
        let is_drop = self.definition.kind == DefinitionKind::Drop;
        let tables = self.definition.tables.iter().filter(|table| part.table < rules.tables_a_shard(table));
        for table in tables.filter(|_| self.definition.kind != DefinitionKind::Truncate) {
            texts.push(match connection.select(format!("SHOW CREATE TABLE {}", path(rules, table, part))).await {
                Err(Failure::Sql(error)) if [NO_SUCH_SCHEMA, refusal::NO_SUCH_TABLE].contains(&error.code) => {
                    Vec::new()
                }
                // If shard 0 refuses a DROP, a copy that merely differs must not be taken for one left over.
                Ok(_) | Err(Failure::Sql(_)) if is_drop && connection.is_idle() => b"exists".to_vec(),
                Ok(answer) => {
                    let text = answer.rows.into_iter().flatten().nth(1).flatten().unwrap_or_default();
                    with_counter(name_tables_logically(&text, rules), 1)
                }
                // A damaged table is like no other, and the statement may mend it.
                Err(Failure::Sql(_)) if connection.is_idle() => copy.to_string().into_bytes(),
                Err(failure) => return Err(failure),
            });
        }
        Ok(digest(texts))
    }
}
