//! Change of user, statistics, field lists and options.

use mysql_async::prelude::Queryable;
use mysql_async::{ChangeUserOpts, Compression, Conn};
use rhumb_tests::eventually;
use rhumb_wire::{Column, Command};

use crate::fixture::{assert_contains, error_of, one, rows, run, server_error};
use crate::raw_client::{APP, RawClient};
use crate::site::SITE;

fn to(user: &str, password: &str, database: &str) -> ChangeUserOpts {
    let options = ChangeUserOpts::new().with_user(Some(user.into())).with_pass(Some(password.into()));
    options.with_db_name(Some(database.into()))
}

#[tokio::test]
async fn a_change_of_user_leaves_nothing_of_the_old_one() {
    let site = SITE.get().await;
    for is_layered in [false, true] {
        let options = site.login("app").ssl_opts(is_layered.then(|| site.authority.trusted()));
        let mut client = Conn::new(options.compression(is_layered.then(Compression::fast))).await.unwrap();
        let statement = client.prep("SELECT body FROM notes").await.unwrap();
        run(&mut client, "SET @a = 1, time_zone = '+05:00'; SELECT GET_LOCK('change', 60)").await;
        run(&mut client, "BEGIN; INSERT INTO notes VALUES (201, 'open')").await;
        client.change_user(to("keeper", "keeper", "vault")).await.unwrap();
        let state = "SELECT CONCAT_WS(' ', USER(), DATABASE(), @a, @@time_zone, CONNECTION_ID())";
        assert_eq!(one::<String>(&mut client, state).await, format!("keeper@127.0.0.1 vault SYSTEM {}", client.id()));
        assert_eq!(one::<String>(&mut client, "SELECT value FROM gold").await, "treasure");
        assert_eq!(error_of(&mut client, "SELECT * FROM shop.notes").await.code, 1044);
        assert_eq!(server_error(client.exec_drop(statement, ()).await, "the old user's statement").code, 1243);
        assert!(
            rows::<u8>(&mut site.client("app").await, "SELECT 1 FROM notes WHERE id = 201 FOR UPDATE").await.is_empty()
        );
        let is_free = || async { one::<bool>(&mut site.client("app").await, "SELECT IS_FREE_LOCK('change')").await };
        eventually("the old user's lock to be freed", is_free).await;
    }
}

#[tokio::test]
async fn a_change_of_user_is_judged_as_a_login() {
    let site = SITE.get().await;
    for (change, code) in [
        (to("keeper", "wrong", "vault"), 1045),
        (to("far", "far", "shop"), 1045),
        (to("careful", "careful", "shop"), 1045),
        (to("reader", "reader", "vault"), 1044),
    ] {
        let mut client = site.client("app").await;
        assert_eq!(server_error(client.change_user(change).await, "a change").code, code);
        assert!(client.query_drop("SELECT 1").await.is_err());
    }
    let mut client = site.client("app").await;
    client.change_user(to("reader", "reader", "shop")).await.unwrap();
    assert_eq!(error_of(&mut client, "DELETE FROM notes WHERE id = 202").await.code, 1142);
}

#[tokio::test]
async fn statistics_and_options() {
    let site = SITE.get().await;
    let status = site.program("mariadb-admin", "app", &["status"]).await.succeeded();
    ["Uptime: ", "Threads: ", "Questions: "].into_iter().for_each(|label| assert_contains(&status, label));
    let mut client = RawClient::logged_in(&site.cluster, APP).await;
    assert_eq!(client.command(Command::SET_OPTION, &[2, 0]).await.unwrap_err().code, 1047);
}

#[tokio::test]
async fn a_field_list_names_the_users_own_columns() {
    let site = SITE.get().await;
    let mut client = RawClient::logged_in(&site.cluster, APP).await;
    for (request, expected) in [("notes\0", "shop.notes.id shop.notes.body "), ("notes\0B_d%", "shop.notes.body ")] {
        client.send(Command::FIELD_LIST, request.as_bytes());
        let mut listed = Vec::new();
        while let packet = client.packet().await
            && packet[0] != 0xFE
        {
            let column = Column::read(&packet).unwrap();
            listed.extend([column.schema, b".", column.table, b".", column.name, b" "].concat());
        }
        assert_eq!(String::from_utf8(listed).unwrap(), expected);
    }
    for table in ["gold", "mysql.user", "mysql`.`user", "_rhumb_none", ""] {
        let refusal = client.command(Command::FIELD_LIST, format!("{table}\0").as_bytes()).await.unwrap_err();
        assert!([1146, 1235].contains(&refusal.code), "{table}: {refusal}");
    }
}
