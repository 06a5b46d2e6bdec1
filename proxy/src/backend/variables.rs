//! Reads variables back from the connection on which a client's statement has set them.

use std::collections::BTreeMap;

use rhumb_planner::{Setting, quote_name, quote_string};
use rhumb_wire::{BINARY_CHARSET, column_flag, column_type};

use super::settings::RESULTS;
use super::{Connection, Table};
use crate::failure::Failure;

/// What is read of each value: itself, its bytes, its character set and its collation.
const FACETS: usize = 4;

pub fn facets_of(value: &str) -> String {
    format!("{value}, HEX({value}), CHARSET({value}), COLLATION({value})")
}

impl Connection {
    /// Notes that these may have any value now, so that the next borrower sets or clears them.
    pub fn doubt(&mut self, variables: &[Setting]) {
        self.settings = self.settings.with(variables.iter().map(|variable| (variable.clone(), String::new())));
    }

    /// Each variable with an expression for its value. `collations` has the server's, by number.
    pub async fn read_variables(
        &mut self,
        variables: &[Setting],
        collations: &BTreeMap<u16, (String, String)>,
    ) -> Result<Vec<(Setting, String)>, Failure> {
        let mut read = Vec::new();
        // A result has at most 4,096 columns.
        for variables in variables.chunks(1000) {
            let facets = variables.iter().map(|variable| match variable {
                Setting::System(name) => format!("@@session.{name}, NULL, NULL, NULL"),
                Setting::User(name) => facets_of(&format!("@{}", quote_name(name))),
            });
            let values = self.select(format!("SELECT {} LIMIT 1", facets.collect::<Vec<_>>().join(", "))).await?;
            read.extend((0..).step_by(FACETS).zip(variables).map(|(at, variable)| {
                let is_of_results = matches!(variable, Setting::System(name) if name == RESULTS);
                // The variable does not show the collation that it gives result columns.
                let column = values.column(at).filter(|_| is_of_results && values.text(at).is_some());
                let value = match column.and_then(|column| collations.get(&column.charset)) {
                    Some((charset, collation)) => format!("'{charset}' COLLATE '{collation}'"),
                    None => literal(&values, at),
                };
                (variable.clone(), value)
            }));
        }
        self.settings = self.settings.with(read.iter().cloned());
        Ok(read)
    }
}

/// An expression with the value and the type whose facets start at column `at`.
pub fn literal(values: &Table, at: usize) -> String {
    let cell = values.rows.first().and_then(|row| row.get(at)?.as_deref());
    let Some((column, bytes)) = values.column(at).zip(cell) else { return "NULL".to_owned() };
    let text = String::from_utf8_lossy(bytes);
    match (column.type_code, values.text(at + 1), values.text(at + 2).zip(values.text(at + 3))) {
        (column_type::DOUBLE, ..) if !text.contains('e') => format!("{text}e0"),
        (column_type::LONGLONG, Some(_), _) if column.flags & column_flag::UNSIGNED != 0 => {
            format!("CAST({text} AS UNSIGNED)")
        }
        (column_type::DECIMAL, Some(_), _) if !text.contains('.') => format!("CAST({text} AS DECIMAL(65, 0))"),
        (code, ..)
            if column.charset == BINARY_CHARSET
                && (column_type::fixed_width(code).is_some() || code == column_type::DECIMAL) =>
        {
            text.into_owned()
        }
        (_, Some(hex), Some((charset, collation))) => format!("_{charset} x'{hex}' COLLATE {}", quote_name(collation)),
        _ => quote_string(bytes),
    }
}
