//! A database as the servers store it.
//!
//! A later release may add optional fields, which it leaves out while they are unused, and enum variants. Every type
//! here refuses what it does not know, so an older program never routes by half of a layout.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::fault::{Problem, quoted};
use crate::layout::{Placement, Tables, schema_names};
use crate::{Database, MAX_SHARDS, Naming, Sequences, Sharding, Shards, TableRule, names, read};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredDatabase {
    shards: u32,
    schema: Naming,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    names: Option<Naming>,
    placement: BTreeMap<String, String>,
    /// As the rules file has them, and read by the same code.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    rules: BTreeMap<String, serde_json::Value>,
    tables: BTreeMap<String, StoredTable>,
    /// By table: the pattern of its physical names, unless they are its own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    table_names: BTreeMap<String, String>,
    /// By table, while an edit is being applied: the rule whose keys are the only ones that may be stored.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    stored_by: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Sequences::is_empty")]
    sequences: Sequences,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum StoredTable {
    Sharded { key: String, algorithm: Plain },
    Ruled { key: String, rule: String },
    Broadcast,
    Shard(u32),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Plain {
    Modulo,
}

impl From<TableRule> for StoredTable {
    fn from(rule: TableRule) -> Self {
        match rule {
            TableRule::Sharded { key, sharding } => match sharding.source() {
                Some(source) => Self::Ruled { key, rule: source.name.clone() },
                None => Self::Sharded { key, algorithm: Plain::Modulo },
            },
            TableRule::Broadcast => Self::Broadcast,
            TableRule::Whole(shard) => Self::Shard(shard),
        }
    }
}

impl From<Database> for StoredDatabase {
    fn from(database: Database) -> Self {
        let mut rules = BTreeMap::new();
        for source in database.tables().filter_map(|(_, rule)| rule.sharding()?.source()) {
            rules.entry(source.name.clone()).or_insert_with(|| source.rule.clone());
        }
        let mut stored_by = BTreeMap::new();
        for (table, earlier) in
            database.tables().filter_map(|(table, rule)| Some((table, rule.sharding()?.stored_by()?)))
        {
            // Plain modulo has no source, and holds no key back.
            let Some(source) = earlier.source() else { continue };
            let name = format!("earlier.{}", source.name);
            rules.entry(name.clone()).or_insert_with(|| source.rule.clone());
            stored_by.insert(table.to_owned(), name);
        }
        let pattern =
            |(table, _): (&str, _)| Some((table.to_owned(), database.table_names(table)?.pattern().to_owned()));
        Self {
            stored_by,
            sequences: database.sequences().clone(),
            table_names: database.tables().filter_map(pattern).collect(),
            shards: database.shards(),
            schema: database.schema_naming().clone(),
            names: database.shard_naming().cloned(),
            placement: database.placement().iter().map(|(&group, list)| (group.to_owned(), list.to_string())).collect(),
            rules,
            tables: database.tables().map(|(name, rule)| (name.to_owned(), rule.clone().into())).collect(),
        }
    }
}

impl StoredDatabase {
    fn validated(self) -> Result<Database, Problem> {
        let shards =
            self.names.as_ref().map_or(Ok(Shards::unnamed(self.shards)), |names| Shards::named(self.shards, names))?;
        let mut placement = Placement::new(&shards);
        for (group, list) in &self.placement {
            names::check_group(group)?;
            placement.place(group, list)?;
        }
        let groups = placement.finish()?;
        let read = |(name, rule)| Ok((name, read::stored_rule(name, rule, &shards)?));
        let rules = self
            .rules
            .iter()
            .map(|(name, rule)| (name.as_str(), rule))
            .map(read)
            .collect::<Result<BTreeMap<_, _>, _>>()?;
        let (plain, mut tables) = (Sharding::plain(self.shards), Tables::default());
        let named =
            |rule: &str| rules.get(rule).ok_or_else(|| Problem::new(format!("there is no rule {}", quoted(rule)), ""));
        for (name, table) in self.tables {
            let earlier = self.stored_by.get(&name).map(|rule| named(rule)).transpose()?;
            let sharded = |key, sharding: &Sharding| TableRule::Sharded {
                key,
                sharding: earlier.map_or_else(|| sharding.clone(), |earlier| sharding.holding_back(earlier)),
            };
            let rule = match table {
                StoredTable::Sharded { key, .. } => sharded(key, &plain),
                StoredTable::Ruled { key, rule } => sharded(key, named(&rule)?),
                StoredTable::Broadcast => TableRule::Broadcast,
                StoredTable::Shard(shard) => TableRule::Whole(shards.find(&shard.to_string())?),
            };
            tables.add(&name, rule, self.table_names.get(&name).map(String::as_str), self.shards)?;
        }
        let schemas = schema_names(&self.schema, self.shards)?;
        let mut database = Database::new((self.schema, schemas), (self.names, shards), groups, tables)?;
        database.sequences = self.sequences;
        Ok(database)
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
