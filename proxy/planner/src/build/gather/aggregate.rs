//! What the shards send for a split SELECT. Where its aggregates can be added up, that is groups and not rows.

use super::Builder;
use crate::analysis::{Block, ItemValue, NodeId, Query, Use};
use crate::catalog::ColumnType;
use crate::plan::Union;
use crate::syntax::Call;
use crate::text::{Edit, Kind, Span, Template};

/// What a shipped column is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Duty {
    Group,
    /// A partial result, which this function combines.
    Partial(&'static str),
    /// A plain value; in a group, that of any of its rows.
    Carried,
}

pub(super) struct Shipment<'b, 's, 'a> {
    builder: &'b Builder<'s, 'a>,
    block: &'b Block,
    table: &'b str,
    columns: Vec<(Template, Duty, Option<NodeId>)>,
    /// What the last statement has in place of the shipped expressions.
    pub edits: Vec<Edit>,
}

impl<'b, 's, 'a> Shipment<'b, 's, 'a> {
    pub fn new(builder: &'b Builder<'s, 'a>, block: &'b Block, table: &'b str) -> Self {
        Self { builder, block, table, columns: Vec::new(), edits: Vec::new() }
    }

    /// Returns the column's name in the last statement.
    fn add(&mut self, text: Template, duty: Duty, node: Option<NodeId>) -> String {
        let known = self.columns.iter().position(|(.., own)| node.is_some() && *own == node);
        let index = known.unwrap_or(self.columns.len());
        if known.is_none() {
            self.columns.push((text, duty, node));
        }
        format!("{}._rhumb_{}", self.table, index + 1)
    }

    pub fn column(&mut self, node: NodeId, duty: Duty) -> String {
        self.add(self.builder.column_text(node), duty, Some(node))
    }

    fn replace(&mut self, span: Span, with: &str) {
        self.edits.push(Edit { span, with: format!(" {with} ").as_str().into() });
    }

    /// Whether a shard can work the expression out from one of its rows.
    pub fn can_ship(&self, span: Span) -> bool {
        let (block, syntax) = (self.block, self.builder.syntax);
        let mut uses = block.uses.iter().filter(|used| !used.span.is_empty() && span.covers(used.span));
        uses.all(|used| used.of.column().is_some_and(|node| self.builder.owns(block, node)))
            && !block.subqueries.iter().any(|query| span.covers(query.span))
            && !self.builder.is_stateful(span)
            && !block
                .calls
                .iter()
                .any(|call| span.covers(call.span) && (call.window.is_some() || call.is_aggregate(syntax)))
    }

    /// Ships an expression to group by, and returns its name.
    fn group(&mut self, span: Span) -> Option<String> {
        let bare = self.builder.syntax.unwrapped(span);
        let plain = self.block.uses.iter().find(|used| used.span == bare).and_then(|used| used.of.column());
        (self.can_ship(span) && !self.builder.is_fragile(self.block, span))
            .then(|| self.add(self.builder.edited(span, &[]), Duty::Group, plain))
    }

    /// Has the last statement use the shipped value of a grouping expression. One with text in it is worked out again
    /// from its columns, since a literal's collation gives way to others' and a column's does not.
    fn group_in_place(&mut self, span: Span) -> Option<()> {
        let name = self.group(span)?;
        if !self.has_text(span) || self.builder.is_volatile(span) {
            self.replace(span, &name);
        }
        Some(())
    }

    fn has_text(&self, span: Span) -> bool {
        let syntax = self.builder.syntax;
        span.range()
            .any(|at| matches!(syntax.kind(at), Some(Kind::String | Kind::Placeholder)) || syntax.is(at, "COLLATE"))
    }

    /// Whether the result depends on how strongly a MIN or MAX holds its collation, which a partial result forgets.
    fn weighs_collation(&self, call: &Call, query: &Query) -> bool {
        let (block, syntax) = (self.block, self.builder.syntax);
        let mut places = block.items.iter().map(|item| item.span).chain([query.clauses.having, query.clauses.order_by]);
        let around = places.find(|place| place.covers(call.span)).unwrap_or_default();
        let mut beside = block.uses.iter().filter(|used| around.covers(used.span) && !call.span.covers(used.span));
        let is_text = |node: NodeId| self.builder.analysis.graph.nodes[node].collation.is_some();
        syntax.is_any(call.span.start, &["MIN", "MAX"])
            && (call.arguments.range().any(|at| syntax.is(at, "COLLATE"))
                || around.range().any(|at| syntax.is(at, "COERCIBILITY"))
                || self.has_text(call.arguments) && beside.any(|used| used.of.column().is_some_and(is_text)))
    }

