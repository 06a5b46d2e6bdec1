//! UPDATE and DELETE, and the values that writes store.

use super::from::Scope;
use super::{Generator, Kind, Value};
use crate::differential::sample::{Spread, TABLES, Table};

impl Kind {
    /// Whether a column of this kind takes such a value, though perhaps rounded, cut or with an error.
    fn takes(self, value: Self) -> bool {
        use Kind::*;
        match self {
            _ if self == value => true,
            User | Id => matches!(value, User | Id | Small | Money),
            Small | Ticket | Unsigned => matches!(value, Id | Small | Ticket),
            Money => matches!(value, Id | Small | Real | Quotient),
            Real => matches!(value, Id | Small),
            Name | Nickname | Note => value.has_twins() || matches!(value, Label | Grade | Money | Moment | Ticket),
            Scene | TaskCode => matches!(value, Name | Scene | TaskCode | Id),
            Moment | Date => matches!(value, Moment | Date),
            _ => false,
        }
    }
}

impl Generator {
    pub(super) fn writes(mut self) -> String {
        let mode = self.maybe(30, "SET sql_mode = 'ONLY_FULL_GROUP_BY' ;; ");
        let first = self.write();
        if self.chance(15) { format!("{mode}{first} ;; {}", self.write()) } else { format!("{mode}{first}") }
    }

    fn write(&mut self) -> String {
        self.common_tables.clear();
        let is_sharded = self.chance(85);
        let tables: Vec<_> = TABLES.iter().filter(|table| (table.spread == Spread::ByUserId) == is_sharded).collect();
        let table = self.pick(&tables);
        match self.roll() {
            0..17 => self.insert_values(table),
            17..45 => self.insert_select(table),
            45..70 => self.update(table),
            70..80 => self.update_join(table),
            80..92 => self.delete(table),
            _ => self.delete_join(table),
        }
    }

    fn update(&mut self, table: &Table) -> String {
        let alias = self.chance(50).then(|| self.new_name('t'));
        let scope = Scope::of_table(table, alias.as_deref());
        let mut assignments = self.some(2, |generator| generator.assignment(&scope, &scope));
        let key = scope.keys().pop().filter(|_| self.chance(35));
        assignments.extend(key.iter().map(|key| format!("{} = {}", key.sql, self.new_key(key, &scope))));
        self.shapes.shuffle(&mut assignments);
        let ignore = self.maybe(if key.is_some() { 0 } else { 10 }, "IGNORE ");
        // Whether two users collide depends on the order in which they move.
        let is_ordered = (key.is_some() && table.name == "users") || self.chance(35);
        let rows = self.rows_of(&scope, is_ordered);
        // A server may run these as joins, and then an assignment need not see those before it.
        if rows.contains("SELECT") || assignments.iter().any(|text| text.contains(&format!(" {} ", table.name))) {
            assignments.truncate(1);
        }
        format!("UPDATE {ignore}{} SET {}{rows}", scope.sql, assignments.join(", "))
    }

    fn delete(&mut self, table: &Table) -> String {
        let (scope, is_ordered) = (Scope::of_table(table, None), self.chance(45));
        format!("DELETE FROM {}{}", scope.sql, self.rows_of(&scope, is_ordered))
    }

    /// WHERE, ORDER BY and LIMIT.
    fn rows_of(&mut self, scope: &Scope, is_ordered: bool) -> String {
        let mut clauses = self.filter(scope, None);
        if is_ordered {
            let mut sorted = vec![self.comparable_value(scope)];
            sorted.extend(scope.identity.iter().flatten().cloned());
            // Rows that an earlier write has added may share an id.
            sorted.extend(scope.keys());
            clauses += &format!(" ORDER BY {}", self.directed(&sorted));
            if self.chance(75) {
                let count = self.literals.u8(..25).to_string();
                clauses += &format!(" LIMIT {}", self.bindable(count));
            }
        }
        clauses
    }

