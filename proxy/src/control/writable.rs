//! Which member of a group is its primary now. After a fail-over, that is not the one that the rules list as such.

use futures_util::future::join_all;
use mysql_async::Conn;
use rhumb_rules::{Group, ServerUrl};

use super::connect::is_read_only;
use super::{ControlError, Finding, connect, replica_status};

pub fn members(group: &Group) -> impl Iterator<Item = &ServerUrl> {
    [&group.primary].into_iter().chain(&group.replicas)
}

/// The one writable member of those that answer. If there is none, it is the listed primary, for the guard to judge.
pub async fn find<'g>(name: &str, group: &'g Group) -> Result<(&'g ServerUrl, Conn), Finding> {
    let failure = |error| Finding::failure(&format!("group {name}"), &error);
    let (mut writable, mut read_only, mut listed_error) = (Vec::new(), Vec::new(), None);
    for (url, answer) in members(group).zip(join_all(members(group).map(ask)).await) {
        match answer {
            Ok((conn, false)) => writable.push((url, conn)),
            Ok((conn, true)) => read_only.push((url, conn)),
            Err(error) if *url == group.primary => listed_error = Some(error),
            Err(_) => {}
        }
    }
    let outcome = match (&mut writable[..], listed_error) {
        ([], Some(error)) => Err(failure(error)),
        ([], None) => Ok(read_only.remove(0)),
        ([_], _) if group.replicas.is_empty() => Ok(writable.remove(0)),
        ([(url, conn)], _) => match replica_status::has_backlog(conn).await {
            Ok(false) => Ok(writable.remove(0)),
            Ok(true) => Err(Finding::new(
                format!("{url} is writable in group {name}, but has not applied its relay log"),
                "Let it apply the log, or reset its replication.",
            )),
            Err(error) => Err(failure(error)),
        },
        ([(first, _), (second, _), ..], _) => Err(Finding::new(
            format!("both {first} and {second} are writable in group {name}"),
            "Set read_only = ON on every member but the primary.",
        )),
    };
    join_all(writable.into_iter().chain(read_only).map(|(_, conn)| conn.disconnect())).await;
    outcome
}

/// A connection, and whether the server is read-only.
async fn ask(url: &ServerUrl) -> Result<(Conn, bool), ControlError> {
    let mut conn = connect(url).await?;
    is_read_only(&mut conn).await.map(|is_read_only| (conn, is_read_only))
}
