//! Finds the run of a call that names none.
//!
//! XXL-Job, Saturn and cron give the slices and retries of one firing nothing in common. So each recent run has a seat
//! for each slice. A call takes a seat that has not yet been told of its run's success, and starts a run if none is left.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::store::{from_json, to_json};
use crate::{Error, Parameters, RunState, Runs, Slice};

const FORMAT: u32 = 1;
const SECOND: i64 = 1000;
/// How far apart the calls of one firing may be sent.
const TOGETHER: i64 = 10 * SECOND;
/// XXL-Job takes up to 13 minutes to retry the slice of an executor that died.
const RECENT: i64 = 15 * 60 * SECOND;
/// How long a seat that nobody has come for is kept once there is a newer run.
const OVERTAKEN: i64 = 60 * SECOND;
/// After this many, a call is a new firing. Otherwise one bad row could hold up a frequent job for ever.
const MOST_RETRIES: u32 = 10;
const MOST_FIRINGS: usize = 64;
/// How long a call that fits a finished run waits for the other slices to show that it belongs to a new one.
const LINGER: Duration = Duration::from_millis(1500);

/// All times are milliseconds since 1970.
#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    format: u32,
    /// Oldest first.
    firings: Vec<Firing>,
}

#[derive(Serialize, Deserialize)]
struct Firing {
    run: String,
    scheduled_at: i64,
    sent_at: i64,
    seen_at: i64,
    /// Calls of one firing agree on it.
    shape: String,
    seats: BTreeMap<u32, Seat>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Seat {
    /// Tells a call that is repeated after a lost connection from another call.
    call: u64,
    sent_at: i64,
    retries: u32,
    told: Option<(Outcome, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Outcome {
    Succeeded,
    Failed,
}

pub(super) struct Arrival {
    call: u64,
    slice: Option<Slice>,
    sent_at: Option<Timestamp>,
    scheduled_at: Option<Timestamp>,
    shape: String,
    retried_within: Duration,
}

pub(super) struct Ticket {
    pub(super) run: String,
    pub(super) scheduled_at: Timestamp,
    /// The slice has been here before, so the run's failed shards get another try.
    pub(super) is_retry: bool,
    /// Earlier runs that are open and have no worker.
    pub(super) deserted: Vec<String>,
}

/// What the ledger needs to know of a run.
#[derive(Clone, Copy)]
struct Known {
    state: RunState,
    touched_at: i64,
    is_deserted: bool,
}

struct Moment {
    now: i64,
    runs: BTreeMap<String, Known>,
}

pub(super) async fn enter(runs: &Runs, job: &str, arrival: &Arrival) -> Result<Ticket, Error> {
    let (mut has_lingered, mut first_seen) = (false, None);
    loop {
        let launches = runs.launches(job).await?;
        let mut ledger = Ledger::read(launches.text.as_deref())?;
        let ids: Vec<_> = ledger.firings.iter().map(|firing| firing.run.as_str()).collect();
        let known = runs.find_all(job, &ids).await?.into_iter().map(|run| {
            let known =
                Known { state: run.state, touched_at: run.touched_at.as_millisecond(), is_deserted: run.is_deserted() };
            (run.id, known)
        });
        let moment = Moment { now: launches.now.as_millisecond(), runs: known.collect() };
        let sent_at = *first_seen.get_or_insert(arrival.sent_at.map_or(moment.now, |sent| sent.as_millisecond()));
        let found = ledger.find(arrival, sent_at, &moment);
        let has_ended = found.is_some_and(|place| !moment.is_open(&ledger.firings[place]));
        if has_ended && !has_lingered && arrival.slice.is_some_and(|slice| slice.count != Some(1)) {
            has_lingered = true;
            tokio::time::sleep(LINGER).await;
            continue;
        }
        let ticket = ledger.seat(found, arrival, sent_at, &moment);
        if runs.replace_launches(job, launches.version, to_json(&ledger)).await? {
            return Ok(ticket);
        }
    }
}

/// Notes what the launcher is about to be told.
pub(super) async fn leave(runs: &Runs, job: &str, arrival: &Arrival, run: &str, outcome: Outcome) -> Result<(), Error> {
    loop {
        let launches = runs.launches(job).await?;
        let mut ledger = Ledger::read(launches.text.as_deref())?;
        ledger.tell(arrival, run, outcome, launches.now.as_millisecond());
        if runs.replace_launches(job, launches.version, to_json(&ledger)).await? {
            return Ok(());
        }
    }
}

impl Arrival {
    pub(super) fn new(
        slice: Option<Slice>,
        sent_at: Option<Timestamp>,
        scheduled_at: Option<Timestamp>,
        parameters: &Parameters,
        retried_within: Duration,
    ) -> Self {
        let shape = to_json(&(
            slice.map(|slice| slice.count.unwrap_or(0)),
            scheduled_at.map(|moment| moment.as_second()),
            parameters,
        ));
        let shape = hex::encode(&Sha256::digest(shape)[..8]);
        Self {
            call: getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)),
            slice,
            sent_at,
            scheduled_at,
            shape,
            retried_within,
        }
    }

    fn index(&self) -> u32 {
        self.slice.map_or(0, |slice| slice.index)
    }
}

impl Moment {
    /// A run that is not there yet is being started.
    fn is_open(&self, firing: &Firing) -> bool {
        self.runs.get(&firing.run).is_none_or(|run| matches!(run.state, RunState::Running | RunState::Paused))
    }

