//! Passwords, addresses, counts of connections, and failed logins.

use std::fs::File;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Output, Program, eventually};
use rustix::process::Signal;

use crate::fixture::{assert_contains, one, server_error};
use crate::raw_client::{APP, Credentials, RawClient};
use crate::site::{SITE, login};

async fn hash_of(input: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    Output::of(Program::under_test().command(["hash-password"]).stdin(File::open(&file).unwrap())).await
}

#[tokio::test]
async fn hashes_admit_the_password_with_either_plugin_and_nothing_else() {
    let site = SITE.get().await;
    let hash = hash_of("pä ss\n").await.succeeded();
    assert_eq!(hash_of("\u{feff}pä ss\r\n").await.succeeded(), hash);
    assert_contains(&hash_of("\n").await.failed(), "1 to 1024 bytes");
    let sql = "SELECT CONCAT('*', UPPER(SHA1(UNHEX(SHA1('pä ss')))))";
    let servers_own: String = one(&mut site.cluster.client().await, sql).await;
    let user = |name, key, value: &str| format!("{name} = {{ {key} = {:?}, databases = ['shop'] }}\n", value.trim());
    let users = user("hashed", "password_hash", &hash)
        + &user("moved", "password_hash", &servers_own)
        + &user("open", "password", "");
    let proxy = site.cluster.start_another_proxy_with(|rules| rules + &users).await;
    let hash: &str = hash.trim().to_owned().leak();
    for plugin in [&b"mysql_native_password"[..], b"caching_sha2_password", b"client_ed25519"] {
        for (user, right) in [("hashed", "pä ss"), ("moved", "pä ss"), ("open", "")] {
            for password in ["pä ss", "", hash] {
                let outcome =
                    RawClient::greeted(proxy.port()).await.log_in(Credentials { user, password, plugin, ..APP }).await;
                assert_eq!(outcome.err().map(|error| error.code), (password != right).then_some(1045), "{user}");
            }
        }
    }
}

#[tokio::test]
async fn a_user_comes_only_from_its_hosts_and_is_logged_out_when_they_change() {
    let site = SITE.get().await;
    let refusal = server_error(Conn::new(site.login("far")).await, "a login from elsewhere");
    assert_eq!((refusal.code, &*refusal.message), (1045, "Access denied for user 'far@127.0.0.1'"));

    let proxy = site.proxy_with("").await;
    let mut client = Conn::new(login(proxy.port(), "near")).await.unwrap();
    proxy.write_rules(&proxy.rules_text().replace("127.0.0.0/24", "127.0.1.0/24"));
    proxy.process().signal(Signal::HUP).unwrap();
    eventually("the edit", || async { proxy.process().log().contains("the edited rules are in force") }).await;
    eventually("a refusal", || async { Conn::new(login(proxy.port(), "near")).await.is_err() }).await;
    assert_eq!(server_error(client.ping().await, "a ping").code, 1045);
}

#[tokio::test]
async fn a_users_connections_are_capped() {
    let site = SITE.get().await;
    let (mut first, second) = (site.client("pair").await, site.client("pair").await);
    let refusal = server_error(Conn::new(site.login("pair")).await, "a third connection");
    assert_eq!(refusal.code, 1226);
    assert_contains(&refusal.message, "max_connections");
    first.change_user(Default::default()).await.unwrap();
    site.client("app").await;
    second.disconnect().await.unwrap();
    eventually("a free place", || async { Conn::new(site.login("pair")).await.is_ok() }).await;
}

#[tokio::test]
async fn guessing_is_slowed_and_locks_nobody_out() {
    let site = SITE.get().await;
    let guess = async || server_error(Conn::new(site.login("guessed").pass(Some("hunter2"))).await, "a guess").code;
    for _ in 0..3 {
        assert_eq!(guess().await, 1045);
    }
    let began = Instant::now();
    assert_eq!(join_all([(); 20].map(|()| guess())).await, [1045; 20]);
    assert!(began.elapsed() >= Duration::from_millis(125));
    site.client("app").await;

    // A quick yes would tell a guesser not to wait for the no.
    let began = Instant::now();
    site.client("guessed").await;
    assert!(began.elapsed() >= Duration::from_secs(1));
    let log = site.cluster.proxy_log();
    assert!(log.contains("logins from 127.0.0.1 keep failing") && !log.contains("hunter2"), "{log}");
}
