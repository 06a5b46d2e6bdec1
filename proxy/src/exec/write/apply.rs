//! Sends changes to their shards, all of a group's at once.

use rhumb_planner::{Access, Change, Verb, refusal, summary_counts};
use rhumb_wire::{Done, Protocol};

use super::returning::Returned;
use super::warnings::SHOW_WARNINGS;
use super::{Progress, STATEMENT_START};
use crate::backend::{Connection, Table};
use crate::exec::leases::Share;
use crate::exec::read::protocol_for;
use crate::exec::together;
use crate::exec::{Execution, Executor};
use crate::failure::Failure;

/// A change's outcome, with its warnings and the rows of its RETURNING.
type Reply = Result<(Done, Table, Returned), Failure>;

impl Executor {
    /// Returns how many rows the changes met.
    pub(super) async fn apply<'s>(
        &mut self,
        execution: Execution<'s>,
        changes: Vec<Change>,
        progress: &mut Progress<'s>,
    ) -> Result<u64, Failure> {
        let Execution { plan, binding, snapshot, .. } = execution;
        // Two writers that each won on another server would deadlock. New rows rarely meet, so they need no order.
        let is_ordered =
            plan.writes_copies || !changes.iter().all(|change| matches!(change.verb, Verb::Insert | Verb::Load));
        let mut shares = self.share_out(snapshot, binding.catalog, changes, Access::Write, None).await?;
        for share in &mut shares {
            share.lease.is_private |= plan.effects.leaves_state;
            progress.enter(share);
            if plan.effects.reads_last_id {
                self.lend_values(&mut share.lease, plan);
            }
        }
        let mut outcome =
            self.check_breadth(progress.counted_shards(plan.writes_copies)).map(|()| 0).map_err(Failure::from);
        for wave in shares.chunks_mut(if is_ordered { 1 } else { usize::MAX }) {
            let Ok(met) = outcome else { break };
            let replies = together(wave.iter_mut().map(|share| exchange(share, execution)).collect::<Vec<_>>()).await;
            outcome = progress.note(wave, replies, snapshot.rules.proxy.gather_budget).map(|more| met + more);
        }
        self.hand_back(shares);
        outcome
    }
}

impl<'s> Progress<'s> {
    fn enter(&mut self, share: &mut Share<'s, Change>) {
        // A deadlock ends the transaction, and the statements queued behind it must not then commit themselves.
        if share.statements.len() > 1 {
            share.lease.set_autocommit(false);
        }
        if self.groups.iter().all(|(group, _)| group.name != share.group.name) {
            self.groups.push((share.group, Vec::new()));
            if !self.is_alone {
                share.lease.queue_prelude(STATEMENT_START);
            }
        }
        for (_, shards) in self.groups.iter_mut().filter(|(group, _)| group.name == share.group.name) {
            shards.extend(share.statements.iter().map(|change| change.statement.shard));
            shards.sort_unstable();
            shards.dedup();
        }
    }

    /// Those that it has changed. One copy of a broadcast table stands for all.
    pub(super) fn counted_shards(&self, writes_copies: bool) -> impl Iterator<Item = u32> {
        let shards = self.groups.iter().flat_map(|(_, shards)| shards.iter().copied());
        shards.take(if writes_copies { 1 } else { usize::MAX })
    }

    /// Fails with what decides the transaction's fate, or else with the error of the earliest row.
    fn note(&mut self, wave: &[Share<Change>], replies: Vec<Vec<Reply>>, budget: usize) -> Result<u64, Failure> {
        let (mut met, mut failures) = (0, Vec::new());
        for (change, reply) in
            wave.iter().zip(replies).flat_map(|(share, replies)| share.statements.iter().zip(replies))
        {
            match reply.and_then(|reply| check(change, &reply.0).map(|()| reply)) {
                Ok((done, warnings, returned)) => {
                    failures.extend(self.returned.add(returned, budget).err().map(|error| (Some(None), error.into())));
                    self.generates_id |= change.hides_id;
                    met += self.tally.add(change, &done);
                    // A move stores its values strictly, so it can only warn of its own SQL mode.
                    if !change.is_repeat && change.verb != Verb::MoveIn {
                        self.warnings.add(done.warnings, warnings, |message| {
                            change.renumber(message).or(change.rows.first().copied())
                        });
                    }
                }
                Err(Failure::Sql(mut error)) if !ends_transaction(&error) => {
                    let row = change.renumber(&mut error.message).or(change.rows.first().copied());
                    failures.push((Some(row), error.into()));
                }
                Err(failure) => failures.push((None, failure)),
            }
        }
        failures.into_iter().min_by_key(|(row, _)| *row).map_or(Ok(met), |(_, failure)| Err(failure))
    }
}