    fn quiet_for(&self, firing: &Firing) -> i64 {
        match self.runs.get(&firing.run) {
            Some(run) if run.state == RunState::Paused => 0,
            Some(run) => self.now - run.touched_at.max(firing.seen_at),
            None => self.now - firing.seen_at,
        }
    }
}

impl Ledger {
    fn read(text: Option<&str>) -> Result<Self, Error> {
        let ledger: Self = text.map(|text| from_json(text, "launches")).transpose()?.unwrap_or_default();
        if ledger.format > FORMAT {
            return Err(Error::Job(format!("the job's launches have format {}; upgrade Rhumb", ledger.format)));
        }
        Ok(Self { format: FORMAT, ..ledger })
    }

    /// The place of the firing that the call belongs to, if it is not a new one.
    fn find(&self, arrival: &Arrival, sent_at: i64, moment: &Moment) -> Option<usize> {
        let seat = |firing: &Firing| firing.seats.get(&arrival.index()).copied();
        let all = self.firings.iter().enumerate();
        let mut alike = all.filter(|(_, firing)| firing.shape == arrival.shape && moment.quiet_for(firing) < RECENT);
        if arrival.slice.is_none() {
            return alike.find(|(_, firing)| moment.is_open(firing)).map(|(place, _)| place);
        }
        let repeated = alike.clone().find(|(_, firing)| seat(firing).is_some_and(|seat| seat.call == arrival.call));
        // A seat that a later call has taken was taken by this one's retry.
        let together = (alike.clone())
            .filter(|(_, firing)| (firing.sent_at - sent_at).abs() <= TOGETHER)
            .filter(|(_, firing)| seat(firing).is_none_or(|seat| seat.sent_at > sent_at))
            .min_by_key(|(_, firing)| (firing.sent_at - sent_at).abs());
        let is_owed = |(place, firing): &(usize, &Firing)| match seat(firing) {
            None => place + 1 == self.firings.len() || moment.quiet_for(firing) < OVERTAKEN,
            Some(Seat { told: None, .. }) => true,
            Some(Seat { told: Some((Outcome::Succeeded, _)), .. }) => false,
            Some(Seat { told: Some((Outcome::Failed, at)), retries, .. }) => {
                retries < MOST_RETRIES && moment.now - at < arrival.retried_within.as_millis() as i64
            }
        };
        repeated.or(together).or_else(|| alike.find(is_owed)).map(|(place, _)| place)
    }

    fn seat(&mut self, found: Option<usize>, arrival: &Arrival, sent_at: i64, moment: &Moment) -> Ticket {
        let is_deserted = |firing: &&Firing| {
            let run = moment.runs.get(&firing.run);
            found.is_none() && run.is_some_and(|run| run.state == RunState::Running && run.is_deserted)
        };
        let deserted = self.firings.iter().filter(is_deserted).map(|firing| firing.run.clone()).collect();
        let place = found.unwrap_or(self.firings.len());
        if found.is_none() {
            let scheduled_at =
                arrival.scheduled_at.map_or(sent_at - sent_at % SECOND, |moment| moment.as_millisecond());
            let run = format!("{}-{:06x}", timestamp(moment.now).strftime("%Y%m%d-%H%M%S"), arrival.call >> 40);
            let shape = arrival.shape.clone();
            self.firings.push(Firing { run, scheduled_at, sent_at, seen_at: 0, shape, seats: BTreeMap::new() });
        }
        let firing = &mut self.firings[place];
        let earlier = firing.seats.get(&arrival.index());
        let retries = earlier.map_or(0, |seat| seat.retries + u32::from(seat.call != arrival.call));
        firing.seats.insert(arrival.index(), Seat { call: arrival.call, sent_at, retries, told: None });
        firing.seen_at = moment.now;
        let ticket = Ticket {
            run: firing.run.clone(),
            scheduled_at: timestamp(firing.scheduled_at),
            is_retry: retries > 0,
            deserted,
        };
        let is_running = |firing: &Firing| moment.runs.contains_key(&firing.run) && moment.is_open(firing);
        self.firings.retain(|firing| is_running(firing) || moment.quiet_for(firing) < RECENT);
        while self.firings.len() > MOST_FIRINGS {
            self.firings.remove(self.firings.iter().position(|firing| !is_running(firing)).unwrap_or(0));
        }
        ticket
    }

