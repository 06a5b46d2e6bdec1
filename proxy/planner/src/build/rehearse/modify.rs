//! An UPDATE runs on copies of the rows that it may change, and marks those that it meets. A DELETE only marks them.

use rhumb_wire::SqlError;

use super::ReadBack;
use crate::analysis::{Block, NodeId, SourceId};
use crate::build::Builder;
use crate::build::gather::{Added, Selection, Staging, Target, copy_name};
use crate::catalog::{Column, Filled};
use crate::plan::{Cell, Moving, Rehearsal, WriteBack, Writing, verbatim_insert};
use crate::refusal;
use crate::syntax::Clauses;
use crate::text::{Edit, Piece, Span, Template};

pub(in crate::build) struct Modification {
    pub span: Span,
    pub clauses: Clauses,
    pub block: Block,
    /// The tables that change, each once.
    pub targets: Vec<SourceId>,
    /// Each column that an UPDATE sets, with the name that it is called by. Empty for a DELETE.
    pub assigned: Vec<(NodeId, Span)>,
    pub ignores_errors: bool,
}

fn mark_name(target: SourceId) -> String {
    format!("_rhumb_mark{target}")
}

fn old_name(node: NodeId) -> String {
    format!("_rhumb_old{node}")
}

impl Builder<'_, '_> {
    pub(in crate::build) fn rehearse_modification(&mut self, write: Modification) -> Result<Box<Rehearsal>, SqlError> {
        let (mut staging, mut write_backs) = (Staging::default(), Vec::new());
        for &target in &write.targets {
            let identity = self.identity(target)?;
            staging.targets.push(self.target(&write, target, &identity));
            write_backs.push(self.write_back(&write, target, &identity));
        }
        staging.edits = self.marking_edits(&write);
        let is_narrowed = write.clauses.limit.is_some() || self.filters_by_key(&write);
        let Modification { span, clauses, block, .. } = write;
        let gather = self.gather_around(span, clauses, block, Some(&staging))?;
        Ok(Box::new(Rehearsal { gather, write_backs, own_table: None, is_narrowed }))
    }

    /// The target's columns, each with its node.
    fn described(&self, target: SourceId) -> impl Iterator<Item = (&Column, NodeId)> {
        self.columns_of(target).iter().zip(self.analysis.sources[target].columns.iter().copied())
    }

    fn filters_by_key(&self, write: &Modification) -> bool {
        let graph = &self.analysis.graph;
        let is_bounded = |(column, node): (&Column, NodeId)| column.is_indexed && !graph.keys(node).is_open();
        write.targets.iter().all(|&target| self.described(target).any(is_bounded))
    }

    fn identity(&self, target: SourceId) -> Result<Vec<NodeId>, SqlError> {
        let key: Vec<_> =
            self.described(target).filter(|(column, _)| column.is_in_primary_key).map(|(_, node)| node).collect();
        if key.is_empty() {
            let cause =
                format!("this write must name its rows one by one, and {} has no primary key", self.own_table(target));
            return Err(refusal::because(cause, "add one"));
        }
        Ok(key)
    }

    /// The column that a sequence fills, if the statement sets it.
    pub(in crate::build) fn assigned_id(&self, write: &Modification, target: SourceId) -> Option<NodeId> {
        let id = self.analysis.sources[target].columns[self.numbered_position(target)?];
        let changes = |(node, name): &(NodeId, Span)| {
            let same = Span::new(name.end + 1, name.end + 1 + name.len());
            *node == id
                && !self
                    .syntax
                    .list(write.clauses.items)
                    .any(|item| item.end == same.end && self.syntax.source(same) == self.syntax.source(*name))
        };
        write.assigned.iter().any(changes).then_some(id)
    }

    fn moves_rows(&self, write: &Modification, target: SourceId) -> bool {
        self.analysis.sources[target].key().is_some_and(|(_, key)| write.assigned.iter().any(|(node, _)| *node == key))
    }

