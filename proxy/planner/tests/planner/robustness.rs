//! Whatever a client sends is planned or refused. A panic or a stack overflow fails the test.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use rhumb_planner::Dialect;

use crate::{seeded, shop};

const TOKENS: &str = "SELECT DISTINCT FROM WHERE GROUP BY ORDER HAVING LIMIT OFFSET WITH RECURSIVE ROLLUP AS JOIN LEFT RIGHT \
    NATURAL ON USING UNION ALL EXCEPT IN NOT AND OR XOR BETWEEN IS NULL EXISTS CASE WHEN THEN END OVER PARTITION WINDOW \
    COUNT AVG GROUP_CONCAT SEPARATOR COLLATE INTERVAL DESC FOR UPDATE INSERT INTO VALUES SET DELETE CREATE TABLE SHOW \
    EXPLAIN ROUTE USE BEGIN users orders city settings shop user_id id name u o ( ( ) ) , , . * = < - || ? ? 0 1 2 7.5 \
    99999999999999999999999999999999999999999 'x' '7' `` `user_id` 0x7 @a @@sql_mode /*!50000 */ /*rhumb:shard=7*/ ' ;";

/// The statements of the golden files, whose near misses get much further into the planner than noise does.
fn sound_statements() -> Vec<&'static str> {
    let files = [
        include_str!("plans/pruning.txt"),
        include_str!("plans/push_down.txt"),
        include_str!("plans/merging.txt"),
        include_str!("plans/aggregates.txt"),
        include_str!("plans/gathering.txt"),
        include_str!("plans/writes.txt"),
    ];
    files.iter().flat_map(|file| file.lines()).filter(|line| line.starts_with(char::is_alphabetic)).collect()
}

fn token() -> impl Strategy<Value = &'static str> {
    select(TOKENS.split_whitespace().collect::<Vec<_>>())
}

fn dialect() -> impl Strategy<Value = Dialect> {
    let sql_mode = select(&["", "", "ANSI_QUOTES,PIPES_AS_CONCAT", "NO_BACKSLASH_ESCAPES"][..]);
    (select(vec![shop::mysql(), shop::mariadb()]), sql_mode).prop_map(|(dialect, mode)| dialect.with_sql_mode(mode))
}

