//! One field of an expression: values, ranges and steps, with commas between.

pub struct Field {
    noun: &'static str,
    least: i16,
    most: i16,
    /// How many values pass before the first comes round again. 0 if it never does.
    cycle: i16,
    /// Three letters each, from the least value on.
    names: &'static str,
}

const WEEKDAYS: &str = "SUN MON TUE WED THU FRI SAT";

pub const SECOND: Field = Field { noun: "second", least: 0, most: 59, cycle: 60, names: "" };
pub const MINUTE: Field = Field { noun: "minute", ..SECOND };
pub const HOUR: Field = Field { noun: "hour", least: 0, most: 23, cycle: 24, names: "" };
pub const DAY: Field = Field { noun: "day of the month", least: 1, most: 31, cycle: 31, names: "" };
pub const MONTH: Field =
    Field { noun: "month", least: 1, most: 12, cycle: 12, names: "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC" };
/// Sunday is 1.
pub const QUARTZ_WEEKDAY: Field = Field { noun: "day of the week", least: 1, most: 7, cycle: 7, names: WEEKDAYS };
/// Sunday is 0, and also 7.
pub const CRONTAB_WEEKDAY: Field = Field { least: 0, ..QUARTZ_WEEKDAY };
pub const YEAR: Field = Field { noun: "year", least: 1970, most: 2199, cycle: 0, names: "" };

/// A set of one field's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Values {
    least: i16,
    bits: [u64; 4],
}

impl Values {
    pub fn has(self, value: i16) -> bool {
        self.first_from(value) == Some(value)
    }

    pub fn first_from(self, value: i16) -> Option<i16> {
        let start = value.saturating_sub(self.least).max(0) as usize;
        (start / 64..self.bits.len()).find_map(|word| {
            let skipped = start.saturating_sub(word * 64);
            let bits = self.bits[word] >> skipped;
            (bits != 0).then(|| self.least + (word * 64 + skipped) as i16 + bits.trailing_zeros() as i16)
        })
    }

    fn insert(&mut self, index: i16) {
        self.bits[index as usize / 64] |= 1 << (index % 64);
    }
}

impl Field {
    pub fn none(&self) -> Values {
        Values { least: self.least, bits: [0; 4] }
    }

    pub fn all(&self) -> Values {
        let mut values = self.none();
        self.add(self.least, self.most, 1, &mut values);
        values
    }

    pub fn read(&self, text: &str) -> Result<Values, String> {
        let mut values = self.none();
        text.split(',').try_for_each(|member| self.read_member(member, &mut values)).map(|()| values)
    }

    pub fn read_member(&self, member: &str, values: &mut Values) -> Result<(), String> {
        let (range, step) = member.split_once('/').map_or((member, None), |(range, step)| (range, Some(step)));
        let (first, last) = match (range, range.split_once('-'), step) {
            ("*", ..) | ("", _, Some(_)) => (self.least, self.most),
            (_, Some((first, last)), _) => (self.value(first)?, self.value(last)?),
            (_, None, Some(_)) => (self.value(range)?, self.most),
            (_, None, None) => (self.value(range)?, self.value(range)?),
        };
        let step = step.map_or(Some(1), number).filter(|step| (1..=self.most).contains(step)).ok_or_else(|| {
            format!("`{member}` has no step that the {} can take; write one from 1 to {}", self.noun, self.most)
        })?;
        if last < first && self.cycle == 0 {
            return Err(format!("the range `{range}` runs backwards; write {last}-{first}"));
        }
        self.add(first, if last < first { last + self.cycle } else { last }, step, values);
        Ok(())
    }

    fn add(&self, first: i16, last: i16, step: i16, values: &mut Values) {
        for index in (first - self.least..=last - self.least).step_by(step as usize) {
            values.insert(index.checked_rem(self.cycle).unwrap_or(index));
        }
    }

    pub fn value(&self, text: &str) -> Result<i16, String> {
        let Self { noun, least, most, names, .. } = *self;
        let named = (least..).zip(names.split_whitespace()).find(|(_, name)| *name == text).map(|(value, _)| value);
        named.or(number(text)).filter(|value| (least..=most).contains(value)).ok_or_else(|| {
            let example = names.get(..3).map(|name| format!(", or a name such as {name}")).unwrap_or_default();
            format!("`{}` is no {noun}; write a number from {least} to {most}{example}", text.escape_debug())
        })
    }
}

/// Without a sign.
pub fn number(text: &str) -> Option<i16> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}
