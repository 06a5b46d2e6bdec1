//! The steps of a commit over several groups, and transfers that are stopped at them.

use std::fmt;

use rhumb_tests::{Cluster, Held, Moment, Tap, Trap};
use tokio::task::JoinHandle;

use crate::bank::{Bank, Receipt};
use crate::transfer::{Form, Transfer};

/// In the order of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    InsertDecision,
    Prepare,
    Commit,
    CommitBranch,
}

/// The part that a group plays in a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Decider,
    Branch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point(pub Step, pub Moment);

impl Step {
    pub fn role(self) -> Role {
        match self {
            Self::InsertDecision | Self::Commit => Role::Decider,
            Self::Prepare | Self::CommitBranch => Role::Branch,
        }
    }

    pub fn is(self, sql: &str) -> bool {
        match self {
            Self::InsertDecision => sql.starts_with("INSERT INTO `_rhumb`.`decisions`") && !sql.contains("aborted"),
            Self::Prepare => sql.starts_with("XA PREPARE"),
            Self::Commit => sql == "COMMIT",
            Self::CommitBranch => sql.starts_with("XA COMMIT"),
        }
    }
}

impl Role {
    /// Its group in a transfer that touches `a` first and `b` second.
    pub fn group(self) -> &'static str {
        match self {
            Self::Decider => "a",
            Self::Branch => "b",
        }
    }
}

impl Point {
    /// From here on, nothing may undo the transfer.
    pub const DECIDED: Self = Self(Step::Commit, Moment::After);

    pub fn all() -> impl Iterator<Item = Self> {
        let steps = [Step::InsertDecision, Step::Prepare, Step::Commit, Step::CommitBranch];
        steps.into_iter().flat_map(|step| [Self(step, Moment::Before), Self(step, Moment::After)])
    }

    pub fn arm(self, tap: &Tap) -> Trap {
        tap.arm(self.1, move |sql| self.0.is(sql))
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let step = match self.0 {
            Step::InsertDecision => "the decision's INSERT",
            Step::Prepare => "XA PREPARE",
            Step::Commit => "COMMIT",
            Step::CommitBranch => "XA COMMIT",
        };
        write!(f, "{} {step}", if self.1 == Moment::Before { "before" } else { "after" })
    }
}

/// Transfers on accounts of their own, each stopped at a point of its commit. One fault then meets them all.
pub struct Stalled {
    bank: Bank,
    held: Vec<(Point, Held)>,
    clients: Vec<(Point, JoinHandle<Receipt>)>,
}

pub struct Ending {
    pub point: Point,
    pub receipt: Receipt,
    pub is_applied: bool,
}

impl Stalled {
    /// At each point, a transaction over all groups and a statement over two.
    pub async fn at(cluster: &Cluster, points: impl IntoIterator<Item = Point>) -> Self {
        let cases: Vec<_> = points.into_iter().flat_map(|point| Form::BOTH.map(|form| (point, form))).collect();
        let (bank, mut held, mut clients) = (Bank::open(cluster, cases.len()).await, Vec::new(), Vec::new());
        for ((point, form), accounts) in cases.into_iter().zip(&bank.rows) {
            let transfer = Transfer::new(form, if form == Form::Statement { &accounts[..2] } else { accounts });
            let (mut client, trap) = (cluster.client().await, point.arm(cluster.tap(point.0.role().group())));
            let send = async move {
                Receipt { answer: transfer.send(&mut client).await, transfer, during: format!("a stop {point}") }
            };
            clients.push((point, tokio::spawn(send)));
            held.push((point, trap.sprung().await));
        }
        Self { bank, held, clients }
    }

    /// Cuts the held connections to the groups in these roles, and releases the others.
    pub fn cut(&mut self, roles: &[Role]) {
        self.held.drain(..).filter(|(point, _)| roles.contains(&point.0.role())).for_each(|(_, held)| held.cut());
    }

    pub fn release(&mut self) {
        self.held.clear();
    }

    pub async fn await_answers(&self) {
        let are_answered = || async { self.clients.iter().all(|(_, client)| client.is_finished()) };
        rhumb_tests::eventually("every client to be answered", are_answered).await;
    }

    pub async fn audit(self, cluster: &Cluster) -> Vec<Ending> {
        self.await_answers().await;
        let (points, clients): (Vec<_>, Vec<_>) = self.clients.into_iter().unzip();
        let receipts = futures_util::future::try_join_all(clients).await.unwrap();
        let applied = self.bank.audit(cluster, &receipts).await;
        let endings = points.into_iter().zip(receipts).zip(applied);
        endings.map(|((point, receipt), is_applied)| Ending { point, receipt, is_applied }).collect()
    }
}
