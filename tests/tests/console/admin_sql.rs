//! SHOW RHUMB, and the orders.

use mysql_async::prelude::Queryable;
use rhumb_tests::eventually;

use crate::fixture::{assert_contains, error_of, one, run};
use crate::site::{Metrics, address, admin, logged, report, site};

const REPORTS: [&str; 8] = ["STATUS", "SERVERS", "POOLS", "CLIENTS", "STATEMENTS", "SHARDS", "HOT KEYS", "RULES"];

#[tokio::test]
async fn only_admins_look_and_only_those_who_may_write_act() {
    let cluster = site("").await;
    let start = cluster.proxy_log().len();
    let (mut app, mut viewer, mut root) =
        (cluster.client().await, admin(&cluster, "viewer").await, admin(&cluster, "root").await);
    for sql in REPORTS.map(|name| format!("show rhumb {name}")) {
        assert_eq!(error_of(&mut app, &sql).await.code, 1227, "{sql}");
        assert!(app.exec_drop(&sql, ()).await.is_err(), "{sql}");
        let (text, prepared) =
            (report(&mut viewer, &sql).await, viewer.exec::<mysql_async::Row, _, _>(&sql, ()).await.unwrap());
        assert_eq!(text.is_empty(), prepared.is_empty(), "{sql}");
        let shown = format!("{text:?}");
        assert!(!shown.contains("secret") && !shown.contains(cluster.primary("a").password()), "{shown}");
    }
    for client in [&mut app, &mut viewer] {
        assert_eq!(error_of(client, "RHUMB RELOAD").await.code, 1227);
    }
    run(&mut root, "RHUMB RELOAD").await;
    assert_contains(&error_of(&mut root, "SHOW RHUMB WEATHER").await.message, "HOT KEYS");
    assert_contains(&error_of(&mut root, "RHUMB DRAIN a").await.message, "DRAIN 'host:port'");
    let audit = logged(&cluster, start, "admin action");
    let done: Vec<_> = audit.iter().map(|line| (line["user"].as_str().unwrap(), line["outcome"] == "done")).collect();
    assert_eq!(done, [("app", false), ("viewer", false), ("root", true)]);
    let kill = format!("KILL {}", app.id());
    assert_eq!(error_of(&mut viewer, &kill).await.code, 1227);
    run(&mut app, "DO 0").await;
    run(&mut root, &kill).await;
    assert!(app.ping().await.is_err());
    assert_eq!(logged(&cluster, start, "admin action").last().unwrap()["action"], "kill");
    assert_eq!(["action", "through", "client"].map(|field| &audit[2][field]), ["reload", "sql", "127.0.0.1"]);
}

#[tokio::test]
async fn the_costliest_statement_and_the_hottest_key_come_first() {
    let cluster = site("").await;
    let (mut client, mut root) = (cluster.client().await, admin(&cluster, "root").await);
    for id in 0..600 {
        match id % 3 {
            0 => run(&mut client, &format!("SELECT name FROM users WHERE id={id}")).await,
            1 => run(&mut client, "select name /* again */ from users where id = 37").await,
            _ => client.exec_drop("SELECT name FROM users WHERE id = ?", (37,)).await.unwrap(),
        }
    }
    for ids in ["1, 2", "1, 2, 3, 4"] {
        run(&mut client, &format!("SELECT name FROM users WHERE id IN ({ids})")).await;
    }
    run(&mut client, "SELECT SLEEP(0.2) FROM users WHERE id = 1").await;
    let statements = report(&mut root, "SHOW RHUMB STATEMENTS").await;
    let of = |sql: &str, names: [&str; 5]| {
        let row = statements.iter().find(|row| row["sql"].eq_ignore_ascii_case(sql));
        names.map(|name| row.unwrap_or_else(|| panic!("{statements:#?}"))[name].clone())
    };
    let (counts, times) = (
        ["route", "calls", "mean_shards", "most_shards", "database"],
        ["p50_ms", "p99_ms", "total_ms", "rows", "calls"],
    );
    assert_eq!(of("SELECT name FROM users WHERE id = ?", counts), ["single", "600", "1.0", "1", "shop"]);
    assert_eq!(of("SELECT name FROM users WHERE id IN (?, ...)", counts), ["scatter", "2", "3.0", "4", "shop"]);
    let slept = of("SELECT SLEEP(?) FROM users WHERE id = ?", times).map(|cell| cell.parse::<f64>().unwrap());
    assert!(slept[..3].iter().all(|&ms| ms > 190.0) && slept[3..] == [1.0; 2], "{slept:?}");
    assert!(statements.is_sorted_by_key(|row| -row["load"].parse::<f64>().unwrap()));

    let key = &report(&mut root, "SHOW RHUMB HOT KEYS").await[0];
    assert_eq!(["column", "value", "shard"].map(|name| &*key[name]), ["users.id", "37", "5"]);
    let shards = report(&mut root, "SHOW RHUMB SHARDS LIMIT 2").await;
    assert_eq!((shards.len(), &*shards[0]["shard"], &*shards[0]["group"]), (2, "5", "a"));
    run(&mut root, "RHUMB RESET STATEMENTS").await;
    assert_eq!(report(&mut root, "SHOW RHUMB STATEMENTS").await.len(), 1);
}

