//! The edits that put physical names in place of logical ones.

use std::sync::Arc;

use rhumb_rules::TableNames;
use rhumb_wire::SqlError;

use super::{Analysis, SourceId};
use crate::catalog::{Catalog, Table, same_name};
use crate::refusal;
use crate::syntax::TableName;
use crate::text::{Edit, Piece, Span, Template};

impl<'s> Analysis<'s, '_> {
    /// Has the name sent as a shard knows it, and returns its database.
    pub fn qualify(&mut self, name: TableName) -> Result<Arc<Catalog>, SqlError> {
        self.qualify_in(name.database(), name)
    }

    /// The same where the token at `database`, if any, names the database.
    pub fn qualify_in(&mut self, database: Option<usize>, name: TableName) -> Result<Arc<Catalog>, SqlError> {
        self.qualify_for(database, name, false)
    }

    /// The same for reading or writing rows, which the job tables allow.
    pub(super) fn qualify_for_rows(&mut self, name: TableName) -> Result<Arc<Catalog>, SqlError> {
        self.qualify_for(name.database(), name, true)
    }

    fn qualify_for(&mut self, database: Option<usize>, name: TableName, rows: bool) -> Result<Arc<Catalog>, SqlError> {
        let (catalog, table) = (self.database(database)?, self.syntax.name(name.table()));
        if !(rows && rhumb_rules::is_job_table(&table)) {
            self.check_table_name(&table)?;
        }
        if self.temporary(&catalog, name.table()).is_some() {
            self.names_temporary = true;
            self.edits.push(Edit { span: name.0, with: self.path(name) });
            return Ok(catalog);
        } else if let Some(owner) = catalog.rules.owner_of(&table).filter(|_| catalog.rule(&table).is_none()) {
            let owner = owner.logical();
            return Err(refusal::because(format!("{table} is a physical table of {owner}"), format!("write {owner}")));
        }
        // Another spelling is another table to such a server, yet would get the same physical names.
        if let Some(names) =
            catalog.rules.table_names(&table).filter(|names| catalog.fold(names.logical()) != catalog.fold(&table))
        {
            let mut error = refusal::no_such_table(&catalog.name, &table);
            error.message.extend(format!(", and cannot beside {}, as the rules spell it", names.logical()).bytes());
            return Err(error);
        }
        if catalog.strays.contains(&catalog.fold(&table)) {
            return Err(refusal::because(
                format!("table {table} has no rule, yet exists beyond shard 0"),
                "give it a key or broadcast = true in the rules, and run rhumb apply",
            ));
        }
        self.edits.push(Edit { span: name.0, with: self.path(name) });
        Ok(catalog)
    }

    /// The same for a table that is temporary, or is to be.
    pub fn qualify_temporary(&mut self, name: TableName) -> Result<(), SqlError> {
        self.database(name.database())?;
        self.check_table_name(&self.syntax.name(name.table()))?;
        self.names_temporary = true;
        self.edits.push(Edit { span: name.0, with: plain_path(name) });
        Ok(())
    }

    fn check_table_name(&self, table: &str) -> Result<(), SqlError> {
        if rhumb_rules::is_reserved_table(table) {
            Err(refusal::because(format!("the name {table} is reserved for Rhumb"), "choose another"))
        } else if self.syntax.dialect.charset != crate::Charset::Utf8 && !table.is_ascii() {
            Err(refusal::name_needs_utf8())
        } else {
            Ok(())
        }
    }

    pub(super) fn temporary(&self, catalog: &Catalog, table: usize) -> Option<&'s Table> {
        self.context.temporary?.table(catalog, &self.syntax.name(table))
    }

    pub fn is_temporary(&self, name: TableName) -> bool {
        let named = name.database().map(|at| self.context.database(&self.syntax.name(at)).ok());
        named.unwrap_or(self.context.current).is_some_and(|catalog| self.temporary(catalog, name.table()).is_some())
    }

    /// Whether a temporary table is among these sources.
    pub fn has_temporary(&self, sources: std::ops::Range<SourceId>) -> bool {
        self.temporaries.iter().any(|source| sources.contains(source))
    }

    /// Has a table with other physical names go by its logical one in the rest of the statement.
    pub(super) fn alias_logically(&mut self, name: TableName) {
        if self.names_of(name.table()).is_some() {
            let end = self.syntax.after(name.0.end, &["PARTITION"]).map_or(name.0.end, |list| self.syntax.next(list));
            let mut with = self.path(name);
            with.push(Piece::Tokens(Span::new(name.0.end, end))).push(" AS ");
            with.push(Piece::Tokens(Span::one(name.table()))).push(" ");
            self.edits.retain(|edit| edit.span != name.0);
            self.edits.push(Edit { span: Span::new(name.0.start, end), with });
        }
    }

    /// For a table that a DELETE of several lists before its FROM, where an alias takes no schema.
    pub fn qualify_deleted(&mut self, name: TableName) -> Result<(), SqlError> {
        self.qualify(name)?;
        if self.names_of(name.table()).is_some() {
            self.edits.pop();
            self.edits.push(Edit { span: name.0, with: [" ".into(), Piece::Tokens(Span::one(name.table()))].into() });
        }
        Ok(())
    }

    /// Has what stands before the column in `db.table.column` sent as a shard knows it.
    pub fn qualify_column(&mut self, name: Span) -> Result<(), SqlError> {
        if name.len() > 3 && crate::dictionary::is_dictionary(&self.syntax.name(name.start)) {
            self.edits.push(Edit { span: Span::new(name.start, name.start + 2), with: " ".into() });
        } else if name.len() > 3 {
            self.database(Some(name.start))?;
            self.edits.push(Edit { span: Span::one(name.start), with: [" ".into(), Piece::Schema].into() });
        }
        let Some(table) = (self.has_bare_target && name.len() > 2).then(|| name.end - 3) else { return Ok(()) };
        let scopes = self.scopes.iter().rev().map(|scope| &scope.sources[..]);
        let mut sources = scopes.chain(self.sources.first().map(|_| &[0][..]));
        if let Some(names) = self.names_of(table)
            && sources.find_map(|sources| self.source_called(sources, table)) == Some(0)
            && self.sources[0].table().is_some_and(|own| same_name(&own.name, &self.syntax.name(table)))
        {
            self.edits.push(Edit { span: Span::one(table), with: [Piece::Table(names, String::new())].into() });
        }
        Ok(())
    }

    fn path(&self, name: TableName) -> Template {
        match self.names_of(name.table()) {
            Some(names) => {
                [" ".into(), Piece::Schema, ".".into(), Piece::Table(names, String::new()), " ".into()].into()
            }
            None => plain_path(name),
        }
    }

    fn names_of(&self, table: usize) -> Option<Arc<TableNames>> {
        let catalog = self.catalog.as_ref().filter(|catalog| self.temporary(catalog, table).is_none())?;
        catalog.rules.table_names(&self.syntax.name(table)).cloned()
    }
}

fn plain_path(name: TableName) -> Template {
    [" ".into(), Piece::Schema, ".".into(), Piece::Tokens(Span::one(name.table()))].into()
}
