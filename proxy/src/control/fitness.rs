//! Whether a primary can keep a commit whole: through a fail-over, and through the crash of a proxy.

use std::collections::BTreeMap;

use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use super::connect::{is_mariadb, is_true, select};
use super::error::ACCESS_DENIED;
use super::{ControlError, Finding};

/// After this long without a replica's answer, a primary commits alone, and tells only its log.
const LEAST_TIMEOUT_MS: u64 = 3_600_000;
/// What MySQL's XA RECOVER says to an account that may not run it.
const ER_XAER_RMERR: u16 = 1401;

/// For a primary that has replicas.
pub async fn lossy_replication(conn: &mut Conn, server: &str) -> Result<Vec<Finding>, ControlError> {
    let mut values = BTreeMap::new();
    for source in ["VARIABLES LIKE 'rpl_semi_sync%'", "STATUS LIKE 'rpl_semi_sync%'", "VARIABLES LIKE '%_group_name'"] {
        let rows: Vec<(String, Option<String>)> = select(conn, &format!("SHOW GLOBAL {source}")).await?;
        values.extend(rows.into_iter().map(|(name, value)| (name.to_lowercase(), value.unwrap_or_default())));
    }
    let has_peers = "SELECT COUNT(*) > 1 AND SUM(member_id = @@server_uuid)
        FROM performance_schema.replication_group_members WHERE member_state = 'ONLINE'";
    if values.get("group_replication_group_name").is_some_and(|name| !name.is_empty())
        && is_true(conn, has_peers).await?
    {
        return Ok(Vec::new());
    }
    let finding = |(cause, mend)| Finding::new(format!("{server} can lose commits in a fail-over: {cause}"), mend);
    Ok(semi_sync_faults(&values).into_iter().map(finding).collect())
}

/// Each cause with its mend, in the names that this server uses.
fn semi_sync_faults(values: &BTreeMap<String, String>) -> Vec<(String, String)> {
    let namings = [("rpl_semi_sync_source", "replica"), ("rpl_semi_sync_master", "slave")];
    let Some((prefix, replica)) =
        namings.into_iter().find(|(prefix, _)| values.contains_key(&format!("{prefix}_enabled")))
    else {
        let mend =
            "Install the plugin rpl_semi_sync_source there and rpl_semi_sync_replica on its replicas, and enable both.";
        return vec![("it has neither semi-sync nor group replication".to_owned(), mend.to_owned())];
    };
    let value = |name: &str| values.get(&format!("{prefix}_{name}")).map_or("unknown", String::as_str);
    let mut faults = Vec::new();
    if value("enabled") != "ON" {
        let mend =
            format!("Set {prefix}_enabled = ON there, and rpl_semi_sync_{replica}_enabled = ON on its replicas.");
        faults.push(("semi-sync is off".to_owned(), mend));
    } else if value("status") != "ON" {
        let mend = format!("Check that a replica is connected, with rpl_semi_sync_{replica}_enabled = ON.");
        faults.push(("semi-sync has fallen back to asynchronous replication".to_owned(), mend));
    }
    if value("wait_point") != "AFTER_SYNC" {
        let cause = "clients see a commit before a replica has it".to_owned();
        faults.push((cause, format!("Set {prefix}_wait_point = AFTER_SYNC there.")));
    }
    if !value("timeout").parse().is_ok_and(|timeout: u64| timeout >= LEAST_TIMEOUT_MS) {
        let cause = format!("it stops waiting for a replica after {} ms", value("timeout"));
        faults.push((cause, format!("Set {prefix}_timeout = {} there, or at least {LEAST_TIMEOUT_MS}.", u32::MAX)));
    }
    if value(&format!("wait_no_{replica}")) == "OFF" {
        let cause = "it does not wait while no replica is connected".to_owned();
        faults.push((cause, format!("Set {prefix}_wait_no_{replica} = ON there.")));
    }
    faults
}

/// For a primary in a cluster of several groups.
pub async fn missing_privileges(conn: &mut Conn, server: &str) -> Result<Vec<Finding>, ControlError> {
    let is_mariadb = is_mariadb(conn).await?;
    let (waits, to_read_waits) = match is_mariadb {
        true => ("information_schema.innodb_lock_waits", "PROCESS ON *.*"),
        false => ("performance_schema.data_lock_waits", "SELECT ON performance_schema.data_lock_waits"),
    };
    let (recover, detect) = ("finish the commits of a crashed proxy", "find deadlocks across groups");
    let read = |table| (format!("SELECT COUNT(*) FROM {table}"), format!("read {table}"));
    let needs = [
        (("XA RECOVER".to_owned(), "run XA RECOVER".to_owned()), recover, "XA_RECOVER_ADMIN ON *.*"),
        (read("information_schema.innodb_trx"), detect, "PROCESS ON *.*"),
        (read(waits), detect, to_read_waits),
    ];
    let mut findings = Vec::new();
    for ((sql, action), purpose, privilege) in needs {
        match conn.query_drop(sql).await {
            Err(mysql_async::Error::Server(error))
                if ACCESS_DENIED.contains(&error.code) || error.code == ER_XAER_RMERR =>
            {
                let cause = format!("the account on {server} cannot {action}, so Rhumb cannot {purpose}");
                findings.push(Finding::new(cause, format!("Grant it {privilege}.")));
            }
            outcome => outcome?,
        }
    }
    if !is_mariadb && !is_true(conn, "SELECT @@performance_schema").await? {
        let cause = format!("{server} has its performance schema off, so Rhumb cannot {detect}");
        findings.push(Finding::new(cause, "Restart it with performance_schema = ON."));
    }
    Ok(findings)
}
