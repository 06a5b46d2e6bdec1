//! Inputs that are one table's rows, narrowed to the columns and rows that matter.

use std::collections::BTreeSet;

use super::super::Builder;
use super::Staging;
use crate::analysis::{NodeId, SourceId};
use crate::catalog::ColumnType;
use crate::plan::{Input, Leader, Lookup, Scatter, Union};
use crate::syntax::Limit;
use crate::text::{Piece, Template};

const MOST_INDEXES: usize = 8;
/// What an index holds of four-byte characters under any row format.
const LONGEST_INDEXED_TEXT: u64 = 191;

/// A table whose copy a rehearsed write changes.
pub(in crate::build) struct Target {
    pub source: SourceId,
    /// Those needed besides the ones that the statement reads.
    pub columns: Vec<NodeId>,
    pub added: Vec<Added>,
    /// Definitions of columns, in place of those that the server would give them.
    pub declared: Vec<String>,
    pub selection: Option<Selection>,
}

/// A column that only the copy has.
pub(in crate::build) struct Added {
    pub name: String,
    /// An expression of its type.
    pub shape: String,
    /// Without one, it starts as 0.
    pub copy_of: Option<NodeId>,
}

/// What each shard gets after the table, in place of the table's own filters.
#[derive(Clone)]
pub(in crate::build) struct Selection {
    pub scatter: Scatter,
    pub limit: Option<Limit>,
}

pub(in crate::build) fn copy_name(source: SourceId) -> String {
    format!("_rhumb_copy{source}")
}

impl Builder<'_, '_> {
    /// Those likely to be small come first, so that their values can narrow the others.
    pub(super) fn copies(
        &self,
        mut sources: Vec<SourceId>,
        needed: &BTreeSet<NodeId>,
        staging: Option<&Staging>,
    ) -> Vec<Input> {
        let analysis = &self.analysis;
        sources.sort_by_key(|&number| {
            let source = &analysis.sources[number];
            (
                source.key().is_none_or(|(_, key)| self.temporary_leader(key).is_none()),
                source.key().is_none_or(|(_, key)| analysis.keys(key).is_open()),
                source.filters.is_empty(),
                source.key().is_some(),
            )
        });
        let columns: Vec<Vec<NodeId>> = sources.iter().map(|&source| self.columns_to_copy(source, needed)).collect();
        (0..)
            .zip(sources)
            .map(|(index, source)| self.copy(source, &columns[index], &columns[..index], staging))
            .collect()
    }

    fn columns_to_copy(&self, source: SourceId, needed: &BTreeSet<NodeId>) -> Vec<NodeId> {
        let nodes = &self.analysis.sources[source].columns;
        let needs_all =
            nodes.iter().any(|node| needed.contains(node) && self.analysis.graph.nodes[*node].default_names_columns);
        nodes.iter().copied().filter(|node| needs_all || needed.contains(node)).collect()
    }

