//! A client's transaction: one connection to the primary of each group that it has touched.
//!
//! `commit` ends it on all groups or none, `recovery` finishes what a crash has left, and `deadlock` ends waits that
//! go round several groups.

mod commit;
pub mod deadlock;
mod decision;
mod member;
pub mod recovery;
mod xid;

use std::sync::Arc;

use futures_util::future::join_all;
use rhumb_planner::quote_name;
use rhumb_wire::SqlError;

use self::deadlock::{Watch, Watchlist};
use self::member::Member;
use self::xid::{Id, Xid};
use crate::backend::{Connection, Lease};
use crate::cluster::{Footprint, Group};
use crate::failure::Failure;

const LOCK_WAIT_TIMEOUT: u16 = 1205;
/// A deadlock, a full lock table, and MariaDB's conflict under snapshot isolation.
const ROLLS_BACK: [u16; 3] = [1213, 1206, 1020];

#[derive(Debug, Clone, Copy, Default)]
pub struct Characteristics {
    pub isolation: Option<&'static str>,
    pub read_only: Option<bool>,
    pub with_snapshot: bool,
    /// The seconds after which a server that hears nothing rolls its part back.
    pub idle_limit: Option<u16>,
}

pub struct Transaction {
    /// `Some` while one is open. Nothing is sent until a statement needs a group.
    open: Option<Characteristics>,
    /// Those of `SET TRANSACTION`.
    pub next: Characteristics,
    members: Vec<Member>,
    footprint: Footprint,
    savepoints: Vec<String>,
    /// The steps that the connection of the session's temporary tables has yet to take too.
    pub echoes: Vec<String>,
    is_echoed: bool,
    /// A server's part is gone. Going on without it would commit half of what the client meant.
    is_lost: bool,
    /// From the second group on.
    watch: Option<Watch>,
    watchlist: Arc<Watchlist>,
}

impl Transaction {
    pub fn new(watchlist: Arc<Watchlist>) -> Self {
        let (open, next, members, footprint, savepoints, is_lost, watch) = Default::default();
        Self {
            open,
            next,
            members,
            footprint,
            savepoints,
            echoes: Vec::new(),
            is_echoed: false,
            is_lost,
            watch,
            watchlist,
        }
    }

