//! Statements that set user variables or LAST_INSERT_ID(), and DO. Across shards, one server finishes them on copies.

use rhumb_wire::SqlError;

use super::Builder;
use crate::analysis::Block;
use crate::plan::{Access, Action, Assignments, DataPlan, Setting, Spread};
use crate::refusal;
use crate::syntax::Clauses;
use crate::text::{Edit, Kind, Span};

/// What the statement's tokens have shown so far.
#[derive(Default)]
pub(super) struct Assigned {
    /// The targets of INTO or SET, which get their values when the statement ends.
    pub at_end: Vec<Setting>,
    /// The targets of `:=`.
    meanwhile: Vec<Setting>,
    pub sets_id: bool,
}

impl Assigned {
    pub fn has_side_effects(&self) -> bool {
        self.sets_id || !self.meanwhile.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.at_end.is_empty() && !self.has_side_effects()
    }
}

impl Builder<'_, '_> {
    /// For the `:=` at `at`, which may also set a column.
    pub(super) fn note_assignment(&mut self, at: usize) -> Result<(), SqlError> {
        if let Some(target) = at.checked_sub(1).filter(|&at| self.syntax.kind(at) == Some(Kind::UserVariable)) {
            self.assigned.meanwhile.push(Setting::User(self.user_variable(target)?));
        }
        Ok(())
    }

    /// For the INTO at `at`.
    pub(super) fn note_targets(&mut self, mut at: usize) -> Result<(), SqlError> {
        let syntax = self.syntax;
        if syntax.is_any(at + 1, &["OUTFILE", "DUMPFILE"]) {
            return Err(refusal::because("INTO a server's file is not supported", "read the result in the client"));
        }
        loop {
            if syntax.kind(at + 1) != Some(Kind::UserVariable) {
                return Err(syntax.fault(at + 1));
            }
            self.assigned.at_end.push(Setting::User(self.user_variable(at + 1)?));
            at += 2;
            if !syntax.is(at, ",") {
                return Ok(());
            }
        }
    }

    /// Whether the name at `at` starts a `LAST_INSERT_ID(value)`.
    pub(super) fn sets_id(&self, at: usize) -> bool {
        let syntax = self.syntax;
        syntax.inside(at + 1).is_some_and(|arguments| !arguments.is_empty())
            && syntax.name(at).eq_ignore_ascii_case("LAST_INSERT_ID")
    }

    /// Whether `span` uses a value that changes while the statement runs, so that no shard may work it out.
    pub(super) fn is_stateful(&self, span: Span) -> bool {
        let (syntax, assigned) = (self.syntax, &self.assigned);
        let changes = |at| match syntax.kind(at) {
            Some(Kind::UserVariable) => {
                self.user_variable(at).is_ok_and(|name| assigned.meanwhile.contains(&Setting::User(name)))
            }
            _ => assigned.sets_id && syntax.name(at).to_ascii_uppercase().ends_with("LAST_INSERT_ID"),
        };
        assigned.has_side_effects() && span.range().any(changes)
    }

    pub(super) fn evaluation(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let (syntax, mut subqueries) = (self.syntax, Vec::new());
        let values: Vec<Span> = syntax.list(span.starting_at(span.start + 1)).collect();
        self.screen(span)?;
        for &value in &values {
            subqueries.append(&mut self.analysis.bind_alone(value)?.subqueries);
        }
        // DO would hide which locks it has got.
        for (number, value) in values.iter().enumerate().filter(|_| !self.lock_calls.is_empty()) {
            let (start, verb) = if number == 0 { (span.start, "SET") } else { (value.start - 1, ",") };
            let with = format!("{verb} @_rhumb_{number} = ").as_str().into();
            self.analysis.edits.push(Edit { span: Span::one(start), with });
            self.assigned.at_end.push(Setting::User(format!("_rhumb_{number}")));
        }
        Ok(self.values_plan(span, &values, Block { subqueries, ..Block::default() }))
    }

    /// For a statement that only works out `values`, whose subqueries `block` holds.
    pub(super) fn values_plan(&mut self, span: Span, values: &[Span], block: Block) -> DataPlan {
        let named_locks = self.lock_steps_of(values.iter().copied().map(Some).collect());
        let access = if named_locks.is_some() { Access::PrimaryRead } else { self.read_access(span, false) };
        let staging = (access == Access::LockingRead).then(Default::default);
        let gather = self.gather_around(span, Clauses::default(), block, staging.as_ref());
        let spread = match gather {
            Ok(_) if staging.is_some() => Spread::Refused(refusal::because(
                "a subquery locks rows of several shards",
                "write SELECT ... INTO @name ... FOR UPDATE",
            )),
            Ok(gather) => Spread::Finish(Box::new(gather)),
            Err(refusal) => Spread::Refused(refusal),
        };
        DataPlan { named_locks, ..self.data_plan(span, access, spread) }
    }

    pub(super) fn place_assignments(&mut self, action: &mut Action) -> Result<(), SqlError> {
        let Assigned { mut at_end, meanwhile, sets_id } = std::mem::take(&mut self.assigned);
        at_end.extend(meanwhile);
        match action {
            _ if at_end.is_empty() && !sets_id => {}
            Action::Data(plan) => {
                (plan.assignments, plan.is_lookup) = (Some(Assignments { variables: at_end, sets_id }), false);
            }
            _ => return Err(refusal::because("a variable cannot be assigned here", "use SET @name = value")),
        }
        Ok(())
    }
}
