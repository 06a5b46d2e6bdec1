//! `<schema>`: one database with its tables.

use std::collections::BTreeMap;

use super::element::Element;
use super::functions::Functions;
use super::hosts::{DataNode, Hosts};
use super::sequences::Sequences;
use super::{lists, text};
use crate::fault::{Problem, quoted};
use crate::{ShardList, names};

const BY_HAND: &str = "Rhumb refuses a table that is on several shards until you write its rule";

pub struct Database {
    pub name: String,
    /// By shard.
    pub nodes: Vec<DataNode>,
    /// Each rule's name and lines.
    rules: Vec<(String, String)>,
    /// Each table's line, by its name in lower case.
    tables: BTreeMap<String, String>,
}

#[derive(Clone)]
enum Placement {
    /// The rule is `None` for plain modulo.
    Sharded {
        key: String,
        rule: Option<String>,
    },
    Broadcast,
    Whole(u32),
}

impl Database {
    pub fn bare(name: String, nodes: Vec<DataNode>) -> Self {
        Self { name, nodes, rules: Vec::new(), tables: BTreeMap::new() }
    }

    pub fn read(
        schema: Element,
        hosts: &Hosts,
        functions: &Functions,
        sequences: &Sequences,
        earlier: &[Self],
    ) -> Option<Self> {
        let name = schema.get("name").unwrap_or_default();
        let nodes = used_nodes(schema, hosts, earlier);
        let nodes = nodes
            .map_err(|cause| {
                schema.leave_out(
                    &format!("the schema {}", quoted(name)),
                    &cause,
                    "Move its tables to one schema, and import again",
                )
            })
            .ok()?;
        let mut database = Self::bare(name.to_owned(), nodes);
        // Rhumb reads names with a database, and may take any shard to describe a table.
        schema.needs_no(&["checkSQLschema", "randomDataNode"]);
        if let Some(limit) = schema.get("sqlMaxLimit").filter(|limit| !limit.starts_with('-')) {
            let fault =
                format!("Mycat added LIMIT {} to a SELECT without one, and Rhumb does not", limit.escape_debug());
            schema.note(Problem::new(fault, "Add a LIMIT wherever an application relies on that"));
        }
        for table in schema.children("table") {
            let placement = database.place(table, hosts, functions);
            database.add(table, placement, sequences);
        }
        if let Some(shard) =
            sequences.homes().into_iter().filter_map(|home| database.shard_of(home)).max().filter(|&shard| shard > 0)
        {
            let line = format!("MYCAT_SEQUENCE = {{ shard = {} }}\n", text::string(&database.label(shard)));
            database.tables.entry("mycat_sequence".to_owned()).or_insert(line);
        }
        Some(database)
    }

    pub fn shard_of(&self, node: &DataNode) -> Option<u32> {
        self.nodes
            .iter()
            .position(|own| (&own.group, &own.schema) == (&node.group, &node.schema))
            .map(|shard| shard as u32)
    }

    fn has_names(&self) -> bool {
        self.nodes.iter().all(|node| names::check_shard(&node.name).is_ok())
    }

    /// What the rules call a shard.
    pub fn label(&self, shard: u32) -> String {
        if self.has_names() { self.nodes[shard as usize].name.clone() } else { shard.to_string() }
    }

    fn place(&mut self, table: Element, hosts: &Hosts, functions: &Functions) -> Result<Placement, String> {
        let (nodes, is_distributed) = nodes_of(table, hosts)?;
        let shards: Vec<u32> = nodes.iter().filter_map(|node| self.shard_of(node)).collect();
        let (is_global, rule) = (table.is("type", "global"), table.get("rule"));
        match (&shards[..], rule) {
            _ if table.get("subTables").is_some() => Err("it has subTables, whose rule must be written by hand with `tables` and `name`".to_owned()),
            ([], _) => Err("it has no dataNode".to_owned()),
            (&[only], _) => Ok(Placement::Whole(only)),
            _ if is_global => {
                let missing: ShardList = (0..self.nodes.len() as u32).filter(|shard| !shards.contains(shard)).collect();
                if !missing.is_empty() {
                    let fault = format!("a broadcast table is on every shard, and this one is not on {}", missing.in_words());
                    table.note(Problem::new(fault, "Copy it there, and list those nodes for Mycat too while it runs"));
                }
                Ok(Placement::Broadcast)
            }
            (_, None) => Err("it has several dataNodes and no rule".to_owned()),
            _ if is_distributed && nodes.iter().any(|node| node.group != nodes[0].group) => {
                Err("the order that distribute() gives depends on the JVM; list the nodes in the order that Mycat's EXPLAIN shows".to_owned())
            }
            (_, Some(rule)) => {
                let (key, lines) = functions.convert(rule, &shards, self)?;
                Ok(Placement::Sharded { key, rule: (!lines.is_empty()).then(|| self.name_rule(rule, lines)) })
            }
        }
    }

    fn name_rule(&mut self, wanted: &str, lines: String) -> String {
        if let Some((name, _)) = self.rules.iter().find(|(_, own)| *own == lines) {
            return name.clone();
        }
        let name = text::unused_name(&text::plain(wanted), |name| self.rules.iter().any(|(own, _)| own == name));
        self.rules.push((name.clone(), lines));
        name
    }

