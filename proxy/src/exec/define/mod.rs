//! A change of schema on every copy of a table. If it stops part of the way, the same statement finishes it.

mod journal;
mod progress;
mod steps;

use std::collections::BTreeMap;

use progress::{ShardState, Turn};
use rhumb_planner::{Access, Definition, DefinitionKind, Role};
use rhumb_rules::ShardList;
use rhumb_wire::Done;
use steps::Steps;

use super::leases::Share;
use super::together;
use super::{Executor, Request, name_logically};
use crate::cluster::Snapshot;
use crate::failure::Failure;

/// Errors that a shard may give because it has the kind: something exists already, or is gone.
const MAY_BE_DONE: [u16; 18] =
    [1005, 1050, 1051, 1054, 1060, 1061, 1068, 1072, 1091, 1146, 1176, 1505, 1507, 1517, 1826, 3821, 3822, 3940];

impl Executor {
    pub async fn define(&mut self, definition: &Definition, request: &Request<'_>) -> Result<Done, Failure> {
        let (snapshot, catalog) = (self.snapshot.clone(), &*definition.catalog);
        let settings = self.settings.clone();
        // A new column may be filled with the time.
        if definition.kind == DefinitionKind::Alter {
            self.stop_clock(catalog).await?;
        }
        let outcome = self.define_on(&snapshot, definition, request).await;
        self.settings = settings;
        outcome
    }

    async fn define_on(
        &mut self,
        snapshot: &Snapshot,
        definition: &Definition,
        request: &Request<'_>,
    ) -> Result<Done, Failure> {
        let catalog = &*definition.catalog;
        let statements = definition.split(&request.statement, &self.values);
        let count = statements.len();
        let mut shares = self.share_out(snapshot, catalog, statements, Access::Write, Some(Role::Primary)).await?;
        self.warnings.clear();
        let outcome = match shares.as_mut_slice() {
            [only] if count == 1 => self.define_only_copy(only, definition).await,
            shares => self.define_copies(shares, definition, request).await,
        };
        let groups: Vec<_> = shares.into_iter().map(|share| share.group).collect();
        for group in groups {
            group.note_unmarked_writes();
            group.announce_write().await;
        }
        outcome
    }

    async fn define_only_copy(&mut self, share: &mut Share<'_>, definition: &Definition) -> Result<Done, Failure> {
        let done = share.lease.run(&share.statements[0].outgoing.sql).await?;
        if done.warnings > 0 {
            self.fetch_warnings(&mut share.lease, Some(&definition.catalog)).await?;
        }
        Ok(done)
    }

    async fn define_copies(
        &mut self,
        shares: &mut [Share<'_>],
        definition: &Definition,
        request: &Request<'_>,
    ) -> Result<Done, Failure> {
        let steps = Steps::new(definition, request.statement, self.values.clone(), self.settings.clone());
        let states = vec![ShardState::default(); definition.parts().count()];
        let mut run = Run { steps, shares, states, failures: BTreeMap::new(), done: Done::default(), warnings: vec![] };
        let outcome = run.carry_out().await;
        together(run.shares.iter_mut().map(|share| run.steps.unlock(&mut share.lease))).await;
        for message in run.warnings.iter_mut().filter_map(|row| row.last_mut()?.as_mut()) {
            name_logically(message, Some(&definition.catalog), self.values.database.as_deref());
        }
        self.warnings = run.warnings;
        outcome.map(|()| run.done)
    }
}

/// One run of a statement over all shards.
struct Run<'a, 's> {
    steps: Steps<'a>,
    shares: &'a mut [Share<'s>],
    /// By [`Steps::part`], as are the failures. Where each shard has one table, that is the shard's number.
    states: Vec<ShardState>,
    failures: BTreeMap<u32, Failure>,
    /// Shard 0's reply, with the rows of all shards.
    done: Done,
    warnings: Vec<Vec<Option<Vec<u8>>>>,
}

impl Run<'_, '_> {
    async fn carry_out(&mut self) -> Result<(), Failure> {
        // In the groups' order, so that two statements cannot each hold what the other awaits.
        for share in self.shares.iter_mut() {
            self.steps.lock(&mut share.lease).await?;
        }
        self.read_states().await?;
        for turn in Turn::ALL {
            let due = self.due(turn);
            self.attempt(&due).await;
            let stops = |(shard, _): &(u32, Turn)| {
                self.failures.get(shard).is_some_and(|failure| *shard > 0 || !may_be_done(failure))
            };
            if progress::unfinished(&self.states).iter().any(stops) {
                break;
            }
        }
        match progress::unfinished(&self.states).as_slice() {
            [] => self.finish().await,
            unfinished => Err(self.give_up(unfinished).await),
        }
    }

