//! The protocol against model servers, with every pair of mishaps at every step.

use futures_util::FutureExt;

use super::protocol::{Ending, Members, Order, commit};
use crate::failure::Failure;
use crate::transaction::decision::Outcome;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mishap {
    ProxyDies,
    /// Long enough for another proxy to end its connections, recover, and purge.
    ProxyFreezes,
    OrderIsLost,
    ReplyIsLost,
    /// The reply is lost, and then the proxy freezes.
    ReplyIsLostInFreeze,
    OrderIsRefused,
}

const MISHAPS: [Mishap; 6] = [
    Mishap::ProxyDies,
    Mishap::ProxyFreezes,
    Mishap::OrderIsLost,
    Mishap::ReplyIsLost,
    Mishap::ReplyIsLostInFreeze,
    Mishap::OrderIsRefused,
];
const MOST_STEPS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Active,
    Prepared,
    Committed,
    RolledBack,
}

#[derive(Debug)]
struct Model {
    states: Vec<State>,
    is_connected: Vec<bool>,
    /// Member 0's transaction holds the decision row, committed or not.
    has_row: bool,
    mishaps: [(usize, Mishap); 2],
    step: usize,
    orders: Vec<(usize, Order)>,
}

impl Model {
    fn new(members: usize, mishaps: [(usize, Mishap); 2]) -> Self {
        let (states, is_connected) = (vec![State::Active; members], vec![true; members]);
        Self { states, is_connected, has_row: false, mishaps, step: 0, orders: Vec::new() }
    }

    async fn next_mishap(&mut self) -> Option<Mishap> {
        self.step += 1;
        match self.mishaps.iter().find(|(step, _)| *step == self.step)?.1 {
            Mishap::ProxyDies => std::future::pending().await,
            Mishap::ProxyFreezes => self.recover(),
            other => return Some(other),
        }
        None
    }

    fn disconnect(&mut self, member: usize) {
        self.is_connected[member] = false;
        if self.states[member] == State::Active {
            self.states[member] = State::RolledBack;
        }
    }

    fn decision(&self) -> Outcome {
        if self.has_row && self.states[0] == State::Committed { Outcome::Committed } else { Outcome::Aborted }
    }

    fn recover(&mut self) {
        if self.states.contains(&State::Prepared) {
            self.disconnect(0);
        }
        let settled = if self.decision() == Outcome::Committed { State::Committed } else { State::RolledBack };
        self.states.iter_mut().filter(|state| **state == State::Prepared).for_each(|state| *state = settled);
        self.has_row &= self.states[0] != State::Committed;
    }

    fn obey(&mut self, member: usize, order: Order) -> Result<(), Failure> {
        self.states[member] = match (order, self.states[member]) {
            (_, State::Committed | State::RolledBack) => return Err(refusal()),
            (Order::Prepare, _) => State::Prepared,
            (Order::Commit, _) => State::Committed,
            (Order::RollBack, _) => State::RolledBack,
            (Order::Ping | Order::RecordDecision, state) => state,
        };
        self.has_row |= order == Order::RecordDecision;
        Ok(())
    }
}

impl Members for Model {
    async fn tell(&mut self, orders: &[(usize, Order)]) -> Vec<Result<(), Failure>> {
        let mut outcomes = Vec::new();
        for &(member, order) in orders {
            self.orders.push((member, order));
            let mishap = self.next_mishap().await;
            let outcome = match mishap {
                _ if !self.is_connected[member] => Err(Failure::server("gone")),
                None => self.obey(member, order),
                Some(Mishap::OrderIsRefused) => Err(refusal()),
                Some(Mishap::OrderIsLost) => Err(Failure::server("gone")),
                Some(_) => self.obey(member, order).and(Err(Failure::server("gone"))),
            };
            if outcome.is_err() {
                self.disconnect(member);
            }
            if mishap == Some(Mishap::ReplyIsLostInFreeze) {
                self.recover();
            }
            outcomes.push(outcome);
        }
        outcomes
    }

    async fn inquire(&mut self) -> Option<Outcome> {
        self.next_mishap().await.is_none().then(|| self.decision())
    }
}

fn refusal() -> Failure {
    rhumb_wire::SqlError::new(1397, b"XAE04", "refused").into()
}

#[test]
fn no_mishap_tears_a_commit_or_misleads_the_client() {
    let placed = || (1..=MOST_STEPS).flat_map(|step| MISHAPS.map(|mishap| (step, mishap)));
    let shapes = (1..=4).flat_map(|members| (1..1 << members).map(move |bits| (members, bits)));
    for (members, bits) in shapes {
        let has_written: Vec<bool> = (0..members).map(|member| bits >> member & 1 == 1).collect();
        for (first, second) in placed().flat_map(|first| placed().map(move |second| (first, second))) {
            let mut model = Model::new(members, [first, second]);
            let ending = commit(&mut model, &has_written).now_or_never();
            let left_prepared: Vec<usize> = (0..members).filter(|&at| model.states[at] == State::Prepared).collect();
            (0..members).for_each(|member| model.disconnect(member));
            model.recover();
            let states: Vec<State> = (0..members).filter(|&at| has_written[at]).map(|at| model.states[at]).collect();
            let expected = match &ending {
                Some(Ending::Committed(untold)) => {
                    assert!(left_prepared.iter().all(|member| untold.contains(member)), "{model:?}");
                    State::Committed
                }
                Some(Ending::RolledBack(_)) => State::RolledBack,
                Some(Ending::Unknown(_)) | None => states[0],
            };
            assert!(states.iter().all(|&state| state == expected), "{has_written:?} {ending:?} {model:?}");
        }
    }
}

#[test]
fn only_several_writers_pay_for_a_decision() {
    use Order::*;
    let orders = |has_written: &[bool]| {
        let mut model = Model::new(has_written.len(), [(0, Mishap::ProxyDies); 2]);
        assert!(matches!(commit(&mut model, has_written).now_or_never(), Some(Ending::Committed(_))));
        model.orders
    };
    assert_eq!(orders(&[true]), [(0, Commit)]);
    assert_eq!(orders(&[false, true]), [(0, Ping), (1, Commit), (0, Commit)]);
    assert_eq!(
        orders(&[true, false, true]),
        [(0, RecordDecision), (2, Prepare), (1, Ping), (0, Commit), (2, Commit), (1, Commit)]
    );
}
