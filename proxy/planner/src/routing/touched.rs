//! The very keys that a statement touches, which tell one user's writes from a neighbour's on the same shard.

use rhumb_wire::ParameterValue;

use super::keys::{EXACT_AS_DOUBLE, literals};
use super::rule::Form;
use super::{KeyRule, Keys, whole_number};
use crate::text::Statement;

impl KeyRule {
    /// Adds a number for each key that `keys` allows. False unless they are few and plain.
    #[inline]
    pub fn list(&self, keys: &Keys, statement: &Statement, found: &mut Vec<i128>) -> bool {
        match keys {
            Keys::Equal(at) | Keys::NullSafeEqual(at) => self.list_one(statement.literal(*at), found),
            Keys::In(list) => {
                literals(*list, statement).all(|member| self.list_one(statement.literal(member.start), found))
            }
            Keys::Any(members) => {
                members.iter().all(|member| crate::with_stack(|| self.list(member, statement, found)))
            }
            Keys::All(members) => {
                members.iter().any(|member| crate::with_stack(|| self.list(member, statement, found)))
            }
            _ => false,
        }
    }

    #[inline]
    pub fn list_one(&self, value: ParameterValue, found: &mut Vec<i128>) -> bool {
        let is_text = matches!(value, ParameterValue::Text(_));
        let key = whole_number(value).filter(|key| match self.form {
            Form::Integer { min, max } => (min..=max).contains(key) && (!is_text || key.abs() < EXACT_AS_DOUBLE),
            Form::Digits(length) | Form::Text { length, .. } => {
                matches!(value, ParameterValue::Text(text) if text.len() as u64 <= length)
            }
            Form::Day => false,
        });
        found.extend(key);
        key.is_some()
    }
}
