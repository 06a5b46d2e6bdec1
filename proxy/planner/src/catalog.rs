//! What the planner knows of a database: its rules and its tables' columns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rhumb_rules::{Database, DatabaseOptions, Part, Reads, TableRule};

use crate::{Constraints, Dictionary, quote_name};

/// As far as routing and merging need to tell types apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnType {
    /// The integer types, and DECIMAL without a fraction.
    Integer { min: i128, max: i128 },
    /// DATE and DATETIME.
    Date,
    /// Other numbers and times, whose printed form loses nothing.
    Scalar,
    /// Its zero prints as 0000 from a column, and as 0 from an expression.
    Year,
    /// DOUBLE without a scale.
    Double,
    /// FLOAT, and DOUBLE with a scale: they hold more digits than they print.
    Float,
    /// Printed in the session's time zone, in which an hour may occur twice.
    Timestamp,
    /// CHAR and VARCHAR, binary ones too, with their length.
    Characters(u64),
    /// TEXT and BLOB.
    Long,
    /// ENUM and SET, which sort by number.
    Listed,
    /// Sent as bytes or as digits, depending on the server's plan.
    Bits,
    /// JSON, geometry and the like, which only a server can compare.
    Other,
}

impl ColumnType {
    /// From a column's type as `SHOW COLUMNS` prints it, such as `bigint(20) unsigned`.
    pub fn parse(declared: &str) -> Self {
        let declared = declared.to_ascii_lowercase();
        let mut words = declared.split(|character: char| !character.is_ascii_alphanumeric());
        let name = words.next().unwrap_or_default();
        let mut number = || words.next().and_then(|word| word.parse::<u64>().ok());
        let integer = |bits: u32| match declared.contains("unsigned") {
            true => Self::Integer { min: 0, max: (1 << bits) - 1 },
            false => Self::Integer { min: -(1 << (bits - 1)), max: (1 << (bits - 1)) - 1 },
        };
        match name {
            "tinyint" => integer(8),
            "smallint" => integer(16),
            "mediumint" => integer(24),
            "int" | "integer" => integer(32),
            "bigint" | "serial" => integer(64),
            "decimal" | "numeric" => match (number().unwrap_or(10), number().unwrap_or(0)) {
                (digits @ ..=36, 0) => {
                    let max = 10_i128.pow(digits as u32) - 1;
                    Self::Integer { min: if declared.contains("unsigned") { 0 } else { -max }, max }
                }
                _ => Self::Scalar,
            },
            "double" if number().is_none() => Self::Double,
            "date" | "datetime" => Self::Date,
            "time" => Self::Scalar,
            "year" => Self::Year,
            "float" | "double" => Self::Float,
            "timestamp" => Self::Timestamp,
            "char" | "varchar" | "varbinary" => Self::Characters(number().unwrap_or(1)),
            "enum" | "set" => Self::Listed,
            "bit" => Self::Bits,
            _ if name == "binary" || name.ends_with("text") || name.ends_with("blob") => Self::Long,
            _ => Self::Other,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Integer { .. })
    }

    /// For an algorithm that `reads` so. A TIMESTAMP is none, as its day depends on the session's time zone.
    pub fn can_be_key(self, reads: Reads) -> bool {
        if reads == Reads::Day {
            self == Self::Date
        } else {
            matches!(self, Self::Integer { .. } | Self::Characters(_))
        }
    }

    /// The types that [`ColumnType::can_be_key`], for a sentence.
    pub(crate) fn of_keys(reads: Reads) -> &'static str {
        match reads {
            Reads::Number => "integer",
            Reads::Day => "DATE or DATETIME",
            Reads::FoldedText | Reads::ExactText => "integer, CHAR, VARCHAR or VARBINARY",
        }
    }
}

