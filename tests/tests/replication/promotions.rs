//! Which member the proxy takes for the primary, and when it takes none.

use std::time::Duration;

use mysql_async::Row;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Server, eventually};

use crate::asking::{assert_contains, error_of, one, rows, run};
use crate::relay::Relay;
use crate::shop::{Shop, add_note, address, new_keys, note};

async fn open_impatient() -> Shop {
    Shop::open_with(|rules| rules.proxy_options = "switch_wait_ms = 200".into()).await
}

/// It needs the primary, and leaves nothing on a server that should not have been written to.
fn locking_read(key: i64) -> String {
    format!("SELECT port FROM servers WHERE user_id = {key} FOR UPDATE")
}

async fn await_primary(shop: &Shop, primary: &Server) {
    let sql = locking_read(new_keys()[0]);
    let is_used = || async { shop.client().await.query_first(&sql).await.is_ok_and(|row| row == Some(primary.port())) };
    eventually(&format!("port {} to be the primary of group a", primary.port()), is_used).await;
}

/// Waits until group `a` is refused with all of these words, and then has a write refused too.
async fn await_refusal(shop: &Shop, words: &[&str]) {
    let ([on_a, on_b], mut client) = (new_keys(), shop.client().await);
    let has_words = |message: String| words.iter().all(|words| message.contains(words));
    let is_refused = || async {
        shop.client().await.query_drop(locking_read(on_a)).await.is_err_and(|error| has_words(error.to_string()))
    };
    eventually(&format!("a refusal with {words:?}"), is_refused).await;
    error_of(&mut client, &add_note(on_a, "")).await;
    run(&mut client, &add_note(on_b, "")).await;
}

async fn assert_writes_reach(shop: &Shop, primary: &Server) {
    let [key, _] = new_keys();
    run(&mut shop.client().await, &add_note(key, "new")).await;
    let sql = format!("SELECT body FROM shop_1.notes WHERE user_id = {key}");
    assert_eq!(one::<String>(&mut primary.connect().await.unwrap(), &sql).await, "new");
}

#[tokio::test]
async fn a_switch_over_is_followed_by_a_running_proxy_and_by_a_new_one_with_the_old_rules() {
    let shop = Shop::open().await;
    let (group, [key, _], mut client) = (shop.group("a"), new_keys(), shop.client().await);
    let (old, heir) = (&group.primary, &group.replicas[1]);
    run(&mut client, &format!("BEGIN; {}", add_note(key, "cut short"))).await;
    group.switch_over(heir).await.unwrap();
    await_primary(&shop, heir).await;
    error_of(&mut client, "COMMIT").await;
    assert_eq!(note(&mut client, key).await, None);

    for is_new in [false, true] {
        if is_new {
            shop.start_proxy().await;
        }
        assert_writes_reach(&shop, heir).await;
        let shard: Row = rows(&mut shop.client().await, "SHOW SHARDS").await.remove(0);
        assert_eq!(shard.get("primary"), Some(address(heir)));
        assert_contains(&shard.get::<String, _>("replicas").unwrap(), &address(old));
        shop.await_metric("rhumb_server_primary", heir, 1).await;
        shop.await_metric("rhumb_server_primary", old, 0).await;
        shop.await_rotation(key, &[old, &group.replicas[0]]).await;
    }
}

#[tokio::test]
async fn of_two_writable_members_neither_is_used() {
    let shop = open_impatient().await;
    let (primary, replica) = (shop.primary("a"), shop.replica("a"));
    replica.set_read_only(false).await.unwrap();
    await_refusal(&shop, &[&address(primary), &address(replica), "writable"]).await;
    replica.set_read_only(true).await.unwrap();
    await_primary(&shop, primary).await;
    assert_writes_reach(&shop, primary).await;
}

#[tokio::test]
async fn an_old_primary_that_restarts_writable_is_not_followed() {
    let shop = open_impatient().await;
    let (group, old) = (shop.group("a"), shop.primary("a"));
    old.kill();
    await_refusal(&shop, &[&address(old)]).await;
    for replica in group.followers() {
        let is_read_only: bool = one(&mut replica.connect().await.unwrap(), "SELECT @@read_only").await;
        assert!(is_read_only, "the proxy has promoted a replica");
    }
    let heir = group.fail_over().await.unwrap();
    await_primary(&shop, heir).await;
    // This one never saw the old primary.
    shop.start_proxy().await;
    assert_writes_reach(&shop, heir).await;

    old.restart().await.unwrap();
    await_refusal(&shop, &[&address(old), &address(heir)]).await;
    heir.freeze().unwrap();
    await_refusal(&shop, &[&address(old), "was not seen being promoted"]).await;
    heir.thaw().unwrap();
    group.rejoin(old).await.unwrap();
    await_primary(&shop, heir).await;
}

#[tokio::test]
async fn a_promoted_replica_must_first_apply_its_relay_log() {
    let shop = open_impatient().await;
    let (old, heir, [key, _]) = (shop.primary("a"), shop.replica("a"), new_keys());
    heir.pause_replication().await.unwrap();
    run(&mut shop.client().await, &add_note(key, "received")).await;
    heir.receive_from(old).await.unwrap();
    old.set_read_only(true).await.unwrap();
    heir.set_read_only(false).await.unwrap();
    await_refusal(&shop, &[&address(heir), "relay log"]).await;
    let report = shop.rhumb(&["plan", shop.rules_path()]).await.failed();
    assert!(report.contains(&address(heir)) && report.contains("relay log"), "{report}");

    heir.resume_replication().await.unwrap();
    await_primary(&shop, heir).await;
    assert_eq!(note(&mut shop.client().await, key).await.as_deref(), Some("received"));
}

/// As with a cloud service, the rules list only the address of the writable server.
#[tokio::test]
async fn an_address_that_moves_to_the_new_primary_is_followed() {
    let shop = Shop::open().await;
    let (group, old, heir) = (shop.group("a"), shop.primary("a"), shop.replica("a"));
    let relay = Relay::before(old, Duration::ZERO).await;
    let rules = shop.rules_text().replace(&old.url(), &old.url_at(relay.port).replace("127.0.0.1", "localhost"));
    shop.serve(&rules.lines().filter(|line| !line.starts_with("replicas")).collect::<Vec<_>>().join("\n")).await;
    assert_writes_reach(&shop, old).await;
    group.switch_over(heir).await.unwrap();
    relay.move_to(heir);
    await_primary(&shop, heir).await;
    assert_writes_reach(&shop, heir).await;
}
