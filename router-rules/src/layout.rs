//! The part of the rules that decides where rows live.
//!
//! Its serialized form is stored on the servers. A later release may add optional fields, which it leaves out
//! while they are unused, and enum variants. Every type here refuses what it does not know, so an older program
//! never routes by half of a layout.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::fault::{Problem, quoted};
use crate::{Algorithm, ShardList, names};

/// The most shards that a database may have.
pub const MAX_SHARDS: u32 = 4096;
const SHARD_PLACEHOLDER: &str = "{shard}";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub databases: BTreeMap<String, Database>,
}

/// Where a table's rows live. A table with no rule lives whole on shard 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum TableRule {
    /// Each row is on the shard that its `key` column picks.
    Sharded { key: String, algorithm: Algorithm },
    /// Every shard has a copy.
    Broadcast,
}

impl TableRule {
    /// Whether both rules put every row in the same place. Column names ignore letter case.
    pub fn places_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Sharded { key, algorithm }, Self::Sharded { key: other_key, algorithm: other_algorithm }) => {
                key.to_lowercase() == other_key.to_lowercase() && algorithm == other_algorithm
            }
            _ => self == other,
        }
    }
}

impl fmt::Display for TableRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sharded { key, algorithm } => write!(formatter, "sharded by {key} ({algorithm})"),
            Self::Broadcast => formatter.write_str("broadcast"),
        }
    }
}

/// One logical database: its shards, each with a schema and a group, and its tables' rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "StoredDatabase", into = "StoredDatabase")]
pub struct Database {
    schema_pattern: String,
    /// By shard, as is `groups`.
    schemas: Vec<String>,
    groups: Vec<String>,
    tables: Tables,
}

impl Database {
    /// `schemas` is what `schema_names` gives for the pattern, and `groups` is as long.
    pub(crate) fn new(schema_pattern: &str, schemas: Vec<String>, groups: Vec<String>, tables: Tables) -> Self {
        Self { schema_pattern: schema_pattern.to_owned(), schemas, groups, tables }
    }

    /// From 1 to [`MAX_SHARDS`].
    #[inline]
    pub fn shards(&self) -> u32 {
        self.schemas.len() as u32
    }

    /// The shard's physical schema, which needs no escaping between backticks.
    /// For a shard that does not exist it is empty, a name that every server refuses.
    #[inline]
    pub fn schema(&self, shard: u32) -> &str {
        self.schemas.get(shard as usize).map_or("", String::as_str)
    }

    /// The group that holds the shard. For a shard that does not exist it is empty, which is no group's name.
    #[inline]
    pub fn group(&self, shard: u32) -> &str {
        self.groups.get(shard as usize).map_or("", String::as_str)
    }

    /// The rule of a table, ignoring letter case.
    pub fn table(&self, name: &str) -> Option<&TableRule> {
        self.tables.0.get(&name.to_lowercase()).map(|(_, rule)| rule)
    }

    /// Every table that has a rule, named as in the rules file.
    pub fn tables(&self) -> impl Iterator<Item = (&str, &TableRule)> {
        self.tables.0.values().map(|(name, rule)| (name.as_str(), rule))
    }

    /// As in the rules file: `shop_{shard}`.
    pub fn schema_pattern(&self) -> &str {
        &self.schema_pattern
    }

    /// The schema that one more shard would have. A pattern without `{shard}` has none.
    pub fn schema_after_last(&self) -> Option<String> {
        self.schema_pattern.contains(SHARD_PLACEHOLDER).then(|| schema_name(&self.schema_pattern, self.shards()))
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

/// Each table's name and rule, by its name in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tables(BTreeMap<String, (String, TableRule)>);

impl Tables {
    pub fn add(&mut self, name: &str, rule: TableRule) -> Result<(), Problem> {
        names::check_table(name)?;
        match self.0.insert(name.to_lowercase(), (name.to_owned(), rule)) {
            None => Ok(()),
            Some((twin, _)) => Err(Problem::new(
                format!("the tables {} and {} differ only in letter case", quoted(&twin), quoted(name)),
                "Keep one: a rule applies to every spelling",
            )),
        }
    }
}

/// The group of each shard, while a placement is being read.
pub(crate) struct Placement(Vec<Option<String>>);

impl Placement {
    pub fn new(shards: u32) -> Self {
        Self(vec![None; shards as usize])
    }

    pub fn place(&mut self, group: &str, list: &str) -> Result<(), Problem> {
        let list = ShardList::parse(list, self.0.len() as u32)?;
        let mut repeated = ShardList::default();
        for shard in list.iter() {
            if self.0[shard as usize].replace(group.to_owned()).is_some() {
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
        let unplaced: ShardList = (0..).zip(&self.0).filter(|(_, group)| group.is_none()).map(|(n, _)| n).collect();
        if unplaced.is_empty() {
            return Ok(self.0.into_iter().flatten().collect());
        }
        Err(Problem::new(format!("placed nowhere: {}", unplaced.in_words()), "Give each shard to one group"))
    }
}

fn schema_name(pattern: &str, shard: u32) -> String {
    pattern.replace(SHARD_PLACEHOLDER, &shard.to_string())
}

/// The schema of each shard.
pub(crate) fn schema_names(pattern: &str, shards: u32) -> Result<Vec<String>, Problem> {
    if shards > 1 && !pattern.contains(SHARD_PLACEHOLDER) {
        let fault = format!("the pattern {} gives every shard the same schema", quoted(pattern));
        return Err(Problem::new(fault, "Put {shard} in it, as in \"shop_{shard}\""));
    }
    let schema_of = |shard: u32| {
        let schema = schema_name(pattern, shard);
        names::check_schema(&schema).map(|()| schema)
    };
    (0..shards).map(schema_of).collect()
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredDatabase {
    shards: u32,
    schema: String,
    placement: BTreeMap<String, String>,
    tables: BTreeMap<String, TableRule>,
}

impl From<Database> for StoredDatabase {
    fn from(database: Database) -> Self {
        Self {
            shards: database.shards(),
            placement: database.placement().iter().map(|(&group, list)| (group.to_owned(), list.to_string())).collect(),
            schema: database.schema_pattern,
            tables: database.tables.0.into_values().collect(),
        }
    }
}

impl StoredDatabase {
    fn validated(self) -> Result<Database, Problem> {
        let mut placement = Placement::new(self.shards);
        for (group, list) in &self.placement {
            names::check_group(group)?;
            placement.place(group, list)?;
        }
        let mut tables = Tables::default();
        for (name, rule) in self.tables {
            tables.add(&name, rule)?;
        }
        Ok(Database::new(&self.schema, schema_names(&self.schema, self.shards)?, placement.finish()?, tables))
    }
}

impl TryFrom<StoredDatabase> for Database {
    type Error = String;

    fn try_from(stored: StoredDatabase) -> Result<Self, String> {
        if !(1..=MAX_SHARDS).contains(&stored.shards) {
            return Err(format!("{} shards are not from 1 to {MAX_SHARDS}", stored.shards));
        }
        stored.validated().map_err(|problem| problem.fault)
    }
}