fn assert_planned_or_refused(sql: &[u8], dialect: Dialect) {
    let shown = String::from_utf8_lossy(&sql[..sql.len().min(200)]);
    match shop::steps(sql, dialect) {
        Ok(steps) => assert!(!steps.is_empty(), "no steps for {shown}"),
        Err(error) => assert!(error.code >= 1000 && !error.message.is_empty(), "no reason for {shown}"),
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_bytes(start in select(&["", "SELECT ", "SELECT '", "SET ", "/*!"][..]), bytes in vec(any::<u8>(), 0..40), dialect in dialect()) {
        assert_planned_or_refused(&[start.as_bytes(), &bytes].concat(), dialect);
    }

    #[test]
    fn any_tokens(start in select(&["", "SELECT", "SELECT * FROM users"][..]), tokens in vec(token(), 0..12), dialect in dialect()) {
        assert_planned_or_refused(format!("{start} {}", tokens.join(" ")).as_bytes(), dialect);
    }

    #[test]
    fn any_damage_to_a_sound_statement(
        sql in select(sound_statements()),
        edits in vec((any::<Index>(), 0..3_usize, prop::option::of(token())), 1..3),
        dialect in dialect(),
    ) {
        let spaced = sql.replace('(', "( ").replace(')', " )").replace(',', " ,");
        let mut tokens: Vec<_> = spaced.split(' ').collect();
        for (at, removed, added) in edits {
            let at = at.index(tokens.len() + 1);
            tokens.splice(at..tokens.len().min(at + removed), added);
        }
        assert_planned_or_refused(tokens.join(" ").as_bytes(), dialect);
    }
}

#[test]
fn any_prefix_of_a_sound_statement() {
    for sql in sound_statements() {
        (0..sql.len()).for_each(|length| assert_planned_or_refused(&sql.as_bytes()[..length], shop::mysql()));
    }
}

/// The start, what is repeated before the middle, the middle, and what is repeated after it.
const GROWING: &[[&str; 4]] = &[
    ["SELECT * FROM users WHERE ", "(", "user_id = 7", ")"],
    ["SELECT * FROM users WHERE ", "NOT ", "user_id = 7", ""],
    ["SELECT * FROM users WHERE user_id = ", "- ", "7", ""],
    ["SELECT * FROM users WHERE ", "user_id = 1 OR (user_id > 2 AND (", "user_id = 7", "))"],
    ["SELECT * FROM users WHERE user_id = 7", "", "", " OR user_id = 8"],
    ["SELECT * FROM users WHERE user_id = 7", "", "", " AND name = 'x'"],
    ["SELECT * FROM users WHERE user_id IN (7", "", "", ", 8"],
    ["SELECT id FROM orders ORDER BY id", "", "", " + 1"],
    ["SELECT ", "ABS(", "SUM(amount)", ") "],
    ["SELECT ", "CASE WHEN 1 THEN ", "1", " END"],
    ["SELECT ", "(SELECT ", "MAX(id) FROM orders", ")"],
    ["", "(", "SELECT id FROM orders", ")"],
    ["SELECT * FROM ", "(", "users", ")"],
    ["SELECT * FROM ", "(SELECT * FROM ", "orders", " LIMIT 5) t"],
    ["SELECT * FROM users WHERE ", "user_id IN (SELECT referrer_id FROM users WHERE ", "1", ")"],
    ["SELECT 1 FROM users", "", "", " JOIN city"],
    ["SELECT 1 FROM users", " LEFT JOIN city", "", " ON 1"],
    ["SELECT id FROM orders", "", "", " UNION SELECT 1"],
    ["", "WITH w AS (", "SELECT id FROM orders", ") SELECT * FROM w"],
    ["INSERT INTO orders (id, user_id) VALUES (1, 7)", "", "", ", (2, 70)"],
    ["", "EXPLAIN ROUTE ", "SELECT 1", ""],
    ["", "EXPLAIN ", "SELECT 1", ""],
];

/// On the stack that Tokio gives its threads, whatever the test runner gives its own.
fn on_a_worker_stack(name: String, sql: String) {
    let thread = std::thread::Builder::new().name(name).stack_size(2 << 20);
    thread.spawn(move || assert_planned_or_refused(sql.as_bytes(), shop::mysql())).unwrap().join().unwrap();
}

#[test]
fn deep_and_long_statements() {
    for [start, before, middle, after] in GROWING {
        for times in [10, 30, 60, 200, 5000] {
            let mut sql = format!("{start}{}{middle}{}", before.repeat(times), after.repeat(times));
            sql.extend(start.ends_with("(7").then_some(')'));
            on_a_worker_stack(format!("{start}{before}{middle}{after}, {times} times"), sql);
        }
    }
}

#[test]
fn common_tables_that_double_at_each_step() {
    let step = |n: usize| format!(", w{n} AS (SELECT a.id FROM w{0} a JOIN w{0} b ON a.id = b.id)", n - 1);
    let steps: String = (1..=60).map(step).collect();
    on_a_worker_stack("doubling".into(), format!("WITH w0 AS (SELECT id FROM orders){steps} SELECT * FROM w60"));
}

#[test]
fn long_lists_are_planned() {
    let keys: Vec<_> = (0..20_000).map(|n| (n * 128 + 7 + n % 2).to_string()).collect();
    let equalities: Vec<_> = keys[..2000].iter().map(|key| format!("user_id = {key}")).collect();
    for condition in [format!("user_id IN ({})", keys.join(", ")), equalities.join(" OR ")] {
        let steps = shop::steps(format!("SELECT * FROM users WHERE {condition}").as_bytes(), shop::mysql()).unwrap();
        assert_eq!(steps[0].shards, "7-8");
    }
}
