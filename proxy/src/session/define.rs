//! What a change of schema needs around it: the newest layout before, and sequences and catalogs that follow it.

use rhumb_planner::{Definition, Hints, Lexed, Role, refusal};
use rhumb_wire::Done;

use super::{Selection, Session};
use crate::backend::Purpose;
use crate::exec::Request;
use crate::failure::Failure;

impl Session {
    pub(super) async fn define(&mut self, definition: &Definition, request: &Request<'_>) -> Result<Done, Failure> {
        if request.shard.is_some() || self.selection.pin.role == Some(Role::Replica) {
            return Err(refusal::because("a change of schema must reach every shard", "run it unpinned").into());
        }
        self.check_zeros_are_kept(definition)?;
        self.executor.transaction.commit().await?;
        self.raise_renamed_sequences(definition).await?;
        let outcome = self.executor.define(definition, request).await;
        self.restart_sequences(definition, outcome.is_ok()).await;
        // If that fails, they notice at their next regular reading.
        let _ = self.executor.snapshot.group_of(&definition.catalog, 0).announce_new_tables().await;
        self.refresh().await?;
        outcome
    }

    /// A table is often created right after its rule is applied, and must not be made by the rules before that.
    pub(super) async fn lags_behind_apply(&self, definition: &Definition) -> Result<bool, Failure> {
        let snapshot = &self.executor.snapshot;
        let mut connection = snapshot.group_of(&definition.catalog, 0).lease(None, Purpose::Own, true).await?;
        let recorded = connection.select("SELECT version FROM `_rhumb`.`layout`").await?;
        Ok(recorded.text(0).and_then(|version| version.parse::<u64>().ok()) > Some(snapshot.layout_version()))
    }

    pub(super) async fn define_anew(&mut self, stale: &Definition, request: &Request<'_>) -> Result<(), Failure> {
        let version = self.executor.snapshot.layout_version();
        self.refresh().await?;
        if self.executor.snapshot.layout_version() == version {
            let cause = "a newer layout is applied than this proxy can follow";
            return Err(refusal::because(cause, "give the proxy the rules file that was applied").into());
        }
        let (own, sql, mut lexed) =
            (Selection::of(Some(stale.catalog.clone()), &self.account), request.statement.sql(), Lexed::default());
        let plan = self.plan_in(own, sql, &mut lexed).await?;
        let pin = Hints { shard: request.shard, ..Hints::default() };
        self.act(plan.action.bare(), lexed.statement(sql, &[]), Hints::default(), pin, request.protocol).await
    }
}
