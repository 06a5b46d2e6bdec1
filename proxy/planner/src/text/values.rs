//! The statement that an EXECUTE runs: the prepared text with its values written in.

use rhumb_wire::SqlError;

use super::template::put_alias;
use super::{Dialect, Flavor, Kind, Span, Statement};
use crate::quote_name;
use crate::syntax::Syntax;

impl Statement<'_> {
    /// `values` has one expression a placeholder, each with the name of the variable that it comes from, if any.
    /// Result columns keep their names.
    pub fn with_values(&self, values: &[(String, Option<String>)], dialect: Dialect) -> Result<Vec<u8>, SqlError> {
        let (syntax, mut values) = (Syntax::new(*self, dialect)?, values.iter());
        let mut unnamed = unnamed_items(&syntax).into_iter().peekable();
        // A procedure may set a variable that is a whole argument.
        let arguments = syntax.is(0, "CALL").then(|| syntax.inside(syntax.dotted_end(1))).flatten();
        let arguments: Vec<Span> = syntax.list(arguments.unwrap_or_default()).collect();
        let (mut sql, mut copied) = (Vec::new(), 0);
        let mut sorts = vec![false];
        for (at, token) in self.tokens.iter().enumerate() {
            note_sorting(&syntax, at, &mut sorts);
            // MariaDB takes a parameter there as a column's position too.
            let is_sort_key = dialect.flavor == Flavor::MySql && sorts.last() == Some(&true);
            sql.extend_from_slice(&self.sql[copied..token.start as usize]);
            match (token.kind == Kind::Placeholder).then(|| values.next()).flatten() {
                Some((_, Some(name))) if arguments.contains(&Span::one(at)) => {
                    sql.extend(format!(" @{} ", quote_name(name)).bytes());
                }
                // As a parameter, it is a BIGINT.
                Some((value, _)) if unnamed.peek() == Some(&Span::one(at)) && value.parse::<i64>().is_ok() => {
                    sql.extend(format!(" ({value} + 0 * 10000000000) ").bytes());
                }
                Some((value, _)) if is_sort_key && value.parse::<i64>().is_ok() => {
                    sql.extend(format!(" ({value} + 0) ").bytes());
                }
                // Strings that touch are one string.
                Some((value, _)) if syntax.kind(at + 1) == Some(Kind::String) => {
                    sql.extend(format!(" ({value}) ").bytes())
                }
                Some((value, _)) => sql.extend(format!(" {value} ").bytes()),
                None => sql.extend_from_slice(self.text(at)),
            }
            copied = token.end as usize;
            if let Some(item) = unnamed.next_if(|item| item.end == at + 1) {
                put_alias(self, item, 255, &mut sql);
            }
        }
        sql.extend_from_slice(&self.sql[copied..]);
        Ok(sql)
    }
}

/// `sorts` says for each open parenthesis whether the token at `at` is in a list of ORDER BY or GROUP BY.
fn note_sorting(syntax: &Syntax, at: usize, sorts: &mut Vec<bool>) {
    let is_sorting = sorts.last() == Some(&true);
    if syntax.is(at, "(") {
        sorts.push(is_sorting);
    } else if syntax.is(at, ")") {
        sorts.pop();
    } else if let Some(own) = sorts.last_mut() {
        let ends = ["SELECT", "HAVING", "LIMIT", "OFFSET", "FETCH", "ROWS", "RANGE", "ON"];
        *own = syntax.is(at, "BY") || is_sorting && !syntax.is_any(at, &ends);
    }
}

/// The items of the outermost SELECT that have a placeholder and no alias.
fn unnamed_items(syntax: &Syntax) -> Vec<Span> {
    let mut query = syntax.all();
    while let Ok(shape) = syntax.query_shape(query) {
        match shape.arms.first() {
            Some(&first) => query = first,
            None => {
                let is_unnamed =
                    |item: &Span| !syntax.parameters_in(*item).is_empty() && syntax.expression(*item).is_ok();
                return syntax.list(shape.clauses.items).filter(is_unnamed).collect();
            }
        }
    }
    Vec::new()
}
