//! What the primaries hold at one moment, as a value.

use std::collections::{BTreeMap, BTreeSet};

use mysql_async::Conn;
use rhumb_rules::{Database, Layout, ShardList, is_reserved_table};

use super::connect::{is_read_only, is_true, select};
use super::job_tables::{self, JobTable};
use super::record::{self, Record};
use super::{ControlError, own_tables};

/// What one group's primary holds.
#[derive(Debug)]
pub struct GroupState {
    /// For messages: "group a (10.0.0.1:3306)".
    pub label: String,
    pub read_only: bool,
    pub record: Option<Record>,
    pub missing_own_tables: Vec<&'static str>,
    ignores_case: bool,
    /// The users' tables in every schema that the account can see. Views hold no rows and are left out.
    schemas: BTreeMap<String, BTreeSet<String>>,
    /// Rhumb's own, likewise.
    reserved: BTreeMap<String, BTreeSet<String>>,
}

impl GroupState {
    pub async fn read(conn: &mut Conn, label: String) -> Result<Self, ControlError> {
        let mut state = Self {
            label,
            read_only: is_read_only(conn).await?,
            record: record::read(conn).await?,
            missing_own_tables: own_tables::missing(conn).await?,
            ignores_case: is_true(conn, "SELECT @@lower_case_table_names").await?,
            schemas: BTreeMap::new(),
            reserved: BTreeMap::new(),
        };
        for schema in select::<String>(conn, "SELECT schema_name FROM information_schema.schemata").await? {
            state.schemas.entry(state.schema_key(&schema)).or_default();
        }
        let tables = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type NOT LIKE '%VIEW'";
        for (schema, table) in select::<(String, String)>(conn, tables).await? {
            let key = state.schema_key(&schema);
            let listed = if is_reserved_table(&table) { &mut state.reserved } else { &mut state.schemas };
            listed.entry(key).or_default().insert(table);
        }
        Ok(state)
    }

    pub fn has_schema(&self, schema: &str) -> bool {
        self.schemas.contains_key(&self.schema_key(schema))
    }

    pub fn holds_tables(&self, schema: &str) -> bool {
        self.tables(schema).next().is_some()
    }

    pub fn tables(&self, schema: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.schemas.get(&self.schema_key(schema)).into_iter().flatten().map(String::as_str)
    }

    /// Those of `shards` whose schema is not on this server.
    pub fn missing_shards(&self, database: &Database, shards: &ShardList) -> ShardList {
        shards.iter().filter(|&shard| !self.has_schema(database.schema(shard))).collect()
    }

    /// Those that the shards of `group` lack.
    pub(super) fn missing_job_tables(&self, layout: &Layout, group: &str) -> Vec<JobTable> {
        let mut missing = Vec::new();
        for database in layout.databases.values() {
            for shard in (0..database.shards()).filter(|&shard| database.group(shard) == group) {
                let schema = database.schema(shard);
                missing.extend(job_tables::missing(shard, schema, self.reserved.get(&self.schema_key(schema))));
            }
        }
        missing
    }

    fn schema_key(&self, schema: &str) -> String {
        if self.ignores_case { schema.to_lowercase() } else { schema.to_owned() }
    }
}

/// The state of each group whose primary answered.
#[derive(Debug, Default)]
pub struct Survey {
    pub groups: BTreeMap<String, GroupState>,
}

impl Survey {
    /// The records with the highest version. They differ only if servers of two clusters are mixed.
    pub fn newest_records(&self) -> impl Iterator<Item = &Record> {
        let newest = self.records().map(|record| record.version).max();
        self.records().filter(move |record| Some(record.version) == newest)
    }

    /// Every layout by which rows may have been stored. After an interrupted apply, running proxies still use
    /// the one before the newest. An older record on a group that it gives no shard is only a leftover.
    pub fn layouts_in_force(&self) -> Vec<&Layout> {
        let holds_shards = |record: &&Record| {
            record.layout.databases.values().any(|database| database.placement().contains_key(record.group.as_str()))
        };
        let mut layouts = Vec::new();
        for record in self.newest_records().chain(self.records().filter(holds_shards)) {
            if !layouts.contains(&&record.layout) {
                layouts.push(&record.layout);
            }
        }
        layouts
    }

    /// The tables that exist where `database` puts its shards, by their logical names, each with the shards that
    /// have any of it.
    pub fn tables<'a>(&'a self, database: &'a Database) -> BTreeMap<&'a str, ShardList> {
        let mut tables = BTreeMap::<_, ShardList>::new();
        for (shard, physical) in self.physical_tables(database) {
            tables
                .entry(database.logical(shard, physical).map_or(physical, |(table, _)| table))
                .or_default()
                .insert(shard);
        }
        tables
    }

    /// Each with its shard.
    pub fn physical_tables<'a>(&'a self, database: &'a Database) -> impl Iterator<Item = (u32, &'a str)> {
        (0..database.shards()).flat_map(move |shard| {
            let state = self.groups.get(database.group(shard));
            state
                .into_iter()
                .flat_map(move |state| state.tables(database.schema(shard)))
                .map(move |table| (shard, table))
        })
    }

    /// The shards of `database` that hold any table.
    pub fn occupied_shards(&self, database: &Database) -> ShardList {
        self.tables(database).values().flat_map(ShardList::iter).collect()
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        self.groups.values().filter_map(|state| state.record.as_ref())
    }
}
