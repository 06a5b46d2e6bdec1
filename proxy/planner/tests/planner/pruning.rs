//! A statement goes to every shard that can hold a row which meets its condition, under every algorithm.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rhumb_planner::{Action, Catalog};
use rhumb_rules::{Key, Part, Reads, ShardList, parse_day};

use crate::{seeded, shop};

/// The keys that are tried. Literals lie well within them.
const KEYS: std::ops::RangeInclusive<i32> = -150..=150;

/// Each is tried with overrides, and the first also without.
const RULES: &[(Domain, &str)] = &[
    (Domain::Integer, ""),
    (Domain::Integer, "shards = '100-102, 7'"),
    (Domain::Integer, "algorithm = 'ranges'\nranges = { 3 = 'min--5, 125', 9 = '0-7', 1 = '8-121', 2 = '130-max' }"),
    (Domain::Integer, "algorithm = 'ranges'\nranges = { 3 = '-9-0', 9 = '1-124', 1 = '126-140' }\ndefault = 4"),
    (Domain::Integer, "algorithm = 'list'\nvalues = { 1 = [-7, 0, 130], 2 = [1, 121] }\ndefault = 4"),
    (Domain::Integer, "shards = '5-7'\ntables = 4"),
    (Domain::Text, "algorithm = 'hash'\ntables = 3"),
    (Domain::Integer, "algorithm = 'hash'"),
    (Domain::Integer, "algorithm = 'mycat_mod'"),
    (Domain::Integer, "algorithm = 'mycat_long'\nxor_halves = true"),
    (Domain::Integer, "algorithm = 'mycat_jump'"),
    (Domain::Text, "algorithm = 'hash'"),
    (Domain::Text, "algorithm = 'list'\nvalues = { 1 = ['k500', 'K501'], 2 = ['k625'] }\ndefault = 4"),
    (Domain::Text, "algorithm = 'mycat_string'"),
    (Domain::Text, "algorithm = 'mycat_murmur'"),
    (Domain::Date, "algorithm = 'date'\nstart = 2023-12-30\nevery = '2 days'\nearliest = 2023-12-25"),
    (Domain::Date, "algorithm = 'date'\nstart = 2024-01-01\nevery = 'month'\ncycle = true\nshards = '5-11'"),
    (Domain::Date, "algorithm = 'day_of_month'"),
];

static CATALOGS: LazyLock<Vec<(Domain, Arc<Catalog>)>> = LazyLock::new(|| {
    let overridden = RULES.iter().map(|&(domain, rule)| {
        let keys = [-3.0, 5.0, 128.0].map(|key| format!("'{}'", domain.spell(key)));
        (domain, shop::catalog(domain.declared(), &format!("{rule}\noverrides.77 = [{}]", keys.join(", "))))
    });
    [(Domain::Integer, shop::catalog("bigint", ""))].into_iter().chain(overridden).collect()
});

/// A type of key. Each value stands for a number, and compares as that does.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Domain {
    Integer,
    /// Under a collation that ignores case, accents and trailing spaces.
    Text,
    /// A half is noon.
    Date,
}

impl Domain {
    fn declared(self) -> &'static str {
        ["bigint", "varchar(9)", "datetime"][self as usize]
    }

    fn spell(self, value: f64) -> String {
        match self {
            Self::Integer => value.to_string(),
            Self::Text => format!("k{}", value + 500.0),
            Self::Date => {
                let day = Reads::Day.spell(Key::Number(parse_day(b"2024-01-01").unwrap() + value.floor() as i128));
                day + if value.fract() == 0.0 { "" } else { " 12:00:00" }
            }
        }
    }

    /// The keys that rows may have, near one whole number.
    fn stored(self, number: f64) -> Vec<(f64, String)> {
        let plain = (number, self.spell(number));
        match self {
            Self::Integer => vec![plain],
            Self::Text => vec![(number, plain.1.to_uppercase()), plain],
            Self::Date => vec![plain, (number + 0.5, self.spell(number + 0.5))],
        }
    }
}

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

