//! Whether a member of a group with replicas is fit for either role, as a fail-over may give it the other.

use mysql_async::Conn;

use super::connect::{is_mariadb, is_read_only, is_true, select};
use super::{ControlError, Finding, replica_status};

/// From this version on, MariaDB's SUPER no longer writes to a read-only server.
const MARIADB_WITH_TAME_SUPER: [u32; 2] = [10, 11];

pub async fn findings(conn: &mut Conn, server: &str) -> Result<Vec<Finding>, ControlError> {
    let mut findings = missing_positions(conn, server).await?;
    findings.extend(unreadable_status(conn, server).await?);
    findings.extend(writes_when_read_only(conn, server).await?);
    Ok(findings)
}

async fn missing_positions(conn: &mut Conn, server: &str) -> Result<Vec<Finding>, ControlError> {
    let is_mariadb = is_mariadb(conn).await?;
    let relogging = if is_mariadb { "log_slave_updates" } else { "log_replica_updates" };
    let untold = "so Rhumb cannot tell how far the group's replicas are, and reads from the primary";
    let mut findings = Vec::new();
    if !is_true(conn, "SELECT @@log_bin").await? {
        let cause = format!("{server} has no binary log, {untold} while that is this server");
        findings.push(Finding::new(cause, format!("Restart it with log_bin and {relogging} = ON.")));
    } else if !is_true(conn, &format!("SELECT @@{relogging}")).await? {
        let cause = format!("{server} does not log what it replicates, so after a fail-over others may miss commits");
        findings.push(Finding::new(cause, format!("Restart it with {relogging} = ON.")));
    }
    if !is_mariadb && !is_true(conn, "SELECT @@gtid_mode = 'ON'").await? {
        let cause = format!("{server} has no GTIDs, {untold}");
        findings.push(Finding::new(cause, "Set enforce_gtid_consistency = ON and gtid_mode = ON on every member."));
    }
    Ok(findings)
}

async fn unreadable_status(conn: &mut Conn, server: &str) -> Result<Option<Finding>, ControlError> {
    let untold = "so Rhumb cannot tell whether a promoted replica has applied its relay log";
    Ok(match replica_status::channels(conn).await? {
        None => Some(Finding::new(
            format!("the account on {server} cannot read the replica status, {untold}"),
            format!("Grant it {}.", replica_status::privilege(is_mariadb(conn).await?)),
        )),
        Some(channels) => channels.iter().any(|channel| channel.ignores_gtids).then(|| {
            let mend = "Run CHANGE MASTER TO MASTER_USE_GTID = slave_pos there.";
            Finding::new(format!("{server} replicates without GTIDs, {untold}"), mend)
        }),
    })
}

async fn writes_when_read_only(conn: &mut Conn, server: &str) -> Result<Option<Finding>, ControlError> {
    let (overriding, other_mend): (&[&str], _) = if is_mariadb(conn).await? {
        let version = select::<String>(conn, "SELECT VERSION()").await?.concat();
        let is_tame = version.split('.').map_while(|part| part.parse::<u32>().ok()).ge(MARIADB_WITH_TAME_SUPER);
        (if is_tame { &["READ_ONLY ADMIN"] } else { &["SUPER", "READ_ONLY ADMIN"] }, "")
    } else if is_read_only(conn).await? && !is_true(conn, "SELECT @@super_read_only").await? {
        (&["SUPER", "CONNECTION_ADMIN"], ", or set super_read_only = ON there")
    } else {
        // Only the replicas show whether the fail-over tool uses super_read_only.
        return Ok(None);
    };
    let grants = select::<String>(conn, "SHOW GRANTS").await?;
    let held: Vec<_> = overriding.iter().copied().filter(|name| grants.iter().any(|line| gives(line, name))).collect();
    Ok((!held.is_empty()).then(|| {
        Finding::new(
            format!("the account on {server} can write despite read_only, so a switch-over can lose writes"),
            format!("Revoke {} ON *.* from it{other_mend}.", held.join(", ")),
        )
    }))
}

/// Whether a line of SHOW GRANTS gives this global privilege.
fn gives(line: &str, privilege: &str) -> bool {
    let list = line.strip_prefix("GRANT ").and_then(|rest| rest.split_once(" ON *.* TO ")).unwrap_or_default().0;
    list.split(',').any(|given| [privilege, "ALL PRIVILEGES"].contains(&given.trim()))
}