    fn tell(&mut self, arrival: &Arrival, run: &str, outcome: Outcome, now: i64) {
        for firing in self.firings.iter_mut().filter(|firing| firing.run == run) {
            firing.seen_at = now;
            firing.seats.get_mut(&arrival.index()).into_iter().for_each(|seat| seat.told = Some((outcome, now)));
        }
    }
}

fn timestamp(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A launcher and the runs that it has caused, on a clock in seconds.
    struct World {
        ledger: Ledger,
        moment: Moment,
        order: Vec<String>,
    }

    impl World {
        fn new() -> Self {
            Self { ledger: Ledger::default(), moment: Moment { now: 0, runs: BTreeMap::new() }, order: Vec::new() }
        }

        /// Returns the number of the run that the call joins, and its ticket.
        fn enter(&mut self, second: i64, slice: &str) -> (usize, Arrival, Ticket) {
            self.moment.now = second * SECOND;
            let arrival = Arrival::new(slice.parse().ok(), None, None, &Parameters::new(), Duration::from_secs(30));
            let found = self.ledger.find(&arrival, self.moment.now, &self.moment);
            let ticket = self.ledger.seat(found, &arrival, self.moment.now, &self.moment);
            if found.is_none() {
                self.order.push(ticket.run.clone());
                let known = Known { state: RunState::Running, touched_at: self.moment.now, is_deserted: true };
                self.moment.runs.insert(ticket.run.clone(), known);
            }
            (self.order.iter().position(|run| *run == ticket.run).unwrap(), arrival, ticket)
        }

        /// The same for a call that sees its run end at once.
        fn call(&mut self, second: i64, slice: &str, outcome: Outcome) -> usize {
            let (number, arrival, ticket) = self.enter(second, slice);
            let state = if outcome == Outcome::Failed { RunState::Failed } else { RunState::Succeeded };
            self.moment
                .runs
                .insert(ticket.run.clone(), Known { state, touched_at: self.moment.now, is_deserted: false });
            self.ledger.tell(&arrival, &ticket.run, outcome, self.moment.now);
            number
        }

        fn succeed(&mut self, calls: &[(i64, &str)]) -> Vec<usize> {
            calls.iter().map(|&(second, slice)| self.call(second, slice, Outcome::Succeeded)).collect()
        }
    }

    #[test]
    fn slices_share_a_run_even_if_it_has_ended_before_they_come() {
        let calls = [(0, "0/2"), (1, "1/2"), (2, "1/2"), (3, "0/2"), (60, "0/2"), (500, "1/2")];
        assert_eq!(World::new().succeed(&calls), [0, 0, 1, 1, 2, 2]);
    }

    #[test]
    fn the_retry_of_a_dead_slice_is_no_new_firing() {
        let mut world = World::new();
        world.enter(0, "1/2");
        let calls = [(0, "0/2"), (300, "0/2"), (300, "1/2"), (700, "1/2"), (900, "1/2")];
        assert_eq!(world.succeed(&calls), [0, 1, 1, 0, 2]);
    }

    #[test]
    fn a_slice_that_missed_a_firing_joins_the_next_one() {
        assert_eq!(World::new().succeed(&[(0, "0/2"), (30, "0/2"), (30, "1/2"), (4000, "1/2")]), [0, 1, 1, 2]);
    }

    #[test]
    fn another_count_of_slices_is_another_firing() {
        assert_eq!(World::new().succeed(&[(0, "0/2"), (5, "2/3")]), [0, 1]);
    }

    #[test]
    fn a_failure_is_retried_in_its_own_run_but_not_for_ever() {
        let mut world = World::new();
        let runs: Vec<_> = (0..13).map(|turn| world.call(turn * 10, "0/1", Outcome::Failed)).collect();
        assert_eq!(runs, [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1]);
        assert_eq!(world.call(200, "0/1", Outcome::Failed), 2);
    }

    #[test]
    fn a_call_without_a_slice_joins_only_an_open_run() {
        let mut world = World::new();
        assert_eq!((world.enter(0, "").0, world.call(5, "", Outcome::Failed), world.enter(6, "").0), (0, 0, 1));
    }

    #[test]
    fn a_new_firing_first_finishes_a_run_that_was_left() {
        let mut world = World::new();
        let (_, _, left) = world.enter(0, "0/1");
        let (number, _, ticket) = world.enter(86_400, "0/1");
        assert_eq!((number, ticket.deserted), (1, vec![left.run]));
    }
}
