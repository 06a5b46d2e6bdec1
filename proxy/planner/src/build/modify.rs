//! UPDATE and DELETE, and what all writes have in common.

use rhumb_wire::SqlError;

use super::Builder;
use crate::analysis::{Block, NodeId, Placement, SourceId};
use crate::catalog::{Column, Filled};
use crate::plan::{Access, DataPlan, KeyCheck, Spread, moves_rows};
use crate::refusal;
use crate::syntax::Clauses;
use crate::text::Span;

impl Builder<'_, '_> {
    pub(super) fn update(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let syntax = self.syntax;
        self.screen(span)?;
        let tables = span.starting_at(syntax.skip_any(span.start + 1, &["LOW_PRIORITY", "IGNORE"]));
        let set = syntax.find(tables, &["SET"]).ok_or_else(|| syntax.fault(span.end))?;
        let clauses = syntax.clauses(span.starting_at(set + 1))?;
        if !clauses.from.is_empty() {
            return Err(syntax.fault(clauses.from.start));
        }
        let clauses = Clauses { from: Span::new(tables.start, set), ..clauses };
        let assignments =
            syntax.list(clauses.items).map(|item| syntax.assignment(item)).collect::<Result<Vec<_>, _>>()?;
        let (block, assigned) = self.analysis.modification(&clauses, &assignments)?;
        let (mut targets, mut key_checks) = (Vec::new(), Vec::new());
        for (&(name, value), referent) in assignments.iter().zip(assigned) {
            let column = referent.column().and_then(|node| Some((node, self.analysis.graph.nodes[node].source?)));
            let (node, source) = column.ok_or_else(|| refusal::no_such_column(&syntax.name(name.end - 1)))?;
            targets.push(source);
            if syntax.source(name) != syntax.source(value) {
                key_checks.extend(self.check_assignment(source, node, value)?);
            }
        }
        Ok(DataPlan { key_checks, ..self.modification(span, &clauses, &block, &targets)? })
    }

    pub(super) fn delete(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let syntax = self.syntax;
        self.screen(span)?;
        let mut clauses =
            syntax.clauses(span.starting_at(syntax.skip_any(span.start + 1, &["LOW_PRIORITY", "QUICK", "IGNORE"])))?;
        let mut named = clauses.items;
        if let Some(using) = syntax.find(clauses.from, &["USING"]).filter(|_| named.is_empty()) {
            (named, clauses.from) = (Span::new(clauses.from.start, using), clauses.from.starting_at(using + 1));
        }
        let (block, _) = self.analysis.modification(&clauses, &[])?;
        let mut targets = if named.is_empty() { block.sources.clone() } else { Vec::new() };
        for target in syntax.list(named) {
            let name = syntax.table_name(target.start)?;
            let source = self.analysis.source_called(&block.sources, name.table()).ok_or_else(|| {
                SqlError::new(1109, b"42S02", format!("Unknown table '{}' in MULTI DELETE", syntax.name(name.table())))
            })?;
            // An alias needs no schema, but a table's own name would be looked for in the connection's.
            let source_span = self.analysis.sources[source].span;
            if name.database().is_some()
                || self.analysis.sources[source].alias == Some(syntax.dotted_end(source_span.start) - 1)
            {
                self.analysis.qualify(name)?;
            }
            targets.push(source);
        }
        self.modification(span, &clauses, &block, &targets)
    }

    fn modification(
        &mut self,
        span: Span,
        clauses: &Clauses,
        block: &Block,
        targets: &[SourceId],
    ) -> Result<DataPlan, SqlError> {
        let spread = if self.writes_copies(targets, clauses.limit.is_some() && clauses.order_by.is_empty())? {
            Spread::Copies
        } else if clauses.limit.is_some() {
            Spread::Refused(refusal::because(
                "LIMIT would apply on each of several shards",
                "name one key, or pin a shard",
            ))
        } else if let Some(root) = block.row_roots.first().filter(|_| !self.analysis.has_outer_aggregate) {
            Spread::Each(self.scatter(root, Some(block), |lists| self.whole_text(span, lists)))
        } else {
            Spread::Refused(crosses_shards())
        };
        Ok(self.data_plan(span, Access::Write, spread))
    }

    /// The catalog's entries for a table's columns, in the order of its nodes.
    pub(super) fn columns_of(&self, source: SourceId) -> &[Column] {
        let table = self.analysis.sources[source].table().zip(self.analysis.catalog.as_ref());
        table.and_then(|(table, catalog)| catalog.table(&table.name)).map_or(&[], |table| &table.columns)
    }

    /// Whether the write is to broadcast tables. Refuses one that could leave their copies different.
    pub(super) fn writes_copies(&mut self, targets: &[SourceId], picks_any_rows: bool) -> Result<bool, SqlError> {
        let fills =
            |wanted| targets.iter().flat_map(|&target| self.columns_of(target)).any(|column| column.filled == wanted);
        let (fills_clock, fills_randomly) = (fills(Filled::Clock), fills(Filled::Randomly));
        self.effects.reads_clock |= fills_clock;
        let sources = &self.analysis.sources;
        let is_broadcast = |source: &crate::analysis::Source| {
            source.table().map(|table| matches!(table.placement, Placement::Broadcast))
        };
        if targets.iter().all(|&target| is_broadcast(&sources[target]) != Some(true)) {
            return Ok(false);
        }
        let cause = if sources.iter().any(|source| is_broadcast(source) == Some(false)) {
            "it also uses a table that is not broadcast"
        } else if !self.volatile_calls.is_empty()
            || fills_randomly
            || self.syntax.all().range().any(|at| self.syntax.kind(at) == Some(crate::text::Kind::SystemVariable))
        {
            "a function, variable or default gives each copy another value"
        } else if picks_any_rows {
            "LIMIT without ORDER BY may pick other rows in each copy"
        } else {
            return Ok(true);
        };
        Err(refusal::because(
            format!("this write could leave the copies of a broadcast table different: {cause}"),
            "work out the values first, and write them as literals",
        ))
    }

    /// What must hold for `column = value` to leave the row on its shard.
    pub(super) fn check_assignment(
        &self,
        source: SourceId,
        column: NodeId,
        value: Span,
    ) -> Result<Option<KeyCheck>, SqlError> {
        let source = &self.analysis.sources[source];
        if source.table().is_none() {
            return Err(refusal::because("a derived table cannot be updated", "name the table itself"));
        }
        match source.key() {
            Some((rule, key)) if key == column && self.syntax.is_literal(value) => {
                Ok(Some(KeyCheck { rule: rule.clone(), value: value.start }))
            }
            Some((rule, key)) if key == column => Err(moves_rows(rule)),
            _ => Ok(None),
        }
    }
}

pub(super) fn crosses_shards() -> SqlError {
    refusal::because(
        "this write needs rows from one shard to change rows on another",
        "select the values first, then write them by key",
    )
}
