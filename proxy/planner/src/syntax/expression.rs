//! Walks an expression's operands and operators, and notes the columns, calls and subqueries in it.

use rhumb_wire::SqlError;

use super::{DEEPEST_NESTING, Syntax, too_deep};
use crate::text::{Kind, Span};

/// Reserved words that are values by themselves.
const CONSTANTS: &[&str] = &[
    "TRUE",
    "FALSE",
    "DEFAULT",
    "CURRENT_DATE",
    "CURRENT_TIME",
    "CURRENT_TIMESTAMP",
    "CURRENT_USER",
    "LOCALTIME",
    "LOCALTIMESTAMP",
    "UTC_DATE",
    "UTC_TIME",
    "UTC_TIMESTAMP",
];
const TIGHT_OPERATORS: &[&str] = &[
    "+", "-", "*", "/", "%", "^", "&", "|", "<<", ">>", "->", "->>", "DIV", "MOD", "LIKE", "REGEXP", "RLIKE", "ESCAPE",
];
const COMPARISONS: &[&str] = &["=", "<=>", "<", "<=", ">", ">=", "<>", "!="];
/// Words that only separate or decorate a call's arguments.
const BETWEEN_ARGUMENTS: &[&str] = &[
    ",",
    "DISTINCT",
    "ALL",
    "LEADING",
    "TRAILING",
    "BOTH",
    "FROM",
    "FOR",
    "ORDER",
    "PARTITION",
    "BY",
    "ASC",
    "DESC",
    "SEPARATOR",
];
/// Words after which a call's parentheses hold types, frames or options, and no more columns.
const AFTER_ARGUMENTS: &[&str] = &[
    "AS",
    "USING",
    "RETURNING",
    "AT",
    "ROWS",
    "RANGE",
    "COLUMNS",
    "IN",
    "WITH",
    "LIMIT",
    "LEVEL",
    "NULL",
    "ERROR",
    "DEFAULT",
];

#[derive(Debug, Clone)]
pub(crate) struct Call {
    /// From the name to the closing parenthesis, without any window.
    pub span: Span,
    pub arguments: Span,
    /// What follows OVER: a name, or the inside of the parentheses.
    pub window: Option<Span>,
}

/// What an expression holds, leaving out the insides of its subqueries.
#[derive(Debug, Default)]
pub(crate) struct Expression {
    pub names: Vec<Span>,
    pub calls: Vec<Call>,
    /// Without their parentheses.
    pub subqueries: Vec<Span>,
    /// The operands and operators outside calls, in order.
    pub(super) steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Name(Span),
    Literal(usize),
    /// The inside of an IN list that holds only literals.
    Literals(Span),
    Subquery(Span),
    OtherOperand,
    Open,
    Close,
    Comma,
    And(usize),
    /// XOR too: where it is true, so is OR.
    Or(usize),
    Not,
    In,
    Between,
    Comparison(usize),
    /// An operator that binds tighter than a comparison.
    Tight,
    /// The tests after IS, which bind as comparisons do.
    Test,
}

impl Syntax<'_> {
    /// Reads the expression at the start of `span`, and returns where it ends.
    pub fn leading_expression(&self, span: Span) -> Result<(Expression, usize), SqlError> {
        let mut walk = Walk { syntax: self, found: Expression::default(), depth: 0 };
        let end = walk.expression(span)?;
        Ok((walk.found, end))
    }

    pub fn expression(&self, span: Span) -> Result<Expression, SqlError> {
        let (expression, end) = self.leading_expression(span)?;
        self.expect_end(end, span).map(|()| expression)
    }

    /// The expressions in a window's definition.
    pub fn window(&self, span: Span) -> Result<Expression, SqlError> {
        let mut walk = Walk { syntax: self, found: Expression::default(), depth: 0 };
        walk.window(span)?;
        Ok(walk.found)
    }
}

struct Walk<'s, 'a> {
    syntax: &'s Syntax<'a>,
    found: Expression,
    depth: usize,
}

impl Walk<'_, '_> {
    fn step(&mut self, step: Step, next: usize) -> usize {
        self.found.steps.push(step);
        next
    }

    fn expression(&mut self, span: Span) -> Result<usize, SqlError> {
        self.depth += 1;
        if self.depth > DEEPEST_NESTING + 1 {
            return Err(too_deep());
        }
        let mut at = span.start;
        loop {
            at = self.prefixes(at);
            at = crate::with_stack(|| self.operand(span.starting_at(at)))?;
            if at > span.end {
                return Err(self.syntax.fault(span.end));
            }
            at = self.suffixes(span.starting_at(at))?;
            match self.infix(span.starting_at(at)) {
                Some(next) => at = next,
                None => break,
            }
        }
        self.depth -= 1;
        Ok(at)
    }

