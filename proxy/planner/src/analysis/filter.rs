//! What WHERE and ON say of which rows matter. Every fact noted here is false for NULL, so it also holds for a table
//! that an outer join may fill with NULLs.

use std::collections::BTreeMap;

use rhumb_wire::SqlError;

use super::scope::Place;
use super::{Analysis, Block, NodeId, SourceId};
use crate::routing::{KeyList, Keys};
use crate::syntax::{Comparison, Condition, Expression, Operand};
use crate::text::Span;

impl Analysis<'_, '_> {
    /// Reads a condition that drops rows of the `narrowed` sources. Those in `filtered` have no rows of NULLs.
    pub(super) fn filter(
        &mut self,
        span: Span,
        narrowed: &[SourceId],
        filtered: &[SourceId],
        block: &mut Block,
    ) -> Result<(), SqlError> {
        for (span, expression) in self.syntax.conjuncts(span)? {
            let first_use = block.uses.len();
            self.bind(&expression, Place::Rows, block)?;
            let mut sources = block.uses[first_use..].iter().map(|used| self.graph.nodes[used.of.column()?].source);
            if let Some(Some(source)) = sources.next()
                && sources.all(|other| other == Some(source))
                && filtered.contains(&source)
                && expression.subqueries.is_empty()
            {
                self.sources[source].filters.push(span);
            }
            let condition = self.syntax.condition(&expression);
            self.link(&condition, true, narrowed, block);
            for (node, keys) in self.restrictions(&condition) {
                if self.belongs_to(node, narrowed) {
                    block.lists.extend(self.key_list(span, &expression, &keys).map(|list| (node, list)));
                    self.graph.restrict(node, keys);
                }
            }
        }
        Ok(())
    }

    /// The list in the condition at `span` that gives `keys`, if its members can be sent as they are.
    fn key_list(&self, span: Span, expression: &Expression, keys: &Keys) -> Option<KeyList> {
        let each = match keys {
            Keys::In(list) => return Some(KeyList { span: *list, separator: ",", members: Vec::new() }),
            Keys::Any(each) => each,
            _ => return None,
        };
        let (span, separator, members) = self.syntax.alternatives(span, expression)?;
        let is_plain = expression.subqueries.is_empty() && !self.edits.iter().any(|edit| span.covers(edit.span));
        (is_plain && members.len() == each.len()).then(|| KeyList {
            span,
            separator,
            members: members.into_iter().zip(each.iter().cloned()).collect(),
        })
    }

    fn belongs_to(&self, node: NodeId, sources: &[SourceId]) -> bool {
        self.graph.nodes[node].source.is_some_and(|source| sources.contains(&source))
    }

    pub(super) fn equate(&mut self, left: NodeId, right: NodeId, narrowed: &[SourceId]) {
        for (leader, follower) in [(left, right), (right, left)] {
            self.graph.nodes[follower].is_joined = true;
            if self.belongs_to(follower, narrowed) {
                self.graph.follow(leader, follower);
            }
        }
    }

    fn column(&self, operand: Operand) -> Option<NodeId> {
        let Operand::Name(span) = operand else { return None };
        self.resolve(span, Place::Rows).column()
    }

    /// Notes the columns that must be equal.
    fn link(&mut self, condition: &Condition, must_hold: bool, narrowed: &[SourceId], block: &Block) {
        match condition {
            Condition::All(members) | Condition::Any(members) => {
                let must_hold = must_hold && matches!(condition, Condition::All(_));
                crate::with_stack(|| members.iter().for_each(|member| self.link(member, must_hold, narrowed, block)));
            }
            &Condition::Compare(left, Comparison::Equal, right) if must_hold => {
                if let Some((left, right)) = self.column(left).zip(self.column(right)) {
                    self.equate(left, right, narrowed);
                }
            }
            &Condition::Compare(left, comparison @ (Comparison::In | Comparison::NotIn), Operand::Subquery(span)) => {
                let query = block.subqueries.iter().rev().find(|query| query.span == span);
                let output = query.and_then(|query| query.outputs.as_ref()?.first().copied());
                let Some((column, output)) = self.column(left).zip(output) else { return };
                // A NULL on either side, on any shard, turns the answer of NOT IN.
                let has_no_null = [column, output].iter().all(|&node| self.graph.nodes[node].is_never_null);
                if comparison == Comparison::In || has_no_null {
                    self.graph.follow(column, output);
                }
                if comparison == Comparison::In && must_hold && self.belongs_to(column, narrowed) {
                    self.graph.note_membership(column, output);
                }
            }
            Condition::Compare(..) => {}
        }
    }

    /// The values that each column must have.
    fn restrictions(&self, condition: &Condition) -> BTreeMap<NodeId, Keys> {
        let (Condition::All(members) | Condition::Any(members)) = condition else {
            return self.restriction(condition).into_iter().collect();
        };
        let mut columns: BTreeMap<NodeId, Vec<Keys>> = BTreeMap::new();
        for (node, keys) in members.iter().flat_map(|member| crate::with_stack(|| self.restrictions(member))) {
            columns.entry(node).or_default().push(keys);
        }
        let combine = |(node, keys): (NodeId, Vec<Keys>)| match condition {
            Condition::All(_) => Some((node, Keys::all(keys))),
            _ => (keys.len() == members.len()).then_some((node, Keys::Any(keys))),
        };
        columns.into_iter().filter_map(combine).collect()
    }

    fn restriction(&self, condition: &Condition) -> Option<(NodeId, Keys)> {
        let &Condition::Compare(left, comparison, right) = condition else { return None };
        let (column, comparison, value) = match (left, comparison) {
            (Operand::Literal(_), Comparison::AtMost) => (right, Comparison::AtLeast, left),
            (Operand::Literal(_), Comparison::AtLeast) => (right, Comparison::AtMost, left),
            (Operand::Literal(_), Comparison::Below) => (right, Comparison::Above, left),
            (Operand::Literal(_), Comparison::Above) => (right, Comparison::Below, left),
            (Operand::Literal(_), _) => (right, comparison, left),
            _ => (left, comparison, right),
        };
        let keys = match (comparison, value) {
            (Comparison::Equal, Operand::Literal(at)) => Keys::Equal(at),
            (Comparison::NullSafeEqual, Operand::Literal(at)) => Keys::NullSafeEqual(at),
            (Comparison::AtMost, Operand::Literal(at)) => Keys::AtMost(at),
            (Comparison::AtLeast, Operand::Literal(at)) => Keys::AtLeast(at),
            (Comparison::Below, Operand::Literal(at)) => Keys::Below(at),
            (Comparison::Above, Operand::Literal(at)) => Keys::Above(at),
            (Comparison::In, Operand::Literals(list)) => Keys::In(list),
            _ => return None,
        };
        Some((self.column(column)?, keys))
    }
}
