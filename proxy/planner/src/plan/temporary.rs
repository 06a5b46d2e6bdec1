//! A session's temporary tables. They live in shard 0's schema, on a connection that the session keeps.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Binding, render};
use crate::{Catalog, Outgoing, Table, Template, quote_name};

#[derive(Debug, Default)]
pub struct TemporaryTables {
    pub database: String,
    /// Named as a catalog's are.
    pub tables: BTreeMap<String, Table>,
}

impl TemporaryTables {
    pub(crate) fn table(&self, catalog: &Catalog, name: &str) -> Option<&Table> {
        self.tables.get(&catalog.fold(name)).filter(|_| self.database == catalog.name)
    }

    /// For [`crate::Dialect::temporary_tables`].
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        format!("{self:?}").hash(&mut hasher);
        hasher.finish() | 1
    }
}

/// A statement's dealings with temporary tables.
#[derive(Debug, Default)]
pub struct TemporaryUse {
    /// It needs no other table's rows, so their connection runs it as it is.
    pub is_alone: bool,
    /// The tables that it may create, change or drop.
    pub defines: Vec<String>,
    /// It ends the open transaction, as most changes of schema do.
    pub commits: bool,
    pub creation: Option<Creation>,
}

/// A CREATE TEMPORARY TABLE ... SELECT in two steps, as only the shard's own tables give the right column types.
#[derive(Debug)]
pub struct Creation {
    pub table: String,
    /// The statement with LIMIT 0.
    pub(crate) empty: Template,
    pub(crate) verb: &'static str,
    /// How many columns the query gives. They are the table's last.
    pub(crate) width: usize,
}

impl Creation {
    pub fn empty(&self, binding: &Binding) -> Outgoing {
        render(&self.empty, binding, 0, &[]).outgoing
    }

    /// What goes before the query that gives the rows.
    pub fn insert(&self, binding: &Binding, table: &Table) -> Outgoing {
        let filled = &table.columns[table.columns.len().saturating_sub(self.width)..];
        let names: Vec<_> = filled.iter().map(|column| quote_name(&column.name)).collect();
        let (schema, table) = (quote_name(binding.catalog.rules.schema(0)), quote_name(&self.table));
        let head = format!("{} INTO {schema}.{table} ({}) ", self.verb, names.join(", "));
        Outgoing::text(binding.statement.charset.encode(&head))
    }
}
