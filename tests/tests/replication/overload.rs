//! Waiting is bounded and fair, and a sick group does not hold up the other.

use std::time::Duration;

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use rhumb_tests::{connect, eventually};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::time::{sleep, timeout};

use crate::asking::{assert_contains, await_running, error_of, one, read_note, run, server_error};
use crate::shop::{Shop, add_note, address, bulk_keys, new_keys, note};

const TIME_EXCEEDED: u16 = 3024;
const TOO_MANY_CONNECTIONS: u16 = 1040;

async fn open_with(proxy_options: &str) -> Shop {
    Shop::open_with(|rules| rules.proxy_options = proxy_options.into()).await
}

#[tokio::test]
async fn two_thousand_clients_at_once_are_served_by_a_pool_of_20() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let shop = open_with("pool_size = 20").await;
    let client = async |number: usize| {
        let (mut client, key) = (shop.client().await, bulk_keys()[number % 2]);
        run(&mut client, &add_note(key, "served")).await;
        assert_eq!(note(&mut client, key).await.as_deref(), Some("served"));
        client
    };
    let _all_still_connected = join_all((0..2000).map(client)).await;
    let sql = "SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'rhumb' AND command NOT LIKE 'Binlog%'";
    let connections: u32 = one(&mut shop.primary("a").connect_as_admin().await.unwrap(), sql).await;
    assert!(connections <= 25, "{connections} connections, of which only a few may be for probes and recovery");
}

#[tokio::test]
async fn waiters_get_a_connection_in_the_order_in_which_they_came() {
    let shop = open_with("pool_size = 1\npool_wait_ms = 60000").await;
    let (mut holder, [key, _]) = (shop.client().await, new_keys());
    let clients = join_all((0..5).map(|_| shop.client())).await;
    run(&mut holder, &format!("BEGIN; {}", add_note(key, ""))).await;
    let gap = Duration::from_millis(150);
    let waiters = join_all(clients.into_iter().zip(0..).map(async |(mut client, place)| {
        sleep(gap * place).await;
        run(&mut client, &format!("UPDATE notes SET body = CONCAT(body, {place}) WHERE user_id = {key}")).await;
    }));
    let release = async {
        sleep(gap * 5).await;
        run(&mut holder, "COMMIT").await;
    };
    tokio::join!(waiters, release);
    assert_eq!(note(&mut holder, key).await.as_deref(), Some("01234"));
}

#[tokio::test]
async fn clients_beyond_the_limit_are_refused_until_one_leaves() {
    let shop = open_with("max_clients = 3").await;
    let (url, mut clients) = (shop.url(), Vec::new());
    // The client that awaited the proxy's start may still count.
    while clients.len() < 3 {
        eventually("a free place", || async { connect(&url).await.is_ok() }).await;
        clients.extend(connect(&url).await);
    }
    assert_eq!(server_error(connect(&url).await, "a fourth client").code, TOO_MANY_CONNECTIONS);
    run(&mut clients[0], "SELECT 1").await;
    clients.pop().unwrap().disconnect().await.unwrap();
    eventually("a free place", || async { connect(&url).await.is_ok() }).await;
}

#[tokio::test]
async fn a_statement_that_takes_too_long_is_ended_and_its_transaction_goes_on() {
    let shop = Shop::open_with(|rules| rules.user_options = "statement_timeout_ms = 500".into()).await;
    let (mut client, [free, locked]) = (shop.client().await, new_keys());
    run(&mut shop.shard(1).await, &add_note(free, "old")).await;
    let mut blocker = shop.shard(5).await;
    run(&mut blocker, &add_note(locked, "old")).await;
    run(&mut blocker, &format!("BEGIN; UPDATE notes SET body = 'held' WHERE user_id = {locked}")).await;
    shop.catch_up().await;

    let slow = format!("SELECT body FROM notes WHERE user_id = {free} AND SLEEP(100)");
    assert_eq!(error_of(&mut client, &slow).await.code, TIME_EXCEEDED);
    assert_eq!(server_error(client.exec_drop(&slow, ()).await, &slow).code, TIME_EXCEEDED);
    let on_both = format!("UPDATE notes SET body = 'late' WHERE user_id IN ({free}, {locked})");
    for sql in [&format!("SELECT MAX(body) FROM notes WHERE user_id IN ({free}, {locked}) AND SLEEP(100)"), &on_both] {
        assert_eq!(error_of(&mut client, sql).await.code, TIME_EXCEEDED, "{sql}");
    }
    for server in shop.sandbox().servers() {
        await_running(server, "SLEEP(100)", 0).await;
    }
    assert_eq!(note(&mut client, free).await.as_deref(), Some("old"));

    run(&mut client, &format!("BEGIN; UPDATE notes SET body = 'new' WHERE user_id = {free}")).await;
    for sql in [&format!("DELETE FROM notes WHERE user_id = {locked}"), &on_both] {
        assert_eq!(error_of(&mut client, sql).await.code, TIME_EXCEEDED, "{sql}");
    }
    run(&mut blocker, "ROLLBACK").await;
    run(&mut client, "COMMIT").await;
    assert_eq!([note(&mut client, free).await.unwrap(), note(&mut client, locked).await.unwrap()], ["new", "old"]);
}

