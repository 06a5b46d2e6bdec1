//! One group's part of a transaction, and the SQL of its steps.

use std::sync::Arc;

use rhumb_planner::quote_name;

use super::Characteristics;
use super::xid::Xid;
use crate::backend::{Connection, Lease};
use crate::cluster::Group;
use crate::failure::Failure;

/// XA START cannot take a snapshot; the first read of any InnoDB table does.
const TAKE_SNAPSHOT: &str = "SELECT id FROM `_rhumb`.`layout` LIMIT 1";

pub struct Member {
    pub group: Arc<Group>,
    /// `None` while a statement has it.
    pub lease: Option<Lease>,
    pub connection: u32,
    /// `None` for a local transaction.
    pub branch: Option<Xid>,
    pub has_written: bool,
    has_ended: bool,
    has_idle_limit: bool,
}

impl Member {
    /// Nothing is sent until the first statement is, so that joining costs no round trip.
    pub fn join(
        group: &Arc<Group>,
        connection: &mut Connection,
        branch: Option<Xid>,
        traits: Characteristics,
        savepoints: &[String],
    ) -> Self {
        let mode = traits.read_only.map(|read_only| if read_only { "READ ONLY" } else { "READ WRITE" });
        let isolation = traits.isolation.map(|level| format!("ISOLATION LEVEL {level}"));
        let traits_to_set: Vec<&str> = isolation.as_deref().into_iter().chain(mode).collect();
        if !traits_to_set.is_empty() {
            connection.queue_prelude(&format!("SET TRANSACTION {}", traits_to_set.join(", ")));
        }
        if let Some(seconds) = traits.idle_limit {
            connection.queue_prelude(&set_patience(seconds));
        }
        match &branch {
            None if traits.with_snapshot => connection.begin("START TRANSACTION WITH CONSISTENT SNAPSHOT"),
            None => connection.begin("START TRANSACTION"),
            Some(xid) => connection.begin(&format!("XA START {xid}")),
        }
        if traits.with_snapshot && branch.is_some() {
            connection.queue_prelude(TAKE_SNAPSHOT);
        }
        // Rolling back to a savepoint from before the group joined must undo all of its work.
        savepoints.iter().for_each(|name| connection.queue_prelude(&format!("SAVEPOINT {}", quote_name(name))));
        let (group, connection) = (group.clone(), connection.id());
        let has_idle_limit = traits.idle_limit.is_some();
        Self { group, lease: None, connection, branch, has_written: false, has_ended: false, has_idle_limit }
    }

    pub fn idle_connection(&mut self) -> Result<&mut Lease, Failure> {
        let lost = || Failure::server(format_args!("lost the connection to group {}", self.group.name));
        self.lease.as_mut().filter(|lease| lease.is_idle()).ok_or_else(lost)
    }

    pub async fn prepare(&mut self) -> Result<(), Failure> {
        self.conclude("PREPARE", "").await
    }

    pub async fn commit(&mut self) -> Result<(), Failure> {
        self.conclude("COMMIT", if self.has_ended { "" } else { " ONE PHASE" }).await
    }

    pub async fn roll_back(&mut self) -> Result<(), Failure> {
        self.conclude("ROLLBACK", "").await
    }

    async fn conclude(&mut self, verb: &str, option: &str) -> Result<(), Failure> {
        let has_ended = std::mem::replace(&mut self.has_ended, true);
        let end = self.branch.as_ref().filter(|_| !has_ended).map(|xid| format!("XA END {xid}"));
        let sql = self.branch.as_ref().map_or_else(|| verb.to_owned(), |xid| format!("XA {verb} {xid}{option}"));
        let has_idle_limit = std::mem::take(&mut self.has_idle_limit);
        let connection = self.idle_connection()?;
        if has_idle_limit {
            connection.queue_prelude(&set_patience("DEFAULT"));
        }
        end.iter().chain([&sql]).for_each(|sql| connection.queue(sql.as_bytes()));
        if end.is_some() {
            // It fails on a branch that the server has rolled back, and then so does all but a rollback.
            let _ = connection.outcome().await;
        }
        let outcome = match connection.outcome().await {
            // A server that hangs up may have done it all the same.
            Err(Failure::Sql(error)) if !connection.is_idle() => Err(Failure::Server(error)),
            outcome => outcome.map(drop),
        };
        if outcome.is_err() {
            // Closing rolls back what is not prepared, and hands what is to recovery.
            self.lease.take().into_iter().for_each(|mut lease| lease.discard());
        }
        outcome
    }
}

/// The server enforces it, so that it also frees the locks of a client whose proxy has frozen.
fn set_patience(seconds: impl std::fmt::Display) -> String {
    format!("SET wait_timeout = {seconds}, net_read_timeout = {seconds}, net_write_timeout = {seconds}")
}
