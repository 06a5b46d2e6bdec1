//! Changes of primary under a load of transfers.

use std::cell::RefCell;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Moment, connect};

use crate::bank::{Bank, Receipt};
use crate::crowd::Crowd;
use crate::shop::{self, Shop};
use crate::transfer::{Answer, Form, Transfer};

/// The groups of each teller's payer and payee, and its form.
const TELLERS: [([usize; 2], Form); 7] = [
    ([0, 0], Form::Statement),
    ([1, 1], Form::Statement),
    ([0, 0], Form::Transaction),
    ([0, 1], Form::Statement),
    ([1, 0], Form::Statement),
    ([0, 1], Form::Transaction),
    ([1, 0], Form::Transaction),
];

/// A read may fail with its primary, but must not miss what was acknowledged.
async fn is_missed(reader: &mut Conn, Transfer { id, legs, .. }: &Transfer) -> bool {
    let sql =
        format!("SELECT COUNT(*) FROM ledger WHERE account IN ({}, {}) AND transfer = {id}", legs[0].0, legs[1].0);
    reader.query_first(sql).await.is_ok_and(|lines| lines != Some(legs.len()))
}

/// Makes transfers through `urls` while each of `events` happens in turn, and then audits them.
async fn transfer_through<E: Copy + std::fmt::Debug>(
    cluster: &Cluster,
    urls: &[String],
    events: &[E],
    happen: impl AsyncFn(E),
) -> Vec<Receipt> {
    let (bank, crowd) = (Bank::open(cluster, 2 * TELLERS.len()).await, Crowd::of(TELLERS.len()));
    let latest = RefCell::new(String::new());
    let teller = async |number: usize| {
        let (([payer, payee], form), mut receipts) = (TELLERS[number], Vec::new());
        let accounts = [bank.rows[2 * number][payer], bank.rows[2 * number + 1][payee]];
        let mut client = connect(&urls[number % urls.len()]).await.unwrap();
        let mut readers = try_join_all(urls.iter().map(|url| connect(url))).await.unwrap();
        while crowd.goes_on() {
            let transfer = Transfer::new(form, &accounts);
            let answer = transfer.send(&mut client).await;
            if answer == Answer::Acknowledged {
                crowd.note_success(number);
                let missed = join_all(readers.iter_mut().map(|reader| is_missed(reader, &transfer))).await;
                assert!(!missed.contains(&true), "by proxy, {missed:?} missed {transfer:?} around {}", latest.borrow());
            } else {
                client.query_drop("ROLLBACK").await.unwrap();
            }
            receipts.push(Receipt { transfer, answer, during: latest.borrow().clone() });
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..6))).await;
        }
        receipts
    };
    let disturbance = async {
        for &event in events {
            latest.replace(format!("{event:?}"));
            happen(event).await;
            crowd.await_progress().await;
        }
    };
    let receipts: Vec<_> = crowd.work_through(teller, disturbance).await.into_iter().flatten().collect();
    bank.audit(cluster, &receipts).await;
    receipts
}

/// Each group goes to a replica and back, under two proxies.
async fn switch_over_and_back(cluster: &Cluster) {
    let other = cluster.start_another_proxy().await;
    let switch = async |(name, heir)| {
        let group = cluster.group(name);
        group.switch_over(group.members().nth(heir).unwrap()).await.unwrap();
    };
    let events = [("a", 1), ("b", 2), ("a", 0), ("b", 0)];
    let receipts = transfer_through(cluster, &[cluster.url(), other.url()], &events, switch).await;
    let is_held = |receipt: &&Receipt| {
        let [payer, payee] = [0, 1].map(|leg| receipt.transfer.legs[leg].0 % shop::SHARDS);
        receipt.transfer.form == Form::Statement && payer == payee
    };
    let refused: Vec<_> =
        receipts.iter().filter(is_held).filter(|receipt| receipt.answer != Answer::Acknowledged).collect();
    assert!(refused.is_empty(), "autocommit writes that were not held: {refused:#?}\n{}", cluster.proxy_log());
    cluster.catch_up().await;
}

/// The old primary refuses to commit a prepared branch, which is then finished on its heir.
async fn switch_over_within_a_commit(cluster: &Cluster) {
    let (group, other, bank) = (cluster.group("b"), cluster.start_another_proxy().await, Bank::open(cluster, 1).await);
    let (transfer, mut readers) =
        (Transfer::new(Form::Transaction, &bank.rows[0]), [cluster.client().await, other.client().await]);
    let trap = cluster.tap("b").arm(Moment::Before, |sql| sql.starts_with("XA COMMIT"));
    let switch = async {
        let held = trap.sprung().await;
        group.leader().set_read_only(true).await.unwrap();
        held.release();
        tokio::time::sleep(Duration::from_millis(500)).await;
        group.switch_over(&group.replicas[0]).await.unwrap();
    };
    let commit = async {
        assert_eq!(transfer.send(&mut cluster.client().await).await, Answer::Acknowledged);
        join_all(readers.iter_mut().map(|reader| is_missed(reader, &transfer))).await
    };
    assert_eq!(tokio::join!(commit, switch).0, [false; 2], "whether each proxy missed the transfer");
    bank.audit(cluster, &[Receipt { transfer, answer: Answer::Acknowledged, during: "a switch-over".into() }]).await;
    group.switch_over(&group.primary).await.unwrap();
}

#[tokio::test]
async fn a_planned_switch_over_loses_no_write_and_repeats_none() {
    let shop = Shop::open().await;
    switch_over_and_back(&shop).await;
}

#[tokio::test]
async fn with_semi_sync_no_change_of_primary_tears_a_transfer() {
    let cluster = shop::start(shop::builder().semi_sync_replicas().replicas_a_group(2).taps()).await;
    cluster.start_proxy().await;
    switch_over_within_a_commit(&cluster).await;
    switch_over_and_back(&cluster).await;

    let replace = async |(name, is_killed)| {
        match is_killed {
            true => cluster.primary(name).kill(),
            false => cluster.primary(name).freeze().unwrap(),
        }
        cluster.group(name).fail_over().await.unwrap();
    };
    transfer_through(&cluster, &[cluster.url()], &[("a", true), ("b", false)], replace).await;
}
