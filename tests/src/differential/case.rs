//! Reads cases. The module above describes their syntax.

use std::path::Path;
use std::{fmt, fs};

use mysql_async::Value;

/// Words without which a statement leaves the sample rows as they are.
const WRITING_WORDS: [&str; 10] =
    ["INSERT", "UPDATE", "DELETE", "REPLACE", "TRUNCATE", "CREATE", "ALTER", "DROP", "RENAME", "LOAD"];

/// Statements that share one new connection.
#[derive(Clone, Debug)]
pub struct Case {
    /// Where the case was read, as in `one_shard.sql:12`.
    pub origin: String,
    pub(super) statements: Vec<Statement>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Statement {
    /// With literals for the parameters.
    pub text: String,
    /// With `?` for the parameters.
    pub prepared: String,
    pub parameters: Vec<Value>,
    /// Text that Rhumb's error must contain, if the statement must be refused.
    pub refusal: Option<String>,
    /// Whether it has an outer ORDER BY.
    pub is_ordered: bool,
    /// Whether it is an INSERT, REPLACE, UPDATE, DELETE or LOAD DATA.
    pub is_write: bool,
    /// Whether the order in which it takes its rows, and so their numbers in messages, is the same under any plan.
    pub has_row_order: bool,
    /// Whether warnings of deprecated syntax are compared.
    pub heeds_deprecations: bool,
    /// What the client sends when asked for a local file.
    pub file: Option<Vec<u8>>,
    /// What the reference runs in its place.
    pub equivalent: Option<Box<Statement>>,
}

impl Case {
    pub fn parse(line: &str) -> Self {
        Self { origin: "case".into(), statements: line.split(" ;; ").map(Statement::parse).collect() }
    }

    /// Gives each LOAD DATA this file.
    pub fn with_file(mut self, file: &[u8]) -> Self {
        let loads = self.statements.iter_mut().filter(|statement| statement.text.starts_with("LOAD"));
        loads.for_each(|statement| statement.file = Some(file.to_vec()));
        self
    }

    /// The cases of `tests/cases/{name}`.
    pub fn read_file(name: &str) -> Vec<Self> {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").join(name);
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.starts_with("--"));
        let cases: Vec<_> =
            lines.map(|(line, number)| Self { origin: format!("{name}:{number}"), ..Self::parse(line) }).collect();
        assert!(!cases.is_empty(), "{} has no cases", path.display());
        cases
    }

    pub(super) fn text(&self) -> String {
        self.statements.iter().map(Statement::to_string).collect::<Vec<_>>().join(" ;; ")
    }

    /// Errs towards yes, which only costs time.
    pub(super) fn may_write(&self) -> bool {
        WRITING_WORDS.iter().any(|word| self.mentions(word))
    }

    pub(super) fn mentions(&self, word: &str) -> bool {
        let is_gap = |character: char| !character.is_alphabetic() && character != '_';
        self.statements.iter().flat_map(|statement| statement.text.split(is_gap)).any(|w| w.eq_ignore_ascii_case(word))
    }
}

