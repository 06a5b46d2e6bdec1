//! A job must not change the key that it walks: a row that moved ahead of the checkpoint would be handled again.

use crate::Error;
use crate::scan::table::Table;
use crate::sql::quoted;
use crate::sql::tokens::{self, Kind, Token};

pub(crate) struct FixedKey {
    table: String,
    columns: Vec<String>,
    sql_mode: String,
}

impl FixedKey {
    /// Fails if the server changes the key by itself.
    pub(crate) fn of(name: &str, table: &Table, sql_mode: &str) -> Result<Self, Error> {
        let columns: Vec<_> = table.key.parts.iter().map(|part| part.column.clone()).collect();
        if let Some(column) =
            columns.iter().find(|name| table.column(name).is_some_and(|column| column.follows_updates))
        {
            return Err(Error::Job(format!(
                "{} is in the key of {} and changes on every update, so a run could miss rows or meet them twice; \
                 take ON UPDATE off it, or it out of the key",
                quoted(column),
                quoted(name)
            )));
        }
        Ok(Self { table: name.to_owned(), columns, sql_mode: sql_mode.to_owned() })
    }

    pub(crate) fn check(&self, sql: &str) -> Result<(), Error> {
        // The server will say what is wrong with a statement that cannot be read.
        let tokens = tokens::read(sql, &self.sql_mode).unwrap_or_default();
        let Some(column) = self.assigned(tokens) else { return Ok(()) };
        Err(Error::Job(format!(
            "the job's SQL sets {}, which is in the key that it walks {} by, so it could meet a row twice; leave that \
             column alone, or walk a table that lists the rows",
            quoted(column),
            quoted(&self.table)
        )))
    }

    fn assigned(&self, mut words: Vec<Token>) -> Option<&str> {
        words.retain(|token| token.kind != Kind::Space && token.depth == 0 && !token.is(&["AS"]));
        let update = words.iter().position(|word| word.is(&["UPDATE"]))?;
        let (tables, rest) = words[update..].split_at(words[update..].iter().position(|word| word.is(&["SET"]))?);
        let place = tables.iter().position(|word| is_name(word, &self.table))?;
        // With its alias, if it has one.
        let is_own = |qualifier: &Token| {
            qualifier.identifier().is_some_and(|name| tables[place..].iter().take(2).any(|word| is_name(word, name)))
        };
        let assignments = rest[1..].split(|word| word.is(&["WHERE", "ORDER"])).next()?;
        assignments.split(|word| word.is(&[","])).find_map(|assignment| {
            let target = match assignment.split(|word| word.is(&["=", ":"])).next()? {
                [column] => column,
                [.., qualifier, _, column] if is_own(qualifier) => column,
                _ => return None,
            };
            self.columns.iter().find(|name| is_name(target, name)).map(String::as_str)
        })
    }
}

fn is_name(word: &Token, name: &str) -> bool {
    let lower = |text| str::chars(text).flat_map(char::to_lowercase);
    word.identifier().is_some_and(|word| lower(word).eq(lower(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_assignments_to_the_key_and_no_others() {
        let key = FixedKey { table: "t".into(), columns: vec!["a".into(), "id".into()], sql_mode: String::new() };
        for (sql, is_refused) in [
            ("UPDATE t SET id = id + 1", true),
            ("update ignore `t` set n = IF(n, 1, 2), `ID` := 4 where id = :id", true),
            ("UPDATE shop.t AS x SET x.a = 1", true),
            ("WITH w AS (SELECT 1) UPDATE u JOIN t ON u.id = t.id SET u.n = 1, shop.t.id = 2", true),
            ("UPDATE t SET n = id, m = IF(n, id = 1, 2), s = ', id = 1' WHERE id = 1 ORDER BY n, id", false),
            ("UPDATE u SET id = 1 WHERE n IN (SELECT n FROM t)", false),
            ("UPDATE t JOIN u USING (n) SET u.id = t.id", false),
            ("INSERT INTO t SET id = 1 ON DUPLICATE KEY UPDATE n = 1", false),
            ("SELECT id FROM t FOR UPDATE", false),
            ("UPDATE t SET", false),
        ] {
            assert_eq!(key.check(sql).is_err(), is_refused, "{sql}");
        }
    }
}
