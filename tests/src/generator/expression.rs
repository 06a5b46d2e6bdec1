//! Scalar expressions, aggregates and window functions.

use super::from::Scope;
use super::{Generator, Kind, Value, list};

impl Value {
    /// Fit to stand beside any operator.
    pub(super) fn term(&self) -> String {
        if self.is_column() { self.sql.clone() } else { format!("({})", self.sql) }
    }

    /// A server shows a BIT that it has grouped or aggregated as bytes or as digits, by its plan.
    pub(super) fn without_bits(self) -> Self {
        if self.kind == Kind::Bits { Self::new(format!("{} + 0", self.sql), Kind::Unsigned) } else { self }
    }

    pub(super) fn is_column(&self) -> bool {
        self.sql.chars().all(|character| character.is_ascii_alphanumeric() || "._".contains(character))
    }
}

impl Generator {
    /// A column, or an expression over one. It has no parameters, so a server knows it again in GROUP BY.
    pub(super) fn value(&mut self, scope: &Scope) -> Value {
        let column = self.pick(&scope.columns);
        let is_peer = |other: &Value| other.kind == column.kind && other.sql != column.sql && other.kind.is_integer();
        match (self.roll(), self.pick_where(&scope.columns, is_peer)) {
            (0..23, _) => self.expression_over(&column),
            (23..35, Some(peer)) => {
                let function = self.pick(&["COALESCE", "IFNULL", "GREATEST"]);
                Value::new(format!("{function}({}, {})", column.sql, peer.sql), column.kind)
            }
            _ => column,
        }
    }

    pub(super) fn comparable_value(&mut self, scope: &Scope) -> Value {
        let value = self.value(scope);
        if value.kind.is_comparable() { value } else { self.expression_over(&value) }
    }

    fn expression_over(&mut self, value: &Value) -> Value {
        let (template, kind) = self.pick(value.kind.expressions());
        Value::new(template.replace('@', &value.sql), kind)
    }

    /// What may be shown of a value that stands for all that equal it.
    pub(super) fn representative(&mut self, value: Value) -> Value {
        if !value.kind.has_twins() {
            return value.without_bits();
        }
        Value::new(format!("STRCMP({}, {})", value.sql, self.literal(value.kind)), Kind::Small)
    }

    pub(super) fn scalar_subquery(&mut self, outer: &Scope) -> Value {
        self.nested(|generator| {
            let (inner, column) = generator.scope_with(|column| column.kind.is_comparable());
            let tail = generator.subquery_tail(&inner, outer, 70);
            match inner.identity.clone().filter(|_| generator.chance(30)) {
                Some(identity) => {
                    let order = generator.directed(&identity);
                    Value::new(format!("(SELECT {}{tail} ORDER BY {order} LIMIT 1)", column.sql), column.kind)
                }
                None => {
                    let aggregate = generator.aggregate(&inner);
                    Value::new(format!("(SELECT {}{tail})", aggregate.sql), aggregate.kind)
                }
            }
        })
    }

