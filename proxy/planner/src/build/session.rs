//! Statements about the session itself: KILL, PROCESSLIST, warnings, and PREPARE as SQL.

use rhumb_wire::SqlError;

use super::{Builder, unsupported};
use crate::plan::{Operand, SessionStep, Window};
use crate::refusal;
use crate::text::{Kind, Span};

impl Builder<'_, '_> {
    pub(super) fn session_step(&mut self, span: Span) -> Result<Option<SessionStep>, SqlError> {
        let (syntax, first) = (self.syntax, span.start);
        let name = |at| if syntax.is_name(at) { Ok(syntax.name(at).to_lowercase()) } else { Err(syntax.fault(at)) };
        let using = syntax.find(span, &["USING"]).unwrap_or(span.end);
        Ok(Some(if let Some(step) = self.admin_step(span)? {
            step
        } else if syntax.is(first, "SHOW") {
            return self.shown_step(span.starting_at(first + 1));
        } else if syntax.is(first, "KILL") {
            self.kill(span.starting_at(syntax.skip_any(first + 1, &["HARD", "SOFT"])))?
        } else if syntax.is(first, "PREPARE") {
            let text = syntax.after(first + 2, &["FROM"]).ok_or_else(|| syntax.fault(first + 2))?;
            SessionStep::Prepare { name: name(first + 1)?, text: self.operand(span.starting_at(text))? }
        } else if let Some(text) = syntax.after(first, &["EXECUTE", "IMMEDIATE"]).filter(|&text| text < using) {
            let text = self.operand(Span::new(text, using))?;
            SessionStep::ExecuteImmediate { text, values: self.operands(span.starting_at(using))? }
        } else if syntax.is(first, "EXECUTE") {
            syntax.expect_end(first + 2, Span::new(first, using))?;
            SessionStep::Execute { name: name(first + 1)?, values: self.operands(span.starting_at(using))? }
        } else if syntax.is_any(first, &["DEALLOCATE", "DROP"]) && syntax.is(first + 1, "PREPARE") {
            syntax.expect_end(first + 3, span)?;
            SessionStep::Deallocate { name: name(first + 2)? }
        } else {
            return Ok(None);
        }))
    }

    fn shown_step(&mut self, rest: Span) -> Result<Option<SessionStep>, SqlError> {
        let syntax = self.syntax;
        let count = syntax.after(rest.start, &["COUNT", "(", "*", ")"]);
        let at = count.unwrap_or(syntax.skip_any(rest.start, &["FULL"]));
        let only_errors = syntax.is(at, "ERRORS");
        if syntax.is(at, "PROCESSLIST") && count.is_none() {
            syntax.expect_end(at + 1, rest)?;
            return Ok(Some(SessionStep::ProcessList { is_full: at > rest.start }));
        } else if !only_errors && !syntax.is(at, "WARNINGS") {
            return Ok(None);
        } else if count.is_some() {
            syntax.expect_end(at + 1, rest)?;
            return Ok(Some(SessionStep::WarningCount { only_errors }));
        }
        Ok(Some(SessionStep::Warnings { only_errors, window: self.lone_limit(rest.starting_at(at + 1))? }))
    }

    /// `rest` is a LIMIT, or empty.
    pub(super) fn lone_limit(&mut self, rest: Span) -> Result<Window, SqlError> {
        let limit = self.syntax.clauses(rest)?.limit;
        if limit.map_or(Span::new(rest.end, rest.end), |limit| limit.span) != rest {
            return Err(self.syntax.fault(rest.start));
        }
        self.fix(rest);
        Ok(Window::of(limit, self.syntax)?.unwrap_or(Window { offset: 0, count: u64::MAX }))
    }

    fn kill(&mut self, rest: Span) -> Result<SessionStep, SqlError> {
        let syntax = self.syntax;
        let at = syntax.skip_any(rest.start, &["CONNECTION", "QUERY"]);
        if syntax.is_any(at, &["ID", "USER"]) {
            return Err(unsupported(&format!("KILL {}", syntax.name(at).to_uppercase())));
        }
        Ok(SessionStep::Kill { only_query: syntax.is(rest.start, "QUERY"), id: self.operand(rest.starting_at(at))? })
    }

    /// `clause` starts with USING, or is empty.
    fn operands(&mut self, clause: Span) -> Result<Vec<Operand>, SqlError> {
        if clause.len() == 1 {
            return Err(self.syntax.fault(clause.end));
        }
        self.syntax.list(clause.starting_at(clause.start + 1)).map(|value| self.operand(value)).collect()
    }

    fn operand(&mut self, span: Span) -> Result<Operand, SqlError> {
        self.screen(span)?;
        if !self.analysis.bind_alone(span)?.subqueries.is_empty() {
            return Err(refusal::because("a subquery cannot stand here", "put its value in a variable first"));
        }
        let lone = (span.len() == 1).then_some(span.start);
        let variable = lone.filter(|&at| self.syntax.kind(at) == Some(Kind::UserVariable));
        Ok(Operand {
            text: self.text(span, &[]),
            variable: variable.map(|at| self.user_variable(at)).transpose()?,
            lone,
        })
    }
}