    fn copy(&self, number: SourceId, columns: &[NodeId], earlier: &[Vec<NodeId>], staging: Option<&Staging>) -> Input {
        let (source, nodes) = (&self.analysis.sources[number], &self.analysis.graph.nodes);
        let target = staging.and_then(|staging| staging.targets.iter().find(|target| target.source == number));
        let added = target.map_or(&[][..], |target| &target.added);
        let select = |mut list: Vec<String>| {
            list.extend(list.is_empty().then(|| "1 AS _rhumb_row".to_owned()));
            Template::from(format!("SELECT {} FROM ", list.join(", ")).as_str())
                .append(&self.edited(source.span, &[]))
                .clone()
        };
        let sent: Vec<Option<NodeId>> =
            columns.iter().copied().map(Some).chain(added.iter().map(|added| added.copy_of)).collect();
        let transported = |node: NodeId| {
            let (before, after) = self.for_storing(node);
            format!("{before}{}{after}", self.name_of(node))
        };
        let Selection { scatter, limit } =
            target.and_then(|target| target.selection.clone()).unwrap_or_else(|| self.filters(number));
        let mut template = select(sent.iter().map(|node| node.map_or("0".to_owned(), transported)).collect());
        template.append(&scatter.template).push(if target.is_some() {
            " FOR UPDATE"
        } else {
            staging.map_or("", Staging::lock)
        });
        let shapes = added.iter().map(|added| format!("{} AS {}", added.shape, added.name));
        let can_be_indexed = |node: &&NodeId| match nodes[**node].kind {
            Some(ColumnType::Characters(length)) => (1..=LONGEST_INDEXED_TEXT).contains(&length),
            kind => !matches!(kind, None | Some(ColumnType::Long | ColumnType::Other)),
        };
        let joined = columns.iter().filter(|&&node| nodes[node].is_joined).filter(can_be_indexed);
        let keys = joined.take(MOST_INDEXES).map(|&node| format!("KEY ({})", self.name_of(node)));
        Input {
            table: copy_name(number),
            name: source.table().map(|table| table.name.clone()),
            union: Union::default(),
            lookup: self
                .lookup(number, columns, earlier)
                .filter(|_| target.is_none_or(|target| target.selection.is_none())),
            arms: Scatter { template, ..scatter },
            limit,
            instants: (0..sent.len()).filter(|&index| sent[index].is_some_and(|node| self.is_instant(node))).collect(),
            shape: select(columns.iter().map(|&node| self.name_of(node)).chain(shapes).collect())
                .push(" LIMIT 0")
                .clone(),
            declared: target.iter().flat_map(|target| target.declared.clone()).chain(keys).collect(),
        }
    }

    fn filters(&self, source: SourceId) -> Selection {
        let mut template = Template::from(" WHERE TRUE");
        // The last statement applies the filters again, which a random one would not survive.
        for &filter in self.analysis.sources[source].filters.iter().filter(|&&filter| !self.is_volatile(filter)) {
            template.push(" AND (").append(&self.edited(filter, &[])).push(")");
        }
        template.push(Piece::Slot(0));
        let needs = self.analysis.need(source).into_iter().collect();
        Selection { scatter: Scatter { template, needs, lists: Vec::new() }, limit: None }
    }

    fn lookup(&self, source: SourceId, columns: &[NodeId], earlier: &[Vec<NodeId>]) -> Option<Lookup> {
        let (graph, key) = (&self.analysis.graph, self.analysis.sources[source].key());
        let integers = columns.iter().filter(|&&node| graph.nodes[node].kind.is_some_and(ColumnType::is_integer));
        let lookups = integers.filter(|_| !self.analysis.has_outer_aggregate).filter_map(|&node| {
            let leaders = graph.suppliers(node);
            let copied = (0..).zip(earlier).find_map(|(input, columns)| {
                Some(Leader::Input { input, column: columns.iter().position(|column| leaders.contains(column))? })
            });
            let leader = self.temporary_leader(node).map(Leader::Temporary).or(copied)?;
            let rule = key.filter(|&(_, key)| key == node).map(|(rule, _)| rule.clone());
            Some(Lookup { leader, name: graph.nodes[node].name.clone()?, rule })
        });
        lookups.min_by_key(|lookup| match lookup.leader {
            Leader::Temporary(_) => (0, lookup.rule.is_none()),
            Leader::Input { input, .. } => (1 + input, lookup.rule.is_none()),
        })
    }

    /// A query for the values of a temporary table's column that `node` must equal.
    fn temporary_leader(&self, node: NodeId) -> Option<Template> {
        let analysis = &self.analysis;
        let leaders = analysis.names_temporary.then(|| analysis.graph.suppliers(node))?;
        leaders.into_iter().find_map(|leader| {
            let source = analysis.graph.nodes[leader].source.filter(|source| analysis.temporaries.contains(source))?;
            let (name, table) = (self.name_of(leader), self.edited(analysis.sources[source].span, &[]));
            let mut query = Template::from(format!("SELECT DISTINCT {name} FROM ").as_str());
            Some(query.append(&table).push(format!(" WHERE {name} IS NOT NULL").as_str()).clone())
        })
    }
}