impl Statement {
    pub fn parse(written: &str) -> Self {
        let mut rest = written;
        let mut cut = |mark: &str| {
            let (before, after) = rest.rsplit_once(mark)?;
            rest = before;
            Some(after)
        };
        let mut statement = Self {
            refusal: cut(" !! ").map(|refusal| refusal.trim().to_owned()),
            equivalent: cut(" == ").map(|equivalent| Box::new(Self::parse(equivalent))),
            file: cut(" <<< ").map(file_bytes),
            heeds_deprecations: true,
            ..Self::default()
        };
        let (mut outer, mut depth) = (String::new(), 0);
        while let Some(first) = rest.chars().next() {
            if let Some((literal, value)) = parameter(rest) {
                statement.text += literal;
                statement.prepared.push('?');
                statement.parameters.push(value);
                rest = &rest[literal.len() + "{}".len()..];
                continue;
            }
            let opaque = quoted_length(rest).or_else(|| comment_length(rest));
            let (piece, after) = rest.split_at(opaque.unwrap_or(first.len_utf8()));
            depth += i32::from(piece == "(") - i32::from(piece == ")");
            let is_outer_word = opaque.is_none() && depth == 0 && (first.is_alphanumeric() || first == '_');
            outer.push(if is_outer_word { first.to_ascii_uppercase() } else { ' ' });
            statement.text += piece;
            statement.prepared += piece;
            rest = after;
        }
        let words: Vec<_> = outer.split_whitespace().collect();
        statement.is_ordered = words.windows(2).any(|pair| pair == ["ORDER", "BY"]);
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        let adds_rows = matches!(words.first(), Some(&("INSERT" | "REPLACE" | "LOAD")));
        statement.is_write = adds_rows || matches!(words.first(), Some(&("UPDATE" | "DELETE")));
        let lists_rows = has(&["VALUES", "VALUE", "SET", "LOAD"]) && !has(&["SELECT"]);
        statement.has_row_order = adds_rows && (lists_rows || statement.is_ordered);
        statement
    }

    pub fn on_reference(&self) -> &Self {
        self.equivalent.as_deref().unwrap_or(self)
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.file.iter().try_for_each(|file| write!(f, " <<< {:.2000}", file.escape_ascii().to_string()))
    }
}

/// Reads the escapes that `escape_ascii` writes.
fn file_bytes(written: &str) -> Vec<u8> {
    let (mut file, mut bytes) = (Vec::new(), written.bytes());
    while let Some(byte) = bytes.next() {
        file.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(b'x') => {
                let digits: String = bytes.by_ref().take(2).map(char::from).collect();
                u8::from_str_radix(&digits, 16).expect("two hexadecimal digits")
            }
            escaped => escaped.unwrap_or(byte),
        });
    }
    file
}

/// The length of the string or quoted name that `sql` starts with.
fn quoted_length(sql: &str) -> Option<usize> {
    let bytes = sql.as_bytes();
    let quote = *bytes.first().filter(|first| b"'\"`".contains(first))?;
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        let is_escape = (byte == b'\\' && quote != b'`') || (byte == quote && bytes.get(at + 1) == Some(&quote));
        if byte == quote && !is_escape {
            return Some(at + 1);
        }
        at += 1 + usize::from(is_escape);
    }
    Some(sql.len())
}

/// The length of the comment that `sql` starts with.
fn comment_length(sql: &str) -> Option<usize> {
    let end = match sql.as_bytes() {
        [b'/', b'*', ..] => "*/",
        [b'#', ..] | [b'-', b'-', b' ', ..] => "\n",
        _ => return None,
    };
    Some(sql.find(end).map_or(sql.len(), |at| at + end.len()))
}

/// The literal and value of the `{...}` that `sql` starts with. Braces around anything else are plain SQL.
fn parameter(sql: &str) -> Option<(&str, Value)> {
    let inner = sql.strip_prefix('{')?;
    let string_length = quoted_length(inner).unwrap_or(0);
    let literal = &inner[..string_length + inner[string_length..].find('}')?];
    let between = |prefix: &str| literal.strip_prefix(prefix)?.strip_suffix('\'');
    let value = if literal.eq_ignore_ascii_case("NULL") {
        Value::NULL
    } else if let Some(text) = between("'") {
        unescape(text).into()
    } else if let Some(hex) = between("x'") {
        let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
        Value::Bytes(bytes.collect::<Option<_>>()?)
    } else if let Some(moment) = between("TIMESTAMP '") {
        timestamp(moment)?
    } else {
        let integer = literal.parse().map(Value::Int).or_else(|_| literal.parse().map(Value::UInt));
        integer.or_else(|_| literal.parse().map(Value::Double)).ok()?
    };
    Some((literal, value))
}

