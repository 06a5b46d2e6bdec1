//! Statements about whole tables, which reach every copy.

use std::sync::Arc;

use rhumb_rules::Part;
use rhumb_wire::SqlError;

use super::{Binding, ShardStatement, render};
use crate::{Catalog, Outgoing, SessionValues, Statement, Template, refusal};

/// A statement for each physical copy of some tables.
#[derive(Debug)]
pub(crate) struct Copies {
    /// For the first table of shard 0.
    pub first: Template,
    /// For all others, by their number within the shard. Empty if no table has a rule.
    pub others: Vec<Template>,
}

impl Copies {
    /// Those of a pinned shard, or else all, in order.
    fn parts(&self, catalog: &Catalog, pin: Option<u32>) -> impl Iterator<Item = Part> + use<> {
        let all = 0..if self.others.is_empty() { 1 } else { catalog.rules.shards() };
        let tables = self.others.len().max(1) as u32;
        pin.map_or(all, |pin| pin..pin + 1).flat_map(move |shard| Part::all_of(shard, tables))
    }

    fn template(&self, part: Part) -> &Template {
        self.others.get(part.table as usize).filter(|_| part != Part::default()).unwrap_or(&self.first)
    }
}

/// A change of schema.
#[derive(Debug)]
pub struct Definition {
    pub catalog: Arc<Catalog>,
    pub(crate) copies: Copies,
    pub is_broadcast: bool,
    pub kind: DefinitionKind,
    /// It asks for generated ids to go on from the table's own counters, even if those are lower.
    pub lowers_ids: bool,
    /// Without the SQL mode NO_AUTO_VALUE_ON_ZERO, each shard would give ids of its own to the rows that have 0.
    pub numbers_zeros: bool,
    /// The tables with a rule that it changes, under their old and their new names. Sorted, and each once.
    pub tables: Vec<String>,
    /// The first and the last name of each table that it renames.
    pub renames: Vec<[String; 2]>,
    /// All that it changes, with a rule or without.
    pub(crate) uses: Vec<super::TableUse>,
    /// The positions of the tokens that are not a database's name or its dot.
    pub(crate) words: Vec<usize>,
}

/// The kinds of [`Definition`], by what a second run would do to a shard.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DefinitionKind {
    /// It would fail, and do no harm.
    Create,
    Drop,
    /// It would do what is asked for.
    Truncate,
    /// It might add an index twice, or undo the first.
    Alter,
    /// A RENAME TABLE that ends with the names it began with. Equal definitions do not show whether it ran.
    Swap,
}

impl Definition {
    /// The physical tables that it runs on, in order.
    pub fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        self.copies.parts(&self.catalog, None)
    }

    /// A swap ends with `further_pairs`, which start with a comma.
    pub fn on(
        &self,
        part: Part,
        statement: &Statement,
        session: &SessionValues,
        further_pairs: &str,
    ) -> ShardStatement {
        let binding = Binding { statement, catalog: &self.catalog, session, pin: None };
        render(self.copies.template(part), &binding, part, &[&Outgoing::text(further_pairs)])
    }

    pub fn split(&self, statement: &Statement, session: &SessionValues) -> Vec<ShardStatement> {
        self.parts().map(|part| self.on(part, statement, session, "")).collect()
    }

    /// Equal for statements that differ only in white space, comments, backticks, case and the database's name.
    pub fn wording(&self, statement: &Statement) -> Vec<Vec<u8>> {
        let word = |&at: &usize| match statement.is_name(at) {
            true => statement.name(at).to_lowercase().into_bytes(),
            false => statement.text(at).to_vec(),
        };
        self.words.iter().map(word).collect()
    }
}

/// OPTIMIZE, ANALYZE or CHECK TABLE.
#[derive(Debug)]
pub struct Maintenance {
    pub catalog: Arc<Catalog>,
    pub(crate) copies: Copies,
    /// The first of its tables that has no rule.
    pub(crate) unruled: Option<String>,
    pub only_reads: bool,
}

impl Maintenance {
    pub fn split(
        &self,
        statement: &Statement,
        session: &SessionValues,
        pin: Option<u32>,
    ) -> Result<Vec<ShardStatement>, SqlError> {
        let (binding, count) =
            (Binding { statement, catalog: &self.catalog, session, pin: None }, self.catalog.rules.shards());
        match (pin, &self.unruled) {
            (Some(pin), _) if pin >= count => Err(refusal::no_such_shard(&self.catalog, pin)),
            (Some(pin @ 1..), Some(table)) => Err(refusal::because(
                format!("table {table} lives on shard 0, and the statement is pinned to shard {pin}"),
                "run it unpinned",
            )),
            _ => {
                let each = self.copies.parts(&self.catalog, pin);
                Ok(each.map(|part| render(self.copies.template(part), &binding, part, &[])).collect())
            }
        }
    }
}
