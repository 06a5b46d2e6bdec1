//! The tables of a FROM clause, and how they are joined.

use rhumb_wire::SqlError;
use sqlparser::ast::{Expr, JoinConstraint, JoinOperator, TableFactor, TableWithJoins};
use sqlparser::tokenizer::Token;

use super::parser::{STACK_PER_JOIN, Skeleton, number_of};
use super::{DEEPEST_NESTING, Syntax, TableName, too_deep};
use crate::refusal;
use crate::text::Span;

const JOIN_WORDS: &[&str] = &["JOIN", "INNER", "CROSS", "LEFT", "RIGHT", "OUTER", "NATURAL", "STRAIGHT_JOIN"];
const INDEX_HINTS: &[&str] = &["USE", "FORCE", "IGNORE"];
/// Several times what a join of 61 tables, the most that a server accepts, needs.
const MOST_JOIN_TOKENS: usize = 2_000;

#[derive(Debug, Clone, Copy)]
pub(crate) enum FactorKind {
    Table(TableName),
    Derived {
        query: Span,
        columns: Span,
        is_lateral: bool,
    },
    /// `JSON_TABLE(...)`, with the span of the call.
    Function(Span),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Factor {
    pub kind: FactorKind,
    pub alias: Option<usize>,
    /// With the alias and index hints.
    pub span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Right,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum JoinOn {
    Nothing,
    Condition(Span),
    Using(Span),
    Natural,
}

#[derive(Debug, Clone)]
pub(crate) enum Joins {
    Factor(Factor),
    Join { left: Box<Joins>, kind: JoinKind, right: Box<Joins>, on: JoinOn },
}

impl Syntax<'_> {
    /// Of the ODBC escape that `span` starts with, as in `{oj a LEFT JOIN b ON ...}`.
    fn closing_brace(&self, span: Span) -> Result<usize, SqlError> {
        let mut depth = 0;
        for at in self.outer(span) {
            depth = depth + usize::from(self.is(at, "{")) - usize::from(self.is(at, "}"));
            match depth {
                0 => return Ok(at),
                1..=DEEPEST_NESTING => {}
                _ => return Err(too_deep()),
            }
        }
        Err(self.fault(span.start))
    }

    /// `None` without a FROM clause, and for `FROM DUAL`.
    pub fn joins(&self, span: Span) -> Result<Option<Joins>, SqlError> {
        if span.is_empty() || span.len() == 1 && self.is(span.start, "DUAL") {
            return Ok(None);
        }
        let mut outline = Outline { syntax: self, skeleton: Skeleton::default(), factors: Vec::new(), ons: Vec::new() };
        outline.read(span)?;
        let Outline { skeleton, factors, ons, .. } = outline;
        if let [only] = factors[..]
            && skeleton.len() == 1
        {
            return Ok(Some(Joins::Factor(only)));
        }
        let reading = Reading { factors: &factors, ons: &ons };
        let joins = skeleton.parse(
            STACK_PER_JOIN,
            |parser| parser.parse_comma_separated(|parser| parser.parse_table_and_joins()),
            |trees| {
                let mut members = trees.iter().map(|tree| reading.joins(tree));
                let first = members.next()??;
                members.try_fold(first, |left, right| Some(join(left, JoinKind::Inner, right?, JoinOn::Nothing)))
            },
        );
        joins.map(Some).ok_or_else(|| self.fault(span.start))
    }
}

struct Outline<'s, 'a> {
    syntax: &'s Syntax<'a>,
    skeleton: Skeleton,
    factors: Vec<Factor>,
    ons: Vec<JoinOn>,
}

impl Outline<'_, '_> {
    fn read(&mut self, span: Span) -> Result<(), SqlError> {
        let (syntax, mut at) = (self.syntax, span.start);
        // The joins that still lack a condition, and those that will get none.
        let (mut open, mut crossed, mut is_natural) = (Vec::new(), Vec::new(), false);
        while at < span.end {
            if self.skeleton.len() > MOST_JOIN_TOKENS {
                return Err(refusal::because("the statement joins too many tables", "join at most 61"));
            }
            if let Some(word) = JOIN_WORDS.iter().find(|word| syntax.is(at, word)) {
                // MySQL treats these as JOIN, also where they have a condition.
                match *word {
                    "INNER" | "CROSS" => {}
                    "JOIN" | "STRAIGHT_JOIN" => {
                        open.extend((!std::mem::take(&mut is_natural)).then_some(self.skeleton.len()));
                        self.skeleton.keyword("JOIN");
                    }
                    word => self.skeleton.keyword(word),
                }
                is_natural |= *word == "NATURAL";
                at += 1;
            } else if syntax.is(at, ",") {
                crossed.append(&mut open);
                self.skeleton.symbol(Token::Comma);
                at += 1;
            } else if syntax.is(at, "ON") {
                let (_, end) = syntax.leading_expression(span.starting_at(at + 1))?;
                open.pop();
                self.on(JoinOn::Condition(Span::new(at + 1, end)));
                at = end;
            } else if syntax.is(at, "USING") {
                open.pop();
                self.on(JoinOn::Using(syntax.group(at + 1)?));
                at = syntax.next(at + 1);
            } else if syntax.is(at, "{") && syntax.is_name(at + 1) {
                let inner = Span::new(at + 2, syntax.closing_brace(span.starting_at(at))?);
                self.nested(inner)?;
                at = inner.end + 1;
            } else if let Some(inner) = syntax.inside(at).filter(|&inner| !syntax.is_query(inner)) {
                self.nested(inner)?;
                at = inner.end + 1;
            } else {
                let factor = self.factor(span.starting_at(at))?;
                self.skeleton.operand(self.factors.len());
                self.factors.push(factor);
                at = factor.span.end;
                if at < span.end && !syntax.is_any(at, JOIN_WORDS) && !syntax.is_any(at, &[",", "ON", "USING"]) {
                    return Err(syntax.fault(at));
                }
            }
        }
        // sqlparser would put what follows such a join inside it, and MySQL goes from left to right.
        crossed.into_iter().chain(open).rev().for_each(|join| self.skeleton.insert_keyword(join, "CROSS"));
        syntax.expect_end(at, span)
    }

