use std::fmt;

use super::{Algorithm, Kind, SHARDS};
use crate::key::date_of;
use crate::{Key, Reads};

pub const KIND: Kind = Kind {
    name: "day_of_month",
    about: "(the day of the month - 1) % the number of shards.",
    fields: &[SHARDS],
    read: |options| Some(Box::new(DayOfMonth(options.places))),
};

#[derive(Debug, PartialEq)]
struct DayOfMonth(u32);

impl Algorithm for DayOfMonth {
    fn reads(&self) -> Reads {
        Reads::Day
    }

    fn place(&self, key: Key) -> Option<u32> {
        Some((date_of(key.number()?).day() as u32 - 1) % self.0)
    }

    fn places_used(&self) -> Option<Vec<u32>> {
        Some((0..self.0.min(31)).collect())
    }
}

impl fmt::Display for DayOfMonth {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(KIND.name)
    }
}
