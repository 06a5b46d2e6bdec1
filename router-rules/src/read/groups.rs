//! `[groups.NAME]`

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::{Field, Node, Shape, tls};
use crate::{Balance, Environment, Group, ServerUrl, names};

const URL_EXAMPLE: &str = "mysql://user:password@host:3306";
const MAX_LAG: Duration = Duration::from_secs(2);

pub const FIELDS: &[Field] = &[
    Field::required("primary", Shape::Text, "The writable server, as \"mysql://user:password@host:3306\"."),
    Field::new(
        "replicas",
        Shape::List(&Shape::Either(&Shape::Text, &Shape::Section(WEIGHTED))),
        "Its replicas, in the same form.",
    ),
    Field::new("balance", Shape::Text, "random, round-robin, weighted, fewest-in-flight or lowest-response-time."),
    Field::new("max_lag_ms", Shape::Number, "How far behind a replica may be and still serve reads. By default 2000."),
    Field::new("tls_ca", Shape::Text, "Turns TLS on: a PEM file with the authorities of the servers' certificates."),
    Field::new("tls_name", Shape::Text, "The name in the servers' certificates. By default each one's host."),
    Field::new("tls_cert", Shape::Text, "A PEM file with a certificate chain, for servers that ask for one."),
    Field::new("tls_key", Shape::Text, "A PEM file with that certificate's private key."),
];
const WEIGHTED: &[Field] = &[
    Field::required("url", Shape::Text, "The replica, as \"mysql://user:password@host:3306\"."),
    Field::new("weight", Shape::Number, "Its share of the reads. By default 1."),
];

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
        let section = node.section(FIELDS, "[groups.a]")?;
        let tls = tls::of_servers(&section);
        let mut server = |node| server(node).map(|url| ServerUrl { tls: tls.clone(), ..url });
        let primary = section.required("primary", &format!("primary = \"{URL_EXAMPLE}\"")).and_then(&mut server);
        let (mut replicas, mut weights, mut weighted) = (Vec::new(), Vec::new(), None);
        for item in section.optional("replicas").into_iter().flat_map(Node::items) {
            let Some((url, weight)) = url_and_weight(item) else { continue };
            replicas.extend(server(url));
            weights.push(weight.and_then(|node| node.number(1..=10_000)).unwrap_or(1));
            weighted = weighted.or(weight);
        }
        let balance = match (section.optional("balance").and_then(|node| node.choice(&Balance::NAMES)), weighted) {
            (None | Some(Balance::Weighted), Some(_)) => Balance::Weighted,
            (_, Some(weight)) => weight.refuse(
                "this group's `balance` takes no weights",
                "Write balance = \"weighted\", or leave the weights out",
            )?,
            (balance, None) => balance.unwrap_or(Balance::Random),
        };
        let max_lag = section.optional("max_lag_ms").and_then(|node| node.milliseconds(200)).unwrap_or(MAX_LAG);
        Some(Group { primary: primary?, replicas, weights, balance, max_lag })
    };
    entries.iter().filter_map(|&node| Some((node.name.to_owned(), group(node)?))).collect()
}

fn url_and_weight(item: Node) -> Option<(Node, Option<Node>)> {
    if !item.has_entries() {
        return Some((item, None));
    }
    let section = item.section(WEIGHTED, "{ url = \"...\", weight = 3 }")?;
    Some((section.required("url", &format!("url = \"{URL_EXAMPLE}\""))?, section.optional("weight")))
}
