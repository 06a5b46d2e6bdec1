//! Runs one statement, and says how two of its outcomes differ.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::{Protocol, Queryable};
use mysql_async::{Column, Conn, QueryResult, Row, ServerError, Value};

use super::case::Statement;
use super::remarks::Remarks;
use super::sample::TABLES;

const PATIENCE: Duration = Duration::from_secs(60);
const BINARY_CHARSET: u16 = 63;
const NOT_PREPARABLE: u16 = 1295;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Text,
    /// LOAD DATA cannot be prepared. In this form its file goes in many small packets instead.
    Prepared,
}

/// Which integer columns must have the reference's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Widths {
    All,
    /// One server gives a computed integer several widths, with and without ZEROFILL, by whether its plan uses a
    /// temporary table. A case that was picked by hand can avoid that, and a generated one cannot.
    OfStoredColumns,
}

/// What a client sees of one statement.
#[derive(Debug)]
pub(super) enum Outcome {
    Answered(Vec<Answer>),
    Wrote(Answer, Remarks),
    Failed(ServerError),
    /// The connection broke, hung or did not keep to the protocol.
    Lost(String),
}

#[derive(Debug, PartialEq)]
pub(super) enum Answer {
    Done { affected: u64, insert_id: Option<u64> },
    Rows { columns: Arc<[Column]>, rows: Vec<Row>, is_ordered: bool },
}

impl Outcome {
    pub async fn of(statement: &Statement, form: Form, connection: &mut Conn) -> Self {
        let Statement { text, prepared, parameters, is_ordered, .. } = statement;
        if let Some(file) = &statement.file {
            offer_file(connection, cut_into_packets(file, form));
        }
        let outcome = async {
            let mut answers = if form == Form::Text || statement.file.is_some() {
                read_answers(connection.query_iter(text.as_str()).await?, *is_ordered).await?
            } else {
                read_answers(connection.exec_iter(prepared.as_str(), parameters.clone()).await?, *is_ordered).await?
            };
            Ok(match answers[..] {
                [Answer::Done { .. }] if statement.is_write => {
                    Self::Wrote(answers.remove(0), Remarks::read(connection, statement).await?)
                }
                _ => Self::Answered(answers),
            })
        };
        match tokio::time::timeout(PATIENCE, outcome).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(mysql_async::Error::Server(error))) => Self::Failed(error),
            Ok(Err(error)) => Self::Lost(error.to_string()),
            Err(_) => Self::Lost(format!("no answer in {} s", PATIENCE.as_secs())),
        }
    }

    /// Whether a server said that statements of this kind, such as USE, exist only in text form.
    pub fn is_not_preparable(&self) -> bool {
        matches!(self, Self::Failed(error) if error.code == NOT_PREPARABLE)
    }

    pub fn difference_from(&self, expected: &Self, widths: Widths) -> Option<String> {
        match (self, expected) {
            (Self::Failed(got), Self::Failed(expected))
                if (got.code, &got.state) == (expected.code, &expected.state) =>
            {
                None
            }
            (Self::Wrote(got, remarks), Self::Wrote(expected, expected_remarks)) => {
                got.difference_from(expected, widths).or_else(|| remarks.difference_from(expected_remarks))
            }
            (Self::Answered(got), Self::Answered(expected)) if got.len() == expected.len() => {
                got.iter().zip(expected).find_map(|(got, expected)| got.difference_from(expected, widths))
            }
            _ => Some(contrast(self, expected)),
        }
    }
}

/// Has the connection answer the next request for a local file with these packets.
pub fn offer_file(connection: &mut Conn, packets: Vec<Vec<u8>>) {
    connection.set_infile_handler(async { Ok(stream::iter(packets).map(|packet| Ok(packet.into())).boxed()) });
}

fn cut_into_packets(mut file: &[u8], form: Form) -> Vec<Vec<u8>> {
    let longest = if form == Form::Text { 1 << 16 } else { 4 + file.len() / 200 };
    let mut rng = fastrand::Rng::with_seed(file.len() as u64);
    let packet = || file.split_off(..rng.usize(1..=longest).min(file.len())).filter(|packet| !packet.is_empty());
    std::iter::from_fn(packet).map(<[u8]>::to_vec).collect()
}

impl Answer {
    fn difference_from(&self, expected: &Self, widths: Widths) -> Option<String> {
        match (self, expected) {
            (
                Self::Rows { columns, rows, is_ordered },
                Self::Rows { columns: expected_columns, rows: expected_rows, .. },
            ) => {
                let is_loose = |at: usize| {
                    widths == Widths::OfStoredColumns
                        && columns.get(at).zip(expected_columns.get(at)).is_some_and(is_computed_integer)
                };
                let is_loose: Vec<_> = (0..columns.len().max(expected_columns.len())).map(is_loose).collect();
                let column_texts = |columns: &[Column]| {
                    let describe = |(column, &is_loose): (&Column, _)| {
                        if is_loose { format!("`{}` integer", column.name_str()) } else { describe_column(column) }
                    };
                    columns.iter().zip(&is_loose).map(describe).collect::<Vec<_>>()
                };
                let row_texts = |rows: &[Row]| {
                    let mut texts: Vec<_> = rows.iter().map(|row| describe_row(row, &is_loose)).collect();
                    if !is_ordered {
                        texts.sort_unstable();
                    }
                    texts
                };
                first_difference("column", &column_texts(columns), &column_texts(expected_columns))
                    .or_else(|| first_difference("row", &row_texts(rows), &row_texts(expected_rows)))
            }
            _ => (self != expected).then(|| contrast(self, expected)),
        }
    }
}

