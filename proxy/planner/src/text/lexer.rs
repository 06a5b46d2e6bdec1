//! Cuts a statement into tokens exactly as the server will, and builds its fingerprint on the way.

use std::ops::Range;

use memchr::{memchr, memchr2, memmem};
use rhumb_wire::{Parameter, SqlError};

use super::hints::Comments;
use super::{Aim, Charset, Hints, Kind, Statement, Token};
use crate::refusal;

/// Token positions are 32 bits wide, and no server accepts more.
const LONGEST_STATEMENT: usize = 1 << 30;
/// What a lexer keeps of its buffers between statements, in tokens.
const RESTING_TOKENS: usize = 1024;
/// In a fingerprint, it comes before the database that a hint names. No token's kind has this number.
const DATABASE_MARK: u8 = 0x1F;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    MySql,
    MariaDb,
}

/// All that changes how the server reads SQL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    pub flavor: Flavor,
    /// As version comments write it: 80402 for 8.4.2.
    pub version: u32,
    pub ansi_quotes: bool,
    pub backslash_escapes: bool,
    pub pipes_concatenate: bool,
    pub charset: Charset,
    /// Strings are UTF-8, and are not converted to a character set that could lose letters.
    pub keeps_unicode: bool,
    /// A digest of the session's temporary tables, which hide others of their names; 0 without any.
    pub temporary_tables: u64,
}

impl Dialect {
    pub fn new(flavor: Flavor, version: u32) -> Self {
        Self {
            flavor,
            version,
            ansi_quotes: false,
            backslash_escapes: true,
            pipes_concatenate: false,
            charset: Charset::Utf8,
            keeps_unicode: true,
            temporary_tables: 0,
        }
    }

    /// `sql_mode` as the server prints it, with combined modes spelled out.
    pub fn with_sql_mode(self, sql_mode: &str) -> Self {
        let has = |name| sql_mode.split(',').any(|mode| mode == name);
        Self {
            ansi_quotes: has("ANSI_QUOTES"),
            backslash_escapes: !has("NO_BACKSLASH_ESCAPES"),
            pipes_concatenate: has("PIPES_AS_CONCAT"),
            ..self
        }
    }

    /// Whether `sql` surely means the same under `other`.
    pub fn reads_alike(self, other: Self, sql: &[u8]) -> bool {
        (self.ansi_quotes == other.ansi_quotes || !sql.contains(&b'"'))
            && (self.backslash_escapes == other.backslash_escapes || !sql.contains(&b'\\'))
            && (self.pipes_concatenate == other.pipes_concatenate || memmem::find(sql, b"||").is_none())
            && (self.charset == other.charset || sql.is_ascii())
    }

    fn mode_byte(self) -> u8 {
        [self.ansi_quotes, self.backslash_escapes, self.pipes_concatenate, self.temporary_tables != 0]
            .into_iter()
            .fold(self.charset as u8, |bits, bit| bits << 1 | u8::from(bit))
    }
}

/// One statement's tokens. A session keeps one, so that lexing allocates nothing.
#[derive(Debug, Default)]
pub struct Lexed {
    tokens: Vec<Token>,
    placeholders: Vec<u32>,
    fingerprint: Vec<u8>,
    comments: Comments,
    charset: Charset,
    keeps_unicode: bool,
    length: usize,
    /// The statement with its version comments resolved, or empty if it has none.
    resolved: Vec<u8>,
}

