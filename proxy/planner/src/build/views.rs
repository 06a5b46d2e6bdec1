//! Views. A server works one out within a shard, so it may only read tables that shard 0 has whole.

use rhumb_wire::SqlError;

use super::Builder;
use crate::analysis::Source;
use crate::plan::{Definition, DefinitionKind};
use crate::refusal;
use crate::text::{Edit, Span};

const MEND: &str = "write its query into the statements, and leave it out of a dump with --ignore-table";

impl Builder<'_, '_> {
    pub(super) fn define_view(&mut self, span: Span) -> Result<Definition, SqlError> {
        let (syntax, kind) = (self.syntax, self.syntax.object_kind(span.start));
        let at = syntax.after(kind + 1, &["IF", "EXISTS"]).or(syntax.after(kind + 1, &["IF", "NOT", "EXISTS"]));
        let name = syntax.table_name(at.unwrap_or(kind + 1))?;
        let catalog = self.analysis.database(name.database())?;
        let names = if syntax.is(span.start, "DROP") {
            self.dropped_tables(span.starting_at(name.0.start))?
        } else {
            self.analysis.qualify(name)?;
            let keyword = syntax.inside(name.0.end).map_or(name.0.end, |columns| columns.end + 1);
            let query = span.starting_at(syntax.after(keyword, &["AS"]).ok_or_else(|| syntax.fault(keyword))?);
            let is_option =
                |&at: &usize| syntax.is(at, "WITH") && syntax.is_any(at + 1, &["CASCADED", "LOCAL", "CHECK"]);
            let end = syntax.outer(query).find(is_option).unwrap_or(span.end);
            if end < span.end {
                let words = syntax.after(syntax.skip_any(end + 1, &["CASCADED", "LOCAL"]), &["CHECK", "OPTION"]);
                syntax.expect_end(words.unwrap_or(end), span)?;
            }
            self.check_view(Span::new(query.start, end))?;
            // Only Rhumb's account is known to the servers.
            if let Some(definer) =
                syntax.find(Span::new(span.start, kind), &["DEFINER"]).filter(|&at| syntax.is(at + 1, "="))
            {
                let end = syntax.find(Span::new(definer + 3, kind), &["SQL"]).unwrap_or(kind);
                self.analysis.edits.push(Edit { span: Span::new(definer, end), with: " ".into() });
            }
            vec![name]
        };
        if let Some(ruled) =
            names.iter().map(|name| syntax.name(name.table())).find(|name| catalog.rule(name).is_some())
        {
            return Err(refusal::because(format!("the rules make {ruled} a table"), "give the view another name"));
        }
        Ok(self.definition(catalog, span, DefinitionKind::Create, names))
    }

    fn check_view(&mut self, query: Span) -> Result<(), SqlError> {
        let edits = self.analysis.edits.len();
        if self.screen(query)? || self.analysis.edits.len() > edits {
            return Err(refusal::because("the view would read a shared server connection's values", MEND));
        }
        self.analysis.query(query)?;
        let catalog = self.analysis.catalog.as_ref();
        let mut tables = self.analysis.sources.iter().filter_map(Source::table);
        match tables.find(|table| catalog.is_some_and(|catalog| catalog.rule(&table.name).is_some())) {
            Some(table) => {
                Err(refusal::because(format!("the view would reach only one shard of {}", table.name), MEND))
            }
            None => Ok(()),
        }
    }
}
