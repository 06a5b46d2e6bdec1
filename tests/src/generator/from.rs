//! FROM clauses: tables, derived tables and their joins.

use super::{Generator, Kind, Value};
use crate::differential::sample::{Spread, TABLES, Table};

/// Anything that may stand in a FROM clause.
#[derive(Clone, Debug)]
pub struct Relation {
    pub sql: String,
    pub columns: Vec<Value>,
    /// A column that no two rows share.
    identity: Option<&'static str>,
    /// So few rows that any join to it stays small.
    is_tiny: bool,
}

impl Relation {
    fn of_table(table: &Table) -> Self {
        let columns = table.columns.iter().map(|&(name, _)| Value::new(name, Kind::of_column(table.name, name)));
        let (identity, is_tiny) = (Some(table.columns[0].0), table.spread != Spread::ByUserId);
        Self { sql: table.name.into(), columns: columns.collect(), identity, is_tiny }
    }

    pub fn of_query(sql: String, columns: Vec<Value>) -> Self {
        Self { sql, columns, identity: None, is_tiny: false }
    }
}

/// A FROM clause, and what it lets the rest of the query name.
#[derive(Clone, Debug)]
pub struct Scope {
    pub sql: String,
    pub columns: Vec<Value>,
    /// Columns that together tell all rows apart.
    pub identity: Option<Vec<Value>>,
    /// Whether the columns are unqualified, so that a subquery's own would hide them.
    pub is_bare: bool,
    pub is_join: bool,
    is_tiny: bool,
}

impl Scope {
    /// A table under an alias, or else under its own name.
    pub fn of_table(table: &Table, alias: Option<&str>) -> Self {
        let sql = alias.map_or(table.name.into(), |alias| format!("{} {alias}", table.name));
        qualified(sql, &format!("{}.", alias.unwrap_or(table.name)), &Relation::of_table(table))
    }

    /// The columns called `user_id`, which in a derived table need not be the key.
    pub fn keys(&self) -> Vec<Value> {
        self.columns.iter().filter(|column| is_key(column)).cloned().collect()
    }
}

fn is_key(column: &Value) -> bool {
    column.sql.ends_with("user_id")
}

impl Generator {
    pub(super) fn scope(&mut self) -> Scope {
        let joins = match self.roll() {
            0..62 => 0,
            62..93 => 1,
            _ => 2 - self.depth.min(1),
        };
        if joins == 0 && self.depth == 0 && self.common_tables.is_empty() && self.chance(40) {
            let table = self.table();
            let qualifier = if self.chance(75) { String::new() } else { format!("{}.", table.sql) };
            return qualified(table.sql.clone(), &qualifier, &table);
        }
        let first = self.source();
        (0..joins).fold(first, |left, done| self.join(left, done + 1 == joins))
    }

    /// A scope with a column that `is_wanted`, and that column.
    pub(super) fn scope_with(&mut self, is_wanted: impl Fn(&Value) -> bool) -> (Scope, Value) {
        loop {
            let scope = if self.chance(75) { self.source() } else { self.scope() };
            if let Some(column) = self.column_where(&scope, &is_wanted) {
                return (scope, column);
            }
        }
    }

    /// Favours the key, on which most plans turn.
    pub(super) fn column_where(&mut self, scope: &Scope, is_wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        let key = self.pick_where(&scope.keys(), &is_wanted).filter(|_| self.chance(25));
        key.or_else(|| self.pick_where(&scope.columns, is_wanted))
    }

    fn table(&mut self) -> Relation {
        let is_sharded = self.chance(86);
        let tables: Vec<_> = TABLES.iter().filter(|table| (table.spread == Spread::ByUserId) == is_sharded).collect();
        Relation::of_table(self.pick(&tables))
    }

    fn source(&mut self) -> Scope {
        let relation = if !self.common_tables.is_empty() && self.chance(if self.depth == 0 { 75 } else { 35 }) {
            self.pick(&self.common_tables.clone())
        } else if self.nests(12) {
            let inner = self.nested(Self::query);
            Relation::of_query(format!("({})", inner.sql), inner.columns)
        } else {
            self.table()
        };
        let alias = self.new_name('t');
        qualified(format!("{} {}{alias}", relation.sql, self.maybe(20, "AS ")), &format!("{alias}."), &relation)
    }

    pub(super) fn join(&mut self, left: Scope, is_last: bool) -> Scope {
        let linked = (0..5).find_map(|_| {
            let right = self.source();
            self.link(&left, &right).map(|link| (right, link))
        });
        // A derived table may have no column to join on.
        let Some((right, link)) = linked else { return left };
        let is_tiny = left.is_tiny && right.is_tiny;
        let identity = left.identity.clone().zip(right.identity.clone()).map(|(left, right)| [left, right].concat());
        let columns = [&left.columns[..], &right.columns].concat();
        let mut joined = Scope { sql: String::new(), columns, identity, is_bare: false, is_join: true, is_tiny };
        let join =
            self.pick(&["JOIN", "JOIN", "INNER JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT OUTER JOIN", "RIGHT JOIN"]);
        let condition = if !left.is_join && !left.keys().is_empty() && !right.keys().is_empty() && self.chance(15) {
            "USING (user_id)".into()
        } else if self.chance(25) {
            format!("ON {link} AND {}", self.simple_predicate(&joined))
        } else {
            format!("ON {link}")
        };
        joined.sql = if is_last && (left.is_tiny || right.is_tiny) && self.chance(10) {
            format!("{}{} {}", left.sql, self.pick(&[",", " CROSS JOIN"]), right.sql)
        } else if left.is_join && self.chance(25) {
            format!("{} {join} ({}) {condition}", right.sql, left.sql)
        } else {
            format!("{} {join} {} {condition}", left.sql, right.sql)
        };
        joined
    }

    /// A condition that matches each row of one side with a few of the other, if their columns allow one.
    pub(super) fn link(&mut self, left: &Scope, right: &Scope) -> Option<String> {
        let has_tiny = left.is_tiny || right.is_tiny;
        let matches = |left: &Value, right: &Value| match (left.kind, right.kind) {
            (Kind::User, Kind::Id) | (Kind::Id, Kind::User) => true,
            (Kind::CityCode, Kind::CityCode) => has_tiny,
            (left, right) => left == right && left.is_selective(),
        };
        let all = left.columns.iter().flat_map(|left| right.columns.iter().map(move |right| (left, right)));
        let mut pairs: Vec<_> = all.filter(|(left, right)| matches(left, right)).collect();
        if pairs.iter().any(|(left, right)| is_key(left) && is_key(right)) && self.chance(60) {
            pairs.retain(|(left, right)| is_key(left) && is_key(right));
        }
        let (left, right) = self.shapes.choice(pairs)?;
        let (left, right) = if self.chance(50) { (left, right) } else { (right, left) };
        let operator = match self.roll() {
            0..4 => "<=>",
            4..16 if has_tiny => self.pick(&["<", ">=", "<>"]),
            _ => "=",
        };
        Some(format!("{} {operator} {}", left.sql, right.sql))
    }
}

fn qualified(sql: String, qualifier: &str, relation: &Relation) -> Scope {
    let qualify = |column: &Value| Value::new(format!("{qualifier}{}", column.sql), column.kind);
    let identity = |name| relation.columns.iter().filter(|column| column.sql == name).map(qualify).collect();
    Scope {
        sql,
        columns: relation.columns.iter().map(qualify).collect(),
        identity: relation.identity.map(identity),
        is_bare: qualifier.is_empty(),
        is_join: false,
        is_tiny: relation.is_tiny,
    }
}