    fn prefixes(&mut self, mut at: usize) -> usize {
        loop {
            if self.syntax.is(at, "NOT") {
                at = self.step(Step::Not, at + 1);
            } else if self.syntax.is_any(at, &["-", "+", "~", "!", "BINARY"]) && self.syntax.literal_end(at).is_none() {
                self.found.steps.push(Step::OtherOperand);
                at = self.step(Step::Tight, at + 1);
            } else {
                return at;
            }
        }
    }

    fn operand(&mut self, span: Span) -> Result<usize, SqlError> {
        let (syntax, at) = (self.syntax, span.start);
        let is_string = |at| at < span.end && syntax.kind(at) == Some(Kind::String);
        let after_strings = |from: usize| from + (from..).take_while(|&at| is_string(at)).count();
        if span.is_empty() {
            return Err(syntax.fault(at));
        } else if is_string(at) && is_string(at + 1) {
            return Ok(self.step(Step::OtherOperand, after_strings(at)));
        } else if let Some(end) = syntax.literal_end(at) {
            return Ok(self.step(Step::Literal(at), end));
        } else if let Some(inner) = syntax.inside(at) {
            return self.parentheses(inner);
        } else if syntax.is_name(at) && !self.is_keyword_operand(span) {
            let end = syntax.dotted_end(at);
            self.found.names.push(Span::new(at, end));
            return Ok(self.step(Step::Name(Span::new(at, end)), end));
        }
        let steps = self.found.steps.len();
        let end = match syntax.kind(at) {
            // All that follows is the value, whatever its operators.
            Some(Kind::UserVariable) if span.len() > 1 && syntax.is(at + 1, ":=") => {
                self.expression(span.starting_at(at + 2))?
            }
            Some(Kind::UserVariable | Kind::SystemVariable) => at + 1,
            // An ODBC escape, such as {d '2026-01-02'} or {fn NOW()}.
            Some(Kind::Symbol) if syntax.is(at, "{") && syntax.is_name(at + 1) => {
                let end = self.expression(span.starting_at(at + 2))?;
                syntax.after(end, &["}"]).ok_or_else(|| syntax.fault(end))?
            }
            _ if !syntax.is_name(at) => return Err(syntax.fault(at)),
            _ if syntax.is(at, "CASE") => self.case(span)?,
            _ if syntax.is(at, "INTERVAL") && !self.is_interval_function(at) => {
                self.expression(span.starting_at(at + 1))? + 1
            }
            _ if syntax.is(at + 1, "(") => self.call(span)?,
            _ if syntax.is_any(at, CONSTANTS) => at + 1,
            _ => after_strings(at + 2),
        };
        self.found.steps.truncate(steps);
        Ok(self.step(Step::OtherOperand, end))
    }

    /// Whether the name at the start is anything but a column: a call, a constant, or a literal's type.
    fn is_keyword_operand(&self, span: Span) -> bool {
        let (syntax, at) = (self.syntax, span.start);
        let types_literal = syntax.text(at).starts_with(b"_") || syntax.is_any(at, &["DATE", "TIME", "TIMESTAMP"]);
        syntax.is_any(at, &["CASE", "INTERVAL"])
            || syntax.is_any(at, CONSTANTS)
            || span.len() > 1 && syntax.is(at + 1, "(")
            || span.len() > 1 && types_literal && matches!(syntax.kind(at + 1), Some(Kind::String | Kind::Coded))
    }

    fn is_interval_function(&self, at: usize) -> bool {
        let syntax = self.syntax;
        syntax.inside(at + 1).is_some_and(|inner| !syntax.is_query(inner) && syntax.find(inner, &[","]).is_some())
    }

    fn parentheses(&mut self, inner: Span) -> Result<usize, SqlError> {
        self.found.steps.push(Step::Open);
        if self.syntax.is_query(inner) {
            self.found.subqueries.push(inner);
            self.found.steps.push(Step::Subquery(inner));
        } else {
            let mut at = self.expression(inner)?;
            while at < inner.end && self.syntax.is(at, ",") {
                self.found.steps.push(Step::Comma);
                at = self.expression(inner.starting_at(at + 1))?;
            }
            self.syntax.expect_end(at, inner)?;
        }
        Ok(self.step(Step::Close, inner.end + 1))
    }

    fn case(&mut self, span: Span) -> Result<usize, SqlError> {
        let mut at = span.start + usize::from(self.syntax.is(span.start + 1, "WHEN"));
        loop {
            at = self.expression(span.starting_at(at + 1))?;
            if !self.syntax.is_any(at, &["WHEN", "THEN", "ELSE"]) {
                return self.syntax.after(at, &["END"]).ok_or_else(|| self.syntax.fault(at));
            }
        }
    }

