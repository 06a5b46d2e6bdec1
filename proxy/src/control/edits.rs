//! How one layout differs from another, in words.

use std::collections::BTreeSet;

use rhumb_rules::{Database, Layout, Sequences, ShardList};

pub fn describe(applied: &Layout, edited: &Layout) -> Vec<String> {
    let mut edits = Vec::new();
    for (name, database) in &edited.databases {
        let before = applied.databases.get(name);
        match before {
            None => edits.push(format!("{name}: new database, shards = {}", database.shards())),
            Some(before) => describe_shards(name, before, database, &mut edits),
        }
        describe_tables(name, before, database, &mut edits);
        describe_sequences(
            name,
            before.map_or(&Sequences::default(), Database::sequences),
            database.sequences(),
            &mut edits,
        );
    }
    let removed = applied.databases.keys().filter(|name| !edited.databases.contains_key(*name));
    edits.extend(removed.map(|name| format!("{name}: removed; its schemas are not dropped")));
    edits
}

fn describe_shards(name: &str, before: &Database, after: &Database, edits: &mut Vec<String>) {
    if before.shards() != after.shards() {
        edits.push(format!("{name}: shards = {}, was {}", after.shards(), before.shards()));
    }
    if before.schema_naming() != after.schema_naming() {
        edits.push(format!("{name}: schema = {}, was {}", after.schema_naming(), before.schema_naming()));
    }
    if before.shard_naming() != after.shard_naming() {
        let names = after.shard_naming().map_or("have no names".to_owned(), |naming| format!("are named {naming}"));
        edits.push(format!("{name}: the shards {names}"));
    }
    for (group, shards) in after.placement() {
        let moved: ShardList = shards.iter().filter(|&shard| before.group(shard) != group).collect();
        if !moved.is_empty() {
            edits.push(format!("{name}: {} now on group {group}", moved.in_words()));
        }
    }
}

fn describe_tables(name: &str, before: Option<&Database>, after: &Database, edits: &mut Vec<String>) {
    for (table, rule) in after.tables() {
        match before.and_then(|before| before.table(table)) {
            None => edits.push(format!("{name}.{table}: new rule, {rule}")),
            Some(was) if was != rule => {
                edits.push(match rule.on_same_key(was).filter(|(after, before)| after != before) {
                    Some((after, before)) => format!("{name}.{table}: {}", after.changes_from(before)),
                    None => format!("{name}.{table}: {rule}, was {was}"),
                })
            }
            Some(_) => {}
        }
        let [was, now] = [before, Some(after)].map(|database| Some(database?.table_names(table)?.to_string()));
        if was != now {
            edits.push(format!("{name}.{table}: physical tables named {}", now.unwrap_or_else(|| table.to_owned())));
        }
    }
    let removed = before.into_iter().flat_map(Database::tables).filter(|(table, _)| after.table(table).is_none());
    edits.extend(removed.map(|(table, was)| format!("{name}.{table}: no rule, was {was}")));
}

fn describe_sequences(name: &str, before: &Sequences, after: &Sequences, edits: &mut Vec<String>) {
    for sequence in before.named.keys().chain(after.named.keys()).collect::<BTreeSet<_>>() {
        edits.extend(match (before.named.get(sequence), after.named.get(sequence)) {
            (None, Some(new)) => Some(format!("{name}: new sequence {sequence}, {new}")),
            (Some(_), None) => Some(format!("{name}: no sequence {sequence}")),
            (Some(was), Some(new)) if was != new => {
                Some(format!("{name}: the sequence {sequence} is {new}; was {was}"))
            }
            _ => None,
        });
    }
    for table in before.of_tables.keys().chain(after.of_tables.keys()).collect::<BTreeSet<_>>() {
        if before.of_table(table) != after.of_table(table) {
            edits.push(format!("{name}.{table}: ids from {}", after.of_table(table).unwrap_or("its own sequence")));
        }
    }
}