    #[inline]
    pub fn characteristics(&self) -> Option<Characteristics> {
        self.open
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn begin(&mut self, asked: Characteristics) {
        let next = std::mem::take(&mut self.next);
        self.open = Some(Characteristics {
            isolation: asked.isolation.or(next.isolation),
            read_only: asked.read_only.or(next.read_only),
            ..asked
        });
    }

    pub fn fix(&mut self, isolation: &'static str, read_only: bool) {
        if let Some(open) = &mut self.open {
            (open.isolation, open.read_only) = (Some(isolation), open.read_only.or(Some(read_only)));
        }
    }

    #[inline]
    pub fn check_alive(&self) -> Result<(), SqlError> {
        if self.is_lost { Err(lost()) } else { self.check_not_victim() }
    }

    /// A victim's connections are killed, so this tells the true cause of whatever its statement failed with.
    #[inline]
    pub fn check_not_victim(&self) -> Result<(), SqlError> {
        if self.watch.as_ref().is_some_and(|watch| watch.state.lock().is_victim) { Err(deadlock()) } else { Ok(()) }
    }

    pub fn holds(&self, group: &Group) -> bool {
        self.members.iter().any(|member| member.group.name == group.name)
    }

    /// Lends the connection to `group`, if the transaction has one.
    pub fn lend(&mut self, group: &Group) -> Option<Lease> {
        self.member(group)?.lease.take().inspect(|_| self.update_watch())
    }

    /// Takes back what [`Transaction::lend`] lent, or what was enlisted. Any other lease goes back to its pool.
    #[inline]
    pub fn take_back(&mut self, group: &Group, mut lease: Lease) {
        if let Some(member) = self.member(group) {
            lease.clear_limits();
            lease.spanning_turn = None;
            member.lease = Some(lease);
            self.update_watch();
        }
    }

    fn update_watch(&self) {
        let Some(mut watched) = self.watch.as_ref().map(|watch| watch.state.lock()) else { return };
        watched.is_busy = self.members.iter().any(|member| member.lease.is_none());
        let new = self.members.iter().skip(watched.connections.len());
        watched.connections.extend(new.map(|member| (member.group.name.clone(), member.connection)));
    }

    #[inline]
    fn member(&mut self, group: &Group) -> Option<&mut Member> {
        self.members.iter_mut().find(|member| member.group.name == group.name)
    }

    /// Starts the transaction on one more group, whose connection counts as lent.
    pub fn enlist(&mut self, group: &Arc<Group>, connection: &mut Connection) -> Result<(), Failure> {
        if self.watch.is_none() && !self.members.is_empty() {
            self.watch = Some(self.watchlist.add(Id::new().map_err(Failure::server)?));
        }
        let traits = self.open.unwrap_or_default();
        // A server cannot turn a transaction into a branch later, so any that may come to write starts as one.
        let branch = self.members.first().zip(self.watch.as_ref()).filter(|_| traits.read_only != Some(true));
        let branch = branch.map(|(first, watch)| Xid {
            id: watch.id,
            decider: first.group.name.clone(),
            deciding_connection: first.connection,
            connection: connection.id(),
        });
        self.members.push(Member::join(group, connection, branch, traits, &self.savepoints));
        self.update_watch();
        Ok(())
    }

    /// Notes a write to rows with `keys`, or to any: now, or at the commit if there is a transaction.
    pub async fn note_write(&mut self, group: &Group, shards: &[u32], keys: Option<&[i128]>) {
        self.footprint.add(shards.iter().copied(), keys);
        match self.member(group) {
            Some(member) => member.has_written = true,
            None => {
                group.marks.note(&std::mem::take(&mut self.footprint));
                group.announce_write().await;
            }
        }
    }

    pub fn has_written(&self) -> bool {
        self.members.iter().any(|member| member.has_written)
    }

    /// Whether no statement of it has reached a server yet.
    #[inline]
    pub fn is_untouched(&self) -> bool {
        self.members.is_empty()
    }

    /// Makes it untouched again, after its first statement has failed.
    pub async fn start_over(&mut self) {
        let (open, savepoints) = (self.open, self.savepoints.clone());
        self.roll_back().await;
        (self.open, self.savepoints) = (open, savepoints);
    }

    /// After a failed statement: ends the whole transaction if a server has ended its part.
    pub async fn recover(&mut self, error: &SqlError) {
        let (mut is_rolled_back, mut is_lost) = (ROLLS_BACK.contains(&error.code), false);
        for member in &mut self.members {
            let Some(lease) = member.lease.as_mut().filter(|lease| lease.is_idle()) else {
                is_lost = true;
                continue;
            };
            if error.code == LOCK_WAIT_TIMEOUT {
                let setting = lease.select("SELECT @@innodb_rollback_on_timeout + 0 LIMIT 1").await;
                is_rolled_back |= setting.is_ok_and(|setting| setting.text(0) == Some("1"));
            }
            is_lost |= lease.ping().await.is_err() || !lease.in_transaction();
        }
        if self.is_open() && (is_rolled_back || is_lost) {
            let open = self.open;
            self.roll_back().await;
            if !is_rolled_back {
                (self.open, self.is_lost) = (open, true);
            }
        }
    }

    /// Has a connection that is no member start a transaction with the same savepoints.
    pub fn start_echoing(&mut self, connection: &mut Connection) {
        connection.begin("START TRANSACTION");
        self.savepoints.iter().for_each(|name| connection.queue_prelude(&format!("SAVEPOINT {}", quote_name(name))));
        self.is_echoed = true;
    }

    fn echo_end(&mut self, commits: bool) {
        if std::mem::take(&mut self.is_echoed) {
            self.echoes.push(if commits { "COMMIT" } else { "ROLLBACK" }.to_owned());
        }
    }

    pub async fn roll_back(&mut self) {
        self.echo_end(false);
        let mut members = self.close().unwrap_or_default();
        join_all(members.iter_mut().map(Member::roll_back)).await;
    }

    pub async fn commit(&mut self) -> Result<(), Failure> {
        let (is_lost, footprint) = (self.is_lost, std::mem::take(&mut self.footprint));
        let outcome = match self.close() {
            Err(deadlock) => Err(deadlock.into()),
            _ if is_lost => Err(lost().into()),
            Ok(members) => commit::commit(members, footprint).await,
        };
        self.echo_end(outcome.is_ok());
        outcome
    }

    /// A deadlock's victim has no members left: their connections are closed, which rolls them back.
    fn close(&mut self) -> Result<Vec<Member>, SqlError> {
        (self.open, self.is_lost) = (None, false);
        self.savepoints.clear();
        self.footprint = Footprint::default();
        let members = std::mem::take(&mut self.members);
        if self.watch.take().is_some_and(Watch::end) {
            members.into_iter().filter_map(|member| member.lease).for_each(|mut lease| lease.discard());
            return Err(deadlock());
        }
        Ok(members)
    }

    pub async fn set_savepoint(&mut self, name: &str) -> Result<(), Failure> {
        if self.is_open() {
            self.everywhere(&format!("SAVEPOINT {}", quote_name(name))).await?;
            self.savepoints.retain(|other| other != name);
            self.savepoints.push(name.to_owned());
        }
        Ok(())
    }

    /// Rolls back to a savepoint, or else releases it. Both forget the later ones.
    pub async fn leave_savepoint(&mut self, name: &str, rolls_back: bool) -> Result<(), Failure> {
        let unknown = || SqlError::new(1305, b"42000", format!("SAVEPOINT {name} does not exist"));
        let position = self.savepoints.iter().position(|other| other == name).ok_or_else(unknown)?;
        self.everywhere(&format!(
            "{} SAVEPOINT {}",
            if rolls_back { "ROLLBACK TO" } else { "RELEASE" },
            quote_name(name)
        ))
        .await?;
        self.savepoints.truncate(position + usize::from(rolls_back));
        Ok(())
    }

    async fn everywhere(&mut self, sql: &str) -> Result<(), Failure> {
        self.check_alive()?;
        self.echoes.extend(self.is_echoed.then(|| sql.to_owned()));
        // One that fails has other savepoints than the rest, and so loses the transaction.
        let run = async |member: &mut Member| {
            let connection = member.idle_connection()?;
            connection.run(sql).await.map(drop).inspect_err(|_| connection.discard())
        };
        join_all(self.members.iter_mut().map(run).collect::<Vec<_>>()).await.into_iter().collect()
    }
}

fn lost() -> SqlError {
    SqlError::new(
        1614,
        b"XA102",
        "Rhumb: a server's part of the transaction was lost, so all of it was rolled back; run ROLLBACK and start again",
    )
}

fn deadlock() -> SqlError {
    SqlError::new(1213, b"40001", "Deadlock found when trying to get lock; try restarting transaction")
}
