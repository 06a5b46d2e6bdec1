//! INSERT and REPLACE.

use super::from::Scope;
use super::select::bytewise;
use super::write::plain_columns;
use super::{Generator, Kind, Value, list};
use crate::differential::sample::{TABLES, Table};

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Insert,
    Ignore,
    Replace,
    Upsert,
}

const VERBS: [Verb; 4] = [Verb::Insert, Verb::Ignore, Verb::Replace, Verb::Upsert];

impl Generator {
    pub(super) fn insert_values(&mut self, table: &Table) -> String {
        let columns = self.filled_columns(table);
        let rows = self.some(7, |generator| {
            let values: Vec<_> = columns.iter().map(|column| generator.listed_value(table, column)).collect();
            format!("({})", values.join(", "))
        });
        let verb = self.pick(&VERBS);
        self.insert(table, &columns, &format!("VALUES {}", rows.join(", ")), verb)
    }

    pub(super) fn insert_select(&mut self, table: &Table) -> String {
        // The primary key of orders lacks the shard key, so only fresh ids are sure to behave as on one server.
        let table = if table.name == "orders" { &TABLES[2] } else { table };
        let (columns, with) = (self.filled_columns(table), self.with_clause());
        let (scope, verb) = (self.scope(), self.pick(&VERBS));
        let (mut values, clauses) = match self.column_where(&scope, |column| column.kind.is_integer()) {
            Some(group) if self.chance(25) => self.groups_to_store(&columns, &scope, group),
            _ => self.rows_to_store(&columns, &scope),
        };
        // Where rows may conflict, MySQL leaves out some of the warnings of a NULL.
        for (value, column) in values.iter_mut().zip(&columns).filter(|_| verb != Verb::Insert) {
            let forbids_null =
                table.columns.iter().any(|(name, rest)| *name == column.sql && rest.contains("NOT NULL"));
            if forbids_null && (scope.is_join || !value.sql.ends_with("user_id")) {
                value.sql = format!("IFNULL({}, {})", value.sql, self.literal(column.kind));
            }
        }
        let select = format!("{with}SELECT {} FROM {}{clauses}", list(&values), scope.sql);
        self.insert(table, &columns, &select, verb)
    }

    /// The values, and all after FROM. Sorted, since the order decides which of two rows with one key stays.
    fn rows_to_store(&mut self, columns: &[Value], scope: &Scope) -> (Vec<Value>, String) {
        let values = columns.iter().map(|column| self.stored(column.kind, scope)).collect();
        let sorted = match &scope.identity {
            Some(identity) => [identity.clone(), scope.keys()].concat(),
            None => scope.columns.iter().map(bytewise).collect(),
        };
        (values, self.filter(scope, None) + &self.order_and_count(&sorted))
    }

    fn groups_to_store(&mut self, columns: &[Value], scope: &Scope, group: Value) -> (Vec<Value>, String) {
        let value = |column: &Value| match column.sql.as_str() {
            "user_id" | "code" => group.clone(),
            _ => self.stored_aggregate(column.kind, scope),
        };
        let values = columns.iter().map(value).collect();
        let filter = self.filter(scope, None);
        (values, format!("{filter} GROUP BY {}{}", group.sql, self.order_and_count(std::slice::from_ref(&group))))
    }

    fn order_and_count(&mut self, sorted: &[Value]) -> String {
        if self.chance(50) { self.order_and_limit(sorted) } else { format!(" ORDER BY {}", self.directed(sorted)) }
    }

    fn insert(&mut self, table: &Table, columns: &[Value], rows: &str, verb: Verb) -> String {
        let body = format!("INTO {} ({}) {rows}", table.name, list(columns));
        match verb {
            Verb::Ignore => format!("INSERT IGNORE {body}"),
            Verb::Insert => format!("INSERT {body}"),
            Verb::Replace => format!("REPLACE {body}"),
            Verb::Upsert => format!("INSERT {body} ON DUPLICATE KEY UPDATE {}", self.upsert_assignment(table)),
        }
    }

    fn upsert_assignment(&mut self, table: &Table) -> String {
        let column = self.pick(&plain_columns(&Scope::of_table(table, None)));
        let (name, kind) = (unqualified(&column).sql, column.kind);
        match self.roll() {
            0..25 => format!("{name} = {}", self.operand(kind)),
            25..50 if matches!(kind, Kind::Money | Kind::Small | Kind::Id) => format!("{name} = {} + 1", column.sql),
            _ => format!("{name} = VALUES({name})"),
        }
    }

    /// The keys, what has no default, and a few more.
    fn filled_columns(&mut self, table: &Table) -> Vec<Value> {
        let scope = Scope::of_table(table, None);
        let is_needed = |column: &Value| {
            [scope.columns[0].sql.as_str(), "city.name"].contains(&column.sql.as_str())
                || column.sql.ends_with(".user_id")
        };
        let filled = scope.columns.iter().filter(|column| is_needed(column) || self.chance(25));
        let mut columns: Vec<_> = filled.map(unqualified).collect();
        self.shapes.shuffle(&mut columns);
        columns
    }

    fn listed_value(&mut self, table: &Table, column: &Value) -> String {
        match (column.sql.as_str(), self.roll()) {
            ("id", _) if table.name == "orders" => self.literals.u32(1000..).to_string(),
            ("id", _) => self.literals.u8(1..8).to_string(),
            ("user_id", 0..15) => self.computed_key(),
            ("user_id", 15..50) => self.literals.u16(1000..1300).to_string(),
            ("user_id", _) => self.operand(Kind::User),
            (_, 0..5) => "DEFAULT".into(),
            // MariaDB's JSON is a CHECK, on which IGNORE has no effect for a row that is alone on its shard.
            (_, 5..10) if column.kind != Kind::Json => self.pick(&["NULL", "'1.255x'", "99999999999", "2.555"]).into(),
            _ => self.operand(column.kind),
        }
    }

    fn computed_key(&mut self) -> String {
        let key = self.literals.u16(1..400);
        match self.shapes.u8(..6) {
            0 => self.bindable(format!("'{key}.5'")),
            1 => self.bindable(format!("' {key}'")),
            2 => format!("{key} / 2"),
            3 => format!("{} + 64", self.bindable(key.to_string())),
            4 => format!("{key}.5e0"),
            _ => format!("(SELECT COUNT(*) FROM orders counted WHERE counted.id < {key})"),
        }
    }
}

fn unqualified(column: &Value) -> Value {
    Value::new(column.sql.split_once('.').map_or(column.sql.as_str(), |(_, name)| name), column.kind)
}
