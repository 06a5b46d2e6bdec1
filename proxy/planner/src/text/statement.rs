//! A lexed statement with its bound parameters.

use std::borrow::Cow;
use std::ops::Range;

use rhumb_wire::{Parameter, ParameterValue};

use super::{Aim, Charset, Dialect};

/// The numbers are control characters, so they separate tokens in a fingerprint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    /// A keyword or a name.
    Word,
    /// A word that touches a dot, and is therefore never a keyword.
    Name,
    Quoted,
    Symbol,
    UserVariable,
    SystemVariable,
    Integer,
    Decimal,
    Float,
    String,
    /// A hexadecimal, bit or national literal.
    Coded,
    Placeholder,
}

impl Kind {
    #[inline]
    pub fn is_literal(self) -> bool {
        self as u8 >= Self::Integer as u8
    }

    #[inline]
    pub fn is_name(self) -> bool {
        matches!(self, Self::Word | Self::Name | Self::Quoted)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal | Self::Float)
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
}

/// A run of tokens. Plans hold token numbers, which are the same in all statements with one fingerprint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end: end.max(start) }
    }

    pub fn one(at: usize) -> Self {
        Self::new(at, at + 1)
    }

    pub fn len(self) -> usize {
        self.end - self.start
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn covers(self, inner: Self) -> bool {
        self.start <= inner.start && inner.end <= self.end
    }

    pub fn starting_at(self, start: usize) -> Self {
        Self::new(start, self.end)
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Statement<'a> {
    pub(crate) sql: &'a [u8],
    pub(crate) tokens: &'a [Token],
    /// The token number of each `?`.
    pub(crate) placeholders: &'a [u32],
    pub parameters: &'a [Parameter<'a>],
    pub(crate) aim: Option<&'a Aim>,
    pub(crate) charset: Charset,
    /// As in the [`Dialect`] that it runs in.
    pub keeps_unicode: bool,
}

