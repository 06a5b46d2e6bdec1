//! What a WHERE or ON clause demands of a row, as far as that can narrow the shards.

use rhumb_wire::SqlError;
use sqlparser::ast::{BinaryOperator, Expr, InTarget};
use sqlparser::tokenizer::Token;

use super::expression::Step;
use super::parser::{STACK_PER_OPERATOR, Skeleton, number_of};
use super::{Expression, Syntax};
use crate::text::Span;

/// A longer condition is not worth a tree; it narrows nothing.
const MOST_STEPS: usize = 400_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operand {
    Name(Span),
    Literal(usize),
    /// The inside of an IN list.
    Literals(Span),
    Subquery(Span),
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NullSafeEqual,
    AtMost,
    Below,
    AtLeast,
    Above,
    In,
    NotIn,
}

/// True for every row for which the SQL is true, and maybe for more.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Compare(Operand, Comparison, Operand),
}

const UNKNOWN: Condition = Condition::All(Vec::new());

impl Syntax<'_> {
    /// The parts of a condition that AND joins, each with what it holds.
    pub fn conjuncts(&self, span: Span) -> Result<Vec<(Span, Expression)>, SqlError> {
        let (mut conjuncts, mut pending) = (Vec::new(), vec![span]);
        while let Some(span) = pending.pop() {
            let bare = self.unwrapped(span);
            let span = if self.find(bare, &[","]).is_some() { span } else { bare };
            let expression = self.expression(span)?;
            let ands = expression.outer_ands();
            if ands.is_empty() {
                conjuncts.push((span, expression));
                continue;
            }
            let mut end = span.end;
            for &and in ands.iter().rev() {
                pending.push(Span::new(and + 1, std::mem::replace(&mut end, and)));
            }
            pending.push(Span::new(span.start, end));
        }
        Ok(conjuncts)
    }

    /// The members of a condition that is a chain of ORs or `(a, b) IN (rows)`, with their span and their separator.
    pub fn alternatives(&self, span: Span, expression: &Expression) -> Option<(Span, &'static str, Vec<Span>)> {
        let after_row = self.inside(span.start).and_then(|row| self.after(row.end + 1, &["IN"]));
        if let Some(rows) = after_row.and_then(|at| self.inside(at)).filter(|rows| rows.end + 1 == span.end) {
            return Some((rows, ",", self.list(rows).collect()));
        }
        let ors = expression.outer_steps().filter_map(|step| if let Step::Or(at) = step { Some(at) } else { None });
        let (mut start, mut members) = (span.start, Vec::new());
        for end in ors.chain([span.end]) {
            if self.is(end, "XOR") {
                return None;
            }
            members.push(Span::new(std::mem::replace(&mut start, end + 1), end));
        }
        (members.len() > 1).then_some((span, " OR ", members))
    }

    pub fn condition(&self, expression: &Expression) -> Condition {
        let steps = &expression.steps;
        if steps.len() > MOST_STEPS {
            return UNKNOWN;
        }
        let mut skeleton = Skeleton::default();
        for (number, step) in steps.iter().enumerate() {
            match *step {
                Step::Open => skeleton.symbol(Token::LParen),
                Step::Close => skeleton.symbol(Token::RParen),
                Step::Comma => skeleton.symbol(Token::Comma),
                Step::And(_) => skeleton.keyword("AND"),
                Step::Or(_) => skeleton.keyword("OR"),
                Step::Not => skeleton.keyword("NOT"),
                Step::In => skeleton.keyword("IN"),
                Step::Between => skeleton.keyword("BETWEEN"),
                Step::Tight => skeleton.symbol(Token::Plus),
                Step::Test => skeleton.symbol(Token::Neq),
                Step::Comparison(at) => skeleton.symbol(match self.text(at) {
                    b"=" => Token::Eq,
                    b"<=>" => Token::Spaceship,
                    b"<" => Token::Lt,
                    b"<=" => Token::LtEq,
                    b">" => Token::Gt,
                    b">=" => Token::GtEq,
                    _ => Token::Neq,
                }),
                _ => skeleton.operand(number),
            }
        }
        skeleton
            .parse(STACK_PER_OPERATOR, |parser| parser.parse_expr(), |tree| Some(Reading(steps).condition(tree)))
            .unwrap_or(UNKNOWN)
    }
}

