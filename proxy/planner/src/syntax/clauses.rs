//! Where the clauses of a query begin and end.

use rhumb_wire::SqlError;

use super::Syntax;
use crate::text::{Kind, Span};

const MODIFIERS: &[&str] = &[
    "ALL",
    "DISTINCT",
    "DISTINCTROW",
    "HIGH_PRIORITY",
    "STRAIGHT_JOIN",
    "SQL_SMALL_RESULT",
    "SQL_BIG_RESULT",
    "SQL_BUFFER_RESULT",
    "SQL_CACHE",
    "SQL_NO_CACHE",
    "SQL_CALC_FOUND_ROWS",
];

/// Each span is a clause without its keywords, and empty if the clause is missing.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Clauses {
    pub modifiers: Span,
    pub items: Span,
    pub from: Span,
    pub filter: Span,
    pub group_by: Span,
    pub has_rollup: bool,
    pub having: Span,
    pub windows: Span,
    pub order_by: Span,
    pub limit: Option<Limit>,
    /// With its keywords. Where it is missing, it is the empty span at the query's end.
    pub lock: Span,
}

impl Clauses {
    /// From the first table to the end of WHERE.
    pub fn rows(&self) -> Span {
        Span::new(self.from.start, self.from.end.max(self.filter.end))
    }
}

/// The positions of its literals or placeholders.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    /// With its keyword.
    pub(crate) span: Span,
    pub(crate) count: usize,
    pub(crate) offset: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Cte {
    pub name: usize,
    pub columns: Span,
    pub body: Span,
}

#[derive(Debug, Clone)]
pub(crate) struct QueryShape {
    pub ctes: Vec<Cte>,
    pub is_recursive: bool,
    /// All after the WITH clause.
    pub body: Span,
    /// The operands of UNION, EXCEPT and INTERSECT, or the one in parentheses. Empty for a plain SELECT.
    pub arms: Vec<Span>,
    pub is_union_all: bool,
    /// Of a plain SELECT, or those after the last arm.
    pub clauses: Clauses,
}

