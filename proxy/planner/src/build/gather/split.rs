//! Cuts a SELECT in two: the shards run its FROM and WHERE, and the last statement does the rest.

use std::collections::BTreeSet;

use super::aggregate::{Duty, Shipment};
use super::{Gathering, Staging};
use crate::analysis::{Block, ItemValue, NodeId, Query, Referent, share_one_shard};
use crate::plan::{Input, Scatter, Union};
use crate::text::{Edit, Piece, Span, Template};

impl Gathering<'_, '_, '_> {
    /// The block's second half, unless its rows need several shards at once or an outer query's values.
    pub(super) fn split(&mut self, query: &Query, block: &Block) -> Option<Template> {
        let (builder, analysis, clauses) = (self.builder, &self.builder.analysis, &query.clauses);
        let tables: Vec<_> = analysis.sources[block.row_sources.clone()]
            .iter()
            .filter(|source| source.is_read && source.table().is_some())
            .collect();
        let root = block.row_roots.first();
        let is_local = root.is_some() || !tables.is_empty() && share_one_shard(tables);
        if !is_local
            || block.sources.is_empty()
            || block.rows_are_correlated
            || analysis.has_outer_aggregate
            || query.outputs.is_none()
            || builder.needs_derived_whole(block)
            || builder.is_stateful(clauses.rows())
            || analysis.has_temporary(block.row_sources.clone())
            || self.staging.is_some() && self.is_better_copied(query, block)
        {
            return None;
        }
        let rows = clauses.rows();
        let table = format!("_rhumb_part{}", self.splits.len());
        let mut shipment = Shipment::new(builder, block, &table);
        let is_reduced = shipment.reduce(query);
        if !is_reduced {
            shipment = Shipment::new(builder, block, &table);
        }
        let left = self.columns_left(block, rows, &shipment.edits)?;
        for &node in &left {
            let name = shipment.column(
                node,
                if is_reduced && block.group_by.is_empty() && !block.is_distinct { Duty::Group } else { Duty::Carried },
            );
            self.renamed.insert(node, name);
        }
        let is_grouped = block.is_grouped(builder.syntax);
        let is_key = |node: &NodeId| block.group_by.iter().any(|key| key.column == Some(*node));
        self.groups_loosely |=
            is_grouped && !(is_reduced && left.iter().all(is_key)) || is_reduced && shipment.carries_columns();
        let order = if is_grouped || is_reduced { None } else { self.pushed_order(query, block, &shipment) };

        let inlining = builder.inlining_edits(query);
        let instants = shipment.instants();
        let select = |is_sent: bool, lists: &[Edit]| {
            let mut arm = builder.arm_head(query, block, false);
            arm.append(&shipment.select_list(is_sent))
                .push(" FROM ")
                .append(&builder.edited(rows, &[lists, &inlining].concat()));
            arm.push(shipment.group_by().as_str());
            arm
        };
        let write = |lists: &[Edit]| {
            let mut arm = select(true, lists);
            arm.append(&order.clone().unwrap_or_default()).push(Piece::Slot(lists.len()));
            arm.push(self.staging.map_or("", Staging::lock)).clone()
        };
        let literals = block.lists.iter().filter(|(_, list)| list.members.is_empty());
        let no_keys: Vec<Edit> = literals.map(|(_, list)| Edit { span: list.span, with: "NULL".into() }).collect();
        let shape = select(false, &no_keys).push(" LIMIT 0").clone();
        let arms = match root {
            Some(root) => builder.scatter(root, Some(block), write),
            None => {
                Scatter { template: write(&[]), needs: analysis.needs(block.row_sources.clone()), lists: Vec::new() }
            }
        };
        // Where no group spans shards, there is nothing for a server to add up.
        let union =
            if is_reduced && query.roots.is_empty() && root.is_some() { shipment.union() } else { Union::default() };
        let limit = clauses.limit.filter(|_| order.is_some());
        self.splits.push(Input {
            table: table.clone(),
            name: None,
            union,
            lookup: None,
            instants,
            shape,
            arms,
            limit,
            declared: Vec::new(),
        });

        let mut edits = shipment.edits;
        edits.push(Edit { span: rows, with: format!(" {table} ").as_str().into() });
        edits.extend(self.name_edits(block));
        for subquery in block.subqueries.iter().filter(|subquery| !rows.covers(subquery.span)) {
            edits.push(Edit { span: subquery.span, with: crate::with_stack(|| self.lift(subquery)) });
        }
        Some(builder.edited(query.body_span, &edits))
    }

    /// In a write: an arm's lock does not reach into its subqueries, and only a copy can narrow another table's rows.
    fn is_better_copied(&self, query: &Query, block: &Block) -> bool {
        let (analysis, rows) = (&self.builder.analysis, query.clauses.rows());
        block.subqueries.iter().any(|subquery| rows.covers(subquery.span))
            || block.sources.iter().any(|&source| analysis.sources[source].query().is_some())
            || !block.is_grouped(self.builder.syntax)
                && query.clauses.limit.is_none()
                && query.outputs.iter().flatten().any(|&output| analysis.graph.is_supplier(output))
    }

    /// The block's own columns that its second half mentions outside `shipped`. `None` if a name is in doubt.
    fn columns_left(&self, block: &Block, rows: Span, shipped: &[Edit]) -> Option<BTreeSet<NodeId>> {
        let is_left =
            |span: Span| !span.is_empty() && !rows.covers(span) && !shipped.iter().any(|edit| edit.span.covers(span));
        let mut referents: Vec<Referent> =
            block.uses.iter().filter(|used| is_left(used.span)).map(|used| used.of).collect();
        for subquery in block.subqueries.iter().filter(|subquery| is_left(subquery.span)) {
            self.builder.each_block(subquery, &mut |inner| referents.extend(inner.uses.iter().map(|used| used.of)));
        }
        let stars = block.items.iter().flat_map(|item| match &item.value {
            ItemValue::Star(columns) => columns.as_deref().unwrap_or_default(),
            ItemValue::Expression { .. } => &[],
        });
        let mentioned = referents.iter().filter_map(|referent| referent.column()).chain(stars.copied());
        let own = mentioned.filter(|&node| self.builder.owns(block, node));
        (!referents.contains(&Referent::Unknown)).then(|| own.collect())
    }

    /// The ORDER BY under which each shard need give only its first rows, if the query has a LIMIT that allows that.
    fn pushed_order(&self, query: &Query, block: &Block, shipment: &Shipment) -> Option<Template> {
        let builder = self.builder;
        let needs_all_rows = block.is_distinct
            || !query.clauses.having.is_empty()
            || block.calls.iter().any(|call| call.window.is_some())
            || builder.is_stateful(query.span)
            || builder.effects.counts_found_rows;
        query.clauses.limit.filter(|_| !needs_all_rows)?;
        let mut order = Template::default();
        for (index, key) in block.order_by.iter().enumerate() {
            let span = super::Builder::key_span(block, key);
            let text = match key.column {
                Some(node) if builder.owns(block, node) => builder.column_text(node),
                // A literal would be read as a position.
                None if shipment.can_ship(span) && !builder.syntax.is_literal(builder.syntax.unwrapped(span)) => {
                    builder.edited(span, &[])
                }
                _ => return None,
            };
            order.push(if index == 0 { " ORDER BY " } else { ", " }).append(&text).push(if key.is_descending {
                " DESC"
            } else {
                ""
            });
        }
        Some(order)
    }
}

impl super::Builder<'_, '_> {
    pub(super) fn owns(&self, block: &Block, node: NodeId) -> bool {
        self.analysis.graph.nodes[node].source.is_some_and(|source| block.sources.contains(&source))
    }
}
