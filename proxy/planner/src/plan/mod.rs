//! A plan is a value: it holds token positions and no literals, so it serves every statement with its fingerprint.

mod across;
mod change;
mod data;
mod load;
mod rehearsal;
mod session;

use std::sync::Arc;

pub(crate) use across::creation_head;
pub use across::{Binding, CrossRead, Gather, Input, Lookup, Merge, MergeKey, Union, Window, verbatim_insert};
pub use change::{Change, Tally, Verb, summary_counts};
pub use data::{Access, DataPlan, Effects, Limited, Route, Scatter, ShardStatement, Spread};
pub(crate) use data::{InsertRows, KeyCheck, Need, TableNeed, moves_rows, render};
pub use load::{Load, LocalFile, Splitter};
pub use rehearsal::{Batch, FACTS, Rehearsal, WriteBack};
pub(crate) use rehearsal::{Cell, Home, Moving, Writing};
pub use session::{SetPlan, Setting, Show, TransactionStep};

use crate::{Catalog, SessionValues, Statement, Template};

#[derive(Debug)]
pub struct Plan {
    pub action: Action,
    /// The literals that shaped the plan, such as the 2 of `ORDER BY 2`.
    pub(crate) fixed: Vec<(usize, Box<[u8]>)>,
}

impl Plan {
    /// Whether the plan serves `statement`, which has its fingerprint.
    #[inline]
    pub fn fits(&self, statement: &Statement) -> bool {
        self.fixed.iter().all(|(at, text)| statement.text(*at) == &**text)
    }
}

#[derive(Debug)]
pub enum Action {
    Data(Box<DataPlan>),
    Define(Definition),
    Transaction(TransactionStep),
    Set(SetPlan),
    Use(String),
    Show(Show),
    ExplainRoute(Box<Action>),
    /// Only comments.
    Nothing,
}

impl Action {
    pub fn catalog(&self) -> Option<&Catalog> {
        match self {
            Self::Data(plan) => plan.catalog.as_deref(),
            Self::Define(definition) => Some(&definition.catalog),
            _ => None,
        }
    }
}

/// A change of schema.
#[derive(Debug)]
pub struct Definition {
    pub catalog: Arc<Catalog>,
    /// What shard 0 runs.
    pub(crate) first: Template,
    /// What every other shard runs; `None` if the tables have no rule.
    pub(crate) others: Option<Template>,
    pub is_broadcast: bool,
}

impl Definition {
    pub fn split(&self, statement: &Statement, session: &SessionValues) -> Vec<ShardStatement> {
        let others =
            self.others.iter().flat_map(|others| (1..self.catalog.rules.shards()).map(move |shard| (others, shard)));
        let all = [(&self.first, 0)].into_iter().chain(others);
        let binding = Binding { statement, catalog: &self.catalog, session, pin: None };
        all.map(|(template, shard)| render(template, &binding, shard, &[])).collect()
    }
}