    /// Adds a `<table>` or `<childTable>`, and its children.
    fn add(&mut self, table: Element, placement: Result<Placement, String>, sequences: &Sequences) {
        table.needs_no(&["primaryKey", "needAddLimit", "fetchStoreNodeByJdbc", "splitTableNames"]);
        let listed = table.get("name").unwrap_or_default();
        let names =
            table.get("nameSuffix").map_or_else(|| lists::expand(listed), |_| Err("it has a nameSuffix".to_owned()));
        let placement = names.clone().and(placement);
        match &placement {
            Ok(placement) => names
                .iter()
                .flatten()
                .for_each(|name| self.add_line(table, name.trim_matches('`'), placement, sequences)),
            Err(cause) => table.leave_out(&format!("the table {}", quoted(listed)), cause, BY_HAND),
        }
        for child in table.children("childTable") {
            let own = placement
                .clone()
                .map_err(|_| "its parent is".to_owned())
                .and_then(|parent| child_placement(child, parent));
            self.add(child, own, sequences);
        }
    }

    fn add_line(&mut self, table: Element, name: &str, placement: &Placement, sequences: &Sequences) {
        let mut options = match placement {
            Placement::Sharded { key, rule } => {
                let rule = rule.iter().map(|rule| format!("rule = {}", text::string(rule)));
                [format!("key = {}", text::string(key))].into_iter().chain(rule).collect()
            }
            Placement::Broadcast => vec!["broadcast = true".to_owned()],
            Placement::Whole(0) => Vec::new(),
            Placement::Whole(shard) => vec![format!("shard = {}", text::string(&self.label(*shard)))],
        };
        let sequence = name.to_uppercase();
        if table.is("autoIncrement", "true") && sequences.has(&sequence) {
            options.push(format!("sequence = {}", text::string(&sequence)));
        } else if table.is("autoIncrement", "true") {
            let fault =
                format!("no sequence {} is carried over for this table, so Rhumb generates its ids", quoted(&sequence));
            table.note(Problem::new(fault, "Do not insert into it through Mycat and Rhumb at the same time"));
        }
        let line = match options[..] {
            [] => format!("# {} is on shard 0, and needs no rule.\n", text::key(name)),
            _ => format!("{} = {{ {} }}\n", text::key(name), options.join(", ")),
        };
        self.tables.insert(name.to_lowercase(), line);
    }

    /// `sequences` are the lines of that section.
    pub fn text(&self, sequences: &str) -> String {
        let section = format!("databases.{}", text::key(&self.name));
        let naming = |of: fn(&DataNode) -> &str| text::naming(&self.nodes.iter().map(of).collect::<Vec<_>>());
        let mut lines =
            format!("\n[{section}]\nshards = {}\nschema = {}\n", self.nodes.len(), naming(|node| &node.schema));
        if self.has_names() {
            lines += &format!("names = {}\n", naming(|node| &node.name));
        }
        let mut placement = BTreeMap::<_, Vec<u32>>::new();
        (0..).zip(&self.nodes).for_each(|(shard, node)| placement.entry(&node.group).or_default().push(shard));
        lines.extend(placement.iter().map(|(group, shards)| format!("placement.{group} = {}\n", text::shards(shards))));
        lines.extend(self.rules.iter().map(|(name, rule)| format!("\n[{section}.rules.{name}]\n{rule}")));
        let tables: String = self.tables.values().map(String::as_str).collect();
        let parts =
            [("tables", tables.as_str()), ("sequences", sequences)].into_iter().filter(|(_, part)| !part.is_empty());
        lines.extend(parts.map(|(name, part)| format!("\n[{section}.{name}]\n{part}")));
        lines
    }
}

/// The default node comes first, since tables with no rule live on shard 0.
fn used_nodes(schema: Element, hosts: &Hosts, earlier: &[Database]) -> Result<Vec<DataNode>, String> {
    let default = schema.get("dataNode").map(|name| hosts.node(name)).transpose()?;
    let of_tables =
        schema.children("table").filter_map(|table| nodes_of(table, hosts).ok()).flat_map(|(nodes, _)| nodes);
    let used: std::collections::HashSet<_> = of_tables.map(|node| &node.name).collect();
    let mut database = Database::bare(String::new(), Vec::new());
    for node in default.into_iter().chain(hosts.nodes.iter().filter(|node| used.contains(&node.name))) {
        if let Some(owner) = earlier.iter().find(|owner| owner.shard_of(node).is_some()) {
            return Err(format!("it shares the dataNode {} with {}", quoted(&node.name), quoted(&owner.name)));
        } else if database.shard_of(node).is_none() {
            database.nodes.push(node.clone());
        }
    }
    if let Some(node) = database.nodes.iter().find(|node| names::check_shard(&node.name).is_err()) {
        let fault = format!("{} cannot be a shard's name, so the shards have none", quoted(&node.name));
        schema.note(Problem::new(fault, "Use their numbers in hints"));
    }
    if database.nodes.is_empty() { Err("it has no dataNode".to_owned()) } else { Ok(database.nodes) }
}

/// A table's nodes in their order, and whether Mycat deals them out by host first.
fn nodes_of<'h>(table: Element, hosts: &'h Hosts) -> Result<(Vec<&'h DataNode>, bool), String> {
    let list = table.require("dataNode")?;
    let inner = list.strip_prefix("distribute(").and_then(|rest| rest.strip_suffix(')'));
    let nodes = lists::expand(inner.unwrap_or(list))?.iter().map(|name| hosts.node(name)).collect::<Result<_, _>>()?;
    Ok((nodes, inner.is_some()))
}

fn child_placement(child: Element, parent: Placement) -> Result<Placement, String> {
    let (own_key, parent_key) = (child.require("joinKey")?, child.require("parentKey")?);
    match parent {
        Placement::Sharded { key, rule } if key.eq_ignore_ascii_case(parent_key) => {
            Ok(Placement::Sharded { key: own_key.to_owned(), rule })
        }
        Placement::Sharded { key, .. } => Err(format!(
            "its rows are found through their parent's, as it has no column equal to the key {}",
            quoted(&key)
        )),
        whole => Ok(whole),
    }
}
