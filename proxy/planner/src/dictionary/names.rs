//! From the names that servers have to those that clients use. Shard 0 stands for its database.

use memchr::memmem;

use super::text;
use crate::{Catalog, quote_name};

/// Some shards of a database.
#[derive(Clone, Copy)]
pub(super) struct Part<'c> {
    pub catalog: &'c Catalog,
    pub shards: &'c [u32],
}

impl Part<'_> {
    fn schemas(&self) -> String {
        self.shards.iter().map(|&shard| text(self.catalog.rules.schema(shard))).collect::<Vec<_>>().join(", ")
    }

    /// MariaDB compares these columns without regard to case, whatever its directories do.
    fn holds(&self, schema: &str) -> String {
        let exact = if self.catalog.folds_case { schema.to_owned() } else { format!("CAST({schema} AS BINARY)") };
        format!("{exact} IN ({})", self.schemas())
    }
}

/// The condition that the column `schema` names one of `parts`. Its first half lets a server skip all other schemas.
pub(super) fn is_among(parts: &[Part], schema: &str) -> String {
    let all: Vec<_> = parts.iter().map(Part::schemas).collect();
    let each: Vec<_> = parts.iter().map(|part| part.holds(schema)).collect();
    format!("{schema} IN ({}) AND ({})", all.join(", "), each.join(" OR "))
}

/// The condition that the column `table` names a table that stands for a logical one.
pub(super) fn is_shown(table: &str) -> String {
    format!("LOWER(LEFT({table}, {})) <> {}", rhumb_rules::OWN_PREFIX.len(), text(rhumb_rules::OWN_PREFIX))
}

/// The column `schema` with databases' names. The last branch keeps the column's type and collation.
pub(super) fn logical_schema(parts: &[Part], schema: &str) -> String {
    let branch = |part: &Part| format!("WHEN {} THEN {} ", part.holds(schema), text(&part.catalog.name));
    format!("CASE {}ELSE {schema} END", parts.iter().map(branch).collect::<String>())
}

/// The column `definition`, which holds SQL that a server has printed, with databases' names.
pub(super) fn logical_sql(parts: &[Part], definition: &str) -> String {
    parts.iter().fold(definition.to_owned(), |sql, Part { catalog, .. }| {
        let [from, to] = [catalog.rules.schema(0), &catalog.name].map(|name| text(&format!("{}.", quote_name(name))));
        format!("REPLACE({sql}, {from}, {to})")
    })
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
        let is_database = after.starts_with(b".") && !logical.ends_with(b".")
            || logical.starts_with(b"CREATE DATABASE ") && memmem::find(&logical, b" DEFAULT ").is_none();
        if is_database && catalog.fold(&String::from_utf8_lossy(name)) == catalog.fold(catalog.rules.schema(0)) {
            let quote = if first == b'"' { "\"" } else { "`" };
            logical.extend(format!("{quote}{}{quote}", catalog.name.replace(quote, &quote.repeat(2))).bytes());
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
