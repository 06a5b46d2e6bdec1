//! Inputs that are one table's rows, narrowed to the columns and rows that matter.

use std::collections::BTreeSet;

use super::super::Builder;
use crate::analysis::{NodeId, SourceId};
use crate::catalog::ColumnType;
use crate::plan::{Input, Lookup, Scatter, Union};
use crate::quote_name;
use crate::text::{Piece, Template};

const MOST_INDEXES: usize = 8;
/// What an index holds of four-byte characters under any row format.
const LONGEST_INDEXED_TEXT: u64 = 191;

pub(super) fn table_name(source: SourceId) -> String {
    format!("_rhumb_copy{source}")
}

impl Builder<'_, '_> {
    /// Those likely to be small come first, so that their values can narrow the others.
    pub(super) fn copies(&self, mut sources: Vec<SourceId>, needed: &BTreeSet<NodeId>) -> Vec<Input> {
        let analysis = &self.analysis;
        sources.sort_by_key(|&number| {
            let source = &analysis.sources[number];
            (
                source.key().is_none_or(|(_, key)| analysis.keys(key).is_open()),
                source.filters.is_empty(),
                source.key().is_some(),
            )
        });
        let columns_of = |&source: &SourceId| {
            analysis.sources[source].columns.iter().copied().filter(|node| needed.contains(node)).collect()
        };
        let columns: Vec<Vec<NodeId>> = sources.iter().map(columns_of).collect();
        (0..).zip(sources).map(|(index, source)| self.copy(source, &columns[index], &columns[..index])).collect()
    }

    fn copy(&self, number: SourceId, columns: &[NodeId], earlier: &[Vec<NodeId>]) -> Input {
        let (source, nodes) = (&self.analysis.sources[number], &self.analysis.graph.nodes);
        let name = |node: NodeId| nodes[node].name.clone().unwrap_or_default();
        let select = |is_sent: bool| {
            let column = |&node: &NodeId| {
                let (before, after) = if is_sent { self.for_transport(node) } else { ("", "") };
                format!("{before}{}{after}", quote_name(&name(node)))
            };
            let list = if columns.is_empty() {
                "1 AS _rhumb_row".to_owned()
            } else {
                columns.iter().map(column).collect::<Vec<_>>().join(", ")
            };
            Template::from(format!("SELECT {list} FROM ").as_str()).append(&self.edited(source.span, &[])).clone()
        };
        let mut template = select(true);
        template.push(" WHERE TRUE");
        // The last statement applies the filters again, which a random one would not survive.
        for &filter in source.filters.iter().filter(|&&filter| !self.is_volatile(filter)) {
            template.push(" AND (").append(&self.edited(filter, &[])).push(")");
        }
        template.push(Piece::Slot(0));
        let can_be_indexed = |node: &&NodeId| match nodes[**node].kind {
            Some(ColumnType::Characters(length)) => (1..=LONGEST_INDEXED_TEXT).contains(&length),
            kind => !matches!(kind, None | Some(ColumnType::Long | ColumnType::Other)),
        };
        let joined = columns.iter().filter(|&&node| nodes[node].is_joined).filter(can_be_indexed);
        Input {
            table: table_name(number),
            union: Union::default(),
            lookup: self.lookup(number, columns, earlier),
            arms: Scatter { template, needs: self.analysis.need(number).into_iter().collect(), lists: Vec::new() },
            limit: None,
            instants: (0..columns.len()).filter(|&index| self.is_instant(columns[index])).collect(),
            shape: select(false).push(" LIMIT 0").clone(),
            indexed: joined.take(MOST_INDEXES).map(|&node| name(node)).collect(),
        }
    }

    fn lookup(&self, source: SourceId, columns: &[NodeId], earlier: &[Vec<NodeId>]) -> Option<Lookup> {
        let (graph, key) = (&self.analysis.graph, self.analysis.sources[source].key());
        let integers = columns.iter().filter(|&&node| graph.nodes[node].kind.is_some_and(ColumnType::is_integer));
        let lookups = integers.filter(|_| !self.analysis.has_outer_aggregate).filter_map(|&node| {
            let leaders = graph.leaders(node);
            let (input, column) = (0..).zip(earlier).find_map(|(input, columns)| {
                Some((input, columns.iter().position(|column| leaders.contains(column))?))
            })?;
            let rule = key.filter(|&(_, key)| key == node).map(|(rule, _)| rule.clone());
            Some(Lookup { input, column, name: graph.nodes[node].name.clone()?, rule })
        });
        lookups.min_by_key(|lookup| (lookup.input, lookup.rule.is_none()))
    }
}