#[tokio::test]
async fn a_drained_replica_gets_no_reads_until_it_is_restored() {
    let cluster = site("").await;
    let (replica, mut root) = (cluster.replica("a"), admin(&cluster, "root").await);
    let port = async |database| {
        one::<u16>(&mut cluster.client_of(database).await, "SELECT /*rhumb:shard=0*/ @@port FROM users LIMIT 1").await
    };
    let serves = || async { port("shop@replica").await == replica.port() };
    eventually("the replica to serve", serves).await;
    run(&mut root, &format!("RHUMB DRAIN '{}'", address(replica))).await;

    // An edit that rebuilds the group does not bring it back.
    cluster.write_rules(&cluster.rules_text_with(|rules| rules.proxy_options += "pool_size = 7\n"));
    run(&mut root, "RHUMB RELOAD").await;
    assert!(
        report(&mut root, "SHOW RHUMB RULES").await.iter().any(|row| row["key"] == "pool_size" && row["value"] == "7")
    );
    for _ in 0..10 {
        assert_eq!([port("shop").await, port("shop@replica").await], [cluster.primary("a").port(); 2]);
    }
    let servers = report(&mut root, "SHOW RHUMB SERVERS").await;
    assert_eq!(["role", "state"].map(|name| &*servers[1][name]), ["replica", "drained"]);
    assert_eq!(Metrics::of(&cluster).await.sum("rhumb_server_drained", &[]), 1.0);
    run(&mut root, &format!("RHUMB RESTORE '{}'", address(replica))).await;
    eventually("the replica to serve again", serves).await;

    assert_contains(
        &error_of(&mut root, &format!("RHUMB DRAIN '{}'", address(cluster.primary("a")))).await.message,
        "primary of group a",
    );
    assert_contains(&error_of(&mut root, "RHUMB DRAIN 'nowhere'").await.message, "no such server");
    cluster.write_rules("[proxy\n");
    assert_contains(&error_of(&mut root, "RHUMB RELOAD").await.message, "the old rules stay in force");
    assert_eq!(Metrics::of(&cluster).await.sum("rhumb_reload_failing", &[]), 1.0);
}

#[tokio::test]
async fn an_admin_gets_into_a_full_proxy_and_finds_the_open_transaction() {
    let cluster = site("max_clients = 2\n").await;
    let (url, mut held) = (cluster.url(), Vec::new());
    while held.len() < 2 {
        held.extend(rhumb_tests::connect(&url).await);
    }
    run(&mut held[1], "BEGIN; SELECT * FROM users WHERE id = 1").await;
    assert_contains(&rhumb_tests::connect(&url).await.unwrap_err().to_string(), "max_clients");
    let clients = report(&mut admin(&cluster, "root").await, "SHOW RHUMB CLIENTS").await;
    assert_eq!([&*clients[1]["id"], &*clients[1]["in_transaction"]], [&*held[1].id().to_string(), "true"]);
}