    /// sqlparser reads only joins in parentheses, so a list there is written as a join, and one table loses them.
    fn nested(&mut self, inner: Span) -> Result<(), SqlError> {
        let members: Vec<Span> = self.syntax.list(inner).collect();
        let is_join = members.len() > 1 || self.syntax.find(inner, JOIN_WORDS).is_some();
        if is_join {
            self.skeleton.symbol(Token::LParen);
        }
        if members.len() > 1 {
            for (index, member) in members.into_iter().enumerate() {
                if index > 0 {
                    self.skeleton.keyword("CROSS");
                    self.skeleton.keyword("JOIN");
                }
                self.nested(member)?;
            }
        } else {
            crate::with_stack(|| self.read(inner))?;
        }
        if is_join {
            self.skeleton.symbol(Token::RParen);
        }
        Ok(())
    }

    fn on(&mut self, on: JoinOn) {
        self.skeleton.keyword("ON");
        self.skeleton.operand(self.ons.len());
        self.ons.push(on);
    }

    fn factor(&self, span: Span) -> Result<Factor, SqlError> {
        let syntax = self.syntax;
        let is_lateral = syntax.is(span.start, "LATERAL") && syntax.is(span.start + 1, "(");
        let start = span.start + usize::from(is_lateral);
        let (mut kind, mut at) = if let Some(query) = syntax.inside(start) {
            (FactorKind::Derived { query, columns: Span::default(), is_lateral }, query.end + 1)
        } else if syntax.is(start, "JSON_TABLE") && syntax.is(start + 1, "(") {
            (FactorKind::Function(Span::new(start, syntax.next(start + 1))), syntax.next(start + 1))
        } else {
            let name = syntax.table_name(start)?;
            let partitions = syntax.after(name.0.end, &["PARTITION"]);
            (FactorKind::Table(name), partitions.map_or(name.0.end, |list| syntax.next(list)))
        };
        at = syntax.skip_any(at, &["AS"]);
        let is_keyword = [JOIN_WORDS, INDEX_HINTS, &["ON", "USING"]].iter().any(|words| syntax.is_any(at, words));
        let alias = (at < span.end && syntax.is_name(at) && !is_keyword).then_some(at);
        at += usize::from(alias.is_some());
        if let (FactorKind::Derived { columns, .. }, Some(list)) = (&mut kind, syntax.inside(at)) {
            (*columns, at) = (list, list.end + 1);
        }
        while at < span.end && syntax.is_any(at, INDEX_HINTS) {
            at = syntax.next(syntax.find(span.starting_at(at), &["("]).ok_or_else(|| syntax.fault(at))?);
        }
        Ok(Factor { kind, alias, span: Span::new(span.start, at) })
    }
}

/// Turns sqlparser's tree back into positions.
struct Reading<'a> {
    factors: &'a [Factor],
    ons: &'a [JoinOn],
}

impl Reading<'_> {
    fn joins(&self, tree: &TableWithJoins) -> Option<Joins> {
        tree.joins.iter().try_fold(self.factor(&tree.relation)?, |left, next| {
            let (kind, constraint) = match &next.join_operator {
                JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => (JoinKind::Inner, on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinKind::Left, on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinKind::Right, on),
                _ => return None,
            };
            let on = match constraint {
                JoinConstraint::On(Expr::Identifier(word)) => *self.ons.get(number_of(word))?,
                JoinConstraint::Natural => JoinOn::Natural,
                JoinConstraint::None => JoinOn::Nothing,
                _ => return None,
            };
            Some(join(left, kind, self.factor(&next.relation)?, on))
        })
    }

    fn factor(&self, tree: &TableFactor) -> Option<Joins> {
        match tree {
            TableFactor::Table { name, alias: None, args: None, .. } => {
                self.factors.get(number_of(name.0.first()?.as_ident()?)).copied().map(Joins::Factor)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => self.joins(table_with_joins),
            _ => None,
        }
    }
}

fn join(left: Joins, kind: JoinKind, right: Joins, on: JoinOn) -> Joins {
    Joins::Join { left: Box::new(left), kind, right: Box::new(right), on }
}