fn literal(domain: Domain) -> impl Strategy<Value = Literal> {
    (prop_oneof![-12..12_i32, 120..136], 0..16).prop_map(move |(number, form)| {
        let (exact, half) = (f64::from(number), f64::from(number) + 0.5);
        let text = domain.spell(exact);
        let (sql, value) = match (domain, form) {
            (_, 0) => ("NULL".into(), None),
            (Domain::Integer, 2) => (format!("{number}.0"), Some(exact)),
            (Domain::Integer, 3) => (format!("{number}e0"), Some(exact)),
            (Domain::Integer, 4) => (format!("{half:.1}"), Some(half)),
            (Domain::Integer, 5) => (format!("{number} + 1"), Some(exact + 1.0)),
            (Domain::Integer, 6) => (format!("'{number}x'"), Some(exact)),
            (Domain::Integer, 7..) => (text, Some(exact)),
            (Domain::Text, 1) => (format!("'{}'", text.replace('k', "ķ")), Some(exact)),
            (Domain::Text, 2) => (format!("'\\{text}'"), Some(exact)),
            (Domain::Text, 3..8) => (format!("'{}  '", text.to_uppercase()), Some(exact)),
            (Domain::Date, 1) => (text.replace('-', ""), Some(exact)),
            (Domain::Date, 2) => (format!("'{text} 00:00:00.000'"), Some(exact)),
            (Domain::Date, 3) => (format!("'{text} 23:59:59.9999999'"), Some(exact + 1.0)),
            (Domain::Date, 4..8) => (format!("'{}'", domain.spell(half)), Some(half)),
            _ => (format!("'{text}'"), Some(exact)),
        };
        Literal { sql, value }
    })
}

fn condition(domain: Domain) -> impl Strategy<Value = Condition> {
    let literal = || literal(domain);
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
    fn truth(&self, key: f64, other: Truth) -> Truth {
        let value = Some(key);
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

fn shards_asked(catalog: &Arc<Catalog>, sql: &str) -> BTreeSet<u32> {
    let lexed = shop::lex(sql.as_bytes(), shop::mysql()).unwrap();
    let statement = lexed.statement(sql.as_bytes(), &[]);
    let steps =
        shop::plan_in(catalog, &statement, shop::mysql()).and_then(|plan| shop::steps_of(&plan, &statement, None));
    let steps = steps.unwrap_or_else(|error| panic!("{sql}: {error}"));
    // A statement that can match no row may run anywhere.
    let lists = steps.iter().filter(|step| !["", "any"].contains(&step.shards.as_str()));
    lists.flat_map(|step| ShardList::parse(&step.shards, shop::SHARDS).unwrap().iter().collect::<Vec<_>>()).collect()
}

fn parts_needed(catalog: &Arc<Catalog>, sql: &str) -> Vec<Part> {
    let lexed = shop::lex(sql.as_bytes(), shop::mysql()).unwrap();
    let statement = lexed.statement(sql.as_bytes(), &[]);
    let Action::Data(plan) = shop::plan_in(catalog, &statement, shop::mysql()).unwrap().action else { panic!("{sql}") };
    plan.parts(&statement, None)
}

fn shard_of(key: i64) -> u32 {
    (key.unsigned_abs() % u64::from(shop::SHARDS)) as u32
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn no_shard_with_a_matching_row_is_left_out(
        statement in select(STATEMENTS),
        (rule, condition) in (0..CATALOGS.len()).prop_flat_map(|rule| (Just(rule), condition(CATALOGS[rule].0))),
    ) {
        let ((domain, catalog), sql) = (&CATALOGS[rule], statement.replace('#', &condition.sql(0)));
        let (asked, sharding) = (shards_asked(catalog, &sql), catalog.rule("orders").unwrap().sharding().unwrap());
        let parts = parts_needed(catalog, &sql);
        for (value, key) in KEYS.flat_map(|number| domain.stored(number.into())) {
            let can_match = [Some(true), Some(false), None].iter().any(|&other| condition.truth(value, other) == Some(true));
            let part = sharding.part(sharding.reads().key(&key).unwrap()).filter(|_| can_match);
            let is_asked = |part: Part| asked.contains(&part.shard) && parts.contains(&part);
            prop_assert!(part.is_none_or(is_asked), "{} misses {} under {}", sql, key, sharding);
        }
    }

    #[test]
    fn a_list_of_keys_asks_only_their_shards(statement in select(STATEMENTS), keys in vec(any::<i64>(), 1..6)) {
        let list: Vec<_> = keys.iter().map(i64::to_string).collect();
        let sql = statement.replace('#', &format!("o.status = 1 AND o.user_id IN ({})", list.join(", ")));
        prop_assert_eq!(shards_asked(&CATALOGS[0].1, &sql), keys.into_iter().map(shard_of).collect::<BTreeSet<_>>(), "{}", sql);
    }
}
