//! Conditions, and the subqueries in them.

use super::from::Scope;
use super::{Generator, Kind, Value};

impl Generator {
    /// A WHERE clause with a space before it, or nothing. `link` ties a subquery to the query around it.
    pub(super) fn filter(&mut self, scope: &Scope, link: Option<String>) -> String {
        let mut conditions = Vec::from_iter(link);
        let narrowing = match (self.is_narrow, conditions.is_empty()) {
            (true, true) => 92,
            (true, false) => 30,
            (false, _) => 8,
        };
        if let Some(key) = self.shapes.choice(scope.keys()).filter(|_| self.chance(narrowing)) {
            conditions.push(self.key_predicate(&key));
        }
        if self.chance(if conditions.is_empty() { 70 } else { 35 }) {
            conditions.push(self.predicate(scope, 2));
        }
        if self.nests(20) {
            conditions.push(self.subquery_predicate(scope));
        }
        self.shapes.shuffle(&mut conditions);
        if conditions.is_empty() { String::new() } else { format!(" WHERE {}", conditions.join(" AND ")) }
    }

    fn predicate(&mut self, scope: &Scope, levels: u8) -> String {
        if levels == 0 || self.chance(55) {
            return if self.nests(4) { self.subquery_predicate(scope) } else { self.simple_predicate(scope) };
        }
        let left = self.predicate(scope, levels - 1);
        if self.chance(15) {
            return format!("NOT ({left})");
        }
        let operator = self.pick(&["AND", "AND", "OR", "OR", "OR", "XOR", "||", "&&"]);
        let both = format!("{left} {operator} {}", self.predicate(scope, levels - 1));
        // Without brackets it tests precedence. At the top that could undo the condition that keeps a join small.
        if levels == 1 && self.chance(40) { both } else { format!("({both})") }
    }

    pub(super) fn simple_predicate(&mut self, scope: &Scope) -> String {
        if let Some(key) = self.shapes.choice(scope.keys()).filter(|_| self.chance(20)) {
            return format!("{}{}", self.maybe(15, "NOT "), self.key_predicate(&key));
        }
        let value = self.value(scope);
        let is_peer = |other: &Value| other.kind == value.kind && other.sql != value.sql && other.kind.is_summable();
        match self.pick_where(&scope.columns, is_peer).filter(|_| self.chance(20)) {
            Some(peer) => format!("{} {} {}", value.term(), self.comparison(), peer.sql),
            None => self.test(&value),
        }
    }

    /// A condition on one value.
    pub(super) fn test(&mut self, value: &Value) -> String {
        let (term, kind, not) = (value.term(), value.kind, self.maybe(25, "NOT "));
        match self.roll() {
            _ if matches!(kind, Kind::Json | Kind::List) => format!("{term} IS {not}NULL"),
            0..10 => format!("{term} IS {not}NULL"),
            // Whether a range over an ENUM or a SET goes by name or by number depends on the server's plan.
            _ if matches!(kind, Kind::Grade | Kind::Interests) => {
                format!("{term} {not}IN ({})", self.operands(kind, 3))
            }
            10..25 => format!("{term} {not}IN ({})", self.operands(kind, 4)),
            25..35 => format!("{term} {not}BETWEEN {} AND {}", self.operand(kind), self.operand(kind)),
            35..55 if kind.has_twins() => {
                let pattern = self.pick(&["'m%'", "'%a%'", "'_a%'", "'%e'", r"'%\%%'", "'0%'"]);
                format!("{term} {not}LIKE {}", self.bindable(pattern.into()))
            }
            55..65 => format!("{} {} {term}", self.operand(kind), self.comparison()),
            _ => format!("{term} {} {}", self.comparison(), self.operand(kind)),
        }
    }