impl Syntax<'_> {
    pub fn query_shape(&self, span: Span) -> Result<QueryShape, SqlError> {
        let (ctes, body) = self.ctes(span)?;
        let is_recursive = self.after(span.start, &["WITH", "RECURSIVE"]).is_some();
        let (mut arms, mut is_union_all, mut last) = (Vec::new(), true, body);
        while let Some(operator) = self.find(last, &["UNION", "EXCEPT", "INTERSECT"]) {
            is_union_all &= self.after(operator, &["UNION", "ALL"]).is_some();
            arms.push(Span::new(last.start, operator));
            last = last.starting_at(self.skip_any(operator + 1, &["ALL", "DISTINCT"]));
        }
        let clauses = if arms.is_empty() && self.is(body.start, "SELECT") {
            let modifiers = Span::new(body.start + 1, self.skip_any(body.start + 1, MODIFIERS));
            Clauses { modifiers, ..self.clauses(body.starting_at(modifiers.end))? }
        } else if arms.is_empty() && self.lists_rows(body.start) {
            self.clauses(body.starting_at(body.start + 1))?
        } else {
            if !self.is_any(last.start, &["SELECT", "("]) && !self.lists_rows(last.start) {
                return Err(self.fault(last.start));
            }
            let is_tail = |&at: &usize| match self.clause_at(at) {
                Some(("INTO", _)) => self.inside(last.start).is_some(),
                clause => matches!(clause, Some(("ORDER" | "LIMIT" | "LOCK", _))),
            };
            let tail = self.outer(last).find(is_tail).unwrap_or(last.end);
            if self.inside(last.start).is_some() {
                self.expect_end(self.next(last.start), Span::new(last.start, tail))?;
            }
            arms.push(Span::new(last.start, tail));
            self.clauses(last.starting_at(tail))?
        };
        for arm in &mut arms {
            *arm = self.inside(arm.start).filter(|inner| inner.end + 1 == arm.end).unwrap_or(*arm);
        }
        Ok(QueryShape { ctes, is_recursive, body, arms, is_union_all, clauses })
    }

    /// The WITH clause at the start of `span`, and what follows it.
    pub fn ctes(&self, span: Span) -> Result<(Vec<Cte>, Span), SqlError> {
        let mut ctes = Vec::new();
        let Some(at) = self.after(span.start, &["WITH"]) else { return Ok((ctes, span)) };
        let mut name = self.skip_any(at, &["RECURSIVE"]);
        loop {
            let columns = self.inside(name + 1);
            let keyword = columns.map_or(name + 1, |columns| columns.end + 1);
            let body = self.group(self.after(keyword, &["AS"]).ok_or_else(|| self.fault(keyword))?)?;
            ctes.push(Cte { name, columns: columns.unwrap_or_default(), body });
            match self.after(body.end + 1, &[","]) {
                Some(next) => name = next,
                None => return Ok((ctes, span.starting_at(body.end + 1))),
            }
        }
    }

    /// The clause that starts at `at`, and the length of its keywords.
    fn clause_at(&self, at: usize) -> Option<(&'static str, usize)> {
        // Index hints contain FOR ORDER BY and FOR GROUP BY.
        if self.kind(at) != Some(Kind::Word) || at > 0 && self.is(at - 1, "FOR") {
            return None;
        }
        let plain = ["FROM", "WHERE", "HAVING", "LIMIT", "INTO"].into_iter().find(|word| self.is(at, word));
        let follows_offset = at > 2 && self.is(at - 3, "OFFSET");
        let fetches = self.is(at, "OFFSET") && self.is(at + 3, "FETCH") || self.is(at, "FETCH") && !follows_offset;
        if fetches && self.dialect.flavor == crate::Flavor::MariaDb {
            return Some(("LIMIT", 1));
        }
        let with_by = ["GROUP", "ORDER"].into_iter().find(|word| self.after(at, &[word, "BY"]).is_some());
        let locks = [["FOR", "UPDATE"], ["FOR", "SHARE"], ["LOCK", "IN"]];
        plain
            .map(|word| (word, 1))
            .or(with_by.map(|word| (word, 2)))
            .or((self.is(at, "WINDOW") && self.is(at + 2, "AS")).then_some(("WINDOW", 1)))
            .or(locks.iter().any(|words| self.after(at, words).is_some()).then_some(("LOCK", 0)))
    }

    /// Cuts `span` at its clause keywords; what comes before the first is `items`.
    pub fn clauses(&self, span: Span) -> Result<Clauses, SqlError> {
        const ORDER: [&str; 8] = ["FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "LOCK"];
        let starts: Vec<_> = self.outer(span).filter_map(|at| Some((at, self.clause_at(at)?))).collect();
        let end_of = |index: usize| starts.get(index).map_or(span.end, |(at, _)| *at);
        let lock = Span::new(span.end, span.end);
        let mut clauses = Clauses { items: Span::new(span.start, end_of(0)), lock, ..Clauses::default() };
        let mut allowed = ORDER.iter();
        for (index, &(at, (keyword, length))) in starts.iter().enumerate() {
            let body = Span::new(at + length, end_of(index + 1));
            // It may stand before FROM, or before or after the lock.
            if keyword == "INTO" {
                continue;
            } else if body.is_empty() || !allowed.any(|next| *next == keyword) {
                return Err(self.fault(at));
            }
            match keyword {
                "FROM" => clauses.from = body,
                "WHERE" => clauses.filter = body,
                "GROUP" => {
                    clauses.has_rollup = body.len() > 2 && self.after(body.end - 2, &["WITH", "ROLLUP"]).is_some();
                    clauses.group_by = Span::new(body.start, body.end - 2 * usize::from(clauses.has_rollup));
                }
                "HAVING" => clauses.having = body,
                "WINDOW" => clauses.windows = body,
                "ORDER" => clauses.order_by = body,
                "LIMIT" => clauses.limit = Some(self.limit(at, body)?),
                _ => clauses.lock = body,
            }
        }
        Ok(clauses)
    }

    fn limit(&self, keyword: usize, body: Span) -> Result<Limit, SqlError> {
        let (count, offset) = match body.len() {
            1 => (body.start, None),
            // MariaDB's [OFFSET 20 ROWS] FETCH FIRST 10 ROWS ONLY.
            4 if self.is(keyword, "FETCH") && self.is(body.end - 1, "ONLY") => (body.start + 1, None),
            7 if self.is(keyword, "OFFSET") && self.is(body.end - 1, "ONLY") => (body.start + 4, Some(body.start)),
            3 if self.is(body.start + 1, ",") => (body.start + 2, Some(body.start)),
            3 if self.is(body.start + 1, "OFFSET") => (body.start, Some(body.start + 2)),
            _ => return Err(self.fault(body.start)),
        };
        let is_count = |at| matches!(self.kind(at), Some(Kind::Integer | Kind::Placeholder));
        if !is_count(count) || !offset.is_none_or(is_count) {
            return Err(self.fault(body.start));
        }
        Ok(Limit { span: body.starting_at(keyword), count, offset })
    }
}