impl Lexed {
    /// Reads the first statement of `sql`, and returns what follows its semicolon unless that is blank.
    /// The fingerprint starts with `scope`, which stands for whatever else the plan depends on.
    pub fn read<'a>(&mut self, sql: &'a [u8], dialect: Dialect, scope: &[u8]) -> Result<Option<&'a [u8]>, SqlError> {
        if sql.len() > LONGEST_STATEMENT {
            return Err(refusal::because("the statement is longer than 1 GB", "send it in parts"));
        }
        self.tokens.clear();
        self.placeholders.clear();
        self.resolved.clear();
        self.fingerprint.clear();
        self.fingerprint.extend_from_slice(scope);
        self.fingerprint.push(dialect.mode_byte());
        if dialect.temporary_tables != 0 {
            self.fingerprint.extend_from_slice(&dialect.temporary_tables.to_le_bytes());
        }
        let mut scanner = Scanner::new(sql, dialect);
        self.length = loop {
            // No blank or comment starts with a later byte.
            if scanner.peek(0) <= b'/' && !matches!(scanner.peek(0), b',' | b'(' | b')' | b'\'') {
                scanner.skip_blanks()?;
            }
            scanner.is_leading = false;
            let start = scanner.at;
            if sql.get(start).is_none_or(|&byte| byte == b';') {
                break start;
            }
            let kind = scanner.token(self.tokens.last())?;
            self.fingerprint.push(kind as u8);
            if kind == Kind::Placeholder {
                self.placeholders.push(self.tokens.len() as u32);
            } else if kind == Kind::Symbol && scanner.at == start + 1 {
                self.fingerprint.push(sql[start]);
            } else if !kind.is_literal() {
                self.fingerprint.extend_from_slice(&sql[start..scanner.at]);
            }
            self.tokens.push(Token { kind, start: start as u32, end: scanner.at as u32 });
        };
        if scanner.in_version_comment {
            // A dump has each trigger, semicolons and all, in a version comment.
            let program = self.statement(sql, &[]).program_refusal(0);
            return Err(program.unwrap_or_else(|| refusal::syntax(&sql[self.length..])));
        }
        (self.comments, self.charset, self.keeps_unicode) = (scanner.comments, dialect.charset, dialect.keeps_unicode);
        if let Some(Aim::Database(name)) = self.comments.aim.as_deref() {
            self.fingerprint.push(DATABASE_MARK);
            self.fingerprint.extend_from_slice(name.as_bytes());
        }
        // Two minus signs would start a comment once a blank, or nothing, follows them.
        let cut = (self.length < sql.len()).then_some(self.length);
        let mut gaps = scanner.markers.iter().map(|marker| marker.start).chain(cut);
        if let Some(gap) = gaps.find(|&gap| sql[..gap].ends_with(b"--")) {
            return Err(refusal::syntax(&sql[gap - 2..]));
        }
        // Blanking the markers makes sure that every server runs what was read here, whatever its version.
        // Comments alone reach no server, and must not look like an empty query.
        if !scanner.markers.is_empty() && !self.tokens.is_empty() {
            self.resolved.extend_from_slice(&sql[..self.length]);
            scanner.markers.iter().for_each(|marker| self.resolved[marker.clone()].fill(b' '));
        }
        Ok(sql.get(self.length + 1..).filter(|rest| !is_blank(rest, dialect)))
    }

    /// Equal for statements that differ only in literals, comments and white space.
    pub fn fingerprint(&self) -> &[u8] {
        &self.fingerprint
    }

    pub fn hints(&self) -> Hints {
        self.comments.hints
    }

    pub fn placeholder_count(&self) -> usize {
        self.placeholders.len()
    }

    /// `sql` is what [`Lexed::read`] was given.
    #[inline]
    pub fn statement<'a>(&'a self, sql: &'a [u8], parameters: &'a [Parameter<'a>]) -> Statement<'a> {
        let sql = if self.resolved.is_empty() { &sql[..self.length] } else { &self.resolved };
        let (aim, charset, keeps_unicode) = (self.comments.aim.as_deref(), self.charset, self.keeps_unicode);
        Statement {
            sql,
            tokens: &self.tokens,
            placeholders: &self.placeholders,
            parameters,
            aim,
            charset,
            keeps_unicode,
        }
    }

    /// Gives back the memory that a large statement needed.
    #[inline]
    pub fn rest(&mut self) {
        if self.tokens.capacity() > RESTING_TOKENS || self.resolved.capacity() + self.fingerprint.capacity() > 16 << 10
        {
            *self = Self::default();
        }
    }
}

fn is_blank(sql: &[u8], dialect: Dialect) -> bool {
    let mut scanner = Scanner::new(sql, dialect);
    while scanner.skip_blanks().is_ok() {
        match sql.get(scanner.at) {
            None => return true,
            Some(b';') => scanner.at += 1,
            Some(_) => break,
        }
    }
    false
}

const NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80..);
        byte += 1;
    }
    table
};

#[inline]
fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

struct Scanner<'a> {
    sql: &'a [u8],
    at: usize,
    dialect: Dialect,
    comments: Comments,
    /// No token has been read yet.
    is_leading: bool,
    in_version_comment: bool,
    /// The parts of version comments that are not SQL.
    markers: Vec<Range<usize>>,
}

impl<'a> Scanner<'a> {
    fn new(sql: &'a [u8], dialect: Dialect) -> Self {
        Self {
            sql,
            at: 0,
            dialect,
            comments: Comments::default(),
            is_leading: true,
            in_version_comment: false,
            markers: Vec::new(),
        }
    }

