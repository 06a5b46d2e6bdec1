//! UPDATE and DELETE.

use rhumb_wire::SqlError;

use super::Builder;
use super::rehearse::Modification;
use super::writes::crosses_shards;
use crate::plan::{DataPlan, KeyCheck, Limited, Spread, Verb};
use crate::refusal;
use crate::syntax::Clauses;
use crate::text::{Edit, Span};

impl Builder<'_, '_> {
    pub(super) fn update(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let syntax = self.syntax;
        self.screen(span)?;
        let tables = span.starting_at(syntax.skip_any(span.start + 1, &["LOW_PRIORITY", "IGNORE"]));
        let set = syntax.find(tables, &["SET"]).ok_or_else(|| syntax.fault(span.end))?;
        let clauses = syntax.clauses(span.starting_at(set + 1))?;
        if !clauses.from.is_empty() {
            return Err(syntax.fault(clauses.from.start));
        }
        let clauses = Clauses { from: Span::new(tables.start, set), ..clauses };
        let assignments =
            syntax.list(clauses.items).map(|item| syntax.assignment(item)).collect::<Result<Vec<_>, _>>()?;
        let (block, referents) = self.analysis.modification(&clauses, &assignments)?;
        let (mut targets, mut assigned, mut key_checks, mut computes_key) = (Vec::new(), Vec::new(), Vec::new(), false);
        for (&(name, value), referent) in assignments.iter().zip(referents) {
            let column = referent.column().and_then(|node| Some((node, self.analysis.graph.nodes[node].source?)));
            let (node, source) = column.ok_or_else(|| refusal::no_such_column(&syntax.name(name.end - 1)))?;
            targets.push(source);
            assigned.push((node, name));
            match self.analysis.sources[source]
                .key()
                .filter(|(_, key)| *key == node && syntax.source(name) != syntax.source(value))
            {
                Some((rule, _)) if syntax.is_literal(value) => {
                    key_checks.push(KeyCheck { rule: rule.clone(), value: value.start })
                }
                key => computes_key |= key.is_some(),
            }
        }
        let ignores_errors = syntax.find(Span::new(span.start, tables.start), &["IGNORE"]).is_some();
        let write = Modification { span, clauses, block, targets, assigned, ignores_errors };
        // The sequence must learn of the new ids before they are stored.
        let mut renumbered = write.targets.iter().filter(|&&target| self.assigned_id(&write, target).is_some());
        let first = renumbered.next().copied();
        if renumbered.any(|&other| Some(other) != first) {
            return Err(refusal::because("the UPDATE sets the generated ids of two tables", "change them one by one"));
        }
        let numbering = first.and_then(|target| self.numbering(target));
        let needs_rehearsal = computes_key || numbering.is_some();
        let mut plan = self.modification(write, needs_rehearsal || !key_checks.is_empty())?;
        plan.effects.changes_only_own_keys &= !computes_key && key_checks.is_empty();
        Ok(DataPlan { key_checks, needs_rehearsal, numbering, ..plan })
    }

