//! One table's key: which shard stores a value, and which shards can match a condition.
//!
//! Where MySQL's reading of a value is not plain, a comparison asks every shard and storing it is refused.

use std::cell::LazyCell;

use rhumb_rules::{Key, Part, Reads, Sharding};
use rhumb_wire::{ParameterValue, SqlError};

use super::dates::Moment;
use super::keys::{EXACT_AS_DOUBLE, literals};
use super::{Alphabet, Keys, Shards, whole_number};
use crate::catalog::{Column, ColumnType};
use crate::refusal;
use crate::text::{Span, Statement};

/// The days from the year 0 to the year 9999, and a little more.
const CALENDAR: (i128, i128) = (-720_000, 2_933_000);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct KeyRule {
    /// Such as `orders.user_id`.
    pub name: String,
    pub sharding: Sharding,
    pub shards: u32,
    pub(super) form: Form,
}

/// What the column's values are to the algorithm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Integer {
        min: i128,
        max: i128,
    },
    /// Whole numbers in a text column of this length.
    Digits(u64),
    Day,
    Text {
        length: u64,
        counts_bytes: bool,
        alphabet: Alphabet,
    },
}

/// The lowest and the highest key that a conjunction allows.
type Bounds = (Option<i128>, Option<i128>);

impl KeyRule {
    /// `None` if the algorithm cannot read the column.
    pub fn new(table: &str, column: &Column, sharding: &Sharding, shards: u32) -> Option<Self> {
        let form = match (column.kind, sharding.reads()) {
            (kind, reads) if !kind.can_be_key(reads) => return None,
            (ColumnType::Integer { min, max }, _) => Form::Integer { min, max },
            (ColumnType::Characters(length), Reads::Number) => Form::Digits(length),
            (ColumnType::Characters(length), _) => {
                let collation = column.collation.as_deref();
                Form::Text { length, counts_bytes: collation.is_none(), alphabet: Alphabet::of(collation) }
            }
            _ => Form::Day,
        };
        Some(Self { name: format!("{table}.{}", column.name), sharding: sharding.clone(), shards, form })
    }

    /// Whether a shard has several tables for the rows.
    #[inline]
    pub fn is_split(&self) -> bool {
        self.sharding.tables() > 1
    }

