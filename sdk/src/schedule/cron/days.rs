//! The two fields that pick days.

use jiff::civil::Date;

use super::field::{CRONTAB_WEEKDAY, DAY, QUARTZ_WEEKDAY, Values, number};

const SATURDAY: i16 = 7;
const SUNDAY: i16 = 1;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Days {
    OfMonth {
        plain: Values,
        special: Vec<SpecialDay>,
    },
    OfWeek(Values),
    /// `6L`.
    LastInMonth {
        weekday: i16,
    },
    /// `6#3`.
    NthInMonth {
        weekday: i16,
        nth: i16,
    },
    /// A crontab that narrows both fields fires on the days of either.
    Crontab {
        days: Values,
        weekdays: Values,
        is_either: bool,
    },
}

/// `L`, `L-2`, `15W`, `LW` or `L-2W`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SpecialDay {
    /// From 1, or else counted back from the month's last day, which is 0.
    day: i16,
    /// It moves to the nearest day from Monday to Friday within its month.
    avoids_weekend: bool,
}

impl Days {
    pub fn of_crontab(day: &str, weekday: &str) -> Result<Self, String> {
        if [day, weekday].contains(&"?") {
            return Err(
                "the expression has a `?` and only 5 fields; for Quartz's syntax, start with the seconds".into()
            );
        }
        let is_either = !day.starts_with('*') && !weekday.starts_with('*');
        Ok(Self::Crontab { days: DAY.read(day)?, weekdays: CRONTAB_WEEKDAY.read(weekday)?, is_either })
    }

    pub fn of_quartz(day: &str, weekday: &str) -> Result<Self, String> {
        match (day == "?", weekday == "?") {
            (false, true) => Self::of_month(day),
            (true, false) => Self::of_week(weekday),
            _ => Err("one of the 4th and the 6th field must pick the days; write `?` for just the other".into()),
        }
    }

    fn of_month(text: &str) -> Result<Self, String> {
        let (mut plain, mut special) = (DAY.none(), Vec::new());
        for member in text.split(',') {
            let (day, avoids_weekend) = member.strip_suffix('W').map_or((member, false), |day| (day, true));
            let day = match day.strip_prefix("L-") {
                Some(back) => -number(back).filter(|&back| back <= 30).ok_or_else(|| {
                    format!("`{}` is no day of the month; count back 0 to 30 days, as in L-2", member.escape_debug())
                })?,
                None if day == "L" => 0,
                None if avoids_weekend => DAY.value(day)?,
                None => {
                    DAY.read_member(member, &mut plain)?;
                    continue;
                }
            };
            special.push(SpecialDay { day, avoids_weekend });
        }
        Ok(Self::OfMonth { plain, special })
    }

    fn of_week(text: &str) -> Result<Self, String> {
        if text.contains(['L', '#']) && text.contains(',') {
            return Err("a day of the week with L or # cannot be in a list; make one job for each".into());
        }
        Ok(match (text.strip_suffix('L'), text.split_once('#')) {
            (Some(""), _) => Self::OfWeek(QUARTZ_WEEKDAY.read("SAT")?),
            (Some(weekday), _) => Self::LastInMonth { weekday: QUARTZ_WEEKDAY.value(weekday)? },
            (_, Some((weekday, nth))) => Self::NthInMonth {
                weekday: QUARTZ_WEEKDAY.value(weekday)?,
                nth: number(nth).filter(|nth| (1..=5).contains(nth)).ok_or("no month has that week; write #1 to #5")?,
            },
            _ => Self::OfWeek(QUARTZ_WEEKDAY.read(text)?),
        })
    }

    pub fn has(&self, date: Date) -> bool {
        let [day, last, own_weekday] =
            [date.day(), date.days_in_month(), date.weekday().to_sunday_one_offset()].map(i16::from);
        match *self {
            Self::OfMonth { plain, ref special } => {
                let weekday_of = |other: i16| (own_weekday - 1 + other - day).rem_euclid(7) + 1;
                plain.has(day) || special.iter().any(|special| special.within(last, weekday_of) == Some(day))
            }
            Self::OfWeek(weekdays) => weekdays.has(own_weekday),
            Self::LastInMonth { weekday } => weekday == own_weekday && day + 7 > last,
            Self::NthInMonth { weekday, nth } => weekday == own_weekday && (day + 6) / 7 == nth,
            Self::Crontab { days, weekdays, is_either: true } => days.has(day) || weekdays.has(own_weekday - 1),
            Self::Crontab { days, weekdays, .. } => days.has(day) && weekdays.has(own_weekday - 1),
        }
    }
}

impl SpecialDay {
    /// Its day in a month that ends with `last`, unless that is too short.
    fn within(self, last: i16, weekday_of: impl Fn(i16) -> i16) -> Option<i16> {
        let day = Some(if self.day > 0 { self.day } else { last + self.day }).filter(|day| (1..=last).contains(day))?;
        Some(match weekday_of(day) {
            _ if !self.avoids_weekend => day,
            SATURDAY if day == 1 => day + 2,
            SATURDAY => day - 1,
            SUNDAY if day == last => day - 2,
            SUNDAY => day + 1,
            _ => day,
        })
    }
}
