//! The physical tables that hold one logical table's rows, and their names.

use std::collections::HashSet;
use std::fmt;

use crate::fault::{Problem, quoted};
use crate::{names, naming};

/// The most physical tables that one table may have on a shard.
pub const MAX_TABLES: u32 = 1024;
/// The most that it may have on all shards together.
const MAX_PARTS: u32 = 65_536;

/// One physical table: its shard, and its number there. Most tables have only number 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Part {
    pub shard: u32,
    pub table: u32,
}

impl Part {
    /// Its place in a list that has each shard's first table, then each one's second, and so on.
    #[inline]
    pub fn index(self, shards: u32) -> usize {
        (self.table * shards + self.shard) as usize
    }

    /// The inverse of [`Part::index`].
    pub fn at(index: usize, shards: u32) -> Self {
        Self { shard: index as u32 % shards, table: index as u32 / shards }
    }

    /// The first `tables` of a shard.
    pub fn all_of(shard: u32, tables: u32) -> impl Iterator<Item = Self> + Clone {
        (0..tables).map(move |table| Self { shard, table })
    }
}

/// The shard's first table.
impl From<u32> for Part {
    #[inline]
    fn from(shard: u32) -> Self {
        Self { shard, table: 0 }
    }
}

/// The names of a table that the servers do not know by its own. They need no escaping between backticks.
#[derive(Debug, PartialEq, Eq)]
pub struct TableNames {
    logical: String,
    pattern: String,
    tables: u32,
    /// Shard by shard.
    names: Vec<String>,
}

impl TableNames {
    /// `None` if the table has its own name on every shard.
    pub(crate) fn new(logical: &str, pattern: Option<&str>, shards: u32, tables: u32) -> Result<Option<Self>, Problem> {
        let numbered = || (tables > 1).then(|| format!("{logical}_{{table}}"));
        let Some(pattern) = pattern.map(str::to_owned).or_else(numbered) else { return Ok(None) };
        if shards * tables > MAX_PARTS {
            let fault = format!("{tables} tables on each of {shards} shards are more than {MAX_PARTS}");
            return Err(Problem::new(fault, "Use fewer tables a shard"));
        }
        let mut all = Vec::new();
        for shard in 0..shards {
            let mut seen = HashSet::new();
            for part in Part::all_of(shard, tables) {
                let name = naming::fill_table(&pattern, part)?;
                names::check_physical_table(&name)?;
                if !seen.insert(name.to_ascii_lowercase()) {
                    return Err(Problem::new(
                        format!("the pattern {} gives two tables of a shard the same name", quoted(&pattern)),
                        "Put {table} in it, as in \"orders_{table}\"",
                    ));
                }
                all.push(name);
            }
        }
        let is_own = all.iter().all(|name| name == logical);
        Ok((!is_own).then(|| Self { logical: logical.to_owned(), pattern, tables, names: all }))
    }

    /// As the rules file spells it.
    pub fn logical(&self) -> &str {
        &self.logical
    }

    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// How many there are on each shard.
    pub fn tables(&self) -> u32 {
        self.tables
    }

    /// A statement may join it to a table with more parts, so a higher number counts round. For a shard that does
    /// not exist the name is empty, which every server refuses.
    #[inline]
    pub fn of(&self, part: Part) -> &str {
        let index = part.shard as usize * self.tables as usize + (part.table % self.tables) as usize;
        self.names.get(index).map_or("", String::as_str)
    }

    /// The number of the shard's table with this name, ignoring letter case.
    pub fn number_of(&self, shard: u32, name: &str) -> Option<u32> {
        (0..self.tables).find(|&table| self.of(Part { shard, table }).eq_ignore_ascii_case(name))
    }

    /// The name that one more table on the shard would have, if that is a new one.
    pub fn after_last(&self, shard: u32) -> Option<String> {
        let name = naming::fill_table(&self.pattern, Part { shard, table: self.tables }).ok()?;
        self.number_of(shard, &name).is_none().then_some(name)
    }

    /// Whether this is the name of a shard's first table, even if there is no such shard.
    pub fn starts_shard(&self, shard: u32, name: &str) -> bool {
        naming::fill_table(&self.pattern, shard.into()).is_ok_and(|first| first.eq_ignore_ascii_case(name))
    }

    pub(crate) fn all(&self) -> &[String] {
        &self.names
    }

    /// Whether both name the same tables, however their patterns are written.
    pub fn is_like(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl fmt::Display for TableNames {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{}\"", self.pattern)
    }
}
