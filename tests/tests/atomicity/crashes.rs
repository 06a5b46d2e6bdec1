//! Concurrent bank transfers, while the proxy and the primaries are killed again and again.
//!
//! `RHUMB_KILLS=1000` gives the long form, whose counts `--nocapture` shows. `RHUMB_SEED` picks other faults.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::{join, join_all};
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, connect};

use crate::bank::{Bank, Receipt};
use crate::faults::{Fault, schedule};
use crate::fixture::{await_recovery, await_service, builder, start};
use crate::transfer::{Answer, Form, Transfer};

const TELLERS: usize = 4;
const ACCOUNTS_A_GROUP: usize = 32;
const FAULTS_A_SHIFT: usize = 15;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[derive(Default)]
struct Tally {
    faults: BTreeMap<String, usize>,
    transfers: BTreeMap<String, usize>,
    slowest_recovery: Duration,
}

/// The time between two audits.
struct Shift<'a> {
    cluster: &'a Cluster,
    bank: Bank,
    latest_fault: RefCell<String>,
    is_over: Cell<bool>,
}

impl Shift<'_> {
    async fn teller(&self, mut random: Rng) -> Vec<Receipt> {
        let (mut connection, mut receipts) = (None, Vec::new());
        while !self.is_over.get() {
            tokio::time::sleep(Duration::from_millis(random.u64(..10))).await;
            let Some(client) = &mut connection else {
                connection = connect(&self.cluster.url()).await.ok();
                continue;
            };
            let mut accounts = [0, 1].map(|group| self.bank.rows[random.usize(..ACCOUNTS_A_GROUP)][group]);
            random.shuffle(&mut accounts);
            let transfer = Transfer::new(Form::BOTH[random.usize(..2)], &accounts);
            let answer = transfer.send(client).await;
            if answer != Answer::Acknowledged {
                if client.query_drop("ROLLBACK").await.is_err() {
                    connection = None;
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            receipts.push(Receipt { transfer, answer, during: self.latest_fault.borrow().clone() });
        }
        receipts
    }

    async fn saboteur(&self, faults: &[Fault], random: &mut Rng, tally: &mut Tally) {
        for fault in faults {
            self.latest_fault.replace(fault.to_string());
            fault.strike(self.cluster, random).await;
            *tally.faults.entry(fault.to_string()).or_default() += 1;
            // Now and then the next fault meets the recovery from this one.
            if random.u8(..5) > 0 {
                tally.slowest_recovery = tally.slowest_recovery.max(await_recovery(self.cluster).await);
            }
        }
        self.is_over.set(true);
    }
}

/// `RHUMB_KILLS` overrides `kills`.
pub async fn crash_and_audit(cluster: &Cluster, kills: usize) {
    let (kills, seed) = (setting("RHUMB_KILLS", kills), setting("RHUMB_SEED", 1));
    let (mut random, mut tally) = (Rng::with_seed(seed as u64), Tally::default());
    for (number, faults) in schedule(kills, &mut random).chunks(FAULTS_A_SHIFT).enumerate() {
        // In every other shift, two proxies race to recover.
        let _rival = if number % 2 == 1 { Some(cluster.start_another_proxy().await) } else { None };
        await_service(cluster).await;
        let bank = Bank::open(cluster, ACCOUNTS_A_GROUP).await;
        let shift = Shift { cluster, bank, latest_fault: RefCell::default(), is_over: Cell::new(false) };
        let tellers = join_all((0..TELLERS).map(|_| shift.teller(random.fork())));
        let (receipts, ()) = join(tellers, shift.saboteur(faults, &mut random, &mut tally)).await;
        let receipts: Vec<_> = receipts.into_iter().flatten().collect();
        assert!(receipts.iter().any(|receipt| receipt.answer == Answer::Acknowledged), "{:?}", receipts.last());
        for (receipt, is_applied) in receipts.iter().zip(shift.bank.audit(cluster, &receipts).await) {
            let outcome = format!("{}, {}", receipt.answer.name(), if is_applied { "applied" } else { "absent" });
            *tally.transfers.entry(outcome).or_default() += 1;
        }
        println!("audited after {} faults", tally.faults.values().sum::<usize>());
        // The taps' logs would grow without end.
        drop(["a", "b"].map(|group| cluster.tap(group).take_traffic()));
    }
    println!("{kills} kills on {:?}, seed {seed}; slowest recovery {:.1?}", cluster.flavour(), tally.slowest_recovery);
    tally.faults.iter().chain(&tally.transfers).for_each(|(what, count)| println!("{count:8}  {what}"));
}

#[tokio::test]
async fn transfers_stay_whole_through_kills() {
    crash_and_audit(&start(builder()).await, 20).await;
}
