//! MariaDB's RETURNING, which ORMs put on every INSERT. Each shard returns its own rows.

use rhumb_wire::SqlError;

use super::Builder;
use crate::analysis::SourceId;
use crate::refusal;
use crate::text::{Flavor, Span, Template};

impl Builder<'_, '_> {
    /// `span` up to its RETURNING, and the list after that.
    pub(super) fn cut_returning(&self, span: Span) -> (Span, Option<Span>) {
        match self.syntax.find(span, &["RETURNING"]).filter(|_| self.syntax.dialect.flavor == Flavor::MariaDb) {
            Some(at) => (Span::new(span.start, at), Some(span.starting_at(at + 1))),
            None => (span, None),
        }
    }

    pub(super) fn bind_returning(&mut self, list: Span) -> Result<(), SqlError> {
        let syntax = self.syntax;
        for item in syntax.list(list) {
            if !item.is_empty() && syntax.is(item.end - 1, "*") {
                self.analysis.qualify_column(item)?;
                continue;
            }
            let (expression, end) = syntax.leading_expression(item)?;
            if !self.analysis.bind_alone(Span::new(item.start, end))?.subqueries.is_empty() {
                return Err(refusal::because("RETURNING has a subquery", "select that after the write"));
            } else if end == item.end && expression.plain_name().is_none() {
                self.analysis.unnamed_items.push((item, 255));
            }
        }
        if list.is_empty() { Err(syntax.fault(list.start)) } else { Ok(()) }
    }

    /// A query with the columns of `list` and no rows.
    pub(super) fn returning_probe(&self, list: Span, target: SourceId) -> Template {
        let mut probe = Template::from("SELECT ");
        probe.append(&self.text(list, &[])).push(" FROM ").append(&self.text(self.analysis.sources[target].span, &[]));
        probe.push(" LIMIT 0");
        probe
    }
}
