//! A promotion that opens at 10:00 local time in each of 3,000 cities.
//!
//! ```sh
//! cargo run -p rhumb-sdk --example promotion -- add-cities              # or: add-cities "0/20 * * * * ?"
//! cargo run -p rhumb-sdk --example promotion -- serve                   # in as many terminals as you like
//! cargo run -p rhumb-sdk --example promotion -- triggers open_promotion
//! ```

mod promotion;

use std::process::ExitCode;

use rhumb_sdk::{Error, Jobs, Schedules};

#[tokio::main]
async fn main() -> ExitCode {
    let url = std::env::var("RHUMB_URL").unwrap_or_else(|_| "mysql://app:app@127.0.0.1:3307/shop".to_owned());
    let (jobs, mut arguments) = (Jobs::new(url).with(promotion::job()), std::env::args().skip(1));
    if arguments.next().as_deref() != Some("add-cities") {
        return jobs.main().await;
    }
    match add_cities(&jobs, arguments.next().as_deref().unwrap_or(promotion::TEN_OCLOCK)).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Any program may do this at any time. Running schedulers see the change at once.
async fn add_cities(jobs: &Jobs, opening: &str) -> Result<(), Error> {
    let (schedules, cities) = (Schedules::new(&jobs.client()?), promotion::cities(&opening.parse()?)?);
    schedules.publish(jobs).await?;
    println!("adding {} cities, which open at `{opening}` local time", cities.len());
    schedules.add("open_promotion", cities).await
}
