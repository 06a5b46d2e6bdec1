//! Whether a cluster is fit to be served by the rules. Changes nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use mysql_async::Conn;
use rhumb_rules::{Database, Layout, Rules, ServerUrl, ShardList};
use tokio::time::{Instant, sleep};

use super::primaries::{Primaries, Primary};
use super::survey::Survey;
use super::{
    ControlError, Finding, SCRATCH_SCHEMA, access, connect, contents, fitness, guard, membership, record, writable,
};

/// How long a replica may take to receive its primary's record, so that a check can follow an apply at once.
const REPLICA_GRACE: Duration = Duration::from_secs(5);
const REPLICA_POLL: Duration = Duration::from_millis(50);
const RUN_APPLY: &str = "Run `rhumb apply`.";

#[derive(Debug, Default)]
pub struct Audit {
    /// Everything that is wrong.
    pub findings: Vec<Finding>,
    /// What is worth knowing, and does not fail the check.
    pub notes: Vec<String>,
}

/// A server that is down is one finding, and the others are still examined. `row_time` bounds the search for
/// misplaced rows.
pub async fn audit(rules: &Rules, row_time: Duration) -> Audit {
    let mut findings = Vec::new();
    let mut primaries = Primaries::open(rules, &mut findings).await;
    let survey = primaries.survey(&mut findings).await;
    let mut surveyed: Vec<_> =
        primaries.0.iter_mut().filter(|primary| survey.groups.contains_key(&primary.group)).collect();
    findings.extend(
        join_all(surveyed.iter_mut().map(|primary| unfitness(rules, primary, &survey))).await.into_iter().flatten(),
    );
    let (wrong_primaries, mut inside) = (guard::wrong_primaries(&survey), Audit::default());
    if wrong_primaries.is_empty() {
        contents::examine(rules, &mut surveyed, row_time, &mut inside).await;
    }
    let urls: BTreeMap<_, _> = primaries.0.iter().map(|primary| (primary.group.clone(), primary.url.clone())).collect();
    primaries.close().await;

    if wrong_primaries.is_empty() {
        findings.extend(unapplied(&rules.layout, &survey));
        for (name, database) in &rules.layout.databases {
            findings.extend(guard::misplaced_schemas(name, database, &rules.layout, &survey));
            findings.extend(uneven_tables(name, database, &survey));
        }
    }
    findings.extend(wrong_primaries.into_iter().chain(inside.findings));

    let (mut replicas, mut notes) = (Vec::new(), inside.notes);
    for (name, group) in &rules.groups {
        let version = survey.groups.get(name).and_then(|state| Some(state.record.as_ref()?.version));
        let (listed, primary) = (&group.primary, urls.get(name).unwrap_or(&group.primary));
        if primary != listed {
            notes.push(format!("Group {name} has failed over: its primary is {primary}, and the rules list {listed}."));
        }
        let others = writable::members(group).filter(|&url| url != primary);
        replicas.extend(others.map(|url| audit_replica(name, url, version)));
    }
    findings.extend(join_all(replicas).await.into_iter().flatten());
    Audit { findings, notes }
}

async fn unfitness(rules: &Rules, primary: &mut Primary, survey: &Survey) -> Vec<Finding> {
    let mut outcomes = Vec::new();
    if let Some(state) = survey.groups.get(&primary.group) {
        outcomes.push(access::missing(primary, &rules.layout, state).await);
    }
    if rules.groups.get(&primary.group).is_some_and(|group| !group.replicas.is_empty()) {
        outcomes.push(fitness::lossy_replication(&mut primary.conn, &primary.label).await);
        outcomes.push(membership::findings(&mut primary.conn, &primary.label).await);
    }
    if rules.groups.len() > 1 {
        outcomes.push(fitness::missing_privileges(&mut primary.conn, &primary.label).await);
    }
    outcomes.into_iter().flat_map(|outcome| outcome.unwrap_or_else(|error| vec![primary.failure(error)])).collect()
}