fn ends_transaction(error: &rhumb_wire::SqlError) -> bool {
    error.state.starts_with(b"40")
}

/// A move must never lose or double a row, nor a load a line.
fn check(change: &Change, done: &Done) -> Result<(), Failure> {
    let (shard, rows) = (change.statement.shard, change.rows.len() as u64);
    let (cause, mend) = match change.verb {
        Verb::Inspect(columns) if done.affected_rows != columns as u64 => (
            "the table has other columns than Rhumb knows",
            "try again if it has just changed, or make it the same on all shards",
        ),
        Verb::MoveOut | Verb::MoveIn if done.affected_rows != rows => {
            ("a row that must move was not found by its primary key", "insert the new row and delete the old one")
        }
        // A line that breaks a constraint gives a warning, and is not counted.
        Verb::Load
            if !change.is_repeat
                && !summary_counts(done)
                    .next()
                    .is_some_and(|records| records == rows || records < rows && done.warnings > 0) =>
        {
            ("the server found other lines in the file than Rhumb", "check the file's character set and quotes")
        }
        _ => return Ok(()),
    };
    Err(refusal::because(format!("on shard {shard}, {cause}"), mend).into())
}

/// One reply a change, up to a failure after which the others do not matter.
async fn exchange(share: &mut Share<'_, Change>, execution: Execution<'_>) -> Vec<Reply> {
    let Execution { plan, request, .. } = execution;
    let (Share { lease, statements: changes, .. }, mut replies) = (share, Vec::new());
    // Warnings last only until the next statement, so all but the last are followed by a request for them.
    let is_followed = |index: usize| !changes[index].is_repeat && index + 1 < changes.len();
    let is_pipelined = changes.iter().all(|change| change.file.is_none());
    if is_pipelined {
        let batch: Vec<_> = changes.iter().map(|change| &change.statement.outgoing).collect();
        let protocol =
            protocol_for(batch.iter().copied(), plan.returning.is_some() && request.protocol == Protocol::Binary);
        let follow_up = |index| is_followed(index).then_some(SHOW_WARNINGS);
        if let Err(failure) = lease.send_each(&batch, protocol, request.statement.parameters, follow_up).await {
            return vec![Err(failure)];
        }
    }
    for (index, change) in changes.iter().enumerate() {
        let reply = read_reply(lease, execution, change, is_pipelined && is_followed(index)).await;
        let is_last = match &reply {
            Ok(_) => false,
            Err(Failure::Sql(error)) => !is_pipelined || ends_transaction(error),
            Err(_) => true,
        };
        replies.push(reply);
        if is_last {
            break;
        }
    }
    replies
}

async fn read_reply(
    connection: &mut Connection,
    execution: Execution<'_>,
    change: &Change,
    warnings_follow: bool,
) -> Reply {
    let (Execution { plan, snapshot, .. }, mut returned) = (execution, Returned::default());
    if change.hides_id {
        connection.queue_prelude("DO LAST_INSERT_ID(0)");
    }
    let done = match (&change.file, change.verb) {
        (Some(file), _) => connection.load(&change.statement.outgoing.sql, file).await,
        (_, Verb::Inspect(_)) => {
            connection.table().await.map(|columns| Done { affected_rows: columns.rows.len() as u64, ..Done::default() })
        }
        _ if plan.returning.is_some() => {
            let reply = Returned::read(connection, change, snapshot.rules.proxy.gather_budget).await;
            reply.map(|(done, rows)| {
                returned = rows;
                done
            })
        }
        _ => connection.outcome().await,
    };
    let warnings = match &done {
        Ok(_) | Err(Failure::Sql(_)) if warnings_follow => connection.table().await,
        Ok(done) if done.warnings > 0 && !change.is_repeat => connection.select(SHOW_WARNINGS).await,
        _ => Ok(Table::default()),
    };
    let mut reply = (done?, warnings?, returned);
    // A table that its server numbers gets one change at a time, so nothing is queued behind this one.
    let has_hidden_id = plan.returning.is_some() && plan.numbering.is_none() && plan.assignments.is_some();
    if change.hides_id || has_hidden_id && reply.0.affected_rows > 0 && connection.is_idle() {
        let id = connection.select("SELECT LAST_INSERT_ID() LIMIT 1").await?;
        reply.0.last_insert_id = id.text(0).and_then(|id| id.parse().ok()).unwrap_or(0);
    }
    Ok(reply)
}
