//! What all writes have in common.

use rhumb_wire::SqlError;

use super::Builder;
use crate::analysis::SourceId;
use crate::catalog::{Column, Filled, Table};
use crate::plan::{Access, DataPlan, Home, Spread, Verb};
use crate::refusal;
use crate::syntax::TableName;
use crate::text::{Kind, Span};

impl Builder<'_, '_> {
    pub(super) fn write_plan(&mut self, span: Span, spread: Spread, verb: Verb, targets: &[SourceId]) -> DataPlan {
        self.effects.reads_clock |= targets.iter().any(|&target| self.fills(target, Filled::Clock));
        self.effects.leaves_state =
            targets.iter().filter_map(|&target| self.table_of(target)).any(|table| table.triggers_keep_state);
        let may_replace = verb == Verb::Upsert || self.syntax.is(span.start, "REPLACE");
        let is_contained = |&target: &SourceId| {
            let key = self.key_position(target).map(|key| &self.columns_of(target)[key].name);
            self.table_of(target).zip(key).is_some_and(|(table, key)| {
                let can_clash = may_replace && table.unique_keys.iter().any(|unique| !unique.has(key));
                !(table.has_triggers || table.cascades || can_clash)
            })
        };
        self.effects.changes_only_own_keys = targets.iter().all(is_contained);
        let writes_copies = targets.iter().any(|&target| self.has_copies(target));
        DataPlan {
            verb: Some(verb),
            writes_copies,
            tables: self.table_uses(targets),
            ..self.data_plan(span, Access::Write, spread)
        }
    }

    pub(super) fn has_copies(&self, source: SourceId) -> bool {
        self.analysis.catalog.as_ref().is_some_and(|catalog| catalog.rules.shards() > 1) && self.is_broadcast(source)
    }

    fn is_broadcast(&self, source: SourceId) -> bool {
        matches!(self.home(source), Home::Everywhere)
    }

    pub(super) fn table_of(&self, source: SourceId) -> Option<&Table> {
        self.analysis.catalog.as_ref()?.table(&self.analysis.sources[source].table()?.name)
    }

    /// The catalog's entries for a table's columns, in the order of its nodes.
    pub(super) fn columns_of(&self, source: SourceId) -> &[Column] {
        self.table_of(source).map_or(&[], |table| &table.columns)
    }

    /// The positions of the columns that a statement without a list of them fills.
    pub(super) fn visible_columns(&self, target: SourceId) -> Vec<usize> {
        (0..)
            .zip(self.columns_of(target))
            .filter(|(_, column)| !column.is_invisible)
            .map(|(position, _)| position)
            .collect()
    }

    pub(super) fn position(&mut self, target: SourceId, name: Span) -> Result<usize, SqlError> {
        if name.is_empty() {
            return Err(self.syntax.fault(name.start));
        }
        self.analysis.qualify_column(name)?;
        let name = self.syntax.name(name.end - 1);
        self.table_of(target).and_then(|table| table.position(&name)).ok_or_else(|| refusal::no_such_column(&name))
    }

    pub(super) fn key_position(&self, target: SourceId) -> Option<usize> {
        let source = &self.analysis.sources[target];
        source.key().and_then(|(_, key)| source.columns.iter().position(|&node| node == key))
    }

    pub(super) fn after_partitions(&self, name: TableName) -> usize {
        self.syntax.after(name.0.end, &["PARTITION"]).map_or(name.0.end, |list| self.syntax.next(list))
    }

    pub(super) fn fills(&self, target: SourceId, how: Filled) -> bool {
        self.columns_of(target).iter().any(|column| column.filled == how)
    }

    pub(super) fn has_default_keyword(&self) -> bool {
        self.syntax.words(self.syntax.all()).any(|at| self.syntax.is(at, "DEFAULT"))
    }

    /// Refuses new rows whose `columns` leave out the key.
    pub(super) fn check_given(&self, target: SourceId, columns: &[usize]) -> Result<(), SqlError> {
        match self.analysis.sources[target].key().zip(self.key_position(target)) {
            Some(((rule, _), key)) if !columns.contains(&key) && self.numbered_position(target) != Some(key) => {
                Err(refusal::because(
                    format!("the INSERT gives no value for the key {}", rule.name),
                    "add it, as it picks the row's shard",
                ))
            }
            _ => Ok(()),
        }
    }

    /// Whether every copy gets the same change if each runs the statement. `None` if no target is broadcast.
    pub(super) fn copies_stay_alike(&self, targets: &[SourceId], adds_rows: bool) -> Option<bool> {
        let sources = &self.analysis.sources;
        targets.iter().any(|&target| self.is_broadcast(target)).then(|| {
            (0..sources.len()).all(|source| sources[source].table().is_none() || self.is_broadcast(source))
                && self.varying_values(self.syntax.all()).is_empty()
                && !(targets.iter().any(|&target| self.fills(target, Filled::Randomly))
                    && (adds_rows || self.has_default_keyword()))
        })
    }

    /// The calls and variables within `span` that may have another value on each shard.
    pub(super) fn varying_values(&self, span: Span) -> Vec<Span> {
        let syntax = self.syntax;
        let calls = self.volatile_calls.iter().map(|&at| Span::new(at, syntax.next(at + 1)));
        let variables = syntax.words(span).filter(|&at| syntax.kind(at) == Some(Kind::SystemVariable)).map(Span::one);
        calls.filter(|&call| span.covers(call)).chain(variables).collect()
    }
}

pub(super) fn crosses_shards() -> SqlError {
    refusal::because(
        "this write needs rows from one shard to change rows on another",
        "select the values first, then write them by key",
    )
}
