//! Which unique and foreign keys hold across shards, given that each server checks them within one.

use rhumb_rules::{Database, DatabaseOptions, TableRule};

use crate::catalog::{Column, Filled, Table, UniqueKey, same_name};
use crate::routing::KeyRule;

#[derive(Debug, Clone, Copy)]
pub struct Constraints<'a> {
    pub database: &'a str,
    pub rules: &'a Database,
    pub options: &'a DatabaseOptions,
}

#[derive(Debug, Clone, Default)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub parent: String,
    pub parent_columns: Vec<String>,
    /// It has ON UPDATE CASCADE.
    pub follows_parent: bool,
    /// It has SET NULL or SET DEFAULT.
    pub resets_child: bool,
}

/// Why a key does not hold, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Breach {
    pub cause: String,
    pub mend: String,
}

impl Constraints<'_> {
    /// The keys that rows on two shards could break, and that the rules do not accept as such.
    pub fn unenforced<'t>(&self, name: &str, table: &'t Table) -> Vec<&'t UniqueKey> {
        let Some(key) = self.spreading_key(name) else { return Vec::new() };
        let id = table.columns.iter().find(|column| column.filled == Filled::AutoIncrement);
        let is_together = self.keeps_equal_keys_together(name, table);
        let holds = |unique: &UniqueKey| {
            is_together && unique.has(key)
                || id.is_some_and(|id| unique.has(&id.name))
                || self.accepted(name).iter().any(|accepted| same_name(accepted, &unique.name))
        };
        table.unique_keys.iter().filter(|unique| !holds(unique)).collect()
    }

    pub fn unique_breach(&self, name: &str, table: &Table) -> Option<Breach> {
        let (unenforced, key) = (self.unenforced(name, table), self.spreading_key(name)?);
        let mut names: Vec<_> = unenforced.iter().map(|unique| unique.name.as_str()).collect();
        names.dedup();
        let (why, mend) = match unenforced.first()?.has(key) {
            true => (
                format!("the rule tells letter case apart and {key} does not"),
                format!("give {key} a binary collation"),
            ),
            false => (format!("it lacks the whole of {key}"), format!("include {key}")),
        };
        let all = self.accepted(name).iter().map(String::as_str).chain(names.iter().copied());
        let list: Vec<_> = all.map(|name| format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))).collect();
        Some(Breach {
            cause: format!("the unique key {} of {name} would hold only within a shard, as {why}", names[0]),
            mend: format!(
                "{mend}, or accept that with unique_per_shard = [{}] for {name} in [databases.{}.tables]",
                list.join(", "),
                self.database
            ),
        })
    }

    pub fn foreign_breach(&self, name: &str, table: &Table, foreign: &ForeignKey) -> Option<Breach> {
        let position = |columns: &[String], key: &str| columns.iter().position(|column| same_name(column, key));
        let own_key = self.spreading_key(name).and_then(|key| Some((key, position(&foreign.columns, key)?)));
        let parent_rule = self.rules.table(&foreign.parent);
        let is_local = match (self.rules.table(name), parent_rule) {
            (None, None | Some(TableRule::Whole(0))) | (_, Some(TableRule::Broadcast)) => true,
            (Some(TableRule::Whole(own)), Some(TableRule::Whole(parent))) => own == parent,
            (Some(TableRule::Sharded { sharding, .. }), Some(TableRule::Sharded { key, sharding: parents })) => {
                let pairs_keys = own_key.is_some_and(|(_, own)| position(&foreign.parent_columns, key) == Some(own));
                sharding.is_within(parents)
                    && (!parents.is_spread() || pairs_keys && self.keeps_equal_keys_together(name, table))
            }
            _ => self.rules.shards() * self.rules.tables_a_shard(&foreign.parent) == 1,
        };
        let subject = format!("the foreign key from {name} to {}", foreign.parent);
        if !is_local {
            return Some(Breach {
                cause: format!("{subject} would have to look at another shard"),
                mend: "give both tables the same rule and include their keys in it, or leave it out".to_owned(),
            });
        }
        // A sharded parent's own key changes only within its physical table, and so within the child's.
        let is_placed_alike =
            self.rules.table(name).and_then(TableRule::sharding) == parent_rule.and_then(TableRule::sharding);
        let moves = foreign.resets_child || foreign.follows_parent && !is_placed_alike;
        own_key.filter(|_| moves).map(|(key, _)| Breach {
            cause: format!("{subject} would change the key {key} without moving the row"),
            mend: "use RESTRICT in place of SET NULL, SET DEFAULT and ON UPDATE CASCADE".to_owned(),
        })
    }

    /// The table's key, if its rows can be on more than one shard.
    fn spreading_key(&self, name: &str) -> Option<&str> {
        match self.rules.table(name)? {
            TableRule::Sharded { key, sharding } if sharding.is_spread() => Some(key),
            _ => None,
        }
    }

    fn keeps_equal_keys_together(&self, name: &str, table: &Table) -> bool {
        let Some(TableRule::Sharded { key, sharding }) = self.rules.table(name) else { return true };
        let rule = |column: &Column| KeyRule::new(name, column, sharding, self.rules.shards());
        table.position(key).and_then(|at| rule(&table.columns[at])).is_none_or(|rule| rule.keeps_equal_keys_together())
    }

    fn accepted(&self, name: &str) -> &[String] {
        self.options.unique_per_shard(name)
    }
}
