//! The times at which something fires.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, civil};

use super::cron::Cron;
use crate::Error;

const LONGEST_INTERVAL: i64 = 366 * 86_400;
const LONGEST_TEXT: usize = 1000;

/// A cron expression, a fixed interval or one time, in a time zone. All times are whole seconds.
#[derive(Clone, Debug)]
pub struct Schedule {
    text: String,
    rule: Rule,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Rule {
    Cron(Box<Cron>),
    /// Seconds.
    Every(i64),
    At(Timestamp),
    AtLocal(civil::DateTime),
}

impl Schedule {
    /// Quartz's six or seven fields, as in `0 0 10 * * ?`, or the five of a crontab. The zone is UTC.
    pub fn cron(expression: &str) -> Result<Self, Error> {
        let cron = expression.parse().map_err(Error::Job)?;
        Ok(Self::new(expression.split_whitespace().collect::<Vec<_>>().join(" "), Rule::Cron(Box::new(cron))))
    }

    /// At each multiple of `interval` since 1970, so that all schedulers agree on the times.
    pub fn every(interval: Duration) -> Result<Self, Error> {
        match SignedDuration::try_from(interval) {
            Ok(span) if span.subsec_nanos() == 0 && (1..=LONGEST_INTERVAL).contains(&span.as_secs()) => {
                Ok(Self::new(format!("every {span:#}"), Rule::Every(span.as_secs())))
            }
            _ => Err(Error::Job("the interval is out of range; write whole seconds, from 1 up to 366 days".to_owned())),
        }
    }

    /// Once, at the first whole second that is not before `moment`.
    pub fn at(moment: Timestamp) -> Self {
        let whole = Timestamp::from_second(moment.as_second() + i64::from(moment.subsec_nanosecond() > 0));
        let moment = whole.unwrap_or(moment);
        Self::new(format!("at {moment}"), Rule::At(moment))
    }

    /// Reads local times in an IANA zone, such as `Asia/Shanghai`.
    pub fn timezone(self, name: &str) -> Result<Self, Error> {
        Ok(Self { zone: zone(name)?, ..self })
    }

    /// The first time after `after`, if there is one.
    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let next = match self.rule {
            Rule::Cron(ref cron) => cron.next_after(after, &self.zone)?,
            Rule::Every(seconds) => Timestamp::from_second((after.as_second() / seconds + 1) * seconds).ok()?,
            Rule::At(moment) => moment,
            Rule::AtLocal(local) => self.zone.to_timestamp(local).ok()?,
        };
        (next > after).then_some(next)
    }

    /// All times after `after`, in order.
    pub fn times_after(&self, after: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.next_after(after), |&time| self.next_after(time))
    }

    /// The zone's IANA name.
    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// In RFC 3339, with the zone's offset.
    pub(crate) fn local(&self, moment: Timestamp) -> String {
        moment.display_with_offset(self.zone.to_offset(moment)).to_string()
    }

    pub(crate) fn is_one_off(&self) -> bool {
        matches!(self.rule, Rule::At(_) | Rule::AtLocal(_))
    }

    pub(crate) fn has(&self, moment: Timestamp) -> bool {
        self.next_after(moment - SignedDuration::from_secs(1)) == Some(moment)
    }

    /// The last `most` times from `from` up to but not including `before`. It looks back ever further, so that an outage
    /// of a year costs no more than one of an hour.
    pub(crate) fn last_between(&self, from: Timestamp, before: Timestamp, most: usize) -> VecDeque<Timestamp> {
        let (floor, mut seconds) = (from - SignedDuration::from_nanos(1), 1);
        loop {
            let start = before.checked_sub(SignedDuration::from_secs(seconds)).map_or(floor, |start| start.max(floor));
            let mut last = VecDeque::new();
            for time in self.times_after(start).take_while(|&time| time < before) {
                last.push_back(time);
                last.drain(..last.len().saturating_sub(most));
            }
            if last.len() == most || start == floor {
                return last;
            }
            seconds *= 2;
        }
    }

    fn new(text: String, rule: Rule) -> Self {
        Self { text, rule, zone: TimeZone::UTC }
    }
}

