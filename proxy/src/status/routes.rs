//! Where a statement would go, and where a key lives.

use std::fmt;

use miette::{bail, miette};
use rhumb_planner::{Context, Lexed, SessionValues};
use rhumb_rules::{Database, Layout, TableRule, nearest_name};
use serde::Serialize;

use crate::cluster::Snapshot;

#[derive(Serialize)]
pub struct Step {
    pub step: &'static str,
    pub shards: String,
    pub runs_on: &'static str,
    pub sql: String,
}

#[derive(Serialize)]
pub struct Location<'a> {
    database: &'a str,
    table: &'a str,
    rule: Option<&'a TableRule>,
    /// For a broadcast table, the first of its copies.
    shard: u32,
    name: Option<&'a str>,
    is_overridden: bool,
    schema: &'a str,
    physical_table: &'a str,
    group: &'a str,
    primary: String,
}

pub fn explain(snapshot: &Snapshot, database: Option<&str>, sql: &str) -> miette::Result<Vec<Step>> {
    let databases = snapshot.catalogs();
    let current = match (database, &databases[..]) {
        (Some(name), all) => Some(
            all.iter()
                .find(|catalog| catalog.name == name)
                .ok_or_else(|| miette!("the rules have no database {name}"))?,
        ),
        (None, [only]) => Some(only),
        (None, _) => None,
    };
    let (dialect, mut lexed) = (snapshot.profile.dialect, Lexed::default());
    let refused = |error| miette!("{error}");
    if lexed.read(sql.as_bytes(), dialect, &[]).map_err(refused)?.is_some() || lexed.placeholder_count() > 0 {
        bail!("give one statement, with values in place of any ?");
    }
    let statement = lexed.statement(sql.as_bytes(), &[]);
    let context = Context { databases: &databases, current, dialect, temporary: None };
    let plan = rhumb_planner::plan(&statement, &context).map_err(refused)?;
    let pin = rhumb_planner::aimed_shard(&statement, &plan.action, &context).map_err(refused)?.or(lexed.hints().shard);
    let session = SessionValues {
        database: current.map(|catalog| catalog.name.clone()),
        autocommit: true,
        ..SessionValues::default()
    };
    let steps = rhumb_planner::explain(&plan.action, &statement, &session, pin).map_err(refused)?;
    let step = |rhumb_planner::Step { name, shards, runs_on, sql }| Step { step: name, shards, runs_on, sql };
    Ok(steps.into_iter().map(step).collect())
}

/// `primary_of` gives a group's address.
pub fn locate<'a>(
    layout: &'a Layout,
    table: &'a str,
    typed: &str,
    primary_of: impl Fn(&str) -> Option<String>,
) -> miette::Result<Location<'a>> {
    let (name, database, table) = find_table(layout, table)?;
    let rule = database.table(table);
    let (part, is_overridden) = match rule {
        Some(TableRule::Sharded { key: column, sharding }) => {
            let reads = sharding.reads();
            let key = reads.key(typed).ok_or_else(|| {
                miette!(help = format!("Give a value of {column}."), "`{typed}` is not {}", reads.noun())
            })?;
            let part = sharding.part(key).ok_or_else(|| {
                let help = "No row can be stored with it until the rule gives it one.";
                miette!(help = help, "`{typed}` has no shard in {name}.{table} ({sharding})")
            })?;
            (part, sharding.is_overridden(key))
        }
        Some(&TableRule::Whole(shard)) => (shard.into(), false),
        Some(TableRule::Broadcast) | None => (0.into(), false),
    };
    let shard = part.shard;
    let group = database.group(shard);
    let primary = primary_of(group).unwrap_or_default();
    Ok(Location {
        database: name,
        table,
        rule,
        shard,
        name: database.shard_name(shard),
        is_overridden,
        schema: database.schema(shard),
        physical_table: database.physical(table, part),
        group,
        primary,
    })
}

/// A table with no rule must be given with its database: a bare unknown name is more likely a misspelling.
fn find_table<'a>(layout: &'a Layout, typed: &'a str) -> miette::Result<(&'a str, &'a Database, &'a str)> {
    let databases = || layout.databases.iter().map(|(name, database)| (name.as_str(), database));
    for (name, database) in databases() {
        let table = typed.strip_prefix(name).and_then(|rest| rest.strip_prefix('.'));
        if let Some(table) = table.filter(|table| !table.is_empty()) {
            return Ok((name, database, table));
        }
    }
    let holders: Vec<_> = databases().filter(|(_, database)| database.table(typed).is_some()).collect();
    match holders.as_slice() {
        [(name, database)] => Ok((name, database, typed)),
        [(first, _), (second, _), ..] => {
            bail!(help = format!("Write {first}.{typed} or {second}.{typed}."), "several databases have `{typed}`")
        }
        [] => {
            if let Some((database, _)) = typed.split_once('.') {
                let known: Vec<_> = databases().map(|(name, _)| name).collect();
                bail!(help = format!("The rules have: {}.", known.join(", ")), "unknown database `{database}`");
            }
            let tables = databases().flat_map(|(_, database)| database.tables()).map(|(table, _)| table);
            let help = match nearest_name(typed, tables) {
                Some(nearest) => format!("Did you mean `{nearest}`?"),
                None => "A table with no rule lives whole on shard 0. To locate one, write database.table.".to_owned(),
            };
            bail!(help = help, "the table `{typed}` has no rule")
        }
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { database, table, rule, shard, name, is_overridden, schema, physical_table, group, primary } = self;
        let preface = match rule {
            Some(TableRule::Sharded { .. }) if *is_overridden => "by an override, ".to_owned(),
            Some(TableRule::Sharded { .. }) => String::new(),
            Some(TableRule::Whole(_)) => format!("{database}.{table} lives whole on "),
            Some(TableRule::Broadcast) => format!("{database}.{table} is broadcast to every shard, such as "),
            None => format!("{database}.{table} has no rule, so it lives whole on "),
        };
        let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
        let own = if physical_table == table { String::new() } else { format!("table {physical_table} in ") };
        writeln!(formatter, "{preface}shard {shard}{name}: {own}schema {schema} on group {group} ({primary})")
    }
}
