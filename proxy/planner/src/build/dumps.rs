//! What dump tools send and write besides rows and tables: table locks, FLUSH, databases, views and programs.

use rhumb_wire::SqlError;

use super::{Builder, unsupported};
use crate::plan::{Action, Locking, TableUse, TransactionStep};
use crate::refusal;
use crate::text::Span;

/// A statement that would change nothing, apart from its implicit commit.
const ONLY_COMMITS: Action =
    Action::Transaction(TransactionStep::End { commits: true, chains: false, releases: false });

impl Builder<'_, '_> {
    /// `None` for any other statement.
    pub(super) fn of_dumps(&mut self, span: Span) -> Result<Option<Action>, SqlError> {
        let (syntax, verb) = (self.syntax, span.start);
        let names_tables = syntax.is_any(verb + 1, &["TABLE", "TABLES"]);
        Ok(Some(if syntax.is(verb, "LOCK") && names_tables {
            Action::Lock(self.lock_tables(span.starting_at(verb + 2))?)
        } else if syntax.is(verb, "UNLOCK") && names_tables {
            syntax.expect_end(verb + 2, span).map(|()| Action::Lock(Locking::Unlock))?
        } else if syntax.is(verb, "FLUSH") {
            self.flush(span.starting_at(syntax.skip_any(verb + 1, &["LOCAL", "NO_WRITE_TO_BINLOG"])))?
        } else if syntax.is_any(verb, &["CREATE", "ALTER", "DROP"]) && syntax.is_any(verb + 1, &["DATABASE", "SCHEMA"])
        {
            self.define_database(span)?
        } else if syntax.is(verb, "ALTER") && names_tables && self.only_switches_keys(span) {
            // InnoDB ignores it, and each of a dump's tables has it twice.
            self.analysis.lone_table(syntax.table_name(verb + 2)?).map(|_| ONLY_COMMITS)?
        } else if syntax.is_any(verb, &["CREATE", "ALTER", "DROP"]) && syntax.is(syntax.object_kind(verb), "VIEW") {
            Action::Define(self.define_view(span)?)
        } else if let Some(refusal) = syntax.program_refusal(verb) {
            return Err(refusal);
        } else {
            return Ok(None);
        }))
    }

    fn only_switches_keys(&self, span: Span) -> bool {
        let at = self.syntax.dotted_end(span.start + 2);
        self.syntax.is_any(at, &["DISABLE", "ENABLE"]) && self.syntax.after(at + 1, &["KEYS"]) == Some(span.end)
    }

    fn lock_tables(&mut self, list: Span) -> Result<Locking, SqlError> {
        let (syntax, mut uses, mut database) = (self.syntax, Vec::new(), None);
        for member in syntax.list(list) {
            let name = syntax.table_name(member.start)?;
            let kind = syntax.find(member.starting_at(name.0.end), &["READ", "WRITE"]);
            let kind = kind.ok_or_else(|| syntax.fault(name.0.end))?;
            let alias = syntax.skip_any(name.0.end, &["AS"]);
            let before_kind = syntax.skip_any(alias + usize::from(alias < kind), &["LOW_PRIORITY"]);
            syntax.expect_end(before_kind, Span::new(member.start, kind))?;
            syntax.expect_end(syntax.skip_any(kind + 1, &["LOCAL", "CONCURRENT"]), member)?;
            let (catalog, table) = (database.insert(self.analysis.qualify(name)?), syntax.name(name.table()));
            catalog.table(&table).ok_or_else(|| refusal::no_such_table(&catalog.name, &table))?;
            uses.push(TableUse { table: catalog.fold(&table), writes: syntax.is(kind, "WRITE") });
        }
        // A table may be listed under several aliases, and its strongest lock counts.
        uses.sort_by(|left, right| (&left.table, right.writes).cmp(&(&right.table, left.writes)));
        uses.dedup_by(|later, earlier| later.table == earlier.table);
        Ok(Locking::Tables(database.ok_or_else(|| syntax.fault(list.start))?, uses))
    }

    fn flush(&mut self, rest: Span) -> Result<Action, SqlError> {
        let (syntax, at) = (self.syntax, rest.start + 1);
        match syntax.is_any(rest.start, &["TABLE", "TABLES"]) {
            true if at == rest.end => Ok(ONLY_COMMITS),
            true if syntax.after(at, &["WITH", "READ", "LOCK"]) == Some(rest.end) => {
                Ok(Action::Lock(Locking::Databases))
            }
            _ => Err(unsupported("this form of FLUSH")),
        }
    }

    fn define_database(&mut self, span: Span) -> Result<Action, SqlError> {
        let (syntax, at) = (self.syntax, span.start + 2);
        let if_absent = syntax.after(at, &["IF", "NOT", "EXISTS"]);
        let name = syntax.name(if_absent.unwrap_or(at));
        match self.context.database(&name) {
            Ok(_) if syntax.is(span.start, "CREATE") && if_absent.is_some() => Ok(ONLY_COMMITS),
            Ok(_) if syntax.is(span.start, "CREATE") => {
                Err(SqlError::new(1007, b"HY000", format!("Can't create database '{name}'; database exists")))
            }
            _ => Err(refusal::because(
                "databases come from the rules file",
                "edit that and run rhumb apply; to restore a dump under another name, make it without --databases",
            )),
        }
    }

    /// The tables named so far, of which the `targets` are changed.
    pub(super) fn table_uses(&self, targets: &[crate::analysis::SourceId]) -> Vec<TableUse> {
        let Some(catalog) = &self.analysis.catalog else { return Vec::new() };
        let tables = self.analysis.sources.iter().enumerate().filter_map(|(id, source)| Some((id, source.table()?)));
        tables.map(|(id, table)| TableUse { table: catalog.fold(&table.name), writes: targets.contains(&id) }).collect()
    }
}
