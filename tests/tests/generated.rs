//! Generated SELECTs and writes get the answer of one database.
//!
//! `RHUMB_QUERIES` and `RHUMB_WRITES` set how many run, and `RHUMB_SEED` picks them and the rows. To watch a long run:
//!
//! ```text
//! RHUMB_QUERIES=100000 cargo test --release -p rhumb-tests --test generated -- --nocapture
//! ```

use std::cell::{Cell, RefCell};
use std::{env, fmt};

use futures_util::future::join_all;
use rhumb_tests::differential::{Differential, Form, Layout, Manner, Reader, Verdict};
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

    #[track_caller]
    fn assert_none_wrong_and_answered(&self, percent: u64) {
        assert_eq!(self.wrong, 0, "{self}");
        assert!(self.same > 0 && self.same * 100 >= self.total() * percent, "under {percent}% were answered: {self}");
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
            Ok(verdict) => println!("statement {number}: {verdict}\n"),
            Err(reason) => println!("statement {number}: INVALID {reason}\n"),
        }
        if self.total().is_multiple_of(PROGRESS_EVERY) {
            println!("so far {self}");
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { same, refused, wrong, invalid } = self;
        write!(f, "{} statements: {same} same, {refused} refused, {wrong} wrong, {invalid} invalid", self.total())
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[tokio::test]
async fn no_query_is_wrong_and_nearly_all_are_answered() {
    let seed = setting("RHUMB_SEED", 1);
    judge_queries(&Differential::start(seed).await, seed, setting("RHUMB_QUERIES", 500)).await;
}

#[tokio::test]
async fn no_write_is_wrong_and_nearly_all_are_made() {
    let seed = setting("RHUMB_SEED", 1);
    judge_writes(&Differential::start(seed).await, seed, setting("RHUMB_WRITES", 200)).await;
}

#[tokio::test]
async fn the_same_holds_with_several_tables_a_shard() {
    let seed = setting("RHUMB_SEED", 2);
    let shop = Differential::start_in(seed, Layout::Split).await;
    judge_queries(&shop, seed, setting("RHUMB_QUERIES", 100)).await;
    judge_writes(&shop, seed, setting("RHUMB_WRITES", 60)).await;
}

async fn judge_queries(shop: &Differential, seed: u64, queries: u64) {
    let (next, tally) = (Cell::new(0), RefCell::new(Tally::default()));
    let work = async |_| {
        let mut reader = Reader::connect(shop).await;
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
    tally.assert_none_wrong_and_answered(98);
}

async fn judge_writes(shop: &Differential, seed: u64, writes: u64) {
    let mut tally = Tally::default();
    for number in 0..writes {
        let form = if number % 2 == 0 { Form::Text } else { Form::Prepared };
        let manner = Manner { form, counts_found_rows: number % 4 >= 2 };
        tally.record(number, Ok(shop.judge_undone(&generator::writes(seed, number), manner).await));
    }
    println!("seed {seed} on {:?}, {tally}", shop.cluster().flavour());
    tally.assert_none_wrong_and_answered(95);
}
