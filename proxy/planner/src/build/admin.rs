//! SHOW RHUMB ..., and the orders that start with RHUMB.

use rhumb_wire::SqlError;

use super::Builder;
use crate::plan::{Order, Report, SessionStep};
use crate::refusal;
use crate::text::{Kind, Span};

impl Builder<'_, '_> {
    pub(super) fn admin_step(&mut self, span: Span) -> Result<Option<SessionStep>, SqlError> {
        if let Some(name) = self.syntax.after(span.start, &["SHOW", "RHUMB"]) {
            self.report(span.starting_at(name)).map(Some)
        } else if self.syntax.is(span.start, "RHUMB") {
            self.fix(span);
            self.order(span.starting_at(span.start + 1)).map(|order| Some(SessionStep::Order(order)))
        } else {
            Ok(None)
        }
    }

    fn report(&mut self, rest: Span) -> Result<SessionStep, SqlError> {
        let named =
            Report::NAMES.iter().find_map(|(words, report)| Some((*report, self.syntax.after(rest.start, words)?)));
        let (report, end) = named.ok_or_else(|| {
            let names = Report::NAMES.map(|(words, _)| words.join(" ")).join(", ");
            refusal::because("there is no such report", format!("after SHOW RHUMB comes one of {names}"))
        })?;
        if self.syntax.is_any(end, &["LIKE", "WHERE", "ORDER"]) {
            return Err(refusal::because("a report takes only a LIMIT", "filter its rows in the client"));
        }
        Ok(SessionStep::Report { report, window: self.lone_limit(rest.starting_at(end))? })
    }

    fn order(&self, rest: Span) -> Result<Order, SqlError> {
        let syntax = self.syntax;
        let is = |words: &[&str]| syntax.after(rest.start, words) == Some(rest.end);
        let is_named = rest.len() == 2 && syntax.kind(rest.start + 1) == Some(Kind::String);
        let server = |verb| (is_named && syntax.is(rest.start, verb)).then(|| syntax.name(rest.start + 1).into_owned());
        let known = (is(&["RELOAD"]).then_some(Order::Reload))
            .or(is(&["RESET", "STATEMENTS"]).then_some(Order::ResetStatements))
            .or(server("DRAIN").map(Order::Drain))
            .or(server("RESTORE").map(Order::Restore));
        let mend = "after RHUMB comes RELOAD, DRAIN 'host:port', RESTORE 'host:port' or RESET STATEMENTS";
        known.ok_or_else(|| refusal::because("there is no such order", mend))
    }
}
