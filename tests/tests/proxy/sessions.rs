//! What a session leaves on a server connection, where all clients share one.

use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use rhumb_tests::eventually;
use rhumb_wire::Command;

use crate::fixture::{NARROW, SHOP, error_of, fresh_keys, one, read_note, rows, run, write_note};
use crate::raw_client::{APP, RawClient};

#[tokio::test]
async fn wait_timeout_ends_the_client_and_no_server_connection() {
    let cluster = SHOP.get().await;
    let ([a, b], mut frozen, mut busy) = (fresh_keys(), cluster.client().await, cluster.client().await);
    let [c, d] = fresh_keys();
    for (client, keys) in [(&mut frozen, [a, b]), (&mut busy, [c, d])] {
        run(client, &format!("SET wait_timeout = 2; BEGIN; {}; {}", write_note(keys[0], ""), write_note(keys[1], "")))
            .await;
    }
    // Group b hears nothing for longer than the limit.
    for _ in 0..10 {
        tokio::time::sleep(Duration::from_millis(250)).await;
        run(&mut busy, &write_note(c, "")).await;
    }
    run(&mut busy, "COMMIT").await;
    let sql = format!("SELECT user_id FROM notes WHERE user_id IN ({a}, {b}, {c}, {d}) ORDER BY user_id FOR UPDATE");
    assert_eq!(rows::<i64>(&mut cluster.client().await, &sql).await, [c, d]);
    assert!(frozen.query_drop("COMMIT").await.is_err());
}

#[tokio::test]
async fn wait_timeout_also_ends_a_client_that_stops_reading() {
    let cluster = SHOP.get().await;
    let ([key, _], mut frozen) = (fresh_keys(), RawClient::logged_in(&cluster, APP).await);
    for sql in ["SET wait_timeout = 1", "BEGIN", &write_note(key, "")] {
        frozen.query(sql).await;
    }
    let large = format!("SELECT {} FROM notes WHERE user_id = {key}", ["REPEAT('x', 1 << 20)"; 12].join(", "));
    for _ in 0..4 {
        frozen
            .send_bytes(&[&(large.len() as u32 + 1).to_le_bytes()[..], &[Command::QUERY], large.as_bytes()].concat())
            .await;
    }
    let sql = format!("SELECT body FROM notes WHERE user_id = {key} FOR UPDATE");
    assert!(rows::<Row>(&mut cluster.client().await, &sql).await.is_empty());
}

#[tokio::test]
async fn assignments_reach_no_other_client_and_end_with_a_reset() {
    let cluster = NARROW.get().await;
    let ([a, b], mut first, mut second) = (fresh_keys(), cluster.client().await, cluster.client().await);
    run(&mut first, &format!("INSERT INTO notes VALUES ({a}, 'a'), ({b}, 'b'); SET wait_timeout = 500")).await;
    let both = format!("FROM notes WHERE user_id IN ({a}, {b})");
    let probe = format!("SELECT DISTINCT CONCAT_WS(',', @v, LAST_INSERT_ID(), @@wait_timeout = 500) {both}");
    let finished = format!("SELECT CONCAT_WS(',', @v, COUNT(*) - 2, 0) {both}");
    for sql in [
        format!("SELECT body INTO @v FROM notes WHERE user_id = {a}"),
        format!("SELECT @v := MAX(body), LAST_INSERT_ID(5) {both}"),
        format!("SET @v = (SELECT MAX(body) {both})"),
        format!("UPDATE notes SET body = (@v := body) WHERE user_id IN ({a}, {b})"),
        // These fail after the assignment.
        format!("SELECT body INTO @v {both}"),
        format!("UPDATE notes SET body = (@v := 'x'), user_id = NULL WHERE user_id = {a}"),
        "SHOW VARIABLES LIKE 'wait_timeout'".to_owned(),
    ] {
        let _ = first.query_drop(&sql).await;
        for probe in [&probe, &finished] {
            assert_eq!(one::<String>(&mut second, probe).await, "0,0", "after {sql}");
        }
    }
    run(&mut first, "PREPARE s FROM 'SELECT 1'; DO GET_LOCK('reset', 0)").await;
    assert_eq!(error_of(&mut second, "EXECUTE s").await.code, 1243);
    assert!(first.reset().await.unwrap());
    assert_eq!(one::<String>(&mut first, &probe).await, "0,0");
    assert_eq!(error_of(&mut first, "EXECUTE s").await.code, 1243);
    assert_eq!(one::<u8>(&mut second, "SELECT GET_LOCK('reset', 30)").await, 1);
}

