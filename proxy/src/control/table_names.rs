//! Physical tables that do not fit the names which the rules give them.

use std::collections::{BTreeMap, BTreeSet};

use rhumb_rules::{Database, Part, TableNames};

use super::Finding;
use super::survey::Survey;

/// An edit after which Rhumb would look for a table's rows under other names.
pub fn renamed(name: &str, applied: &Database, edited: &Database, survey: &Survey) -> Vec<Finding> {
    let judge = |table: &str| {
        let (was, now) = (applied.table_names(table), edited.table_names(table));
        if let Some(owner) = edited.owner_of(table).filter(|_| applied.table(table).is_some() && now.is_none()) {
            return Some(Finding::new(
                format!("{name}.{table} would become a physical table of {}", owner.logical()),
                "Give that another `name`, or drop this table first.",
            ));
        }
        let is_alike = was.zip(now).map_or(was == now, |(was, now)| was.is_like(now));
        let words = |names: Option<&TableNames>| match names {
            Some(names) => format!("{} named {names} on each shard", names.tables()),
            None => "one with its own name".to_owned(),
        };
        let [was, now] = [was, now].map(|names| words(names.map(|names| &**names)));
        (!is_alike).then(|| {
            Finding::new(
                format!(
                    "the physical tables of {name}.{table} would change from {was} to {now}, leaving their rows behind"
                ),
                "Keep `tables` and `name`, or drop the table first. To spread rows anew, copy them to a new table.",
            )
        })
    };
    survey.tables(applied).into_keys().filter_map(judge).collect()
}

/// Tables that exist only in part, or beside one whose name shows that the rule is not the one they were filled by.
pub fn misnamed(name: &str, database: &Database, survey: &Survey, is_judged: impl Fn(&str) -> bool) -> Vec<Finding> {
    let existing: BTreeSet<_> =
        survey.physical_tables(database).map(|(shard, table)| (shard, table.to_lowercase())).collect();
    let exists = |shard, table: &str| existing.contains(&(shard, table.to_lowercase()));
    let mut causes = BTreeMap::new();
    for (shard, physical) in survey.physical_tables(database) {
        let Some(names) = database.owner_of(physical).or(database.table_names(physical).map(|names| &**names)) else {
            continue;
        };
        let first = names.of(shard.into());
        let cause = match names.number_of(shard, physical) {
            None => Some(format!("shard {shard} has a table {physical}, where the rule gives {first}")),
            Some(_) if causes.contains_key(names.logical()) => continue,
            Some(0) => {
                let absent =
                    Part::all_of(shard, names.tables()).map(|part| names.of(part)).find(|table| !exists(shard, table));
                let further =
                    names.after_last(shard).filter(|table| exists(shard, table) && database.table(table).is_none());
                let further =
                    further.map(|table| format!("shard {shard} also has {table}, beyond its {}", names.tables()));
                absent.map(|table| format!("shard {shard} has {first}, but not {table}")).or(further)
            }
            Some(_) => (!exists(shard, first)).then(|| format!("shard {shard} has {physical}, but not {first}")),
        };
        causes.extend(cause.filter(|_| is_judged(names.logical())).map(|cause| (names.logical(), cause)));
    }
    let finding = |(table, cause)| {
        Finding::new(
            format!("the physical tables of {name}.{table} do not fit its rule: {cause}"),
            "Correct `tables` and `name`; to count from 1, write {table+1}. If a CREATE or DROP was interrupted, run it again.",
        )
    };
    causes.into_iter().map(finding).collect()
}
