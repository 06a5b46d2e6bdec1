//! A statement with its names resolved. Each use of a common table expression has a tree of its own.

use std::ops::Range;

use super::NodeId;
use crate::routing::{KeyList, KeyRule};
use crate::syntax::{Call, Clauses, Cte};
use crate::text::Span;

pub(crate) type SourceId = usize;

/// What a name in FROM stands for, with its columns if they are known.
pub(crate) type Bound = (SourceKind, Option<Vec<NodeId>>);

/// One mention of a table, or of something used as one.
#[derive(Debug)]
pub(crate) struct Source {
    pub kind: SourceKind,
    /// With its alias and index hints.
    pub span: Span,
    /// The token that the query calls it by.
    pub alias: Option<usize>,
    pub columns: Vec<NodeId>,
    /// Conditions on this source alone, which every row that matters meets.
    pub filters: Vec<Span>,
    /// False within a common table expression that nothing uses.
    pub is_read: bool,
}

#[derive(Debug)]
pub(crate) enum SourceKind {
    Table(BaseTable),
    Derived(Box<Query>),
    Cte {
        definition: Cte,
        is_recursive: bool,
        query: Box<Query>,
    },
    /// A table function, a temporary table, or a recursive expression's mention of itself.
    Opaque,
}

#[derive(Debug)]
pub(crate) struct BaseTable {
    pub name: String,
    pub placement: Placement,
}

#[derive(Debug, Clone)]
pub(crate) enum Placement {
    Sharded {
        rule: KeyRule,
        key: NodeId,
    },
    Broadcast,
    /// All rows are on this shard. A table with no rule has them on shard 0.
    Whole(u32),
}

impl Source {
    pub fn table(&self) -> Option<&BaseTable> {
        match &self.kind {
            SourceKind::Table(table) => Some(table),
            _ => None,
        }
    }

    pub fn query(&self) -> Option<&Query> {
        match &self.kind {
            SourceKind::Derived(query) | SourceKind::Cte { query, .. } => Some(query),
            _ => None,
        }
    }

    pub fn key(&self) -> Option<(&KeyRule, NodeId)> {
        match &self.table()?.placement {
            Placement::Sharded { rule, key } => Some((rule, *key)),
            _ => None,
        }
    }
}

/// Whether one shard has all rows of the tables among `sources`, whatever their conditions say.
pub(crate) fn share_one_shard<'s>(sources: impl IntoIterator<Item = &'s Source>) -> bool {
    let mut home = None;
    sources.into_iter().filter_map(Source::table).all(|table| match table.placement {
        Placement::Sharded { .. } => false,
        Placement::Broadcast => true,
        Placement::Whole(shard) => *home.get_or_insert(shard) == shard,
    })
}

/// Sharded tables such that each row of a result stems from one row of one of them, and from other rows only on that
/// row's shard. The result is then the shards' results put together. There are several for UNION ALL.
pub(crate) type Root = Vec<SourceId>;

#[derive(Debug)]
pub(crate) struct Query {
    pub span: Span,
    /// Without the WITH clause.
    pub body_span: Span,
    pub clauses: Clauses,
    pub body: Body,
    /// `None` if the columns of a table function hide how many there are.
    pub outputs: Option<Vec<NodeId>>,
    /// Leaving LIMIT aside.
    pub roots: Vec<Root>,
}

#[derive(Debug)]
pub(crate) enum Body {
    Block(Box<Block>),
    Compound(Vec<Query>),
}

/// One SELECT, or the tables and clauses of an UPDATE or DELETE.
#[derive(Debug, Default)]
pub(crate) struct Block {
    /// Those named in FROM.
    pub sources: Vec<SourceId>,
    /// Those anywhere within FROM and WHERE.
    pub row_sources: Range<SourceId>,
    /// Of the rows that FROM and WHERE give.
    pub row_roots: Vec<Root>,
    pub rows_are_correlated: bool,
    pub items: Vec<Item>,
    pub group_by: Vec<SortKey>,
    pub order_by: Vec<SortKey>,
    pub is_distinct: bool,
    pub uses: Vec<Use>,
    pub calls: Vec<Call>,
    pub subqueries: Vec<Query>,
    /// Lists in top-level conditions whose members each name values of one column.
    pub lists: Vec<(NodeId, KeyList)>,
}

impl Block {
    /// By GROUP BY, or by an aggregate without one.
    pub fn is_grouped(&self, statement: &crate::Statement) -> bool {
        !self.group_by.is_empty() || self.calls.iter().any(|call| call.is_aggregate(statement))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Item {
    /// With its alias.
    pub span: Span,
    pub value: ItemValue,
}

#[derive(Debug, Clone)]
pub(crate) enum ItemValue {
    Expression {
        span: Span,
        alias: Option<usize>,
        column: Option<NodeId>,
    },
    /// `None` if not all of its columns are known.
    Star(Option<Vec<NodeId>>),
}

/// A member of GROUP BY or ORDER BY.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SortKey {
    /// As written, without its direction.
    pub span: Span,
    /// The select item that it names, by alias or position.
    pub item: Option<usize>,
    /// The result column that it names.
    pub output: Option<usize>,
    /// The column that it comes down to.
    pub column: Option<NodeId>,
    pub is_descending: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Use {
    pub span: Span,
    pub of: Referent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Referent {
    Column(NodeId),
    /// A select item of the same block.
    Item(usize),
    Unknown,
}

impl Referent {
    pub fn column(self) -> Option<NodeId> {
        match self {
            Self::Column(node) => Some(node),
            _ => None,
        }
    }
}

const AGGREGATES: &[&str] = &[
    "COUNT",
    "SUM",
    "AVG",
    "MIN",
    "MAX",
    "BIT_AND",
    "BIT_OR",
    "BIT_XOR",
    "GROUP_CONCAT",
    "JSON_ARRAYAGG",
    "JSON_OBJECTAGG",
    "STD",
    "STDDEV",
    "STDDEV_POP",
    "STDDEV_SAMP",
    "VARIANCE",
    "VAR_POP",
    "VAR_SAMP",
    "ST_COLLECT",
];

impl Call {
    pub fn is_aggregate(&self, statement: &crate::Statement) -> bool {
        self.window.is_none() && statement.is_any(self.span.start, AGGREGATES)
    }
}