impl Expression {
    /// The positions of the ANDs that bind loosest; none if an OR binds looser still.
    fn outer_ands(&self) -> Vec<usize> {
        let (mut ands, mut open_betweens) = (Vec::new(), 0);
        for step in self.outer_steps() {
            match step {
                Step::Or(_) => return Vec::new(),
                Step::Between => open_betweens += 1,
                Step::And(_) if open_betweens > 0 => open_betweens -= 1,
                Step::And(at) => ands.push(at),
                _ => {}
            }
        }
        ands
    }

    /// Those outside all parentheses.
    fn outer_steps(&self) -> impl Iterator<Item = Step> {
        let mut depth = 0;
        self.steps.iter().copied().filter(move |step| {
            depth += i32::from(*step == Step::Open) - i32::from(*step == Step::Close);
            depth == 0
        })
    }

    /// The column that is all of this expression, in any number of parentheses.
    pub fn plain_name(&self) -> Option<Span> {
        let mut bare = self.steps.iter().filter(|step| !matches!(step, Step::Open | Step::Close));
        match (bare.next(), bare.next()) {
            (Some(Step::Name(span)), None) => Some(*span),
            _ => None,
        }
    }
}

/// Turns sqlparser's tree back into positions.
struct Reading<'a>(&'a [Step]);

impl Reading<'_> {
    fn condition(&self, tree: &Expr) -> Condition {
        crate::with_stack(|| match tree {
            Expr::Nested(inner) => self.condition(inner),
            Expr::BinaryOp { left, op, right } => match op {
                BinaryOperator::And => Condition::All(self.chain(tree, op)),
                BinaryOperator::Or => Condition::Any(self.chain(tree, op)),
                BinaryOperator::Eq => self.equality(left, right),
                BinaryOperator::Spaceship => self.compare(left, Comparison::NullSafeEqual, right),
                BinaryOperator::LtEq => self.compare(left, Comparison::AtMost, right),
                BinaryOperator::Lt => self.compare(left, Comparison::Below, right),
                BinaryOperator::Gt => self.compare(left, Comparison::Above, right),
                BinaryOperator::GtEq => self.compare(left, Comparison::AtLeast, right),
                _ => UNKNOWN,
            },
            Expr::Between { expr, negated: false, low, high } => Condition::All(vec![
                self.compare(expr, Comparison::AtLeast, low),
                self.compare(expr, Comparison::AtMost, high),
            ]),
            Expr::In { expr, target: InTarget::List(list), negated, .. } => match (list.as_slice(), negated) {
                ([only], _) if matches!(self.operand(only), Operand::Literals(_) | Operand::Subquery(_)) => {
                    self.compare(expr, if *negated { Comparison::NotIn } else { Comparison::In }, only)
                }
                (_, false) => Condition::Any(list.iter().map(|member| self.equality(expr, member)).collect()),
                (_, true) => UNKNOWN,
            },
            _ => UNKNOWN,
        })
    }

    fn chain(&self, mut tree: &Expr, operator: &BinaryOperator) -> Vec<Condition> {
        let mut members = Vec::new();
        while let Expr::BinaryOp { left, op, right } = tree
            && op == operator
        {
            members.push(self.condition(right));
            tree = left;
        }
        members.push(self.condition(tree));
        members.reverse();
        members
    }

    fn equality(&self, left: &Expr, right: &Expr) -> Condition {
        match (left, right) {
            (Expr::Tuple(left), Expr::Tuple(right)) => {
                Condition::All(left.iter().zip(right).map(|(left, right)| self.equality(left, right)).collect())
            }
            _ => self.compare(left, Comparison::Equal, right),
        }
    }

    fn compare(&self, left: &Expr, comparison: Comparison, right: &Expr) -> Condition {
        Condition::Compare(self.operand(left), comparison, self.operand(right))
    }

    fn operand(&self, mut tree: &Expr) -> Operand {
        while let Expr::Nested(inner) = tree {
            tree = inner;
        }
        let Expr::Identifier(word) = tree else { return Operand::Other };
        match self.0.get(number_of(word)) {
            Some(&Step::Name(span)) => Operand::Name(span),
            Some(&Step::Literal(at)) => Operand::Literal(at),
            Some(&Step::Literals(span)) => Operand::Literals(span),
            Some(&Step::Subquery(span)) => Operand::Subquery(span),
            _ => Operand::Other,
        }
    }
}
