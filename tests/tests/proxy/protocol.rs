//! The protocol towards clients, packet by packet.

use rhumb_wire::{
    Capabilities, Command, MAX_FRAME, Parameter, Plugin, Protocol, Put, SqlError, StatusFlags, column_type, put_execute,
};

use crate::fixture::{NARROW, SHOP, fresh_keys, read_note, stored_note, write_note};
use crate::raw_client::{APP, Credentials, RawClient, Reply};

const CLASSIC_EOF: Credentials = Credentials { capabilities: Capabilities::empty(), ..APP };
const OK: u8 = 0x00;
const MORE_DATA: u8 = 0x01;
const SWITCH: u8 = 0xFE;
const UNKNOWN_PLUGIN: &[u8] = b"client_ed25519";

/// Binds each value as a string. An empty last one stands for long data, which takes up no bytes here.
async fn execute(client: &mut RawClient, statement: u32, values: &[&str]) -> Result<Reply, SqlError> {
    let parameters = values.iter().map(|value| Parameter {
        type_code: column_type::VAR_STRING,
        unsigned: false,
        bytes: Some(value.as_bytes()),
    });
    let mut body = Vec::new();
    put_execute(statement, parameters, &mut body);
    if values.last() == Some(&"") {
        body.pop();
    }
    client.command(Command::EXECUTE, &body).await
}

fn send_long_data(client: &mut RawClient, statement: u32, parameter: u16, data: &str) {
    let mut body = Vec::new();
    body.put_u32(statement);
    body.put_u16(parameter);
    body.extend_from_slice(data.as_bytes());
    client.send(Command::LONG_DATA, &body);
}

#[tokio::test]
async fn the_greeting_has_the_servers_version_and_the_sessions_id() {
    let cluster = SHOP.get().await;
    let direct = RawClient::greeted(cluster.primary("a").port()).await;
    let mut client = RawClient::logged_in(&cluster, APP).await;
    assert_eq!(client.greeting().version, direct.greeting().version);
    assert_eq!(client.query("SELECT CONNECTION_ID()").await.rows, [client.greeting().connection_id.to_string()]);
    assert_ne!(client.greeting().nonce, RawClient::greeted(cluster.port()).await.greeting().nonce);
}

#[tokio::test]
async fn both_plugins_log_in_and_any_other_is_switched() {
    let cluster = SHOP.get().await;
    for (plugin, answer_starts) in
        [(Plugin::NativePassword.name(), OK), (Plugin::CachingSha2.name(), MORE_DATA), (UNKNOWN_PLUGIN, SWITCH)]
    {
        let mut client = RawClient::greeted(cluster.port()).await;
        assert_eq!(client.log_in(Credentials { plugin, ..APP }).await.unwrap()[0], answer_starts);
        assert_eq!(client.query("SELECT DATABASE(), CURRENT_USER()").await.rows, ["shop|app@127.0.0.1"]);
    }
}

#[tokio::test]
async fn a_wrong_login_is_denied_and_hung_up_on() {
    let cluster = SHOP.get().await;
    for plugin in [Plugin::NativePassword.name(), Plugin::CachingSha2.name(), UNKNOWN_PLUGIN] {
        for (credentials, code) in [
            (Credentials { password: "wrong", ..APP }, 1045),
            (Credentials { password: "", ..APP }, 1045),
            (Credentials { user: "nobody", ..APP }, 1045),
            (Credentials { user: "nobody", password: "unknown", ..APP }, 1045),
            (Credentials { database: "mysql", ..APP }, 1044),
            (Credentials { database: "shop_7", ..APP }, 1044),
        ] {
            let mut client = RawClient::greeted(cluster.port()).await;
            assert_eq!(client.log_in(Credentials { plugin, ..credentials }).await.unwrap_err().code, code);
            client.assert_hangs_up().await;
        }
    }
}