fn unescape(text: &str) -> String {
    let (mut plain, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        let escaped = if matches!(character, '\\' | '\'') { characters.next() } else { None };
        match escaped {
            Some('0') => plain.push('\0'),
            Some('n') => plain.push('\n'),
            Some('r') => plain.push('\r'),
            Some('t') => plain.push('\t'),
            Some(wildcard @ ('%' | '_')) => plain.extend(['\\', wildcard]),
            _ => plain.push(escaped.unwrap_or(character)),
        }
    }
    plain
}

fn timestamp(text: &str) -> Option<Value> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let (year, rest) = whole.split_once('-')?;
    let fields: Vec<u8> = rest.split(['-', ' ', ':']).map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let [month, day, hour, minute, second] = fields[..] else { return None };
    Some(Value::Date(year.parse().ok()?, month, day, hour, minute, second, format!("{fraction:0<6}").parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_become_literals_and_placeholders() {
        let statement = Statement::parse(
            r"SELECT {-7}, {18446744073709551615}, {1.5}, {NULL}, {'it''s \\ }'}, {x'00ff'}, {TIMESTAMP '2026-01-02 03:04:05.6'}",
        );
        assert_eq!(
            statement.text,
            r"SELECT -7, 18446744073709551615, 1.5, NULL, 'it''s \\ }', x'00ff', TIMESTAMP '2026-01-02 03:04:05.6'"
        );
        assert_eq!(statement.prepared, "SELECT ?, ?, ?, ?, ?, ?, ?");
        let expected = [
            Value::Int(-7),
            Value::UInt(u64::MAX),
            Value::Double(1.5),
            Value::NULL,
            r"it's \ }".into(),
            Value::Bytes(vec![0, 255]),
            Value::Date(2026, 1, 2, 3, 4, 5, 600_000),
        ];
        assert_eq!(statement.parameters, expected);
    }

    #[test]
    fn other_braces_are_left_alone() {
        let sql = "SELECT '{7}', `{7}`, {d '2026-01-02'} /* {7} */, '王' -- {7}";
        let statement = Statement::parse(sql);
        assert_eq!((statement.text.as_str(), statement.prepared.as_str()), (sql, sql));
    }

    #[test]
    fn only_an_outer_order_by_orders() {
        assert!(Statement::parse("(SELECT a FROM t) order /* c */ by(a)").is_ordered);
        for sql in ["SELECT RANK() OVER (ORDER BY a) FROM t", "SELECT 'it\\'s ORDER BY'", "SELECT 1 # ORDER BY a"] {
            assert!(!Statement::parse(sql).is_ordered, "{sql}");
        }
    }

    #[test]
    fn a_file_follows_its_statement() {
        let statement = Statement::parse(r"LOAD DATA LOCAL INFILE 'f' INTO TABLE t <<< 1\t\\N\xff\r\n !! no");
        assert_eq!(statement.text, "LOAD DATA LOCAL INFILE 'f' INTO TABLE t");
        assert_eq!(statement.file.as_deref(), Some(&b"1\t\\N\xff\r\n"[..]));
    }

    #[test]
    fn only_listed_or_sorted_new_rows_have_an_order() {
        for sql in ["INSERT t VALUES ((SELECT 1))", "REPLACE t SELECT a FROM u ORDER BY a"] {
            assert!(Statement::parse(sql).has_row_order, "{sql}");
        }
        for sql in ["INSERT t SELECT a FROM u ON DUPLICATE KEY UPDATE a = VALUES(a)", "UPDATE t SET a = 1"] {
            assert!(!Statement::parse(sql).has_row_order, "{sql}");
        }
    }

    #[test]
    fn a_refusal_belongs_to_its_statement() {
        let case = Case::parse("BEGIN ;; INSERT INTO t () VALUES () !! needs a key ;; COMMIT");
        let refusals: Vec<_> = case.statements.iter().map(|statement| statement.refusal.as_deref()).collect();
        assert_eq!(refusals, [None, Some("needs a key"), None]);
        assert_eq!(case.statements[1].text, "INSERT INTO t () VALUES ()");
    }
}
