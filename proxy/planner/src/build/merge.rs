//! A query that each shard can answer for its own rows, so that only ORDER BY and LIMIT are left to the proxy.

use super::Builder;
use crate::Flavor;
use crate::analysis::{Block, ItemValue, NodeId, Query, Referent, Root, SortKey};
use crate::catalog::ColumnType;
use crate::plan::{Merge, MergeKey, Union};
use crate::text::{Edit, Piece, Span, Template};

/// How the proxy comes to compare a key as the server does.
enum Comparing {
    Plainly,
    ByWeights,
    /// Through a number that the arm works out: the text before and after the key.
    Through(&'static str, &'static str),
}

impl Builder<'_, '_> {
    /// `None` if only a server can put the rows in order.
    pub(super) fn merge(&self, query: &Query, block: &Block, root: &Root) -> Option<Merge> {
        let (clauses, visible) = (&query.clauses, query.outputs.as_ref()?.len());
        let has_plain_rows = clauses.group_by.is_empty() && clauses.having.is_empty() && !block.is_distinct;
        if self.effects.counts_found_rows && !has_plain_rows {
            return None;
        }
        let sorts_groups = block.order_by.is_empty() && self.syntax.dialect.flavor == Flavor::MariaDb;
        let order = if sorts_groups { &block.group_by } else { &block.order_by };
        let inlining = self.inlining_edits(query);
        let (mut hidden, mut extras, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        let (mut arm_order, mut outer_order) = (Vec::new(), Vec::new());
        for key in order {
            let text = self.key_text(block, key, &inlining)?;
            let mut hide = |text| {
                hidden.push(text);
                visible + hidden.len() - 1
            };
            if key.output.is_none() && block.is_distinct {
                return None;
            }
            let sorted = key.output.unwrap_or_else(|| hide(text.clone()));
            let (column, weights) = match self.comparing(block, key)? {
                Comparing::Plainly => (sorted, None),
                Comparing::Through(before, after) => {
                    (hide(Template::from(before).append(&text).push(after).clone()), None)
                }
                Comparing::ByWeights => {
                    let name = format!("c{}", sorted + 1);
                    let (empty, space) = (format!("LEFT({name}, 0)"), format!("CONCAT(LEFT({name}, 0), ' ')"));
                    extras
                        .push(format!(", WEIGHT_STRING({name}), IF({space} = {empty}, WEIGHT_STRING({space}), NULL)"));
                    (sorted, Some(2 * (extras.len() - 1)))
                }
            };
            let direction = if key.is_descending { " DESC" } else { "" };
            arm_order.push(format!("{}{direction}", sorted + 1));
            outer_order.push(format!("{}{direction}", column + 1));
            keys.push(MergeKey { column, weights, is_descending: key.is_descending });
        }
        let width = visible + hidden.len();
        keys.iter_mut().filter_map(|key| key.weights.as_mut()).for_each(|weights| *weights += width);
        let order_by = |members: &[String]| {
            if members.is_empty() { String::new() } else { format!(" ORDER BY {}", members.join(", ")) }
        };
        let arms = self.scatter(root, Some(block), |lists| {
            let edits = [lists, &inlining].concat();
            let mut arm = self.arm_head(query, block, true);
            arm.append(&self.edited(clauses.items, &edits));
            for (number, key) in hidden.iter().enumerate() {
                arm.push(", ").append(key).push(format!(" AS _rhumb_{number}").as_str());
            }
            let end = [clauses.from, clauses.filter, clauses.group_by, clauses.having, clauses.windows]
                .map(|clause| clause.end);
            arm.push(" ")
                .append(&self.edited(Span::new(clauses.items.end, end.into_iter().max().unwrap_or(0)), &edits));
            arm.push(order_by(&arm_order).as_str())
                .push(Piece::Slot(lists.len()))
                .push(" ")
                .push(Piece::Tokens(clauses.lock));
            arm
        });
        let count = |lists: &[Edit]| {
            let rows = clauses.rows();
            Template::from("SELECT COUNT(*) FROM ").append(&self.edited(rows, &[lists, &inlining].concat())).clone()
        };
        let counts = self.effects.counts_found_rows.then(|| self.scatter(root, Some(block), count));
        let outer = if extras.is_empty() { String::new() } else { format!("*{}", extras.concat()) };
        Some(Merge {
            arms,
            counts,
            limit: clauses.limit,
            union: Union { width, outer, tail: order_by(&outer_order) },
            keys,
            visible,
        })
    }

    /// The expression that a key stands for: itself, or the select item that it names.
    pub(super) fn key_span(block: &Block, key: &SortKey) -> Span {
        match key.item.map(|item| &block.items[item].value) {
            Some(ItemValue::Expression { span, .. }) => *span,
            _ => key.span,
        }
    }

    /// A key as a select item, where no alias can be used. `None` if that cannot be written.
    fn key_text(&self, block: &Block, key: &SortKey, inlining: &[Edit]) -> Option<Template> {
        if let Some(node) = key.column {
            return Some(self.column_text(node));
        }
        let (span, mut edits) = (Self::key_span(block, key), inlining.to_vec());
        // A bound number may be taken for a column's position.
        if self.syntax.kind(span.start) == Some(crate::text::Kind::Placeholder) && span.len() == 1 && key.item.is_none()
        {
            return None;
        }
        for used in block.uses.iter().filter(|used| !used.span.is_empty() && span.covers(used.span)) {
            match used.of {
                Referent::Item(item) => {
                    let ItemValue::Expression { span, .. } = block.items[item].value else { return None };
                    let with = Template::from(" (").append(&self.edited(span, inlining)).push(") ").clone();
                    edits.push(Edit { span: used.span, with });
                }
                Referent::Unknown => return None,
                Referent::Column(_) => {}
            }
        }
        Some(self.edited(span, &edits))
    }

    fn comparing(&self, block: &Block, key: &SortKey) -> Option<Comparing> {
        let node = |node: NodeId| &self.analysis.graph.nodes[node];
        if let Some(column) = key.column.map(node).filter(|column| column.kind.is_some()) {
            return match column.kind? {
                ColumnType::Integer { .. }
                | ColumnType::Date
                | ColumnType::Scalar
                | ColumnType::Year
                | ColumnType::Double => Some(Comparing::Plainly),
                ColumnType::Float => Some(Comparing::Through("", " + 0e0")),
                ColumnType::Listed | ColumnType::Bits => Some(Comparing::Through("", " + 0")),
                ColumnType::Timestamp => Some(Comparing::Through("UNIX_TIMESTAMP(", ")")),
                ColumnType::Characters(_) | ColumnType::Long if self.has_plain_weights(column.collation.as_deref()) => {
                    Some(Comparing::ByWeights)
                }
                _ => None,
            };
        }
        // An expression's type is not known, so it must be made of nothing that compares in a way of its own.
        let span = Self::key_span(block, key);
        let named_items = block.uses.iter().filter(|used| span.covers(used.span)).filter_map(|used| match used.of {
            Referent::Item(item) => Some(block.items[item].span),
            _ => None,
        });
        let spans: Vec<Span> = named_items.chain([span]).collect();
        let is_inside = |inner: Span| !inner.is_empty() && spans.iter().any(|span| span.covers(inner));
        let mut columns =
            block.uses.iter().filter(|used| is_inside(used.span)).filter_map(|used| used.of.column()).map(node);
        let is_special = |at| {
            let name = self.syntax.name(at).to_ascii_uppercase();
            self.syntax.is_name(at)
                && (name.contains("JSON")
                    || ["FLOAT", "INET4", "INET6", "UUID"].contains(&name.as_str())
                    || self.syntax.is(at - 1, "COLLATE") && !self.has_plain_weights(Some(&name.to_lowercase())))
        };
        let is_plain = columns.all(|column| {
            !matches!(
                column.kind,
                None | Some(
                    ColumnType::Float
                        | ColumnType::Listed
                        | ColumnType::Bits
                        | ColumnType::Timestamp
                        | ColumnType::Other
                )
            ) && self.has_plain_weights(column.collation.as_deref())
        }) && key.column.is_none()
            && !spans.iter().any(|&span| self.is_fragile(block, span))
            && !block.subqueries.iter().any(|query| is_inside(query.span))
            && !spans.iter().flat_map(|span| span.range()).any(is_special);
        is_plain.then_some(Comparing::ByWeights)
    }

    /// Whether weights compare byte by byte once the shorter is padded. Those of a padding collation with several
    /// levels do not, nor those of MariaDB's CHAR without padding.
    fn has_plain_weights(&self, collation: Option<&str>) -> bool {
        let has_levels = |name: &str| {
            ["_as_", "_cs", "_w2", "nopad", "german2", "latin1_german"].iter().any(|mark| name.contains(mark))
        };
        collation.is_none_or(|name| {
            !has_levels(name) || name.contains("_0900_") && self.syntax.dialect.flavor == Flavor::MySql
        })
    }
}
