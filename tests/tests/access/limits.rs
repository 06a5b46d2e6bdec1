//! Each stated limit, just within and past it.

use mysql_async::prelude::Queryable;
use mysql_async::{Compression, Conn};
use rhumb_wire::{Capabilities, Command, SqlError};

use crate::fixture::{assert_contains, error_of, one, server_error};
use crate::raw_client::{APP, Credentials, RawClient};
use crate::site::{MAX_PACKET, SITE};

async fn refusal(client: &mut RawClient) -> SqlError {
    SqlError::read(&client.receive().await.expect("an error").0).unwrap()
}

#[tokio::test]
async fn a_login_has_its_time_its_size_and_its_share_of_the_seats() {
    let site = SITE.get().await;
    let hasty = site.proxy_with("login_timeout_ms = 1500").await;
    let mut silent = RawClient::greeted(hasty.port()).await;
    assert_eq!(refusal(&mut silent).await.code, 1159);
    silent.assert_hangs_up().await;

    let mut wordy = RawClient::greeted(site.cluster.port()).await;
    wordy.send_bytes(&[1, 0, 2, 1]).await;
    assert_contains(&refusal(&mut wordy).await.to_string(), "128 KB");

    let crowded = site.proxy_with("max_clients = 40\nlogin_timeout_ms = 600000").await;
    let mut loiterers = Vec::new();
    for _ in 0..20 {
        loiterers.push(RawClient::greeted(crowded.port()).await);
    }
    let Err(error) = Conn::from_url(crowded.url()).await else { panic!("one address took over half of the seats") };
    assert_contains(&error.to_string(), "have yet to log in");
    loiterers[0].log_in(APP).await.unwrap();
    rhumb_tests::eventually("a seat", || async { rhumb_tests::connect(&crowded.url()).await.is_ok() }).await;
}

#[tokio::test]
async fn a_packet_is_no_longer_than_the_servers_allow_however_well_it_packs() {
    let site = SITE.get().await;
    for compression in [None, Some(Compression::fast())] {
        let mut client = Conn::new(site.login("app").compression(compression)).await.unwrap();
        let outcome = client.query_drop(format!("SELECT '{}'", "x".repeat(MAX_PACKET))).await;
        match compression {
            None => assert_eq!(server_error(outcome, "a long statement").code, 1153),
            Some(_) => assert!(outcome.is_err()),
        }
    }
    let mut client =
        RawClient::logged_in(&site.cluster, Credentials { capabilities: Capabilities::CLIENT_COMPRESS, ..APP }).await;
    client.send_bytes(&[3, 0, 0, 0, 0xFF, 0xFF, 0xFF, 1, 2, 3]).await;
    client.assert_hangs_up().await;
}

#[tokio::test]
async fn nesting_is_limited() {
    let site = SITE.get().await;
    let mut client = site.client("app").await;
    let nested = |opener: &str, depth| format!("SELECT {}7{}", opener.repeat(depth), ")".repeat(depth));
    assert_eq!(one::<u8>(&mut client, &nested("(", 512)).await, 7);
    for sql in [nested("(", 513), nested("(", 500_000), nested("(SELECT ", 129)] {
        assert_contains(&error_of(&mut client, &sql).await.message, "nested");
    }
}

#[tokio::test]
async fn prepared_statements_are_limited_in_number() {
    let site = SITE.get().await;
    let mut client = RawClient::logged_in(&site.cluster, APP).await;
    let mut last = 0;
    for _ in 0..16_382 {
        last = client.prepare("COMMIT").await;
    }
    assert_eq!(client.command(Command::PREPARE, b"COMMIT").await.unwrap_err().code, 1461);
    client.send(Command::CLOSE_STATEMENT, &last.to_le_bytes());
    client.prepare("COMMIT").await;
}
