//! At the default level, a read sees every acknowledged write, on any connection and through any proxy.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Flavour, connect};
use rustix::process::Signal;

use crate::asking::{assert_contains, read_note, rows, run};
use crate::shop::{self, Shop, add_note, bulk_keys, new_keys, note, server_of};

const LANES: usize = 8;
/// Longer than a proxy takes to find that it is alone.
const SOLITUDE: Duration = Duration::from_millis(2600);

/// Each pair has a key of its own, so that no earlier write sends its read to the primary. Half of the lanes write
/// through the first URL and read through the second, and the others the other way. Gives the keys.
async fn write_then_read(urls: [&str; 2], pairs: usize, rereads: bool) -> Vec<i64> {
    let lane = async |lane: usize| {
        let (mut writer, mut reader) =
            (connect(urls[lane % 2]).await.unwrap(), connect(urls[1 - lane % 2]).await.unwrap());
        let mut keys = Vec::new();
        for pair in 0..pairs / LANES {
            let key = bulk_keys()[pair % 2];
            keys.push(key);
            run(&mut writer, &add_note(key, "new")).await;
            let seen = match lane < LANES / 2 {
                true => note(&mut reader, key).await,
                false => reader.exec_first("SELECT body FROM notes WHERE user_id = ?", (key,)).await.unwrap(),
            };
            assert!(seen.is_some(), "a stale read in pair {pair} of lane {lane}");
            if rereads {
                // Writes of every age, so also those that the replicas are applying just now.
                let age = fastrand::usize(..=pair.min(1 << fastrand::u8(..7)));
                assert_seen(&mut reader, &[keys[pair - age]]).await;
            }
        }
        keys
    };
    join_all((0..LANES).map(lane)).await.concat()
}

async fn assert_seen(reader: &mut Conn, keys: &[i64]) {
    for &key in keys {
        assert!(note(reader, key).await.is_some(), "a stale read of {key}");
    }
}

async fn assert_stays_seen(reader: &mut Conn, keys: &[i64]) {
    let start = Instant::now();
    while start.elapsed() < SOLITUDE {
        assert_seen(reader, keys).await;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Shows that a read on a replica would have been stale.
async fn assert_unreplicated(client: &mut Conn, keys: &[i64]) {
    for key in keys.iter().step_by(keys.len().div_ceil(20)) {
        assert_eq!(rows::<String>(client, &format!("/*rhumb:replica*/ {}", read_note(*key))).await, [""; 0]);
    }
}

async fn write_on_both_groups(writer: &mut Conn) -> [i64; 2] {
    let keys = new_keys();
    for key in keys {
        run(writer, &add_note(key, "new")).await;
    }
    keys
}

/// First as a race with live replicas, and then with paused ones.
async fn assert_no_pair_is_stale(shop: &Shop, urls: [&str; 2]) {
    let before = shop.replica_reads().await;
    write_then_read(urls, 2_000, true).await;
    assert!(shop.replica_reads().await > before, "no read went to a replica");

    shop.pause_replicas().await;
    let keys = write_then_read(urls, 10_000, false).await;
    assert_eq!(keys.len(), 10_000);
    assert_unreplicated(&mut shop.client().await, &keys).await;
}

#[tokio::test]
async fn no_pair_of_write_and_read_is_stale_on_a_lone_proxy() {
    let shop = Shop::open().await;
    shop.await_lone_proxy().await;
    assert_no_pair_is_stale(&shop, [&shop.url(); 2].map(String::as_str)).await;
}

#[tokio::test]
async fn no_pair_of_write_and_read_is_stale_across_two_proxies() {
    let shop = Shop::open().await;
    let other = shop.start_another_proxy().await;
    assert_no_pair_is_stale(&shop, [&shop.url(), &other.url()]).await;
}

#[tokio::test]
async fn a_proxy_that_comes_and_goes_hides_nothing_from_a_lone_one() {
    let shop = Shop::open().await;
    shop.await_lone_proxy().await;
    shop.pause_replicas().await;
    let mut veteran = shop.client().await;
    let earlier = write_on_both_groups(&mut veteran).await;

    let newcomer = shop.start_another_proxy().await;
    let mut client = newcomer.client().await;
    assert_seen(&mut client, &earlier).await;
    let later = write_on_both_groups(&mut client).await;
    assert_seen(&mut veteran, &later).await;
    newcomer.kill();
    assert_stays_seen(&mut veteran, &later).await;
    assert_unreplicated(&mut veteran, &later).await;

    // This time the lone one sleeps through the other's whole life.
    shop.resume_replicas().await;
    shop.await_lone_proxy().await;
    shop.pause_replicas().await;
    shop.signal_proxy(Signal::STOP);
    newcomer.start().await;
    let unseen = write_on_both_groups(&mut newcomer.client().await).await;
    newcomer.kill();
    shop.signal_proxy(Signal::CONT);
    assert_stays_seen(&mut veteran, &unseen).await;
}

#[tokio::test]
async fn a_proxy_that_was_killed_and_restarted_hides_none_of_its_earlier_writes() {
    let shop = Shop::open().await;
    shop.pause_replicas().await;
    let keys = write_on_both_groups(&mut shop.client().await).await;
    shop.start_proxy().await;
    let mut client = shop.client().await;
    assert_stays_seen(&mut client, &keys).await;
    assert_unreplicated(&mut client, &keys).await;
}

#[tokio::test]
async fn writers_that_go_around_the_proxy_are_seen_if_the_rules_tell_of_them() {
    let shop = Shop::open_with(|rules| rules.proxy_options = "outside_writers = true".into()).await;
    let (mut client, [key, _]) = (shop.client().await, new_keys());
    tokio::time::sleep(SOLITUDE).await;
    shop.await_rotation(key, &shop.group("a").followers().collect::<Vec<_>>()).await;
    shop.pause_replicas().await;
    run(&mut shop.shard(1).await, &add_note(key, "new")).await;
    assert_seen(&mut client, &[key]).await;
    assert_unreplicated(&mut client, &[key]).await;
}

#[tokio::test]
async fn without_gtids_reads_stay_correct_and_check_says_what_to_enable() {
    let cluster = shop::start(shop::builder().one_group().replicas().without_gtids()).await;
    cluster.start_proxy().await;
    let (mut client, url) = (cluster.client().await, cluster.url());
    let keys = write_then_read([&url, &url], 200, true).await;
    assert_stays_seen(&mut client, &keys[..1]).await;
    cluster.replica("a").pause_replication().await.unwrap();
    let keys = write_then_read([&url, &url], 200, true).await;
    assert_unreplicated(&mut client, &keys).await;

    let report = cluster.rhumb(&["check", cluster.rules_path(), "--connect"]).await.failed();
    match cluster.flavour() {
        Flavour::MariaDb => assert_contains(&report, "MASTER_USE_GTID = slave_pos"),
        Flavour::MySql => {
            assert_contains(&report, "gtid_mode = ON");
            assert_eq!(server_of(&mut client, new_keys()[0]).await, cluster.primary("a").port());
        }
    }
}
