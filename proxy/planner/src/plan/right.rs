//! What a user must be allowed to do for a plan to run. Every kind of plan is named, so that a new one needs a decision.

use rhumb_rules::Right;
use rhumb_wire::SqlError;

use super::{Access, Action, Locking};

impl Action {
    #[inline]
    pub fn check_right(&self, held: Right) -> Result<(), SqlError> {
        if held == Right::Define || self.right() <= held { Ok(()) } else { Err(denied(held)) }
    }

    fn right(&self) -> Right {
        match self {
            Self::Data(plan) => match plan.access {
                Access::Read | Access::PrimaryRead => Right::Read,
                // Row locks hold up those who write.
                Access::LockingRead | Access::Write => Right::Write,
            },
            Self::Lock(Locking::Tables(_, uses)) if uses.iter().any(|used| used.writes) => Right::Write,
            // An account for backups needs no more.
            Self::Lock(_) => Right::Read,
            Self::Draw(_) => Right::Write,
            Self::Maintain(plan) if plan.only_reads => Right::Read,
            Self::Define(_) | Self::Maintain(_) => Right::Define,
            Self::Transaction(_) | Self::Set(_) | Self::Use(_) | Self::Show(_) => Right::Read,
            Self::Within(_, action) => action.right(),
            // What EXECUTE runs is checked in its turn.
            Self::Session(_) | Self::ExplainRoute(_) | Self::Nothing => Right::Read,
        }
    }
}

/// Not the error of a read-only server, which makes drivers look for another.
#[cold]
fn denied(held: Right) -> SqlError {
    let cause = match held {
        Right::Read => "may only read, without locking rows; use one without read_only",
        Right::Write | Right::Define => "may not change the schema; use one without ddl = false",
    };
    SqlError::new(1142, b"42000", format!("Command denied: this user {cause} in Rhumb's rules"))
}