    /// The length of a list that [`Part::index`] reaches into.
    pub fn part_count(&self) -> usize {
        (self.shards * self.sharding.tables()) as usize
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.form, Form::Integer { .. })
    }

    pub fn is_text(&self) -> bool {
        matches!(self.form, Form::Text { .. })
    }

    /// False where the algorithm tells `a` from `A` and the column does not.
    pub fn keeps_equal_keys_together(&self) -> bool {
        !matches!(self.form, Form::Text { alphabet, .. } if alphabet.ignores_case && self.sharding.reads() == Reads::ExactText)
    }

    /// Whether each of this table's keys can be stored in the other table unchanged, and on the same shard.
    pub fn stores_like(&self, other: &Self) -> bool {
        // A day may change when its fraction of a second is rounded off.
        (self.form, &self.sharding) == (other.form, &other.sharding) && self.form != Form::Day
    }

    /// The shards that can hold a row with one of `keys`.
    #[inline]
    pub fn matching(&self, keys: &Keys, statement: &Statement) -> Shards {
        match self.allowed_by(keys, statement) {
            Shards::All if self.is_split() || self.sharding.homes().len() < self.shards as usize => {
                Shards::of(self.sharding.parts().collect())
            }
            shards => shards,
        }
    }

    #[inline]
    pub(super) fn allowed_by(&self, keys: &Keys, statement: &Statement) -> Shards {
        match keys {
            Keys::Equal(at) => self.equal_to(statement.literal(*at)),
            Keys::NullSafeEqual(at) => match statement.literal(*at) {
                // NULL is also what an outer join puts for a missing row.
                ParameterValue::Null => Shards::All,
                value => self.equal_to(value),
            },
            Keys::In(list) => union_of(self.members(*list, statement).map(|(_, shards)| shards)),
            Keys::Any(members) => union_of(members.iter().map(|member| self.allowed_by(member, statement))),
            Keys::AtLeast(_) | Keys::Above(_) | Keys::AtMost(_) | Keys::Below(_) | Keys::All(_) => {
                let mut bounds = (None, None);
                let shards = self.narrow(keys, statement, &mut bounds);
                shards.intersection(self.between(bounds))
            }
        }
    }

    /// Each literal of an IN list, with the shards whose rows it can match.
    pub(super) fn members(&self, list: Span, statement: &Statement) -> impl Iterator<Item = (Span, Shards)> {
        let is_text = |member: Span| matches!(statement.literal(member.start), ParameterValue::Text(_));
        let is_mixed = LazyCell::new(move || !literals(list, statement).all(is_text));
        literals(list, statement).map(move |member| match statement.literal(member.start) {
            // Beside other values, MySQL compares a string even with a BIGINT as a double.
            text @ ParameterValue::Text(_)
                if self.is_integer()
                    && whole_number(text).is_some_and(|key| key.abs() >= EXACT_AS_DOUBLE)
                    && *is_mixed =>
            {
                (member, Shards::All)
            }
            value => (member, self.equal_to(value)),
        })
    }

    /// Collects the bounds of a conjunction, and returns the shards that its other members allow.
    fn narrow(&self, keys: &Keys, statement: &Statement, bounds: &mut Bounds) -> Shards {
        let around = |at| self.around(statement.literal(at), matches!(keys, Keys::Above(_) | Keys::Below(_))).unzip();
        match keys {
            Keys::AtLeast(at) | Keys::Above(at) => bounds.0 = bounds.0.max(around(*at).0),
            Keys::AtMost(at) | Keys::Below(at) => bounds.1 = [bounds.1, around(*at).1].into_iter().flatten().min(),
            Keys::All(members) => {
                let each = members.iter().map(|member| self.narrow(member, statement, bounds));
                return each.fold(Shards::All, Shards::intersection);
            }
            other => return crate::with_stack(|| self.allowed_by(other, statement)),
        }
        Shards::All
    }

    /// The lowest key that can be at least `value`, and the highest that can be at most it; or above and below it.
    fn around(&self, value: ParameterValue, is_strict: bool) -> Option<(i128, i128)> {
        if self.form == Form::Day {
            let Moment { day, is_midnight, may_round_up } = Moment::of(value)?;
            return Some((day, day + i128::from(may_round_up) - i128::from(is_strict && is_midnight)));
        }
        // Other operands of a BETWEEN can make a server compare floating-point numbers, which large keys share.
        let key = whole_number(value)?;
        let margin = if key.abs() < EXACT_AS_DOUBLE { -i128::from(is_strict) } else { key.abs() >> 51 };
        Some((key - margin, key + margin))
    }

    fn between(&self, (low, high): Bounds) -> Shards {
        let (min, max) = match self.form {
            _ if (low, high) == (None, None) => return Shards::All,
            Form::Integer { min, max } => (min, max),
            Form::Day => CALENDAR,
            Form::Digits(_) | Form::Text { .. } => return Shards::All,
        };
        self.sharding.parts_between(low.unwrap_or(min), high.unwrap_or(max)).map_or(Shards::All, Shards::of)
    }

    #[inline]
    fn equal_to(&self, value: ParameterValue) -> Shards {
        match self.compared(value) {
            Some(key) => self.sharding.part(key).map_or(Shards::None, Shards::One),
            None if value == ParameterValue::Null => Shards::None,
            None => Shards::All,
        }
    }

    /// A key whose shard holds every row that equals `value`.
    #[inline]
    fn compared<'v>(&self, value: ParameterValue<'v>) -> Option<Key<'v>> {
        let is_text = matches!(value, ParameterValue::Text(_));
        // A string meets a number as a double, except that a BIGINT column converts the string first.
        let is_exact = match self.form {
            Form::Integer { max, .. } => !is_text || (max + 1).count_ones() == 1,
            Form::Digits(_) => is_text,
            Form::Day => return Moment::of(value)?.certain_day().map(Key::Number),
            Form::Text { alphabet, .. } => {
                let has_twins = |text: &str| {
                    !self.keeps_equal_keys_together() && text.bytes().any(|byte| byte.is_ascii_alphabetic())
                };
                return self.text(value, alphabet).filter(|text| !has_twins(text)).map(Key::Text);
            }
        };
        whole_number(value).filter(|key| is_exact || key.abs() < EXACT_AS_DOUBLE).map(Key::Number)
    }

    /// The text, if it is one that may be stored.
    fn text<'v>(&self, value: ParameterValue<'v>, alphabet: Alphabet) -> Option<&'v str> {
        let ParameterValue::Text(bytes) = value else { return None };
        let is_padded = bytes.ends_with(b" ") && self.sharding.reads() == Reads::ExactText;
        str::from_utf8(bytes).ok().filter(|text| !is_padded && text.chars().all(|letter| alphabet.has(letter)))
    }

    /// The place of a row whose key is set to `value`.
    #[inline]
    pub fn storing(&self, value: ParameterValue) -> Result<Part, SqlError> {
        let key = self.stored(value).ok_or_else(|| self.unreadable())?;
        if self.sharding.holds_back(key) && self.sharding.shard(key).is_some() {
            return Err(refusal::because(
                format!("this value of the key {} is just getting its shard", self.name),
                "try again once rhumb apply has finished",
            ));
        }
        self.sharding.part(key).ok_or_else(|| {
            let value = self.sharding.reads().spell(key);
            refusal::because(
                format!("the rules give the value {value} of the key {} no shard", self.name),
                "give it one in the table's rule, and run rhumb apply",
            )
        })
    }

    #[inline]
    fn stored<'v>(&self, value: ParameterValue<'v>) -> Option<Key<'v>> {
        let printed = |key: i128| itoa::Buffer::new().format(key).len();
        let number = match (self.form, value) {
            // Where the server does not refuse a value out of range, it stores the nearest one in range.
            (Form::Integer { min, max }, _) => whole_number(value).map(|key| key.clamp(min, max)),
            (Form::Digits(length), ParameterValue::Text(text) | ParameterValue::Decimal(text)) => {
                whole_number(value).filter(|_| text.len() as u64 <= length && !text.contains(&b'.'))
            }
            (Form::Digits(length) | Form::Text { length, .. }, ParameterValue::Integer(key)) => {
                (printed(key) as u64 <= length).then_some(key)
            }
            (Form::Text { length, .. }, ParameterValue::Decimal(text)) => {
                whole_number(value).filter(|&key| printed(key) == text.len() && text.len() as u64 <= length)
            }
            (Form::Text { length, counts_bytes, alphabet }, _) => {
                let size = |text: &str| if counts_bytes { text.len() } else { text.chars().count() };
                return self.text(value, alphabet).filter(|text| size(text) as u64 <= length).map(Key::Text);
            }
            (Form::Day, _) => Moment::of(value)?.certain_day(),
            (Form::Digits(_), _) => None,
        };
        number.map(Key::Number)
    }

    #[cold]
    fn unreadable(&self) -> SqlError {
        let wanted = match self.form {
            Form::Integer { .. } | Form::Digits(_) => {
                "a whole number that fits the column, as a literal or a parameter".to_owned()
            }
            Form::Day => "a valid date such as '2024-01-31' or '2024-01-31 23:59:59'".to_owned(),
            Form::Text { alphabet, .. } => {
                let padding = if self.sharding.reads() == Reads::ExactText { ", with no trailing space" } else { "" };
                format!("a text that fits the column{padding}, of {}", alphabet.in_words())
            }
        };
        refusal::because(
            format!("the value for the key {} does not tell the row's shard", self.name),
            format!("give {wanted}"),
        )
    }
}

fn union_of(members: impl Iterator<Item = Shards>) -> Shards {
    let mut shards = Vec::new();
    for member in members {
        let Some(listed) = member.listed() else { return Shards::All };
        shards.extend_from_slice(listed);
    }
    Shards::of(shards)
}
