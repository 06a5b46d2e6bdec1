//! Whole queries: common table expressions and set operations.

use super::from::Relation;
use super::select::Query;
use super::{Generator, Kind, Value};

impl Generator {
    pub(super) fn statement(mut self) -> String {
        self.with_clause() + &self.query().sql
    }

    /// With a space after it, or nothing.
    pub(super) fn with_clause(&mut self) -> String {
        match self.roll() {
            0..7 => format!("WITH {} ", self.some(2, Self::common_table).join(", ")),
            7 => format!("WITH RECURSIVE {} ", self.chain_of_referrers()),
            _ => String::new(),
        }
    }

    pub(super) fn query(&mut self) -> Query {
        if self.chance(9) { self.set_operation() } else { self.select() }
    }

    fn common_table(&mut self) -> String {
        let (query, name) = (self.nested(Self::query), self.new_name('w'));
        self.common_tables.push(Relation::of_query(name.clone(), query.columns));
        format!("{name} AS ({})", query.sql)
    }

    fn chain_of_referrers(&mut self) -> String {
        let columns = [("user_id", Kind::User), ("referrer_id", Kind::User), ("steps", Kind::Small)];
        let columns = columns.map(|(name, kind)| Value::new(name, kind));
        self.common_tables.push(Relation::of_query("chain".into(), columns.into()));
        let (first, second) = (self.operand(Kind::User), self.operand(Kind::User));
        format!(
            "chain AS (SELECT user_id, referrer_id, 0 AS steps FROM users WHERE user_id IN ({first}, {second}) \
             UNION {}SELECT u.user_id, u.referrer_id, steps + 1 FROM chain JOIN users u ON u.user_id = chain.referrer_id \
             WHERE steps < 4)",
            self.maybe(60, "ALL ")
        )
    }

    fn set_operation(&mut self) -> Query {
        use Kind::*;
        let kinds = self.pick::<&[Kind]>(&[
            &[User],
            &[User],
            &[Id],
            &[Small],
            &[CityCode],
            &[Grade],
            &[Bytes],
            &[User, Small],
            &[User, Money],
            &[Id, Real],
            &[Moment, Small],
        ]);
        let name = |(at, &kind)| match kind {
            User => Value::new("user_id", kind),
            _ => Value::new(format!("c{at}"), kind),
        };
        let columns: Vec<_> = (100..).zip(kinds).map(name).collect();
        let mut sql = self.arm(&columns);
        for _ in 0..self.pick(&[1, 1, 1, 2]) {
            let operator =
                self.pick(&["UNION", "UNION", "UNION ALL", "UNION ALL", "UNION DISTINCT", "EXCEPT", "INTERSECT"]);
            sql += &format!(" {operator} {}", self.arm(&columns));
        }
        if self.is_ordered() {
            sql += &self.order_and_limit(&columns);
        }
        Query { sql, columns }
    }

    /// A SELECT of columns with these names and kinds.
    fn arm(&mut self, columns: &[Value]) -> String {
        let (scope, values) = loop {
            let (scope, _) = self.nested(|generator| generator.scope_with(|_| true));
            let find = |wanted: &Value| self.column_where(&scope, |column| column.kind == wanted.kind);
            if let Some(values) = columns.iter().map(find).collect::<Option<Vec<_>>>() {
                break (scope, values);
            }
        };
        let items: Vec<_> =
            values.iter().zip(columns).map(|(value, name)| format!("{} AS {}", value.sql, name.sql)).collect();
        let select = format!("SELECT {} FROM {}{}", items.join(", "), scope.sql, self.filter(&scope, None));
        if self.chance(20) { format!("({select}{})", self.order_and_limit(&values)) } else { select }
    }
}
