//! A change of schema on every copy of a table.

use rhumb_planner::{Access, Definition, Role};
use rhumb_wire::{Done, Protocol};

use super::leases::Share;
use super::{Executor, Request};
use crate::failure::Failure;

/// Errors that say a shard has the change already: a table, column or index exists, or is gone.
const ALREADY_DONE: [u16; 6] = [1050, 1051, 1060, 1061, 1068, 1091];

impl Executor {
    pub async fn define(&mut self, definition: &Definition, request: &Request<'_>) -> Result<Done, Failure> {
        let (snapshot, catalog) = (self.snapshot.clone(), &*definition.catalog);
        let request = Request { protocol: Protocol::Text, ..*request };
        let statements = definition.split(&request.statement, &self.values);
        let mut shares = self.share_out(&snapshot, catalog, statements, Access::Write, Some(Role::Primary)).await?;
        let outcome = self.define_copies(&mut shares, definition, &request).await;
        for (shard, &group) in (0..).zip(snapshot.placement(catalog)) {
            snapshot.groups[group].note_write(shard);
        }
        outcome
    }

    async fn define_copies(
        &mut self,
        shares: &mut [Share<'_>],
        definition: &Definition,
        request: &Request<'_>,
    ) -> Result<Done, Failure> {
        // Shard 0 goes alone, so that a statement with a mistake in it changes nothing.
        shares.sort_by_key(|share| share.statements[0].shard);
        let first = shares[0].statements.remove(0);
        let first = shares[0].lease.run(&first.outgoing.sql).await;
        self.warnings.clear();
        match &first {
            Ok(done) if done.warnings > 0 => {
                self.fetch_warnings(&mut shares[0].lease, Some(&definition.catalog)).await?
            }
            Err(failure) if !is_already_done(failure) => return first,
            _ => {}
        }
        let shards: Vec<u32> =
            shares.iter().flat_map(|share| &share.statements).map(|statement| statement.shard).collect();
        let (mut outcome, mut failed) = (first, Vec::new());
        for (shard, other) in shards.into_iter().zip(send_and_collect(shares, request).await) {
            match (&mut outcome, other) {
                (Ok(done), Ok(other)) => {
                    done.affected_rows += if definition.is_broadcast { 0 } else { other.affected_rows }
                }
                // An earlier run had stopped part of the way.
                (Err(_), Ok(other)) => outcome = Ok(other),
                (_, Err(failure)) if is_already_done(&failure) => {}
                (_, Err(failure)) => failed.push((shard, failure)),
            }
        }
        let shards = rhumb_planner::shard_ranges(failed.iter().map(|(shard, _)| *shard));
        match failed.into_iter().next() {
            Some((_, failure)) => Err(failure
                .noting(format_args!("Rhumb changed all shards but {shards}; mend that and run the statement again"))),
            None => outcome,
        }
    }
}

fn is_already_done(failure: &Failure) -> bool {
    matches!(failure, Failure::Sql(error) if ALREADY_DONE.contains(&error.code))
}

/// Each statement's outcome, in order. A share that could not be sent gives one failure.
async fn send_and_collect(shares: &mut [Share<'_>], request: &Request<'_>) -> Vec<Result<Done, Failure>> {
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