    fn target(&self, write: &Modification, source: SourceId, identity: &[NodeId]) -> Target {
        let key = self.analysis.sources[source].key().map(|(_, key)| key);
        let needs_all = self.moves_rows(write, source) || self.has_default_keyword();
        let is_needed = |node: &NodeId| needs_all || write.assigned.iter().any(|(assigned, _)| assigned == node);
        let kept = self.described(source).filter(|(_, node)| identity.contains(node) || key == Some(*node));
        let old = kept.map(|(column, node)| {
            let name = self.name_of(node);
            // A plain copy would keep ON UPDATE, and so not keep the old value.
            let shape = if column.filled == Filled::Clock { format!("NULLIF({name}, NULL)") } else { name };
            Added { name: old_name(node), shape, copy_of: Some(node) }
        });
        Target {
            source,
            columns: self.described(source).map(|(_, node)| node).filter(is_needed).collect(),
            added: old.chain([Added { name: mark_name(source), shape: "~0".to_owned(), copy_of: None }]).collect(),
            declared: if needs_all { self.computed_defaults(source) } else { Vec::new() },
            selection: self.selection(write),
        }
    }

    /// WHERE, ORDER BY and LIMIT, if each shard can apply them to its own rows first.
    fn selection(&self, write: &Modification) -> Option<Selection> {
        let Modification { clauses, block, .. } = write;
        let is_in_assignment = |span| clauses.items.covers(span);
        let is_stateful = self.is_stateful(clauses.filter) || self.is_stateful(clauses.order_by);
        if is_stateful
            || block.sources.len() > 1
            || !block.subqueries.iter().all(|subquery| is_in_assignment(subquery.span))
        {
            return None;
        }
        let scatter = self.scatter(&block.sources, Some(block), |lists| {
            let mut clause = Template::default();
            if !clauses.filter.is_empty() {
                clause.push(" WHERE ").append(&self.edited(clauses.filter, lists));
            }
            if !clauses.order_by.is_empty() && clauses.limit.is_some() {
                clause.push(" ORDER BY ").append(&self.edited(clauses.order_by, &[]));
            }
            clause.push(Piece::Slot(lists.len())).clone()
        });
        Some(Selection { scatter, limit: clauses.limit })
    }

    /// Turn the statement into an UPDATE that marks its rows, with rising numbers if their order matters.
    fn marking_edits(&self, write: &Modification) -> Vec<Edit> {
        let Modification { span, clauses, targets, assigned, .. } = write;
        let mark = if clauses.order_by.is_empty() { "1" } else { "UUID_SHORT()" };
        let marks =
            targets.iter().map(|&target| format!("{} = {mark}", mark_name(target))).collect::<Vec<_>>().join(", ");
        let edit = |start, end, text: String| Edit { span: Span::new(start, end), with: text.as_str().into() };
        let mut edits = match assigned.is_empty() {
            true => vec![
                edit(
                    span.start,
                    clauses.from.start,
                    format!("UPDATE {}", if write.ignores_errors { "IGNORE " } else { "" }),
                ),
                edit(clauses.from.end, clauses.from.end, format!(" SET {marks} ")),
            ],
            false => vec![edit(clauses.items.end, clauses.items.end, format!(", {marks} "))],
        };
        let with_database = assigned.iter().filter(|(_, name)| name.len() > 3);
        edits.extend(with_database.map(|(_, name)| edit(name.start, name.start + 2, " ".to_owned())));
        // The shards have applied it, and it would not give the same rows again, or needs their full-text index.
        let is_spent = self.is_volatile(clauses.filter) || clauses.filter.range().any(|at| self.syntax.is(at, "MATCH"));
        if is_spent && self.selection(write).is_some() {
            edits.push(edit(clauses.filter.start, clauses.filter.end, " TRUE ".to_owned()));
        }
        edits
    }

