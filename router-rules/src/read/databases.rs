//! `[databases.NAME]` and its tables.

use std::collections::HashMap;

use super::check_reference;
use super::node::Node;
use crate::fault::quoted;
use crate::layout::{Placement, Tables, schema_names};
use crate::{Algorithm, Database, Layout, MAX_SHARDS, TableRule, names};

const PLACEMENT_EXAMPLE: &str = "placement = { a = \"0-63\", b = \"64-127\" }";
const RULE_EXAMPLES: &str = "{ key = \"user_id\" } or { broadcast = true }";

/// The database that uses each schema. The names are in lower case, because some servers ignore case.
type SchemaOwners<'a> = HashMap<String, &'a str>;

pub fn read(entries: &[Node], groups: Option<&[&str]>) -> Layout {
    let mut owners = SchemaOwners::new();
    let databases =
        entries.iter().filter_map(|&node| Some((node.name.to_owned(), database(node, groups, &mut owners)?)));
    Layout { databases: databases.collect() }
}

fn database<'a>(node: Node<'a>, groups: Option<&[&str]>, owners: &mut SchemaOwners<'a>) -> Option<Database> {
    node.accept(names::check_database(node.name));
    let section = node.section(&["shards", "schema", "placement", "tables"], "[databases.shop]")?;
    let shards = section.required("shards", "shards = 128").and_then(|node| node.number(1..=MAX_SHARDS));
    let schemas = section.required("schema", "schema = \"shop_{shard}\"").and_then(|schema| {
        let pattern = schema.text("shop_{shard}")?;
        let schemas = schema.accept(schema_names(pattern, shards.unwrap_or(1)))?;
        claim_schemas(schema, node.name, &schemas, owners)?;
        Some((pattern, schemas))
    });
    let placed = section.required("placement", PLACEMENT_EXAMPLE).and_then(|node| placement(node, shards, groups));
    let tables = section.optional("tables").map(tables).unwrap_or_default();
    let (pattern, schemas) = schemas?;
    Some(Database::new(pattern, schemas, placed?, tables))
}

fn claim_schemas<'a>(node: Node, database: &'a str, schemas: &[String], owners: &mut SchemaOwners<'a>) -> Option<()> {
    for schema in schemas {
        if let Some(owner) = owners.insert(schema.to_ascii_lowercase(), database) {
            let fault = format!("the schema `{schema}` also belongs to the database {}", quoted(owner));
            return node.refuse(fault, "Give each database a pattern of its own");
        }
    }
    Some(())
}

fn placement(node: Node, shards: Option<u32>, groups: Option<&[&str]>) -> Option<Vec<String>> {
    let mut placement = Placement::new(shards.unwrap_or(MAX_SHARDS));
    let mut all_read = shards.is_some();
    for entry in node.entries(PLACEMENT_EXAMPLE)? {
        check_reference(entry, "group", entry.name, groups);
        all_read &= entry.text("0-63").and_then(|list| entry.accept(placement.place(entry.name, list))).is_some();
    }
    // The gap that a faulty list leaves is not a second fault.
    if all_read { node.accept(placement.finish()) } else { None }
}

fn tables(node: Node) -> Tables {
    let mut tables = Tables::default();
    for entry in node.entries("[databases.shop.tables]").unwrap_or_default() {
        if let Some(rule) = table_rule(entry) {
            entry.accept(tables.add(entry.name, rule));
        }
    }
    tables
}

fn table_rule(node: Node) -> Option<TableRule> {
    let section = node.section(&["key", "algorithm", "broadcast"], RULE_EXAMPLES)?;
    let broadcast = section.optional("broadcast").map_or(Some(false), Node::flag)?;
    let table = quoted(node.name);
    match (section.optional("key"), section.optional("algorithm"), broadcast) {
        (Some(key), algorithm_node, false) => {
            let algorithm = algorithm_node.map_or(Some(Algorithm::default()), algorithm);
            let column = key.text("user_id")?;
            key.accept(names::check_identifier("column", column))?;
            Some(TableRule::Sharded { key: column.to_owned(), algorithm: algorithm? })
        }
        (None, None, true) => Some(TableRule::Broadcast),
        (Some(_), _, true) => {
            node.refuse(format!("the table {table} has both `key` and `broadcast`"), "Keep one of the two")
        }
        (None, Some(algorithm), true) => {
            algorithm.refuse(format!("the broadcast table {table} has an `algorithm`"), "Remove it")
        }
        (None, _, false) if section.is_misspelled("key") || section.is_misspelled("broadcast") => None,
        (None, _, false) => node.refuse(
            format!("the table {table} has neither `key` nor `broadcast = true`"),
            format!("Write {RULE_EXAMPLES}, or remove the rule to keep the table whole on shard 0"),
        ),
    }
}

fn algorithm(node: Node) -> Option<Algorithm> {
    match node.text("modulo")? {
        "modulo" => Some(Algorithm::Modulo),
        other => node.accept(Err(names::unknown("algorithm", other, &["modulo"]))),
    }
}
