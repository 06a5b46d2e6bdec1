//! `[users.NAME]`

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use super::{Field, Node, Section, Shape, check_reference};
use crate::fault::{Problem, quoted};
use crate::secret::referenced_password;
use crate::{Consistency, Environment, Hosts, MAX_SHARDS, Password, PasswordHash, Right, Secret, User, names};

pub const FIELDS: &[Field] = &[
    Field::new("password", Shape::Text, "What the client logs in with, or \"${ENV_NAME}\"."),
    Field::new("password_hash", Shape::Text, "In place of `password`: what `rhumb hash-password` prints."),
    Field::required("databases", Shape::List(&Shape::Text), "The databases that the user may use."),
    Field::new("read_only", Shape::Flag, "Whether the user may only read."),
    Field::new("ddl", Shape::Flag, "Whether the user may change the schema. By default true."),
    Field::new("admin", Shape::Flag, "Whether the user may use admin SQL and the console."),
    Field::new("hosts", Shape::List(&Shape::Text), "The addresses and networks that the user may come from."),
    Field::new("require_tls", Shape::Flag, "Whether the user may log in only over TLS."),
    Field::new("max_connections", Shape::Number, "The most connections of the user to one proxy."),
    Field::new("max_shards", Shape::Number, "The most shards that one statement may touch."),
    Field::new(
        "consistency",
        Shape::Text,
        "Which writes a read must see: fresh (the default), own-writes or eventual.",
    ),
    Field::new("statement_timeout_ms", Shape::Number, "How long a statement may run. By default, without limit."),
];

pub fn read(
    entries: &[Node],
    databases: Option<&[&str]>,
    offers_tls: bool,
    environment: Environment,
) -> BTreeMap<String, User> {
    let named = |&node: &Node| Some((node.name.to_owned(), user(node, databases, offers_tls, environment)?));
    entries.iter().filter_map(named).collect()
}

fn user(node: Node, defined: Option<&[&str]>, offers_tls: bool, environment: Environment) -> Option<User> {
    node.accept(names::check_identifier("user", node.name));
    if node.name == crate::CONSOLE_USER {
        return node.refuse(format!("the user name `{}` is Rhumb's own", node.name), "Choose another");
    }
    let section = node.section(FIELDS, "[users.app]")?;
    let password = password(&section, environment);
    let databases = section.required("databases", "databases = [\"shop\"]").map(|node| databases(node, defined));
    let (right, hosts) = (right(&section), Hosts(section.optional("hosts").map(networks)));
    let requiring = section.optional("require_tls").filter(|node| node.flag() == Some(true));
    if let Some(node) = requiring.filter(|_| !offers_tls) {
        node.note(Problem::new("the user needs TLS, and the proxy offers none", "Add tls_cert and tls_key to [proxy]"));
    }
    let max_connections = section.optional("max_connections").and_then(|node| node.number(1..=10_000_000));
    let max_shards = section.optional("max_shards").and_then(|node| node.number(1..=MAX_SHARDS));
    let consistency =
        section.optional("consistency").and_then(|node| node.choice(&Consistency::NAMES)).unwrap_or_default();
    let statement_timeout = section.optional("statement_timeout_ms").and_then(|node| node.milliseconds(1));
    let is_admin = section.optional("admin").and_then(Node::flag).unwrap_or(false);
    Some(User {
        password: password?,
        databases: databases?,
        right: right?,
        is_admin,
        hosts,
        requires_tls: requiring.is_some(),
        max_connections,
        max_shards,
        consistency,
        statement_timeout,
    })
}

fn password(section: &Section, environment: Environment) -> Option<Password> {
    let text = |node: Node| {
        let text = node.text("${APP_PASSWORD}")?;
        Some(node.accept(referenced_password(text, environment))?.unwrap_or_else(|| text.to_owned()))
    };
    match section.optional("password_hash") {
        Some(node) if section.optional("password").is_some() => {
            node.refuse("the user has both `password` and `password_hash`", "Keep one")
        }
        Some(node) => PasswordHash::parse(&text(node)?).map(Password::Hashed).or_else(|| {
            node.refuse("`password_hash` is not a hash that Rhumb knows", "Make one with rhumb hash-password")
        }),
        None if section.is_misspelled("password_hash") => None,
        None => {
            let node = section.required("password", "password = \"...\"")?;
            match text(node)? {
                // Whoever read the hash could log in with it.
                text if PasswordHash::parse(&text).is_some() => {
                    node.refuse("`password` holds a hash", "Call the key password_hash")
                }
                text => Some(Password::Plain(Secret::new(text))),
            }
        }
    }
}

fn right(section: &Section) -> Option<Right> {
    let flag = |key| section.optional(key).and_then(Node::flag);
    match (flag("read_only"), flag("ddl")) {
        (Some(true), Some(true)) => section.optional("ddl")?.refuse("a read-only user has ddl = true", "Keep one"),
        (Some(true), _) => Some(Right::Read),
        (_, Some(false)) => Some(Right::Write),
        _ => Some(Right::Define),
    }
}

fn networks(node: Node) -> Vec<IpNet> {
    if node.is_empty_list() {
        node.note(Problem::new("`hosts` lists nothing", "List an address, or leave it out to allow all"));
    }
    let network = |item: Node| {
        let text = item.text("10.0.0.0/8")?.trim();
        let alone = text.parse().map(|address: IpAddr| address.to_canonical().into());
        alone.ok().or(text.parse().ok()).or_else(|| {
            let mend = "Write one such as \"10.1.2.3\" or \"10.0.0.0/8\"; names and % are not understood";
            item.refuse(format!("{} is not an IP address or network", quoted(text)), mend)
        })
    };
    node.items().into_iter().filter_map(network).collect()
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
