//! Statements about whole tables, which reach every copy.

use std::sync::Arc;

use rhumb_wire::SqlError;

use super::{Binding, ShardStatement, render};
use crate::{Catalog, Outgoing, SessionValues, Statement, Template, refusal};

/// A change of schema.
#[derive(Debug)]
pub struct Definition {
    pub catalog: Arc<Catalog>,
    /// What shard 0 runs.
    pub(crate) first: Template,
    /// What every other shard runs; `None` if the tables have no rule.
    pub(crate) others: Option<Template>,
    pub is_broadcast: bool,
    pub kind: DefinitionKind,
    /// It asks for generated ids to go on from the table's own counters, even if those are lower.
    pub lowers_ids: bool,
    /// Without the SQL mode NO_AUTO_VALUE_ON_ZERO, each shard would give ids of its own to the rows that have 0.
    pub numbers_zeros: bool,
    /// The tables with a rule that it changes, under their old and their new names. Sorted, and each once.
    pub tables: Vec<String>,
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
    pub fn split(&self, statement: &Statement, session: &SessionValues) -> Vec<ShardStatement> {
        let shards = if self.others.is_some() { self.catalog.rules.shards() } else { 1 };
        (0..shards).map(|shard| self.on_shard(shard, statement, session, "")).collect()
    }

    /// A swap ends with `further_pairs`, which start with a comma.
    pub fn on_shard(
        &self,
        shard: u32,
        statement: &Statement,
        session: &SessionValues,
        further_pairs: &str,
    ) -> ShardStatement {
        let template = self.others.as_ref().filter(|_| shard > 0).unwrap_or(&self.first);
        let binding = Binding { statement, catalog: &self.catalog, session, pin: None };
        render(template, &binding, shard, &[&Outgoing::text(further_pairs)])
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
    /// What shard 0 runs.
    pub(crate) first: Template,
    /// What every other shard runs; `None` if no table has a rule.
    pub(crate) others: Option<Template>,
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
            (Some(pin), _) => Ok(vec![render(&self.first, &binding, pin, &[])]),
            (None, _) => {
                let others = self.others.iter().flat_map(|others| (1..count).map(move |shard| (others, shard)));
                let all = [(&self.first, 0)].into_iter().chain(others);
                Ok(all.map(|(template, shard)| render(template, &binding, shard, &[])).collect())
            }
        }
    }
}
