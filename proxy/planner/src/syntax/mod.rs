//! The shape of a statement. Clauses and operands are cut from tokens, which gives exact positions to splice at;
//! sqlparser then builds the trees of conditions and joins over them. Checking the grammar is left to the server.

mod clauses;
mod condition;
mod declarations;
mod expression;
mod joins;
mod parser;

use std::ops::Deref;

pub(crate) use clauses::{Clauses, Cte, Limit, QueryShape};
pub(crate) use condition::{Comparison, Condition, Operand};
pub(crate) use declarations::Declarations;
pub(crate) use expression::{Call, Expression};
pub(crate) use joins::{Factor, FactorKind, JoinKind, JoinOn, Joins};
use rhumb_wire::SqlError;

use crate::refusal;
use crate::text::{Dialect, Kind, Span, Statement};

pub const DEEPEST_NESTING: usize = 512;

/// A statement whose parentheses are known to match.
pub(crate) struct Syntax<'a> {
    statement: Statement<'a>,
    pub dialect: Dialect,
    /// For an opening parenthesis, the position of its partner.
    closers: Vec<u32>,
    words: Vec<u32>,
}

impl<'a> Deref for Syntax<'a> {
    type Target = Statement<'a>;

    fn deref(&self) -> &Self::Target {
        &self.statement
    }
}

/// A table's name with or without its database.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TableName(pub Span);

impl TableName {
    pub fn database(self) -> Option<usize> {
        (self.0.len() > 1).then_some(self.0.start)
    }

    pub fn table(self) -> usize {
        self.0.end - 1
    }
}

pub(crate) fn too_deep() -> SqlError {
    refusal::because(format!("the statement is nested more than {DEEPEST_NESTING} deep"), "flatten it")
}

impl<'a> Syntax<'a> {
    pub fn new(statement: Statement<'a>, dialect: Dialect) -> Result<Self, SqlError> {
        let mut syntax = Self { statement, dialect, closers: vec![0; statement.tokens.len()], words: Vec::new() };
        let mut open = Vec::new();
        for (at, token) in statement.tokens.iter().enumerate() {
            match (token.kind, statement.text(at)) {
                (Kind::Symbol, b"(") if open.len() == DEEPEST_NESTING => return Err(too_deep()),
                (Kind::Symbol, b"(") => open.push(at),
                (Kind::Symbol, b")") => match open.pop() {
                    Some(opener) => syntax.closers[opener] = at as u32,
                    None => return Err(syntax.fault(at)),
                },
                (Kind::Symbol, b",") => {}
                (kind, _) if kind.is_literal() => {}
                _ => syntax.words.push(at as u32),
            }
        }
        open.pop().map_or(Ok(()), |opener| Err(syntax.fault(opener)))?;
        Ok(syntax)
    }

    pub fn fault(&self, at: usize) -> SqlError {
        refusal::syntax(&self.sql[self.offset(at)..])
    }

    /// The position after a token, or after the whole group if the token opens one.
    #[inline]
    pub fn next(&self, at: usize) -> usize {
        self.closers.get(at).map_or(at, |&closer| at.max(closer as usize)) + 1
    }

    /// What stands between the parenthesis at `at` and its partner.
    #[inline]
    pub fn inside(&self, at: usize) -> Option<Span> {
        self.closers.get(at).filter(|&&closer| closer > 0).map(|&closer| Span::new(at + 1, closer as usize))
    }

    pub fn group(&self, at: usize) -> Result<Span, SqlError> {
        self.inside(at).ok_or_else(|| self.fault(at))
    }

    /// The positions in `span` that are outside all parentheses.
    pub fn outer(&self, span: Span) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(span.start), |&at| Some(self.next(at))).take_while(move |&at| at < span.end)
    }

    /// The positions in `span` of all but literals, commas and parentheses. A long list of values has none.
    pub fn words(&self, span: Span) -> impl Iterator<Item = usize> + Clone {
        let from = |at: usize| self.words.partition_point(|&word| (word as usize) < at);
        self.words[from(span.start)..from(span.end)].iter().map(|&word| word as usize)
    }

    pub fn find(&self, span: Span, words: &[&str]) -> Option<usize> {
        self.outer(span).find(|&at| self.is_any(at, words))
    }

    /// The members of a list with commas.
    pub fn list(&self, span: Span) -> impl Iterator<Item = Span> {
        let mut next = (!span.is_empty()).then_some(span.start);
        std::iter::from_fn(move || {
            let (start, mut end) = (next?, next?);
            while end < span.end && !self.is_comma(end) {
                end = self.next(end);
            }
            next = (end < span.end).then_some(end + 1);
            Some(Span::new(start, end.min(span.end)))
        })
    }

    /// Without the parentheses around all of it, unless they belong to a subquery.
    pub fn unwrapped(&self, mut span: Span) -> Span {
        while let Some(inner) = self.inside(span.start).filter(|inner| inner.end + 1 == span.end) {
            if self.is_query(inner) {
                break;
            }
            span = inner;
        }
        span
    }

    pub fn is_query(&self, mut span: Span) -> bool {
        while let Some(inner) = self.inside(span.start) {
            let after = inner.end + 1;
            if after != span.end && !self.is_any(after, &["UNION", "EXCEPT", "INTERSECT", "ORDER", "LIMIT"]) {
                return false;
            }
            span = inner;
        }
        self.is_any(span.start, &["SELECT", "WITH"]) || self.lists_rows(span.start)
    }

    /// Whether a VALUES query starts at `at`. MariaDB's differs from the function VALUES by having no lone name.
    pub fn lists_rows(&self, at: usize) -> bool {
        let is_column =
            |row: Span| self.is_name(row.start) && self.dotted_end(row.start) == row.end && !self.is(row.start, "NULL");
        self.is(at, "VALUES")
            && match self.dialect.flavor {
                crate::Flavor::MySql => self.is(at + 1, "ROW"),
                crate::Flavor::MariaDb => self.inside(at + 1).is_some_and(|row| !is_column(row)),
            }
    }

    /// The end of the name, with all its qualifiers, that starts at `at`.
    pub fn dotted_end(&self, at: usize) -> usize {
        let mut end = at + 1;
        while self.is(end, ".") && self.is_name(end + 1) {
            end += 2;
        }
        end
    }

    pub fn table_name(&self, at: usize) -> Result<TableName, SqlError> {
        let span = Span::new(at, self.dotted_end(at));
        if self.is_name(at) && span.len() <= 3 { Ok(TableName(span)) } else { Err(self.fault(at)) }
    }

    #[inline]
    pub fn is_literal(&self, span: Span) -> bool {
        self.literal_end(span.start) == Some(span.end)
    }

    pub fn expect_end(&self, at: usize, span: Span) -> Result<(), SqlError> {
        if at == span.end { Ok(()) } else { Err(self.fault(at.min(span.end))) }
    }

    /// Splits `column = value`.
    pub fn assignment(&self, span: Span) -> Result<(Span, Span), SqlError> {
        let equals = self.dotted_end(span.start);
        if self.is_name(span.start) && self.is_any(equals, &["=", ":="]) && equals < span.end {
            Ok((Span::new(span.start, equals), span.starting_at(equals + 1)))
        } else {
            Err(self.fault(span.start))
        }
    }
}
