//! Outgoing SQL is the client's own bytes with names spliced in; nothing is ever printed from a syntax tree.

use std::sync::Arc;

use rhumb_rules::{Consistency, Part, TableNames};

use super::{Span, Statement};
use crate::Catalog;

/// What a function such as `DATABASE()` gives, and a shared server connection cannot know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SessionValue {
    Database,
    User,
    ConnectionId,
    LastInsertId,
    RowCount,
    FoundRows,
    Autocommit,
    InTransaction,
    WarningCount,
    ErrorCount,
    Consistency,
    /// One of [`crate::IDLE_LIMITS`].
    IdleLimit(usize),
    /// The branches of a CASE from a server's connection ids to Rhumb's.
    LockHolders,
}

#[derive(Debug, Clone, Default)]
pub struct SessionValues {
    pub database: Option<String>,
    /// As `USER()` gives it: `app@127.0.0.1`.
    pub user: String,
    pub connection_id: u32,
    pub last_insert_id: u64,
    pub row_count: i64,
    pub found_rows: u64,
    pub autocommit: bool,
    pub in_transaction: bool,
    pub warning_count: u16,
    pub error_count: u16,
    pub consistency: Consistency,
    /// The seconds of each of [`crate::IDLE_LIMITS`] that the client has set.
    pub idle_limits: [Option<u32>; 4],
    /// For IS_USED_LOCK: the server's id of each connection that holds named locks, with its session's.
    pub lock_holders: Vec<(u32, u32)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Piece {
    /// With the white space and comments up to the next token.
    Tokens(Span),
    /// The comments before the first token.
    Preamble,
    /// The comments after the last token.
    Postscript,
    Text(String),
    /// The shard's schema, quoted.
    Schema,
    /// A table's physical name and then the text, in one pair of backticks.
    Table(Arc<TableNames>, String),
    /// `AS` and the source text as a name, which is what MySQL calls a column without an alias.
    SourceAlias {
        span: Span,
        longest: usize,
    },
    Session(SessionValue),
    /// One of [`Target::fillings`].
    Slot(usize),
    /// The same, and nothing where a statement is only described.
    Fetched(usize),
}

impl From<&str> for Piece {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

/// Puts `with` in place of the tokens of `span`; an empty span inserts.
#[derive(Debug, Clone)]
pub(crate) struct Edit {
    pub span: Span,
    pub with: Template,
}

/// What a template is rendered for.
#[derive(Debug, Clone, Copy)]
pub struct Target<'a> {
    schema: &'a str,
    /// `None` for a statement on temporary copies, which have the logical names.
    part: Option<Part>,
    session: &'a SessionValues,
    /// The parts that differ by shard or by execution, such as a shard's share of an IN list.
    fillings: &'a [&'a Outgoing],
}

impl<'a> Target<'a> {
    /// A statement without tables has no catalog.
    #[inline]
    pub fn new(catalog: Option<&'a Catalog>, part: impl Into<Part>, session: &'a SessionValues) -> Self {
        let part = part.into();
        let schema = catalog.map_or("", |catalog| catalog.rules.schema(part.shard));
        Self { schema, part: Some(part), session, fillings: &[] }
    }

    pub fn schema(&self) -> &'a str {
        self.schema
    }

    pub fn filled(self, fillings: &'a [&'a Outgoing]) -> Self {
        Self { fillings, ..self }
    }

    pub(crate) fn on_copies(self) -> Self {
        Self { part: None, ..self }
    }
}

/// A statement for a server.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outgoing {
    pub sql: Vec<u8>,
    /// For each placeholder in `sql`, the number of the client's parameter.
    pub parameters: Vec<u16>,
}

impl Outgoing {
    pub fn text(sql: impl Into<Vec<u8>>) -> Self {
        Self { sql: sql.into(), parameters: Vec::new() }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.sql.clear();
        self.parameters.clear();
    }

    pub fn push(&mut self, text: &str) {
        self.sql.extend_from_slice(text.as_bytes());
    }

    pub fn append(&mut self, other: &Self) {
        self.sql.extend_from_slice(&other.sql);
        self.parameters.extend_from_slice(&other.parameters);
    }