#[tokio::test]
async fn results_suit_clients_with_and_without_deprecate_eof() {
    let cluster = SHOP.get().await;
    for credentials in [APP, CLASSIC_EOF] {
        let (mut client, [key, absent]) = (RawClient::logged_in(&cluster, credentials).await, fresh_keys());
        assert_eq!(client.query(&write_note(key, "hello")).await.done.affected_rows, 1);
        let statement = client.prepare("SELECT body FROM notes WHERE user_id = ?").await;
        for (key, expected) in [(key, &["hello"][..]), (absent, &[])] {
            let text = client.query(&read_note(key)).await;
            for reply in [text, execute(&mut client, statement, &[&key.to_string()]).await.unwrap()] {
                assert_eq!(reply.columns, ["shop.notes.body"]);
                assert_eq!(reply.rows, expected);
            }
        }
        assert_eq!(client.query("SELECT CAST('1x' AS SIGNED)").await.done.warnings, 1);
        assert_eq!(client.query("SHOW DATABASES").await.rows, ["shop"]);
        // Its packets outnumber the sequence numbers.
        let many = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300) SELECT i FROM n";
        assert_eq!(client.query(many).await.rows.len(), 300);
    }
}

#[tokio::test]
async fn status_flags_describe_the_clients_session() {
    const AUTOCOMMIT: StatusFlags = StatusFlags::SERVER_STATUS_AUTOCOMMIT;
    const OPEN: StatusFlags = StatusFlags::SERVER_STATUS_IN_TRANS;
    const READ_ONLY: StatusFlags = StatusFlags::SERVER_STATUS_IN_TRANS_READONLY;
    const NO_ESCAPES: StatusFlags = StatusFlags::SERVER_STATUS_NO_BACKSLASH_ESCAPES;
    let cluster = SHOP.get().await;
    let [a, b] = fresh_keys();
    let (read, split) = (read_note(a), format!("REPLACE INTO notes VALUES ({a}, ''), ({b}, '')"));
    for credentials in [APP, CLASSIC_EOF] {
        let mut client = RawClient::logged_in(&cluster, credentials).await;
        for (sql, expected) in [
            (&*read, AUTOCOMMIT),
            (&split, AUTOCOMMIT),
            ("BEGIN", AUTOCOMMIT | OPEN),
            (&split, AUTOCOMMIT | OPEN),
            (&read, AUTOCOMMIT | OPEN),
            ("SHOW SHARDS", AUTOCOMMIT | OPEN),
            ("COMMIT", AUTOCOMMIT),
            ("START TRANSACTION READ ONLY", AUTOCOMMIT | OPEN | READ_ONLY),
            ("ROLLBACK", AUTOCOMMIT),
            ("SET autocommit = 0", StatusFlags::empty()),
            ("SELECT 1", StatusFlags::empty()),
            (&read, OPEN),
            ("SET autocommit = 1, sql_mode = 'NO_BACKSLASH_ESCAPES'", AUTOCOMMIT | NO_ESCAPES),
            (&read, AUTOCOMMIT | NO_ESCAPES),
        ] {
            for reply in [client.query(sql).await, client.command(Command::PING, b"").await.unwrap()] {
                assert_eq!(reply.done.status & (AUTOCOMMIT | OPEN | READ_ONLY | NO_ESCAPES), expected, "after {sql}");
            }
        }
    }
}

#[tokio::test]
async fn several_statements_in_a_packet_need_the_clients_option() {
    let cluster = SHOP.get().await;
    let mut client = RawClient::logged_in(&cluster, APP).await;
    assert_eq!(client.command(Command::QUERY, b"SELECT 1; SELECT 2").await.unwrap_err().code, 1064);

    let capabilities = Capabilities::CLIENT_MULTI_STATEMENTS | Capabilities::CLIENT_MULTI_RESULTS;
    let mut client = RawClient::logged_in(&cluster, Credentials { capabilities, ..APP }).await;
    let replies = [client.query("SELECT 1; SELECT 2").await, client.reply(Protocol::Text).await.unwrap()];
    let has_more = |reply: Reply| reply.done.status.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS);
    assert_eq!(replies.map(has_more), [true, false]);
}

