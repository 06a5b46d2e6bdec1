//! SELECT, and the choice among the ways to read several shards.

use rhumb_wire::SqlError;

use super::Builder;
use super::gather::Staging;
use crate::analysis::{Block, Body, NodeId, Query, SourceKind, share_one_shard};
use crate::catalog::{Column, ColumnType};
use crate::plan::{Access, CrossRead, DataPlan, Spread};
use crate::text::{Edit, Piece, Span, Template};
use crate::{quote_name, refusal};

impl Builder<'_, '_> {
    pub(super) fn select(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let syntax = self.syntax;
        let reads_variables = self.screen(span)?;
        let query = self.analysis.query(span)?;
        self.effects.counts_found_rows = syntax.words(span).any(|at| syntax.is(at, "SQL_CALC_FOUND_ROWS"));
        let access = self.read_access(span, reads_variables);
        let spread = self.spread_read(&query, access).unwrap_or_else(Spread::Refused);
        let is_lookup = access == Access::Read && !self.effects.counts_found_rows && self.is_lookup(&query);
        let named_locks = self.lock_steps(&query);
        let access = if named_locks.is_some() { Access::PrimaryRead } else { access };
        Ok(DataPlan { is_lookup, named_locks, ..self.data_plan(span, access, spread) })
    }

    pub(super) fn read_access(&self, span: Span, reads_variables: bool) -> Access {
        let syntax = self.syntax;
        let starts_lock =
            |at| syntax.is(at, "LOCK") || syntax.is(at, "FOR") && syntax.is_any(at + 1, &["UPDATE", "SHARE"]);
        match syntax.words(span).any(starts_lock) {
            true => Access::LockingRead,
            false if reads_variables => Access::PrimaryRead,
            false => Access::Read,
        }
    }

    fn is_lookup(&self, query: &Query) -> bool {
        let (Body::Block(block), [source]) = (&query.body, &self.analysis.sources[..]) else { return false };
        let graph = &self.analysis.graph;
        let is_short =
            |&node: &NodeId| !matches!(graph.nodes[node].kind, None | Some(ColumnType::Long | ColumnType::Other));
        // A text column that is compared with a number would be scanned.
        let is_given =
            |(column, &node): (&Column, &NodeId)| column.kind.is_integer() && graph.keys(node).has_one_value();
        let mut key =
            self.columns_of(0).iter().zip(&source.columns).filter(|(column, _)| column.is_in_primary_key).peekable();
        key.peek().is_some()
            && key.all(is_given)
            && block.calls.is_empty()
            && block.subqueries.is_empty()
            && query.outputs.as_ref().is_some_and(|outputs| outputs.iter().all(is_short))
            && self.syntax.find(source.span, &["USE", "FORCE", "IGNORE"]).is_none()
    }

    fn spread_read(&mut self, query: &Query, access: Access) -> Result<Spread, SqlError> {
        let (syntax, clauses) = (self.syntax, &query.clauses);
        let has_temporary = self.analysis.names_temporary;
        if share_one_shard(&self.analysis.sources) && !has_temporary {
            return Err(refusal::because("the statement has no sharded table", "this is a fault in Rhumb"));
        }
        self.check_spreadable(query)?;
        self.widening = self.widening_edits(query.span);
        self.fix_divisors(query.span);
        let is_streamed = !self.analysis.has_outer_aggregate && self.assigned.is_empty() && !has_temporary;
        let root = query.roots.first().filter(|_| is_streamed);
        let block = if let Body::Block(block) = &query.body { Some(&**block) } else { None };
        let root = root.filter(|_| block.is_none_or(|block| !self.needs_derived_whole(block)));
        let fits_union = query.outputs.is_some() && !self.has_fragile_items(query);
        let is_unordered = clauses.order_by.is_empty() && clauses.limit.is_none() && clauses.group_by.is_empty();
        let merge = match (block, root) {
            (Some(block), Some(root)) if fits_union => self.merge(query, block, root),
            (_, Some(root)) if is_unordered && !self.effects.counts_found_rows => {
                return Ok(Spread::Each(self.scatter(root, block, |lists| self.whole_text(query.span, lists))));
            }
            _ => None,
        };
        let staging = (access == Access::LockingRead).then(|| self.locking(query)).transpose();
        let gather =
            staging.and_then(|staging| self.check_gatherable(query).map(|()| self.gather(query, staging.as_ref())));
        if let (None, Err(refusal)) = (&merge, &gather) {
            return Err(refusal.clone());
        }
        if !self.assigned.at_end.is_empty() {
            return gather.map(|gather| Spread::Finish(Box::new(gather)));
        }
        let probe = self.probe(query, block);
        let has_star = !has_temporary
            && syntax.words(query.span).any(|at| syntax.is(at, "*") && syntax.is_any(at + 1, &["FROM", ","]));
        Ok(Spread::Read(Box::new(CrossRead { probe, merge, gather, has_star, checked_at: 0.into() })))
    }

