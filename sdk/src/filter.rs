//! Makes a user's condition safe to put in parentheses beside the paging condition.
//!
//! Were it able to close those parentheses or to comment out what follows, rows would repeat for ever or be skipped.

use mysql_async::Params;

use crate::Error;
use crate::sql::Sql;

/// `condition` without its comments and with `?` for every parameter, or why it does not stand on its own.
pub(crate) fn self_contained(condition: &str, parameters: &Params, sql_mode: &str) -> Result<Sql, Error> {
    let mut text = String::with_capacity(condition.len());
    let mut names = Vec::new();
    let mut question_marks = 0;
    let mut depth = 0_usize;
    let mut rest = condition;
    while !rest.is_empty() {
        let (token, length) = next_token(rest, sql_mode)?;
        let (source, after) = rest.split_at(length);
        rest = after;
        match token {
            Token::Comment => push_space(&mut text),
            Token::Name => {
                names.push(source.as_bytes()[1..].to_vec());
                text.push('?');
            }
            // The driver looks for `:name` too, and overlooks a quote that directly follows `-` or `/`.
            Token::Quoted => {
                if text.ends_with(['-', '/']) {
                    push_space(&mut text);
                }
                text.push_str(source);
            }
            Token::Other => {
                match source {
                    "(" => depth += 1,
                    ")" => depth = depth.checked_sub(1).ok_or_else(|| fault("has a `)` that closes nothing"))?,
                    ";" => return Err(fault("has a `;`; give one condition, as it would follow WHERE")),
                    "?" => question_marks += 1,
                    _ => {}
                }
                text.push_str(source);
            }
        }
    }
    if depth > 0 {
        return Err(fault("has a `(` that is never closed"));
    }
    if text.trim().is_empty() {
        return Err(fault("is empty; leave it out to read every row"));
    }
    if question_marks > 0 && !names.is_empty() {
        return Err(fault("mixes `?` and `:name` parameters; use one kind"));
    }
    let values = parameters
        .clone()
        .into_values((!names.is_empty()).then_some(&names))
        .map_err(|error| fault(&format!("does not match its parameters: {error}")))?;
    let marks = question_marks + names.len();
    if values.len() != marks {
        return Err(fault(&format!("has {marks} parameter marks, and {} values were given", values.len())));
    }
    Ok(Sql { text, values })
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

enum Token {
    /// A string or a quoted identifier.
    Quoted,
    Comment,
    /// A parameter written as `:name`.
    Name,
    /// Any other single character.
    Other,
}

/// The token that `text` starts with, and its length in bytes.
fn next_token(text: &str, sql_mode: &str) -> Result<(Token, usize), Error> {
    let line = || text.find('\n').unwrap_or(text.len());
    Ok(match text.as_bytes() {
        [quote @ (b'\'' | b'"' | b'`'), inside @ ..] => {
            let length = quoted_length(*quote, inside, sql_mode);
            (Token::Quoted, length.ok_or_else(|| fault(&format!("has a {} that is never closed", char::from(*quote))))?)
        }
        [b'#', ..] | [b'-', b'-'] | [b'-', b'-', ..=b' ' | 0x7f, ..] => (Token::Comment, line()),
        [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] => {
            return Err(fault("has an executable comment; write its content as plain SQL"));
        }
        [b'/', b'*', ..] => {
            let inside = text[2..].find("*/").ok_or_else(|| fault("has a comment that is never closed"))?;
            (Token::Comment, inside + "/**/".len())
        }
        [b':', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let name = text[1..].bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
            (Token::Name, 1 + name.count())
        }
        _ => (Token::Other, text.chars().next().map_or(0, char::len_utf8)),
    })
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

fn fault(reason: &str) -> Error {
    Error::Filter(reason.to_owned())
}

#[cfg(test)]
mod tests {
    use mysql_async::params;

    use super::*;

    fn checked(condition: &str, sql_mode: &str) -> Result<String, String> {
        self_contained(condition, &Params::Empty, sql_mode).map(|sql| sql.text).map_err(|error| error.to_string())
    }

    #[test]
    fn keeps_quoted_text_and_drops_comments() {
        for (condition, expected) in [
            ("a = 1 -- or (\nOR b # )", "a = 1  \nOR b  "),
            ("a /* ) ' */= 1 --", "a  = 1  "),
            ("a--1 = 2", "a--1 = 2"),
            ("a--/**/1", "a- - 1"),
            ("a---'1'", "a- - - '1'"),
            ("a-'1:x'", "a- '1:x'"),
            (r"`)?` = 'it\'s ) -- ;' OR é = 'a''):b'", r"`)?` = 'it\'s ) -- ;' OR é = 'a''):b'"),
        ] {
            assert_eq!(checked(condition, "").as_deref(), Ok(expected));
        }
    }

    #[test]
    fn refuses_what_could_reach_outside() {
        for (condition, reason) in [
            ("1) OR (1", "closes nothing"),
            ("(1", "`(` that is never closed"),
            ("a = 'x", "' that is never closed"),
            (r"a = 'x\", "' that is never closed"),
            ("1 /*/", "comment that is never closed"),
            ("1 /*! ) OR (1 */", "executable comment"),
            ("1 /*M! ) OR (1 */", "executable comment"),
            ("1; SELECT 2", "`;`"),
            (" -- nothing", "is empty"),
            ("a = ?", "1 parameter marks, and 0 values"),
            ("a = :missing", "missing"),
            ("a = ? OR b = :b", "mixes"),
        ] {
            let error = checked(condition, "").unwrap_err();
            assert!(error.contains(reason), "{condition}: {error}");
        }
    }

    #[test]
    fn reads_backslashes_as_the_session_does() {
        for (condition, sql_mode) in
            [(r"a = '\') OR (1 -- '", "NO_BACKSLASH_ESCAPES"), (r#""\") OR (1 -- ""#, "ANSI_QUOTES")]
        {
            assert_eq!(checked(condition, "").as_deref(), Ok(condition));
            assert!(checked(condition, sql_mode).unwrap_err().contains("closes nothing"));
        }
    }

    #[test]
    fn binds_named_parameters_by_position() {
        let sql = self_contained("a = :x OR b IN (:y_2, :x)", &params! { "x" => 1, "y_2" => 2 }, "").unwrap();
        assert_eq!(sql, Sql::new("a = ? OR b IN (?, ?)", [1.into(), 2.into(), 1.into()]));
    }
}