#[tokio::test]
async fn found_rows_is_each_clients_own_choice() {
    let cluster = NARROW.get().await;
    let [key, _] = fresh_keys();
    for (capabilities, expected) in [(Capabilities::CLIENT_FOUND_ROWS, 1), (Capabilities::empty(), 0)] {
        let mut client = RawClient::logged_in(&cluster, Credentials { capabilities, ..APP }).await;
        client.query(&write_note(key, "same")).await;
        let reply = client.query(&format!("UPDATE notes SET body = 'same' WHERE user_id = {key}")).await;
        assert_eq!(reply.done.affected_rows, expected);
    }
}

#[tokio::test]
async fn init_db_selects_a_database_or_keeps_the_old_one() {
    let cluster = SHOP.get().await;
    let mut client = RawClient::logged_in(&cluster, Credentials { database: "", ..APP }).await;
    assert_eq!(client.query("SELECT DATABASE()").await.rows, ["NULL"]);
    assert_eq!(client.command(Command::QUERY, read_note(-1).as_bytes()).await.unwrap_err().code, 1046);
    assert_eq!(client.query("SELECT COUNT(*) FROM shop.notes WHERE user_id = -1").await.rows, ["0"]);
    client.command(Command::INIT_DB, b"shop").await.unwrap();
    for (name, code) in [("mysql", 1044), ("shop:128", 1049)] {
        assert_eq!(client.command(Command::INIT_DB, name.as_bytes()).await.unwrap_err().code, code);
        assert_eq!(client.query("SELECT DATABASE()").await.rows, ["shop"]);
    }
}

#[tokio::test]
async fn a_reset_forgets_all_but_the_database() {
    let cluster = NARROW.get().await;
    let (mut client, [key, _]) = (RawClient::logged_in(&cluster, APP).await, fresh_keys());
    let state = "SELECT DATABASE(), @a, @@time_zone, @@autocommit, @@character_set_client";
    let (before, statement) = (client.query(state).await.rows, client.prepare("SELECT 1").await);
    client.query("SET @a = 1, time_zone = '+08:00', autocommit = 0, NAMES latin1").await;
    client.query(&write_note(key, "never committed")).await;
    let reset = client.command(Command::RESET_CONNECTION, b"").await.unwrap();
    assert_eq!(reset.done.status, StatusFlags::SERVER_STATUS_AUTOCOMMIT);
    assert_eq!(client.query(state).await.rows, before);
    assert_eq!(execute(&mut client, statement, &[]).await.unwrap_err().code, 1243);
    client.query("COMMIT").await;
    assert_eq!(stored_note(&cluster, key).await, None);
}

#[tokio::test]
async fn an_unknown_command_gets_an_error_and_the_session_goes_on() {
    let cluster = SHOP.get().await;
    let mut client = RawClient::logged_in(&cluster, APP).await;
    // Sleep, create-db, binlog-dump, and one that no server knows.
    for code in [0x00, 0x05, 0x12, 0x7F] {
        let error = client.command(code, b"").await.unwrap_err();
        assert_eq!((error.code, &error.state), (1047, b"08S01"));
    }
    assert_eq!(client.query("SELECT 1").await.rows, ["1"]);
    client.send(Command::QUIT, b"");
    client.assert_hangs_up().await;
}

#[tokio::test]
async fn an_empty_query_or_database_name_is_an_error() {
    let cluster = SHOP.get().await;
    let mut client = RawClient::logged_in(&cluster, APP).await;
    assert_eq!(client.command(Command::QUERY, b"").await.unwrap_err().code, 1065);
    assert_eq!(client.command(Command::INIT_DB, b"").await.unwrap_err().code, 1046);
}