    async fn read_states(&mut self) -> Result<(), Failure> {
        let steps = &self.steps;
        let read = async |share: &mut Share<'_>| {
            let mut definitions = Vec::new();
            for shard in steps.copies(share) {
                definitions.push((shard, steps.read_definition(&mut share.lease, shard).await?));
            }
            Ok::<_, Failure>((definitions, steps.journal.read(&mut share.lease).await?))
        };
        let mut attempts = Vec::new();
        for answer in together(self.shares.iter_mut().map(read)).await {
            let (definitions, of_group) = answer?;
            attempts.extend(of_group.into_iter().filter(|(shard, ..)| definitions.iter().any(|(own, _)| own == shard)));
            definitions.into_iter().for_each(|(shard, definition)| self.states[shard as usize].definition = definition);
        }
        if !attempts.iter().any(|(shard, ..)| *shard == 0) {
            for share in self.shares.iter_mut() {
                steps.journal.forget(&mut share.lease).await?;
            }
            return Ok(());
        }
        for (shard, attempt, is_swapped) in attempts {
            let state = &mut self.states[shard as usize];
            (state.attempt, state.is_swapped) = (Some(attempt), is_swapped);
        }
        Ok(())
    }

    /// In order. If shard 0 has failed, shards with its definition would fail too.
    fn due(&self, turn: Turn) -> Vec<u32> {
        let is_doomed = |shard| self.failures.contains_key(&0) && self.is_like_shard_0(shard);
        let unfinished = progress::unfinished(&self.states).into_iter();
        unfinished.filter(|&(shard, its_turn)| its_turn == turn && !is_doomed(shard)).map(|(shard, _)| shard).collect()
    }

    fn is_like_shard_0(&self, shard: u32) -> bool {
        self.states[shard as usize].definition == self.states[0].definition
    }

    /// Groups work at once, each on one shard at a time. A crash thus leaves at most one of its shards in doubt.
    async fn attempt(&mut self, due: &[u32]) {
        let (steps, states) = (&self.steps, &self.states);
        let work = async |share: &mut Share<'_>| {
            let mut attempts = Vec::new();
            for shard in steps.copies(share) {
                if due.binary_search(&shard).is_ok() && share.lease.is_idle() {
                    let mut state = states[shard as usize].clone();
                    let outcome = steps.attempt(&mut share.lease, shard, &mut state).await;
                    attempts.push((shard, state, outcome));
                }
            }
            attempts
        };
        for (shard, state, outcome) in together(self.shares.iter_mut().map(work)).await.into_iter().flatten() {
            self.states[shard as usize] = state;
            match outcome {
                Ok((done, warnings)) => self.count(shard, done, warnings),
                Err(failure) => drop(self.failures.insert(shard, failure)),
            }
        }
    }

    fn count(&mut self, shard: u32, done: Done, warnings: Vec<Vec<Option<Vec<u8>>>>) {
        let rows = match self.steps.definition.is_broadcast {
            true => done.affected_rows,
            false => done.affected_rows.saturating_add(self.done.affected_rows),
        };
        if shard == 0 {
            (self.done, self.warnings) = (done, warnings);
        }
        self.done.affected_rows = rows;
    }

    async fn finish(&mut self) -> Result<(), Failure> {
        self.forget().await.map_err(|failure| {
            failure.noting("every shard has the change; run the statement again to clear Rhumb's journal of it")
        })?;
        if self.steps.definition.kind == DefinitionKind::Drop {
            // The tables are gone, whatever becomes of this.
            together(self.shares.iter_mut().map(|share| self.steps.journal.forget_tables(&mut share.lease))).await;
        }
        // A DROP that failed and yet dropped some tables has done the same on all shards.
        let has_effect = self.states[0].attempt.as_ref().is_some_and(|attempt| attempt.after.is_some());
        self.failures.remove(&0).filter(|_| has_effect).map_or(Ok(()), Err)
    }

    async fn give_up(&mut self, unfinished: &[(u32, Turn)]) -> Failure {
        let has_changed_nothing = unfinished.len() == self.states.len()
            && !unfinished.iter().any(|(_, turn)| turn.may_have_changed())
            && self.shares.iter().all(|share| share.lease.is_idle());
        let mut shards: Vec<u32> = unfinished.iter().map(|(shard, _)| *shard).collect();
        let failures = shards.iter().filter_map(|shard| self.failures.remove_entry(shard));
        let failure = match failures.min_by_key(|(_, failure)| may_be_done(failure)) {
            Some((0, failure)) if has_changed_nothing => {
                // Rows that stay make the next run skip nothing.
                let _ = self.forget().await;
                return failure;
            }
            Some((shard, failure)) => {
                // With no journal, shards that an earlier run finished show only by looking like shard 0.
                if shard > 0 && shards[0] == 0 && !self.steps.journal.is_kept() {
                    shards.retain(|&shard| !self.is_like_shard_0(shard));
                }
                let own = self.steps.part(shard).shard;
                if shards == [shard] { failure } else { failure.noting(format_args!("that was on shard {own}")) }
            }
            None => Failure::server("a server's connection was lost"),
        };
        let shards = shards.into_iter().map(|copy| self.steps.part(copy).shard).collect::<ShardList>().in_words();
        failure.noting(format_args!("the statement is unfinished on {shards}; mend that and run it again"))
    }

    /// Only shard 0's group has to succeed, as its row keeps the others in force.
    async fn forget(&mut self) -> Result<(), Failure> {
        let journal = &self.steps.journal;
        self.shares.sort_by_key(|share| share.statements[0].shard);
        for (number, share) in self.shares.iter_mut().enumerate() {
            let outcome = journal.forget(&mut share.lease).await;
            if number == 0 {
                outcome?;
            }
        }
        Ok(())
    }
}

fn may_be_done(failure: &Failure) -> bool {
    matches!(failure, Failure::Sql(error) if MAY_BE_DONE.contains(&error.code))
}
