//! Which column a name means.

use rhumb_wire::SqlError;

use super::{Analysis, Block, NodeId, Referent, SourceId, Use};
use crate::catalog::same_name;
use crate::syntax::Expression;
use crate::text::Span;

/// The names that some tables bring.
#[derive(Debug, Clone, Default)]
pub(super) struct Scope {
    pub sources: Vec<SourceId>,
    /// What a name without a table can mean, in the order of `*`.
    pub columns: Vec<NodeId>,
    /// It has columns whose names are not known.
    pub is_open: bool,
    /// The select items' names, each with the item's number and the column that it is.
    pub item_names: Vec<(String, usize, Option<NodeId>)>,
}

/// Where a name stands, which decides between a column and a select item of the same name.
#[derive(Debug, Clone, Copy)]
pub(super) enum Place<'g> {
    Rows,
    GroupOrOrder,
    /// With the grouping columns.
    Having(&'g [NodeId]),
}

impl Analysis<'_, '_> {
    pub fn column_named(&self, columns: &[NodeId], name: &str) -> Option<NodeId> {
        columns
            .iter()
            .copied()
            .find(|&node| self.graph.nodes[node].name.as_deref().is_some_and(|own| same_name(own, name)))
    }

    pub fn same_alias(&self, left: usize, right: usize) -> bool {
        let (left, right) = (self.syntax.name(left), self.syntax.name(right));
        left == right || self.context.folds_case() && same_name(&left, &right)
    }

    pub fn source_called(&self, sources: &[SourceId], at: usize) -> Option<SourceId> {
        sources
            .iter()
            .copied()
            .find(|&source| self.sources[source].alias.is_some_and(|alias| self.same_alias(alias, at)))
    }

    pub(super) fn item_named(&self, at: usize) -> Option<(usize, Option<NodeId>)> {
        let name = self.syntax.name(at);
        let named = self.scopes.last()?.item_names.iter().find(|(own, ..)| same_name(own, &name));
        named.map(|&(_, item, column)| (item, column))
    }

    pub(super) fn resolve(&self, span: Span, place: Place) -> Referent {
        let name = self.syntax.name(span.end - 1);
        for (level, scope) in self.scopes.iter().rev().enumerate() {
            if span.len() > 1 {
                let Some(source) = self.source_called(&scope.sources, span.end - 3) else { continue };
                return self
                    .column_named(&self.sources[source].columns, &name)
                    .map_or(Referent::Unknown, Referent::Column);
            }
            let column = self.column_named(&scope.columns, &name);
            let item = scope.item_names.iter().find(|(own, ..)| same_name(own, &name));
            return match (column, item, place) {
                (None, None, _) if !scope.is_open => continue,
                (Some(column), Some(&(_, _, same)), _) if same == Some(column) => Referent::Column(column),
                // Whether a subquery sees an outer alias depends on the clause and on the server.
                (_, Some(_), _) if level > 0 => Referent::Unknown,
                (Some(column), Some(&(_, item, _)), Place::Having(grouped)) if !grouped.contains(&column) => {
                    Referent::Item(item)
                }
                (Some(column), ..) => Referent::Column(column),
                (None, Some(&(_, item, _)), Place::GroupOrOrder | Place::Having(_)) if !scope.is_open => {
                    Referent::Item(item)
                }
                _ => Referent::Unknown,
            };
        }
        Referent::Unknown
    }

    /// For a name that a server may never see beside all of its tables.
    pub(super) fn check_unambiguous(&self, span: Span) -> Result<(), SqlError> {
        let (name, columns) =
            (self.syntax.name(span.start), self.scopes.last().map_or(&[][..], |scope| &scope.columns));
        let mut meant = columns.iter().filter(|&&node| self.column_named(&[node], &name).is_some());
        match span.len() == 1 && meant.nth(1).is_some() {
            true => Err(crate::refusal::ambiguous_column(&name)),
            false => Ok(()),
        }
    }

    /// Resolves an expression's names, reads its subqueries, and adds all of it to `block`.
    pub(super) fn bind(&mut self, expression: &Expression, place: Place, block: &mut Block) -> Result<(), SqlError> {
        let aggregates: Vec<Span> =
            expression.calls.iter().filter(|call| call.is_aggregate(self.syntax)).map(|call| call.span).collect();
        let first_use = block.uses.len();
        for &span in &expression.names {
            self.qualify_column(span)?;
            let in_aggregate = matches!(place, Place::Having(_)) && aggregates.iter().any(|call| call.covers(span));
            let of = self.resolve(span, if in_aggregate { Place::GroupOrOrder } else { place });
            match of {
                Referent::Column(node) => self.lowest_node = self.lowest_node.min(node + 1),
                Referent::Unknown => self.lowest_node = 0,
                Referent::Item(_) => {}
            }
            block.uses.push(Use { span, of });
        }
        for call in aggregates.into_iter().filter(|_| self.scopes.len() > 1) {
            let own = self.scopes.last().map_or(&[][..], |scope| &scope.sources);
            let is_outer = |node: NodeId| self.graph.nodes[node].source.is_some_and(|source| !own.contains(&source));
            let mut inside = block.uses[first_use..].iter().filter(|used| call.covers(used.span)).peekable();
            self.has_outer_aggregate |= inside.peek().is_some()
                && inside.all(|used| used.of == Referent::Unknown || used.of.column().is_some_and(is_outer));
        }
        block.calls.extend(expression.calls.iter().cloned());
        for &span in &expression.subqueries {
            block.subqueries.push(self.query(span)?);
        }
        Ok(())
    }

    /// For an expression outside any query, such as a value of an INSERT.
    pub fn bind_alone(&mut self, span: Span) -> Result<Block, SqlError> {
        let mut block = Block::default();
        self.bind(&self.syntax.expression(span)?, Place::Rows, &mut block).map(|()| block)
    }
}
