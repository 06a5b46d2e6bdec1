//! Cuts a user's SQL into tokens, as far as is needed to find its parameters and its structure.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A string or a quoted identifier.
    Quoted,
    /// White space or a comment.
    Space,
    /// A parameter written as `:name`, `:row.name` or `:run.name`.
    Name,
    /// A keyword, a bare identifier or digits.
    Word,
    /// Any other single character.
    Sign,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub(crate) kind: Kind,
    pub(crate) text: &'a str,
    /// How many parentheses are around it.
    pub(crate) depth: usize,
}

impl Token<'_> {
    /// Whether it is one of these keywords or signs.
    pub(crate) fn is(&self, words: &[&str]) -> bool {
        matches!(self.kind, Kind::Word | Kind::Sign) && words.iter().any(|word| word.eq_ignore_ascii_case(self.text))
    }

    pub(crate) fn identifier(&self) -> Option<&str> {
        match self.kind {
            Kind::Word => Some(self.text),
            Kind::Quoted => self.text.strip_prefix('`')?.strip_suffix('`'),
            _ => None,
        }
    }

    /// Adds it to a statement, with a space for a comment.
    pub(crate) fn write(&self, text: &mut String) {
        match self.kind {
            Kind::Space if !self.text.trim().is_empty() => push_space(text),
            // The driver looks for `:name` too, and overlooks a quote that directly follows `-` or `/`.
            Kind::Quoted if text.ends_with(['-', '/']) => {
                push_space(text);
                text.push_str(self.text);
            }
            _ => text.push_str(self.text),
        }
    }
}

/// The error completes a sentence that begins with the text's name.
pub(crate) fn read<'a>(mut text: &'a str, sql_mode: &str) -> Result<Vec<Token<'a>>, String> {
    let (mut tokens, mut depth) = (Vec::new(), 0_usize);
    while !text.is_empty() {
        let (kind, length) = next(text, sql_mode)?;
        let (source, rest) = text.split_at(length);
        if source == ")" {
            depth = depth.checked_sub(1).ok_or("has a `)` that closes nothing")?;
        }
        tokens.push(Token { kind, text: source, depth });
        depth += usize::from(source == "(");
        text = rest;
    }
    if depth > 0 { Err("has a `(` that is never closed".to_owned()) } else { Ok(tokens) }
}

/// The first keyword, or `(`.
pub(crate) fn verb(mut text: &str) -> Option<&str> {
    while !text.is_empty() {
        match next(text, "").ok()? {
            (Kind::Space, length) => text = &text[length..],
            (_, length) => return Some(&text[..length]),
        }
    }
    None
}

/// Adds a space without letting it turn two minus signs into a comment.
fn push_space(text: &mut String) {
    let signs = text.len() - text.trim_end_matches('-').len();
    text.truncate(text.len() - signs);
    text.push_str(&"- ".repeat(signs));
    if signs == 0 {
        text.push(' ');
    }
}

/// The token that `text` starts with, and its length in bytes.
fn next(text: &str, sql_mode: &str) -> Result<(Kind, usize), String> {
    Ok(match text.as_bytes() {
        [quote @ (b'\'' | b'"' | b'`'), inside @ ..] => {
            let length = quoted_length(*quote, inside, sql_mode);
            (Kind::Quoted, length.ok_or_else(|| format!("has a {} that is never closed", char::from(*quote)))?)
        }
        [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ' | 0x7f, ..] => {
            (Kind::Space, text.find('\n').unwrap_or(text.len()))
        }
        [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => {
            return Err("has an executable comment; write its content as plain SQL".to_owned());
        }
        [b'/', b'*', ..] => {
            let inside = text[2..].find("*/").ok_or("has a comment that is never closed")?;
            (Kind::Space, inside + "/**/".len())
        }
        [b':', ..] if word_length(&text[1..]) > 0 => {
            let start = if text.starts_with(":row.") || text.starts_with(":run.") { ":row.".len() } else { 1 };
            (Kind::Name, start + word_length(&text[start..]))
        }
        [first, ..] if first.is_ascii_whitespace() => (Kind::Space, 1),
        _ => match word_length(text) {
            0 => (Kind::Sign, 1),
            length => (Kind::Word, length),
        },
    })
}

fn word_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)).count()
}

/// The length with both quotes. A doubled quote needs no care: it reads as two tokens that touch.
fn quoted_length(quote: u8, inside: &[u8], sql_mode: &str) -> Option<usize> {
    let is_identifier = quote == b'`' || (quote == b'"' && sql_mode.contains("ANSI_QUOTES"));
    let has_escapes = !is_identifier && !sql_mode.contains("NO_BACKSLASH_ESCAPES");
    let mut position = 0;
    loop {
        position += match *inside.get(position)? {
            byte if byte == quote => return Some(position + 2),
            b'\\' if has_escapes => 2,
            _ => 1,
        };
    }
}
