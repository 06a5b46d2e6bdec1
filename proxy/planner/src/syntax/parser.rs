//! The tokens that sqlparser is given. It misreads several MySQL operators and cannot read many operands, so it gets
//! each operand as one opaque word, and only operators whose precedence it has right.

use sqlparser::ast::Ident;
use sqlparser::dialect::MySqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Word};

use super::DEEPEST_NESTING;

/// Its trees are as deep as a chain of operators is long, and are dropped recursively.
pub(super) const STACK_PER_OPERATOR: usize = 512;
/// It reads nested joins by a recursion that it does not guard.
pub(super) const STACK_PER_JOIN: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Skeleton(Vec<TokenWithSpan>);

impl Skeleton {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn symbol(&mut self, token: Token) {
        self.0.push(TokenWithSpan::wrap(token));
    }

    pub fn keyword(&mut self, word: &str) {
        self.symbol(Token::make_keyword(word));
    }

    pub fn insert_keyword(&mut self, position: usize, word: &str) {
        self.0.insert(position, TokenWithSpan::wrap(Token::make_keyword(word)));
    }

    /// An operand; [`number_of`] finds `number` again in the tree.
    pub fn operand(&mut self, number: usize) {
        let word = Word { value: String::new(), quote_style: Some('`'), keyword: Keyword::NoKeyword };
        let place = Location::new(1, number as u64);
        self.0.push(TokenWithSpan::new(Token::Word(word), Span::new(place, place)));
    }

    /// `None` unless `parse` reads all of the tokens.
    pub fn parse<T, R>(
        self,
        stack_per_token: usize,
        parse: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
        convert: impl FnOnce(&T) -> Option<R>,
    ) -> Option<R> {
        let stack = (64 << 10) + self.0.len() * stack_per_token;
        stacker::maybe_grow(stack, stack * 2, || {
            let parser = Parser::new(&MySqlDialect {}).with_recursion_limit(4 * DEEPEST_NESTING);
            let mut parser = parser.with_tokens_with_locations(self.0);
            let tree = parse(&mut parser).ok().filter(|_| parser.peek_token_ref().token == Token::EOF)?;
            convert(&tree)
        })
    }
}

pub(super) fn number_of(operand: &Ident) -> usize {
    operand.span.start.column as usize
}
