//! The tables of a FROM clause.

use rhumb_rules::TableRule;
use rhumb_wire::SqlError;

use super::graph::Node;
use super::scope::{Place, Scope};
use super::{Analysis, BaseTable, Block, Bound, NodeId, Placement, Query, Root, Source, SourceId, SourceKind};
use crate::routing::KeyRule;
use crate::syntax::{Factor, FactorKind, JoinKind, JoinOn, Joins, TableName};
use crate::text::Span;
use crate::{ColumnType, refusal};

/// Some joined tables.
#[derive(Debug, Default)]
pub(super) struct Relation {
    pub scope: Scope,
    /// The sources that no outer join fills with NULLs.
    pub preserved: Vec<SourceId>,
}

impl Analysis<'_, '_> {
    /// `earlier` holds the tables to the left, which a lateral table may refer to.
    pub(super) fn relation(&mut self, joins: &Joins, earlier: &Scope, block: &mut Block) -> Result<Relation, SqlError> {
        let (left, kind, right, on) = match joins {
            Joins::Factor(factor) => return self.factor(factor, earlier, block),
            Joins::Join { left, kind, right, on } => (left, *kind, right, *on),
        };
        let left = crate::with_stack(|| self.relation(left, earlier, block))?;
        let right = crate::with_stack(|| self.relation(right, &side_by_side(earlier, &left.scope), block))?;
        let mut scope = side_by_side(&left.scope, &right.scope);
        let (outer, inner) = if kind == JoinKind::Right { (right, left) } else { (left, right) };
        let both = [&outer.preserved[..], &inner.preserved].concat();
        let (narrowed, filtered) = match kind {
            JoinKind::Inner => (scope.sources.clone(), &both),
            _ => (inner.scope.sources.clone(), &inner.preserved),
        };
        let names: Vec<String> = match on {
            JoinOn::Using(list) => self.syntax.list(list).map(|name| self.syntax.name(name.start).into()).collect(),
            JoinOn::Natural => {
                let nodes = outer.scope.columns.iter().map(|&node| &self.graph.nodes[node]);
                nodes.filter(|node| !node.is_invisible).filter_map(|node| node.name.clone()).collect()
            }
            _ => Vec::new(),
        };
        let mut pairs: Vec<(NodeId, NodeId)> = (names.iter())
            .filter_map(|name| {
                self.column_named(&outer.scope.columns, name).zip(self.column_named(&inner.scope.columns, name))
            })
            .filter(|&(_, other)| matches!(on, JoinOn::Using(_)) || !self.graph.nodes[other].is_invisible)
            .collect();
        if matches!(on, JoinOn::Using(_) | JoinOn::Natural) {
            pairs.sort_by_key(|(kept, _)| outer.scope.columns.iter().position(|column| column == kept));
            let is_unpaired = |column: &&NodeId| pairs.iter().all(|(kept, other)| kept != *column && other != *column);
            let rest = outer.scope.columns.iter().chain(&inner.scope.columns).filter(is_unpaired).copied();
            scope.columns = pairs.iter().map(|(kept, _)| *kept).chain(rest).collect();
        }
        // With unknown names on one side, any column of the other may be joined on.
        if scope.is_open && matches!(on, JoinOn::Using(_) | JoinOn::Natural) {
            let all = outer.scope.columns.iter().chain(&inner.scope.columns);
            block.uses.extend(all.map(|&node| super::Use { span: Span::default(), of: super::Referent::Column(node) }));
        }
        for (kept, other) in pairs {
            self.equate(kept, other, &narrowed);
            block.uses.extend(
                [kept, other].map(|node| super::Use { span: Span::default(), of: super::Referent::Column(node) }),
            );
        }
        if let JoinOn::Condition(span) = on {
            self.scopes.push(scope.clone());
            self.filter(span, &narrowed, filtered, block)?;
            self.scopes.pop();
        }
        if kind == JoinKind::Inner {
            return Ok(Relation { scope, preserved: both });
        }
        for &node in inner.scope.sources.iter().flat_map(|&source| &self.sources[source].columns) {
            self.graph.nodes[node].is_never_null = false;
        }
        Ok(Relation { scope, preserved: outer.preserved })
    }

    fn factor(&mut self, factor: &Factor, earlier: &Scope, block: &mut Block) -> Result<Relation, SqlError> {
        let (mut alias, mut is_preserved) = (factor.alias, true);
        let (kind, columns) = match factor.kind {
            FactorKind::Table(name) => {
                alias = alias.or(Some(name.table()));
                match self.cte(name)? {
                    Some(found) => found,
                    None if self.is_of_dictionary(name) => self.dictionary_table(name, factor)?,
                    None => {
                        let bound = self.base_table(name)?;
                        if factor.alias.is_none() && !(self.has_bare_target && self.sources.is_empty()) {
                            self.alias_logically(name);
                        }
                        bound
                    }
                }
            }
            FactorKind::Derived { query, columns, is_lateral } => {
                self.scopes.push(if is_lateral { earlier.clone() } else { Scope::default() });
                let query = self.query(query)?;
                self.scopes.pop();
                is_preserved = !is_lateral;
                let columns = self.renamed(&query, columns);
                (SourceKind::Derived(Box::new(query)), columns)
            }
            FactorKind::Function(call) => {
                self.scopes.push(earlier.clone());
                self.bind(&self.syntax.expression(call)?, Place::Rows, block)?;
                self.scopes.pop();
                (SourceKind::Opaque, None)
            }
        };
        let is_named = |&node: &NodeId| self.graph.nodes[node].name.is_some();
        let is_open = !columns.as_ref().is_some_and(|columns| columns.iter().all(is_named));
        let columns = columns.unwrap_or_default();
        let source = self.add_source(kind, factor.span, alias, columns.clone());
        block.sources.push(source);
        let scope = Scope { sources: vec![source], columns, is_open, item_names: Vec::new() };
        Ok(Relation { scope, preserved: is_preserved.then_some(source).into_iter().collect() })
    }