#[tokio::test]
async fn a_malformed_packet_ends_that_connection_alone() {
    let cluster = NARROW.get().await;
    let (mut bystander, [key, _]) = (RawClient::logged_in(&cluster, APP).await, fresh_keys());
    let empty = &b"\0\0\0\0"[..];
    let out_of_order = b"\x01\0\0\x05\x0E";
    let cut_statement_id = b"\x02\0\0\0\x17\x01";
    let cut_parameters = b"\x0A\0\0\0\x17\x01\0\0\0\0\x01\0\0\0";
    for bytes in [empty, out_of_order, cut_statement_id, cut_parameters] {
        let mut client = RawClient::logged_in(&cluster, APP).await;
        assert_eq!(client.prepare("SELECT ?").await, 1);
        client.query("BEGIN").await;
        client.query(&write_note(key, "never committed")).await;
        client.send_bytes(bytes).await;
        client.assert_hangs_up().await;
        assert_eq!(bystander.query(&read_note(key)).await.rows, [""; 0]);
    }
    for login in [&b"\x03\0\0\x01abc"[..], b"\0\0\0\x01", b"GET / HTTP/1.1\r\n\r\n"] {
        let mut client = RawClient::greeted(cluster.port()).await;
        client.send_bytes(login).await;
        client.assert_hangs_up().await;
    }
    assert_eq!(bystander.query("SELECT 1").await.rows, ["1"]);
}

#[tokio::test]
async fn packets_over_16_mb_pass_both_ways() {
    let cluster = NARROW.get().await;
    let (mut client, [key, _]) = (RawClient::logged_in(&cluster, CLASSIC_EOF).await, fresh_keys());
    let body = "0123456789".repeat(MAX_FRAME / 10 + 100);
    client.query(&write_note(key, &body)).await;
    assert!(client.query(&read_note(key)).await.rows == [&*body]);
    let statement = client.prepare("SELECT body FROM notes WHERE user_id = ? AND body = ?").await;
    assert!(execute(&mut client, statement, &[&key.to_string(), &body]).await.unwrap().rows == [body]);
    client.query(&format!("DELETE FROM notes WHERE user_id = {key}")).await;
}

#[tokio::test]
async fn a_packet_that_just_fills_a_frame_is_followed_by_an_empty_one() {
    let cluster = NARROW.get().await;
    let mut client = RawClient::logged_in(&cluster, APP).await;
    let length = MAX_FRAME - "\x03SELECT LENGTH('') n".len();
    assert_eq!(client.query(&format!("SELECT LENGTH('{}') n", "x".repeat(length))).await.rows, [length.to_string()]);
    // The cell's length takes four bytes of the row.
    let length = MAX_FRAME - 4;
    assert_eq!(client.query(&format!("SELECT REPEAT('x', {length})")).await.rows[0].len(), length);
}

#[tokio::test]
async fn long_data_is_joined_and_serves_one_execution() {
    let cluster = SHOP.get().await;
    let (mut client, [a, b]) = (RawClient::logged_in(&cluster, APP).await, fresh_keys());
    let write = client.prepare("REPLACE INTO notes VALUES (?, ?)").await;
    send_long_data(&mut client, write, 1, "forgotten");
    client.command(Command::RESET_STATEMENT, &write.to_le_bytes()).await.unwrap();
    send_long_data(&mut client, write, 1, "two ");
    send_long_data(&mut client, write, 1, "pieces");
    execute(&mut client, write, &[&a.to_string(), ""]).await.unwrap();
    execute(&mut client, write, &[&b.to_string(), "inline"]).await.unwrap();
    assert_eq!(stored_note(&cluster, a).await.unwrap(), "two pieces");
    assert_eq!(stored_note(&cluster, b).await.unwrap(), "inline");

    let read = client.prepare("SELECT body FROM notes WHERE user_id = ?").await;
    b.to_string().chars().for_each(|digit| send_long_data(&mut client, read, 0, &digit.to_string()));
    assert_eq!(execute(&mut client, read, &[""]).await.unwrap().rows, ["inline"]);

    client.send(Command::CLOSE_STATEMENT, &read.to_le_bytes());
    assert_eq!(execute(&mut client, read, &["1"]).await.unwrap_err().code, 1243);
}
