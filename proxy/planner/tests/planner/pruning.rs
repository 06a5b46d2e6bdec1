//! A statement goes to every shard that can hold a row which meets its condition.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rhumb_rules::ShardList;

use crate::{seeded, shop};

/// The keys that are tried. Literals lie well within them.
const KEYS: std::ops::RangeInclusive<i64> = -150..=150;

/// SQL's three truth values.
type Truth = Option<bool>;

#[derive(Clone, Debug)]
struct Literal {
    sql: String,
    value: Option<f64>,
}

#[derive(Clone, Debug)]
enum Condition {
    Compare(&'static str, Literal),
    /// With the key on the right.
    Reversed(&'static str, Literal),
    In(bool, Vec<Literal>),
    Between(bool, Literal, Literal),
    /// About another column.
    Other,
    Not(Box<Condition>),
    IsNotTrue(Box<Condition>),
    Both(&'static str, Box<Condition>, Box<Condition>),
}

fn literal() -> impl Strategy<Value = Literal> {
    (prop_oneof![-12..12_i32, 120..136], 0..16).prop_map(|(number, form)| {
        let exact = f64::from(number);
        let (sql, value) = match form {
            0 => ("NULL".into(), None),
            1 => (format!("'{number}'"), Some(exact)),
            2 => (format!("{number}.0"), Some(exact)),
            3 => (format!("{number}e0"), Some(exact)),
            4 => (format!("{:.1}", exact + 0.5), Some(exact + 0.5)),
            5 => (format!("{number} + 1"), Some(exact + 1.0)),
            6 => (format!("'{number}x'"), Some(exact)),
            _ => (number.to_string(), Some(exact)),
        };
        Literal { sql, value }
    })
}

fn condition() -> impl Strategy<Value = Condition> {
    let comparison = || select(&["=", "=", "=", "<=>", "<>", "<", "<=", ">", ">="][..]);
    let leaf = prop_oneof![
        3 => (comparison(), literal()).prop_map(|(operator, literal)| Condition::Compare(operator, literal)),
        1 => (comparison(), literal()).prop_map(|(operator, literal)| Condition::Reversed(operator, literal)),
        2 => (prop::bool::weighted(0.2), vec(literal(), 1..4)).prop_map(|(not, list)| Condition::In(not, list)),
        2 => (prop::bool::weighted(0.2), literal(), literal()).prop_map(|(not, low, high)| Condition::Between(not, low, high)),
        1 => Just(Condition::Other),
    ];
    leaf.prop_recursive(3, 8, 2, |inner| {
        let (operator, inner) = (select(&["AND", "AND", "&&", "OR", "||", "XOR"][..]), inner.prop_map(Box::new));
        prop_oneof![
            8 => (operator, inner.clone(), inner.clone()).prop_map(|(operator, left, right)| Condition::Both(operator, left, right)),
            1 => inner.clone().prop_map(Condition::Not),
            1 => inner.prop_map(Condition::IsNotTrue),
        ]
    })
}

fn compare(left: Option<f64>, operator: &str, right: Option<f64>) -> Truth {
    if operator == "<=>" {
        return Some(left == right);
    }
    let symbol = match left?.partial_cmp(&right?)? {
        std::cmp::Ordering::Less => '<',
        std::cmp::Ordering::Equal => '=',
        std::cmp::Ordering::Greater => '>',
    };
    Some(operator.contains(symbol))
}

fn not(truth: Truth) -> Truth {
    truth.map(|truth| !truth)
}

fn and(left: Truth, right: Truth) -> Truth {
    if left == Some(false) || right == Some(false) { Some(false) } else { left.and(right) }
}

fn or(left: Truth, right: Truth) -> Truth {
    not(and(not(left), not(right)))
}

impl Condition {
    /// For a row with this key, of which [`Condition::Other`] is `other`.
    fn truth(&self, key: i64, other: Truth) -> Truth {
        let value = Some(key as f64);
        match self {
            Self::Compare(operator, literal) => compare(value, operator, literal.value),
            Self::Reversed(operator, literal) => compare(literal.value, operator, value),
            Self::In(is_negated, list) => {
                let found = list.iter().map(|member| compare(value, "=", member.value)).fold(Some(false), or);
                found.map(|found| found != *is_negated)
            }
            Self::Between(is_negated, low, high) => {
                and(compare(value, ">=", low.value), compare(value, "<=", high.value))
                    .map(|within| within != *is_negated)
            }
            Self::Other => other,
            Self::Not(inner) => not(inner.truth(key, other)),
            Self::IsNotTrue(inner) => Some(inner.truth(key, other) != Some(true)),
            Self::Both(operator, left, right) => match (*operator, left.truth(key, other), right.truth(key, other)) {
                ("AND" | "&&", left, right) => and(left, right),
                ("OR" | "||", left, right) => or(left, right),
                (_, left, right) => Some(left? != right?),
            },
        }
    }

    fn precedence(&self) -> u8 {
        match self {
            Self::Both("OR" | "||", ..) => 0,
            Self::Both("XOR", ..) => 1,
            Self::Both(..) => 2,
            Self::Not(_) => 3,
            _ => 4,
        }
    }

    /// With no more brackets than MySQL needs, beside an operator of precedence `around`.
    fn sql(&self, around: u8) -> String {
        let (own, negation) = (self.precedence(), |is_negated: &bool| if *is_negated { "NOT " } else { "" });
        let sql = match self {
            Self::Compare(operator, literal) => format!("o.user_id {operator} {}", literal.sql),
            Self::Reversed(operator, literal) => format!("{} {operator} o.user_id", literal.sql),
            Self::In(is_negated, list) => {
                let list: Vec<_> = list.iter().map(|member| member.sql.as_str()).collect();
                format!("o.user_id {}IN ({})", negation(is_negated), list.join(", "))
            }
            Self::Between(is_negated, low, high) => {
                format!("o.user_id {}BETWEEN {} AND {}", negation(is_negated), low.sql, high.sql)
            }
            Self::Other => "o.status = 1".into(),
            Self::Not(inner) => format!("NOT {}", inner.sql(own)),
            Self::IsNotTrue(inner) => format!("({}) IS NOT TRUE", inner.sql(0)),
            Self::Both(operator, left, right) => format!("{} {operator} {}", left.sql(own), right.sql(own)),
        };
        if own < around { format!("({sql})") } else { sql }
    }
}

/// In each, every step that names shards must find the orders that meet the condition.
const STATEMENTS: &[&str] = &[
    "SELECT id FROM orders o WHERE #",
    "SELECT id FROM orders o WHERE # ORDER BY amount LIMIT 3",
    "SELECT AVG(amount) FROM orders o WHERE #",
    "SELECT id FROM users u JOIN orders o ON o.user_id = u.user_id AND (#)",
    "SELECT id FROM (SELECT * FROM orders) o WHERE #",
    "UPDATE orders o SET amount = 0 WHERE #",
];

fn shards_asked(sql: &str) -> BTreeSet<u32> {
    let steps = shop::steps(sql.as_bytes(), shop::mysql()).unwrap_or_else(|error| panic!("{sql}: {error}"));
    // A statement that can match no row may run anywhere.
    let lists = steps.iter().filter(|step| !["", "any"].contains(&step.shards.as_str()));
    lists.flat_map(|step| ShardList::parse(&step.shards, shop::SHARDS).unwrap().iter().collect::<Vec<_>>()).collect()
}

fn shard_of(key: i64) -> u32 {
    (key.unsigned_abs() % u64::from(shop::SHARDS)) as u32
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_shard_with_a_matching_row_is_left_out(statement in select(STATEMENTS), condition in condition()) {
        let sql = statement.replace('#', &condition.sql(0));
        let asked = shards_asked(&sql);
        for key in KEYS {
            let can_match = [Some(true), Some(false), None].iter().any(|&other| condition.truth(key, other) == Some(true));
            prop_assert!(!can_match || asked.contains(&shard_of(key)), "{} misses key {}: {:?}", sql, key, asked);
        }
    }

    #[test]
    fn a_list_of_keys_asks_only_their_shards(statement in select(STATEMENTS), keys in vec(any::<i64>(), 1..6)) {
        let list: Vec<_> = keys.iter().map(i64::to_string).collect();
        let sql = statement.replace('#', &format!("o.status = 1 AND o.user_id IN ({})", list.join(", ")));
        prop_assert_eq!(shards_asked(&sql), keys.into_iter().map(shard_of).collect::<BTreeSet<_>>(), "{}", sql);
    }
}
