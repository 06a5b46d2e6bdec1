//! The value of a key, as algorithms take it.

use jiff::SignedDuration;
use jiff::civil::Date;

const EPOCH: Date = Date::constant(1970, 1, 1);

/// What an algorithm makes of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reads {
    /// A whole number.
    Number,
    /// The day of a date.
    Day,
    /// Text, without its trailing spaces and with ASCII letters in lower case.
    FoldedText,
    /// Text, byte for byte.
    ExactText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key<'a> {
    /// A whole number, which to an algorithm that reads text is its digits. Days are counted from 1970-01-01.
    Number(i128),
    Text(&'a str),
}

impl Reads {
    pub fn is_text(self) -> bool {
        matches!(self, Self::FoldedText | Self::ExactText)
    }

    /// A key as a person types it, or as a server prints it.
    pub fn key(self, text: &str) -> Option<Key<'_>> {
        match self {
            Self::Number => text.trim().parse().ok().map(Key::Number),
            Self::Day => parse_day(text.trim().split([' ', 'T']).next()?.as_bytes()).map(Key::Number),
            Self::FoldedText | Self::ExactText => Some(Key::Text(text)),
        }
    }

    /// With its article, for a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Number => "an integer",
            Self::Day => "a date such as 2024-01-31",
            Self::FoldedText | Self::ExactText => "text",
        }
    }

    /// The inverse of [`Reads::key`].
    pub fn spell(self, key: Key) -> String {
        match key {
            Key::Number(day) if self == Self::Day => date_of(day).to_string(),
            key => key.with_text(str::to_owned),
        }
    }
}

impl Key<'_> {
    #[inline]
    pub(crate) fn number(self) -> Option<i128> {
        match self {
            Self::Number(number) => Some(number),
            Self::Text(_) => None,
        }
    }

    pub(crate) fn with_text<T>(self, read: impl FnOnce(&str) -> T) -> T {
        match self {
            Self::Number(number) => read(itoa::Buffer::new().format(number)),
            Self::Text(text) => read(text),
        }
    }
}

/// The number of a day of the calendar, if there is such a day.
pub fn day_number(year: u16, month: u8, day: u8) -> Option<i128> {
    let date = Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    // Servers and the calendar disagree on whether the year 0 has a leap day.
    (year > 0).then(|| (date.duration_since(EPOCH).as_hours() / 24).into())
}

/// The number of a day that is written exactly as `2024-01-31`.
pub fn parse_day(text: &[u8]) -> Option<i128> {
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + u16::from(digit - b'0')))
    };
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else { return None };
    day_number(number(&text[..4])?, number(&text[5..7])? as u8, number(&text[8..])? as u8)
}

/// A number beyond the calendar gives its first or last day.
pub(crate) fn date_of(day: i128) -> Date {
    EPOCH.saturating_add(SignedDuration::from_hours(day.clamp(-5_000_000, 5_000_000) as i64 * 24))
}