    fn write_back(&self, write: &Modification, target: SourceId, identity: &[NodeId]) -> WriteBack {
        let (mut read, ignore) = (ReadBack::new(self), if write.ignores_errors { "IGNORE " } else { "" });
        let order = match write.clauses.order_by.is_empty() {
            true => identity.iter().map(|&node| old_name(node)).collect::<Vec<_>>().join(", "),
            false => mark_name(target),
        };
        let identity: Vec<Cell> =
            identity.iter().map(|&node| read.cell(node, &old_name(node), self.for_transport(node))).collect();
        let deletion =
            self.around_table(&format!("DELETE {ignore}FROM "), target, " WHERE ").push(Piece::Slot(0)).clone();
        let key = self.analysis.sources[target].key().map(|(_, key)| key);
        let old_key = key.map_or("NULL".to_owned(), old_name);
        let new_key = key.filter(|_| self.moves_rows(write, target)).map_or(old_key.clone(), |key| self.name_of(key));
        let writing = if write.assigned.is_empty() {
            Writing::Delete { frame: deletion, identity }
        } else {
            let is_assigned = |node: &NodeId| write.assigned.iter().any(|(assigned, _)| assigned == node);
            let assigned = self.described(target).filter(|(_, node)| is_assigned(node));
            let assigned = assigned.map(|(column, node)| read.given(column, node)).collect();
            let mut frame = self.around_table(&format!("UPDATE {ignore}"), target, " SET ");
            frame.push(Piece::Slot(1)).push(" WHERE ").push(Piece::Slot(0));
            let moving = self.moves_rows(write, target).then(|| self.moving(write, target, deletion, &mut read));
            Writing::Update { frame, identity, assigned, moving }
        };
        let rows = format!("{} WHERE {} > 0 ORDER BY {order}", copy_name(target), mark_name(target));
        let new_id = self.assigned_id(write, target).map_or("NULL".to_owned(), |id| self.name_of(id));
        let order_shows =
            write.ignores_errors || self.table_of(target).is_some_and(|table| table.has_triggers || table.is_parent);
        // Below REPEATABLE READ, an UPDATE that scans would pass over a copy's row that is just being committed.
        let must_not_scan = !write.assigned.is_empty() && self.has_copies(target);
        let is_row_by_row = must_not_scan || order_shows && !write.clauses.order_by.is_empty();
        WriteBack { is_row_by_row, ..read.finish(target, [&new_id, &old_key, &new_key], &rows, writing) }
    }

    fn stored_columns(&self, target: SourceId) -> Vec<NodeId> {
        self.described(target).filter(|(column, _)| column.filled != Filled::Generated).map(|(_, node)| node).collect()
    }

    fn moving(&self, write: &Modification, target: SourceId, out: Template, read: &mut ReadBack) -> Moving {
        let stored = self.stored_columns(target);
        let names: Vec<_> = stored.iter().map(|&node| self.name_of(node)).collect();
        let values =
            stored.iter().zip(&names).map(|(&node, name)| read.value(node, name, self.for_storing(node))).collect();
        let head = verbatim_insert(self.syntax.dialect, "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,", true);
        let into =
            self.around_table(&head, target, &format!(" ({}) VALUES ", names.join(", "))).push(Piece::Slot(0)).clone();
        let (table, name) = (self.table_of(target), self.own_table(target));
        let obstacles = [
            (table.is_some_and(|table| table.has_triggers), "fire the wrong triggers"),
            (table.is_some_and(|table| table.cascades), "cascade to other tables"),
            (write.ignores_errors, "lose it if IGNORE skipped the insert"),
            (
                write.targets.iter().filter(|&&other| self.own_table(other) == name).count() > 1,
                "clash with the other change to it",
            ),
        ];
        let obstacle = obstacles.into_iter().find(|(applies, _)| *applies).map(|(_, effect)| {
            refusal::because(
                format!("a row of {name} would move to another shard, by a delete and an insert, which could {effect}"),
                "insert the new row and delete the old one in a transaction",
            )
        });
        let (columns, inspect) = (self.columns_of(target).len(), self.around_table("SHOW COLUMNS FROM ", target, ""));
        Moving { obstacle, columns, inspect, out, into, values }
    }
}
