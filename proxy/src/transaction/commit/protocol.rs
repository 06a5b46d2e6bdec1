//! The steps of a commit, without I/O.
//!
//! Member 0 is a local transaction, and the others are XA branches. Where several have written, member 0 inserts a
//! decision row before any branch is prepared, so its own commit decides for all. Until it ends, the row's lock keeps
//! anyone else from deciding; if it rolls back, it can never commit, and no row means no commit.

use crate::failure::Failure;
use crate::transaction::decision::Outcome;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Shows that the member, and so its locks, are still there.
    Ping,
    RecordDecision,
    Prepare,
    Commit,
    RollBack,
}

pub trait Members {
    /// Gives the orders at once, and returns their outcomes in the members' order.
    async fn tell(&mut self, orders: &[(usize, Order)]) -> Vec<Result<(), Failure>>;

    /// Asks the deciding group anew, as recovery does.
    async fn inquire(&mut self) -> Option<Outcome>;
}

#[derive(Debug)]
pub enum Ending {
    /// With the branches that have yet to be told.
    Committed(Vec<usize>),
    RolledBack(Failure),
    Unknown(Failure),
}

pub async fn commit(members: &mut impl Members, has_written: &[bool]) -> Ending {
    let all: Vec<usize> = (0..has_written.len()).collect();
    let (decider, branches) = match all.iter().copied().filter(|&member| has_written[member]).collect::<Vec<_>>()[..] {
        [] => {
            members.tell(&each(&all, Order::Commit)).await;
            return Ending::Committed(Vec::new());
        }
        [only] => (only, Vec::new()),
        ref writers => (0, writers.iter().copied().filter(|&member| member != 0).collect()),
    };
    let readers: Vec<usize> = all.iter().copied().filter(|&member| member != decider && !has_written[member]).collect();
    let record = if branches.is_empty() { Vec::new() } else { vec![(decider, Order::RecordDecision)] };
    for orders in [record, [each(&branches, Order::Prepare), each(&readers, Order::Ping)].concat()] {
        if let Err(failure) = insist(members, &orders).await {
            members.tell(&each(&all, Order::RollBack)).await;
            return Ending::RolledBack(failure);
        }
    }
    let ending = match insist(members, &[(decider, Order::Commit)]).await {
        Ok(()) => finish(members, &branches).await,
        Err(lost @ Failure::Server(_)) if branches.is_empty() => Ending::Unknown(lost),
        Err(refused) if branches.is_empty() || refused.is_read_only() => {
            members.tell(&each(&branches, Order::RollBack)).await;
            Ending::RolledBack(refused)
        }
        Err(failure) => find_out(members, &branches, failure).await,
    };
    // Last, so that whoever waits for a lock of theirs sees the writes that it guarded.
    members.tell(&each(&readers, Order::Commit)).await;
    ending
}

async fn finish(members: &mut impl Members, branches: &[usize]) -> Ending {
    let outcomes = members.tell(&each(branches, Order::Commit)).await;
    Ending::Committed(
        branches.iter().zip(outcomes).filter_map(|(&branch, told)| told.err().and(Some(branch))).collect(),
    )
}

async fn find_out(members: &mut impl Members, branches: &[usize], failure: Failure) -> Ending {
    match members.inquire().await {
        Some(Outcome::Committed) => finish(members, branches).await,
        // A decision may have been purged since it was carried out, but not while a branch was still prepared.
        Some(Outcome::Aborted) if members.tell(&each(branches, Order::RollBack)).await.iter().any(Result::is_ok) => {
            Ending::RolledBack(failure)
        }
        _ => Ending::Unknown(failure),
    }
}

async fn insist(members: &mut impl Members, orders: &[(usize, Order)]) -> Result<(), Failure> {
    members.tell(orders).await.into_iter().collect()
}

fn each(members: &[usize], order: Order) -> Vec<(usize, Order)> {
    members.iter().map(|&member| (member, order)).collect()
}
