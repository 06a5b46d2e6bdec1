//! The part of the rules that decides where rows live and ids come from. Its serialized form is stored on the servers.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::fault::{Problem, quoted};
use crate::stored::{StoredDatabase, StoredTable};
use crate::{Naming, Part, Sequences, ShardList, Sharding, Shards, TableNames, names};

/// The most shards that a database may have.
pub const MAX_SHARDS: u32 = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub databases: BTreeMap<String, Database>,
}

impl Layout {
    /// The step from `earlier` at which keys that get their first shard are sought there, but not yet stored.
    /// `None` if no such step is needed.
    pub fn step_from(&self, earlier: &Self) -> Option<Self> {
        let mut step = self.clone();
        for (name, database) in &mut step.databases {
            for (table, rule) in database.tables.rules.values_mut() {
                let was = earlier.databases.get(name).and_then(|database| database.table(table));
                let shardings = was.and_then(|was| rule.on_same_key(was));
                let held = shardings
                    .filter(|(new, old)| new != old && new.extends(old))
                    .map(|(new, old)| new.holding_back(old));
                if let (TableRule::Sharded { sharding, .. }, Some(held)) = (rule, held) {
                    *sharding = held;
                }
            }
        }
        (step != *self).then_some(step)
    }

    /// Whether some shard is this schema on this group.
    pub fn places(&self, group: &str, schema: &str) -> bool {
        let mut shards = self.databases.values().flat_map(|database| database.groups.iter().zip(&database.schemas));
        shards.any(|(own_group, own_schema)| own_schema == schema && own_group == group)
    }
}

/// Where a table's rows live. A table with a rule exists on every shard, if only empty, so that any shard can
/// describe any statement. A table with no rule exists only on shard 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "StoredTable")]
pub enum TableRule {
    /// Each row is on the shard that its `key` column picks.
    Sharded { key: String, sharding: Sharding },
    /// Every shard has a copy.
    Broadcast,
    /// All rows are on this shard.
    Whole(u32),
}

impl TableRule {
    pub fn sharding(&self) -> Option<&Sharding> {
        if let Self::Sharded { sharding, .. } = self { Some(sharding) } else { None }
    }

    /// Whether the shard can hold any of the table's rows.
    pub fn uses(&self, shard: u32) -> bool {
        match self {
            Self::Sharded { sharding, .. } => sharding.homes().binary_search(&shard).is_ok(),
            Self::Broadcast => true,
            Self::Whole(home) => *home == shard,
        }
    }

    /// Both rules' shardings, if they have the same key. Column names ignore letter case.
    pub fn on_same_key<'a>(&'a self, other: &'a Self) -> Option<(&'a Sharding, &'a Sharding)> {
        match (self, other) {
            (Self::Sharded { key, sharding }, Self::Sharded { key: other_key, sharding: other }) => {
                (key.to_lowercase() == other_key.to_lowercase()).then_some((sharding, other))
            }
            _ => None,
        }
    }

    /// Whether both rules put every row in the same place.
    pub fn places_like(&self, other: &Self) -> bool {
        self.on_same_key(other).map_or_else(|| self == other, |(own, other)| own == other)
    }
}

impl fmt::Display for TableRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sharded { key, sharding } => write!(formatter, "sharded by {key} ({sharding})"),
            Self::Broadcast => formatter.write_str("broadcast"),
            Self::Whole(shard) => write!(formatter, "whole on shard {shard}"),
        }
    }
}

/// One logical database: its shards, each with a schema and a group, and its tables' rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "StoredDatabase", into = "StoredDatabase")]
pub struct Database {
    schema_naming: Naming,
    shard_naming: Option<Naming>,
    shards: Shards,
    /// By shard, as is `groups`.
    schemas: Vec<String>,
    groups: Vec<String>,
    tables: Tables,
    checkpoints: TableRule,
    pub(crate) sequences: Sequences,
}

