//! A statement without its values, for logs and for the list of costly statements.

use super::{Kind, Statement};

/// Beyond these, a statement is all but certain to be repeating itself.
const MOST_TOKENS: usize = 20_000;
const MORE: &[u8] = b", ...";
const BEFORE_A_VALUE: &[&str] = &["(", ",", "=", "<", ">", "<=", ">=", "<>", "!=", "<=>", "BETWEEN", "AND"];

impl Statement<'_> {
    /// It has `?` for each literal, `...` for the rest of a list of them, and no comments.
    pub fn outline(&self) -> String {
        let (mut out, mut opened) = (Vec::new(), Vec::new());
        let mut tokens = 0..self.tokens.len().min(MOST_TOKENS);
        while let Some(at) = tokens.next() {
            let may_be_value = at > 0 && self.is_any(at - 1, BEFORE_A_VALUE);
            let value_end = self.literal_end(at).filter(|_| may_be_value || self.tokens[at].kind.is_literal());
            if self.has_space_before(at) {
                out.push(b' ');
            }
            let start = out.len();
            if let Some(end) = value_end {
                tokens.start = end;
                out.push(b'?');
                if !opened.is_empty() {
                    fold(&mut out, start);
                }
                continue;
            }
            out.extend_from_slice(self.text(at));
            if self.is(at, "(") {
                opened.push(start);
            } else if let Some(start) = opened.pop_if(|_| self.is(at, ")")) {
                fold(&mut out, start);
            }
        }
        if self.tokens.len() > MOST_TOKENS {
            out.truncate(opened.first().copied().unwrap_or(out.len()));
            out.truncate(out.iter().rposition(|byte| !b", .".contains(byte)).map_or(0, |last| last + 1));
            out.extend_from_slice(b" ...");
        }
        self.charset.decode(&out).into_owned()
    }

    /// For one that does not parse. A quote within a value may have turned the rest of that value into words.
    pub fn outline_to_first_string(&self) -> String {
        match self.tokens.iter().position(|token| token.kind == Kind::String).filter(|at| at + 1 < self.tokens.len()) {
            Some(at) => Statement { tokens: &self.tokens[..=at], ..*self }.outline() + " ...",
            None => self.outline(),
        }
    }

    fn has_space_before(&self, at: usize) -> bool {
        let Some(previous) = at.checked_sub(1) else { return false };
        let touches = self.tokens[previous].end == self.tokens[at].start;
        let is_call = touches && self.is_name(previous) && self.is(at, "(");
        let is_account = touches && self.kind(at) == Some(Kind::UserVariable) && self.is_name(previous);
        !(is_call || is_account || self.is_any(previous, &["(", "."]) || self.is_any(at, &[")", ",", "."]))
    }
}

/// Drops the member of a list that begins at `start`, if it repeats the one before it.
fn fold(out: &mut Vec<u8>, start: usize) {
    let (before, member) = out.split_at(start);
    let Some(before) = before.strip_suffix(b", ") else { return };
    let before = before.strip_suffix(MORE).unwrap_or(before);
    let is_whole = |ahead: &[u8]| member != b"?" || ahead.ends_with(b"(") || ahead.ends_with(b", ");
    if before.strip_suffix(member).is_some_and(is_whole) {
        out.truncate(before.len());
        out.extend_from_slice(MORE);
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dialect, Flavor, Lexed};

    fn outline(sql: &str) -> String {
        let mut lexed = Lexed::default();
        lexed.read(sql.as_bytes(), Dialect::new(Flavor::MySql, 80402), &[]).unwrap();
        lexed.statement(sql.as_bytes(), &[]).outline()
    }

    #[test]
    fn values_and_comments_are_left_out() {
        for (sql, expected) in [
            (
                "SELECT  COUNT(*) FROM s.t /* x */ WHERE a=-1 AND b - 2 -- y",
                "SELECT COUNT(*) FROM s.t WHERE a = ? AND b - ?",
            ),
            (r#"DO 'a''b', "c", x'41', 0x41, N'd', 1.5e3, .5, ?"#, "DO ?, ?, ?, ?, ?, ?, ?, ?"),
            (
                "SELECT 1 FROM t WHERE a IN (1, -2, NULL, 4) AND b IS NULL",
                "SELECT ? FROM t WHERE a IN (?, ...) AND b IS NULL",
            ),
            (
                "INSERT INTO t VALUES (1, 'a', NOW()), (2, NULL, NOW()), (3, 4, NOW())",
                "INSERT INTO t VALUES (?, ..., NOW()), ...",
            ),
            ("DO IF(a = 1, 2, 3)", "DO IF(a = ?, ?, ...)"),
            ("SELECT /*!50000 'hidden' */ ) (", "SELECT ?) ("),
        ] {
            assert_eq!(outline(sql), expected);
        }
    }

    #[test]
    fn long_statements_share_one_outline() {
        let insert = |rows: usize| outline(&format!("INSERT INTO t VALUES (1, 2){}", ", (-3, 4)".repeat(rows)));
        assert_eq!([5_000, 5_001, 50_000].map(insert), ["INSERT INTO t VALUES (?, ...) ..."; 3]);
    }
}
