//! Dates as MySQL reads them, in the forms that mean the same in every mode, time zone and version.

use rhumb_rules::{day_number, parse_day};
use rhumb_wire::ParameterValue;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Moment {
    pub day: i128,
    pub is_midnight: bool,
    /// It is within the day's last second, which some servers round up to the next day.
    pub may_round_up: bool,
}

impl Moment {
    pub fn of(value: ParameterValue) -> Option<Self> {
        match value {
            ParameterValue::Text(text) => {
                let (date, time) = text.split_at_checked(10)?;
                let (clock, fraction) = match time {
                    [] => (&b"00:00:00"[..], &[][..]),
                    [b' ' | b'T', time @ ..] => time.split_at_checked(8)?,
                    _ => return None,
                };
                let fraction = if fraction.is_empty() { fraction } else { fraction.strip_prefix(b".")? };
                let &[h, hh, b':', m, mm, b':', s, ss] = clock else { return None };
                if ![h, hh, m, mm, s, ss].iter().chain(fraction).all(u8::is_ascii_digit) {
                    return None;
                }
                let clock = [(h, hh), (m, mm), (s, ss)].map(|(tens, units)| (tens - b'0') * 10 + (units - b'0'));
                Self::new(parse_day(date)?, clock, fraction.iter().any(|&digit| digit != b'0'))
            }
            ParameterValue::Date(&[low, high, month, day, ref time @ ..]) => {
                let (clock, microseconds) = match *time {
                    [] => ([0; 3], 0),
                    [hour, minute, second] => ([hour, minute, second], 0),
                    [hour, minute, second, a, b, c, d] => ([hour, minute, second], u32::from_le_bytes([a, b, c, d])),
                    _ => return None,
                };
                let day =
                    day_number(u16::from_le_bytes([low, high]), month, day).filter(|_| microseconds < 1_000_000)?;
                Self::new(day, clock, microseconds > 0)
            }
            _ => None,
        }
    }

    fn new(day: i128, clock @ [hour, minute, second]: [u8; 3], has_fraction: bool) -> Option<Self> {
        (hour < 24 && minute < 60 && second < 60).then_some(Self {
            day,
            is_midnight: clock == [0; 3] && !has_fraction,
            may_round_up: clock == [23, 59, 59] && has_fraction,
        })
    }

    pub fn certain_day(self) -> Option<i128> {
        (!self.may_round_up).then_some(self.day)
    }
}