    /// A gather can lock all rows that it reads, but cannot skip some or lock only those of some tables.
    fn locking(&self, query: &Query) -> Result<Staging, SqlError> {
        let (syntax, lock) = (self.syntax, query.clauses.lock);
        let is = |words: &[&str]| syntax.after(lock.start, words) == Some(lock.end);
        let is_flat = query.span.range().filter(|&at| syntax.is(at, "SELECT")).count() == 1;
        if is_flat && (is(&["FOR", "UPDATE"]) || is(&["FOR", "SHARE"]) || is(&["LOCK", "IN", "SHARE", "MODE"])) {
            return Ok(Staging { is_for_update: is(&["FOR", "UPDATE"]), ..Staging::default() });
        }
        Err(refusal::because(
            "this locking read would have to be worked out away from the rows",
            "lock the rows with a plain SELECT first",
        ))
    }

    /// The query with LIMIT 0, for a shard to describe.
    pub(super) fn probe(&self, query: &Query, block: Option<&Block>) -> Template {
        let (syntax, clauses) = (self.syntax, &query.clauses);
        let limit = clauses.limit.map_or(Span::new(clauses.lock.start, clauses.lock.start), |limit| limit.span);
        // A common table expression that nothing uses may name a table that only shard 0 has.
        let (span, mut edits) = match self.analysis.sources.iter().all(|source| source.is_read) {
            true => (query.span, Vec::new()),
            false => (query.body_span, self.inlining_edits(query)),
        };
        edits.push(Edit { span: limit, with: " LIMIT 0 ".into() });
        // One server groups in a temporary table too, and there makes YEAR() an integer.
        let is_grouped = !clauses.group_by.is_empty() || block.is_some_and(|block| block.is_distinct);
        if is_grouped && syntax.dialect.flavor == crate::Flavor::MySql {
            edits.extend(self.widening.iter().cloned());
        }
        self.text(span, &edits)
    }

    /// `span` under `edits`, and under those that every statement needs.
    pub(super) fn edited(&self, span: Span, edits: &[Edit]) -> Template {
        Template::edited(span, edits.iter().chain(&self.analysis.edits).chain(&self.widening))
    }

    /// A query with each common table expression written out where it is used, as an arm of a UNION needs it.
    fn inlined(&self, query: &Query) -> Template {
        self.edited(query.body_span, &self.nested_edits(query, &mut |nested| self.inlined(nested)))
    }

    pub(super) fn inlining_edits(&self, query: &Query) -> Vec<Edit> {
        self.nested_edits(query, &mut |nested| self.inlined(nested))
    }

    /// Puts what `write` gives in place of each query directly within `query`.
    pub(super) fn nested_edits(&self, query: &Query, write: &mut dyn FnMut(&Query) -> Template) -> Vec<Edit> {
        let mut edit = |nested: &Query| Edit { span: nested.span, with: crate::with_stack(|| write(nested)) };
        let block = match &query.body {
            Body::Compound(arms) => return arms.iter().map(edit).collect(),
            Body::Block(block) => block,
        };
        let mut edits: Vec<Edit> = block.subqueries.iter().map(&mut edit).collect();
        for source in block.sources.iter().map(|&source| &self.analysis.sources[source]) {
            match &source.kind {
                SourceKind::Derived(query) => edits.push(edit(query)),
                SourceKind::Cte { definition, is_recursive, query } => {
                    let (name, mut with) = (Piece::Tokens(Span::one(definition.name)), Template::from(" ("));
                    if *is_recursive || !definition.columns.is_empty() {
                        with.push(if *is_recursive { "WITH RECURSIVE " } else { "WITH " });
                        with.push(Piece::Tokens(Span::new(definition.name, definition.body.start)))
                            .append(&edit(query).with);
                        with.push(") SELECT * FROM ").push(name);
                    } else {
                        with.append(&edit(query).with);
                    }
                    with.push(") AS ")
                        .push(Piece::Tokens(Span::one(source.alias.unwrap_or(definition.name))))
                        .push(" ");
                    edits.push(Edit { span: source.span, with });
                }
                SourceKind::Table(_) | SourceKind::Opaque => {}
            }
        }
        edits
    }

    /// A column of one of a block's sources, as a shard knows it.
    pub(super) fn column_text(&self, node: NodeId) -> Template {
        let (node, mut text) = (&self.analysis.graph.nodes[node], Template::default());
        if let Some(alias) = node.source.and_then(|source| self.analysis.sources[source].alias) {
            text.push(quote_name(&self.syntax.name(alias)).as_str()).push(".");
        }
        text.push(quote_name(node.name.as_deref().unwrap_or_default()).as_str());
        text
    }

    /// SELECT with those modifiers that an arm of a UNION may have.
    pub(super) fn arm_head(&self, query: &Query, block: &Block, keeps_distinct: bool) -> Template {
        let distinct = if block.is_distinct && keeps_distinct { "DISTINCT " } else { "" };
        let straight = self.syntax.find(query.clauses.modifiers, &["STRAIGHT_JOIN"]).map_or("", |_| "STRAIGHT_JOIN ");
        format!("SELECT {distinct}{straight}").as_str().into()
    }
}
