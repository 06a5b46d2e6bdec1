//! Generated SELECTs get the answer of one database.
//!
//! `RHUMB_QUERIES` sets how many run, and `RHUMB_SEED` picks the queries and the rows. To watch a long run:
//!
//! ```text
//! RHUMB_QUERIES=100000 cargo test --release -p rhumb-tests --test generated -- --nocapture
//! ```

use std::cell::{Cell, RefCell};
use std::{env, fmt};

use futures_util::future::join_all;
use rhumb_tests::differential::{Differential, Form, Reader, Verdict};
use rhumb_tests::generator;

const WORKERS: usize = 4;
const PROGRESS_EVERY: u64 = 1000;

#[derive(Default)]
struct Tally {
    same: u64,
    refused: u64,
    wrong: u64,
    /// Rejected by the reference.
    invalid: u64,
}

impl Tally {
    fn total(&self) -> u64 {
        self.same + self.refused + self.wrong + self.invalid
    }

    fn record(&mut self, number: u64, judged: Result<Verdict, String>) {
        match &judged {
            Ok(Verdict::Same) => self.same += 1,
            Ok(Verdict::Refused(_)) => self.refused += 1,
            Ok(Verdict::Wrong(_)) => self.wrong += 1,
            Err(_) => self.invalid += 1,
        }
        match judged {
            Ok(Verdict::Same) => {}
            Ok(verdict) => println!("query {number}: {verdict}\n"),
            Err(reason) => println!("query {number}: INVALID {reason}\n"),
        }
        if self.total().is_multiple_of(PROGRESS_EVERY) {
            println!("so far {self}");
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { same, refused, wrong, invalid } = self;
        write!(f, "{} queries: {same} same, {refused} refused, {wrong} wrong, {invalid} invalid", self.total())
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[tokio::test]
async fn none_is_wrong_and_nearly_all_are_answered() {
    let (queries, seed) = (setting("RHUMB_QUERIES", 500), setting("RHUMB_SEED", 1));
    let shop = Differential::start(seed).await;
    let (next, tally) = (Cell::new(0), RefCell::new(Tally::default()));
    let work = async |_| {
        let mut reader = Reader::connect(&shop).await;
        while next.get() < queries {
            let number = next.replace(next.get() + 1);
            let form = if number % 2 == 0 { Form::Text } else { Form::Prepared };
            let judged = reader.judge(&generator::query(seed, number), form).await;
            tally.borrow_mut().record(number, judged);
        }
    };
    join_all((0..WORKERS).map(work)).await;

    let tally = tally.into_inner();
    println!("seed {seed} on {:?}, {tally}", shop.cluster().flavour());
    assert_eq!(tally.wrong, 0, "{tally}");
    assert!(tally.same > 0 && tally.same * 100 >= queries * 98, "fewer than 98% were answered: {tally}");
}