    /// Zero past the end.
    #[inline]
    fn peek(&self, ahead: usize) -> u8 {
        self.sql.get(self.at + ahead).copied().unwrap_or(0)
    }

    #[inline]
    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.at += self.sql[self.at..].iter().take_while(|&&byte| wanted(byte)).count();
    }

    #[cold]
    fn fault(&self) -> SqlError {
        refusal::syntax(&self.sql[self.at..])
    }

    #[inline]
    fn skip_blanks(&mut self) -> Result<(), SqlError> {
        loop {
            match self.peek(0) {
                b' ' | b'\t'..=b'\r' => self.at += 1,
                b'#' => self.skip_line(),
                b'-' if self.peek(1) == b'-' && matches!(self.peek(2), 0..=b' ' | 0x7F) => self.skip_line(),
                b'/' if self.peek(1) == b'*' => self.comment()?,
                b'*' if self.in_version_comment && self.peek(1) == b'/' => {
                    self.in_version_comment = false;
                    self.blank(2);
                }
                _ => return Ok(()),
            }
        }
    }

    fn skip_line(&mut self) {
        // The server ends a line comment at a zero byte too.
        self.skip_while(|byte| byte != b'\n' && byte != 0);
    }

    fn blank(&mut self, length: usize) {
        self.markers.push(self.at..self.at + length);
        self.at += length;
    }

    fn comment(&mut self) -> Result<(), SqlError> {
        let rest = &self.sql[self.at + 2..];
        let text = &rest[..memmem::find(rest, b"*/").ok_or_else(|| self.fault())?];
        if self.comments.read(text, self.is_leading)? {
            self.blank(text.len() + 4);
            return Ok(());
        }
        let is_mariadb = self.dialect.flavor == Flavor::MariaDb;
        let mark = match text {
            [b'!', ..] => 1,
            [b'M', b'!', ..] if is_mariadb => 2,
            // Servers disagree on a comment within a version comment, so they are not shown one.
            _ if self.in_version_comment => {
                self.blank(text.len() + 4);
                return Ok(());
            }
            _ => {
                self.at += text.len() + 4;
                return Ok(());
            }
        };
        let digits = text[mark..].iter().take(6).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = if digits < 5 { 0 } else { digits };
        let version = text[mark..mark + digits].iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0'));
        let is_for_newer_mysql = is_mariadb && mark == 1 && (50_700..100_000).contains(&version);
        if version > self.dialect.version || is_for_newer_mysql {
            self.blank(text.len() + 4);
        } else {
            self.in_version_comment = true;
            self.blank(2 + mark + digits);
        }
        Ok(())
    }

    #[inline]
    fn token(&mut self, previous: Option<&Token>) -> Result<Kind, SqlError> {
        let touching = previous.filter(|token| token.end as usize == self.at);
        let first = self.peek(0);
        if is_name_byte(first) {
            let follows_dot = touching.is_some_and(|dot| dot.kind == Kind::Symbol && self.sql[self.at - 1] == b'.');
            return self.word_or_number(follows_dot);
        }
        Ok(match first {
            b'`' => self.quoted_name().map(|()| Kind::Quoted)?,
            b'"' if self.dialect.ansi_quotes => self.quoted_name().map(|()| Kind::Quoted)?,
            b'\'' | b'"' => self.quoted(self.dialect.backslash_escapes).map(|()| Kind::String)?,
            b'.' if self.peek(1).is_ascii_digit() && !touching.is_some_and(|token| token.kind.is_name()) => {
                self.fraction()
            }
            b'@' => self.variable()?,
            b'?' | b',' | b'(' | b')' => {
                self.at += 1;
                if first == b'?' { Kind::Placeholder } else { Kind::Symbol }
            }
            ..=0x1F | 0x7F => return Err(self.fault()),
            _ => {
                self.at += match (first, self.peek(1), self.peek(2)) {
                    (b'<', b'=', b'>') | (b'-', b'>', b'>') => 3,
                    (b'<' | b'>' | b'!' | b':', b'=', _) | (b'<' | b'>' | b'-', b'>', _) => 2,
                    (b'<', b'<', _) | (b'|', b'|', _) | (b'&', b'&', _) => 2,
                    _ => 1,
                };
                Kind::Symbol
            }
        })
    }

    #[inline]
    fn word_or_number(&mut self, follows_dot: bool) -> Result<Kind, SqlError> {
        let start = self.at;
        if !follows_dot && self.peek(0).is_ascii_digit() {
            self.skip_while(|byte| byte.is_ascii_digit());
            if self.peek(0) == b'.' {
                return Ok(self.fraction());
            } else if !is_name_byte(self.peek(0)) {
                return Ok(Kind::Integer);
            } else if self.exponent() {
                return Ok(Kind::Float);
            }
        }
        self.skip_while(is_name_byte);
        if self.dialect.charset != Charset::Utf8 {
            let rest = &self.sql[start..];
            self.at = start + self.dialect.charset.find(rest, |byte| !is_name_byte(byte)).unwrap_or(rest.len());
            self.check_name(start, false)?;
        }
        let word = &self.sql[start..self.at];
        Ok(match (word, self.peek(0)) {
            _ if follows_dot => Kind::Name,
            ([b'x' | b'X' | b'b' | b'B'], b'\'') => {
                self.quoted(false)?;
                // Where a server took the letter for the end of a name, it would find another end of the string.
                memchr(b'\\', &self.sql[start..self.at])
                    .map_or(Ok(Kind::Coded), |_| Err(refusal::syntax(&self.sql[start..])))?
            }
            ([b'n' | b'N'], b'\'') => self.quoted(self.dialect.backslash_escapes).map(|()| Kind::Coded)?,
            ([b'0', b'x', digits @ ..], _) if !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit) => {
                Kind::Coded
            }
            ([b'0', b'b', digits @ ..], _) if !digits.is_empty() && digits.iter().all(|bit| b"01".contains(bit)) => {
                Kind::Coded
            }
            (_, b'.') if is_name_byte(self.peek(1)) => Kind::Name,
            _ => Kind::Word,
        })
    }

    fn check_name(&self, start: usize, is_quoted: bool) -> Result<(), SqlError> {
        let is_sure = self.dialect.charset.can_name(&self.sql[start..self.at], is_quoted);
        if is_sure { Ok(()) } else { Err(refusal::name_needs_utf8()) }
    }

    #[inline]
    fn quoted_name(&mut self) -> Result<(), SqlError> {
        let start = self.at;
        self.quoted(false)?;
        if self.dialect.charset == Charset::Utf8 { Ok(()) } else { self.check_name(start, true) }
    }

    fn fraction(&mut self) -> Kind {
        self.at += 1;
        self.skip_while(|byte| byte.is_ascii_digit());
        if self.exponent() { Kind::Float } else { Kind::Decimal }
    }

    fn exponent(&mut self) -> bool {
        let digits = 1 + usize::from(matches!(self.peek(1), b'+' | b'-'));
        let found = matches!(self.peek(0), b'e' | b'E') && self.peek(digits).is_ascii_digit();
        if found {
            self.at += digits;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        found
    }

    fn quoted(&mut self, backslash_escapes: bool) -> Result<(), SqlError> {
        let quote = self.peek(0);
        let mut at = self.at + 1;
        loop {
            let rest = self.sql.get(at..).unwrap_or_default();
            let found = match (self.dialect.charset, backslash_escapes) {
                (charset, _) if charset.hides_ascii() => {
                    charset.find(rest, |byte| byte == quote || byte == b'\\' && backslash_escapes)
                }
                (_, true) => memchr2(quote, b'\\', rest),
                (_, false) => memchr(quote, rest),
            };
            at += found.ok_or_else(|| self.fault())?;
            if self.sql[at] == quote && self.sql.get(at + 1) != Some(&quote) {
                self.at = at + 1;
                return Ok(());
            }
            at += 2;
        }
    }

    fn variable(&mut self) -> Result<Kind, SqlError> {
        let (start, is_system) = (self.at, self.peek(1) == b'@');
        self.at += 1 + usize::from(is_system);
        match self.peek(0) {
            b'`' => self.quoted(false)?,
            b'\'' => self.quoted(self.dialect.backslash_escapes)?,
            b'"' => self.quoted(self.dialect.backslash_escapes && !self.dialect.ansi_quotes)?,
            _ => self.skip_while(|byte| is_name_byte(byte) || byte == b'.'),
        }
        if self.dialect.charset != Charset::Utf8 && !self.sql[start..self.at].is_ascii() {
            return Err(refusal::name_needs_utf8());
        }
        Ok(if is_system { Kind::SystemVariable } else { Kind::UserVariable })
    }
}
