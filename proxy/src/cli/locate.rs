//! `rhumb locate`

use std::fmt;
use std::path::PathBuf;

use miette::{bail, miette};
use rhumb_rules::{Database, Layout, Rules, TableRule, nearest_name};
use serde::Serialize;

use super::output::{print, print_json};

/// Show where the rows with a key live
#[derive(clap::Args)]
pub struct Args {
    /// The rules file
    rules: PathBuf,
    /// A table, or database.table
    table: String,
    /// The value of the table's key
    #[arg(allow_negative_numbers = true)]
    key: String,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Location<'a> {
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

pub fn run(args: Args) -> miette::Result<()> {
    let rules = Rules::load(&args.rules)?;
    let (name, database, table) = find_table(&rules.layout, &args.table)?;
    let rule = database.table(table);
    let (part, is_overridden) = match rule {
        Some(TableRule::Sharded { key: column, sharding }) => {
            let (reads, typed) = (sharding.reads(), &args.key);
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
    let primary = rules.groups.get(group).map(|group| group.primary.to_string()).unwrap_or_default();
    let location = Location {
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
    };
    if args.json { print_json(&location) } else { print(location) }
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
