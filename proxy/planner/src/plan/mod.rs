//! A plan is a value: it holds token positions and no literals, so it serves every statement with its fingerprint.

mod across;
mod admin;
mod change;
mod data;
mod ids;
mod inspection;
mod load;
mod locks;
mod rehearsal;
mod right;
mod session;
mod tables;
mod temporary;

pub(crate) use across::creation_head;
pub use across::{Binding, CrossRead, Gather, Input, Leader, Lookup, Merge, MergeKey, Union, Window, verbatim_insert};
pub use admin::{Order, Report};
pub use change::{Change, Tally, Verb, summary_counts};
pub use data::{Access, DataPlan, Effects, Limited, LockStep, Route, Scatter, ShardStatement, Spread};
pub(crate) use data::{InsertRows, KeyCheck, Need, TableNeed, moves_rows, render};
pub use ids::{Bound, Draws, Gap, GivenIds, Numbering, SequenceName};
pub use inspection::Inspection;
pub use load::{Load, LocalFile, Splitter};
pub use locks::{Locking, TableUse};
pub use rehearsal::{Batch, FACTS, Rehearsal, WriteBack};
pub(crate) use rehearsal::{Cell, Home, Moving, Writing};
pub use session::{
    AUTOCOMMIT_VALUE, Assignments, IDLE_LIMITS, ISOLATION_LEVELS, Operand, SessionStep, SetPlan, Setting, Show,
    TransactionStep,
};
pub(crate) use tables::Copies;
pub use tables::{Definition, DefinitionKind, Maintenance};
pub use temporary::{Creation, TemporaryTables, TemporaryUse};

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
    Lock(Locking),
    Transaction(TransactionStep),
    Set(SetPlan),
    /// SET STATEMENT: variables that last for one statement.
    Within(SetPlan, Box<Action>),
    Session(SessionStep),
    Use(String),
    Show(Show),
    ExplainRoute(Box<Action>),
    /// Only comments.
    Nothing,
}

impl Action {
    /// Those whose locks it must respect.
    pub fn tables(&self) -> &[TableUse] {
        match self {
            Self::Data(plan) => &plan.tables,
            Self::Define(definition) => &definition.uses,
            _ => &[],
        }
    }

    pub fn catalog(&self) -> Option<&Catalog> {
        match self {
            Self::Data(plan) => plan.catalog.as_deref(),
            Self::Define(definition) => Some(&definition.catalog),
            Self::Maintain(maintenance) => Some(&maintenance.catalog),
            Self::Within(_, action) => action.catalog(),
            _ => None,
        }
    }

    /// The statement itself, without any SET STATEMENT before it.
    pub fn bare(&self) -> &Self {
        if let Self::Within(_, action) = self { action } else { self }
    }

    /// The same without EXPLAIN ROUTE.
    pub(crate) fn bare_mut(&mut self) -> &mut Self {
        match self {
            Self::ExplainRoute(action) | Self::Within(_, action) => action.bare_mut(),
            action => action,
        }
    }

    pub fn is_preparable(&self) -> bool {
        use SessionStep::{Deallocate, Execute, ExecuteImmediate, Prepare};
        !matches!(
            self.bare(),
            Self::Session(Prepare { .. } | Execute { .. } | ExecuteImmediate { .. } | Deallocate { .. })
        )
    }
}
