//! Runs `UPDATE t SET ... WHERE key = :key AND ...`, or such a DELETE, once for a batch and not once a row.
//!
//! That has the same effect where each row's statement can reach only that row and reads no other. Whatever is not
//! plainly of that form runs row by row.

use mysql_async::{Row, Value};

use super::{Meaning, Names};
use crate::Error;
use crate::scan::pages::Pages;
use crate::scan::table::Column;
use crate::sql::tokens::{Kind, Token};
use crate::sql::{Sql, padded, quoted};

/// What may stand before a parenthesis: keywords, and functions that read no table.
const HARMLESS: &[&str] = &[
    "ABS",
    "AND",
    "CAST",
    "CEIL",
    "COALESCE",
    "CONCAT",
    "CURDATE",
    "CURRENT_TIMESTAMP",
    "DATE",
    "DATE_ADD",
    "DATE_SUB",
    "DECIMAL",
    "ELSE",
    "FLOOR",
    "GREATEST",
    "IF",
    "IFNULL",
    "IN",
    "LEAST",
    "LOWER",
    "NOT",
    "NOW",
    "NULLIF",
    "OR",
    "REPLACE",
    "ROUND",
    "THEN",
    "TRIM",
    "UPPER",
    "UTC_TIMESTAMP",
    "WHEN",
    "WHERE",
];
const REACHES_FURTHER: &[&str] = &["SELECT", "TABLE", "@", "MATCH"];
/// Outside parentheses, they change what an AND means or end the condition.
const NOT_A_CONJUNCTION: &[&str] = &["OR", "XOR", "|", "BETWEEN", "CASE", "ORDER", "LIMIT", "RETURNING"];

pub(super) struct Bulk {
    /// Up to and including WHERE.
    head: Sql,
    /// The conditions beside those on the key.
    rest: Vec<Sql>,
}

impl Bulk {
    pub(super) fn of(tokens: &[Token], names: Names) -> Option<Self> {
        let words = significant(tokens);
        let calls_more =
            |pair: &[&Token]| pair[1].is(&["("]) && pair[0].identifier().is_some() && !pair[0].is(HARMLESS);
        let is_qualified =
            |pair: &[&Token]| pair[0].is(&["."]) && !pair[1].text.starts_with(|first: char| first.is_ascii_digit());
        let reaches_further = |word: &&Token| word.is(REACHES_FURTHER);
        if words.iter().any(reaches_further) || words.windows(2).any(|pair| calls_more(pair) || is_qualified(pair)) {
            return None;
        }
        let (head, condition) =
            tokens.split_at(tokens.iter().position(|token| token.depth == 0 && token.is(&["WHERE"]))? + 1);
        let table = match significant(head)[..] {
            [verb, table, set, ..] if verb.is(&["UPDATE"]) && set.is(&["SET"]) => table,
            [verb, from, table, _] if verb.is(&["DELETE"]) && from.is(&["FROM"]) => table,
            _ => return None,
        };
        if table.identifier()? != names.table_name
            || condition.iter().any(|token| token.depth == 0 && token.is(NOT_A_CONJUNCTION))
        {
            return None;
        }
        let key = names.table.key.parts.iter().map(|part| &part.column);
        let mut unmet: Vec<&String> = key.chain(&names.table.tie_breaker).collect();
        let is_key = |name: &str| unmet.iter().any(|key| key.to_lowercase() == name.to_lowercase());
        let is_tied = names.table.tie_breaker.is_some();
        if significant(head).iter().any(|word| word.identifier().is_some_and(is_key))
            || is_tied && !unmet.iter().all(|name| names.table.column(name).is_some_and(Column::is_integer))
        {
            return None;
        }
        let mut rest = Vec::new();
        for conjunct in condition.split(|token| token.depth == 0 && token.is(&["AND"])) {
            match equals_itself(conjunct, names) {
                Some(column) if unmet.contains(&&column.name) => unmet.retain(|name| **name != column.name),
                Some(column) if column.is_integer() => rest.push(Sql::new(quoted(&column.name) + " IS NOT NULL", [])),
                _ => rest.push(alike_for_all_rows(conjunct, names)?),
            }
        }
        unmet.is_empty().then_some(Self { head: alike_for_all_rows(head, names)?, rest })
    }

    pub(super) fn for_rows(&self, rows: &[Row], pages: &Pages) -> Result<Sql, Error> {
        let keys = rows.iter().map(|row| pages.position_of(row)).collect::<Result<Vec<_>, _>>()?;
        let mut conditions = vec![pages.key().among(&keys)];
        if pages.has_ties() {
            let identities = rows.iter().map(|row| pages.identity_of(row)).collect::<Result<Vec<_>, _>>()?;
            let columns: Vec<_> = identities.first().into_iter().flatten().map(|(name, _)| quoted(name)).collect();
            let marks = format!("({})", vec!["?"; columns.len()].join(", "));
            let tuple =
                |identity: &Vec<(&str, Value)>| Sql::new(&marks, identity.iter().map(|(_, value)| value.clone()));
            let list = Sql::list(padded(&identities).map(tuple));
            conditions.push(Sql::new(format!("({}) IN (", columns.join(", ")), []).then(list).and_text(")"));
        }
        Ok(self.head.clone().and_text(" ").then(Sql::join("AND", conditions.into_iter().chain(self.rest.clone()))))
    }
}

fn significant<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t Token<'a>> {
    tokens.iter().filter(|token| token.kind != Kind::Space).collect()
}

/// The column of a condition `column = :column`.
fn equals_itself<'a>(conjunct: &[Token], names: Names<'a>) -> Option<&'a Column> {
    let [column, sign, mark] = significant(conjunct)[..] else { return None };
    let Meaning::Column(bound) = (mark.kind == Kind::Name).then(|| names.meaning(mark).ok())?? else { return None };
    (sign.is(&["="]) && names.table.column(column.identifier()?)?.name == bound.name).then_some(bound)
}

/// `None` if it has a value of the row.
fn alike_for_all_rows(tokens: &[Token], names: Names) -> Option<Sql> {
    let mut sql = Sql::default();
    for token in tokens {
        match (token.kind == Kind::Name).then(|| names.meaning(token)) {
            None => token.write(&mut sql.text),
            Some(Ok(Meaning::Run(value))) => sql = sql.then(value),
            Some(_) => return None,
        }
    }
    Some(sql)
}
