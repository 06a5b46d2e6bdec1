//! The statements of a SQL job, with their `:name` marks resolved.

mod bulk;

use mysql_async::{Row, Value};

use self::bulk::Bulk;
use super::transaction::is_allowed;
use crate::scan::key::bits;
use crate::scan::pages::Pages;
use crate::scan::table::{Column, Table};
use crate::sql::Sql;
use crate::sql::tokens::{self, Kind, Token};
use crate::{Context, Error};

/// What a SQL job runs on one shard.
pub(crate) struct Each {
    /// What it needs of a row, in the order in which they are to be selected.
    columns: Vec<Column>,
    statements: Vec<Statement>,
    bulk: Option<Bulk>,
}

#[derive(Default)]
struct Statement {
    text: String,
    marks: Vec<Mark>,
}

enum Mark {
    Column(usize),
    Fixed(Value),
}

/// What a `:name` stands for.
enum Meaning<'t> {
    Column(&'t Column),
    Run(Sql),
}

/// All that names can refer to.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub(crate) table_name: &'a str,
    pub(crate) table: &'a Table,
    pub(crate) context: &'a Context,
}

impl Each {
    pub(crate) fn compile(texts: &[String], sql_mode: &str, names: Names) -> Result<Self, Error> {
        let key = names.table.key.parts.iter().filter_map(|part| names.table.column(&part.column));
        let mut each = Self { columns: key.cloned().collect(), statements: Vec::new(), bulk: None };
        for text in texts {
            let tokens = read(text, sql_mode).map_err(fault)?;
            let statement = each.statement(&tokens, names)?;
            each.statements.push(statement);
            each.bulk = Bulk::of(&tokens, names).filter(|_| texts.len() == 1);
        }
        if texts.is_empty() { Err(fault("lists no statement".to_owned())) } else { Ok(each) }
    }

    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.statements.iter().map(|statement| statement.text.as_str())
    }

    /// The statements for one row.
    pub(crate) fn for_row(&self, row: &Row) -> Vec<Sql> {
        let value = |mark: &Mark| match *mark {
            Mark::Fixed(ref value) => value.clone(),
            Mark::Column(place) => match (self.columns[place].type_name(), &row[place]) {
                ("bit", Value::Bytes(bytes)) => bits(bytes),
                (_, Value::Float(number)) => Value::Double(f64::from(*number)),
                (_, value) => value.clone(),
            },
        };
        self.statements.iter().map(|statement| Sql::new(&statement.text, statement.marks.iter().map(value))).collect()
    }

    /// One statement with the effect of those for all of these locked rows, if there is one.
    pub(crate) fn for_all(&self, rows: &[Row], pages: &Pages) -> Result<Option<Sql>, Error> {
        self.bulk.as_ref().filter(|_| rows.len() > 1).map(|bulk| bulk.for_rows(rows, pages)).transpose()
    }

    fn statement(&mut self, tokens: &[Token], names: Names) -> Result<Statement, Error> {
        let mut statement = Statement::default();
        for token in tokens {
            if token.kind != Kind::Name {
                token.write(&mut statement.text);
                continue;
            }
            match names.meaning(token)? {
                Meaning::Run(sql) => {
                    statement.text += &sql.text;
                    statement.marks.extend(sql.values.into_iter().map(Mark::Fixed));
                }
                Meaning::Column(column) => {
                    // It travels as text, which would be compared and added as a DOUBLE.
                    statement.text += &match column.type_name() {
                        "decimal" => format!("CAST(? AS DECIMAL({}))", column.digits()),
                        _ => "?".to_owned(),
                    };
                    let known = self.columns.iter().position(|known| known.name == column.name);
                    statement.marks.push(Mark::Column(known.unwrap_or(self.columns.len())));
                    self.columns.extend(known.is_none().then(|| column.clone()));
                }
            }
        }
        Ok(statement)
    }
}

impl<'a> Names<'a> {
    fn meaning(&self, token: &Token) -> Result<Meaning<'a>, Error> {
        let name = &token.text[1..];
        match (self.table.column(name.strip_prefix("row.").unwrap_or(name)), self.context.sql_for(name)) {
            (Some(column), None) => Ok(Meaning::Column(column)),
            (None, Some(sql)) => Ok(Meaning::Run(sql)),
            (Some(_), Some(_)) => Err(fault(format!(
                "has :{name}, which both the row and the run have; write :row.{name} or :run.{name}"
            ))),
            (None, None) => {
                let columns = self.table.columns.iter().map(|column| column.name.as_str());
                let known = columns.chain(self.context.facts.parameters.keys().map(String::as_str));
                let nearest = rhumb_rules::nearest_name(name, known.chain(["scheduled_at"]));
                let hint = nearest.map(|nearest| format!("; did you mean :{nearest}?")).unwrap_or_default();
                Err(fault(format!("has :{name}, which is no column of {} and no parameter{hint}", self.table_name)))
            }
        }
    }
}

/// One statement's tokens, without a final `;`. The error completes a sentence that begins with the text's name.
pub(crate) fn read<'a>(text: &'a str, sql_mode: &str) -> Result<Vec<Token<'a>>, String> {
    let mut tokens = tokens::read(text, sql_mode)?;
    while tokens.pop_if(|last| last.kind == Kind::Space || last.is(&[";"])).is_some() {}
    if tokens.iter().any(|token| token.is(&[";"])) {
        Err("has several statements in one text; give them as a list".to_owned())
    } else if tokens.iter().any(|token| token.is(&["?"])) {
        Err("has a `?`; name the row's column, as in :id".to_owned())
    } else if !tokens::verb(text).is_some_and(is_allowed) {
        let start = tokens::verb(text).unwrap_or_default().chars().take(20).flat_map(char::escape_default);
        let start: String = start.collect();
        Err(format!("must be an INSERT, UPDATE, DELETE, REPLACE or SELECT; it starts with \"{start}\""))
    } else {
        Ok(tokens)
    }
}

fn fault(reason: String) -> Error {
    Error::Job(format!("the job's SQL {reason}"))
}
