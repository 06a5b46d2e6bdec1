//! From text to [`Rules`]: one file for each top-level section.

mod databases;
mod groups;
mod node;
mod proxy;
mod rule;
mod sequences;
mod shape;
mod tables;
mod tls;
mod tree;
mod users;

use toml::de::{DeTable, DeValue};

use self::node::Source;
pub use self::node::{Node, Section};
use self::rule::RuleSection;
pub use self::shape::{Field, Shape};
use self::tree::Value;
use crate::fault::Problem;
use crate::{Environment, Rules, RulesError, Sharding, Shards};

/// The newest `format` of rules file that this program reads.
const FORMAT: u32 = 1;

const FIELDS: &[Field] = &[
    Field::new("format", Shape::Number, "The format of this file: 1."),
    Field::new("proxy", Shape::Section(proxy::FIELDS), "Addresses and limits of the proxy."),
    Field::new("users", Shape::Named(&Shape::Section(users::FIELDS)), "The accounts that clients log in with."),
    Field::required("groups", Shape::Named(&Shape::Section(groups::FIELDS)), "Each a primary with its replicas."),
    Field::required("databases", Shape::Named(&Shape::Section(databases::FIELDS)), "What clients connect to."),
];

/// The JSON Schema of the rules file, for editors.
pub fn json_schema() -> serde_json::Value {
    let mut schema = Shape::Section(FIELDS).schema();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "Rhumb's rules file".into();
    schema
}

/// A rule as the stored layout has it.
pub fn stored_rule(name: &str, rule: &serde_json::Value, shards: &Shards) -> Result<Sharding, Problem> {
    let (source, value) = (Source::new(name, ""), Value::from(rule));
    let section = RuleSection::open(Node::root(&source, name, &value), &[], "");
    let sharding = source.finish(section.and_then(|section| section.read(name.to_owned(), shards)));
    sharding.map_err(|error| Problem::new(error.faults.first().map_or("", |first| &first.fault), ""))
}

pub fn rules(file_name: &str, text: &str, environment: Environment) -> Result<Rules, RulesError> {
    document(file_name, text, |root| read_document(root, environment))
}

/// Hands a TOML file's root to `read`, and gives what that returns if it has noted no fault.
pub fn document<T>(file_name: &str, text: &str, read: impl FnOnce(Node) -> Option<T>) -> Result<T, RulesError> {
    let source = Source::new(file_name, text);
    match DeTable::parse(text) {
        Ok(table) => {
            let document = Value::from(DeValue::Table(table.into_inner()));
            source.finish(read(Node::root(&source, "", &document)))
        }
        // Only the first: what a parser finds after a syntax error is mostly its echo.
        Err(error) => {
            let fault = format!("not valid TOML: {}", error.message());
            let mend = "Write each key once, as key = value, with plain spaces and text in straight double quotes";
            source.note(error.span().map_or(0, |span| span.start), Problem::new(fault, mend));
            source.finish(None)
        }
    }
}

fn read_document(root: Node, environment: Environment) -> Option<Rules> {
    // First, because the keys of a newer format would all look like faults.
    if let Some(node) = root.peek("format") {
        let format = node.number(1..=u32::MAX)?;
        if format > FORMAT {
            let fault = format!("the file has format {format}, and this Rhumb reads up to format {FORMAT}");
            return node.refuse(fault, "Upgrade Rhumb");
        }
    }
    let file = root.section(FIELDS, "[groups.a]")?;
    let named = |key: &str, example: &str| {
        let node = file.required(key, example)?;
        let entries = node.entries(example).filter(|entries| !entries.is_empty());
        entries.or_else(|| node.refuse(format!("`{key}` lists nothing"), format!("Add {example}")))
    };
    let groups = named("groups", "a section such as [groups.a]");
    let databases = named("databases", "a section such as [databases.shop]");
    let users = file.optional("users").and_then(|node| node.entries("[users.app]")).unwrap_or_default();

    // References are checked against the names as written, so that a faulty entry is not also an unknown one.
    let (group_names, database_names) = (groups.as_deref().map(names_of), databases.as_deref().map(names_of));
    let (layout, options) = databases::read(&databases.unwrap_or_default(), group_names.as_deref());
    let proxy = file.optional("proxy");
    let offers_tls = proxy.is_some_and(|proxy| proxy.has_entries() && proxy.peek("tls_cert").is_some());
    Some(Rules {
        proxy: proxy.and_then(proxy::read).unwrap_or_default(),
        users: users::read(&users, database_names.as_deref(), offers_tls, environment),
        groups: groups::read(&groups.unwrap_or_default(), environment),
        layout,
        options,
    })
}

fn names_of<'a>(entries: &[Node<'a>]) -> Vec<&'a str> {
    entries.iter().map(|entry| entry.name).collect()
}

/// Notes a reference to a name that is not `defined`. That is absent when its whole section is at fault.
fn check_reference(node: Node, kind: &str, name: &str, defined: Option<&[&str]>) {
    if let Some(defined) = defined.filter(|defined| !defined.contains(&name)) {
        node.note(crate::names::unknown(kind, name, defined));
    }
}
