//! Statements that set user variables or LAST_INSERT_ID(). One connection runs them, and the values are read back.

use rhumb_planner::{Assignments, DataPlan, IDLE_LIMITS, Setting, refusal};
use rhumb_wire::SqlError;

use super::Executor;
use crate::backend::{Connection, Settings};
use crate::failure::Failure;

/// As SQL, in which a string takes twice its length.
const MOST_VARIABLE_BYTES: usize = 16 << 20;

pub fn check_size(settings: &Settings) -> Result<(), SqlError> {
    let too_large =
        || refusal::because("the session's variables would hold more than 8 MB", "pass large values as parameters");
    if settings.size() > MOST_VARIABLE_BYTES { Err(too_large()) } else { Ok(()) }
}

impl Executor {
    /// Must come before the statement is queued.
    pub(super) fn lend_values(&self, connection: &mut Connection, plan: &DataPlan) {
        if plan.effects.reads_last_id || plan.assignments.as_ref().is_some_and(|assignments| assignments.sets_id) {
            connection.queue_prelude(&format!("DO LAST_INSERT_ID({})", self.values.last_insert_id));
        }
    }

    /// Must follow the statement and its warnings, also if it has failed: no rollback undoes an assignment.
    pub(super) async fn read_assigned(
        &mut self,
        connection: &mut Connection,
        Assignments { variables, sets_id }: &Assignments,
    ) -> Result<(), Failure> {
        connection.doubt(variables);
        if !connection.is_idle() {
            return Ok(());
        }
        let assigned = connection.read_variables(variables, &self.snapshot.profile.collations).await?;
        check_size(&self.settings.with(assigned.iter().cloned()))?;
        self.assigned = assigned;
        if *sets_id {
            let id = connection.select("SELECT LAST_INSERT_ID() LIMIT 1").await?;
            self.values.last_insert_id = id.text(0).and_then(|id| id.parse().ok()).unwrap_or(0);
        }
        Ok(())
    }

    /// Once the statement has put back the settings that it changed for its own ends.
    pub(super) fn keep_assigned(&mut self) {
        self.settings = self.settings.with(std::mem::take(&mut self.assigned));
    }

    /// Has a server know the client's idle limits, or forget them again before it could act on one.
    pub async fn show_idle_limits(&self, connection: &mut Connection, shows: bool) -> Result<(), Failure> {
        let limits = IDLE_LIMITS.iter().zip(self.values.idle_limits).filter(|_| shows);
        let limits = limits.filter_map(|(name, limit)| Some((Setting::System((*name).to_owned()), limit?.to_string())));
        let autocommit = connection.has_autocommit();
        connection.configure(&self.settings.with(limits), autocommit).await
    }
}
