//! Any bytes as SQL. The first byte picks the dialect.

use memchr::memmem;
use rhumb_planner::{Charset, Dialect, Lexed};

use crate::shop;

/// A word that the seeds have within strings and comments, which it must never get out of.
const CANARY: &[u8] = b"zq";

fn dialect(bits: u8) -> Dialect {
    let is_set = |bit: u8| bits >> bit & 1 == 1;
    let server = if is_set(0) { shop::mariadb() } else { shop::mysql() };
    Dialect { ansi_quotes: is_set(1), backslash_escapes: !is_set(2), pipes_concatenate: is_set(3), ..server }
}

/// The text that a server is sent must have the tokens that were planned.
pub fn lexer(input: &[u8]) {
    let [bits, text @ ..] = input else { return };
    let charset = [Charset::Utf8, Charset::Gbk, Charset::Big5, Charset::ShiftJis][usize::from(bits >> 6)];
    let (dialect, mut lexed, mut next) = (Dialect { charset, ..dialect(*bits) }, Lexed::default(), Some(text));
    while let Some(sql) = next {
        let Ok(rest) = lexed.read(sql, dialect, &[]) else { return };
        let statement = lexed.statement(sql, &[]);
        let mut again = Lexed::default();
        assert_eq!(again.read(statement.sql(), dialect, &[]), Ok(None));
        // A hint that names a database is in the fingerprint, and is not sent.
        let is_same = match statement.is_aimed() {
            true => lexed.fingerprint().starts_with(again.fingerprint()),
            false => lexed.fingerprint() == again.fingerprint(),
        };
        assert!(is_same, "{} is sent as {}", sql.escape_ascii(), statement.sql().escape_ascii());
        next = rest;
    }
}

/// A statement is planned or refused, and its plan turns no string or comment into SQL.
pub fn planner(input: &[u8]) {
    let [bits, sql @ ..] = input else { return };
    let dialect = dialect(*bits);
    let has_canary = |sql: &[u8]| shop::lex(sql, dialect).is_ok_and(|lexed| is_outside_quotes(lexed.fingerprint()));
    match shop::steps(sql, dialect) {
        Err(error) => assert!(error.code >= 1000 && !error.message.is_empty()),
        Ok(_) if has_canary(sql) => {}
        Ok(steps) => steps.iter().for_each(|step| assert!(!has_canary(step.sql.as_bytes()), "sent as {}", step.sql)),
    }
}

/// In a fingerprint, a zero byte comes before each bare word.
fn is_outside_quotes(fingerprint: &[u8]) -> bool {
    memmem::find(fingerprint, &[&[0], CANARY].concat()).is_some()
}
