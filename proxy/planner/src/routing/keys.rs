//! Key values as MySQL reads them. Where its reading is not plain, a comparison asks every shard and a write is refused.

use rhumb_rules::Algorithm;
use rhumb_wire::{ParameterValue, SqlError};

use super::Shards;
use crate::catalog::ColumnType;
use crate::refusal;
use crate::text::{Span, Statement};

/// Up to here, a comparison as floating-point numbers still tells neighbours apart.
const EXACT_AS_DOUBLE: i128 = 1 << 53;

/// The keys that a table's rows must have to matter to a statement, as positions of its literals.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Keys {
    Equal(usize),
    NullSafeEqual(usize),
    /// A list of literals with commas.
    In(Span),
    AtLeast(usize),
    AtMost(usize),
    /// With no members, any key.
    All(Vec<Keys>),
    Any(Vec<Keys>),
}

impl Keys {
    pub fn all(mut members: Vec<Self>) -> Self {
        if members.len() == 1 { members.swap_remove(0) } else { Self::All(members) }
    }

    pub fn has_one_value(&self) -> bool {
        match self {
            Self::All(members) => members.iter().any(Self::has_one_value),
            other => matches!(other, Self::Equal(_)),
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::All(members) if members.is_empty())
    }
}

/// How one table's key picks a shard.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct KeyRule {
    /// Such as `orders.user_id`.
    pub name: String,
    pub kind: ColumnType,
    pub algorithm: Algorithm,
    pub shards: u32,
}

impl KeyRule {
    #[inline]
    pub fn shard(&self, key: i128) -> u32 {
        self.algorithm.shard(key, self.shards)
    }

    /// The shards that can hold a row with one of `keys`.
    #[inline]
    pub fn matching(&self, keys: &Keys, statement: &Statement) -> Shards {
        match keys {
            Keys::Equal(at) => self.equal_to(statement.literal(*at)),
            Keys::NullSafeEqual(at) => match statement.literal(*at) {
                // NULL is also what an outer join puts for a missing row.
                ParameterValue::Null => Shards::All,
                value => self.equal_to(value),
            },
            Keys::In(list) => {
                union_of(literals(*list, statement).map(|member| self.equal_to(statement.literal(member.start))))
            }
            Keys::Any(members) => union_of(members.iter().map(|member| self.matching(member, statement))),
            Keys::AtLeast(_) | Keys::AtMost(_) | Keys::All(_) => {
                let mut bounds = (None, None);
                let shards = self.narrow(keys, statement, &mut bounds);
                shards.intersection(self.between(bounds))
            }
        }
    }

    /// Collects the bounds of a conjunction, and returns the shards that its other members allow.
    fn narrow(&self, keys: &Keys, statement: &Statement, bounds: &mut (Option<i128>, Option<i128>)) -> Shards {
        let bound = |at| self.compared(statement.literal(at)).filter(|key| key.abs() < EXACT_AS_DOUBLE);
        match keys {
            Keys::AtLeast(at) => bounds.0 = bounds.0.max(bound(*at)),
            Keys::AtMost(at) => bounds.1 = [bounds.1, bound(*at)].into_iter().flatten().min(),
            Keys::All(members) => {
                let each = members.iter().map(|member| self.narrow(member, statement, bounds));
                return each.fold(Shards::All, Shards::intersection);
            }
            other => return crate::with_stack(|| self.matching(other, statement)),
        }
        Shards::All
    }

    fn between(&self, (low, high): (Option<i128>, Option<i128>)) -> Shards {
        let ColumnType::Integer { min, max } = self.kind else { return Shards::All };
        let (low, high) = (low.unwrap_or(min), high.unwrap_or(max));
        if high - low >= self.shards.into() {
            return Shards::All;
        }
        Shards::of((low..=high).map(|key| self.shard(key)).collect())
    }

    #[inline]
    pub fn equal_to(&self, value: ParameterValue) -> Shards {
        match self.compared(value) {
            Some(key) => Shards::One(self.shard(key)),
            None if value == ParameterValue::Null => Shards::None,
            None => Shards::All,
        }
    }

    /// The one key that equals `value`.
    #[inline]
    fn compared(&self, value: ParameterValue) -> Option<i128> {
        let key = whole_number(value)?;
        // A string meets a number as a double, except that a BIGINT column converts the string first.
        let is_exact = match (self.kind, value) {
            (ColumnType::Integer { max, .. }, ParameterValue::Text(_)) => (max + 1).count_ones() == 1,
            (ColumnType::Integer { .. }, _) | (_, ParameterValue::Text(_)) => true,
            _ => false,
        };
        (is_exact || key.abs() < EXACT_AS_DOUBLE).then_some(key)
    }

    /// The shard of a row whose key is set to `value`.
    #[inline]
    pub fn storing(&self, value: ParameterValue) -> Result<u32, SqlError> {
        let stored = match (self.kind, value, whole_number(value)) {
            // Where the server does not refuse a value out of range, it stores the nearest one in range.
            (ColumnType::Integer { min, max }, _, Some(key)) => Some(key.clamp(min, max)),
            (ColumnType::Characters(length), ParameterValue::Text(text) | ParameterValue::Decimal(text), key) => {
                key.filter(|_| text.len() as u64 <= length && !text.contains(&b'.'))
            }
            (ColumnType::Characters(length), ParameterValue::Integer(key), _) => {
                (itoa::Buffer::new().format(key).len() as u64 <= length).then_some(key)
            }
            _ => None,
        };
        stored.map(|key| self.shard(key)).ok_or_else(|| self.needs_whole_number())
    }

    pub fn needs_whole_number(&self) -> SqlError {
        refusal::because(
            format!("the value for the key {} does not tell the row's shard", self.name),
            "give a whole number that fits the column, as a literal or a parameter",
        )
    }
}

pub(super) fn literals(list: Span, statement: &Statement) -> impl Iterator<Item = Span> {
    let member = move |start| Some(Span::new(start, statement.literal_end(start).filter(|_| start < list.end)?));
    std::iter::successors(member(list.start), move |previous| member(previous.end + 1))
}

fn union_of(members: impl Iterator<Item = Shards>) -> Shards {
    let mut shards = Vec::new();
    for member in members {
        let Some(listed) = member.listed() else { return Shards::All };
        shards.extend_from_slice(listed);
    }
    Shards::of(shards)
}

/// The value, if every reading of it is the same whole number.
#[inline]
pub(crate) fn whole_number(value: ParameterValue) -> Option<i128> {
    match value {
        ParameterValue::Integer(number) => Some(number),
        ParameterValue::Decimal(text) => match text.iter().position(|&byte| byte == b'.') {
            Some(dot) if text[dot + 1..].iter().all(|&digit| digit == b'0') => digits(&text[..dot]),
            _ => digits(text),
        },
        ParameterValue::Text(text) => digits(text),
        ParameterValue::Float(number) => {
            (number.fract() == 0.0 && number.abs() < EXACT_AS_DOUBLE as f64).then_some(number as i128)
        }
        ParameterValue::Null | ParameterValue::Other => None,
    }
}

#[inline]
fn digits(text: &[u8]) -> Option<i128> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let is_number = (1..=37).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    is_number.then(|| sign * digits.iter().fold(0, |number, digit| number * 10 + i128::from(digit - b'0')))
}
