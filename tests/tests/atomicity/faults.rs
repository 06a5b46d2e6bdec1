//! The kills and cuts of the crash test.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use rhumb_tests::Cluster;

use crate::steps::{Point, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Victim {
    Proxy,
    /// Without a point, the role only tells the two groups apart.
    Primary(Role),
    /// The one that is at the point.
    Connection,
}

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub victim: Victim,
    /// Where some transfer is when it strikes. `None` is any moment.
    pub point: Option<Point>,
}

/// Faults in random order, with `kills` kills among them: one in five of a primary, and the rest of the proxy. Every
/// point comes up for a victim before any comes up again.
pub fn schedule(kills: usize, random: &mut Rng) -> Vec<Fault> {
    let (primary_kills, cuts) = (kills.div_ceil(5), kills.div_ceil(4));
    let points: Vec<_> = Point::all().map(Some).collect();
    let moments = [&points[..], &[None; 3]].concat();
    let mut deal = |victims: &[Victim], points: &[Option<Point>], count: usize| {
        let mut deck: Vec<_> =
            victims.iter().flat_map(|&victim| points.iter().map(move |&point| Fault { victim, point })).collect();
        random.shuffle(&mut deck);
        deck.into_iter().cycle().take(count).collect::<Vec<_>>()
    };
    let mut faults = [
        deal(&[Victim::Proxy], &moments, kills - primary_kills),
        deal(&[Victim::Primary(Role::Decider), Victim::Primary(Role::Branch)], &moments, primary_kills),
        deal(&[Victim::Connection], &points, cuts),
    ]
    .concat();
    random.shuffle(&mut faults);
    faults
}

impl Fault {
    /// Strikes while transfers run both ways between `a` and `b`, and starts again what it killed.
    pub async fn strike(self, cluster: &Cluster, random: &mut Rng) {
        let [decider, branch] = if random.bool() { ["a", "b"] } else { ["b", "a"] };
        let group = |role| if role == Role::Decider { decider } else { branch };
        tokio::time::sleep(Duration::from_micros(random.u64(20_000..80_000))).await;
        let held = match self.point {
            Some(point) => Some((point.0.role(), point.arm(cluster.tap(group(point.0.role()))).sprung().await)),
            None => None,
        };
        match self.victim {
            Victim::Proxy => cluster.kill_proxy(),
            Victim::Primary(role) => cluster.primary(group(role)).kill(),
            Victim::Connection => {}
        }
        match (held, self.victim) {
            (Some((at, held)), Victim::Primary(dead)) if at != dead => held.release(),
            (Some((_, held)), _) => held.cut(),
            (None, _) => {}
        }
        match self.victim {
            Victim::Proxy => cluster.start_proxy().await,
            Victim::Primary(role) => cluster.primary(group(role)).restart().await.unwrap(),
            Victim::Connection => {}
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let deed = match (self.victim, self.point) {
            (Victim::Proxy, _) => "kill the proxy",
            (Victim::Primary(_), None) => "kill a primary",
            (Victim::Primary(Role::Decider), _) => "kill the deciding primary",
            (Victim::Primary(Role::Branch), _) => "kill the branch's primary",
            (Victim::Connection, _) => "cut the connection",
        };
        match self.point {
            Some(point) => write!(f, "{deed} {point}"),
            None => write!(f, "{deed} at a random moment"),
        }
    }
}
