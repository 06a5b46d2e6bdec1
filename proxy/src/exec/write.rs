//! A write to several shards. Nothing is committed until every shard has done its part.

use rhumb_planner::{Access, Catalog, DataPlan, ShardStatement};
use rhumb_wire::Done;

use super::leases::Share;
use super::{Executor, Request};
use crate::failure::Failure;
use crate::transaction::Characteristics;

const STATEMENT_START: &str = "SAVEPOINT `_rhumb_statement`";
const UNDO_STATEMENT: &str = "ROLLBACK TO SAVEPOINT `_rhumb_statement`";

impl Executor {
    /// `are_copies` means that each shard makes the same change to a broadcast table.
    pub(super) async fn write(
        &mut self,
        plan: &DataPlan,
        catalog: &Catalog,
        request: &Request<'_>,
        statements: Vec<ShardStatement>,
        are_copies: bool,
    ) -> Result<(), Failure> {
        if !are_copies {
            self.check_breadth(statements.len())?;
        }
        let (snapshot, is_alone) = (self.snapshot.clone(), !self.transaction.is_open());
        if is_alone {
            self.transaction.begin(Characteristics::default());
        }
        let outcome = match self.share_out(&snapshot, catalog, statements, Access::Write, None).await {
            Ok(mut shares) => {
                let outcome = self.write_shares(&mut shares, catalog, request, are_copies, !is_alone).await;
                self.hand_back(shares);
                outcome
            }
            Err(failure) => Err(failure),
        };
        let outcome = self.transaction.check_not_victim().map_err(Failure::from).and(outcome);
        match &outcome {
            Ok(_) if is_alone => self.transaction.commit().await?,
            Err(_) if is_alone => self.transaction.roll_back().await,
            _ => {}
        }
        let mut done = total(outcome?, are_copies);
        if let Some(rows) = plan.rows_inserted().filter(|_| !are_copies) {
            done.info = records(&done, rows);
        }
        self.ok(done);
        Ok(())
    }

    async fn write_shares(
        &mut self,
        shares: &mut [Share<'_>],
        catalog: &Catalog,
        request: &Request<'_>,
        are_copies: bool,
        needs_undo: bool,
    ) -> Result<Vec<Done>, Failure> {
        for share in shares.iter_mut() {
            // A deadlock ends the transaction, and the statements queued behind it must not then commit themselves.
            share.lease.configure(&self.settings, false).await?;
            if needs_undo {
                share.lease.run(STATEMENT_START).await?;
            }
            share.statements.iter().for_each(|statement| self.transaction.note_write(share.group, statement.shard));
        }
        let mut outcomes = Vec::new();
        // Group by group: two writers that each won on another server would wait for each other, unseen by either
        // server. It also has all copies of a broadcast table see their writers in the same order.
        for wave in shares.chunks_mut(1) {
            if outcomes.iter().all(Result::is_ok) {
                outcomes.extend(send_and_collect(wave, request).await);
            }
        }
        // The worst failure decides what becomes of the transaction.
        outcomes.sort_by_key(|outcome| match outcome {
            Err(Failure::Sql(error)) if !error.state.starts_with(b"40") => 1,
            Err(_) => 0,
            Ok(_) => 2,
        });
        let outcome: Result<Vec<Done>, Failure> = outcomes.into_iter().collect();
        for share in shares.iter_mut().filter(|share| share.lease.is_idle()) {
            match &outcome {
                Err(_) if needs_undo && share.lease.run(UNDO_STATEMENT).await.is_err() => share.lease.discard(),
                Ok(done) if done.iter().any(|done| done.warnings > 0) && (self.warnings.is_empty() || !are_copies) => {
                    self.fetch_warnings(&mut share.lease, Some(catalog)).await?;
                }
                _ => {}
            }
        }
        outcome
    }
}

/// Each statement's outcome, in order. A share that could not be sent gives one failure.
pub(super) async fn send_and_collect(shares: &mut [Share<'_>], request: &Request<'_>) -> Vec<Result<Done, Failure>> {
    let each = shares.iter_mut().map(async |share| {
        if let Err(failure) = share.send(request).await {
            return vec![Err(failure)];
        }
        let mut outcomes = Vec::new();
        while outcomes.len() < share.statements.len() {
            outcomes.push(share.lease.outcome().await);
        }
        outcomes
    });
    futures_util::future::join_all(each.collect::<Vec<_>>()).await.into_iter().flatten().collect()
}

/// What one MySQL would report.
fn total(parts: Vec<Done>, are_copies: bool) -> Done {
    let add = |sum: Done, part: Done| Done {
        affected_rows: sum.affected_rows + part.affected_rows,
        warnings: sum.warnings.saturating_add(part.warnings),
        info: add_counts(&sum.info, &part.info),
        ..part
    };
    parts.into_iter().take(if are_copies { 1 } else { usize::MAX }).reduce(add).unwrap_or_default()
}

/// Adds up two lines such as `Rows matched: 1  Changed: 1  Warnings: 0`.
fn add_counts(left: &[u8], right: &[u8]) -> Vec<u8> {
    if left.is_empty() || right.is_empty() {
        return [left, right].concat();
    }
    let (left, right) = (String::from_utf8_lossy(left), String::from_utf8_lossy(right));
    let words =
        left.split(' ').zip(right.split(' ')).map(|(left, right)| match (left.parse::<u64>(), right.parse::<u64>()) {
            (Ok(left), Ok(right)) => (left + right).to_string(),
            _ => left.to_owned(),
        });
    words.collect::<Vec<_>>().join(" ").into_bytes()
}

/// A shard that got one row of an INSERT gives no summary, so the whole's is worked out from the affected rows.
fn records(done: &Done, rows: u64) -> Vec<u8> {
    format!("Records: {rows}  Duplicates: {}  Warnings: {}", done.affected_rows.abs_diff(rows), done.warnings)
        .into_bytes()
}
