//! The rows of `_rhumb`.`decisions`, which say whether a transaction that spans groups has committed.

use std::time::Duration;

use rhumb_planner::quote_string;

use super::xid::{Id, Xid};
use crate::backend::Connection;
use crate::failure::Failure;

/// MariaDB's and MySQL's errors for NOWAIT.
const LOCKED: [u16; 2] = [1205, 3572];
const DUPLICATE: u16 = 1062;
const IDS_A_DELETE: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Committed,
    Aborted,
}

pub fn insert(id: Id, outcome: Outcome, branches: &[&str]) -> String {
    let outcome = if outcome == Outcome::Committed { "committed" } else { "aborted" };
    let branches = quote_string(branches.join(",").as_bytes());
    format!("INSERT INTO `_rhumb`.`decisions` (id, outcome, branches) VALUES ({id}, '{outcome}', {branches})")
}

/// The outcome of a prepared branch, from the deciding group. `None` while its owner may still commit; one that has
/// been silent for `patience` is cut off, so that the next inquiry has an answer.
pub async fn inquire(decider: &mut Connection, xid: &Xid, patience: Duration) -> Result<Option<Outcome>, Failure> {
    let sql = format!(
        "SELECT outcome FROM `_rhumb`.`decisions` WHERE id = {} /*M! LOCK IN SHARE MODE */ /*!80000 FOR SHARE */ NOWAIT",
        xid.id
    );
    let outcome = match decider.select(sql).await {
        Ok(row) if row.text(0) == Some("committed") => Ok(Outcome::Committed),
        Ok(row) if row.text(0).is_some() => Ok(Outcome::Aborted),
        // Only a server that can commit may say no: a replica, or a primary that has lost its replicas, fails here.
        Ok(_) => decider.run(insert(xid.id, Outcome::Aborted, &[])).await.map(|_| Outcome::Aborted),
        Err(failure) => Err(failure),
    };
    match outcome {
        Err(Failure::Sql(error)) if error.code == DUPLICATE => Ok(None),
        Err(Failure::Sql(error)) if LOCKED.contains(&error.code) => {
            decider.kill_if_silent(xid.deciding_connection, patience).await.map(|()| None)
        }
        outcome => outcome.map(Some),
    }
}

/// The decisions after `after`, in order, each with the groups that had a branch.
pub async fn page(connection: &mut Connection, after: Id, most: usize) -> Result<Vec<(Id, String)>, Failure> {
    let sql = format!("SELECT id, branches FROM `_rhumb`.`decisions` WHERE id > {after} ORDER BY id LIMIT {most}");
    let read = |row: Vec<Option<Vec<u8>>>| {
        let [id, branches] = row.try_into().ok()?;
        Some((Id::from_column(&id?)?, String::from_utf8(branches?).ok()?))
    };
    Ok(connection.select(sql).await?.rows.into_iter().filter_map(read).collect())
}

pub async fn delete(connection: &mut Connection, ids: &[Id]) -> Result<(), Failure> {
    for ids in ids.chunks(IDS_A_DELETE) {
        let ids = ids.iter().map(Id::to_string).collect::<Vec<_>>().join(",");
        // A scan would wait for the rows of commits in flight.
        let table = "`_rhumb`.`decisions`";
        connection.run(format!("DELETE {table} FROM {table} FORCE INDEX (PRIMARY) WHERE id IN ({ids})")).await?;
    }
    Ok(())
}
