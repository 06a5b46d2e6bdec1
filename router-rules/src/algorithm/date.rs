use std::any::Any;
use std::fmt;

use super::{Algorithm, Kind, Options, SHARDS};
use crate::fault::{counted, quoted};
use crate::key::date_of;
use crate::read::{Field, Node, Shape};
use crate::{Key, Reads};

pub const KIND: Kind = Kind {
    name: "date",
    about: "Each shard in turn holds one period of days or months.",
    fields: &[
        Field::required("start", Shape::Date, "The first day of the first shard's period."),
        Field::required("every", Shape::Text, "The length of a period, such as \"10 days\" or \"1 month\"."),
        Field::new("cycle", Shape::Flag, "Whether the first shard follows the last again. By default none does."),
        Field::new("earliest", Shape::Date, "From this day until `start`, dates are on the first shard too."),
        SHARDS,
    ],
    read,
};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Periods {
    start: i128,
    length: u32,
    unit: Unit,
    cycles: bool,
    earliest: Option<i128>,
    places: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Unit {
    Day,
    Month,
}

fn read(options: &Options) -> Option<Box<dyn Algorithm>> {
    let section = options.section;
    let start = section.required("start", "start = 2024-01-01").and_then(|node| Some((node, node.day()?)));
    let every = section.required("every", "every = \"1 month\"").and_then(length);
    let cycles = section.optional("cycle").and_then(Node::flag).unwrap_or(false);
    let earliest = section.optional("earliest").and_then(|node| Some((node, node.day()?)));
    let ((start_node, start), (length, unit)) = start.zip(every)?;
    if unit == Unit::Month && date_of(start).day() != 1 {
        return start_node
            .refuse("months start on their first day", format!("Write {}", date_of(start).first_of_month()));
    } else if let Some((node, _)) = earliest.filter(|&(_, earliest)| earliest > start) {
        return node.refuse("`earliest` is after `start`", "Write an earlier date, or remove it");
    }
    Some(Box::new(Periods {
        start,
        length,
        unit,
        cycles,
        earliest: earliest.map(|(_, day)| day),
        places: options.places,
    }))
}

fn length(node: Node) -> Option<(u32, Unit)> {
    let text = node.text("1 month")?.trim().to_ascii_lowercase();
    let (count, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let count = if count.is_empty() { Some(1) } else { count.parse::<u16>().ok().filter(|&count| count > 0) };
    match (count.map(u32::from), unit.trim().trim_end_matches('s')) {
        (Some(count), "day") => Some((count, Unit::Day)),
        (Some(count), "week") => Some((count * 7, Unit::Day)),
        (Some(count), "month") => Some((count, Unit::Month)),
        (Some(count), "year") => Some((count * 12, Unit::Month)),
        _ => {
            node.refuse(format!("{} is not a period", quoted(&text)), "Write a number of days, weeks, months or years")
        }
    }
}

impl Periods {
    /// Counted from the one at `start`. It never falls as the day rises.
    fn period(&self, day: i128) -> i128 {
        let units = |day| match (self.unit, date_of(day)) {
            (Unit::Day, _) => day,
            (Unit::Month, date) => i128::from(date.year()) * 12 + i128::from(date.month()),
        };
        let period = units(day).saturating_sub(units(self.start)).div_euclid(self.length.into());
        if self.earliest.is_some() { period.max(0) } else { period }
    }

    fn place_of(&self, period: i128) -> Option<u32> {
        let place = period.rem_euclid(self.places.into());
        (self.cycles || place == period).then_some(place as u32)
    }
}

impl Algorithm for Periods {
    fn reads(&self) -> Reads {
        Reads::Day
    }

    fn place(&self, key: Key) -> Option<u32> {
        self.place_of(self.period(key.number().filter(|&day| Some(day) >= self.earliest)?))
    }

    fn places_between(&self, low: i128, high: i128) -> Option<Vec<u32>> {
        let first = if self.cycles { self.period(low) } else { self.period(low).max(0) };
        Some(
            (first..=self.period(high)).take(self.places as usize).filter_map(|period| self.place_of(period)).collect(),
        )
    }

    fn extends(&self, earlier: &dyn Any) -> bool {
        earlier.downcast_ref::<Self>().is_some_and(|earlier| {
            !self.cycles && earlier.places <= self.places && Self { places: earlier.places, ..*self } == *earlier
        })
    }
}

impl fmt::Display for Periods {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let period = counted(self.length as usize, if self.unit == Unit::Day { "day" } else { "month" });
        let earliest = self.earliest.map(|day| format!(", the first also from {}", date_of(day))).unwrap_or_default();
        let cycle = if self.cycles { ", in a cycle" } else { "" };
        write!(formatter, "{period} a shard from {}{earliest}{cycle}", date_of(self.start))
    }
}
