//! SELECT.

use rhumb_wire::SqlError;

use super::Builder;
use crate::analysis::{Body, Query};
use crate::plan::{Access, DataPlan, Spread};
use crate::refusal;
use crate::text::Span;

impl Builder<'_, '_> {
    pub(super) fn select(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let syntax = self.syntax;
        let reads_variables = self.screen(span)?;
        let query = self.analysis.query(span)?;
        let starts_lock =
            |at| syntax.is(at, "LOCK") || syntax.is(at, "FOR") && syntax.is_any(at + 1, &["UPDATE", "SHARE"]);
        let locks = span.range().any(starts_lock);
        self.effects.counts_found_rows = span.range().any(|at| syntax.is(at, "SQL_CALC_FOUND_ROWS"));
        let access = if locks {
            Access::LockingRead
        } else if reads_variables {
            Access::PrimaryRead
        } else {
            Access::Read
        };
        let spread = self.spread_read(&query).unwrap_or_else(Spread::Refused);
        Ok(self.data_plan(span, access, spread))
    }

    fn spread_read(&mut self, query: &Query) -> Result<Spread, SqlError> {
        let block = match &query.body {
            Body::Block(block) => Some(&**block),
            Body::Compound(_) => None,
        };
        let clauses = &query.clauses;
        let is_plain = clauses.order_by.is_empty() && clauses.limit.is_none() && clauses.group_by.is_empty();
        match query.roots.first().filter(|_| is_plain && !self.analysis.has_outer_aggregate) {
            Some(root) => Ok(Spread::Each(self.scatter(root, block, |lists| self.whole_text(query.span, lists)))),
            None => Err(refusal::because("the rows of several shards would have to be combined", "name one key")),
        }
    }
}
