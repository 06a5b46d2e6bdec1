//! Statements share a fingerprint exactly when they differ only in literals, and may then share a plan.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{seeded, shop};

const WORDS: &[&str] = &[
    "SELECT", "FROM", "a", "b", "ab", "a1", "`a`", "`a b`", "`1`", "@a", "@@a", "NULL", "?", "=", "<", "<=", "(", ")",
    ",", "-",
];
const GAPS: &[&str] = &[" ", "\n", " \t ", " /* 1 'x */ ", " # it's\n", " -- \"\n"];

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Word(&'static str),
    Integer,
    Decimal,
    String,
}

/// Enough to write a token as any kind of literal, and the gap after it.
type Spelling = (u64, String, &'static str);

fn tokens() -> impl Strategy<Value = Vec<Token>> {
    let literal = select(&[Token::Integer, Token::Decimal, Token::String][..]);
    vec(prop_oneof![2 => select(WORDS).prop_map(Token::Word), 1 => literal], 1..8)
}

fn spellings() -> impl Strategy<Value = Vec<Spelling>> {
    let piece = select(&["a", "7", " ", "''", r"\'", r"\\", "\"", "`", "?", ";", "/*", "#", "\0", "陈"][..]);
    vec((any::<u64>(), vec(piece, 0..5).prop_map(|pieces| pieces.concat()), select(GAPS)), 8)
}

fn fingerprint(tokens: &[Token], spellings: &[Spelling]) -> Vec<u8> {
    let write = |(token, (number, text, gap)): (&Token, &Spelling)| match token {
        Token::Word(word) => format!("{word}{gap}"),
        Token::Integer => format!("{number}{gap}"),
        Token::Decimal => format!("{number}.5{gap}"),
        Token::String => format!("'{text}'{gap}"),
    };
    let sql: String = tokens.iter().zip(spellings).map(write).collect();
    shop::lex(sql.as_bytes(), shop::mysql()).unwrap().fingerprint().to_vec()
}

/// Statements in which some literals shape the plan, and some do not.
const SHAPES: &[&str] = &[
    "SELECT id, amount, status FROM orders WHERE user_id IN (#, #) ORDER BY # LIMIT #, #",
    "SELECT status, id % #, COUNT(*) + # FROM orders GROUP BY #, id % #",
    "SELECT user_id, status, COUNT(*) FROM orders GROUP BY #",
    "SELECT SUM(amount * #), SUM(amount * #) / # FROM orders HAVING SUM(amount * #) > #",
    "SELECT DISTINCT status + # FROM orders ORDER BY status + #",
    "SELECT u.name FROM users u JOIN orders o ON o.id = u.referrer_id + # WHERE u.user_id = # AND o.user_id = #",
    "SELECT id FROM orders WHERE user_id = # UNION SELECT id FROM orders WHERE user_id = # ORDER BY # LIMIT #",
    "INSERT INTO orders (id, user_id) VALUES (#, #), (#, #)",
    "UPDATE orders SET user_id = # WHERE user_id = #",
];

fn filled(shape: &str, numbers: &[u8]) -> Vec<u8> {
    let fill = |(piece, number): (&str, &u8)| piece.replace('#', &number.to_string());
    shape.split_inclusive('#').zip(numbers).map(fill).collect::<String>().into_bytes()
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn literals_and_gaps_do_not_count(tokens in tokens(), first in spellings(), second in spellings()) {
        prop_assert_eq!(fingerprint(&tokens, &first), fingerprint(&tokens, &second));
    }

    #[test]
    fn every_other_token_counts(tokens in tokens(), other in tokens(), kept in 0..8_usize, spellings in spellings()) {
        // Near misses: the same tokens with one put in, left out or replaced.
        let (before, after) = tokens.split_at(kept % tokens.len());
        for changed in [[before, &other[..1], after], [before, &[], &after[1..]], [before, &other[..1], &after[1..]]] {
            let changed = changed.concat();
            prop_assert_eq!(fingerprint(&tokens, &spellings) == fingerprint(&changed, &spellings), tokens == changed);
        }
    }

    #[test]
    fn a_plan_that_fits_does_what_a_new_one_would(shape in select(SHAPES), first in vec(1..4_u8, 8), second in vec(1..4_u8, 8)) {
        let (dialect, first, second) = (shop::mysql(), filled(shape, &first), filled(shape, &second));
        let [earlier, later] = [&first, &second].map(|sql| shop::lex(sql, dialect).unwrap());
        prop_assert_eq!(earlier.fingerprint(), later.fingerprint());
        let statement = later.statement(&second, &[]);
        if let Ok(cached) = shop::plan_of(&earlier.statement(&first, &[]), dialect) && cached.fits(&statement) {
            prop_assert_eq!(shop::steps_of(&cached, &statement, None), shop::steps(&second, dialect));
        }
    }
}

#[test]
fn the_dialect_and_the_scope_count() {
    let fingerprint = |sql_mode, scope: &[u8]| {
        let mut lexed = rhumb_planner::Lexed::default();
        lexed.read(b"SELECT a || b", shop::mysql().with_sql_mode(sql_mode), scope).unwrap();
        lexed.fingerprint().to_vec()
    };
    assert_ne!(fingerprint("", b"shop"), fingerprint("PIPES_AS_CONCAT", b"shop"));
    assert_ne!(fingerprint("", b"shop"), fingerprint("", b"blog"));
}
