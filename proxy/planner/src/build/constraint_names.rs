//! The names of constraints, in a table that has other physical names than its own.

use rhumb_wire::SqlError;

use super::Builder;
use crate::syntax::TableName;
use crate::text::{Edit, Piece, Span};
use crate::{Catalog, Flavor, refusal};

impl Builder<'_, '_> {
    /// A schema has each such name once, so it must hold the physical table's, as the names that a server gives do.
    pub(super) fn name_constraints(&mut self, catalog: &Catalog, name: TableName, rest: Span) -> Result<(), SqlError> {
        let (syntax, table) = (self.syntax, self.syntax.name(name.table()));
        let Some(names) = catalog.rules.table_names(&table) else { return Ok(()) };
        let kinds: &[_] = if syntax.dialect.flavor == Flavor::MySql { &["FOREIGN", "CHECK"] } else { &["FOREIGN"] };
        for before in rest.range().filter(|&at| at > 2) {
            let is_dropped = syntax.is_any(before - 1, &["DROP", "ALTER"])
                && syntax.is_any(before, &["CONSTRAINT", "CHECK"])
                || syntax.after(before - 2, &["DROP", "FOREIGN", "KEY"]).is_some();
            let at = syntax.skip_any(before + 1, &["IF", "NOT", "EXISTS"]);
            // Without a name of its own, MariaDB's foreign key takes that of its index.
            let is_added = syntax.is(before, "CONSTRAINT") && syntax.is_any(at + 1, kinds)
                || syntax.dialect.flavor == Flavor::MariaDb
                    && syntax.after(before - 1, &["FOREIGN", "KEY"]).is_some()
                    && !syntax.is(before - 3, "CONSTRAINT");
            if !(is_added || is_dropped) || !syntax.is_name(at) {
                continue;
            }
            let own = syntax.name(at);
            let is_generated = |suffix: &&str| suffix.starts_with("_ibfk_") || suffix.starts_with("_chk_");
            match own.strip_prefix(names.logical()).filter(is_generated) {
                Some(suffix) => {
                    let with = [" ".into(), Piece::Table(names.clone(), suffix.to_owned()), " ".into()].into();
                    self.analysis.edits.push(Edit { span: Span::one(at), with });
                }
                None if !is_dropped && names.tables() > 1 => {
                    return Err(refusal::because(
                        format!("the tables of {table} on one shard cannot all have a constraint named {own}"),
                        format!("leave the name out, or make it like {}_ibfk_1", names.logical()),
                    ));
                }
                None => {}
            }
        }
        Ok(())
    }
}