impl Database {
    /// Each naming comes with what it gives.
    pub(crate) fn new(
        (schema_naming, schemas): (Naming, Vec<String>),
        (shard_naming, shards): (Option<Naming>, Shards),
        groups: Vec<String>,
        tables: Tables,
    ) -> Result<Self, Problem> {
        let mut shard_at = HashMap::new();
        for (shard, (group, schema)) in groups.iter().zip(&schemas).enumerate() {
            if let Some(twin) = shard_at.insert((group, schema.to_ascii_lowercase()), shard) {
                let fault =
                    format!("shards {twin} and {shard} are both the schema `{schema}` on group {}", quoted(group));
                return Err(Problem::new(fault, "Give the shards of one group different schemas"));
            }
        }
        let checkpoints = crate::job_tables::checkpoints_rule(shards.count());
        Ok(Self {
            schema_naming,
            shard_naming,
            shards,
            schemas,
            groups,
            tables,
            checkpoints,
            sequences: Sequences::default(),
        })
    }

    /// From 1 to [`MAX_SHARDS`].
    #[inline]
    pub fn shards(&self) -> u32 {
        self.schemas.len() as u32
    }

    /// The shard's physical schema, which needs no escaping between backticks. Other groups may have one of the
    /// same name. For a shard that does not exist it is empty, a name that every server refuses.
    #[inline]
    pub fn schema(&self, shard: u32) -> &str {
        self.schemas.get(shard as usize).map_or("", String::as_str)
    }

    /// The group that holds the shard. For a shard that does not exist it is empty, which is no group's name.
    #[inline]
    pub fn group(&self, shard: u32) -> &str {
        self.groups.get(shard as usize).map_or("", String::as_str)
    }

    /// Such as `dn1`, if the shards have names.
    pub fn shard_name(&self, shard: u32) -> Option<&str> {
        self.shards.name(shard)
    }

    /// The shard with this number or name.
    pub fn shard_called(&self, text: &str) -> Option<u32> {
        self.shards.get(text)
    }

    pub(crate) fn find_shard(&self, text: &str) -> Result<u32, Problem> {
        self.shards.find(text)
    }

    /// The rule of a table, ignoring letter case.
    pub fn table(&self, name: &str) -> Option<&TableRule> {
        if name == crate::CHECKPOINTS_TABLE {
            return Some(&self.checkpoints);
        }
        self.tables.rules.get(&name.to_lowercase()).map(|(_, rule)| rule)
    }

    /// Every table that has a rule, named as in the rules file.
    pub fn tables(&self) -> impl Iterator<Item = (&str, &TableRule)> {
        self.tables.rules.values().map(|(name, rule)| (name.as_str(), rule))
    }

    /// The physical names of a table that has others than its own, ignoring letter case.
    pub fn table_names(&self, table: &str) -> Option<&Arc<TableNames>> {
        self.renames_tables().then(|| self.tables.names.get(&table.to_lowercase()))?
    }

    /// Whether any table has physical names other than its own.
    #[inline]
    pub fn renames_tables(&self) -> bool {
        !self.tables.names.is_empty()
    }

    /// How many physical tables a table has on each shard.
    pub fn tables_a_shard(&self, table: &str) -> u32 {
        self.table_names(table).map_or(1, |names| names.tables())
    }

    /// What a server calls a table.
    pub fn physical<'a>(&'a self, table: &'a str, part: Part) -> &'a str {
        self.table_names(table).map_or(table, |names| names.of(part))
    }

    /// The table that has a physical one with this name, on any shard and ignoring letter case.
    pub fn owner_of(&self, physical: &str) -> Option<&TableNames> {
        self.renames_tables().then(|| self.tables.owners.get(&physical.to_lowercase()).map(|names| &**names))?
    }

    /// The table that one in a shard's schema belongs to, with its number there. `None` if no statement can reach
    /// it: it has the name of another shard's table, or the logical name of a table that has other names.
    pub fn logical<'a>(&'a self, shard: u32, physical: &'a str) -> Option<(&'a str, u32)> {
        match self.owner_of(physical) {
            Some(names) => Some((names.logical(), names.number_of(shard, physical)?)),
            None => self.table_names(physical).is_none().then_some((physical, 0)),
        }
    }

    pub fn sequences(&self) -> &Sequences {
        &self.sequences
    }

    pub fn schema_naming(&self) -> &Naming {
        &self.schema_naming
    }

    pub fn shard_naming(&self) -> Option<&Naming> {
        self.shard_naming.as_ref()
    }

    /// The schema that one more shard would have, if a pattern gives it a new one.
    pub fn schema_after_last(&self) -> Option<String> {
        self.schema_naming.of(self.shards()).filter(|schema| !self.schemas.contains(schema))
    }

    /// The shards of each group that holds any.
    pub fn placement(&self) -> BTreeMap<&str, ShardList> {
        let mut placement = BTreeMap::<_, ShardList>::new();
        for shard in 0..self.shards() {
            placement.entry(self.group(shard)).or_default().insert(shard);
        }
        placement
    }
}