    /// A condition that few shards can meet.
    fn key_predicate(&mut self, key: &Value) -> String {
        let key = &key.sql;
        let low = self.literals.i64(-10..200);
        let high = low + self.literals.i64(..).rem_euclid(14);
        let [low, high] = [low, high].map(|bound| self.bindable(bound.to_string()));
        match self.roll() {
            0..10 => format!("{key} {} {}", self.pick(&["=", "=", "=", "<=>"]), self.operand(Kind::User)),
            10..13 => format!("{} = {key}", self.operand(Kind::User)),
            13..17 => format!("{key} IN ({low}, {})", self.disguised_key()),
            17..20 => format!("{key} = {}", self.disguised_key()),
            20..30 => format!("({key} = {} OR {key} IN ({}))", self.operand(Kind::User), self.operands(Kind::User, 3)),
            30..42 => format!("{key} BETWEEN {low} AND {high}"),
            42..50 => format!("({key} {} {low} AND {key} {} {high})", self.pick(&[">", ">="]), self.pick(&["<", "<="])),
            _ => format!("{key} IN ({low}, {high}, {})", self.operands(Kind::User, 8)),
        }
    }

    /// A key in a form that only the server's conversions make one.
    fn disguised_key(&mut self) -> String {
        let key = self.literals.u8(1..200);
        match self.shapes.u8(..6) {
            0 => self.bindable(format!("'{key}'")),
            1 => self.bindable(format!("{key}.0")),
            2 => format!("{key}e0"),
            3 => format!("{key} + 1"),
            4 => format!("0x{key:02x}"),
            _ => format!("-(-{key})"),
        }
    }

    fn operands(&mut self, kind: Kind, most: usize) -> String {
        self.some(most, |generator| generator.operand(kind)).join(", ")
    }

    fn comparison(&mut self) -> &'static str {
        self.pick(&["=", "<>", "<", "<=", ">", ">", ">=", "<=>"])
    }

    fn subquery_predicate(&mut self, outer: &Scope) -> String {
        let not = self.maybe(35, "NOT ");
        let has_peers = |value: &Value| {
            value.kind.is_selective() || matches!(value.kind, Kind::Small | Kind::CityCode | Kind::Scene | Kind::Bytes)
        };
        let tested = self.column_where(outer, has_peers).filter(|_| self.chance(72));
        self.nested(|generator| {
            let Some(tested) = tested else {
                let (inner, _) = generator.scope_with(|_| true);
                return format!("{not}EXISTS (SELECT 1{})", generator.subquery_tail(&inner, outer, 90));
            };
            let (inner, column) = generator.scope_with(|column| column.kind == tested.kind);
            let (tested, selected) = (&tested.sql, &column.sql);
            let tail = generator.subquery_tail(&inner, outer, 15);
            match generator.roll() {
                0..50 => format!("{tested} {not}IN (SELECT {selected}{tail})"),
                50..55 => format!(
                    "({tested}, TRUE) {not}IN (SELECT {selected}, {}{tail})",
                    generator.simple_predicate(&inner)
                ),
                55..63 => format!("{tested} {not}IN (SELECT {selected}{tail} GROUP BY {selected} HAVING COUNT(*) > 1)"),
                63..72 => {
                    let comparison = generator.pick(&["= ANY", "<> ALL", "> ALL", "<= ALL", "< ANY", ">= SOME"]);
                    format!("{tested} {comparison} (SELECT {selected}{tail})")
                }
                _ => {
                    let functions = ["MIN", "MAX", if column.kind == Kind::Money { "AVG" } else { "MAX" }];
                    let function = generator.pick(&functions);
                    format!("{tested} {} (SELECT {function}({selected}){tail})", generator.comparison())
                }
            }
        })
    }

    /// The FROM and WHERE clauses of a subquery, which refer to `outer` with the chance of `percent`.
    pub(super) fn subquery_tail(&mut self, inner: &Scope, outer: &Scope, percent: u8) -> String {
        let link = if !outer.is_bare && self.chance(percent) { self.link(inner, outer) } else { None };
        format!(" FROM {}{}", inner.sql, self.filter(inner, link))
    }
}
