//! The key that orders a scan, and the conditions that say "after this row".
//!
//! The server does all comparing, under the column's own type and collation. The work here is to hand a key back to
//! it with no loss, in a form that it answers from an index range.

use mysql_async::Value;

use super::table::{Column, IndexPart};
use crate::Error;
use crate::sql::{Sql, padded, quoted};

/// The most values of an ENUM or SET that a condition spells out.
const MAX_LISTED_VALUES: u64 = 4096;

/// Columns whose values no two rows share.
#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) index: String,
    pub(crate) parts: Vec<KeyPart>,
}

/// How far the index helps to cut a table into pages, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Paging {
    /// It finds a key and yields the rows after it in order.
    Seek,
    /// It holds prefixes, so it finds ranges but cannot order them. A page gets both ends first and is then sorted.
    Fence,
    /// Its ranges are missing or lose rows. The table is read as a single page.
    Whole,
}

/// The rows on one side of a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    After,
    UpToAndIncluding,
}

#[derive(Clone)]
pub(crate) struct KeyPart {
    pub(crate) column: String,
    descending: bool,
    collation: Option<String>,
    kind: Kind,
    paging: Paging,
}

/// How a value travels to the client and back.
#[derive(Clone, Debug, PartialEq)]
enum Kind {
    /// Unchanged, in the binary protocol.
    Plain,
    /// Unchanged, but exact only in a session whose clock never goes back.
    Timestamp,
    /// As text, which would be compared as a DOUBLE without a cast to the column's `(precision,scale)`.
    Decimal { digits: String },
    /// Arrives as bytes, and is compared as a number.
    Bit,
    /// ENUM and SET sort by their number, and only an equality on it uses the index.
    Numbered { last: u64 },
    /// In hexadecimal, since a round trip through the connection's UTF-8 can change text in other character sets.
    Encoded { collation: String },
}

impl Key {
    pub(crate) fn paging(&self) -> Paging {
        self.parts.iter().map(|part| part.paging).max().unwrap_or(Paging::Whole)
    }

    pub(crate) fn needs_utc(&self) -> bool {
        self.parts.iter().any(|part| part.kind == Kind::Timestamp)
    }

    /// Whether a filter such as `tenant = 'a'` could make MariaDB sort all of that tenant's rows for every page.
    /// It drops the fixed column from the index's order, but keeps it in `ORDER BY` if the collations differ.
    pub(crate) fn has_leading_text(&self) -> bool {
        self.parts.iter().rev().skip(1).any(|part| part.collation.is_some())
    }

    /// The `ORDER BY` list for the rows after `position`.
    pub(crate) fn order(&self, position: Option<&[Value]>) -> String {
        // Past an ENUM's last value only an equality is left of it. The servers do not see that the column is then
        // constant, and would sort the rest of the table for each page.
        let at_end = |(part, value): &(&KeyPart, &Value)| {
            part.listed_beyond(value, Side::After).is_some_and(|list| list.is_empty())
        };
        let constant = self.parts.iter().zip(position.unwrap_or_default()).take_while(at_end).count();
        let terms = self.parts.iter().skip(constant.min(self.parts.len().saturating_sub(1)));
        let terms = terms.map(|part| quoted(&part.column) + if part.descending { " DESC" } else { "" });
        terms.collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn has_text(&self) -> bool {
        self.parts.iter().any(|part| part.collation.is_some())
    }

    pub(crate) fn reversed_order(&self) -> String {
        let terms = self.parts.iter().map(|part| quoted(&part.column) + if part.descending { "" } else { " DESC" });
        terms.collect::<Vec<_>>().join(", ")
    }

    /// Changes whenever a stored position would come to mean another place.
    pub(crate) fn signature(&self) -> String {
        let parts = self.parts.iter().map(|part| {
            let collation = part.collation.as_ref().map(|name| format!(" COLLATE {name}")).unwrap_or_default();
            format!("{}{collation}{}", part.column, if part.descending { " DESC" } else { "" })
        });
        parts.collect::<Vec<_>>().join(", ")
    }

    /// The rows with one of these keys, of which there must be some.
    pub(crate) fn among(&self, positions: &[Vec<Value>]) -> Sql {
        if let [only] = self.parts.as_slice() {
            let operands = padded(positions).flatten().map(|value| only.operand(value));
            return Sql::new(format!("{} IN (", quoted(&only.column)), []).then(Sql::list(operands)).and_text(")");
        }
        let equal = |position: &Vec<Value>| {
            Sql::join("AND", self.parts.iter().zip(position).map(|(part, value)| part.compare("=", value)))
        };
        Sql::join("OR", padded(positions).map(equal))
    }

    /// `a > ? OR (a = ? AND b > ?)`. The shorter `(a, b) > (?, ?)` gets no index range and cannot mix directions.
    pub(crate) fn condition(&self, side: Side, position: &[Value]) -> Sql {
        let mut equal_so_far = Vec::new();
        let mut alternatives = Vec::new();
        for (part, value) in self.parts.iter().zip(position) {
            if let Some(beyond) = part.beyond(value, side) {
                alternatives.push(Sql::join("AND", equal_so_far.iter().cloned().chain([beyond])));
            }
            equal_so_far.push(part.compare("=", value));
        }
        if side == Side::UpToAndIncluding {
            alternatives.push(Sql::join("AND", equal_so_far));
        }
        if alternatives.is_empty() { Sql::new("FALSE", []) } else { Sql::join("OR", alternatives) }
    }
}

impl KeyPart {
    pub(crate) fn new(column: &Column, index: &IndexPart) -> Self {
        let declared = column.declared_type.as_str();
        let type_name = column.type_name();
        let collation = column.collation.as_deref();
        let kind = match (type_name, collation) {
            ("timestamp", _) => Kind::Timestamp,
            ("decimal", _) => Kind::Decimal { digits: column.digits().to_owned() },
            ("bit", _) => Kind::Bit,
            ("enum", _) => Kind::Numbered { last: count_members(declared).into() },
            ("set", _) => Kind::Numbered {
                last: 1_u64.checked_shl(count_members(declared)).map_or(u64::MAX, |values| values - 1),
            },
            (_, Some(collation)) if !collation.starts_with("utf8mb4_") => {
                Kind::Encoded { collation: collation.to_owned() }
            }
            _ => Kind::Plain,
        };
        let paging = match (&kind, collation) {
            _ if index.is_hashed => Paging::Whole,
            (Kind::Numbered { last }, _) if *last >= MAX_LISTED_VALUES => Paging::Whole,
            // MariaDB pads such a column in the index but not in comparisons, so the two disagree on order.
            (_, Some(collation)) if type_name == "char" && collation.contains("nopad") => Paging::Whole,
            (_, Some(collation)) if index.is_prefix && !weighs_each_character_once(collation) => Paging::Whole,
            _ if index.is_prefix => Paging::Fence,
            _ => Paging::Seek,
        };
        Self {
            column: column.name.clone(),
            descending: index.descending,
            collation: column.collation.clone(),
            kind,
            paging,
        }
    }

