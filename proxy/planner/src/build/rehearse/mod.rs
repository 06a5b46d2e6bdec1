//! Writes that are rehearsed on temporary tables: `insert` for new rows, `modify` for those that exist.

mod insert;
mod modify;

pub(super) use insert::NewRows;
pub(super) use modify::Modification;
use rhumb_wire::SqlError;

use super::Builder;
use super::gather::Staging;
use crate::analysis::{Block, Body, NodeId, Placement, Query, SourceId};
use crate::catalog::{Column, ColumnType, Filled};
use crate::plan::{Cell, FACTS, Gather, Home, WriteBack, Writing};
use crate::syntax::Clauses;
use crate::text::{Piece, Span, Template};
use crate::{Flavor, quote_name};

/// The query that reads one table's rehearsed rows, while it is put together.
struct ReadBack<'b, 's, 'a> {
    builder: &'b Builder<'s, 'a>,
    values: Template,
    count: usize,
    instants: Vec<usize>,
    generated: Vec<usize>,
    has_float: bool,
    ambiguities: Vec<String>,
}

impl<'b, 's, 'a> ReadBack<'b, 's, 'a> {
    fn new(builder: &'b Builder<'s, 'a>) -> Self {
        let (values, instants, generated, ambiguities) = Default::default();
        Self { builder, values, count: 0, instants, generated, has_float: false, ambiguities }
    }

    /// Adds any expression, and returns the number of its value.
    fn expression(&mut self, expression: &Template) -> usize {
        self.values.push(", ").append(expression);
        self.count += 1;
        self.count - 1
    }

    /// Adds the value that the temporary table's column `stored` has for `node`.
    fn value(&mut self, node: NodeId, stored: &str, (before, after): (&str, &str)) -> usize {
        let kind = self.builder.analysis.graph.nodes[node].kind;
        self.instants.extend((kind == Some(ColumnType::Timestamp)).then_some(FACTS + self.count));
        self.has_float |= kind == Some(ColumnType::Float);
        self.expression(&format!("{before}{stored}{after}").as_str().into())
    }

    /// The same for a value that is written in the session's time zone.
    fn cell(&mut self, node: NodeId, stored: &str, transport: (&str, &str)) -> Cell {
        if self.builder.is_instant(node) {
            let seconds = format!("UNIX_TIMESTAMP({stored})");
            self.ambiguities.push(format!("UNIX_TIMESTAMP(FROM_UNIXTIME({seconds})) <> {seconds}"));
        }
        (self.builder.name_of(node), self.value(node, stored, transport))
    }

    /// The same for a column that the statement gives a value.
    fn given(&mut self, column: &Column, node: NodeId) -> Cell {
        self.generated.extend((column.filled == Filled::Generated).then_some(self.count));
        self.cell(node, &self.builder.name_of(node), self.builder.for_storing(node))
    }

    /// `facts` are the expressions for the new id, the old key and the new key. `rows` is all after FROM.
    fn finish(self, target: SourceId, facts: [&str; FACTS - 1], rows: &str, writing: Writing) -> WriteBack {
        let is_ambiguous = self.ambiguities.iter().fold("FALSE".to_owned(), |all, one| format!("{all} OR {one}"));
        let is_text = self.builder.analysis.sources[target].key().is_some_and(|(rule, _)| rule.is_text());
        // As bytes, a key is not converted to the client's character set.
        let (before, after) = if is_text { ("CAST(CONVERT(", " USING utf8mb4) AS BINARY)") } else { ("CONCAT(", ")") };
        let facts: Vec<_> =
            [&*is_ambiguous].iter().chain(&facts).map(|fact| format!("{before}{fact}{after}")).collect();
        let mut query = Template::from(format!("SELECT {}", facts.join(", ")).as_str());
        query.append(&self.values).push(format!(" FROM {rows} LIMIT {}", u64::MAX).as_str());
        let Self { builder, instants, generated, has_float, .. } = self;
        WriteBack {
            instants,
            generated,
            has_float,
            query,
            home: builder.home(target),
            is_row_by_row: false,
            numbered: None,
            census: None,
            writing,
        }
    }
}

impl Builder<'_, '_> {
    /// Has the statement at `span`, whose queries are in `block`, run on copies of what it reads.
    pub(super) fn gather_around(
        &mut self,
        span: Span,
        clauses: Clauses,
        block: Block,
        staging: Option<&Staging>,
    ) -> Result<Gather, SqlError> {
        let is_nested =
            !block.subqueries.is_empty() || self.analysis.sources.iter().any(|source| source.query().is_some());
        let filter = match &block.subqueries[..] {
            [selected] if block.sources.is_empty() => selected.clauses.filter,
            _ => clauses.filter,
        };
        let (clauses, body) = (Clauses { filter, ..clauses }, Body::Block(Box::new(block)));
        let query = Query { span, body_span: span, clauses, body, outputs: None, roots: Vec::new() };
        if is_nested {
            self.check_spreadable(&query)?;
            self.widening = self.widening_edits(span);
            self.fix_divisors(span);
        }
        self.check_gatherable(&query)?;
        Ok(self.gather(&query, staging))
    }

    pub(super) fn home(&self, target: SourceId) -> Home {
        match self.analysis.sources[target].table().map(|table| &table.placement) {
            Some(Placement::Sharded { rule, .. }) => Home::Keyed(rule.clone()),
            Some(Placement::Broadcast) => Home::Everywhere,
            Some(&Placement::Whole(shard)) => Home::Whole(shard),
            None => Home::Whole(0),
        }
    }

    /// Quoted.
    pub(super) fn name_of(&self, node: NodeId) -> String {
        quote_name(self.analysis.graph.nodes[node].name.as_deref().unwrap_or_default())
    }

    /// The target's bare name, quoted. A temporary table that has it gives the right messages.
    pub(super) fn own_table(&self, target: SourceId) -> String {
        quote_name(self.analysis.sources[target].table().map_or("", |table| &table.name))
    }

    /// `before`, the target's name on a shard, and `after`.
    fn around_table(&self, before: &str, target: SourceId, after: &str) -> Template {
        let table = self.analysis.catalog.as_ref().zip(self.analysis.sources[target].table());
        let names = table.and_then(|(catalog, table)| catalog.rules.table_names(&table.name));
        let name = names
            .map_or_else(|| Piece::Text(self.own_table(target)), |names| Piece::Table(names.clone(), String::new()));
        [before.into(), Piece::Schema, ".".into(), name, after.into()].into()
    }

    /// MariaDB's CREATE ... SELECT leaves out the defaults that are expressions.
    fn computed_defaults(&self, target: SourceId) -> Vec<String> {
        let columns = self.columns_of(target).iter().filter(|_| self.syntax.dialect.flavor == Flavor::MariaDb);
        columns
            .filter_map(|column| Some(format!("{} {}", quote_name(&column.name), column.computed_default.as_ref()?)))
            .collect()
    }
}
