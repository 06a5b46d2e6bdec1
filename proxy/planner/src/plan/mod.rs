//! A plan is a value: it holds token positions and no literals, so it serves every statement with its fingerprint.

mod across;
mod change;
mod data;
mod ids;
mod inspection;
mod load;
mod rehearsal;
mod right;
mod session;
mod tables;

pub(crate) use across::creation_head;
pub use across::{Binding, CrossRead, Gather, Input, Lookup, Merge, MergeKey, Union, Window, verbatim_insert};
pub use change::{Change, Tally, Verb, summary_counts};
pub use data::{Access, DataPlan, Effects, Limited, LockStep, Route, Scatter, ShardStatement, Spread};
pub(crate) use data::{InsertRows, KeyCheck, Need, TableNeed, moves_rows, render};
pub use ids::{Bound, Draws, Gap, GivenIds, Numbering, SequenceName};
pub use inspection::Inspection;
pub use load::{Load, LocalFile, Splitter};
pub use rehearsal::{Batch, FACTS, Rehearsal, WriteBack};
pub(crate) use rehearsal::{Cell, Home, Moving, Writing};
pub use session::{ISOLATION_LEVELS, SetPlan, Setting, Show, TransactionStep};
pub(crate) use tables::Copies;
pub use tables::{Definition, DefinitionKind, Maintenance};

use crate::{Catalog, Statement};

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
    Maintain(Maintenance),
    Draw(Draws),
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
            Self::Maintain(maintenance) => Some(&maintenance.catalog),
            _ => None,
        }
    }
}
