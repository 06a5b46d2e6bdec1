//! A client's transaction: one connection to the primary of each group that it has touched.

use std::sync::Arc;

use rhumb_planner::quote_name;
use rhumb_wire::SqlError;

use crate::backend::{Connection, Lease};
use crate::cluster::Group;
use crate::failure::Failure;

const LOCK_WAIT_TIMEOUT: u16 = 1205;
/// A deadlock, a full lock table, and MariaDB's conflict under snapshot isolation.
const ROLLS_BACK: [u16; 3] = [1213, 1206, 1020];

#[derive(Debug, Clone, Copy, Default)]
pub struct Characteristics {
    pub isolation: Option<&'static str>,
    pub read_only: Option<bool>,
    pub with_snapshot: bool,
}

struct Member {
    group: Arc<Group>,
    /// `None` while a statement has it.
    lease: Option<Lease>,
    written: Vec<u32>,
}

#[derive(Default)]
pub struct Transaction {
    /// `Some` while one is open. Nothing is sent until a statement needs a group.
    open: Option<Characteristics>,
    /// Those of `SET TRANSACTION`.
    pub next: Characteristics,
    members: Vec<Member>,
    savepoints: Vec<String>,
    /// A server's part is gone. Going on without it would commit half of what the client meant.
    is_lost: bool,
}

impl Transaction {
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

    #[inline]
    pub fn check_alive(&self) -> Result<(), SqlError> {
        if self.is_lost { Err(lost()) } else { Ok(()) }
    }

    pub fn holds(&self, group: &Group) -> bool {
        self.members.iter().any(|member| member.group.name == group.name)
    }

    /// Lends the connection to `group`, if the transaction has one.
    pub fn lend(&mut self, group: &Group) -> Option<Lease> {
        self.member(group)?.lease.take()
    }

    /// Takes back what [`Transaction::lend`] lent, or what was enlisted. Any other lease goes back to its pool.
    #[inline]
    pub fn take_back(&mut self, group: &Group, lease: Lease) {
        if let Some(member) = self.member(group) {
            member.lease = Some(lease);
        }
    }

    #[inline]
    fn member(&mut self, group: &Group) -> Option<&mut Member> {
        self.members.iter_mut().find(|member| member.group.name == group.name)
    }

    /// Starts the transaction on one more group, whose connection counts as lent.
    pub async fn enlist(&mut self, group: &Arc<Group>, connection: &mut Connection) -> Result<(), Failure> {
        let traits = self.open.unwrap_or_default();
        let mode = traits.read_only.map(|read_only| if read_only { "READ ONLY" } else { "READ WRITE" });
        let options: Vec<_> =
            traits.with_snapshot.then_some("WITH CONSISTENT SNAPSHOT").into_iter().chain(mode).collect();
        let isolation = traits.isolation.map(|level| format!("SET TRANSACTION ISOLATION LEVEL {level}"));
        // Rolling back to a savepoint from before the group joined must undo all of its work.
        let savepoints = self.savepoints.iter().map(|name| format!("SAVEPOINT {}", quote_name(name)));
        let statements: Vec<_> = isolation
            .into_iter()
            .chain([format!("START TRANSACTION {}", options.join(", "))])
            .chain(savepoints)
            .collect();
        statements.iter().for_each(|sql| connection.queue(sql.as_bytes()));
        for _ in &statements {
            connection.outcome().await.inspect_err(|_| connection.discard())?;
        }
        self.members.push(Member { group: group.clone(), lease: None, written: Vec::new() });
        Ok(())
    }

    /// Notes a write now, or at the commit if there is a transaction.
    #[inline]
    pub fn note_write(&mut self, group: &Group, shard: u32) {
        match self.member(group) {
            Some(member) if member.written.contains(&shard) => {}
            Some(member) => member.written.push(shard),
            None => group.note_write(shard),
        }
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

    pub async fn roll_back(&mut self) {
        let mut leases: Vec<Lease> =
            self.close().into_iter().filter_map(|member| member.lease).filter(|lease| lease.is_idle()).collect();
        for lease in &mut leases {
            lease.queue(b"ROLLBACK");
            lease.start();
        }
        for lease in &mut leases {
            // A connection that is still in its transaction is closed, which rolls it back too.
            lease.drain().await;
        }
    }

    fn close(&mut self) -> Vec<Member> {
        (self.open, self.is_lost) = (None, false);
        self.savepoints.clear();
        std::mem::take(&mut self.members)
    }

    pub async fn commit(&mut self) -> Result<(), Failure> {
        if let Err(failure) = self.check_writers().await {
            self.roll_back().await;
            return Err(failure);
        }
        let mut members = self.close();
        members.sort_by_key(|member| member.written.is_empty());
        let (mut committed, mut failure) = (Vec::new(), None);
        for Member { group, lease, written } in members {
            // Once one group has committed, the others are better off doing so too.
            let Some(mut lease) = lease.filter(|_| failure.is_none() || !committed.is_empty()) else { continue };
            let outcome = lease.run("COMMIT").await;
            written.iter().for_each(|&shard| group.note_write(shard));
            match outcome {
                _ if written.is_empty() => {}
                Ok(_) => committed.push(group.name.clone()),
                Err(lost @ Failure::Server(_)) => failure = Some(lost.noting("whether it committed is unknown")),
                Err(refused) => failure = Some(refused),
            }
        }
        match failure {
            Some(failure) if !committed.is_empty() => {
                Err(failure.noting(format_args!("the writes to group {} are committed", committed.join(" and "))))
            }
            failure => failure.map_or(Ok(()), Err),
        }
    }

    /// Makes sure, before the first of several groups commits, that the others still can.
    async fn check_writers(&mut self) -> Result<(), Failure> {
        self.check_alive()?;
        let mut writers: Vec<_> = self.members.iter_mut().filter(|member| !member.written.is_empty()).collect();
        for member in writers.iter_mut().skip(1) {
            let lease = member.lease.as_mut().ok_or_else(lost)?;
            lease.ping().await.map_err(|failure| failure.noting("the transaction was rolled back"))?;
        }
        Ok(())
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
        for lease in self.members.iter_mut().filter_map(|member| member.lease.as_mut()) {
            lease.run(sql).await?;
        }
        Ok(())
    }
}

fn lost() -> SqlError {
    SqlError::new(
        1614,
        b"XA102",
        "Rhumb: a server's part of the transaction was lost, so all of it was rolled back; run ROLLBACK and start again",
    )
}
