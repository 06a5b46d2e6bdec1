//! Calls that limit where a statement can run: named locks, stored functions, and random values for a new column.

use rhumb_wire::SqlError;

use super::Builder;
use super::screen::is_volatile;
use crate::analysis::{Body, ItemValue, Query};
use crate::plan::{Access, Action, DefinitionKind, LockStep};
use crate::refusal;
use crate::text::{Edit, Span};

impl Builder<'_, '_> {
    /// Keeps a client away from Rhumb's own locks, by giving any name like theirs a longer start.
    pub(super) fn note_lock_call(&mut self, at: usize, arguments: Span) {
        self.lock_calls.push(at);
        if let Some(name) = self.syntax.list(arguments).next() {
            let insert = |at, text: &str| Edit { span: Span::new(at, at), with: text.into() };
            let (before, after) = (" REGEXP_REPLACE(CONVERT(", " USING utf8mb4), '(?i)^_rhumb', '_rhumb_client') ");
            self.analysis.edits.extend([insert(name.start, before), insert(name.end, after)]);
        }
    }

    /// What each column of the result says of the session's locks, if the query calls a lock function.
    pub(super) fn lock_steps(&self, query: &Query) -> Option<Vec<LockStep>> {
        let syntax = self.syntax;
        let step = |at: usize| match syntax.name(at).to_uppercase().as_str() {
            "GET_LOCK" => LockStep::Take,
            "RELEASE_LOCK" => LockStep::Release,
            "RELEASE_ALL_LOCKS" => LockStep::ReleaseAll,
            _ => LockStep::None,
        };
        let items = match &query.body {
            _ if self.lock_calls.is_empty() => return None,
            Body::Block(block) if self.syntax.find(query.span, &["FROM", "WHERE", "HAVING", "LIMIT"]).is_none() => {
                &block.items[..]
            }
            _ => &[],
        };
        let whole_calls = items.iter().map(|item| match item.value {
            ItemValue::Expression { span, .. }
                if self.lock_calls.contains(&span.start) && syntax.next(span.start + 1) == span.end =>
            {
                Some(span.start)
            }
            _ => None,
        });
        let whole_calls: Vec<_> = whole_calls.collect();
        let is_hidden = |at: &usize| step(*at) == LockStep::Take && !whole_calls.contains(&Some(*at));
        Some(match self.lock_calls.iter().any(is_hidden) {
            true => vec![LockStep::Unknown],
            false => whole_calls.into_iter().map(|call| call.map_or(LockStep::None, step)).collect(),
        })
    }

    /// Takes note of the name at `at`, which a parenthesis follows, if it is a stored function's.
    pub(super) fn note_stored_call(&mut self, at: usize) -> Result<(), SqlError> {
        let name = self.syntax.name(at).to_lowercase();
        if self.context.current.is_some_and(|catalog| catalog.functions.contains(&name)) {
            self.analysis.database(None)?;
            self.stored_call = Some(name);
        }
        Ok(())
    }

    fn check_new_columns(&self) -> Result<(), SqlError> {
        let syntax = self.syntax;
        let is_random = |at: usize| {
            syntax.is(at + 1, "(") && is_volatile(&syntax.name(at)) && !syntax.is_any(at - 1, &["KEY", "INDEX"])
        };
        let mut changes =
            syntax.list(syntax.all()).filter_map(|change| Some(change.starting_at(syntax.find(change, &["ADD"])?)));
        match changes.any(|change| change.range().any(is_random)) {
            true => Err(refusal::because(
                "a random default would fill each copy of a broadcast table with other values",
                "add a plain column, fill it with an UPDATE, and then set the default",
            )),
            false => Ok(()),
        }
    }

    pub(super) fn check_calls(&mut self, action: &mut Action) -> Result<(), SqlError> {
        let plan = match action {
            Action::ExplainRoute(explained) => return self.check_calls(explained),
            Action::Define(definition) if definition.is_broadcast && definition.kind == DefinitionKind::Alter => {
                return self.check_new_columns();
            }
            Action::Data(plan) => Some(plan),
            _ => None,
        };
        if !self.lock_calls.is_empty()
            && plan.as_ref().is_none_or(|plan| plan.named_locks.is_none() || plan.catalog.is_some())
        {
            return Err(refusal::because(
                "named locks live on one server",
                "call their functions in a SELECT without tables",
            ));
        }
        match (self.stored_call.take(), plan) {
            (None, _) => {}
            (Some(name), None) => {
                return Err(refusal::because(format!("{name} is a stored function"), "call it in a SELECT"));
            }
            // Servers do not hold a function to what it declares, so any may write.
            (name, Some(plan)) => {
                (plan.stored_call, plan.access, plan.is_lookup, plan.rehearsal) = (name, Access::Write, false, None);
                plan.effects.changes_only_own_keys = false;
            }
        }
        Ok(())
    }
}
