//! `[databases.NAME.tables]`, and the named rules that tables share.

use std::collections::BTreeMap;

use super::rule::RuleSection;
use super::{Field, Node, Shape, check_reference, names_of};
use crate::fault::quoted;
use crate::layout::Tables;
use crate::{Sharding, Shards, TableRule, names};

const EXAMPLES: &str = "{ key = \"user_id\" } or { broadcast = true }";

pub const FIELDS: &[Field] = &[
    Field::new("key", Shape::Text, "The column whose value picks a row's shard."),
    Field::new("rule", Shape::Text, "One of the database's rules, in place of an algorithm of the table's own."),
    Field::new("name", Shape::Text, "The pattern of its physical names, such as \"orders_{table}\"."),
    Field::new("broadcast", Shape::Flag, "Whether every shard has a copy of all rows."),
    Field::new("shard", Shape::Shard, "The one shard that holds all rows."),
    Field::new("sequence", Shape::Text, "The one of the database's sequences that generated ids come from."),
    Field::new("unique_per_shard", Shape::List(&Shape::Text), "UNIQUE keys that need to hold only within a shard."),
];

pub struct TableOptions {
    pub sequence: Option<String>,
    pub unique_per_shard: Vec<String>,
}

/// What the tables of one database may refer to.
pub struct Context<'a> {
    shards: &'a Shards,
    /// `None` for a faulty one.
    rules: BTreeMap<&'a str, Option<Sharding>>,
    /// In upper case.
    sequences: Vec<String>,
}

impl<'a> Context<'a> {
    pub fn new(shards: &'a Shards, rules: Option<Node<'a>>, sequences: &[Node]) -> Self {
        let rule = |node: Node<'a>| {
            node.accept(names::check_rule(node.name));
            let section = RuleSection::open(node, &[], "[databases.shop.rules.by_user]");
            (node.name, section.and_then(|section| section.read(node.name.to_owned(), shards)))
        };
        let rules = rules.and_then(|node| node.entries("[databases.shop.rules.by_user]")).unwrap_or_default();
        let sequences = names_of(sequences).into_iter().map(str::to_uppercase).collect();
        Self { shards, rules: rules.into_iter().map(rule).collect(), sequences }
    }

    pub fn read(&self, node: Node) -> (Tables, BTreeMap<String, TableOptions>) {
        let (mut tables, mut options) = (Tables::default(), BTreeMap::new());
        for entry in node.entries("[databases.shop.tables]").unwrap_or_default() {
            let Some(table) = RuleSection::open(entry, FIELDS, EXAMPLES) else { continue };
            let own_options = self.options(&table);
            if let Some(rule) = self.rule(&table, own_options.is_some()) {
                let name = table.section.optional("name");
                let pattern = name.and_then(|node| node.text("orders_{table}"));
                name.unwrap_or(entry).accept(tables.add(entry.name, rule, pattern, self.shards.count()));
            }
            options.extend(own_options.map(|own| (entry.name.to_lowercase(), own)));
        }
        (tables, options)
    }

    fn options(&self, RuleSection { section, .. }: &RuleSection) -> Option<TableOptions> {
        let (sequence, unique) = (section.optional("sequence"), section.optional("unique_per_shard"));
        sequence.or(unique)?;
        let sequence = sequence.and_then(|node| {
            let name = node.text("ORDERS")?.to_uppercase();
            check_reference(
                node,
                "sequence",
                &name,
                Some(&self.sequences.iter().map(String::as_str).collect::<Vec<_>>()),
            );
            Some(name)
        });
        let keys = unique.into_iter().flat_map(Node::items).filter_map(|item| item.text("key_name"));
        Some(TableOptions { sequence, unique_per_shard: keys.map(str::to_owned).collect() })
    }

    /// A table that has options needs no rule.
    fn rule(&self, table: &RuleSection, has_options: bool) -> Option<TableRule> {
        let (section, name) = (&table.section, quoted(table.section.node.name));
        let is_broadcast = section.optional("broadcast").map_or(Some(false), Node::flag)?;
        let kinds = ["key", "broadcast", "shard"].into_iter().filter(|&kind| is_broadcast || kind != "broadcast");
        let for_keys = section.optional("rule").or(section.optional("name")).or(table.own.first().copied());
        match (&kinds.filter_map(|kind| section.optional(kind)).collect::<Vec<_>>()[..], for_keys) {
            (&[key], _) if key.name == "key" => {
                let sharding = self.sharding(table);
                let column = key.text("user_id")?;
                key.accept(names::check_identifier("column", column))?;
                Some(TableRule::Sharded { key: column.to_owned(), sharding: sharding? })
            }
            ([_], Some(stray)) => {
                stray.refuse(format!("the table {name} has `{}` but no `key`", stray.name), "Remove it")
            }
            ([_], None) if is_broadcast => Some(TableRule::Broadcast),
            ([shard], None) => shard.shard(self.shards).map(TableRule::Whole),
            ([first, second, ..], _) => section.node.refuse(
                format!("the table {name} has both `{}` and `{}`", first.name, second.name),
                "Keep one of the two",
            ),
            ([], None) if has_options => None,
            ([], _) if ["key", "broadcast", "shard"].iter().any(|kind| section.is_misspelled(kind)) => None,
            ([], _) => section.node.refuse(
                format!("the table {name} has neither `key`, `shard` nor `broadcast = true`"),
                format!("Write {EXAMPLES}, or remove the rule to keep the table whole on shard 0"),
            ),
        }
    }

    fn sharding(&self, table: &RuleSection) -> Option<Sharding> {
        let Some(node) = table.section.optional("rule") else {
            return table.read(format!("tables.{}", table.section.node.name), self.shards);
        };
        let name = node.text("by_user")?;
        check_reference(node, "rule", name, Some(&self.rules.keys().copied().collect::<Vec<_>>()));
        if let Some(own) = table.own.first() {
            return own.refuse(
                format!("`{}` stands beside `rule`", own.name),
                format!("Move it into the rule {}", quoted(name)),
            );
        }
        self.rules.get(name)?.clone()
    }
}
