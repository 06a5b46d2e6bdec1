//! `[databases.NAME]`

use std::collections::{BTreeMap, HashMap};

use super::tables::TableOptions;
use super::{Field, Node, Section, Shape, check_reference, names_of, sequences, tables};
use crate::fault::quoted;
use crate::layout::{Placement, schema_names};
use crate::{Database, DatabaseOptions, Layout, MAX_SHARDS, Naming, Sequences, Shards, names};

const PLACEMENT_EXAMPLE: &str = "placement = { a = \"0-63\", b = \"64-127\" }";
const NAMING: Shape = Shape::Either(&Shape::Text, &Shape::List(&Shape::Text));

pub const FIELDS: &[Field] = &[
    Field::required("shards", Shape::Number, "How many shards there are. They are numbered from 0."),
    Field::required("schema", NAMING, "Each shard's schema: a pattern such as \"shop_{shard+1:03}\", or a list."),
    Field::new("names", NAMING, "Each shard's name: a pattern such as \"dn{shard+1}\", or a list."),
    Field::required("placement", Shape::Named(&Shape::Text), "Each group's shards, such as \"0-31, 96\"."),
    Field::new("rules", Shape::Named(&Shape::Rule(&[])), "Algorithms and overrides that several tables share."),
    Field::new("tables", Shape::Named(&Shape::Rule(tables::FIELDS)), "Where each table's rows live."),
    Field::new("sequences", Shape::Named(&Shape::Section(sequences::FIELDS)), "Named sources of ids."),
];

/// The database that uses each schema of each group. Schemas are in lower case, because some servers ignore case.
type SchemaOwners<'a> = HashMap<(String, String), &'a str>;

pub fn read(entries: &[Node], groups: Option<&[&str]>) -> (Layout, BTreeMap<String, DatabaseOptions>) {
    let (mut layout, mut owners, mut rest) = (Layout::default(), SchemaOwners::new(), Vec::new());
    for &node in entries {
        node.accept(names::check_database(node.name));
        let Some(section) = node.section(FIELDS, "[databases.shop]") else { continue };
        let sequences = section.optional("sequences").and_then(|node| node.entries("[databases.shop.sequences]"));
        let sequences = sequences.unwrap_or_default();
        let (database, tables) = database(&section, groups, &sequences);
        if let Some((database, schema)) = database.zip(section.optional("schema")) {
            claim_schemas(schema, node.name, &database, &mut owners);
            layout.databases.insert(node.name.to_owned(), database);
        }
        rest.push((node.name, sequences, tables));
    }
    // Last, as a sequence may name a shard of any database.
    let mut options = BTreeMap::<_, DatabaseOptions>::new();
    for (name, sequences, tables) in rest {
        let named = sequences::read(&sequences, name, &names_of(entries), &layout);
        let of_tables = tables.iter().filter_map(|(table, own)| Some((table.clone(), own.sequence.clone()?))).collect();
        if let Some(database) = layout.databases.get_mut(name) {
            database.sequences = Sequences { named, of_tables };
        }
        let unique_per_shard = tables.into_iter().map(|(table, own)| (table, own.unique_per_shard)).collect();
        options.insert(name.to_owned(), DatabaseOptions { unique_per_shard });
    }
    (layout, options)
}

fn database(
    section: &Section,
    groups: Option<&[&str]>,
    sequences: &[Node],
) -> (Option<Database>, BTreeMap<String, TableOptions>) {
    let count = section.required("shards", "shards = 128").and_then(|node| node.number(1..=MAX_SHARDS));
    let schemas = section.required("schema", "schema = \"shop_{shard}\"").and_then(|node| {
        let naming = naming(node, "shop_{shard}")?;
        let schemas = node.accept(schema_names(&naming, count?))?;
        Some((node, (naming, schemas)))
    });
    let unnamed = || Some((None, Shards::unnamed(count.unwrap_or(MAX_SHARDS))));
    let shards = section.optional("names").map_or_else(unnamed, |node| {
        let naming = naming(node, "dn{shard+1}")?;
        let shards = node.accept(Shards::named(count?, &naming))?;
        Some((Some(naming), shards))
    });
    // Without the shards' names, every mention of one would look like a fault.
    let Some((naming, shards)) = shards else { return Default::default() };
    let placed = section
        .required("placement", PLACEMENT_EXAMPLE)
        .and_then(|node| placement(node, &shards, count.is_some(), groups));
    let context = tables::Context::new(&shards, section.optional("rules"), sequences);
    let (tables, options) = section.optional("tables").map(|node| context.read(node)).unwrap_or_default();
    let database = schemas
        .zip(placed)
        .and_then(|((node, schemas), placed)| node.accept(Database::new(schemas, (naming, shards), placed, tables)));
    (database, options)
}

fn naming(node: Node, example: &str) -> Option<Naming> {
    if !node.is_list() {
        return node.text(example).map(|pattern| Naming::Pattern(pattern.to_owned()));
    }
    node.items()
        .into_iter()
        .map(|item| item.text(example).map(str::to_owned))
        .collect::<Option<_>>()
        .map(Naming::Listed)
}

fn claim_schemas<'a>(node: Node, name: &'a str, database: &Database, owners: &mut SchemaOwners<'a>) -> Option<()> {
    for (group, schema) in (0..database.shards()).map(|shard| (database.group(shard), database.schema(shard))) {
        if let Some(owner) = owners.insert((group.to_owned(), schema.to_ascii_lowercase()), name) {
            let fault = format!("the schema `{schema}` also belongs to the database {}", quoted(owner));
            return node.refuse(fault, "Give each database schemas of its own");
        }
    }
    Some(())
}

fn placement(node: Node, shards: &Shards, is_counted: bool, groups: Option<&[&str]>) -> Option<Vec<String>> {
    let (mut placement, mut all_read) = (Placement::new(shards), is_counted);
    for entry in node.entries(PLACEMENT_EXAMPLE)? {
        check_reference(entry, "group", entry.name, groups);
        all_read &= entry.text("0-63").and_then(|list| entry.accept(placement.place(entry.name, list))).is_some();
    }
    // The gap that a faulty list leaves is not a second fault.
    if all_read { node.accept(placement.finish()) } else { None }
}