    /// It has one assignment, since a server makes those of a join in any order.
    fn update_join(&mut self, table: &Table) -> String {
        let target = Scope::of_table(table, Some(&self.new_name('t')));
        let link = self.pick_where(&target.columns, |column| matches!(column.kind, Kind::User | Kind::Id));
        let (joined, assignment) = match link.filter(|_| self.chance(60)) {
            Some(link) => {
                let users = Scope::of_table(&TABLES[0], Some(&self.new_name('t')));
                let (join, mut joined) = (self.pick(&["JOIN", "LEFT JOIN"]), target.clone());
                joined.sql += &format!(" {join} {} ON {} = {}", users.sql, users.keys()[0].sql, link.sql);
                joined.columns.extend_from_slice(&users.columns);
                let source = if table.name == "users" { &target } else { &users };
                match target.keys().pop().filter(|_| table.name == "orders" && self.chance(30)) {
                    Some(key) => (joined, format!("{} = {}", key.sql, self.new_key(&key, source))),
                    None => (joined, self.assignment(&target, source)),
                }
            }
            // If a row has several partners, the plan decides which gives the value, and how often it warns.
            None => {
                let column = self.pick(&plain_columns(&target));
                (self.join(target, true), format!("{} = {}", column.sql, self.literal(column.kind)))
            }
        };
        format!("UPDATE {} SET {assignment}{}", joined.sql, self.filter(&joined, None))
    }

    fn delete_join(&mut self, table: &Table) -> String {
        let alias = self.new_name('t');
        let joined = self.join(Scope::of_table(table, Some(&alias)), true);
        let filter = self.filter(&joined, None);
        match self.chance(70) {
            true => format!("DELETE {alias} FROM {}{filter}", joined.sql),
            false => format!("DELETE FROM {alias} USING {}{filter}", joined.sql),
        }
    }

    /// To a column that is in no key.
    fn assignment(&mut self, target: &Scope, source: &Scope) -> String {
        let column = self.pick(&plain_columns(target));
        let value = match self.roll() {
            0..6 => "DEFAULT".into(),
            6..30 => {
                let subquery = (0..8).map(|_| self.scalar_subquery(source)).find(|value| column.kind.takes(value.kind));
                subquery.unwrap_or_else(|| self.stored(column.kind, source)).sql
            }
            _ => self.stored(column.kind, source).sql,
        };
        format!("{} = {value}", column.sql)
    }

    fn new_key(&mut self, key: &Value, source: &Scope) -> String {
        match self.roll() {
            0..30 => format!("{} + {}", key.sql, self.pick(&["1", "128", "1000", "1000.5"])),
            30..40 => format!("-{}", key.sql),
            _ => self.stored(Kind::User, source).sql,
        }
    }

    /// Something to store in a column of this kind.
    pub(super) fn stored(&mut self, kind: Kind, source: &Scope) -> Value {
        let value = (0..12).map(|_| self.value(source)).find(|value| kind.takes(value.kind));
        match value.filter(|_| self.chance(85)) {
            Some(value) if kind == Kind::Money && value.kind.is_summable() && self.chance(30) => {
                Value::new(format!("{} / 7", value.term()), Kind::Quotient)
            }
            Some(value) => value,
            None => Value::new(self.operand(kind), kind),
        }
    }

    /// An aggregate to store in a column of this kind.
    pub(super) fn stored_aggregate(&mut self, kind: Kind, source: &Scope) -> Value {
        let aggregate = (0..12).map(|_| self.aggregate(source)).find(|value| kind.takes(value.kind));
        aggregate.unwrap_or_else(|| Value::new(self.operand(kind), kind))
    }
}

/// The columns of one table that are in no key.
pub(super) fn plain_columns(table: &Scope) -> Vec<Value> {
    table.columns[1..].iter().filter(|column| !column.sql.ends_with(".user_id")).cloned().collect()
}
