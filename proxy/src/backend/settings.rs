//! A client's variables, which are carried to whichever connection serves it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rhumb_planner::{Setting, quote_name};

/// Set for one statement at a time, and of no weight when a statement is prepared.
const CLOCK: &str = "timestamp";
const JOIN: &str = "max_join_size";
/// Its value may end in a COLLATE, which only SET NAMES can give it.
pub(super) const RESULTS: &str = "character_set_results";

/// The variables that differ from the server's defaults, each with an SQL expression for its value.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings {
    /// Equal where a prepared statement can be shared.
    system_hash: u64,
    /// The same for one that may name a user variable, whose type MySQL fixes when it prepares.
    full_hash: u64,
    values: BTreeMap<Setting, String>,
}

impl Settings {
    pub fn with(&self, changes: impl IntoIterator<Item = (Setting, String)>) -> Arc<Self> {
        let mut values = self.values.clone();
        values.extend(changes);
        Self::of(values)
    }

    /// With `variables` as `earlier` has them.
    pub fn restored(&self, variables: &[Setting], earlier: &Self) -> Arc<Self> {
        let mut values = self.values.clone();
        values.retain(|name, _| !variables.contains(name));
        values.extend(variables.iter().filter_map(|name| Some((name.clone(), earlier.values.get(name)?.clone()))));
        Self::of(values)
    }

    fn of(values: BTreeMap<Setting, String>) -> Arc<Self> {
        let hash = |with_users: bool| {
            let shapes_statements = |(name, _): &(&Setting, _)| match name {
                Setting::System(name) => name != CLOCK,
                Setting::User(_) => with_users,
            };
            let mut hasher = DefaultHasher::new();
            values.iter().filter(shapes_statements).for_each(|entry| entry.hash(&mut hasher));
            hasher.finish()
        };
        Arc::new(Self { system_hash: hash(false), full_hash: hash(true), values })
    }

    pub fn with_system<const N: usize>(&self, changes: [(&str, &str); N]) -> Arc<Self> {
        self.with(changes.map(|(name, value)| (Setting::System(name.to_owned()), value.to_owned())))
    }

    /// Makes NOW() give `seconds` since 1970.
    pub fn with_clock(&self, seconds: &str) -> Arc<Self> {
        self.with_system([(CLOCK, seconds)])
    }

    /// The value as an SQL expression, if the client has set one.
    pub fn system(&self, name: &str) -> Option<&str> {
        self.get(&Setting::System(name.to_owned()))
    }

    pub fn get(&self, variable: &Setting) -> Option<&str> {
        self.values.get(variable).map(String::as_str)
    }

    pub fn sql_mode<'a>(&'a self, default: &'a str) -> &'a str {
        self.system("sql_mode").map_or(default, |literal| literal.trim_matches('\''))
    }

    pub fn names(&self) -> impl Iterator<Item = &Setting> {
        self.values.keys()
    }

    pub fn client_charset(&self) -> &str {
        self.system("character_set_client").map_or("utf8mb4", |literal| literal.trim_matches('\''))
    }

    /// `None` where results are not converted.
    pub fn results_charset(&self) -> Option<&str> {
        self.system(RESULTS)?.split('\'').nth(1)
    }

    pub fn size(&self) -> usize {
        self.values.values().map(|value| value.len() + size_of::<(Setting, String)>()).sum()
    }

    /// Equal for settings under which a server prepares `sql` alike.
    #[inline]
    pub(super) fn hash_for(&self, sql: &[u8]) -> u64 {
        if self.full_hash != self.system_hash && sql.contains(&b'@') { self.full_hash } else { self.system_hash }
    }

    /// The assignments that turn a connection with these settings into one with `wanted`.
    pub(super) fn assignments_for(&self, wanted: &Self) -> Vec<String> {
        let dropped = self.values.keys().filter(|name| !wanted.values.contains_key(name)).map(|name| (name, None));
        let results = wanted.system(RESULTS).filter(|value| value.contains(" COLLATE "));
        let names = results.filter(|_| self.system(RESULTS) != results).map(|value| format!("NAMES {value}"));
        let is_due = |(name, value): &(&Setting, &String)| match name {
            Setting::System(name) if name == RESULTS && results.is_some() => false,
            Setting::System(name)
                if names.is_some() && ["character_set_client", "collation_connection"].contains(&&**name) =>
            {
                true
            }
            // Setting the one, which comes first, changes the other.
            Setting::System(name) if name == "sql_big_selects" && self.system(JOIN) != wanted.system(JOIN) => true,
            _ => self.values.get(name) != Some(value),
        };
        let changed = wanted.values.iter().filter(is_due);
        let assign = |(name, value): (&Setting, Option<&String>)| match name {
            // On MySQL, DEFAULT turns these off.
            Setting::System(name)
                if ["foreign_key_checks", "unique_checks"].contains(&name.as_str()) && value.is_none() =>
            {
                format!("@@session.{name} = @@global.{name}")
            }
            Setting::System(name) => format!("@@session.{name} = {}", value.map_or("DEFAULT", String::as_str)),
            Setting::User(name) => match value {
                Some(value) => format!("@{} = {value}", quote_name(name)),
                // NULL alone would leave it the type and the character set that another client gave it.
                None => format!("@{0} = _binary '', @{0} = CAST(NULL AS BINARY)", quote_name(name)),
            },
        };
        let assignments = dropped.chain(changed.map(|(name, value)| (name, Some(value)))).map(assign);
        names.iter().cloned().chain(assignments).collect()
    }
}
