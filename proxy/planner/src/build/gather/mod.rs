//! Any other query: the shards give what they can work out alone, and a server finishes on temporary tables.
//!
//! A SELECT whose FROM and WHERE are local to a shard is cut in two by `split`. In any other, each table is copied
//! by `copy`. Both go on into subqueries, and what is left is the last statement.

mod aggregate;
mod copy;
mod split;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use copy::{Added, Selection, Target, copy_name};

use super::Builder;
use crate::analysis::{Block, Body, ItemValue, Node, NodeId, Query, Referent, Source, SourceId, SourceKind};
use crate::catalog::{ColumnType, same_name};
use crate::plan::{Gather, Input};
use crate::text::{Edit, Span, Template};

/// What a write or a locking read adds to a gather.
#[derive(Default)]
pub(super) struct Staging {
    /// For the last statement.
    pub edits: Vec<Edit>,
    pub targets: Vec<Target>,
    pub is_for_update: bool,
}

impl Staging {
    /// A write locks what it reads, and so reads the latest rows, as on one server.
    fn lock(&self) -> &'static str {
        if self.is_for_update { " FOR UPDATE" } else { " LOCK IN SHARE MODE" }
    }
}

struct Gathering<'b, 's, 'a> {
    builder: &'b Builder<'s, 'a>,
    staging: Option<&'b Staging>,
    /// The inputs from split queries.
    splits: Vec<Input>,
    copied: Vec<SourceId>,
    /// What the last statement calls the columns of split queries.
    renamed: BTreeMap<NodeId, String>,
    groups_loosely: bool,
}

impl Builder<'_, '_> {
    pub(super) fn gather(&self, query: &Query, staging: Option<&Staging>) -> Gather {
        let mut gathering = Gathering {
            builder: self,
            staging,
            splits: Vec::new(),
            copied: Vec::new(),
            renamed: BTreeMap::new(),
            groups_loosely: false,
        };
        let last = gathering.lift(query);
        let mut needed = BTreeSet::new();
        self.each_block(query, &mut |block| needed.extend(self.columns_needed(block)));
        for target in staging.iter().flat_map(|staging| &staging.targets) {
            needed.extend(target.columns.iter().copied().chain(target.added.iter().filter_map(|added| added.copy_of)));
        }
        let has_float = needed.iter().any(|&node| self.analysis.graph.nodes[node].kind == Some(ColumnType::Float))
            || self.syntax.words(query.span).any(|at| self.syntax.is(at, "FLOAT"));
        let mut inputs = self.copies(gathering.copied, &needed, staging);
        inputs.append(&mut gathering.splits);
        Gather { inputs, last, groups_loosely: gathering.groups_loosely, has_float }
    }

    pub(super) fn is_instant(&self, node: NodeId) -> bool {
        self.analysis.graph.nodes[node].kind == Some(ColumnType::Timestamp)
    }

    /// What goes before and after a column so that its value reaches the proxy whole and unambiguous.
    pub(super) fn for_transport(&self, node: NodeId) -> (&'static str, &'static str) {
        match self.analysis.graph.nodes[node].kind {
            Some(ColumnType::Timestamp) => ("UNIX_TIMESTAMP(", ")"),
            Some(ColumnType::Bits | ColumnType::Listed) => ("", " | 0"),
            _ => ("", ""),
        }
    }

    /// The same for a value that is only stored again. Text that utf8mb4 may not hold exactly goes as its bytes.
    pub(super) fn for_storing(&self, node: NodeId) -> (&'static str, &'static str) {
        let Node { kind, collation, .. } = &self.analysis.graph.nodes[node];
        let survives = |collation: &String| collation.starts_with("utf8") || collation.starts_with("latin1_");
        match kind {
            Some(ColumnType::Characters(_) | ColumnType::Long) if !collation.iter().all(survives) => {
                ("CAST(", " AS BINARY)")
            }
            _ => self.for_transport(node),
        }
    }

