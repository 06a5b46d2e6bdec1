//! How reads are shared among a group's replicas.

use std::time::Duration;

use mysql_async::prelude::Queryable;
use rhumb_tests::{RulesFile, eventually};

use crate::asking::await_running;
use crate::relay::Relay;
use crate::shop::{Shop, new_keys, servers_of};

const READS: usize = 400;

/// At this level, every read that can goes to a replica.
fn balance_by(name: &str) -> impl Fn(&mut RulesFile) {
    move |rules| {
        rules.user_options = "consistency = \"eventual\"".into();
        rules.group_options += &format!("balance = \"{name}\"\n");
    }
}

/// For a run of reads on group `a` that all went to replicas, whether each went to the second.
async fn choices(shop: &Shop) -> Vec<bool> {
    let ([key, _], second) = (new_keys(), shop.group("a").replicas[1].port());
    shop.await_rotation(key, &shop.group("a").followers().collect::<Vec<_>>()).await;
    let ports = servers_of(&mut shop.client().await, key, READS).await;
    ports.into_iter().filter(|&port| shop.is_replica(port)).map(|port| port == second).collect()
}

fn percent(choices: impl Iterator<Item = bool>) -> usize {
    choices.filter(|&is_chosen| is_chosen).count() * 100 / READS
}

fn changes(choices: &[bool]) -> impl Iterator<Item = bool> {
    choices.windows(2).map(|pair| pair[0] != pair[1])
}

#[tokio::test]
async fn random_shares_evenly_in_no_order() {
    let choices = choices(&Shop::open_with(balance_by("random")).await).await;
    assert!((35..=65).contains(&percent(changes(&choices))), "{choices:?}");
    assert!((35..=65).contains(&percent(choices.iter().copied())), "{choices:?}");
}

#[tokio::test]
async fn round_robin_takes_turns() {
    let choices = choices(&Shop::open_with(balance_by("round-robin")).await).await;
    assert!(percent(changes(&choices)) >= 90, "{choices:?}");
}

#[tokio::test]
async fn weighted_shares_by_weight() {
    let weigh = |rules: &mut RulesFile| {
        balance_by("weighted")(rules);
        rules.weights = vec![1, 4];
    };
    let choices = choices(&Shop::open_with(weigh).await).await;
    assert!((68..=92).contains(&percent(choices.iter().copied())), "{choices:?}");
}

#[tokio::test]
async fn fewest_in_flight_avoids_a_busy_replica() {
    let shop = Shop::open_with(balance_by("fewest-in-flight")).await;
    let ([key, _], replicas) = (new_keys(), &shop.group("a").replicas);
    let (busy, idle) = (&replicas[0], &replicas[1]);
    shop.await_rotation(key, &[busy, idle]).await;
    let mut blocker = busy.connect_as_admin().await.unwrap();
    blocker.query_drop("LOCK TABLES shop_1.likes WRITE").await.unwrap();
    let (mut client, sql) = (shop.client().await, format!("SELECT COUNT(*) FROM likes WHERE user_id = {key}"));
    let read_until_stuck = async {
        loop {
            client.query_drop(&sql).await.unwrap();
        }
    };
    let avoidance = async {
        await_running(busy, "likes", 1).await;
        shop.await_rotation(key, &[idle]).await;
        drop(blocker);
        shop.await_rotation(key, &[busy, idle]).await;
    };
    tokio::select! { () = read_until_stuck => {}, () = avoidance => {} }
}

#[tokio::test]
async fn lowest_response_time_avoids_a_distant_replica() {
    let shop = Shop::open().await;
    let ([key, _], replicas) = (new_keys(), &shop.group("a").replicas);
    let (distant, near) = (&replicas[0], &replicas[1]);
    let relay = Relay::before(distant, Duration::from_millis(30)).await;
    let rules = shop.rules_text_with(balance_by("lowest-response-time"));
    shop.serve(&rules.replace(&distant.url(), &distant.url_at(relay.port))).await;

    // The distant one is in the rotation, and yet passed over as soon as there is a choice.
    near.freeze().unwrap();
    shop.await_metric("rhumb_server_up", near, 0).await;
    let is_used = || async { servers_of(&mut shop.client().await, key, 1).await == [distant.port()] };
    eventually("a read to go to the distant replica", is_used).await;
    near.thaw().unwrap();
    shop.await_rotation(key, &[near]).await;
}
