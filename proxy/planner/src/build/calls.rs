//! Calls that limit where a statement can run: named locks, stored routines, and random values for a new column.

use rhumb_wire::SqlError;

use super::Builder;
use super::screen::is_volatile;
use crate::analysis::{Body, Item, ItemValue, Query};
use crate::plan::{Access, Action, DataPlan, DefinitionKind, LockStep, Setting, Spread};
use crate::refusal;
use crate::text::{Edit, Kind, Piece, SessionValue, Span};

impl Builder<'_, '_> {
    /// Keeps a client away from Rhumb's own locks, by giving any name like theirs a longer start.
    pub(super) fn note_lock_call(&mut self, at: usize, arguments: Span) {
        self.lock_calls.push(at);
        if let Some(name) = self.syntax.list(arguments).next() {
            let insert = |at, text: &str| Edit { span: Span::new(at, at), with: text.into() };
            let (before, after) = (" REGEXP_REPLACE(CONVERT(", " USING utf8mb4), '(?i)^_rhumb', '_rhumb_client') ");
            self.analysis.edits.extend([insert(name.start, before), insert(name.end, after)]);
        }
        if self.syntax.name(at).eq_ignore_ascii_case("IS_USED_LOCK") {
            let (name, holders) = (Piece::Tokens(Span::one(at)), Piece::Session(SessionValue::LockHolders));
            // No session has the last id, which stands for one on another proxy.
            let end = [") , 0) WHEN 0 THEN NULL ".into(), holders, " ELSE 4294967295 END | 0) ".into()].into();
            self.analysis.edits.extend([
                Edit { span: Span::one(at), with: [" (CASE IFNULL(".into(), name].into() },
                Edit { span: Span::one(arguments.end), with: end },
            ]);
            self.effects.names_lock_holder = true;
        }
    }

    /// What each column of the result says of the session's locks, if the query calls a lock function.
    pub(super) fn lock_steps(&self, query: &Query) -> Option<Vec<LockStep>> {
        let items = match &query.body {
            Body::Block(block) if self.syntax.find(query.span, &["FROM", "WHERE", "HAVING", "LIMIT"]).is_none() => {
                &block.items[..]
            }
            _ => &[],
        };
        let span_of = |item: &Item| if let ItemValue::Expression { span, .. } = item.value { Some(span) } else { None };
        self.lock_steps_of(items.iter().map(span_of).collect())
    }

    /// The same for any values that come back, as columns or in variables.
    pub(super) fn lock_steps_of(&self, values: Vec<Option<Span>>) -> Option<Vec<LockStep>> {
        let syntax = self.syntax;
        let step = |at: usize| match syntax.name(at).to_uppercase().as_str() {
            "GET_LOCK" => LockStep::Take,
            "RELEASE_LOCK" => LockStep::Release,
            "RELEASE_ALL_LOCKS" => LockStep::ReleaseAll,
            _ => LockStep::None,
        };
        let whole_call = |value: Option<Span>| {
            let span = value.map(|span| syntax.unwrapped(span))?;
            let start = if syntax.is(span.start + 1, ":=") { span.start + 2 } else { span.start };
            (self.lock_calls.contains(&start) && syntax.next(start + 1) == span.end).then_some(start)
        };
        let whole_calls: Vec<_> = values.into_iter().map(whole_call).collect();
        let targets = &self.assigned.at_end;
        // A variable tells only the last value that it got.
        let is_overwritten = (0..targets.len()).any(|index| targets[..index].contains(&targets[index]));
        let is_hidden =
            |at: &usize| step(*at) == LockStep::Take && (is_overwritten || !whole_calls.contains(&Some(*at)));
        (!self.lock_calls.is_empty()).then(|| match self.lock_calls.iter().any(is_hidden) {
            true => vec![LockStep::Unknown],
            false => whole_calls.iter().map(|call| call.map_or(LockStep::None, step)).collect(),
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

    pub(super) fn call(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let (syntax, name) = (self.syntax, self.syntax.table_name(span.start + 1)?);
        self.analysis.database(name.database())?;
        self.analysis.edits.push(Edit { span: Span::new(name.0.start, name.table()), with: " ".into() });
        let arguments = syntax.inside(name.0.end);
        syntax.expect_end(arguments.map_or(name.0.end, |arguments| arguments.end + 1), span)?;
        let arguments = arguments.unwrap_or_default();
        self.assigned.sets_id = true;
        self.screen(arguments)?;
        for argument in syntax.list(arguments) {
            self.analysis.bind_alone(argument)?;
            if syntax.kind(argument.start) == Some(Kind::UserVariable) {
                self.assigned.at_end.push(Setting::User(self.user_variable(argument.start)?));
            }
        }
        (self.stored_call, self.effects.calls_procedure) = (Some(syntax.name(name.table()).into_owned()), true);
        Ok(self.data_plan(span, Access::Write, Spread::Refused(super::unsupported("CALL across shards"))))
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
        let mut plan = match action {
            Action::Define(definition) if definition.is_broadcast && definition.kind == DefinitionKind::Alter => {
                return self.check_new_columns();
            }
            Action::Data(plan) => Some(plan),
            _ => None,
        };
        if let Some(plan) = plan.as_mut().filter(|plan| !plan.is_about_schema) {
            let tables: Vec<_> = (0..self.analysis.sources.len()).filter_map(|source| self.table_of(source)).collect();
            let fires_triggers = plan.access == Access::Write && tables.iter().any(|table| table.has_triggers);
            let call = self.stored_call.clone().or_else(|| tables.iter().find_map(|view| view.calls.clone()));
            plan.effects.reads_last_id = fires_triggers
                || call.is_some()
                || plan.effects.lists_variables
                || tables.iter().any(|view| view.reads_last_id);
            plan.is_lookup &= !plan.effects.reads_last_id;
            self.stored_call = call;
        }
        if !self.lock_calls.is_empty()
            && plan.as_ref().is_none_or(|plan| plan.named_locks.is_none() || plan.catalog.is_some())
        {
            return Err(refusal::because(
                "named locks live on one server",
                "call their functions in a SELECT, SET or DO without tables",
            ));
        }
        match (self.stored_call.take(), plan) {
            (None, _) => {}
            (Some(name), None) => {
                return Err(refusal::because(
                    format!("{name} is a stored function"),
                    "call it in a SELECT, or in a SET of user variables",
                ));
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
