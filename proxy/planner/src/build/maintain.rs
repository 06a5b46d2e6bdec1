//! OPTIMIZE, ANALYZE and CHECK TABLE.

use rhumb_wire::SqlError;

use super::{Builder, unsupported};
use crate::plan::{Copies, Maintenance};
use crate::syntax::TableName;
use crate::text::Span;

impl Builder<'_, '_> {
    pub(super) fn maintain(&mut self, span: Span) -> Result<Maintenance, SqlError> {
        let (syntax, verb) = (self.syntax, span.start);
        let object = syntax.skip_any(verb + 1, &["NO_WRITE_TO_BINLOG", "LOCAL"]);
        if !syntax.is_any(object, &["TABLE", "TABLES"]) {
            return Err(unsupported(&format!("{} {}", syntax.name(verb), syntax.name(object)).to_uppercase()));
        }
        let (members, options) = self.maintained_tables(span.starting_at(object + 1))?;
        let catalog = self.analysis.database(members[0].0.database())?;
        // A server refuses a histogram of several tables, and might accept it for those that have a rule.
        let is_mistaken = members.len() > 1 && syntax.is(options.start + 1, "HISTOGRAM");

        members.iter().try_for_each(|(name, _)| self.analysis.qualify(*name).map(drop))?;
        let mut tables = members.iter().map(|(name, _)| syntax.name(name.table()));
        let listed = if is_mistaken { &[][..] } else { &members };
        let others = self.listing(&catalog, Span::new(verb, object + 1), listed, options);
        Ok(Maintenance {
            copies: Copies { first: self.whole_text(span, &[]), others },
            unruled: tables.find(|table| catalog.rule(table).is_none()).map(Into::into),
            only_reads: syntax.is(verb, "CHECK"),
            catalog,
        })
    }

    /// At least one table, each with the tokens that belong to it alone, and then the options of all.
    fn maintained_tables(&self, list: Span) -> Result<(Vec<(TableName, Span)>, Span), SqlError> {
        let (syntax, mut members, mut at) = (self.syntax, Vec::new(), list.start);
        loop {
            let name = syntax.table_name(at)?;
            let end = match syntax.is(name.0.end, "PERSISTENT") {
                true => syntax.find(list.starting_at(name.0.end), &[","]).unwrap_or(list.end),
                false => name.0.end,
            };
            members.push((name, Span::new(at, end)));
            if syntax.is(end, ",") {
                at = end + 1;
                continue;
            }
            // A further table among the options would reach the servers without its shard's schema.
            let options = list.starting_at(end);
            return match syntax.find(options, &[","]).filter(|_| !syntax.is(end + 1, "HISTOGRAM")) {
                Some(comma) => Err(syntax.fault(comma)),
                None => Ok((members, options)),
            };
        }
    }
}