#[tokio::test]
async fn a_lock_that_do_or_set_has_released_frees_its_connection() {
    let cluster = NARROW.exclusive().await;
    let mut clients = Vec::new();
    for (take, release) in [("DO", "DO"), ("SET @a =", "SET @b ="), ("SELECT", "DO"), ("DO", "SELECT")] {
        let mut client = cluster.client().await;
        run(&mut client, &format!("{take} GET_LOCK('brief', 0)")).await;
        assert_eq!(one::<u8>(&mut client, "SELECT IS_FREE_LOCK('brief')").await, 0);
        run(&mut client, &format!("{release} RELEASE_LOCK('brief')")).await;
        clients.push(client);
    }
}

#[tokio::test]
async fn columns_have_the_collation_that_a_server_reports() {
    let cluster = NARROW.get().await;
    let mut clients = [cluster.client().await, cluster.shard(7).await];
    for set in [
        "DO 0",
        "SET NAMES utf8mb4",
        "SET NAMES utf8mb4 COLLATE utf8mb4_bin",
        "SET collation_connection = latin1_bin",
        "SET character_set_results = latin1",
    ] {
        let mut collations = Vec::new();
        for client in &mut clients {
            run(client, set).await;
            // Someone else has had the connection since.
            run(&mut cluster.client().await, "SET NAMES ascii; SELECT name FROM profiles WHERE user_id = 7").await;
            let result = client.query_iter("SELECT name FROM profiles WHERE user_id = 7").await.unwrap();
            collations.push(result.columns_ref()[0].character_set());
            result.drop_result().await.unwrap();
        }
        assert_eq!(collations[0], collations[1], "after {set}");
    }
}

#[tokio::test]
async fn routines_leave_nothing_on_their_connection() {
    let cluster = NARROW.exclusive().await;
    let body = "BEGIN SET @left = 1, time_zone = '+07:00'; DO GET_LOCK('left', 0);";
    let (mut shard, mut caller, mut next) =
        (cluster.shard(0).await, cluster.client_of("shop:0").await, cluster.client().await);
    run(
        &mut shard,
        &format!("CREATE PROCEDURE messy() {body} CREATE TEMPORARY TABLE settings SELECT 'left' AS name; END"),
    )
    .await;
    let mut admin = cluster.primary("a").connect_as_admin().await.unwrap();
    run(&mut admin, "SET GLOBAL log_bin_trust_function_creators = 1").await;
    run(&mut shard, &format!("CREATE TRIGGER sloppy BEFORE UPDATE ON notes FOR EACH ROW {body} END")).await;
    run(&mut shard, &format!("CREATE FUNCTION untidy() RETURNS INT DETERMINISTIC {body} RETURN 1; END")).await;
    run(&mut shard, &write_note(0, "")).await;
    let is_known = || async { cluster.client_of("shop:0").await.query_drop("SELECT untidy()").await.is_ok() };
    eventually("the function in the catalog", is_known).await;
    let probe = "SELECT @left, @@time_zone, (SELECT COUNT(*) FROM settings WHERE name = 'left')";
    for sql in [
        "CALL messy()",
        "BEGIN; CALL messy(); COMMIT",
        "SELECT untidy()",
        "BEGIN; SELECT untidy(); COMMIT",
        "UPDATE notes SET body = '' WHERE user_id = 0",
    ] {
        run(&mut caller, &format!("SET @left = 0; {sql}")).await;
        assert_eq!(one::<(Option<u8>, String, u8)>(&mut next, probe).await, (None, "SYSTEM".into(), 0), "after {sql}");
        assert_eq!(one::<(u8, u8)>(&mut next, "SELECT GET_LOCK('left', 30), RELEASE_LOCK('left')").await, (1, 1));
        assert_eq!(one::<u8>(&mut caller, "SELECT @left").await, 1, "after {sql}");
    }
    run(&mut next, "UPDATE notes SET body = '' WHERE user_id IN (0, 1)").await;
    assert_eq!(
        one::<Option<u8>>(&mut cluster.client_of("shop:0").await, "SELECT @left FROM notes WHERE user_id = 0").await,
        None
    );
    run(&mut shard, "DROP TRIGGER sloppy").await;
}

