//! An algorithm with its options and overrides: `[databases.NAME.rules.NAME]`, or the same keys on a table.

use super::{Field, Node, Section, Shape};
use crate::algorithm::{KINDS, Kind, Options, SHARDS, TABLES};
use crate::key_map::KeyMap;
use crate::sharding::Source;
use crate::{MAX_TABLES, Sharding, Shards, names};

pub const ALGORITHM: Field = Field::new("algorithm", Shape::Text, "How a key picks its shard. By default, modulo.");
pub const OVERRIDES: Field =
    Field::new("overrides", Shape::KEYS_BY_SHARD, "For any shard, keys that live there whatever the algorithm says.");

/// A section that has the keys of a rule besides `others`.
pub struct RuleSection<'a> {
    pub section: Section<'a>,
    /// Those of its entries that belong to the rule.
    pub own: Vec<Node<'a>>,
    kind: Option<&'static Kind>,
}

impl<'a> RuleSection<'a> {
    pub fn open(node: Node<'a>, others: &[Field], example: &str) -> Option<Self> {
        let entries = node.entries(example)?;
        let named = entries.iter().find(|entry| entry.name == ALGORITHM.name);
        let kind = named.map_or(Some(&KINDS[0]), |&node| kind(node));
        // Any algorithm's options pass here, as a key of the wrong one deserves a better mend than a misspelled one.
        let all = KINDS
            .iter()
            .flat_map(|kind| kind.fields)
            .filter(|field| entries.iter().any(|entry| entry.name == field.name));
        let own: Vec<Field> =
            [ALGORITHM, OVERRIDES].iter().chain(kind.map_or(&[][..], |kind| kind.fields)).chain(all).copied().collect();
        let section = node.section(&[others, &own].concat(), example)?;
        let own: Vec<_> =
            entries.into_iter().filter(|entry| own.iter().any(|field| field.name == entry.name)).collect();
        let is_misspelled = section.is_misspelled(ALGORITHM.name);
        Some(Self { section, own, kind: kind.filter(|_| !is_misspelled) })
    }

    /// `name` is what the rule is stored under.
    pub fn read(&self, name: String, shards: &Shards) -> Option<Sharding> {
        let (section, kind, count) = (&self.section, self.kind?, shards.count());
        self.check_options(kind)?;
        let listed = section.optional(SHARDS.name);
        let targets = listed.map_or_else(|| Some((0..count).collect()), |node| targets(node, shards))?;
        let algorithm = (kind.read)(&Options { section, shards, places: targets.len() as u32 })?;
        let overrides = section.optional(OVERRIDES.name).and_then(|node| KeyMap::read(node, algorithm.reads(), shards));
        let tables = section.optional(TABLES.name).map_or(Some(1), |node| node.number(1..=MAX_TABLES))?;
        let rule = self.own.iter().map(|entry| (entry.name, entry.json())).collect();
        let sharding = Sharding::new(
            algorithm,
            targets,
            overrides.unwrap_or_default(),
            (count, tables),
            Some(Source { name, rule }),
        );
        let plain = Sharding::plain(count);
        Some(if sharding == plain { plain } else { sharding })
    }

    fn check_options(&self, kind: &Kind) -> Option<()> {
        let takes = |kind: &Kind, entry: &Node| kind.fields.iter().any(|field| field.name == entry.name);
        let mut outcome = Some(());
        for entry in self.own.iter().filter(|entry| !takes(kind, entry)) {
            if let Some(other) = KINDS.iter().find(|other| takes(other, entry)) {
                let fault = format!("`{}` is no option of the algorithm {}", entry.name, kind.name);
                outcome = entry.refuse(fault, format!("Remove it, or write algorithm = \"{}\"", other.name));
            }
        }
        outcome
    }
}

fn kind(node: Node) -> Option<&'static Kind> {
    let name = node.text(KINDS[0].name)?;
    let unknown = || names::unknown("algorithm", name, &KINDS.iter().map(|kind| kind.name).collect::<Vec<_>>());
    node.accept(KINDS.iter().find(|kind| kind.name == name).ok_or_else(unknown))
}

fn targets(node: Node, shards: &Shards) -> Option<Vec<u32>> {
    let list = node.accept(shards.list(node.text("0-63")?))?;
    if list.is_empty() { node.refuse("`shards` lists nothing", "Write a list such as \"0-63\"") } else { Some(list) }
}
