//! `[users.NAME]`

use std::collections::BTreeMap;

use super::{Field, Node, Shape, check_reference};
use crate::secret::referenced_password;
use crate::{Consistency, Environment, MAX_SHARDS, Secret, User, names};

pub const FIELDS: &[Field] = &[
    Field::required("password", Shape::Text, "What the client logs in with, or \"${ENV_NAME}\"."),
    Field::required("databases", Shape::List(&Shape::Text), "The databases that the user may use."),
    Field::new("max_shards", Shape::Number, "The most shards that one statement may touch."),
    Field::new(
        "consistency",
        Shape::Text,
        "Which writes a read must see: fresh (the default), own-writes or eventual.",
    ),
    Field::new("statement_timeout_ms", Shape::Number, "How long a statement may run. By default, without limit."),
];

pub fn read(entries: &[Node], databases: Option<&[&str]>, environment: Environment) -> BTreeMap<String, User> {
    entries.iter().filter_map(|&node| Some((node.name.to_owned(), user(node, databases, environment)?))).collect()
}

fn user(node: Node, defined: Option<&[&str]>, environment: Environment) -> Option<User> {
    node.accept(names::check_identifier("user", node.name));
    let section = node.section(FIELDS, "[users.app]")?;
    let password = section.required("password", "password = \"...\"").and_then(|node| password(node, environment));
    let databases = section.required("databases", "databases = [\"shop\"]").map(|node| databases(node, defined));
    let max_shards = section.optional("max_shards").and_then(|node| node.number(1..=MAX_SHARDS));
    let consistency =
        section.optional("consistency").and_then(|node| node.choice(&Consistency::NAMES)).unwrap_or_default();
    let statement_timeout = section.optional("statement_timeout_ms").and_then(|node| node.milliseconds(1));
    Some(User { password: password?, databases: databases?, max_shards, consistency, statement_timeout })
}

fn password(node: Node, environment: Environment) -> Option<Secret> {
    let text = node.text("${APP_PASSWORD}")?;
    let referenced = node.accept(referenced_password(text, environment))?;
    Some(Secret::new(referenced.as_deref().unwrap_or(text)))
}

fn databases(node: Node, defined: Option<&[&str]>) -> Vec<String> {
    let mut databases = Vec::new();
    for item in node.items() {
        let Some(name) = item.text("shop") else { continue };
        check_reference(item, "database", name, defined);
        if !databases.iter().any(|listed| listed == name) {
            databases.push(name.to_owned());
        }
    }
    databases
}