    /// Visits the blocks of `query` and of all queries within it.
    pub(super) fn each_block<'q>(&'q self, query: &'q Query, visit: &mut dyn FnMut(&'q Block)) {
        let mut pending = vec![query];
        while let Some(query) = pending.pop() {
            match &query.body {
                Body::Compound(arms) => pending.extend(arms),
                Body::Block(block) => {
                    visit(block);
                    pending.extend(&block.subqueries);
                    pending.extend(block.sources.iter().filter_map(|&source| self.analysis.sources[source].query()));
                }
            }
        }
    }

    /// The columns that a block may mention.
    fn columns_needed(&self, block: &Block) -> Vec<NodeId> {
        let nodes = &self.analysis.graph.nodes;
        let mut needed = Vec::new();
        for used in &block.uses {
            match used.of {
                Referent::Column(node) => needed.push(node),
                Referent::Item(_) => {}
                Referent::Unknown => {
                    let name = self.syntax.name(used.span.end - 1);
                    needed.extend(
                        (0..nodes.len())
                            .filter(|&node| nodes[node].name.as_deref().is_some_and(|own| same_name(own, &name))),
                    );
                }
            }
        }
        for item in &block.items {
            match &item.value {
                ItemValue::Star(Some(columns)) => needed.extend(columns),
                ItemValue::Star(None) => {
                    let all = block.sources.iter().flat_map(|&source| &self.analysis.sources[source].columns);
                    needed.extend(all.filter(|&&node| !nodes[node].is_invisible));
                }
                ItemValue::Expression { .. } => {}
            }
        }
        needed
    }
}

impl Gathering<'_, '_, '_> {
    /// The query as the last statement has it.
    fn lift(&mut self, query: &Query) -> Template {
        let builder = self.builder;
        if let Body::Block(block) = &query.body
            && let Some(lifted) = self.split(query, block)
        {
            return lifted;
        }
        let mut edits = builder.nested_edits(query, &mut |nested| self.lift(nested));
        if let Body::Block(block) = &query.body {
            self.groups_loosely |= block.is_grouped(builder.syntax);
            edits.extend(self.name_edits(block));
            for &number in &block.sources {
                if let source @ Source { kind: SourceKind::Table(_), alias: Some(alias), .. } =
                    &builder.analysis.sources[number]
                {
                    let with =
                        format!(" {} AS {} ", copy_name(number), crate::quote_name(&builder.syntax.name(*alias)));
                    edits.push(Edit { span: source.span, with: with.as_str().into() });
                    self.copied.push(number);
                }
            }
        }
        edits.extend(self.staging.iter().flat_map(|staging| staging.edits.iter().cloned()));
        builder.edited(query.body_span, &edits)
    }

    /// Has a block call columns by their names in the temporary tables. Result columns keep their names.
    fn name_edits(&self, block: &Block) -> Vec<Edit> {
        let without_database = |name: Span| {
            (name.len() > 3).then(|| Edit { span: Span::new(name.start, name.start + 2), with: " ".into() })
        };
        let mut edits = Vec::new();
        for used in block.uses.iter().filter(|used| !used.span.is_empty()) {
            match used.of.column().and_then(|node| self.renamed.get(&node)) {
                Some(name) => edits.push(Edit { span: used.span, with: format!(" {name} ").as_str().into() }),
                None => edits.extend(without_database(used.span)),
            }
        }
        let aliased = |node: &NodeId| {
            let name = self.builder.analysis.graph.nodes[*node].name.as_deref()?;
            Some(format!(" {} AS {} ", self.renamed.get(node)?, crate::quote_name(name)))
        };
        for item in &block.items {
            let columns = match &item.value {
                ItemValue::Star(columns) => {
                    edits.extend(without_database(item.span));
                    columns.as_deref().unwrap_or_default()
                }
                ItemValue::Expression { alias: None, column: Some(node), .. } => std::slice::from_ref(node),
                ItemValue::Expression { .. } => &[],
            };
            if let Some(list) = columns.iter().map(aliased).collect::<Option<Vec<_>>>().filter(|list| !list.is_empty())
            {
                edits.insert(0, Edit { span: item.span, with: list.join(",").as_str().into() });
            }
        }
        edits
    }
}