    fn add_source(&mut self, kind: SourceKind, span: Span, alias: Option<usize>, columns: Vec<NodeId>) -> SourceId {
        let source = self.sources.len();
        columns.iter().for_each(|&node| self.graph.nodes[node].source = Some(source));
        self.sources.push(Source { kind, span, alias, columns, filters: Vec::new(), is_read: true });
        source
    }

    /// A table that stands outside any FROM clause, as that of an INSERT does.
    pub fn lone_table(&mut self, name: TableName) -> Result<SourceId, SqlError> {
        self.has_bare_target = self.sources.is_empty();
        let (kind, columns) = self.base_table(name)?;
        Ok(self.add_source(kind, name.0, Some(name.table()), columns.unwrap_or_default()))
    }

    fn base_table(&mut self, name: TableName) -> Result<Bound, SqlError> {
        let catalog = self.qualify_for_rows(name)?;
        if let Some(table) = self.temporary(&catalog, name.table()) {
            self.temporaries.push(self.sources.len());
            let columns = table.columns.iter().map(|column| self.graph.add(Node::from(column)));
            return Ok((SourceKind::Opaque, Some(columns.collect())));
        }
        let name = self.syntax.name(name.table()).into_owned();
        let table = catalog.table(&name).ok_or_else(|| refusal::no_such_table(&catalog.name, &name))?;
        if table.is_partial_view {
            let cause = format!("the view {name} would show only the rows of shard 0");
            return Err(refusal::because(cause, "write its query into the statement"));
        }
        let columns: Vec<NodeId> = table.columns.iter().map(|column| self.graph.add(Node::from(column))).collect();
        let placement = match catalog.rule(&name) {
            None => Placement::Whole(0),
            Some(TableRule::Broadcast) => Placement::Broadcast,
            Some(&TableRule::Whole(shard)) => Placement::Whole(shard),
            Some(TableRule::Sharded { key, sharding }) => {
                let keyed = table.position(key).and_then(|position| {
                    Some((
                        KeyRule::new(&name, &table.columns[position], sharding, catalog.rules.shards())?,
                        columns[position],
                    ))
                });
                let (rule, key) = keyed.ok_or_else(|| {
                    refusal::because(
                        format!("table {name} has no {} column {key}, its key", ColumnType::of_keys(sharding.reads())),
                        "mend the table or its rule",
                    )
                })?;
                self.graph.nodes[key].is_key = rule.keeps_equal_keys_together();
                Placement::Sharded { rule, key }
            }
        };
        Ok((SourceKind::Table(BaseTable { name, placement }), Some(columns)))
    }

    /// A query's columns under the names in `list`, if there are any.
    pub(super) fn renamed(&mut self, query: &Query, list: Span) -> Option<Vec<NodeId>> {
        for (&node, name) in query.outputs.iter().flatten().zip(self.syntax.list(list)) {
            self.graph.nodes[node].name = Some(self.syntax.name(name.start).into());
        }
        query.outputs.clone()
    }

    /// Those roots among `preserved` that keep all tables in `within` on their shard.
    pub(super) fn roots(&self, preserved: &[SourceId], within: std::ops::Range<SourceId>) -> Vec<Root> {
        let candidates = preserved.iter().flat_map(|&source| match &self.sources[source].kind {
            SourceKind::Derived(query) | SourceKind::Cte { query, is_recursive: false, .. }
                if query.clauses.limit.is_none() =>
            {
                query.roots.clone()
            }
            _ => self.sources[source].key().map(|_| vec![source]).into_iter().collect(),
        });
        candidates.filter(|root| self.holds_together(root, within.clone())).collect()
    }

    pub(super) fn holds_together(&self, root: &Root, within: std::ops::Range<SourceId>) -> bool {
        let keys: Vec<_> = root.iter().filter_map(|&source| self.sources[source].key()).collect();
        let followers = self.graph.followers(keys.iter().map(|(_, key)| *key).collect());
        let mut tables = self.sources[within].iter().filter(|source| source.is_read).filter_map(Source::table);
        tables.all(|table| match &table.placement {
            Placement::Sharded { rule, key } => {
                followers.contains(key) && keys.iter().all(|(leading, _)| leading.sharding.is_within(&rule.sharding))
            }
            Placement::Broadcast => true,
            Placement::Whole(_) => false,
        })
    }
}

fn side_by_side(left: &Scope, right: &Scope) -> Scope {
    Scope {
        sources: [&left.sources[..], &right.sources].concat(),
        columns: [&left.columns[..], &right.columns].concat(),
        is_open: left.is_open || right.is_open,
        item_names: Vec::new(),
    }
}
