//! Edits that have ids come from another place. The new place goes on where the old one stopped.

use mysql_async::prelude::Queryable;
use rhumb_planner::{quote_name, quote_string};
use rhumb_rules::{Database, Layout, Sequence};

use super::primaries::{Primaries, Primary};
use super::rows::{Doubt, DoubtKind};
use super::survey::Survey;
use super::{ControlError, Finding, select};

/// The group that counts a sequence, with the schema if Mycat does.
fn home<'a>(database: &'a Database, name: &str) -> Option<(&'a str, Option<&'a str>)> {
    Some(match database.sequences().named.get(name)? {
        Sequence::Own { .. } => (database.group(0), None),
        Sequence::Mycat { group, schema } => (group, Some(schema)),
    })
}

/// The sequences that move, and the tables that exist and get another one.
pub fn doubts<'a>(name: &str, applied: &Database, edited: &'a Database, survey: &'a Survey) -> Vec<Doubt<'a>> {
    let moves = |sequence: &&String| home(applied, sequence).is_some_and(|was| Some(was) != home(edited, sequence));
    let changes = |table: &&str| applied.sequences().of_table(table) != edited.sequences().of_table(table);
    let moved = edited.sequences().named.keys().filter(moves).map(String::as_str);
    let doubt =
        |table| Doubt { label: format!("{name}.{table}"), database: edited, table, kind: DoubtKind::Renumbered };
    moved.chain(survey.tables(edited).into_keys().filter(changes)).map(doubt).collect()
}

/// Raises each named sequence above what it has given anywhere else. A second run changes nothing.
pub async fn carry(applied: &Layout, edited: &Layout, primaries: &mut Primaries) -> Result<(), Finding> {
    for (database, rules) in &edited.databases {
        for name in rules.sequences().named.keys() {
            let (Some(new), mut next) = (home(rules, name), None) else { continue };
            let old = applied.databases.get(database).and_then(|applied| home(applied, name));
            let names = [database, name].map(|name| quote_string(name.as_bytes()));
            for primary in &mut primaries.0 {
                let group = primary.group.clone();
                let homes = [Some((&*group, None)), old.filter(|(own, _)| *own == group)];
                for (_, mycat) in homes.into_iter().flatten().filter(|home| *home != new) {
                    next = next.max(read(primary, mycat, &names).await.map_err(|error| primary.failure(error))?);
                }
            }
            if let Some((next, primary)) = next.zip(primaries.0.iter_mut().find(|primary| primary.group == new.0)) {
                raise(primary, new.1, &names, next).await.map_err(|error| primary.failure(error))?;
            }
        }
    }
    Ok(())
}

/// The least value that it has not given there.
async fn read(primary: &mut Primary, mycat: Option<&str>, names: &[String; 2]) -> Result<Option<i128>, ControlError> {
    let [database, name] = names;
    let sql = match mycat.map(quote_name) {
        Some(schema) => format!("SELECT current_value + increment FROM {schema}.MYCAT_SEQUENCE WHERE name = {name}"),
        None => {
            format!("SELECT next_value FROM `_rhumb`.`sequences` WHERE database_name = {database} AND name = {name}")
        }
    };
    match select(&mut primary.conn, &sql).await {
        Err(error) if error.lacks_table() => Ok(None),
        found => Ok(found?.pop()),
    }
}

async fn raise(
    primary: &mut Primary,
    mycat: Option<&str>,
    names: &[String; 2],
    next: i128,
) -> Result<(), ControlError> {
    let [database, name] = names;
    let sql = match mycat.map(quote_name) {
        Some(schema) => format!(
            "UPDATE {schema}.MYCAT_SEQUENCE SET current_value = {next} WHERE name = {name} AND current_value < {next}"
        ),
        None => format!(
            "INSERT INTO `_rhumb`.`sequences` SET database_name = {database}, name = {name}, next_value = {next},
             has_started = FALSE, holders = '[]' ON DUPLICATE KEY UPDATE next_value = GREATEST(next_value, {next})"
        ),
    };
    Ok(primary.conn.query_drop(sql).await?)
}
