//! Resolves a statement's names, and works out which rows of each table matter to it.

mod block;
mod dictionary;
mod filter;
mod from;
mod graph;
mod names;
mod query;
mod scope;
mod tree;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use graph::{Graph, Node, NodeId};
use rhumb_wire::SqlError;
pub(crate) use tree::*;

use crate::catalog::Catalog;
use crate::plan::{Need, TableNeed};
use crate::syntax::Syntax;
use crate::text::{Edit, Span};
use crate::{Context, refusal};

/// One statement's analysis in progress, and then its result.
pub(crate) struct Analysis<'s, 'a> {
    pub syntax: &'s Syntax<'a>,
    context: &'s Context<'s>,
    /// The database of the tables named so far.
    pub catalog: Option<Arc<Catalog>>,
    pub graph: Graph,
    pub sources: Vec<Source>,
    /// What must change in the statement on any shard.
    pub edits: Vec<Edit>,
    /// Select items without an alias, with the longest name that each may have.
    pub unnamed_items: Vec<(Span, usize)>,
    /// Literals that the plan depends on.
    pub fixed: BTreeSet<usize>,
    /// An aggregate belongs to a query further out, so no query's grouping is what it seems.
    pub has_outer_aggregate: bool,
    /// Of tables in `information_schema`.
    pub mentions: Vec<dictionary::Mention>,
    /// The first source is that of an INSERT, a LOAD DATA or a DELETE from one table, where no alias can stand.
    pub has_bare_target: bool,
    pub names_temporary: bool,
    /// The sources that are temporary tables.
    pub temporaries: Vec<SourceId>,
    scopes: Vec<scope::Scope>,
    ctes: Vec<query::CteInScope>,
    /// The SELECT keywords that have been read.
    selects: BTreeSet<usize>,
    /// One more than the lowest node that the query being read refers to, or 0 if that is unknown.
    lowest_node: NodeId,
    depth: usize,
    tokens_read: usize,
}

impl<'s, 'a> Analysis<'s, 'a> {
    pub fn new(syntax: &'s Syntax<'a>, context: &'s Context<'s>) -> Self {
        Self {
            syntax,
            context,
            catalog: None,
            graph: Graph::default(),
            sources: Vec::new(),
            edits: Vec::new(),
            unnamed_items: Vec::new(),
            fixed: BTreeSet::new(),
            has_outer_aggregate: false,
            mentions: Vec::new(),
            has_bare_target: false,
            names_temporary: false,
            temporaries: Vec::new(),
            scopes: Vec::new(),
            ctes: Vec::new(),
            selects: BTreeSet::new(),
            lowest_node: NodeId::MAX,
            depth: 0,
            tokens_read: 0,
        }
    }

    /// The database that the token at `at` names, or else the session's.
    pub fn database(&mut self, at: Option<usize>) -> Result<Arc<Catalog>, SqlError> {
        let catalog = match at {
            Some(at) => self.context.database(&self.syntax.name(at))?,
            None => self.context.current.ok_or_else(refusal::no_database)?,
        };
        if !Arc::ptr_eq(self.catalog.get_or_insert_with(|| catalog.clone()), catalog) {
            return Err(refusal::because("the statement spans two databases", "ask each of them separately"));
        }
        Ok(catalog.clone())
    }

    /// For a statement that is not run as it is, but planned again.
    pub fn skip_queries(&mut self) {
        self.selects.extend(self.syntax.all().range());
    }

    /// A query that the analysis passed over could name any table, so there must be none.
    pub fn check_all_read(&self) -> Result<(), SqlError> {
        let is_unread = |&at: &usize| self.syntax.is(at, "SELECT") && !self.selects.contains(&at);
        self.syntax.words(self.syntax.all()).find(is_unread).map_or(Ok(()), |at| Err(self.syntax.fault(at)))
    }

    /// Where the rows that matter of one source are.
    pub fn need(&self, source: SourceId) -> Option<TableNeed> {
        let table = self.sources[source].table()?;
        let need = match &table.placement {
            Placement::Sharded { rule, key } => Need::Keys(rule.clone(), self.keys(*key)),
            Placement::Broadcast => Need::AnyCopy,
            &Placement::Whole(shard) => Need::Shard(shard),
        };
        Some(TableNeed { table: table.name.clone(), need })
    }

    pub fn keys(&self, node: NodeId) -> crate::routing::Keys {
        if self.has_outer_aggregate { crate::routing::Keys::All(Vec::new()) } else { self.graph.keys(node) }
    }

    pub fn needs(&self, sources: std::ops::Range<SourceId>) -> Vec<TableNeed> {
        // A table that is only named must still exist where the statement runs.
        let matters = |source: &SourceId| self.sources[*source].is_read || self.sources[*source].key().is_none();
        sources.filter(matters).filter_map(|source| self.need(source)).collect()
    }
}
