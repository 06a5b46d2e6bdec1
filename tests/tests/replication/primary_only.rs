//! Named locks and stored functions run on a primary, whatever the level or the hint.

use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::eventually;

use crate::asking::{assert_contains, error_of, one, run};
use crate::shop::{Shop, add_note, new_keys, note};

async fn takes_lock(client: &mut Conn, hint: &str) -> bool {
    one(client, &format!("{hint} SELECT GET_LOCK('report', 0)")).await
}

#[tokio::test]
async fn a_named_lock_keeps_out_every_other_client_until_it_is_released_or_its_holder_leaves() {
    let shop = Shop::open_with(|rules| rules.user_options = "consistency = \"eventual\"".into()).await;
    let other = shop.start_another_proxy().await;
    shop.await_rotation(new_keys()[0], &shop.group("a").followers().collect::<Vec<_>>()).await;
    let mut holder = shop.client().await;
    assert!(takes_lock(&mut holder, "/*rhumb:replica*/").await && takes_lock(&mut holder, "").await);
    run(&mut holder, &format!("BEGIN; {}; ROLLBACK", add_note(new_keys()[1], ""))).await;
    for database in ["shop", "shop:5", "shop@replica"] {
        assert!(!takes_lock(&mut shop.client_of(database).await, "").await, "in {database}");
        assert!(!takes_lock(&mut other.client_of(database).await, "").await, "in {database} of another proxy");
    }

    let mut rival = other.client().await;
    for is_free in [false, true] {
        assert_eq!(holder.exec_first("SELECT RELEASE_LOCK(?)", ("report",)).await.unwrap(), Some(1));
        assert_eq!(takes_lock(&mut rival, "").await, is_free);
    }
    drop(rival);
    eventually("the lock to go with its holder", || async { takes_lock(&mut shop.client().await, "").await }).await;
}

#[tokio::test]
async fn a_session_hears_that_a_switch_over_has_cost_it_a_named_lock() {
    let shop = Shop::open().await;
    let (mut holder, heir) = (shop.client().await, shop.replica("a"));
    assert!(takes_lock(&mut holder, "").await);
    shop.group("a").switch_over(heir).await.unwrap();
    shop.await_metric("rhumb_server_primary", heir, 1).await;
    assert!(takes_lock(&mut shop.client().await, "").await);
    assert_contains(&error_of(&mut holder, &add_note(new_keys()[1], "")).await.message, "named locks");
}

#[tokio::test]
async fn a_stored_function_writes_on_the_primary_and_never_from_a_session_pinned_to_replicas() {
    let shop = Shop::open_with(|rules| rules.user_options = "consistency = \"eventual\"".into()).await;
    let (mut client, mut primary) = (shop.client_of("shop:1").await, shop.shard(1).await);
    for hint in ["", "/*rhumb:replica*/"] {
        let [key, _] = new_keys();
        run(&mut client, &add_note(key, "plain")).await;
        shop.await_rotation(key, &shop.group("a").followers().collect::<Vec<_>>()).await;
        let call = format!("{hint} SELECT stamp({key})");
        error_of(&mut shop.client_of("shop:1@replica").await, &call).await;
        assert_eq!(note(&mut primary, key).await.as_deref(), Some("plain"));
        run(&mut client, &call).await;
        assert_eq!(note(&mut primary, key).await.as_deref(), Some("stamped"));
    }
}
