//! PREPARE and EXECUTE as SQL. Each execution has its values written in, and is then routed like any other statement.

use std::sync::Arc;

use foldhash::HashMap;
use rhumb_planner::{Catalog, Dialect, Hints, Lexed, Operand, Setting};
use rhumb_wire::SqlError;

use super::prepared::{MOST_STATEMENTS, too_many_statements};
use super::statement::syntax_error;
use super::{Selection, Session};
use crate::backend::{Table, facets_of, literal};
use crate::exec::Request;
use crate::failure::Failure;

pub(super) struct NamedStatement {
    sql: Vec<u8>,
    /// It keeps the database that it was prepared in, with its pin.
    database: Option<Arc<Catalog>>,
    pin: Hints,
    dialect: Dialect,
}

/// By name in lower case.
#[derive(Default)]
pub(super) struct NamedStatements(HashMap<String, Arc<NamedStatement>>);

impl NamedStatements {
    pub fn add(&mut self, name: &str, statement: NamedStatement) -> Result<(), SqlError> {
        if self.0.len() >= MOST_STATEMENTS {
            return Err(too_many_statements());
        }
        self.0.insert(name.to_owned(), Arc::new(statement));
        Ok(())
    }

    pub fn get(&self, name: &str, verb: &str) -> Result<Arc<NamedStatement>, SqlError> {
        let unknown = || format!("Unknown prepared statement handler ({name}) given to {verb}");
        self.0.get(name).cloned().ok_or_else(|| SqlError::new(1243, b"HY000", unknown()))
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }
}

impl Session {
    pub(super) async fn prepare_text(
        &mut self,
        text: &Operand,
        request: &Request<'_>,
    ) -> Result<NamedStatement, Failure> {
        let sql =
            self.evaluate(text, request).await?.ok_or_else(|| syntax_error("the statement to prepare is NULL"))?;
        if sql.trim_ascii().is_empty() {
            return Err(SqlError::new(1065, b"42000", "Query was empty").into());
        }
        Box::pin(self.check_preparable(&sql, &mut Lexed::default())).await?;
        Ok(NamedStatement {
            sql,
            database: self.selection.catalog.clone(),
            pin: self.selection.pin,
            dialect: self.dialect,
        })
    }

    pub(super) async fn execute_named(
        &mut self,
        named: &NamedStatement,
        operands: &[Operand],
        request: &Request<'_>,
    ) -> Result<(), Failure> {
        self.check_reads_as_prepared(&named.sql, named.dialect)?;
        let (mut lexed, mut values) = (Lexed::default(), Vec::new());
        lexed.read(&named.sql, self.dialect, &[])?;
        if lexed.placeholder_count() != operands.len() {
            return Err(SqlError::new(1210, b"HY000", "Incorrect arguments to EXECUTE").into());
        }
        for operand in operands {
            values.push(self.value_of(operand, request).await?);
        }
        let (hints, sql) = (lexed.hints(), lexed.statement(&named.sql, &[]).with_values(&values, self.dialect)?);
        let plan = self.plan_in(Selection::of(named.database.clone(), &self.account), &sql, &mut lexed).await?;
        if !plan.action.is_preparable() {
            return Err(super::prepared::not_preparable().into());
        }
        let Hints { shard, role, .. } = hints;
        let pin = Hints {
            shard: named.pin.shard.or(request.shard.filter(|_| self.selection.pin.shard.is_none())),
            ..named.pin
        };
        let hints = Hints { shard, role: role.or(request.role.filter(|_| self.selection.pin.role.is_none())), ..hints };
        Box::pin(self.act(&plan.action, lexed.statement(&sql, &[]), hints, pin, request.protocol)).await
    }

    /// The SQL that stands for a parameter, and the variable that it comes from.
    async fn value_of(
        &mut self,
        operand: &Operand,
        request: &Request<'_>,
    ) -> Result<(String, Option<String>), Failure> {
        if let Some(name) = &operand.variable {
            let value = self.executor.settings.get(&Setting::User(name.clone())).unwrap_or("NULL");
            return Ok((as_parameter(value), Some(name.clone())));
        }
        let before = format!("SELECT {} FROM (SELECT ", facets_of("v"));
        let value: Table = self.select_around(&before, operand, " AS v LIMIT 1) AS t LIMIT 1", request).await?;
        Ok((as_parameter(&literal(&value, 0)), None))
    }
}

/// A parameter's collation gives way to a column's. A plain number or string can also pick a shard, or be a LIMIT.
pub(super) fn as_parameter(literal: &str) -> String {
    if let Some(digits) = literal.strip_prefix("CAST(").and_then(|rest| rest.strip_suffix(" AS UNSIGNED)")) {
        return digits.to_owned();
    }
    let Some((text, _)) = literal.split_once(" COLLATE ") else { return literal.to_owned() };
    let plain = || {
        let (charset, digits) = text.strip_suffix('\'')?.split_once(" x'")?;
        let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        let bytes: Vec<u8> = (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>()?;
        let is_like_ascii = !["_binary", "_ucs2", "_utf16", "_utf16le", "_utf32", "_swe7"].contains(&charset);
        Some(rhumb_planner::quote_string(&bytes)).filter(|quoted| is_like_ascii && quoted.starts_with('\''))
    };
    plain().unwrap_or_else(|| text.to_owned())
}