#[tokio::test]
async fn code_that_runs_unseen_meets_only_its_own_clients_state() {
    let cluster = NARROW.exclusive().await;
    let mut admin = cluster.primary("a").connect_as_admin().await.unwrap();
    for sql in [
        "SET GLOBAL log_bin_trust_function_creators = 1",
        "USE shop_0",
        "CREATE TABLE counted (id INT AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 555",
        "CREATE TABLE stamped (n INT); CREATE TABLE chained (n INT); CREATE TABLE calling (n INT)",
        "CREATE FUNCTION marking(n INT) RETURNS INT DETERMINISTIC RETURN (@mark := n)",
        "CREATE TRIGGER stamping BEFORE INSERT ON stamped FOR EACH ROW SET NEW.n = LAST_INSERT_ID()",
        "CREATE TRIGGER marked BEFORE INSERT ON calling FOR EACH ROW SET NEW.n = marking(NEW.n)",
        "CREATE TRIGGER chaining AFTER INSERT ON chained FOR EACH ROW INSERT INTO calling VALUES (NEW.n)",
        "CREATE VIEW marks AS SELECT marking(3) AS n; CREATE VIEW last AS SELECT LAST_INSERT_ID() AS n",
        "CREATE VIEW further AS SELECT * FROM marks",
    ] {
        run(&mut admin, sql).await;
    }
    let (mut first, mut second) = (cluster.client_of("shop:0").await, cluster.client_of("shop:0").await);
    // An unknown table has the catalog read again.
    run(&mut first, "SELECT * FROM further").await;
    for sql in ["INSERT INTO calling VALUES (1)", "INSERT INTO chained VALUES (2)", "SELECT * FROM further"] {
        run(&mut first, sql).await;
        assert_eq!(one::<Option<u8>>(&mut second, "SELECT MAX(@mark) FROM calling").await, None, "after {sql}");
    }
    for (sql, own) in [
        ("INSERT INTO stamped VALUES (9)", "SELECT n FROM stamped"),
        ("DO 0", "SELECT n FROM last"),
        ("DO 0", "SHOW VARIABLES LIKE 'last_insert_id'"),
    ] {
        run(&mut first, "INSERT INTO counted VALUES ()").await;
        run(&mut second, sql).await;
        let row: mysql_async::Row = one(&mut second, own).await;
        assert_eq!(row.get::<u32, _>(row.len() - 1), Some(0), "{own}");
    }
    run(&mut admin, "DROP TABLE counted, stamped, chained, calling; DROP VIEW marks, last, further").await;
}

