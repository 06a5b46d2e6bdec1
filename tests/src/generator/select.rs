//! One SELECT: of rows, of distinct rows, or of groups.

use super::from::Scope;
use super::{Generator, Kind, Value, list};

/// A query, with the names of its columns if it is nested.
pub struct Query {
    pub sql: String,
    pub columns: Vec<Value>,
}

/// An item of a select list.
struct Item {
    value: Value,
    alias: Option<String>,
}

impl Generator {
    pub(super) fn select(&mut self) -> Query {
        let scope = self.scope();
        match self.roll() {
            0..48 => self.select_rows(&scope),
            48..56 => self.select_distinct(&scope),
            56..70 => self.select_totals(&scope),
            _ => self.select_groups(&scope),
        }
    }

    fn select_rows(&mut self, scope: &Scope) -> Query {
        let mut values = self.some(3, |generator| generator.value(scope));
        if self.chance(if self.depth == 0 { 30 } else { 75 }) {
            values.extend(self.shapes.choice(scope.keys()));
        }
        if self.chance(14) {
            values.push(self.window(scope));
        } else if self.nests(12) {
            values.push(self.scalar_subquery(scope));
        }
        let mut items = self.items(values);
        let has_star = self.depth == 0 && scope.identity.is_some() && self.chance(8);
        items.truncate(if has_star { 0 } else { items.len() });
        let mut query = self.head("", &items, scope);
        if self.is_ordered() {
            let mut sorted = self.some(2, |generator| generator.comparable_value(scope));
            if let Some(item) = self.shapes.choice(&items).filter(|item| item.value.kind.is_comparable()) {
                sorted[0] = if self.chance(40) { item.value.clone() } else { sorted[0].clone() };
            }
            match &scope.identity {
                Some(identity) => sorted.extend_from_slice(identity),
                // Rows that still tie look the same.
                None => sorted.extend(scope.columns.iter().map(bytewise)),
            }
            if scope.identity.is_some() || items.iter().all(|item| !item.value.sql.contains(" OVER ")) {
                query.sql += &self.order(&sorted, &items);
            }
        }
        query
    }

    fn select_distinct(&mut self, scope: &Scope) -> Query {
        let values = self.some(2, |generator| generator.comparable_value(scope).without_bits());
        let has_twins = values.iter().any(|value| value.kind.has_twins());
        if has_twins {
            let items = self.nested(|generator| generator.items(values));
            let (inner, alias) = (self.head("DISTINCT ", &items, scope), self.new_name('t'));
            let sql = format!("SELECT COUNT(*) AS n FROM ({}) {alias}", inner.sql);
            return Query { sql, columns: vec![Value::new("n", Kind::Small)] };
        }
        let items = self.items(values.clone());
        let mut query = self.head("DISTINCT ", &items, scope);
        if self.is_ordered() {
            // MariaDB ignores OFFSET if all that is selected from a join comes from one row that it found by key.
            query.sql += &match scope.is_join {
                true => format!(" ORDER BY {}", self.directed(&values)),
                false => self.order(&values, &items),
            };
        }
        query
    }

    fn select_totals(&mut self, scope: &Scope) -> Query {
        let values = self.some(3, |generator| generator.aggregate(scope));
        let items = self.items(values);
        let mut query = self.head("", &items, scope);
        if self.chance(8) {
            query.sql += &self.having(scope, &items);
        }
        query
    }

    fn select_groups(&mut self, scope: &Scope) -> Query {
        let mut keys = self.some(2, |generator| generator.comparable_value(scope));
        if let Some(key) = self.shapes.choice(scope.keys()).filter(|_| self.chance(30)) {
            keys[0] = key;
        }
        keys.dedup_by(|left, right| left.sql == right.sql);
        let mut values = Vec::new();
        for key in &keys {
            // MySQL does not see that an expression over a grouped expression is constant in a group.
            if (key.is_column() || !key.kind.has_twins()) && self.chance(85) {
                values.push(self.representative(key.clone()));
            }
        }
        let mut aggregates = self.some(3, |generator| generator.aggregate(scope));
        values.extend_from_slice(&aggregates);
        // To sort by one that is not shown.
        aggregates.push(self.aggregate(scope));
        let has_window = self.chance(6);
        if has_window {
            let window = self.pick(&["RANK() OVER (ORDER BY COUNT(*) DESC)", "SUM(COUNT(*)) OVER ()"]);
            values.push(Value::new(window, Kind::Quotient));
        }
        let items = self.items(values);
        let mut query = self.head("", &items, scope);
        let grouped: Vec<_> = keys.iter().map(|key| self.reference(key, &items)).collect();
        // Beside a window over groups, MariaDB gets HAVING and ORDER BY wrong under some plans.
        let having = if !has_window && self.chance(25) { self.having(scope, &items) } else { String::new() };
        let has_distinct = list(&aggregates).contains("DISTINCT") || having.contains("DISTINCT");
        // MariaDB drops DISTINCT from the totals of groups that have one row each.
        let may_be_unique =
            keys.iter().any(|key| matches!(key.kind, Kind::User | Kind::Id | Kind::CityCode | Kind::Label));
        let can_roll_up = keys.iter().all(Value::is_column) && !has_window && !(may_be_unique && has_distinct);
        let rollup = if can_roll_up { self.maybe(15, " WITH ROLLUP") } else { "" };
        query.sql += &format!(" GROUP BY {}{rollup}{having}", list(&grouped));
        // MariaDB has no ORDER BY after ROLLUP.
        if rollup.is_empty() && !has_window && self.is_ordered() {
            let first = self.pick_where(&aggregates, |value| value.kind.is_comparable()).filter(|_| self.chance(50));
            query.sql += &self.order(&first.into_iter().chain(keys).collect::<Vec<_>>(), &items);
        }
        query
    }