    pub(super) fn delete(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let syntax = self.syntax;
        self.screen(span)?;
        let modifiers = Span::new(span.start, syntax.skip_any(span.start + 1, &["LOW_PRIORITY", "QUICK", "IGNORE"]));
        let (rest, returning) = self.cut_returning(span.starting_at(modifiers.end));
        let mut clauses = syntax.clauses(rest)?;
        let mut named = clauses.items;
        if let Some(using) = syntax.find(clauses.from, &["USING"]).filter(|_| named.is_empty()) {
            (named, clauses.from) = (Span::new(clauses.from.start, using), clauses.from.starting_at(using + 1));
        }
        self.analysis.has_bare_target = named.is_empty();
        let (block, _) = self.analysis.modification(&clauses, &[])?;
        let mut targets = if named.is_empty() { block.sources.clone() } else { Vec::new() };
        for target in syntax.list(named) {
            let name = syntax.table_name(target.start)?;
            let source = self.analysis.source_called(&block.sources, name.table()).ok_or_else(|| {
                SqlError::new(1109, b"42S02", format!("Unknown table '{}' in MULTI DELETE", syntax.name(name.table())))
            })?;
            // An alias needs no schema, but a table's own name would be looked for in the connection's.
            let source_span = self.analysis.sources[source].span;
            if name.database().is_some()
                || self.analysis.sources[source].alias == Some(syntax.dotted_end(source_span.start) - 1)
            {
                self.analysis.qualify_deleted(name)?;
            }
            targets.push(source);
        }
        let ignores_errors = syntax.find(modifiers, &["IGNORE"]).is_some();
        returning.map_or(Ok(()), |list| self.bind_returning(list))?;
        let returning = returning.zip(targets.first()).map(|(list, &target)| self.returning_probe(list, target));
        let write = Modification { span, clauses, block, targets, assigned: Vec::new(), ignores_errors };
        let mut plan = DataPlan { returning, ..self.modification(write, false)? };
        if plan.returning.is_some() {
            let mend = "select the rows FOR UPDATE, and then delete them";
            let refusal =
                refusal::because("RETURNING needs a DELETE that each shard can run alone, in any order", mend);
            plan.rehearsal = Some(Err(refusal.clone()));
            if clauses.limit.is_some() || !clauses.order_by.is_empty() {
                plan.spread = Spread::Refused(refusal);
            }
        }
        Ok(plan)
    }

    fn modification(&mut self, mut write: Modification, sets_key: bool) -> Result<DataPlan, SqlError> {
        let mut seen = std::collections::BTreeSet::new();
        write.targets.retain(|&target| seen.insert(target));
        let temporary = write.targets.iter().filter(|target| self.analysis.temporaries.contains(target)).count();
        if temporary > 0 && temporary == write.targets.len() {
            return self.change_temporary(write.span, write.clauses, write.block);
        } else if temporary > 0 {
            return Err(refusal::because(
                "a temporary table would change along with another",
                "change them one by one",
            ));
        }
        let Modification { span, clauses, ref block, ref targets, .. } = write;
        if targets.iter().any(|&target| self.analysis.sources[target].table().is_none()) {
            return Err(refusal::because("a derived table cannot be changed", "name the table itself"));
        }
        let is_copied_parent =
            |&target: &_| self.has_copies(target) && self.table_of(target).is_some_and(|table| table.is_parent);
        if write.ignores_errors && targets.iter().any(is_copied_parent) {
            return Err(refusal::because(
                "a foreign key could have IGNORE skip a row in only some copies of a broadcast table",
                "leave IGNORE out",
            ));
        }
        (self.effects.searches, self.effects.ignores_errors) = (true, write.ignores_errors);
        let copies = self.copies_stay_alike(targets, false);
        let root = block.row_roots.first().filter(|_| !self.analysis.has_outer_aggregate);
        let spread = match (copies, root, clauses.limit) {
            // Even with ORDER BY, each copy could break ties in its own way.
            (Some(true), _, None) => Spread::Copies,
            (None, Some(root), None) => {
                Spread::Each(self.scatter(root, Some(block), |lists| self.whole_text(span, lists)))
            }
            (None, Some(root), Some(limit)) if clauses.order_by.is_empty() && limit.offset.is_none() => {
                let unlimited = [Edit { span: limit.span, with: " ".into() }];
                let scatter = self.scatter(root, Some(block), |lists| self.text(span, &[lists, &unlimited].concat()));
                Spread::Limited(Limited { scatter, limit })
            }
            _ => Spread::Refused(crosses_shards()),
        };
        let may_be_rehearsed = sets_key
            || !self.assigned.is_empty()
            || self.analysis.names_temporary
            || matches!(spread, Spread::Refused(_) | Spread::Copies);
        let plan =
            self.write_plan(span, spread, if write.assigned.is_empty() { Verb::Delete } else { Verb::Update }, targets);
        Ok(DataPlan { rehearsal: may_be_rehearsed.then(|| self.rehearse_modification(write)), ..plan })
    }
}
