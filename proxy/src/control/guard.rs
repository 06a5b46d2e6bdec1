//! Every reason to refuse a layout: servers that are not who the rules say, and edits that would lose rows.
//!
//! Here a table counts as holding rows even while it is empty, because a running proxy may fill it at any moment.

use rhumb_rules::{Database, Layout, ShardList, TableRule};

use super::record::Record;
use super::rows::{Doubt, DoubtKind};
use super::survey::Survey;
use super::{EmptyCopies, Finding, sequences, table_names};

/// A layout may be applied if nothing is refused and the rows settle every doubt.
#[derive(Default)]
pub struct Verdict<'a> {
    pub refusals: Vec<Finding>,
    pub doubts: Vec<Doubt<'a>>,
    pub empty_copies: Vec<EmptyCopies>,
}

/// The surveyed groups must be all those of the rules.
pub fn judge<'a>(layout: &'a Layout, survey: &'a Survey) -> Verdict<'a> {
    // On the wrong servers, every other finding would mislead.
    let wrong_servers = wrong_primaries(survey);
    if !wrong_servers.is_empty() {
        return Verdict { refusals: wrong_servers, ..Verdict::default() };
    }
    let applied_layouts = survey.layouts_in_force();
    let (mut verdict, mut refusals) = (Verdict::default(), Vec::new());
    for (name, applied) in applied_layouts.iter().flat_map(|applied| &applied.databases) {
        refusals.extend(lost_groups(name, applied, survey));
        refusals.extend(stranded_shards(name, applied, layout.databases.get(name), survey));
    }
    // Likewise, tables cannot be judged while their shards are sought in the wrong places.
    if refusals.is_empty() {
        for (name, database) in &layout.databases {
            refusals.extend(misfits(name, database, layout, &applied_layouts, survey, &mut verdict));
        }
    }
    for refusal in refusals {
        if !verdict.refusals.contains(&refusal) {
            verdict.refusals.push(refusal);
        }
    }
    verdict
}

/// Primaries that belong to another group, or take no writes.
pub fn wrong_primaries(survey: &Survey) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (group, state) in &survey.groups {
        findings.extend(state.record.as_ref().and_then(|record| wrong_group(&state.label, group, record)));
        if state.read_only {
            let cause = format!("{} is read-only, so it is not a primary", state.label);
            findings.push(Finding::new(cause, "Give the URL of the group's writable server as its `primary`."));
        }
    }
    findings
}

pub fn wrong_group(server: &str, group: &str, record: &Record) -> Option<Finding> {
    (record.group != group).then(|| {
        Finding::new(
            format!("{server} is recorded as a server of group {}", record.group),
            "Check for swapped URLs. A group keeps the name that it was first applied with.",
        )
    })
}

/// Groups that were given shards and are now out of sight: gone from the rules, or replaced by a blank server.
fn lost_groups(name: &str, applied: &Database, survey: &Survey) -> Vec<Finding> {
    let in_use = !survey.occupied_shards(applied).is_empty();
    let lost = |(group, shards): (&str, ShardList)| match survey.groups.get(group) {
        None => Some(Finding::new(
            format!("group {group} holds {} of {name}, but is no longer in the rules", shards.in_words()),
            format!("Keep [groups.{group}] until a layout that gives it no shards has been applied."),
        )),
        // An interrupted apply cannot look like this: it creates every schema before it writes any record.
        Some(state) if in_use && state.record.is_none() && state.missing_shards(applied, &shards) == shards => {
            Some(Finding::new(
                format!("{} should hold {} of {name}, but is a blank server", state.label, shards.in_words()),
                "Correct the URL, or restore the group's backup on that server first.",
            ))
        }
        Some(_) => None,
    };
    applied.placement().into_iter().filter_map(lost).collect()
}

/// An edit after which tables would lie where Rhumb no longer looks, or keys would lead to other shards.
fn stranded_shards(name: &str, applied: &Database, edited: Option<&Database>, survey: &Survey) -> Option<Finding> {
    let occupied = survey.occupied_shards(applied);
    if occupied.is_empty() {
        return None;
    }
    let Some(edited) = edited else {
        return Some(Finding::new(
            format!("the database {name} is removed, but there are tables on its {}", occupied.in_words()),
            format!("Put [databases.{name}] back, or drop its tables first."),
        ));
    };
    if edited.shards() != applied.shards() {
        return Some(Finding::new(
            format!("{name} would go from {} to {} shards while it has tables", applied.shards(), edited.shards()),
            format!("Keep shards = {}. For another count, add a database and copy the rows to it.", applied.shards()),
        ));
    }
    if occupied.iter().any(|shard| edited.schema(shard) != applied.schema(shard)) {
        let (from, to) = (applied.schema_naming(), edited.schema_naming());
        return Some(Finding::new(
            format!("the schemas of {name} would change from {from} to {to}, leaving their tables behind"),
            format!("Keep schema = {from}."),
        ));
    }
    let moved: ShardList = occupied.iter().filter(|&shard| edited.group(shard) != applied.group(shard)).collect();
    let placement: Vec<_> = applied.placement().iter().map(|(group, list)| format!("{group} = \"{list}\"")).collect();
    (!moved.is_empty()).then(|| {
        Finding::new(
            format!("{} of {name} would move to another group, leaving tables behind", moved.in_words()),
            format!("Keep placement = {{ {} }}: apply does not move rows.", placement.join(", ")),
        )
    })
}

