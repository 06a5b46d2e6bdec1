//! Seeded SELECTs and writes over the [sample](crate::differential::sample) database, in the syntax of a case file.
//!
//! Each is valid on MySQL and MariaDB, and has one right answer. So an ORDER BY leaves no ties, a LIMIT has an
//! ORDER BY, and no result tells which of several strings that compare equal stands for them all.

mod expression;
mod from;
mod insert;
mod kind;
mod predicate;
mod query;
mod select;
mod write;

use fastrand::Rng;

use self::kind::Kind;

/// The query of this number. It does not depend on the ones before it.
pub fn query(seed: u64, number: u64) -> String {
    generator(seed, number).statement()
}

/// One or two writes, after any setting that they run under. They may fail, as on a duplicate key.
pub fn writes(seed: u64, number: u64) -> String {
    generator(seed, number).writes()
}

fn generator(seed: u64, number: u64) -> Generator {
    // One in seven repeats a recent shape with other literals, and so meets a cached plan.
    let shape = if number % 7 == 6 { number - 2 } else { number };
    let rng = |stream: u64| Rng::with_seed(Rng::with_seed(seed).u64(..) ^ Rng::with_seed(stream).u64(..));
    let mut shapes = rng(2 * shape);
    let is_narrow = shapes.u8(..100) < 60;
    Generator { shapes, literals: rng(2 * number + 1), is_narrow, depth: 0, names: 0, common_tables: Vec::new() }
}

struct Generator {
    shapes: Rng,
    literals: Rng,
    /// Whether most tables get a condition on the key. Asking every shard is what makes a long run slow.
    is_narrow: bool,
    /// How many queries enclose the one being written.
    depth: u32,
    names: u32,
    common_tables: Vec<from::Relation>,
}

/// A column or an expression.
#[derive(Clone, Debug)]
struct Value {
    sql: String,
    kind: Kind,
}

impl Value {
    fn new(sql: impl Into<String>, kind: Kind) -> Self {
        Self { sql: sql.into(), kind }
    }
}

fn list<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(|value| value.sql.as_str()).collect::<Vec<_>>().join(", ")
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.roll() < percent
    }

    fn roll(&mut self) -> u8 {
        self.shapes.u8(..100)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.shapes.usize(..choices.len())].clone()
    }

    fn pick_where(&mut self, values: &[Value], is_wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        let wanted: Vec<_> = values.iter().filter(|value| is_wanted(value)).collect();
        self.shapes.choice(wanted).cloned()
    }

    /// From one to `most` results of `make`.
    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.shapes.usize(1..=most)).map(|_| make(self)).collect()
    }

    fn maybe(&mut self, percent: u8, text: &'static str) -> &'static str {
        if self.chance(percent) { text } else { "" }
    }

    fn new_name(&mut self, prefix: char) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Whether to write a query inside the present one. Deeper ones are rarer, which bounds the statement.
    fn nests(&mut self, percent: u8) -> bool {
        self.depth < 2 && self.chance(percent >> (2 * self.depth))
    }

    fn nested<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let made = make(self);
        self.depth -= 1;
        made
    }

    fn literal(&mut self, kind: Kind) -> String {
        kind.literal(&mut self.literals)
    }

    /// Sometimes makes a literal a bound parameter.
    fn bindable(&mut self, literal: String) -> String {
        if self.chance(35) { format!("{{{literal}}}") } else { literal }
    }

    /// Something to compare a value of this kind with.
    fn operand(&mut self, kind: Kind) -> String {
        let literal = if self.chance(2) { "NULL".into() } else { self.literal(kind) };
        self.bindable(literal)
    }
}