impl<'a> Statement<'a> {
    pub fn sql(&self) -> &'a [u8] {
        self.sql
    }

    /// Whether it has a hint for [`crate::aimed_shard`].
    #[inline]
    pub fn is_aimed(&self) -> bool {
        self.aim.is_some()
    }

    pub(crate) fn all(&self) -> Span {
        Span::new(0, self.tokens.len())
    }

    #[inline]
    pub(crate) fn kind(&self, at: usize) -> Option<Kind> {
        self.tokens.get(at).map(|token| token.kind)
    }

    /// Empty past the end.
    #[inline]
    pub(crate) fn text(&self, at: usize) -> &'a [u8] {
        self.tokens.get(at).map_or(&[], |token| &self.sql[token.start as usize..token.end as usize])
    }

    /// From the first token's first byte to the last token's last.
    pub(crate) fn source(&self, span: Span) -> &'a [u8] {
        match &self.tokens[span.range()] {
            [] => &[],
            tokens => &self.sql[tokens[0].start as usize..tokens[tokens.len() - 1].end as usize],
        }
    }

    /// Where a token starts, or the statement's length past the end.
    #[inline]
    pub(crate) fn offset(&self, at: usize) -> usize {
        self.tokens.get(at).map_or(self.sql.len(), |token| token.start as usize)
    }

    /// Whether the token is this keyword or symbol.
    #[inline]
    pub(crate) fn is(&self, at: usize, word: &str) -> bool {
        matches!(self.kind(at), Some(Kind::Word | Kind::Symbol)) && self.text(at).eq_ignore_ascii_case(word.as_bytes())
    }

    #[inline]
    pub(crate) fn is_comma(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| self.sql[token.start as usize] == b',')
    }

    pub(crate) fn is_any(&self, at: usize, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(at, word))
    }

    /// The position after `words`, if they stand at `at`.
    pub(crate) fn after(&self, at: usize, words: &[&str]) -> Option<usize> {
        (at..).zip(words).all(|(at, word)| self.is(at, word)).then_some(at + words.len())
    }

    /// The position after any run of `words`.
    pub(crate) fn skip_any(&self, at: usize, words: &[&str]) -> usize {
        at + (at..).take_while(|&at| self.is_any(at, words)).count()
    }

    pub(crate) fn is_name(&self, at: usize) -> bool {
        self.kind(at).is_some_and(Kind::is_name)
    }

    /// If the statement that starts at `verb` makes or drops a stored program.
    pub(crate) fn program_refusal(&self, verb: usize) -> Option<rhumb_wire::SqlError> {
        let at = self.object_kind(verb);
        let mend = "create it on the servers directly, or dump with --skip-triggers and without --routines or --events";
        let is_program = self.is_any(at, &["TRIGGER", "PROCEDURE", "FUNCTION", "EVENT", "PACKAGE"]);
        (is_program && self.is_any(verb, &["CREATE", "ALTER", "DROP"])).then(|| {
            let kind = self.name(at).to_uppercase();
            crate::refusal::because(
                format!("a {kind} runs within one shard, unchecked, so Rhumb does not define it"),
                mend,
            )
        })
    }

    /// Where a definition says what it defines: after OR REPLACE, ALGORITHM, DEFINER and SQL SECURITY.
    pub(crate) fn object_kind(&self, verb: usize) -> usize {
        let mut at = self.skip_any(verb + 1, &["OR", "REPLACE"]);
        at = self.after(at, &["ALGORITHM", "="]).map_or(at, |value| value + 1);
        if let Some(user) = self.after(at, &["DEFINER", "="]) {
            at = self.skip_any(user + 1 + usize::from(self.kind(user + 1) == Some(Kind::UserVariable)), &["(", ")"]);
        }
        self.after(at, &["SQL", "SECURITY"]).map_or(at, |value| value + 1)
    }

    /// A name or a string without its quotes. Backslashes stay as they are.
    pub(crate) fn name(&self, at: usize) -> Cow<'a, str> {
        match (self.kind(at), self.text(at)) {
            (Some(Kind::Quoted | Kind::String), [quote, inner @ .., _]) if inner.contains(quote) => {
                let quote = char::from(*quote).to_string();
                self.charset.decode(inner).replace(&quote.repeat(2), &quote).into()
            }
            (Some(Kind::Quoted | Kind::String), [_, inner @ .., _]) => self.charset.decode(inner),
            (_, text) => self.charset.decode(text),
        }
    }

    /// The value of a string or hexadecimal literal.
    pub(crate) fn string_bytes(&self, at: usize, dialect: Dialect) -> Option<Vec<u8>> {
        let (quote, inner) = match (self.kind(at)?, self.text(at)) {
            (Kind::String, [quote, inner @ .., _]) => (*quote, inner),
            (Kind::Coded, [b'0', b'x', digits @ ..] | [b'x' | b'X', b'\'', digits @ .., _]) => {
                return digits
                    .rchunks(2)
                    .rev()
                    .map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok())
                    .collect();
            }
            _ => return None,
        };
        let (mut value, mut bytes) = (Vec::new(), inner.iter().copied());
        while let Some(byte) = bytes.next() {
            match byte {
                _ if self.charset.starts_pair(&inner[inner.len() - bytes.len() - 1..]) => {
                    value.extend([byte, bytes.next()?])
                }
                b'\\' if dialect.backslash_escapes => match bytes.next()? {
                    kept @ (b'%' | b'_') => value.extend([byte, kept]),
                    letter => value.push(unescaped(letter)),
                },
                _ if byte == quote => value.push(bytes.next()?),
                _ => value.push(byte),
            }
        }
        Some(value)
    }

    /// The numbers of the parameters whose placeholders lie in `span`.
    #[inline]
    pub(crate) fn parameters_in(&self, span: Span) -> Range<usize> {
        let before = |at| self.placeholders.partition_point(|&placeholder| (placeholder as usize) < at);
        before(span.start)..before(span.end)
    }

    /// The end of the literal that starts at `at`: a signed number, a string, NULL or a placeholder.
    #[inline]
    pub(crate) fn literal_end(&self, at: usize) -> Option<usize> {
        match self.kind(at)? {
            kind if kind.is_literal() => Some(at + 1),
            Kind::Symbol if self.is_any(at, &["-", "+"]) && self.kind(at + 1)?.is_number() => Some(at + 2),
            _ => self.after(at, &["NULL"]),
        }
    }

    #[inline]
    fn unconverted(&self, text: &'a [u8]) -> ParameterValue<'a> {
        if self.keeps_unicode || text.is_ascii() { ParameterValue::Text(text) } else { ParameterValue::Other }
    }

    /// The value of the literal that starts at `at`. A string is given only if its bytes are its text in UTF-8.
    #[inline]
    pub(crate) fn literal(&self, at: usize) -> ParameterValue<'a> {
        let text = self.text(at);
        match self.kind(at) {
            Some(Kind::Integer | Kind::Decimal) => ParameterValue::Decimal(text),
            Some(Kind::Placeholder) => {
                let parameter = self.parameters.get(self.parameters_in(Span::one(at)).start);
                match parameter.map_or(ParameterValue::Other, Parameter::value) {
                    ParameterValue::Text(text) => self.unconverted(text),
                    value => value,
                }
            }
            Some(Kind::String) => match &text[1..text.len() - 1] {
                inner if inner.iter().any(|&byte| byte == b'\\' || byte == text[0]) => ParameterValue::Other,
                inner => self.unconverted(inner),
            },
            Some(Kind::Float) => {
                let number = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
                number.map_or(ParameterValue::Other, ParameterValue::Float)
            }
            Some(Kind::Symbol) => match (text, self.literal(at + 1)) {
                (b"+", value) => value,
                (_, ParameterValue::Float(number)) => ParameterValue::Float(-number),
                (_, value) => crate::routing::whole_number(value)
                    .map_or(ParameterValue::Other, |number| ParameterValue::Integer(-number)),
            },
            Some(Kind::Word) => ParameterValue::Null,
            _ => ParameterValue::Other,
        }
    }
}

/// The byte that an escape character and `letter` stand for.
pub(super) fn unescaped(letter: u8) -> u8 {
    b"0bnrtZ".iter().position(|&known| known == letter).map_or(letter, |index| b"\0\x08\n\r\t\x1A"[index])
}
