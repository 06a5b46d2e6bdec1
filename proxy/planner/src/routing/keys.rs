//! What a statement says of a key: the literals that it must match, and their values as whole numbers.

use rhumb_wire::ParameterValue;

use crate::text::{Span, Statement};

/// Up to here, a comparison as floating-point numbers still tells neighbours apart.
pub(super) const EXACT_AS_DOUBLE: i128 = 1 << 53;

/// The keys that a table's rows must have to matter to a statement, as positions of its literals.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Keys {
    Equal(usize),
    NullSafeEqual(usize),
    /// A list of literals with commas.
    In(Span),
    AtLeast(usize),
    Above(usize),
    AtMost(usize),
    Below(usize),
    /// With no members, any key.
    All(Vec<Keys>),
    Any(Vec<Keys>),
}

impl Keys {
    pub fn all(mut members: Vec<Self>) -> Self {
        if members.len() == 1 { members.swap_remove(0) } else { Self::All(members) }
    }

    pub fn has_one_value(&self) -> bool {
        self.lone_value().is_some()
    }

    pub fn lone_value(&self) -> Option<usize> {
        match self {
            Self::All(members) => members.iter().find_map(Self::lone_value),
            Self::Equal(at) => Some(*at),
            _ => None,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::All(members) if members.is_empty())
    }
}

pub(super) fn literals(list: Span, statement: &Statement) -> impl Iterator<Item = Span> {
    let member = move |start| Some(Span::new(start, statement.literal_end(start).filter(|_| start < list.end)?));
    std::iter::successors(member(list.start), move |previous| member(previous.end + 1))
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
        ParameterValue::Null | ParameterValue::Date(_) | ParameterValue::Other => None,
    }
}

#[inline]
fn digits(text: &[u8]) -> Option<i128> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let is_number = (1..=37).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    // 128-bit multiplication is slow, and 18 digits fit in 64 bits.
    let value =
        |digits: &[u8]| i128::from(digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')));
    is_number.then(|| match digits.len() {
        ..=18 => sign * value(digits),
        _ => sign * digits.rchunks(18).rev().fold(0, |number, chunk| number * 10_i128.pow(18) + value(chunk)),
    })
}