/// Each map is by name in lower case.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tables {
    /// Each with the table's name as it was written.
    rules: BTreeMap<String, (String, TableRule)>,
    names: BTreeMap<String, Arc<TableNames>>,
    /// By physical name.
    owners: Arc<HashMap<String, Arc<TableNames>>>,
}

/// The owners follow from the names.
impl PartialEq for Tables {
    fn eq(&self, other: &Self) -> bool {
        self.rules == other.rules && self.names == other.names
    }
}

impl Eq for Tables {}

impl Tables {
    /// `pattern` gives the physical names.
    pub fn add(&mut self, name: &str, mut rule: TableRule, pattern: Option<&str>, shards: u32) -> Result<(), Problem> {
        names::check_table(name)?;
        if let TableRule::Sharded { sharding, .. } = &mut rule
            && let Some(equal) =
                self.rules.values().filter_map(|(_, rule)| rule.sharding()).find(|own| *own == sharding)
        {
            *sharding = equal.clone();
        }
        let (folded, tables) = (name.to_lowercase(), rule.sharding().map_or(1, Sharding::tables));
        if let Some((twin, _)) = self.rules.insert(folded.clone(), (name.to_owned(), rule)) {
            return Err(Problem::new(
                format!("the tables {} and {} differ only in letter case", quoted(&twin), quoted(name)),
                "Keep one: a rule applies to every spelling",
            ));
        }
        if let Some(owner) = self.owners.get(&folded) {
            return Err(name_taken(name, owner.logical(), name));
        }
        let Some(names) = TableNames::new(name, pattern, shards, tables)?.map(Arc::new) else { return Ok(()) };
        for physical in names.all() {
            let folded = physical.to_lowercase();
            let ruled = self.rules.get(&folded).map(|(other, _)| other.clone());
            let owner =
                Arc::make_mut(&mut self.owners).insert(folded, names.clone()).map(|owner| owner.logical().to_owned());
            if let Some(other) = ruled.into_iter().chain(owner).find(|other| other != name) {
                return Err(name_taken(physical, &other, name));
            }
        }
        self.names.insert(folded, names);
        Ok(())
    }
}

fn name_taken(physical: &str, first: &str, second: &str) -> Problem {
    let fault = format!("the name {} would belong to both {} and {}", quoted(physical), quoted(first), quoted(second));
    Problem::new(fault, "Give one of them another `name`")
}

/// The group of each shard, while a placement is being read.
pub(crate) struct Placement<'a>(&'a Shards, Vec<Option<String>>);

impl<'a> Placement<'a> {
    pub fn new(shards: &'a Shards) -> Self {
        Self(shards, vec![None; shards.count() as usize])
    }

    pub fn place(&mut self, group: &str, list: &str) -> Result<(), Problem> {
        let mut repeated = ShardList::default();
        for shard in ShardList::among(list, self.0)?.iter() {
            if self.1[shard as usize].replace(group.to_owned()).is_some() {
                repeated.insert(shard);
            }
        }
        if repeated.is_empty() {
            return Ok(());
        }
        let fault = format!("placed twice, on {} and on another group: {}", quoted(group), repeated.in_words());
        Err(Problem::new(fault, "Give each shard to one group"))
    }

    pub fn finish(self) -> Result<Vec<String>, Problem> {
        let unplaced: ShardList = (0..).zip(&self.1).filter(|(_, group)| group.is_none()).map(|(n, _)| n).collect();
        if unplaced.is_empty() {
            return Ok(self.1.into_iter().flatten().collect());
        }
        Err(Problem::new(format!("placed nowhere: {}", unplaced.in_words()), "Give each shard to one group"))
    }
}

/// The schema of each shard.
pub(crate) fn schema_names(naming: &Naming, shards: u32) -> Result<Vec<String>, Problem> {
    let schemas = naming.expand("schema", shards)?;
    schemas.iter().try_for_each(|schema| names::check_schema(schema)).map(|()| schemas)
}
