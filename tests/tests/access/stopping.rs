//! SIGTERM.

use std::time::Duration;

use mysql_async::prelude::Queryable;
use rhumb_tests::{Proxy, eventually};
use rustix::process::Signal;
use tokio::net::TcpStream;

use crate::fixture::{PATIENCE, assert_contains, await_running, one, rows, run};
use crate::site::SITE;

async fn begin_stopping(proxy: &Proxy) {
    proxy.process().signal(Signal::TERM).unwrap();
    eventually("the port to close", || async { TcpStream::connect(("127.0.0.1", proxy.port())).await.is_err() }).await;
}

async fn await_exit(proxy: &Proxy) {
    tokio::time::timeout(PATIENCE, proxy.process().finish()).await.unwrap().unwrap();
}

#[tokio::test]
async fn transactions_and_statements_finish_and_idle_clients_are_sent_away() {
    let site = SITE.get().await;
    let proxy = site.proxy_with("drain_timeout_ms = 600000").await;
    let (mut idle, mut open, mut waiting) = (proxy.client().await, proxy.client().await, proxy.client().await);
    let _silent = proxy.client().await;
    run(&mut open, "BEGIN; INSERT INTO notes VALUES (400, 'a')").await;
    let blocked = tokio::spawn(async move { waiting.query_drop("REPLACE INTO notes VALUES (400, 'drained')").await });
    await_running(site.cluster.primary("a"), "drained", 1).await;

    begin_stopping(&proxy).await;
    assert_contains(&proxy.admin_page("/readyz").await, " 503 ");
    assert_contains(&proxy.admin_page("/healthz").await, " 200 ");
    assert!(idle.query_drop("INSERT INTO notes VALUES (401, 'late')").await.is_err());
    run(&mut open, "INSERT INTO notes VALUES (403, 'b')").await;
    run(&mut open, "COMMIT").await;
    blocked.await.unwrap().unwrap();
    await_exit(&proxy).await;
    let stored = "/*rhumb:primary*/ SELECT body FROM notes WHERE id BETWEEN 400 AND 403 ORDER BY id";
    assert_eq!(rows::<String>(&mut site.client("app").await, stored).await, ["drained", "b"]);
}

#[tokio::test]
async fn the_wait_ends_at_its_limit_or_at_a_second_signal() {
    let site = SITE.get().await;
    for limit in [Duration::from_millis(300), Duration::from_secs(600)] {
        let proxy = site.proxy_with(&format!("drain_timeout_ms = {}", limit.as_millis())).await;
        let mut open = proxy.client().await;
        run(&mut open, "BEGIN; INSERT INTO notes VALUES (410, 'a'), (411, 'b')").await;
        begin_stopping(&proxy).await;
        if limit > PATIENCE {
            proxy.process().signal(Signal::TERM).unwrap();
        }
        await_exit(&proxy).await;
        assert_eq!(proxy.process().log().contains("clients cut off: 1"), limit < PATIENCE);
        let stored = "SELECT COUNT(*) FROM notes WHERE id IN (410, 411)";
        assert_eq!(one::<u8>(&mut site.client("app").await, stored).await, 0);
    }
}