    fn call(&mut self, span: Span) -> Result<usize, SqlError> {
        let (syntax, name) = (self.syntax, span.start);
        let arguments = syntax.group(name + 1)?;
        if syntax.is_query(arguments) && syntax.is_any(name, &["EXISTS", "ANY", "SOME", "ALL"]) {
            return self.parentheses(arguments);
        }
        let first_end = |word| syntax.find(arguments, &[word]).unwrap_or(arguments.end);
        if syntax.is_any(name, &["EXTRACT", "TIMESTAMPADD", "TIMESTAMPDIFF", "GET_FORMAT"]) {
            self.arguments(arguments.starting_at(arguments.start + 1))?;
        } else if syntax.is(name, "CONVERT") {
            self.arguments(Span::new(arguments.start, first_end(",")))?;
        } else if syntax.is(name, "POSITION") {
            self.arguments(Span::new(arguments.start, first_end("IN")))?;
            self.arguments(arguments.starting_at(first_end("IN") + 1))?;
        } else if !(syntax.is(name, "COUNT") && syntax.is(arguments.end - 1, "*")) {
            self.arguments(arguments)?;
        }
        let mut end = arguments.end + 1;
        let mut call = Call { span: Span::new(name, end), arguments, window: None };
        if syntax.is(name, "MATCH") {
            let search = syntax.inside(end + 1).or(syntax.inside(end)).ok_or_else(|| syntax.fault(end))?;
            self.arguments(search)?;
            end = search.end + 1;
        }
        if let Some(order) = syntax.after(end, &["WITHIN", "GROUP"]) {
            self.arguments(syntax.group(order)?)?;
            end = syntax.next(order);
        }
        end = syntax.after(end, &["RESPECT", "NULLS"]).unwrap_or(end);
        if end + 1 < span.end && syntax.is(end, "OVER") {
            let window = syntax.inside(end + 1).unwrap_or(Span::one(end + 1));
            self.window(window)?;
            (call.window, end) = (Some(window), syntax.next(end + 1));
        }
        self.found.calls.push(call);
        Ok(end)
    }

    fn window(&mut self, span: Span) -> Result<(), SqlError> {
        match self.syntax.find(span, &["PARTITION", "ORDER"]) {
            Some(start) => self.arguments(span.starting_at(start)),
            None => Ok(()),
        }
    }

    fn arguments(&mut self, span: Span) -> Result<(), SqlError> {
        let syntax = self.syntax;
        let mut at = syntax.skip_any(span.start, BETWEEN_ARGUMENTS);
        while at < span.end {
            let end = self.expression(span.starting_at(at))?;
            at = syntax.skip_any(end, BETWEEN_ARGUMENTS);
            let is_frame = !syntax.is(at - 1, ",") && syntax.is_any(at, &["ROWS", "RANGE", "LIMIT"]);
            if is_frame || at == end && syntax.is_any(at, AFTER_ARGUMENTS) {
                break;
            } else if at == end && at < span.end {
                return Err(syntax.fault(at));
            }
        }
        Ok(())
    }

    fn suffixes(&mut self, span: Span) -> Result<usize, SqlError> {
        let (syntax, mut at) = (self.syntax, span.start);
        while at + 1 < span.end {
            let after_not = at + usize::from(syntax.is(at, "NOT"));
            at = if syntax.is(at, "COLLATE") {
                self.found.steps.push(Step::Tight);
                self.step(Step::OtherOperand, at + 2)
            } else if syntax.is(at, "IS") {
                self.found.steps.push(Step::Test);
                self.step(Step::OtherOperand, (syntax.skip_any(at + 1, &["NOT"]) + 1).min(span.end))
            } else if let Some(list) = syntax.inside(after_not + 1).filter(|_| syntax.is(after_not, "IN")) {
                self.found.steps.extend((after_not > at).then_some(Step::Not).into_iter().chain([Step::In]));
                if !list.is_empty() && syntax.list(list).all(|member| syntax.is_literal(member)) {
                    self.found.steps.extend([Step::Open, Step::Literals(list)]);
                    self.step(Step::Close, list.end + 1)
                } else {
                    self.parentheses(list)?
                }
            } else {
                break;
            };
        }
        Ok(at)
    }

    /// The position after the operator at the start of `span`, if there is one.
    fn infix(&mut self, span: Span) -> Option<usize> {
        let (syntax, at) = (self.syntax, span.start);
        let after_not = at + usize::from(syntax.is(at, "NOT"));
        let (step, next) = if span.is_empty() {
            return None;
        } else if syntax.is_any(at, COMPARISONS) {
            (Step::Comparison(at), at + 1)
        } else if syntax.is_any(at, &["AND", "&&"]) {
            (Step::And(at), at + 1)
        } else if syntax.is(at, "||") && syntax.dialect.pipes_concatenate || syntax.is_any(after_not, TIGHT_OPERATORS) {
            (Step::Tight, after_not + 1)
        } else if syntax.is_any(at, &["OR", "XOR", "||"]) {
            (Step::Or(at), at + 1)
        } else if syntax.is(after_not, "BETWEEN") {
            self.found.steps.extend((after_not > at).then_some(Step::Not));
            (Step::Between, after_not + 1)
        } else {
            (Step::Tight, syntax.after(at, &["SOUNDS", "LIKE"]).or(syntax.after(at, &["MEMBER", "OF"]))?)
        };
        Some(self.step(step, next))
    }
}