/// Records and schemas that an apply would write.
fn unapplied(layout: &Layout, survey: &Survey) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (group, state) in &survey.groups {
        let server = &state.label;
        match &state.record {
            None => findings.push(Finding::new(format!("{server} has no layout applied"), RUN_APPLY)),
            Some(record) if record.layout != *layout => findings.push(Finding::new(
                format!("{server} holds layout version {}, which differs from the rules", record.version),
                "`rhumb plan` shows the difference, and `rhumb apply` applies it.",
            )),
            Some(_) => {
                if !state.has_schema(SCRATCH_SCHEMA) {
                    findings.push(Finding::new(format!("{server} lacks the schema {SCRATCH_SCHEMA}"), RUN_APPLY));
                }
                if !state.missing_own_tables.is_empty() {
                    findings.push(Finding::new(
                        format!("{server} lacks tables in {}: {}", record::SCHEMA, state.missing_own_tables.join(", ")),
                        "Run `rhumb apply`, or start `rhumb serve`, which also creates them.",
                    ));
                }
                for (name, database) in &layout.databases {
                    let placed = database.placement().remove(group.as_str()).unwrap_or_default();
                    let missing = state.missing_shards(database, &placed);
                    if !missing.is_empty() {
                        findings.push(Finding::new(
                            format!("{server} has no schema for {name} {}", missing.in_words()),
                            "Restore it from a backup, or run `rhumb apply` to create it empty.",
                        ));
                    }
                }
            }
        }
    }
    findings
}

/// Tables that are not on exactly the shards that their rule, or their lack of one, asks for.
fn uneven_tables(name: &str, database: &Database, survey: &Survey) -> Vec<Finding> {
    let is_seen = |&shard: &u32| {
        survey.groups.get(database.group(shard)).is_some_and(|state| state.has_schema(database.schema(shard)))
    };
    let seen: ShardList = (0..database.shards()).filter(is_seen).collect();
    let judge = |(table, shards): (&str, ShardList)| {
        if database.table(table).is_none() {
            return shards.iter().any(|shard| shard > 0).then(|| {
                Finding::new(
                    format!("{name}.{table} has no rule, but exists on {}", shards.in_words()),
                    format!("Add its rule to [databases.{name}.tables], or drop its copies beyond shard 0."),
                )
            });
        }
        let missing: ShardList = seen.iter().filter(|&shard| !shards.contains(shard)).collect();
        (!missing.is_empty()).then(|| {
            let cause = format!("{name}.{table} is missing from {}", missing.in_words());
            Finding::new(cause, "Restore or create it there, or drop it everywhere.")
        })
    };
    let misnamed = super::table_names::misnamed(name, database, survey, |_| true);
    survey.tables(database).into_iter().filter_map(judge).chain(misnamed).collect()
}

/// `version` is what the group's primary records, if that is known.
async fn audit_replica(group: &str, url: &ServerUrl, version: Option<u64>) -> Vec<Finding> {
    let server = format!("replica {url} of group {group}");
    match connect(url).await {
        Err(error) => vec![Finding::failure(&format!("a replica of group {group}"), &error)],
        Ok(mut conn) => {
            let findings = replica_findings(&mut conn, &server, group, version).await;
            let _ = conn.disconnect().await;
            findings.unwrap_or_else(|error| vec![Finding::failure(&server, &error)])
        }
    }
}

async fn replica_findings(
    conn: &mut Conn,
    server: &str,
    group: &str,
    version: Option<u64>,
) -> Result<Vec<Finding>, ControlError> {
    let mut findings = membership::findings(conn, server).await?;
    let deadline = Instant::now() + REPLICA_GRACE;
    loop {
        let record = record::read(conn).await?;
        let stranger = record.as_ref().and_then(|record| guard::wrong_group(server, group, record));
        if stranger.is_some() || record.map(|record| record.version) >= version {
            findings.extend(stranger);
            return Ok(findings);
        }
        if Instant::now() >= deadline {
            let cause = format!("{server} has not received its primary's layout");
            findings.push(Finding::new(cause, "Check that it replicates from that primary, `_rhumb` included."));
            return Ok(findings);
        }
        sleep(REPLICA_POLL).await;
    }
}