#[tokio::test]
async fn a_statement_that_would_now_read_differently_is_refused() {
    let mut client = NARROW.get().await.client().await;
    let statement = client.prep("SELECT 1 || 0").await.unwrap();
    run(&mut client, "PREPARE s FROM 'SELECT 1 || 0'; SET sql_mode = 'PIPES_AS_CONCAT'").await;
    let errors =
        [client.exec_drop(&statement, ()).await.unwrap_err(), client.query_drop("EXECUTE s").await.unwrap_err()];
    assert!(errors.iter().all(|error| error.to_string().contains("prepare it again")), "{errors:?}");
    run(&mut client, "SET sql_mode = DEFAULT").await;
    assert_eq!(client.exec_first(&statement, ()).await.unwrap(), Some(1));
}

#[tokio::test]
async fn temporary_tables_belong_to_their_session_and_end_with_it() {
    let cluster = NARROW.exclusive().await;
    let ([a, b], mut first, mut second) = (fresh_keys(), cluster.client().await, cluster.client().await);
    run(&mut first, &format!("INSERT INTO notes VALUES ({a}, 'a'), ({b}, 'b')")).await;
    let read = first.prep(format!("SELECT body FROM notes WHERE user_id = {b}")).await.unwrap();
    let create = format!("CREATE TEMPORARY TABLE notes SELECT {b} AS user_id, 'hidden' AS body");
    run(&mut first, &create).await;
    assert_eq!(first.exec::<String, _, _>(&read, ()).await.unwrap(), ["hidden"]);
    assert_eq!(one::<String>(&mut second, &read_note(b)).await, "b");
    // Each way of losing them frees the one connection for the next.
    run(&mut first, "DROP TABLE notes").await;
    assert_eq!(first.exec::<String, _, _>(&read, ()).await.unwrap(), ["b"]);
    run(&mut second, &create).await;
    assert!(second.reset().await.unwrap());
    assert_eq!(one::<String>(&mut second, &read_note(b)).await, "b");
    run(&mut first, &create).await;
    first.disconnect().await.unwrap();

    // A join asks only for the keys that the table has, so a row that is locked elsewhere is not in its way.
    let mut holder = cluster.shard(7).await;
    run(&mut holder, &format!("BEGIN; {}", write_note(a, "held"))).await;
    run(&mut second, &format!("CREATE TEMPORARY TABLE picked SELECT {b} AS id; SET innodb_lock_wait_timeout = 1"))
        .await;
    run(&mut second, "UPDATE notes JOIN picked ON id = user_id SET body = 'picked'").await;
    assert_eq!(one::<String>(&mut second, &read_note(b)).await, "picked");
}

#[tokio::test]
async fn hundreds_of_statements_on_every_shard_stay_under_the_servers_limit() {
    let cluster = NARROW.exclusive().await;
    let mut admin = cluster.primary("a").connect_as_admin().await.unwrap();
    let limit: u32 = one(&mut admin, "SELECT @@max_prepared_stmt_count").await;
    // 200 statements, each on 16 shards of a server, are twice its limit.
    run(&mut admin, "SET GLOBAL max_prepared_stmt_count = 1500").await;
    // This closes the statements that other tests have left.
    cluster.start_proxy().await;
    let proxy = cluster.start_another_proxy_with(|rules| rules.replace("pool_size = 1", "pool_size = 4")).await;
    let count =
        async |admin: &mut Conn| one::<(String, u32)>(admin, "SHOW GLOBAL STATUS LIKE 'Prepared_stmt_count'").await.1;
    let before = count(&mut admin).await;
    let work = async |first: u32| {
        let mut client = proxy.client().await;
        for number in first..first + 50 {
            let statement = client
                .prep(format!("SELECT body AS b{number} FROM notes WHERE user_id = ? AND RAND() < 2"))
                .await
                .unwrap();
            client.exec_batch(&statement, (number..number + 128).step_by(4).map(|key| (key,))).await.unwrap();
        }
    };
    tokio::join!(work(0), work(50), work(100), work(150));
    let held = count(&mut admin).await.saturating_sub(before);
    run(&mut admin, &format!("SET GLOBAL max_prepared_stmt_count = {limit}")).await;
    assert!((100..750).contains(&held), "{held} statements are prepared");
}
