//! From text to [`Rules`]: one file for each top-level section.

mod databases;
mod groups;
mod node;
mod proxy;
mod users;

use toml::de::{DeTable, DeValue};

use self::node::{Node, Source};
use crate::fault::Problem;
use crate::{Environment, Rules, RulesError};

/// The newest `format` of rules file that this program reads.
const FORMAT: u32 = 1;

pub fn rules(file_name: &str, text: &str, environment: Environment) -> Result<Rules, RulesError> {
    let source = Source::new(file_name, text);
    match DeTable::parse(text) {
        Ok(table) => {
            let document = DeValue::Table(table.into_inner());
            source.finish(read_document(Node::root(&source, &document), environment))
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
    let file = root.section(&["format", "proxy", "users", "groups", "databases"], "[groups.a]")?;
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
    Some(Rules {
        proxy: file.optional("proxy").and_then(proxy::read).unwrap_or_default(),
        users: users::read(&users, database_names.as_deref(), environment),
        groups: groups::read(&groups.unwrap_or_default(), environment),
        layout: databases::read(&databases.unwrap_or_default(), group_names.as_deref()),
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
