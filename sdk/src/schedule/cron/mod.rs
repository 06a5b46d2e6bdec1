//! Cron expressions: Quartz's six or seven fields, and the five of a crontab.
//!
//! No crate reads all of Quartz's syntax: `L-2`, `L-2W` and `22-2` are beyond them.

mod days;
mod field;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use self::days::Days;
use self::field::{HOUR, MINUTE, MONTH, SECOND, Values, YEAR};

const LONGEST_EXPRESSION: usize = 1000;
const ONE_SECOND: SignedDuration = SignedDuration::from_secs(1);
const SHORTHANDS: [(&str, &str); 7] = [
    ("@YEARLY", "0 0 1 1 *"),
    ("@ANNUALLY", "0 0 1 1 *"),
    ("@MONTHLY", "0 0 1 * *"),
    ("@WEEKLY", "0 0 * * 0"),
    ("@DAILY", "0 0 * * *"),
    ("@MIDNIGHT", "0 0 * * *"),
    ("@HOURLY", "0 * * * *"),
];

/// The local times that an expression names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cron {
    seconds: Values,
    minutes: Values,
    hours: Values,
    days: Days,
    months: Values,
    years: Values,
}

/// The error is a cause and, after a semicolon, its mend.
impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST_EXPRESSION {
            return Err(format!("the expression is longer than {LONGEST_EXPRESSION} bytes; use ranges and steps"));
        }
        let text = text.trim().to_ascii_uppercase();
        let text = SHORTHANDS.iter().find(|(name, _)| *name == text).map_or(text.as_str(), |(_, fields)| fields);
        let (second, [minute, hour, month], days, year) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [minute, hour, day, month, weekday] => ("0", [minute, hour, month], Days::of_crontab(day, weekday)?, "*"),
            [second, minute, hour, day, month, weekday, ref year @ ..] if year.len() < 2 => {
                (second, [minute, hour, month], Days::of_quartz(day, weekday)?, *year.first().unwrap_or(&"*"))
            }
            ref fields => {
                return Err(format!(
                    "the expression has {} fields; write 6 or 7 as for Quartz, such as \"0 30 2 * * ?\", or 5 as in a crontab",
                    fields.len()
                ));
            }
        };
        Ok(Self {
            seconds: SECOND.read(second)?,
            minutes: MINUTE.read(minute)?,
            hours: HOUR.read(hour)?,
            days,
            months: MONTH.read(month)?,
            years: YEAR.read(year)?,
        })
    }
}

impl Cron {
    /// The first time after `after` at which it fires, if there is one before the year 2200.
    ///
    /// A time that the zone skips fires when the gap ends, and one that it repeats fires the first time. An expression
    /// for every hour of the day goes on at its usual pace instead.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let names_hours = self.hours != HOUR.all();
        // The offset at `anchor` holds from there to the next transition.
        let mut anchor = after;
        let mut from = Timestamp::from_second(after.as_second().checked_add(1)?).ok()?;
        loop {
            let offset = zone.to_offset(anchor);
            let local = self.first_from(offset.to_datetime(from))?;
            let found = offset.to_timestamp(local).ok()?;
            let is_repeat = || {
                let reading = zone.to_ambiguous_timestamp(local).offset();
                matches!(reading, AmbiguousOffset::Fold { after, .. } if after == offset)
            };
            match zone.following(anchor).next().filter(|change| change.timestamp() <= found) {
                Some(change) if names_hours && local < change.offset().to_datetime(change.timestamp()) => {
                    return Some(change.timestamp());
                }
                Some(change) => (anchor, from) = (change.timestamp(), change.timestamp()),
                None if names_hours && is_repeat() => from = found.checked_add(ONE_SECOND).ok()?,
                None => return Some(found),
            }
        }
    }

    /// `start` itself counts.
    fn first_from(&self, start: DateTime) -> Option<DateTime> {
        let (mut date, mut earliest) = (start.date(), start.time());
        loop {
            let year = self.years.first_from(date.year())?;
            date = if year > date.year() {
                Date::new(year, 1, 1).ok()?
            } else if !self.months.has(date.month().into()) {
                date.last_of_month().tomorrow().ok()?
            } else if let Some(time) = self.time_from(earliest).filter(|_| self.days.has(date)) {
                return Some(date.to_datetime(time));
            } else {
                date.tomorrow().ok()?
            };
            earliest = Time::midnight();
        }
    }

    fn time_from(&self, start: Time) -> Option<Time> {
        let [hour, minute, second] = [start.hour(), start.minute(), start.second()].map(i16::from);
        let in_hour = |minute, second| {
            let in_minute = self.seconds.first_from(second).filter(|_| self.minutes.has(minute));
            in_minute
                .map(|second| (minute, second))
                .or(self.minutes.first_from(minute + 1).zip(self.seconds.first_from(0)))
        };
        let this_hour = in_hour(minute, second).filter(|_| self.hours.has(hour)).map(|rest| (hour, rest));
        let (hour, (minute, second)) = this_hour.or(self.hours.first_from(hour + 1).zip(in_hour(0, 0)))?;
        Time::new(hour as i8, minute as i8, second as i8, 0).ok()
    }
}
