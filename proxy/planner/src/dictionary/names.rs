//! From the names that servers have to those that clients use, in SQL and in what a server has printed. Shard 0 stands
//! for its database, and the first of a table's physical tables there for the table.

use std::sync::Arc;

use memchr::memmem;
use rhumb_rules::{Database, OWN_PREFIX, Part, TableNames};

use super::text;
use crate::{Catalog, quote_name};

/// What follows a table's name in the names that a server gives to constraints.
const CONSTRAINT_MARKS: [&str; 2] = ["_ibfk_", "_chk_"];

/// Some shards of a database.
#[derive(Clone, Copy)]
pub(super) struct Portion<'c> {
    pub catalog: &'c Catalog,
    pub shards: &'c [u32],
}

fn list(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| text(name.as_ref())).collect();
    names.sort_unstable();
    names.dedup();
    names.join(", ")
}

impl Portion<'_> {
    fn schemas(&self) -> String {
        list(self.shards.iter().map(|&shard| self.catalog.rules.schema(shard)))
    }

    /// MariaDB compares these columns without regard to case, whatever its directories do.
    fn holds(&self, schema: &str) -> String {
        let exact = if self.catalog.folds_case { schema.to_owned() } else { format!("CAST({schema} AS BINARY)") };
        format!("{exact} IN ({})", self.schemas())
    }

    fn renamed(&self) -> impl Iterator<Item = &Arc<TableNames>> {
        self.catalog.rules.tables().filter_map(|(table, _)| self.catalog.rules.table_names(table))
    }

    /// In lower case.
    fn physical<'n>(&'n self, names: &'n TableNames) -> impl Iterator<Item = String> {
        let parts = self.shards.iter().flat_map(|&shard| Part::all_of(shard, names.tables()));
        parts.map(|part| names.of(part).to_lowercase())
    }
}

/// The condition that the column `schema` names one of `portions`. Its first half lets a server skip other schemas.
pub(super) fn is_among(portions: &[Portion], schema: &str) -> String {
    let all: Vec<_> = portions.iter().map(Portion::schemas).collect();
    let each: Vec<_> = portions.iter().map(|portion| portion.holds(schema)).collect();
    format!("{schema} IN ({}) AND ({})", all.join(", "), each.join(" OR "))
}

/// The condition that `table` names one that stands for a logical table, given that it is on a shard 0.
pub(super) fn is_shown(portions: &[Portion], schema: &str, table: &str) -> String {
    let mut condition = format!("LOWER(LEFT({table}, {})) <> {}", OWN_PREFIX.len(), text(OWN_PREFIX));
    for portion in portions {
        let mut hidden = Vec::new();
        for names in portion.renamed() {
            let first = names.of(0.into()).to_lowercase();
            hidden.extend(portion.physical(names).chain([names.logical().to_lowercase()]).filter(|own| *own != first));
        }
        if !hidden.is_empty() {
            condition += &format!(" AND NOT ({} AND LOWER({table}) IN ({}))", portion.holds(schema), list(hidden));
        }
    }
    condition
}

/// For a table that names a constraint and not the constraint's table.
pub(super) fn table_of_check(constraint: &str) -> String {
    format!("IF(LOCATE('_chk_', {constraint}), SUBSTRING_INDEX({constraint}, '_chk_', 1), '')")
}

/// `column` with the first of `branches` that applies. The last branch keeps the column's type and collation.
fn mapped(column: &str, branches: impl Iterator<Item = (String, String)>) -> String {
    let branches: String = branches.map(|(condition, value)| format!("WHEN {condition} THEN {value} ")).collect();
    if branches.is_empty() { column.to_owned() } else { format!("CASE {branches}ELSE {column} END") }
}

pub(super) fn logical_schema(portions: &[Portion], schema: &str) -> String {
    mapped(schema, portions.iter().map(|portion| (portion.holds(schema), text(&portion.catalog.name))))
}

pub(super) fn logical_table(portions: &[Portion], schema: &str, table: &str) -> String {
    let branches = portions.iter().flat_map(|portion| {
        portion.renamed().map(move |names| {
            let is_its = format!("{} AND LOWER({table}) IN ({})", portion.holds(schema), list(portion.physical(names)));
            (is_its, text(&portion.catalog.fold(names.logical())))
        })
    });
    mapped(table, branches)
}

