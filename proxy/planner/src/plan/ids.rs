//! Where a statement needs ids from a sequence. They are written into it, and it is then planned like any other.

use std::sync::Arc;

use rhumb_rules::Sequence;
use rhumb_wire::ParameterValue;

use crate::routing::whole_number;
use crate::text::Span;
use crate::{Catalog, Statement};

#[derive(Debug, Clone)]
pub struct SequenceName {
    /// As it is stored: `table:orders` for a table's own, or else in upper case.
    pub name: String,
    /// Unique among all databases.
    pub key: String,
    /// `None` for a table's own.
    pub defined: Option<Sequence>,
}

impl SequenceName {
    fn new(catalog: &Catalog, name: String, defined: Option<Sequence>) -> Self {
        Self { key: format!("{}:{name}", catalog.name), name, defined }
    }

    pub(crate) fn named(catalog: &Catalog, name: &str) -> Option<Self> {
        let name = name.to_uppercase();
        let defined = catalog.rules.sequences().named.get(&name)?.clone();
        Some(Self::new(catalog, name, Some(defined)))
    }

    pub fn of_table(catalog: &Catalog, table: &str) -> Self {
        let named = catalog.rules.sequences().of_table(table).and_then(|name| Self::named(catalog, name));
        named.unwrap_or_else(|| Self::new(catalog, format!("table:{}", catalog.fold(table)), None))
    }
}

/// Text that takes the place of `span`, with an id between its two parts if it has both.
#[derive(Debug, Clone)]
pub struct Gap {
    pub(crate) span: Span,
    pub(crate) before: String,
    pub(crate) after: Option<String>,
}

impl Gap {
    pub(crate) fn for_id(span: Span, before: &str) -> Self {
        Self { span, before: before.to_owned(), after: Some(String::new()) }
    }
}

/// A write to a table whose AUTO_INCREMENT column is filled from a sequence.
#[derive(Debug)]
pub struct Numbering {
    pub sequence: SequenceName,
    pub table: String,
    pub column: String,
    /// The largest id that the column holds.
    pub most: i128,
    /// In order: each row's value for the column, or the places where the column must be added. Empty where only a
    /// rehearsal or a file tells the ids.
    pub(crate) gaps: Vec<Gap>,
}

/// One execution's ids.
#[derive(Debug, Default)]
pub struct GivenIds<'p> {
    pub explicit: Vec<i128>,
    pub gaps: Vec<&'p Gap>,
    pub missing: usize,
}

impl Numbering {
    #[inline]
    pub(crate) fn is_plain(&self, statement: &Statement) -> bool {
        let mut values =
            self.gaps.iter().filter(|gap| !gap.span.is_empty()).map(|gap| statement.literal(gap.span.start));
        values.all(|value| value == ParameterValue::Null || whole_number(value).is_some())
    }

    /// `keeps_zero` is the SQL mode NO_AUTO_VALUE_ON_ZERO.
    #[inline]
    pub fn given(&self, statement: &Statement, keeps_zero: bool) -> GivenIds<'_> {
        let mut given = GivenIds::default();
        for gap in self.gaps.iter().take(if self.is_plain(statement) { usize::MAX } else { 0 }) {
            let value = Some(gap.span)
                .filter(|span| !span.is_empty())
                .and_then(|span| whole_number(statement.literal(span.start)));
            match value.filter(|&id| id != 0 || keeps_zero) {
                Some(id) => given.explicit.push(id),
                None => {
                    given.missing += usize::from(gap.after.is_some());
                    given.gaps.push(gap);
                }
            }
        }
        given
    }
}

/// A statement with NEXT VALUE FOR.
#[derive(Debug)]
pub struct Draws {
    pub catalog: Arc<Catalog>,
    pub gaps: Vec<Gap>,
    /// One a gap.
    pub sequences: Vec<SequenceName>,
}

#[derive(Debug, Clone, Copy)]
pub enum Bound {
    /// The client's parameter with this number.
    Client(usize),
    Id(i128),
}

impl Statement<'_> {
    /// The statement with `ids` in its `gaps`, and what its placeholders stand for. With `binds`, the ids are
    /// parameters too, so that a server need prepare it only once.
    pub fn filled(&self, gaps: &[&Gap], mut ids: impl Iterator<Item = i128>, binds: bool) -> (Vec<u8>, Vec<Bound>) {
        let binds = binds && self.placeholders.len() + gaps.len() <= usize::from(u16::MAX);
        let (mut sql, mut bound) = (Vec::with_capacity(self.sql.len() + 24 * gaps.len()), Vec::new());
        let (mut token, mut offset) = (0, 0);
        for Gap { span, before, after } in gaps {
            // Right after a token, and so never inside the comment that may follow the last.
            let start =
                if span.is_empty() { self.tokens[span.start - 1].end as usize } else { self.offset(span.start) };
            sql.extend_from_slice(&self.sql[offset..start]);
            bound.extend(self.parameters_in(Span::new(token, span.start)).map(Bound::Client));
            sql.extend_from_slice(before.as_bytes());
            if let Some((after, id)) = after.as_ref().and_then(|after| Some((after, ids.next()?))) {
                let mut digits = itoa::Buffer::new();
                bound.extend(binds.then_some(Bound::Id(id)));
                [" ", if binds { "?" } else { digits.format(id) }, " ", after]
                    .iter()
                    .for_each(|text| sql.extend_from_slice(text.as_bytes()));
            }
            (token, offset) = (span.end, start + self.source(*span).len());
        }
        sql.extend_from_slice(&self.sql[offset..]);
        bound.extend(self.parameters_in(self.all().starting_at(token)).map(Bound::Client));
        (sql, bound)
    }
}
