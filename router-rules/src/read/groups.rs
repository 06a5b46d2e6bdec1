//! `[groups.NAME]`

use std::collections::{BTreeMap, HashMap};

use super::node::Node;
use crate::{Environment, Group, ServerUrl, names};

const URL_EXAMPLE: &str = "mysql://user:password@host:3306";

pub fn read(entries: &[Node], environment: Environment) -> BTreeMap<String, Group> {
    let mut line_of_endpoint = HashMap::new();
    let mut server = |node: Node| {
        let url = node.accept(ServerUrl::parse(node.text(URL_EXAMPLE)?, environment))?;
        match line_of_endpoint.insert(url.endpoint(), node.line()) {
            None => Some(url),
            Some(line) => node.refuse(
                format!("the server {url} is also listed on line {line}"),
                "List each server once: one group can hold any number of shards",
            ),
        }
    };
    let mut group = |node: Node| {
        node.accept(names::check_group(node.name));
        let section = node.section(&["primary", "replicas"], "[groups.a]")?;
        let primary = section.required("primary", &format!("primary = \"{URL_EXAMPLE}\"")).and_then(&mut server);
        let replicas = section.optional("replicas").into_iter().flat_map(Node::items).filter_map(&mut server).collect();
        Some(Group { primary: primary?, replicas })
    };
    entries.iter().filter_map(|&node| Some((node.name.to_owned(), group(node)?))).collect()
}
