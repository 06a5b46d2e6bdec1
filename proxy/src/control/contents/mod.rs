//! The part of an audit that looks inside the tables.

mod copies;
mod drift;
mod growth;
mod misplaced;

use std::time::Duration;

use futures_util::future::join_all;
use rhumb_planner::{Breach, Constraints};
use rhumb_rules::{Rules, TableRule};

use self::copies::{Copies, Tables};
use super::primaries::Primary;
use super::{Audit, Finding};

/// `row_time` bounds the search for misplaced rows.
pub async fn examine(rules: &Rules, primaries: &mut [&mut Primary], row_time: Duration, audit: &mut Audit) {
    for (name, database) in &rules.layout.databases {
        let mut tables = Tables::new();
        let readings = join_all(primaries.iter_mut().map(|primary| copies::read(primary, database))).await;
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
    }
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