/// What a server puts into a column by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Filled {
    Never,
    AutoIncrement,
    /// The current time, as a default or on update.
    Clock,
    /// A default such as `(UUID())`, which differs from copy to copy.
    Randomly,
    Generated,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    pub collation: Option<String>,
    pub is_nullable: bool,
    pub is_invisible: bool,
    pub is_in_primary_key: bool,
    /// It is in the primary key, or leads another index.
    pub is_indexed: bool,
    pub filled: Filled,
    /// If its default is an expression other than the time: all that follows its name in a CREATE TABLE on MariaDB.
    pub computed_default: Option<String>,
}

impl Column {
    /// A visible one that may be NULL, and is in no index.
    pub fn new(name: String, kind: ColumnType, collation: Option<String>, filled: Filled) -> Self {
        let (is_invisible, is_in_primary_key, is_indexed, computed_default) = Default::default();
        Self {
            name,
            kind,
            collation,
            is_nullable: true,
            is_invisible,
            is_in_primary_key,
            is_indexed,
            filled,
            computed_default,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UniqueKey {
    pub name: String,
    /// Those that it holds whole, and not only the start of.
    pub columns: Vec<String>,
}

impl UniqueKey {
    pub fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|own| same_name(own, column))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Table {
    pub columns: Vec<Column>,
    /// The primary key too.
    pub unique_keys: Vec<UniqueKey>,
    pub has_triggers: bool,
    /// One of them may set a variable, take a named lock or call a procedure.
    pub triggers_keep_state: bool,
    /// A foreign key refers to it.
    pub is_parent: bool,
    /// A foreign key changes other rows when one of these is deleted or updated.
    pub cascades: bool,
    /// It is a view without a rule, and reads a table that has rows beyond shard 0.
    pub is_partial_view: bool,
    /// It is a view, and this is a stored function that it calls.
    pub calls: Option<String>,
    /// It is a view that calls LAST_INSERT_ID().
    pub reads_last_id: bool,
}

impl Table {
    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| same_name(&candidate.name, column))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Catalog {
    pub name: String,
    pub rules: Database,
    pub options: DatabaseOptions,
    /// By name, in lower case if `folds_case`.
    pub tables: BTreeMap<String, Table>,
    /// Tables without a rule that also exist beyond shard 0, named like `tables`.
    pub strays: BTreeSet<String>,
    /// Whether the servers ignore letter case in table names.
    pub folds_case: bool,
    /// The stored functions of shard 0, in lower case.
    pub functions: BTreeSet<String>,
    /// The default of shard 0's schema, which LOAD DATA reads files in.
    pub charset: String,
    pub dictionary: Arc<Dictionary>,
}

impl Catalog {
    pub fn table(&self, name: &str) -> Option<&Table> {
        self.tables.get(&self.fold(name))
    }

    pub fn rule(&self, table: &str) -> Option<&TableRule> {
        self.rules.table(table)
    }

    pub(crate) fn constraints(&self) -> Constraints<'_> {
        Constraints { database: &self.name, rules: &self.rules, options: &self.options }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.fold(&self.name) == self.fold(name)
    }

    /// The key in [`Catalog::tables`] of the table that this one of shard 0 stands for, if it is that table's first.
    pub fn described_by(&self, physical: &str) -> Option<String> {
        self.rules.logical(0, physical).filter(|(_, number)| *number == 0).map(|(table, _)| self.fold(table))
    }

    pub fn fold(&self, name: &str) -> String {
        if self.folds_case { name.to_lowercase() } else { name.to_owned() }
    }
}

/// A physical table with its schema, as SQL.
pub fn path(rules: &Database, table: &str, part: Part) -> String {
    format!("{}.{}", quote_name(rules.schema(part.shard)), quote_name(rules.physical(table, part)))
}

/// Column names ignore letter case on every server.
pub(crate) fn same_name(left: &str, right: &str) -> bool {
    left.eq_ignore_ascii_case(right) || !left.is_ascii() && left.to_lowercase() == right.to_lowercase()
}
