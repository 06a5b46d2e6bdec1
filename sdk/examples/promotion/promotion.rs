//! One job, and one trigger for each city.

use std::time::Duration;

use rhumb_sdk::{Context, Error, Job, Schedule, Trigger};

pub const TEN_OCLOCK: &str = "0 0 10 * * ?";
const CITIES: usize = 3000;
/// A real program reads its cities from a table.
const ZONES: [&str; 6] =
    ["Asia/Shanghai", "Asia/Urumqi", "Asia/Kolkata", "Europe/Berlin", "America/New_York", "Australia/Sydney"];

pub fn job() -> Job {
    let open = |context: Context| async move {
        let city = context.parameter("city").ok_or("the run has no city")?;
        context.log(format_args!("the promotion opens in city {city}"));
        Ok(())
    };
    // The 500 cities of a zone share their moment. These two spread them over 5 seconds, with 200 at once at most.
    Job::once("open_promotion", open).parameter("city", 0).jitter(Duration::from_secs(5)).max_runs(200)
}

/// Each city reads `opening` in its own zone.
pub fn cities(opening: &Schedule) -> Result<Vec<Trigger>, Error> {
    let trigger = |(city, zone)| {
        Ok(Trigger::new(format!("city-{city:04}"), opening.clone().timezone(zone)?).parameter("city", city))
    };
    ZONES.into_iter().cycle().take(CITIES).enumerate().map(trigger).collect()
}