pub(super) fn logical_constraint(portions: &[Portion], schema: &str, name: &str) -> String {
    let branches = portions.iter().flat_map(|portion| {
        portion.renamed().map(move |names| {
            let first = names.of(0.into());
            let starts =
                CONSTRAINT_MARKS.map(|mark| format!("LOCATE({}, {name}) = 1", text(&format!("{first}{mark}"))));
            let renamed = format!("INSERT({name}, 1, {}, {})", first.chars().count(), text(names.logical()));
            (format!("{} AND ({})", portion.holds(schema), starts.join(" OR ")), renamed)
        })
    });
    mapped(name, branches)
}

/// The column `definition`, which holds SQL that a server has printed, with databases' names.
pub(super) fn logical_sql(portions: &[Portion], definition: &str) -> String {
    portions.iter().fold(definition.to_owned(), |sql, Portion { catalog, .. }| {
        let [from, to] = [catalog.rules.schema(0), &catalog.name].map(|name| text(&format!("{}.", quote_name(name))));
        format!("REPLACE({sql}, {from}, {to})")
    })
}

/// Replaces each physical table's name in `text`, also where it starts the name of a constraint.
pub fn name_tables_logically(text: &[u8], rules: &Database) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-$".contains(byte) || !byte.is_ascii();
    let mut named = Vec::with_capacity(text.len());
    for word in text.chunk_by(|left, right| is_plain(left) == is_plain(right)) {
        let (name, rest) = word.split_at(constraint_mark(word).unwrap_or(word.len()));
        let owner = str::from_utf8(name).ok().and_then(|name| rules.owner_of(name));
        named.extend_from_slice(owner.map_or(name, |owner| owner.logical().as_bytes()));
        named.extend_from_slice(rest);
    }
    named
}

fn constraint_mark(name: &[u8]) -> Option<usize> {
    CONSTRAINT_MARKS.iter().find_map(|mark| memmem::rfind(name, mark.as_bytes()))
}

/// The name of an index or a constraint.
pub fn logical_key(name: &[u8], rules: &Database) -> Vec<u8> {
    constraint_mark(name).map_or_else(|| name.to_vec(), |_| name_tables_logically(name, rules))
}

/// What SHOW CREATE printed on shard 0, with logical names.
pub fn logical_definition(catalog: &Catalog, printed: &[u8]) -> Vec<u8> {
    let (mut logical, mut rest) = (Vec::with_capacity(printed.len()), printed);
    while let Some(&first) = rest.first() {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
        let length = match first {
            b'\'' | b'"' | b'`' => quoted_length(rest),
            _ => rest.iter().take_while(|byte| is_word(byte)).count().max(1),
        };
        let (token, after) = rest.split_at(length);
        let name = match token {
            [b'`', name @ .., b'`'] | [b'"', name @ .., b'"'] => name,
            name => name,
        };
        let follows = |words: &[&str]| words.iter().any(|word| logical.ends_with(word.as_bytes()));
        let is_database = after.starts_with(b".") && !follows(&["."])
            || logical.starts_with(b"CREATE DATABASE ") && memmem::find(&logical, b" DEFAULT ").is_none();
        if is_database && catalog.fold(&String::from_utf8_lossy(name)) == catalog.fold(catalog.rules.schema(0)) {
            let quote = if first == b'"' { "\"" } else { "`" };
            logical.extend(format!("{quote}{}{quote}", catalog.name.replace(quote, &quote.repeat(2))).bytes());
        } else if follows(&["CREATE TABLE ", " REFERENCES ", " ON "]) {
            logical.extend(name_tables_logically(token, &catalog.rules));
        } else if follows(&[" CONSTRAINT ", " KEY "]) {
            logical.extend(logical_key(token, &catalog.rules));
        } else {
            logical.extend_from_slice(token);
        }
        rest = after;
    }
    logical
}

/// With both quotes. A server prints a backslash in a string as two.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at) {
        if byte == text[0] && text.get(at + 1) != Some(&byte) {
            return at + 1;
        }
        at += if byte == text[0] || byte == b'\\' && text[0] == b'\'' { 2 } else { 1 };
    }
    text.len()
}
