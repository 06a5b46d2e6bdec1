//! Cursors, packet by packet.

use rhumb_wire::{Capabilities, Command, StatusFlags};

use crate::fixture::{NARROW, fresh_keys};
use crate::raw_client::{APP, Credentials, RawClient};

const IS_OPEN: StatusFlags = StatusFlags::SERVER_STATUS_CURSOR_EXISTS;
const HAS_ENDED: StatusFlags = StatusFlags::SERVER_STATUS_LAST_ROW_SENT;

#[tokio::test]
async fn cursors_hold_no_server_connection_and_outlast_other_statements() {
    let cluster = NARROW.get().await;
    for capabilities in [Capabilities::empty(), Capabilities::CLIENT_DEPRECATE_EOF] {
        let mut client = RawClient::logged_in(&cluster, Credentials { capabilities, ..APP }).await;
        let keys: Vec<i64> = (0..3).flat_map(|_| fresh_keys()).collect();
        let rows: Vec<_> = (0..).zip(&keys).map(|(n, key)| format!("({key}, REPEAT('{n}', 100000))")).collect();
        client.query(&format!("INSERT INTO notes VALUES {}", rows.join(","))).await;
        let list = format!("{keys:?}").replace('[', "(").replace(']', ")");
        let merged = client.prepare(&format!("SELECT body FROM notes WHERE user_id IN {list} ORDER BY user_id")).await;
        let relayed = client.prepare(&format!("SELECT body FROM notes WHERE user_id = {}", keys[1])).await;
        let starts = |rows: Vec<String>| -> String {
            rows.iter().inspect(|row| assert_eq!(row.len(), 100_000)).map(|row| &row[..1]).collect()
        };
        assert_eq!(client.fetch(merged, 1).await.unwrap_err().code, 1421);
        for statement in [merged, relayed] {
            assert!(client.open_cursor(statement).await.unwrap().contains(IS_OPEN));
        }
        let (rows, status) = client.fetch(merged, 2).await.unwrap();
        assert_eq!((starts(rows), status & (IS_OPEN | HAS_ENDED)), ("01".to_owned(), IS_OPEN));
        client.query(&format!("DELETE FROM notes WHERE user_id IN {list}")).await;
        assert_eq!(starts(client.fetch(relayed, 1).await.unwrap().0), "1");
        let (rows, status) = client.fetch(merged, 100).await.unwrap();
        assert_eq!((starts(rows), status & (IS_OPEN | HAS_ENDED)), ("2345".to_owned(), HAS_ENDED));
        client.command(Command::RESET_STATEMENT, &relayed.to_le_bytes()).await.unwrap();
        for statement in [merged, relayed] {
            assert_eq!(client.fetch(statement, 1).await.unwrap_err().code, 1421);
        }
        let write = client.prepare(&format!("DELETE FROM notes WHERE user_id IN {list}")).await;
        assert!(!client.open_cursor(write).await.unwrap().contains(IS_OPEN));
    }
}

#[tokio::test]
async fn a_cursor_past_the_budget_is_refused_and_its_transaction_goes_on() {
    let cluster = NARROW.get().await;
    let ([key, _], mut client) = (fresh_keys(), RawClient::logged_in(&cluster, APP).await);
    client.query("BEGIN").await;
    client.query(&format!("INSERT INTO notes VALUES ({key}, REPEAT('x', 1 << 20))")).await;
    let read = format!("SELECT body FROM notes WHERE user_id = {key}");
    let (large, small) = (client.prepare(&[&read[..]; 9].join(" UNION ALL ")).await, client.prepare(&read).await);
    let error = client.open_cursor(large).await.unwrap_err();
    assert!(error.to_string().contains("cursor_budget_mb"), "{error}");
    for _ in 0..10 {
        assert!(client.open_cursor(small).await.unwrap().contains(IS_OPEN | StatusFlags::SERVER_STATUS_IN_TRANS));
    }
    assert_eq!(client.fetch(small, 5).await.unwrap().0.len(), 1);
}