/// Where two lists of what `noun` names first differ.
pub(super) fn first_difference(noun: &str, got: &[String], expected: &[String]) -> Option<String> {
    let at = (0..got.len().max(expected.len())).find(|&at| got.get(at) != expected.get(at))?;
    let item = |items: &[String]| items.get(at).map_or("nothing".into(), |item| format!("{item:.400}"));
    let counts = format!("{} {noun}s, expected {}", got.len(), expected.len());
    Some(format!("{noun} {} differs ({counts})\n{}", at + 1, contrast(item(got), item(expected))))
}

pub(super) fn contrast(got: impl fmt::Display, expected: impl fmt::Display) -> String {
    format!("got      {got}\nexpected {expected}")
}

async fn read_answers<P: Protocol>(
    mut result: QueryResult<'_, '_, P>,
    is_ordered: bool,
) -> mysql_async::Result<Vec<Answer>> {
    let mut answers = Vec::new();
    while let Some(columns) = result.columns() {
        let done = Answer::Done { affected: result.affected_rows(), insert_id: result.last_insert_id() };
        let rows = result.map(|row| row).await?;
        answers.push(if columns.is_empty() { done } else { Answer::Rows { columns, rows, is_ordered } });
    }
    // The error of a later statement in a batch comes out here.
    result.drop_result().await?;
    Ok(answers)
}

/// Whether both are integers, and one of them does not claim to come straight from a table.
fn is_computed_integer((got, expected): (&Column, &Column)) -> bool {
    use ColumnType::*;
    let integers =
        [MYSQL_TYPE_TINY, MYSQL_TYPE_SHORT, MYSQL_TYPE_INT24, MYSQL_TYPE_LONG, MYSQL_TYPE_LONGLONG, MYSQL_TYPE_YEAR];
    let is_integer = |column: &Column| integers.contains(&column.column_type());
    let is_stored = |column: &Column| TABLES.iter().any(|table| table.name == column.org_table_str());
    is_integer(got) && is_integer(expected) && !(is_stored(got) && is_stored(expected))
}

/// In text form the values are the bytes on the wire, so 2.50 differs from 2.5.
fn describe_row(row: &Row, is_loose: &[bool]) -> String {
    let describe = |at: usize| match &row[at] {
        Value::Bytes(digits) if is_loose[at] => {
            let digits = String::from_utf8_lossy(digits);
            digits.parse::<i128>().map_or_else(|_| digits.to_string(), |number| number.to_string())
        }
        value => value.as_sql(false),
    };
    (0..row.len()).map(describe).collect::<Vec<_>>().join(", ")
}

/// All of a column that decides which value a driver hands to the application. One server gives the same string
/// several types and scales, by whether its plan uses a temporary table, so strings are only text or bytes.
fn describe_column(column: &Column) -> String {
    use ColumnType::*;
    let (kind, flags) = (column.column_type(), column.flags());
    let name = format!("{kind:?}").replace("MYSQL_TYPE_", "");
    let mut description = match kind {
        MYSQL_TYPE_STRING
        | MYSQL_TYPE_VAR_STRING
        | MYSQL_TYPE_VARCHAR
        | MYSQL_TYPE_TINY_BLOB
        | MYSQL_TYPE_BLOB
        | MYSQL_TYPE_MEDIUM_BLOB
        | MYSQL_TYPE_LONG_BLOB => if column.character_set() == BINARY_CHARSET { "bytes" } else { "text" }.to_owned(),
        MYSQL_TYPE_JSON | MYSQL_TYPE_NULL | MYSQL_TYPE_DATE => name,
        // Drivers read TINYINT(1) and BIT(1) as booleans.
        MYSQL_TYPE_TINY | MYSQL_TYPE_BIT if column.column_length() == 1 => format!("{name}(1)"),
        _ => format!("{name} scale {}", column.decimals()),
    };
    for (flag, word) in [(ColumnFlags::UNSIGNED_FLAG, " unsigned"), (ColumnFlags::ZEROFILL_FLAG, " zerofill")] {
        if kind.is_numeric_type() && flags.contains(flag) {
            description += word;
        }
    }
    format!("`{}` {description}", column.name_str())
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answered(answers) => {
                f.write_str(&answers.iter().map(Answer::to_string).collect::<Vec<_>>().join(", then "))
            }
            Self::Wrote(answer, _) => answer.fmt(f),
            Self::Failed(error) => write!(f, "error {} ({}): {}", error.code, error.state, error.message),
            Self::Lost(reason) => write!(f, "a lost connection: {reason}"),
        }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Done { affected, insert_id } => {
                write!(f, "OK with {affected} rows affected and insert id {}", insert_id.unwrap_or(0))
            }
            Self::Rows { columns, rows, .. } => {
                let columns: Vec<_> = columns.iter().map(describe_column).collect();
                write!(f, "{} rows of {:.200}", rows.len(), columns.join(", "))
            }
        }
    }
}
