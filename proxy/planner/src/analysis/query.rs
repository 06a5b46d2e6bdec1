//! Queries as wholes: common table expressions and set operations.

use rhumb_wire::SqlError;

use super::graph::Node;
use super::scope::{Place, Scope};
use super::{Analysis, Block, Body, Bound, NodeId, Query, Root, SourceKind};
use crate::catalog::{ColumnType, same_name};
use crate::refusal;
use crate::syntax::{Cte, QueryShape, TableName};
use crate::text::Span;

/// MySQL's own limit is 63, but it does not count parentheses and common table expressions.
const DEEPEST_QUERY: usize = 128;
/// Each use of a common table expression is read anew, which a chain of them can multiply without end.
const MOST_TOKENS_READ_AGAIN: usize = 1_000_000;

#[derive(Debug, Clone)]
pub(super) struct CteInScope {
    definition: Cte,
    may_recurse: bool,
    /// While its body is being read: the first node of that reading.
    reading_from: Option<NodeId>,
    has_recursed: bool,
    is_used: bool,
}

impl Analysis<'_, '_> {
    pub fn query(&mut self, span: Span) -> Result<Query, SqlError> {
        self.depth += 1;
        if self.depth > DEEPEST_QUERY {
            return Err(refusal::because(format!("queries are nested more than {DEEPEST_QUERY} deep"), "flatten them"));
        }
        let shape = self.syntax.query_shape(span)?;
        let outer_ctes = self.enter_ctes(&shape.ctes, shape.is_recursive);
        let query = crate::with_stack(|| {
            if !shape.arms.is_empty() {
                self.compound(span, &shape)
            } else if self.syntax.lists_rows(shape.body.start) {
                self.listed_rows(span, &shape)
            } else {
                self.selects.insert(shape.body.start);
                self.select(span, &shape)
            }
        })?;
        self.leave_ctes(outer_ctes)?;
        self.depth -= 1;
        Ok(query)
    }

    /// Returns how many were in scope before.
    pub fn enter_ctes(&mut self, ctes: &[Cte], may_recurse: bool) -> usize {
        let outer = self.ctes.len();
        let in_scope = |&definition| CteInScope {
            definition,
            may_recurse,
            reading_from: None,
            has_recursed: false,
            is_used: false,
        };
        self.ctes.extend(ctes.iter().map(in_scope));
        outer
    }

    pub(super) fn leave_ctes(&mut self, outer: usize) -> Result<(), SqlError> {
        // The server still resolves the tables of an expression that nothing uses.
        let read = self.sources.len();
        for index in (outer..self.ctes.len()).rev() {
            if !self.ctes[index].is_used {
                self.read_cte(index)?;
            }
        }
        self.sources[read..].iter_mut().for_each(|source| source.is_read = false);
        self.ctes.truncate(outer);
        Ok(())
    }

    /// A VALUES query.
    fn listed_rows(&mut self, span: Span, shape: &QueryShape) -> Result<Query, SqlError> {
        let (syntax, clauses, mut block, mut width) = (self.syntax, shape.clauses, Block::default(), 0);
        for row in syntax.list(clauses.items) {
            let values = syntax.group(syntax.skip_any(row.start, &["ROW"]))?;
            syntax.expect_end(values.end + 1, row)?;
            width = syntax.list(values).count();
            for value in syntax.list(values).filter(|&value| !syntax.is_literal(value)) {
                self.bind(&syntax.expression(value)?, Place::Rows, &mut block)?;
            }
        }
        self.sort_keys(clauses.order_by, Place::Rows, &mut block)?;
        // MariaDB names the columns after the first row's values.
        let name = |number| (syntax.dialect.flavor == crate::Flavor::MySql).then(|| format!("column_{number}"));
        let outputs = (0..width).map(|number| self.graph.add(Node { name: name(number), ..Node::default() })).collect();
        let body = Body::Block(Box::new(block));
        Ok(Query { span, body_span: shape.body, clauses, body, outputs: Some(outputs), roots: Vec::new() })
    }