    #[inline]
    pub(crate) fn copy(&mut self, statement: &Statement, span: Span) {
        // After the last token may come a line comment without its line end.
        if span.end < statement.tokens.len() {
            self.sql.extend_from_slice(&statement.sql[statement.offset(span.start)..statement.offset(span.end)]);
        } else {
            self.sql.extend_from_slice(statement.source(span));
        }
        // With what is put after them, these signs could start a comment, whose end could lie within a string.
        match self.sql.as_mut_slice() {
            [.., b'-', second @ b'-'] => {
                *second = b' ';
                self.push("- ");
            }
            [.., b'-' | b'/'] => self.push(" "),
            _ => {}
        }
        self.parameters.extend(statement.parameters_in(span).map(|number| number as u16));
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Template(Vec<Piece>);

impl<const N: usize> From<[Piece; N]> for Template {
    fn from(pieces: [Piece; N]) -> Self {
        Self(pieces.into())
    }
}

impl From<&str> for Template {
    fn from(text: &str) -> Self {
        [text.into()].into()
    }
}

impl Template {
    /// The tokens of `span` under those `edits` that lie within it. Of two that overlap, the outer one counts,
    /// and of two with the same span, the first.
    pub(crate) fn edited<'e>(span: Span, edits: impl IntoIterator<Item = &'e Edit>) -> Self {
        let mut edits: Vec<&Edit> = edits.into_iter().filter(|edit| span.covers(edit.span)).collect();
        edits.sort_by_key(|edit| (edit.span.start, !edit.span.is_empty(), usize::MAX - edit.span.end));
        let (mut template, mut at) = (Self::default(), span.start);
        for edit in edits {
            if edit.span.start >= at {
                template.push(Piece::Tokens(Span::new(at, edit.span.start))).append(&edit.with);
                at = edit.span.end;
            }
        }
        template.push(Piece::Tokens(span.starting_at(at)));
        template
    }

    pub(crate) fn push(&mut self, piece: impl Into<Piece>) -> &mut Self {
        match (self.0.last_mut(), piece.into()) {
            (_, Piece::Tokens(span)) if span.is_empty() => {}
            (Some(Piece::Tokens(last)), Piece::Tokens(next)) if last.end == next.start => last.end = next.end,
            (Some(Piece::Text(last)), Piece::Text(next)) => last.push_str(&next),
            (_, piece) => self.0.push(piece),
        }
        self
    }

    pub(crate) fn append(&mut self, other: &Self) -> &mut Self {
        for piece in &other.0 {
            self.push(piece.clone());
        }
        self
    }

    /// Appends to `out`.
    #[inline]
    pub fn render(&self, statement: &Statement, target: &Target, out: &mut Outgoing) {
        for piece in &self.0 {
            match piece {
                Piece::Tokens(span) => out.copy(statement, *span),
                Piece::Preamble => out.sql.extend_from_slice(&statement.sql[..statement.offset(0)]),
                Piece::Postscript => {
                    let end = statement.tokens.last().map_or(0, |token| token.end as usize);
                    out.sql.extend_from_slice(&statement.sql[end..]);
                }
                Piece::Text(text) => out.sql.extend_from_slice(&statement.charset.encode(text)),
                Piece::Schema => put_quoted(b'`', target.schema.as_bytes(), &mut out.sql),
                Piece::Table(names, suffix) => {
                    let name = target.part.map_or(names.logical(), |part| names.of(part));
                    out.sql.push(b'`');
                    [name, suffix].into_iter().for_each(|text| put_doubling(b'`', text.as_bytes(), &mut out.sql));
                    out.sql.push(b'`');
                }
                Piece::SourceAlias { span, longest } => put_alias(statement, *span, *longest, &mut out.sql),
                Piece::Session(value) => out.push(&target.session.sql(*value)),
                Piece::Slot(number) => out.append(target.fillings[*number]),
                Piece::Fetched(number) => target.fillings.get(*number).into_iter().for_each(|rows| out.append(rows)),
            }
        }
    }
}

impl SessionValues {
    fn sql(&self, value: SessionValue) -> String {
        // The arithmetic makes a BIGINT, and keeps ORDER BY from reading a column's position.
        let text = |text: &str| format!(" CONCAT(_utf8mb4 {}) ", quote_string(text.as_bytes()));
        let unsigned = |number: u64| format!(" ({number} | 0) ");
        let signed = |number: i128| format!(" ({number} + 0 * 10000000000) ");
        match value {
            SessionValue::Database => self.database.as_deref().map_or(" CAST(NULL AS CHAR) ".to_owned(), text),
            SessionValue::User => text(&self.user),
            SessionValue::ConnectionId => unsigned(self.connection_id.into()),
            SessionValue::LastInsertId => unsigned(self.last_insert_id),
            SessionValue::RowCount => signed(self.row_count.into()),
            SessionValue::FoundRows => signed(self.found_rows.into()),
            SessionValue::Autocommit => signed(self.autocommit.into()),
            SessionValue::InTransaction => unsigned(self.in_transaction.into()),
            SessionValue::Consistency => text(self.consistency.name()),
            SessionValue::WarningCount => unsigned(self.warning_count.into()),
            SessionValue::ErrorCount => unsigned(self.error_count.into()),
            SessionValue::IdleLimit(number) => match self.idle_limits[number] {
                Some(seconds) => unsigned(seconds.into()),
                None => format!(" @@session.{} ", crate::IDLE_LIMITS[number]),
            },
            SessionValue::LockHolders => {
                self.lock_holders.iter().map(|(connection, id)| format!(" WHEN {connection} THEN {id} ")).collect()
            }
        }
    }
}

#[inline]
fn put_quoted(quote: u8, text: &[u8], out: &mut Vec<u8>) {
    out.push(quote);
    put_doubling(quote, text, out);
    out.push(quote);
}

#[inline]
fn put_doubling(quote: u8, text: &[u8], out: &mut Vec<u8>) {
    for part in text.split_inclusive(|&byte| byte == quote) {
        out.extend_from_slice(part);
        out.extend(part.last().filter(|&&byte| byte == quote));
    }
}

pub(super) fn put_alias(statement: &Statement, span: Span, longest: usize, out: &mut Vec<u8>) {
    let (source, mut name) = (statement.source(span), String::new());
    // A name is at most three bytes a character, and MySQL puts question marks for the rest.
    let storable = |character| if ('\u{1}'..'\u{FFFD}').contains(&character) { character } else { '?' };
    for character in statement.charset.decode(source).chars().map(storable) {
        if name.len() + character.len_utf8() > longest {
            break;
        }
        name.push(character);
    }
    out.extend_from_slice(b" AS ");
    // A derived table's column may not end in a space.
    out.extend_from_slice(&statement.charset.encode(&quote_name(if longest > 64 { &name } else { name.trim_end() })));
    out.push(b' ');
}

pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A string literal that reads the same in every SQL mode and character set.
pub fn quote_string(bytes: &[u8]) -> String {
    if bytes.iter().all(|byte| matches!(byte, b' '..=b'~') && !b"'\\".contains(byte)) {
        return format!("'{}'", String::from_utf8_lossy(bytes));
    }
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    let digits = bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]);
    "x'".chars().chain(digits).chain(['\'']).collect()
}
