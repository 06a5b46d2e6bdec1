//! Carries out the commit protocol on real connections.

#[cfg(test)]
mod crashes;
mod protocol;

use std::pin::pin;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use self::protocol::{Ending, Members, Order};
use super::decision::{self, Outcome};
use super::member::Member;
use super::recovery;
use super::xid::Xid;
use crate::cluster::Footprint;
use crate::failure::Failure;

/// Well within the silence after which recovery takes the owner for frozen.
const PING_INTERVAL: Duration = Duration::from_millis(500);
const INQUIRY_TIME: Duration = Duration::from_secs(2);
const INQUIRY_PAUSE: Duration = Duration::from_millis(50);

pub async fn commit(mut members: Vec<Member>, footprint: Footprint) -> Result<(), Failure> {
    let has_written: Vec<bool> = members.iter().map(|member| member.has_written).collect();
    let is_in_place =
        |member: &Member| member.lease.as_ref().map_or(Ok(()), |lease| member.group.check_is_primary(lease));
    if let Err(failure) = members.iter().filter(|member| member.has_written).try_for_each(is_in_place) {
        members.iter_mut().filter_map(|member| member.lease.as_mut()).for_each(|lease| lease.discard());
        return Err(failure.noting("the transaction was rolled back"));
    }
    let mut live = Live(members);
    let ending = protocol::commit(&mut live, &has_written).await;
    // Its connections are free before anything more is waited for.
    let members: Vec<_> = live.0.into_iter().map(|member| (member.group, member.branch)).collect();
    members.iter().take(1).for_each(|(group, _)| group.marks.note(&footprint));
    match ending {
        Ending::Committed(untold) => {
            // Other proxies do not hold their statements, so the client waits too if a new primary may come soon.
            let untold = untold.into_iter().filter_map(|member| Some((&members[member].0, members[member].1.clone()?)));
            let finishing = untold.map(|(group, xid)| timeout(group.switch_wait(), recovery::finish_soon(group, xid)));
            join_all(finishing.collect::<Vec<_>>()).await;
            for ((group, _), has_written) in members.iter().zip(has_written) {
                if has_written {
                    group.announce_write().await;
                }
            }
            Ok(())
        }
        Ending::RolledBack(failure) if members.len() == 1 => Err(failure),
        Ending::RolledBack(failure) => Err(failure.noting("the transaction was rolled back")),
        Ending::Unknown(failure) => Err(failure.noting("whether the transaction committed is unknown")),
    }
}

struct Live(Vec<Member>);

impl Live {
    fn branches(&self) -> impl Iterator<Item = (&str, &Xid)> {
        let writers = self.0.iter().filter(|member| member.has_written);
        writers.filter_map(|member| Some((member.group.name.as_str(), member.branch.as_ref()?)))
    }

    fn decision_sql(&self) -> String {
        let id = self.branches().next().map(|(_, xid)| xid.id).unwrap_or_default();
        decision::insert(id, Outcome::Committed, &self.branches().map(|(group, _)| group).collect::<Vec<_>>())
    }
}

impl Members for Live {
    async fn tell(&mut self, orders: &[(usize, Order)]) -> Vec<Result<(), Failure>> {
        let order_of = |member| orders.iter().find(|(to, _)| *to == member).map(|(_, order)| *order);
        let decision = if order_of(0) == Some(Order::RecordDecision) { self.decision_sql() } else { String::new() };
        let obey = async |member: &mut Member, order| match order {
            Order::Ping => member.idle_connection()?.ping().await.map(drop),
            Order::RecordDecision => member.idle_connection()?.run(&decision).await.map(drop),
            Order::Prepare => member.prepare().await,
            Order::Commit => member.commit().await,
            Order::RollBack => member.roll_back().await,
        };
        let (mut work, mut decider) = (Vec::new(), None);
        for (number, member) in self.0.iter_mut().enumerate() {
            match order_of(number) {
                Some(order) => work.push(obey(member, order)),
                None if number == 0 && orders.iter().any(|(_, order)| *order == Order::Prepare) => {
                    decider = member.idle_connection().ok()
                }
                None => {}
            }
        }
        let mut work = pin!(join_all(work));
        while let Some(connection) = &mut decider {
            match timeout(PING_INTERVAL, &mut work).await {
                Ok(outcomes) => return outcomes,
                // Its commit will fail too if this does.
                Err(_) => decider = connection.ping().await.ok().and(decider),
            }
        }
        work.await
    }

    async fn inquire(&mut self) -> Option<Outcome> {
        let (decider, (_, xid)) = (&self.0[0].group, self.branches().next()?);
        let ask = async || decision::inquire(&mut decider.connect_apart().await?, xid, Duration::ZERO).await;
        let persist = async {
            loop {
                match ask().await {
                    Ok(Some(outcome)) => return outcome,
                    _ => sleep(INQUIRY_PAUSE).await,
                }
            }
        };
        timeout(INQUIRY_TIME, persist).await.ok()
    }
}