    /// Has the shards group their rows, and returns whether that is possible.
    pub fn reduce(&mut self, query: &Query) -> bool {
        let (block, syntax) = (self.block, self.builder.syntax);
        let aggregates: Vec<&Call> = block.calls.iter().filter(|call| call.is_aggregate(syntax)).collect();
        if aggregates.is_empty() && block.group_by.is_empty() {
            let is_plain = block.is_distinct
                && query.clauses.having.is_empty()
                && block.calls.iter().all(|call| call.window.is_none());
            return is_plain && self.group_by_items().is_some();
        }
        self.group_by_keys(query.clauses.has_rollup).is_some()
            && aggregates.into_iter().all(|call| !self.weighs_collation(call, query) && self.aggregate(call).is_some())
    }

    fn group_by_items(&mut self) -> Option<()> {
        for item in &self.block.items {
            match &item.value {
                ItemValue::Star(columns) => {
                    columns.iter().flatten().for_each(|&node| drop(self.column(node, Duty::Group)))
                }
                ItemValue::Expression { span, column: Some(_), .. } => drop(self.group(*span)?),
                ItemValue::Expression { span, .. } => self.group_in_place(*span)?,
            }
        }
        Some(())
    }

    fn group_by_keys(&mut self, has_rollup: bool) -> Option<()> {
        for key in &self.block.group_by {
            let span = Builder::key_span(self.block, key);
            match key.column {
                Some(node) if self.builder.owns(self.block, node) => drop(self.column(node, Duty::Group)),
                // ROLLUP blanks the select items that are the same expression, which only the server can tell.
                None if !has_rollup && (key.item.is_some() || !self.builder.syntax.is_literal(span)) => {
                    self.group_in_place(span)?;
                }
                _ => return None,
            }
        }
        Some(())
    }

