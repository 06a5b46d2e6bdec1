//! The part of an audit that looks inside the tables.

pub(super) mod broadcast;
mod copies;
mod drift;
mod growth;
mod misplaced;

use std::time::Duration;

use futures_util::future::join_all;
use rhumb_planner::{Breach, Constraints, Filled};
use rhumb_rules::{Database, DatabaseOptions, Layout, Rules, TableRule};

use self::copies::{Copies, Tables};
use super::primaries::Primary;
use super::{Audit, Finding};

/// `row_time` bounds the search for misplaced rows.
pub async fn examine(rules: &Rules, primaries: &mut [&mut Primary], row_time: Duration, audit: &mut Audit) {
    for (name, database) in &rules.layout.databases {
        let mut tables = Tables::new();
        let readings =
            join_all(primaries.iter_mut().map(|primary| copies::read(primary, database, database.shards()))).await;
        for (primary, reading) in primaries.iter().zip(readings) {
            match reading {
                Ok(read) => {
                    read.into_iter().for_each(|(table, copies)| tables.entry(table).or_default().extend(copies))
                }
                Err(error) => audit.findings.push(primary.failure(error)),
            }
        }
        let time = row_time / rules.layout.databases.len() as u32;
        misplaced::search(name, database, primaries, time, &mut tables, audit).await;
        let options = rules.options.get(name).cloned().unwrap_or_default();
        for (table, copies) in &tables {
            let label = format!("{name}.{table}");
            audit.findings.extend(drift::between(&label, copies));
            judge_definition(Constraints { database: name, rules: database, options: &options }, table, copies, audit);
            growth::judge(&label, database.table(table), copies, audit);
        }
        compare_broadcast_rows(name, database, primaries, time, audit).await;
    }
}

async fn compare_broadcast_rows(
    name: &str,
    database: &Database,
    primaries: &[&mut Primary],
    time: Duration,
    audit: &mut Audit,
) {
    let urls: Vec<_> = primaries.iter().map(|primary| (primary.group.as_str(), &primary.url)).collect();
    let deadline = tokio::time::Instant::now() + time;
    for (table, _) in database.tables().filter(|(_, rule)| **rule == TableRule::Broadcast) {
        let label = format!("{name}.{table}");
        match tokio::time::timeout_at(deadline, broadcast::differing(&label, database, table, &urls)).await {
            Ok(finding) => audit.findings.extend(finding),
            Err(_) => audit.notes.push(format!("The copies of {label} were not compared; --row-seconds allows more.")),
        }
    }
}

/// The foreign keys that hold under the `applied` layout, and would not under `rules`.
pub async fn broken_keys(applied: &Layout, rules: &Rules, primaries: &mut [Primary]) -> Vec<Finding> {
    let (mut findings, options) = (Vec::new(), &DatabaseOptions::default());
    for (database, edited) in &rules.layout.databases {
        let is_respread = |was: &&Database| was.tables().any(|(table, rule)| edited.table(table) != Some(rule));
        let was = applied.databases.get(database).filter(is_respread);
        let home = primaries.iter_mut().find(|primary| primary.group == edited.group(0));
        let Some((was, primary)) = was.zip(home) else { continue };
        let tables = copies::read(primary, edited, 1).await;
        findings.extend(tables.as_ref().err().map(|error| Finding::failure(&primary.label, error)));
        for (table, copies) in tables.unwrap_or_default() {
            for (copy, key) in
                copies.values().take(1).flat_map(|copy| copy.foreign_keys.values().map(move |key| (copy, key)))
            {
                let under = |rules| Constraints { database, rules, options }.foreign_breach(&table, &copy.table, key);
                if let (None, Some(Breach { cause, mend })) = (under(was), under(edited)) {
                    findings.push(Finding::new(format!("in {database}, {cause}"), format!("To mend it, {mend}.")));
                }
            }
        }
    }
    findings
}

/// What Rhumb would have refused to create.
fn judge_definition(constraints: Constraints, table: &str, copies: &Copies, audit: &mut Audit) {
    let (Some(first), database) = (copies.values().next(), constraints.database) else { return };
    if let Some(TableRule::Sharded { key, sharding }) = constraints.rules.table(table)
        && !first.table.position(key).is_some_and(|at| first.table.columns[at].kind.can_be_key(sharding.reads()))
    {
        let cause =
            format!("{database}.{table} has no column {key} that its rule can read as {}", sharding.reads().noun());
        audit.findings.push(Finding::new(cause, "Mend the rule."));
    }
    if let Some(sequence) = constraints.rules.sequences().of_table(table)
        && first.table.columns.iter().all(|column| column.filled != Filled::AutoIncrement)
    {
        audit.findings.push(Finding::new(
            format!("{database}.{table} has no AUTO_INCREMENT column for the sequence {sequence} to fill"),
            "Make its id AUTO_INCREMENT through Rhumb.",
        ));
    }
    if let Some(engine) = copies.values().map(|copy| &copy.engine).find(|engine| !engine.eq_ignore_ascii_case("InnoDB"))
    {
        audit.findings.push(Finding::new(
            format!("{database}.{table} uses {engine}, which cannot undo a failed statement"),
            format!("Run ALTER TABLE {table} ENGINE = InnoDB through Rhumb."),
        ));
    }
    for foreign in first.foreign_keys.values() {
        if let Some(Breach { cause, mend }) = constraints.foreign_breach(table, &first.table, foreign) {
            audit.findings.push(Finding::new(format!("in {database}, {cause}"), format!("To mend it, {mend}.")));
        }
    }
    if let Some(Breach { cause, mend }) = constraints.unique_breach(table, &first.table) {
        audit.notes.push(format!("In {database}, {cause}; {mend}."));
    }
}