    /// What to select to learn a row's value.
    pub(crate) fn expression(&self) -> String {
        let column = quoted(&self.column);
        match self.kind {
            Kind::Numbered { .. } => format!("CAST({column} + 0 AS UNSIGNED)"),
            Kind::Encoded { .. } => format!("HEX({column})"),
            _ => column,
        }
    }

    /// What was selected, in the form that conditions take.
    pub(crate) fn position(&self, selected: Option<&Value>) -> Result<Value, Error> {
        match (&self.kind, selected) {
            (Kind::Numbered { .. }, Some(Value::Int(number @ 0..))) => Ok(Value::UInt(number.unsigned_abs())),
            (Kind::Numbered { .. }, _) | (_, None | Some(Value::NULL)) => Err(Error::Answer("key")),
            (Kind::Bit, Some(Value::Bytes(bytes))) => Ok(bits(bytes)),
            // A FLOAT column is compared as a DOUBLE, which holds its value exactly.
            (_, Some(Value::Float(number))) => Ok(Value::Double(f64::from(*number))),
            (_, Some(value)) => Ok(value.clone()),
        }
    }

    /// The values strictly on one side of `value`, or `None` if there can be none.
    fn beyond(&self, value: &Value, side: Side) -> Option<Sql> {
        match self.listed_beyond(value, side) {
            Some(numbers) if numbers.is_empty() => None,
            Some(numbers) => {
                let list = numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(", ");
                Some(Sql::new(format!("{} IN ({list})", quoted(&self.column)), []))
            }
            None => Some(self.compare(if self.is_greater(side) { ">" } else { "<" }, value)),
        }
    }

    fn listed_beyond(&self, value: &Value, side: Side) -> Option<std::ops::Range<u64>> {
        let (&Kind::Numbered { last }, &Value::UInt(number)) = (&self.kind, value) else { return None };
        Some(if self.is_greater(side) { number + 1..last + 1 } else { 0..number.min(last + 1) })
    }

    fn is_greater(&self, side: Side) -> bool {
        (side == Side::After) != self.descending
    }

    fn compare(&self, operator: &str, value: &Value) -> Sql {
        Sql::new(format!("{} {operator} ", quoted(&self.column)), []).then(self.operand(value))
    }

    fn operand(&self, value: &Value) -> Sql {
        let operand = match &self.kind {
            // MySQL would give a parameter the column's type, and take the number for a member's name.
            Kind::Numbered { .. } => return Sql::new(value.as_sql(false), []),
            Kind::Decimal { digits } => &format!("CAST(? AS DECIMAL({digits}))"),
            Kind::Encoded { collation } => {
                let character_set = collation.split('_').next().unwrap_or_default();
                &format!("CONVERT(UNHEX(?) USING {character_set}) COLLATE {collation}")
            }
            Kind::Plain | Kind::Timestamp | Kind::Bit => "?",
        };
        Sql::new(operand, [value.clone()])
    }
}

/// A BIT column's value, which arrives as bytes.
pub(crate) fn bits(bytes: &[u8]) -> Value {
    Value::UInt(bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// Counts the members in `enum('a','it''s')`, where a quote inside a name is doubled.
fn count_members(declared_type: &str) -> u32 {
    let outside_quotes = declared_type.split('\'').step_by(2);
    outside_quotes.fold(1, |members, text| members + u32::from(text == ","))
}

/// Whether cutting two strings to a prefix keeps their order.
///
/// It does not where `ß` weighs as `ss`: 'ssz' sorts after 'ßa' while its first two characters sort before, and both
/// servers then leave 'ssz' out of the range `> 'ßa'`.
fn weighs_each_character_once(collation: &str) -> bool {
    collation.ends_with("_bin") || collation.ends_with("_general_ci") || collation == "latin1_swedish_ci"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_members_whatever_their_names() {
        assert_eq!(count_members("enum('a')"), 1);
        assert_eq!(count_members("set('a','b','c')"), 3);
        assert_eq!(count_members(r"enum('',',','it''s',''',''','\\')"), 5);
    }
}
