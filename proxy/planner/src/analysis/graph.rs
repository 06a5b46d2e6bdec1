//! Columns, and what a statement says of their values. One graph answers two questions: which keys a table's rows
//! must have, and whether the rows that meet in a join are on the same shard.

use std::collections::BTreeSet;

use super::SourceId;
use crate::catalog::{Column, ColumnType};
use crate::routing::Keys;

pub(crate) type NodeId = usize;

#[derive(Debug, Clone, Default)]
pub(crate) struct Node {
    /// `None` for an expression without an alias.
    pub name: Option<String>,
    /// The source whose column it is.
    pub source: Option<SourceId>,
    /// `None` for an expression.
    pub kind: Option<ColumnType>,
    pub collation: Option<String>,
    /// It is a table's key, and equal values of it are on one shard.
    pub is_key: bool,
    /// A join or a correlated subquery compares it with another column.
    pub is_joined: bool,
    /// An UPDATE has set it, so that what follows may see another value than the stored one.
    pub is_assigned: bool,
    pub is_never_null: bool,
    pub is_invisible: bool,
    /// MySQL copies a default into a temporary table, which must then have the columns that it names.
    pub default_names_columns: bool,
}

impl From<&Column> for Node {
    fn from(column: &Column) -> Self {
        Self {
            name: Some(column.name.clone()),
            kind: Some(column.kind),
            collation: column.collation.clone(),
            is_never_null: !column.is_nullable,
            is_invisible: column.is_invisible,
            default_names_columns: column.computed_default.as_ref().is_some_and(|text| text.contains('`')),
            ..Self::default()
        }
    }
}

#[derive(Debug, Default)]
struct Links {
    leaders: Vec<NodeId>,
    followers: Vec<NodeId>,
    keys: Vec<Keys>,
}

#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    links: Vec<Links>,
    /// Each a column, and a subquery's output that it must be IN. That says nothing of where the rows are.
    memberships: Vec<(NodeId, NodeId)>,
}

impl Graph {
    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.links.push(Links::default());
        self.nodes.len() - 1
    }

    /// Notes that only those rows matter in which `follower` equals `leader`.
    pub fn follow(&mut self, leader: NodeId, follower: NodeId) {
        let (first, second) = (&self.nodes[leader], &self.nodes[follower]);
        // Other types can be equal without being the same key.
        let compare_exactly = match (first.kind, second.kind) {
            (Some(ColumnType::Integer { .. }), Some(ColumnType::Integer { .. })) => true,
            (Some(ColumnType::Characters(_)), Some(ColumnType::Characters(_))) => {
                first.is_key && second.is_key && first.collation == second.collation
            }
            (Some(ColumnType::Date), Some(ColumnType::Date)) => first.is_key && second.is_key,
            _ => false,
        };
        if compare_exactly && !first.is_assigned && !second.is_assigned {
            self.links[leader].followers.push(follower);
            self.links[follower].leaders.push(leader);
        }
    }

    /// Notes that only those rows matter in which the column has one of `keys`.
    pub fn restrict(&mut self, node: NodeId, keys: Keys) {
        self.links[node].keys.push(keys);
    }

    pub fn keys(&self, node: NodeId) -> Keys {
        Keys::all(self.leaders(node).into_iter().flat_map(|leader| self.links[leader].keys.clone()).collect())
    }

    /// The columns that this one must equal, itself included.
    pub fn leaders(&self, node: NodeId) -> BTreeSet<NodeId> {
        self.reach(vec![node], |links| &links.leaders)
    }

    pub fn note_membership(&mut self, column: NodeId, output: NodeId) {
        if self.nodes[output].kind.is_some_and(ColumnType::is_integer) {
            self.memberships.push((column, output));
        }
    }

    pub fn is_supplier(&self, output: NodeId) -> bool {
        self.memberships.iter().any(|&(_, supplier)| supplier == output)
    }

    /// The columns among whose values this one's must be.
    pub fn suppliers(&self, node: NodeId) -> BTreeSet<NodeId> {
        let outputs = self.memberships.iter().filter(|(column, _)| *column == node).map(|(_, output)| *output);
        self.reach(outputs.chain([node]).collect(), |links| &links.leaders)
    }

    /// The columns that must equal one of `nodes`, themselves included.
    pub fn followers(&self, nodes: Vec<NodeId>) -> BTreeSet<NodeId> {
        self.reach(nodes, |links| &links.followers)
    }

    /// The columns that have this one's value in every row.
    pub fn twins(&self, node: NodeId) -> BTreeSet<NodeId> {
        &self.leaders(node) & &self.followers(vec![node])
    }

    fn reach(&self, mut pending: Vec<NodeId>, next: impl Fn(&Links) -> &[NodeId]) -> BTreeSet<NodeId> {
        let mut reached = BTreeSet::new();
        while let Some(node) = pending.pop() {
            if reached.insert(node) {
                pending.extend(next(&self.links[node]));
            }
        }
        reached
    }
}