/// Reads a cron expression, `every 90s` or `at 2027-01-31T10:00:00`, which may have an offset. The zone is UTC.
impl std::str::FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let fault = |message: &str| Error::Job(message.to_owned());
        let (word, rest) = text.trim().split_once(' ').filter(|_| text.len() <= LONGEST_TEXT).unwrap_or_default();
        match (word.to_ascii_lowercase().as_str(), rest.trim()) {
            ("every", interval) => {
                let mut units = interval.split(|letter: char| !letter.is_ascii_alphabetic());
                if !interval.starts_with('P') && units.any(|unit| unit == "M") {
                    return Err(fault(
                        "`M` may mean minutes or months; write `m` for minutes, or use `cron` for months",
                    ));
                }
                let span = interval.to_ascii_lowercase().parse::<Span>().ok();
                let length = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
                let length = length.ok_or_else(|| fault("the interval cannot be read; write it as 90s, 5m or 1h 30m"));
                Self::every(length?.try_into().unwrap_or_default())
            }
            ("at", time) => match (time.parse(), time.parse::<civil::DateTime>()) {
                (Ok(moment), _) => Ok(Self::at(moment)),
                (_, Ok(local)) if local.subsec_nanosecond() == 0 && !time.contains('[') => {
                    Ok(Self::new(format!("at {local}"), Rule::AtLocal(local)))
                }
                _ => Err(fault("the time cannot be read; write it as 2027-01-31T10:00:00, with or without an offset")),
            },
            _ => Self::cron(text),
        }
    }
}

/// What [`str::parse`] reads, without the zone.
impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.text)
    }
}

pub(crate) fn zone(name: &str) -> Result<TimeZone, Error> {
    // These files lie among the zones, but name no place, and may differ from one machine to the next.
    let is_place =
        |name: &str| !["localtime", "posixrules", "Factory"].iter().any(|file| file.eq_ignore_ascii_case(name));
    TimeZone::get(name.trim()).ok().filter(|zone| zone.iana_name().is_some_and(is_place)).ok_or_else(|| {
        let name = name.escape_debug().to_string();
        Error::Job(format!("`{name:.80}` is no time zone; write an IANA name, such as Asia/Shanghai or UTC"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    #[test]
    fn each_kind_reads_its_own_text_back() {
        for (text, shown, next) in [
            (" 0  0 10 * * ? ", "0 0 10 * * ?", "2027-01-01T10:00:00+08:00"),
            ("Every 90S", "every 1m 30s", "2027-01-01T08:01:30+08:00"),
            ("every 1 day", "every 24h", "2027-01-02T08:00:00+08:00"),
            ("at 2027-01-31 10:00", "at 2027-01-31T10:00:00", "2027-01-31T10:00:00+08:00"),
            ("at 2027-01-31T10:00:00.5+01:00", "at 2027-01-31T09:00:01Z", "2027-01-31T17:00:01+08:00"),
        ] {
            for text in [text, shown] {
                let schedule = text.parse::<Schedule>().unwrap().timezone(" asia/shanghai").unwrap();
                let found = schedule.local(schedule.next_after(time("2027-01-01T00:00:00Z")).unwrap());
                assert_eq!((&*schedule.to_string(), &*found, schedule.zone_name()), (shown, next, "Asia/Shanghai"));
            }
        }
        for text in ["every 0s", "every 1500ms", "every -5s", "every 1 month", "every 400d", "every", "at noon", ""] {
            assert!(text.parse::<Schedule>().is_err(), "{text}");
        }
    }

    #[test]
    fn finds_the_last_times_of_a_long_outage() {
        let (from, before) = (time("1990-01-01T00:00:00Z"), time("2027-01-01T12:00:00Z"));
        let last = |text: &str, most| Vec::from(text.parse::<Schedule>().unwrap().last_between(from, before, most));
        assert_eq!(last("every 1s", 2), [time("2027-01-01T11:59:58Z"), time("2027-01-01T11:59:59Z")]);
        assert_eq!(last("* * 3 29 2 ?", 1), [time("2024-02-29T03:59:59Z")]);
        assert_eq!(last("at 1990-01-01", 5), [from]);
    }
}