    fn having(&mut self, scope: &Scope, items: &[Item]) -> String {
        let named = |item: &Item| Some(Value::new(item.own_alias()?, item.value.kind));
        let named = self.shapes.choice(items).and_then(named).filter(|_| self.chance(60));
        let tested = named.unwrap_or_else(|| self.aggregate(scope));
        format!(" HAVING {}", self.test(&tested))
    }

    /// In a nested query each item gets a name. One may be `user_id`, whether or not it is the key.
    fn items(&mut self, values: Vec<Value>) -> Vec<Item> {
        let mut may_be_key = self.depth > 0;
        let item = |value: Value| {
            let alias = if may_be_key && matches!(value.kind, Kind::User | Kind::Id) && self.chance(70) {
                may_be_key = false;
                Some("user_id".to_owned())
            } else {
                (self.depth > 0 || self.chance(40)).then(|| self.new_name('c'))
            };
            Item { value, alias }
        };
        values.into_iter().map(item).collect()
    }

    /// All up to GROUP BY. No items means `*`.
    fn head(&mut self, modifier: &str, items: &[Item], scope: &Scope) -> Query {
        let write = |item: &Item| match &item.alias {
            Some(alias) => format!("{} {}{alias}", item.value.sql, self.maybe(70, "AS ")),
            None => item.value.sql.clone(),
        };
        let selected =
            if items.is_empty() { "*".into() } else { items.iter().map(write).collect::<Vec<_>>().join(", ") };
        let columns = items.iter().filter_map(|item| Some(Value::new(item.alias.clone()?, item.value.kind))).collect();
        Query { sql: format!("SELECT {modifier}{selected} FROM {}{}", scope.sql, self.filter(scope, None)), columns }
    }

    /// The value itself, or the alias or position of the item that it is.
    fn reference(&mut self, value: &Value, items: &[Item]) -> Value {
        let Some(at) = items.iter().position(|item| item.value.sql == value.sql) else { return value.clone() };
        match (self.roll(), items[at].own_alias()) {
            (0..50, Some(alias)) => Value::new(alias, value.kind),
            (0..80, _) if !value.is_column() => Value::new((at + 1).to_string(), value.kind),
            (0..15, _) => Value::new((at + 1).to_string(), value.kind),
            _ => value.clone(),
        }
    }

    pub(super) fn is_ordered(&mut self) -> bool {
        self.chance(if self.depth == 0 { 60 } else { 25 })
    }

    fn order(&mut self, sorted: &[Value], items: &[Item]) -> String {
        let sorted: Vec<_> = sorted.iter().map(|value| self.reference(value, items)).collect();
        self.order_and_limit(&sorted)
    }

    /// `sorted` must leave no ties.
    pub(super) fn order_and_limit(&mut self, sorted: &[Value]) -> String {
        let order = format!(" ORDER BY {}", self.directed(sorted));
        let [count, offset] = [30, 12].map(|bound| {
            let number =
                if self.literals.u8(..12) == 0 { self.literals.u16(..400) } else { self.literals.u16(..bound) };
            self.bindable(number.to_string())
        });
        match self.roll() {
            0..45 => format!("{order} LIMIT {count}"),
            45..57 => format!("{order} LIMIT {count} OFFSET {offset}"),
            57..68 => format!("{order} LIMIT {offset}, {count}"),
            _ => order,
        }
    }
}

impl Item {
    /// The alias, unless a column could have the same name.
    fn own_alias(&self) -> Option<&str> {
        self.alias.as_deref().filter(|&alias| alias != "user_id")
    }
}

/// Something to sort by that tells apart all values that look different.
pub(super) fn bytewise(column: &Value) -> Value {
    if column.kind.has_twins() || matches!(column.kind, Kind::Json | Kind::List) {
        Value::new(format!("MD5({})", column.sql), Kind::Label)
    } else {
        column.clone()
    }
}