/// Where the tables that exist do not fit the `edited` database of `layout`.
fn misfits<'a>(
    name: &str,
    edited: &'a Database,
    layout: &Layout,
    applied: &[&'a Layout],
    survey: &'a Survey,
    verdict: &mut Verdict<'a>,
) -> Vec<Finding> {
    // Under another shard count the tables are adopted anew, whatever their rules were.
    let applied = applied.iter().filter_map(|applied| applied.databases.get(name));
    let applied: Vec<_> = applied.filter(|applied| applied.shards() == edited.shards()).collect();
    verdict.doubts.extend(applied.iter().flat_map(|applied| sequences::doubts(name, applied, edited, survey)));
    let mut misplaced = misplaced_schemas(name, edited, layout, survey);
    if applied.is_empty() {
        misplaced.extend(uncounted_shard(name, edited, layout, survey));
    }
    misplaced.extend(applied.iter().flat_map(|applied| table_names::renamed(name, applied, edited, survey)));
    if misplaced.is_empty() {
        let is_new = |table: &str| applied.iter().all(|applied| applied.table(table).is_none());
        misplaced = table_names::misnamed(name, edited, survey, is_new);
    }
    if misplaced.is_empty() { unsafe_rules(name, &applied, edited, survey, verdict) } else { misplaced }
}

/// Shards whose schema holds tables on a group other than the placed one.
pub fn misplaced_schemas(name: &str, database: &Database, layout: &Layout, survey: &Survey) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (group, state) in &survey.groups {
        let is_stray =
            |&shard: &u32| state.holds_tables(database.schema(shard)) && !layout.places(group, database.schema(shard));
        let strays: ShardList = (0..database.shards()).filter(is_stray).collect();
        if !strays.is_empty() {
            findings.push(Finding::new(
                format!("{} has tables of {name} {}, which the rules place elsewhere", state.label, strays.in_words()),
                "Correct the placement or the URLs. If those schemas are stale copies, drop them there.",
            ));
        }
    }
    findings
}

/// When existing schemas are adopted, one more of them shows that the count is too low or starts at 1.
fn uncounted_shard(name: &str, database: &Database, layout: &Layout, survey: &Survey) -> Option<Finding> {
    let schema = database.schema_after_last()?;
    if layout.databases.values().any(|other| (0..other.shards()).any(|shard| other.schema(shard) == schema)) {
        return None;
    }
    let is_ruled = |table: &str| {
        let is_next = |(ruled, _): (&str, _)| {
            database.table_names(ruled).is_some_and(|names| names.starts_shard(database.shards(), table))
        };
        database.table(table).is_some() || database.tables().any(is_next)
    };
    let state = survey.groups.values().find(|state| state.tables(&schema).any(is_ruled))?;
    Some(Finding::new(
        format!("{} has tables of {name} in {schema}, beyond its {} shards", state.label, database.shards()),
        "Set `shards` to the number that the rows were spread over. If the schemas count from 1, write {shard+1}.",
    ))
}

/// Rules that do not describe how an existing table's rows were stored. Adds what else they call for to `verdict`.
fn unsafe_rules<'a>(
    name: &str,
    applied: &[&'a Database],
    edited: &'a Database,
    survey: &'a Survey,
    verdict: &mut Verdict<'a>,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (table, shards) in survey.tables(edited) {
        let (rule, label) = (edited.table(table), format!("{name}.{table}"));
        let mut doubt = |kind| verdict.doubts.push(Doubt { label: label.clone(), database: edited, table, kind });
        let applied_rules: Vec<_> = applied.iter().filter_map(|applied| applied.table(table)).collect();
        for was in applied_rules.iter().filter(|was| !rule.is_some_and(|rule| rule.places_like(was))) {
            match (was, rule.and_then(|rule| was.on_same_key(rule))) {
                (_, Some((from, to))) if to.extends(from) => {}
                (TableRule::Sharded { key, .. }, Some((from, to))) if to.reads() == from.reads() => {
                    doubt(DoubtKind::Respread { key, from, to })
                }
                _ => findings.push(Finding::new(
                    format!(
                        "{label} is stored {was}, and would {}",
                        rule.map_or("lose its rule".to_owned(), |rule| format!("become {rule}"))
                    ),
                    "Keep the rule. To spread rows anew, copy them to a new table. If the rule never was true of the \
                     rows, stop the proxies and run DELETE FROM _rhumb.layout on every primary, to adopt them again.",
                )),
            }
        }
        let Some(rule) = rule.filter(|_| applied_rules.is_empty()) else { continue };
        let missing: ShardList = (0..edited.shards()).filter(|&shard| !shards.contains(shard)).collect();
        let is_served = !applied.is_empty() && !missing.is_empty() && shards.iter().eq([0]);
        if is_served || missing.iter().any(|shard| rule.uses(shard) || edited.table_names(table).is_some()) {
            findings.push(Finding::new(
                format!("{label} would get a rule, but exists only on {}", shards.in_words()),
                match rule {
                    TableRule::Broadcast if !is_served => format!("Copy it, with its rows, to {}.", missing.in_words()),
                    _ => "Give the rule to a new table and copy the rows to it, or drop this table first.".to_owned(),
                },
            ));
            continue;
        }
        doubt(DoubtKind::Unused(shards.iter().filter(|&shard| !rule.uses(shard)).collect()));
        match rule {
            TableRule::Sharded { key, sharding } => doubt(DoubtKind::Adopted { key, sharding }),
            TableRule::Broadcast => doubt(DoubtKind::Copies),
            TableRule::Whole(_) => {}
        }
        if let Some(model) = shards.iter().find(|&shard| rule.uses(shard)).filter(|_| !missing.is_empty()) {
            verdict.empty_copies.push(EmptyCopies {
                database: name.to_owned(),
                table: table.to_owned(),
                model,
                shards: missing,
            });
        }
    }
    findings
}