    fn aggregate(&mut self, call: &Call) -> Option<()> {
        let syntax = self.builder.syntax;
        let function = syntax.name(call.span.start).to_uppercase();
        if syntax.is(call.arguments.start, "DISTINCT") && ["COUNT", "SUM", "AVG"].contains(&function.as_str()) {
            let arguments = syntax.list(call.arguments.starting_at(call.arguments.start + 1));
            let names = arguments
                .map(|argument| self.exact(argument).and_then(|()| self.group(argument)))
                .collect::<Option<Vec<_>>>()?;
            self.replace(call.span, &format!("{function}(DISTINCT {})", names.join(", ")));
            return Some(());
        }
        let arguments = self.can_ship(call.arguments).then(|| self.builder.edited(call.arguments, &[]))?;
        if ["SUM", "AVG", "MIN", "MAX"].contains(&function.as_str()) {
            self.exact(call.arguments)?;
        }
        let is_instant = |used: &Use| {
            call.span.covers(used.span) && used.of.column().is_some_and(|node| self.builder.is_instant(node))
        };
        // A server that is asked for the moment gives it exactly, but a partial result is a local time.
        let asks_moment =
            syntax.is(call.span.start.wrapping_sub(2), "UNIX_TIMESTAMP") && self.block.uses.iter().any(is_instant);
        // JSON tells true from 1, which a stored value does not.
        let is_in_json = self
            .block
            .calls
            .iter()
            .any(|outer| outer.arguments.covers(call.span) && self.builder.builds_marked_json(outer.span.start));
        if asks_moment
            || is_in_json && ["MIN", "MAX"].contains(&function.as_str())
            || function == "AVG" && self.is_used_as_float(call)
        {
            return None;
        }
        let mut partial = |function: &str, combined: &'static str| {
            let text = Template::from(format!("{function}(").as_str()).append(&arguments).push(")").clone();
            format!("{combined}({})", self.add(text, Duty::Partial(combined), None))
        };
        let whole = match function.as_str() {
            "COUNT" => format!("CAST(COALESCE({}, 0) AS SIGNED)", partial("COUNT", "SUM")),
            "AVG" => format!("({} / NULLIF({}, 0))", partial("SUM", "SUM"), partial("COUNT", "SUM")),
            _ => {
                let same =
                    ["SUM", "MIN", "MAX", "BIT_AND", "BIT_OR", "BIT_XOR"].into_iter().find(|name| *name == function)?;
                partial(same, same)
            }
        };
        self.replace(call.span, &whole);
        Some(())
    }

    /// An average is worked out anew where a double is wanted, to more digits than a quotient of decimals has.
    fn is_used_as_float(&self, average: &Call) -> bool {
        const KEEP_DECIMALS: &[&str] = &[
            "ROUND", "TRUNCATE", "FLOOR", "CEIL", "CEILING", "ABS", "IFNULL", "COALESCE", "IF", "NULLIF", "FORMAT",
            "CONCAT",
        ];
        let (block, builder, syntax) = (self.block, self.builder, self.builder.syntax);
        let mut around = block.calls.iter().filter(|call| call.arguments.covers(average.span));
        let item = block.items.iter().map(|item| item.span).find(|item| item.covers(average.span)).unwrap_or_default();
        let is_float = |node: NodeId| {
            matches!(builder.analysis.graph.nodes[node].kind, Some(ColumnType::Float | ColumnType::Double))
        };
        let mut beside = block.uses.iter().filter(|used| item.covers(used.span) && !average.span.covers(used.span));
        around.any(|call| !syntax.is_any(call.span.start, KEEP_DECIMALS))
            || item.range().any(|at| syntax.kind(at) == Some(Kind::Float))
            || beside.any(|used| used.of.column().is_some_and(is_float))
    }

    /// Whether the expression's value survives as a partial result. A quotient has more digits within a server than
    /// it shows, and bits may come as digits.
    fn exact(&self, span: Span) -> Option<()> {
        let builder = self.builder;
        let divides = span.range().any(|at| builder.syntax.is(at, "/") && !builder.divides_exactly(at));
        let mut columns =
            self.block.uses.iter().filter(|used| span.covers(used.span)).filter_map(|used| used.of.column());
        (!divides
            && !builder.is_fragile(self.block, span)
            && columns.all(|node| builder.analysis.graph.nodes[node].kind != Some(ColumnType::Bits)))
        .then_some(())
    }

    pub fn carries_columns(&self) -> bool {
        self.columns.iter().any(|(_, duty, _)| *duty == Duty::Carried)
    }

    pub fn instants(&self) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|&index| self.columns[index].2.is_some_and(|node| self.builder.is_instant(node)))
            .collect()
    }

    /// As the shards send it, or else as the temporary table has it.
    pub fn select_list(&self, is_sent: bool) -> Template {
        let mut list = Template::from(if self.columns.is_empty() { "1 AS _rhumb_row" } else { "" });
        for (index, (text, _, node)) in self.columns.iter().enumerate() {
            let (before, after) = match *node {
                Some(node) if is_sent => self.builder.for_transport(node),
                Some(node) if self.builder.analysis.graph.nodes[node].default_names_columns => ("NULLIF(", ", NULL)"),
                _ => ("", ""),
            };
            list.push(if index == 0 { "" } else { ", " }).push(before).append(text).push(after);
            list.push(format!(" AS _rhumb_{}", index + 1).as_str());
        }
        list
    }

    pub fn group_by(&self) -> String {
        let positions = (1..).zip(&self.columns).filter(|(_, (_, duty, _))| *duty == Duty::Group);
        let positions: Vec<_> = positions.map(|(position, _): (usize, _)| position.to_string()).collect();
        if positions.is_empty() { String::new() } else { format!(" GROUP BY {}", positions.join(", ")) }
    }

    /// Has each server combine the groups of its own shards.
    pub fn union(&self) -> Union {
        let outer = (1..).zip(&self.columns).map(|(position, (_, duty, _)): (usize, _)| match duty {
            Duty::Partial(function) => format!("{function}(c{position})"),
            Duty::Group | Duty::Carried => format!("c{position}"),
        });
        Union { width: self.columns.len(), outer: outer.collect::<Vec<_>>().join(", "), tail: self.group_by() }
    }
}

impl Builder<'_, '_> {
    /// Whether the `/` at `at` is by 10, 100, 1,000 or 10,000, which the four digits that a quotient gains can hold.
    fn divides_exactly(&self, at: usize) -> bool {
        [&b"10"[..], b"100", b"1000", b"10000"].contains(&self.syntax.text(at + 1)) && !self.syntax.is(at + 2, "^")
    }

    /// Makes the plan depend on the divisors that [`Shipment`] looks at.
    pub(in super::super) fn fix_divisors(&mut self, span: Span) {
        let syntax = self.syntax;
        let divisors: Vec<_> =
            syntax.words(span).filter(|&at| syntax.is(at, "/") && self.divides_exactly(at)).collect();
        self.analysis.fixed.extend(divisors.into_iter().map(|at| at + 1));
    }
}