    /// An aggregate, or an expression over some.
    pub(super) fn aggregate(&mut self, scope: &Scope) -> Value {
        let value = self.comparable_value(scope);
        let number = self.pick_where(&scope.columns, |column| column.kind.is_summable());
        let number = if value.kind.is_summable() { Some(value.clone()) } else { number };
        let (sql, distinct) = (&value.sql, self.maybe(15, "DISTINCT "));
        match (self.roll(), number) {
            (0..8, _) => Value::new(format!("COUNT({sql})"), Kind::Small),
            (8..16, _) => Value::new(format!("COUNT(DISTINCT {sql})"), Kind::Small),
            (16..18, _) => {
                Value::new(format!("COUNT(DISTINCT {sql}, {})", self.comparable_value(scope).sql), Kind::Small)
            }
            (18..40, _) => {
                let extreme = Value::new(format!("{}({sql})", self.pick(&["MIN", "MAX"])), value.kind);
                self.representative(extreme)
            }
            (40..45, _) if !value.kind.has_twins() && !matches!(value.kind, Kind::Bytes | Kind::Bits) => {
                let order = self.directed(std::slice::from_ref(&value));
                let separator = self.maybe(40, " SEPARATOR '|'");
                Value::new(format!("GROUP_CONCAT({distinct}{sql} ORDER BY {order}{separator})"), Kind::List)
            }
            (45..48, _) => Value::new(format!("SUM({})", self.test(&value)), Kind::Money),
            (48..64, Some(number)) => Value::new(format!("SUM({distinct}{})", number.sql), sum_kind(&number)),
            (64..74, Some(number)) => Value::new(format!("AVG({distinct}{})", number.sql), Kind::Quotient),
            (74..77, Some(number)) if number.kind.is_integer() => {
                Value::new(format!("{}({})", self.pick(&["BIT_OR", "BIT_AND", "BIT_XOR"]), number.sql), Kind::Unsigned)
            }
            // The last digits depend on the order of the rows.
            (77..80, Some(number)) if matches!(number.kind, Kind::Id | Kind::Small) => Value::new(
                format!("CAST({}({}) AS DECIMAL(12,3))", self.pick(&["STDDEV_POP", "STDDEV_SAMP"]), number.sql),
                Kind::Quotient,
            ),
            (80..87, Some(number)) if matches!(number.kind, Kind::Id | Kind::Small | Kind::Money) => {
                let (template, kind) = self.pick(&[
                    ("MAX(@) - MIN(@)", number.kind),
                    ("IFNULL(SUM(@), 0)", Kind::Money),
                    ("SUM(@) + COUNT(*)", Kind::Money),
                    ("SUM(@) / COUNT(*)", Kind::Quotient),
                ]);
                Value::new(template.replace('@', &number.sql), kind)
            }
            _ => Value::new("COUNT(*)", Kind::Small),
        }
    }

    pub(super) fn window(&mut self, scope: &Scope) -> Value {
        let partition = match self.shapes.choice(scope.keys()).filter(|_| self.chance(50)) {
            Some(key) => format!("PARTITION BY {} ", key.sql),
            None if self.chance(50) => format!("PARTITION BY {} ", self.comparable_value(scope).sql),
            None => String::new(),
        };
        let sorted = self.comparable_value(scope);
        let partial = format!("{partition}ORDER BY {}", self.directed(std::slice::from_ref(&sorted)));
        let total = scope.identity.as_ref().map(|identity| format!("{partial}, {}", list(identity)));
        let number = self.pick_where(&scope.columns, |column| column.kind.is_summable());
        match (self.roll(), total, number) {
            (0..25, Some(total), _) => Value::new(
                format!("{} OVER ({total})", self.pick(&["ROW_NUMBER()", "ROW_NUMBER()", "NTILE(3)"])),
                Kind::Unsigned,
            ),
            (25..40, Some(total), _) => {
                let (function, value) = (self.pick(&["LAG", "LEAD", "FIRST_VALUE"]), self.comparable_value(scope));
                Value::new(format!("{function}({}) OVER ({total})", value.sql), value.kind)
            }
            (40..50, Some(total), Some(number)) => {
                let frame = "ROWS BETWEEN 2 PRECEDING AND CURRENT ROW";
                Value::new(format!("SUM({}) OVER ({total} {frame})", number.sql), sum_kind(&number))
            }
            (50..60, _, Some(number)) => Value::new(format!("SUM({}) OVER ({partial})", number.sql), sum_kind(&number)),
            (60..72, ..) => Value::new(format!("COUNT(*) OVER ({})", partition.trim_end()), Kind::Small),
            _ => Value::new(format!("{}() OVER ({partial})", self.pick(&["RANK", "DENSE_RANK"])), Kind::Unsigned),
        }
    }

    /// The items of an ORDER BY.
    pub(super) fn directed(&mut self, values: &[Value]) -> String {
        let direct = |value: &Value| format!("{}{}", value.sql, self.pick(&["", "", "", " ASC", " DESC", " DESC"]));
        values.iter().map(direct).collect::<Vec<_>>().join(", ")
    }
}

fn sum_kind(number: &Value) -> Kind {
    match number.kind {
        Kind::Real => Kind::Real,
        // Too large for the expressions that other sums go into.
        Kind::User | Kind::Unsigned => Kind::Quotient,
        _ => Kind::Money,
    }
}