    fn compound(&mut self, span: Span, shape: &QueryShape) -> Result<Query, SqlError> {
        // The first arm names the columns, at the same level as a plain SELECT would.
        let is_outermost = self.depth == 1 && !self.syntax.is(shape.body.start, "(");
        self.depth -= usize::from(is_outermost);
        let arms = shape.arms.iter().map(|&arm| self.query(arm)).collect::<Result<Vec<_>, _>>()?;
        self.depth += usize::from(is_outermost);
        let passes_rows = shape.is_union_all && shape.clauses.limit.is_none();
        let width = arms[0].outputs.as_ref().map(Vec::len);
        let outputs: Option<Vec<NodeId>> =
            width.map(|width| (0..width).map(|position| self.combined_column(&arms, position, passes_rows)).collect());

        let mut ordering = Block::default();
        self.scopes.push(Scope { columns: outputs.clone().unwrap_or_default(), is_open: true, ..Scope::default() });
        self.sort_keys(shape.clauses.order_by, Place::Rows, &mut ordering)?;
        self.scopes.pop();
        if !ordering.subqueries.is_empty() {
            return Err(refusal::because(
                "a UNION is ordered by a subquery",
                "select that value, and order by its column",
            ));
        }
        let first_root = |arm: &Query| arm.roots.first().filter(|_| arm.clauses.limit.is_none()).cloned();
        let root = arms.iter().map(first_root).collect::<Option<Vec<Root>>>().filter(|_| shape.is_union_all);
        // Each statement asks every arm for the same part, so all must have as many.
        let tables = |source: &usize| self.sources[*source].key().map(|(rule, _)| rule.sharding.tables());
        let is_even = |root: &Root| root.windows(2).all(|pair| tables(&pair[0]) == tables(&pair[1]));
        let roots = root.map(|roots| roots.concat()).filter(is_even).into_iter().collect();
        Ok(Query { span, body_span: shape.body, clauses: shape.clauses, body: Body::Compound(arms), outputs, roots })
    }

    fn combined_column(&mut self, arms: &[Query], position: usize, passes_rows: bool) -> NodeId {
        let parts: Vec<NodeId> = arms.iter().filter_map(|arm| arm.outputs.as_ref()?.get(position).copied()).collect();
        let first = &self.graph.nodes[parts[0]];
        let is_alike = |&part: &NodeId| self.graph.nodes[part].kind == first.kind;
        let kind = first
            .kind
            .filter(|kind| ColumnType::is_integer(*kind) && parts.len() == arms.len() && parts.iter().all(is_alike));
        let node = self.graph.add(Node { name: first.name.clone(), kind, ..Node::default() });
        if passes_rows {
            parts.into_iter().for_each(|part| self.graph.follow(node, part));
        }
        node
    }

    /// The common table expression that `name` means, if any, with its columns.
    pub(super) fn cte(&mut self, name: TableName) -> Result<Option<Bound>, SqlError> {
        let wanted = self.syntax.name(name.table());
        let is_meant = |cte: &CteInScope| match self.syntax.dialect.flavor {
            crate::Flavor::MariaDb => same_name(&self.syntax.name(cte.definition.name), &wanted),
            crate::Flavor::MySql => self.same_alias(cte.definition.name, name.table()),
        };
        let Some(index) = self.ctes.iter().rposition(is_meant).filter(|_| name.database().is_none()) else {
            return Ok(None);
        };
        if let Some(first_node) = self.ctes[index].reading_from {
            self.ctes[index].has_recursed = true;
            self.lowest_node = self.lowest_node.min(first_node);
            return Ok(Some((SourceKind::Opaque, None)));
        }
        self.read_cte(index).map(Some)
    }

    fn read_cte(&mut self, index: usize) -> Result<Bound, SqlError> {
        let CteInScope { definition, may_recurse, is_used, .. } = self.ctes[index];
        self.tokens_read += if is_used { definition.body.len() } else { 0 };
        if self.tokens_read > MOST_TOKENS_READ_AGAIN {
            return Err(refusal::because("the common table expressions use each other too often", "use fewer of them"));
        }
        self.ctes[index].is_used = true;
        self.ctes[index].reading_from = Some(self.graph.nodes.len());
        let hidden = self.ctes.split_off(index + usize::from(may_recurse));
        // The scopes here are those of the use, not of the definition.
        let scopes = std::mem::take(&mut self.scopes);
        let lowest = std::mem::replace(&mut self.lowest_node, NodeId::MAX);
        let query = self.query(definition.body)?;
        self.scopes = scopes;
        self.ctes.extend(hidden);
        self.ctes[index].reading_from = None;
        let is_recursive = std::mem::take(&mut self.ctes[index].has_recursed);
        self.lowest_node = if is_recursive { lowest } else { lowest.min(self.lowest_node) };
        let mut columns = self.renamed(&query, definition.columns);
        // Rows that the outer query drops still feed the recursion, so nothing that it says may reach them.
        for node in columns.iter_mut().flatten().filter(|_| is_recursive) {
            *node = self.graph.add(Node { name: self.graph.nodes[*node].name.clone(), ..Node::default() });
        }
        Ok((SourceKind::Cte { definition, is_recursive, query: Box::new(query) }, columns))
    }
}