#[tokio::test]
async fn a_frozen_group_does_not_hold_up_the_other_while_statements_for_both_pile_up() {
    // No time limit comes to the aid of the well group.
    let shop = open_with("pool_size = 4\npool_wait_ms = 600000\nhang_timeout_ms = 600000").await;
    for (frozen, well) in [("b", 0), ("a", 1)] {
        let (mut client, mut stuck) = (shop.client().await, join_all((0..30).map(|_| shop.client())).await);
        shop.group(frozen).members().for_each(|member| member.freeze().unwrap());
        let pile = join_all(stuck.iter_mut().enumerate().map(|(number, client)| {
            let [on_a, on_b] = new_keys();
            let statements = [
                "SELECT COUNT(*) FROM likes".to_owned(),
                "SELECT * FROM likes ORDER BY author LIMIT 1".to_owned(),
                format!("INSERT INTO notes VALUES ({on_a}, ''), ({on_b}, '')"),
            ];
            client.query_drop(statements[number % 3].clone())
        }));
        let work = async {
            shop.await_metric("rhumb_server_up", shop.primary(frozen), 0).await;
            for key in (0..20).map(|_| new_keys()[well]) {
                for sql in [&add_note(key, "new"), &read_note(key), "SELECT 1"] {
                    let outcome = timeout(Duration::from_secs(20), run(&mut client, sql)).await;
                    assert!(outcome.is_ok(), "group {frozen} held up {sql}");
                }
            }
            shop.group(frozen).members().for_each(|member| member.thaw().unwrap());
        };
        let (pile, ()) = tokio::join!(pile, work);
        // A new connection to a frozen server has a time limit of its own.
        for error in pile.into_iter().filter_map(Result::err) {
            assert_contains(&error.to_string(), &format!("of group {frozen}: no answer"));
        }
    }
}

#[tokio::test]
async fn statements_for_a_hung_primary_fail_until_it_answers_again() {
    let shop = open_with("hang_timeout_ms = 1000\nswitch_wait_ms = 0").await;
    let (mut client, primary) = (shop.client().await, shop.primary("a"));
    let needs_primary = format!("SELECT * FROM notes WHERE user_id = {} FOR UPDATE", new_keys()[0]);
    run(&mut client, &needs_primary).await;
    primary.freeze().unwrap();
    for _ in 0..50 {
        assert_contains(&error_of(&mut client, &needs_primary).await.message, &address(primary));
    }
    primary.thaw().unwrap();
    eventually("the breaker to close", || async { shop.client().await.query_drop(&needs_primary).await.is_ok() }).await;
}

#[tokio::test]
async fn a_statement_that_any_group_can_answer_prefers_a_busy_one_to_a_frozen_one() {
    let shop = open_with("pool_size = 1\npool_wait_ms = 600000\nhang_timeout_ms = 600000").await;
    let (mut holder, mut clients) = (shop.client().await, join_all((0..10).map(|_| shop.client())).await);
    run(&mut holder, &format!("BEGIN; {}", add_note(new_keys()[0], ""))).await;
    for member in shop.group("b").members() {
        member.freeze().unwrap();
        shop.await_metric("rhumb_server_up", member, 0).await;
    }
    let answers = join_all(clients.iter_mut().map(|client| run(client, "SELECT 1")));
    let release = async {
        sleep(Duration::from_millis(200)).await;
        run(&mut holder, "COMMIT").await;
    };
    assert!(tokio::join!(timeout(Duration::from_secs(20), answers), release).0.is_ok(), "one went to the frozen group");
}
