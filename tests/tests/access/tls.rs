//! TLS and compression, towards clients and servers.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use mysql_async::prelude::Queryable;
use mysql_async::{Compression, Conn};
use rhumb_tests::{Authority, eventually};
use rhumb_wire::{Capabilities, Command, Greeting, Login, Plugin, TlsRequest};
use rustix::process::Signal;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::fixture::{PATIENCE, assert_contains, await_running, one, run, server_error};
use crate::site::{SITE, Site, login};

/// For what a driver does not let one do.
struct EncryptedClient(StreamOwned<ClientConnection, TcpStream>);

impl EncryptedClient {
    #[allow(deprecated, reason = "rustls has only one provider here")]
    fn logged_in(site: &Site) -> Self {
        let mut stream = TcpStream::connect(("127.0.0.1", site.cluster.port())).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let (greeting, plugin) = (read_packet(&mut stream), Plugin::NativePassword);
        let proof = plugin.proof(&Greeting::read(&greeting).unwrap().nonce, b"app");
        let capabilities =
            Capabilities::CLIENT_PROTOCOL_41 | Capabilities::CLIENT_SSL | Capabilities::CLIENT_CONNECT_WITH_DB;
        let login = Login { capabilities, collation: 45, user: b"app", proof: &proof, database: b"shop", plugin: b"" };
        let (mut request, mut whole, mut authorities) = (vec![32, 0, 0, 1], Vec::new(), RootCertStore::empty());
        TlsRequest::put(&login, &mut request);
        login.put(&mut whole);
        authorities.add(CertificateDer::from_pem_file(site.authority.path()).unwrap()).unwrap();
        let config = ClientConfig::builder().with_root_certificates(authorities).with_no_client_auth();
        let mut connection = ClientConnection::new(config.into(), "127.0.0.1".try_into().unwrap()).unwrap();
        // The handshake begins in the same write as the request for it.
        connection.write_tls(&mut request).unwrap();
        stream.write_all(&request).unwrap();
        let mut client = Self(StreamOwned::new(connection, stream));
        client.send(2, &whole);
        assert_eq!(read_packet(&mut client.0)[0], 0);
        client
    }

    fn send(&mut self, sequence: u8, payload: &[u8]) {
        self.0.write_all(&[&[payload.len() as u8, 0, 0, sequence], payload].concat()).unwrap();
    }
}

/// A short one.
fn read_packet(stream: &mut impl Read) -> Vec<u8> {
    let mut header = [0; 4];
    stream.read_exact(&mut header).unwrap();
    let mut payload = vec![0; header[0].into()];
    stream.read_exact(&mut payload).unwrap();
    payload
}

#[tokio::test]
async fn every_size_of_packet_passes_through_each_layer() {
    let site = SITE.get().await;
    let mut random = fastrand::Rng::with_seed(1);
    for (key, is_encrypted, is_compressed) in [(101, true, false), (102, false, true), (103, true, true)] {
        let options = site.login("app").ssl_opts(is_encrypted.then(|| site.authority.trusted()));
        let mut client = Conn::new(options.compression(is_compressed.then(Compression::fast))).await.unwrap();
        for length in [0, 1, 1000, 1024, 16_384, 70_000, 300_000] {
            let body: String = (0..length).map(|_| random.alphanumeric()).collect();
            client.exec_drop("REPLACE INTO notes VALUES (?, ?)", (key, &body)).await.unwrap();
            assert!(one::<String>(&mut client, &format!("SELECT body FROM notes WHERE id = {key}")).await == body);
        }
        let mut results =
            client.query_iter("SELECT 1; SET @a = 2; SELECT REPEAT('x', 200000); SELECT @a").await.unwrap();
        for expected in [vec!["1".to_owned()], vec![], vec!["x".repeat(200_000)], vec!["2".to_owned()]] {
            assert!(results.collect::<String>().await.unwrap() == expected);
        }
        let many =
            "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200) SELECT a.i FROM n a, n b";
        assert_eq!(client.query::<u32, _>(many).await.unwrap().len(), 40_000);
        if is_encrypted && is_compressed {
            let long = "x".repeat(17 << 20);
            assert!(one::<String>(&mut client, &format!("SELECT '{long}' AS s")).await == long);
        }
        run(&mut client, &format!("DELETE FROM notes WHERE id = {key}")).await;
    }
}

#[tokio::test]
async fn the_shell_verifies_compresses_and_loads() {
    let (site, file) = (SITE.get().await, tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, format!("111\t{}\n112\tb\n", "a".repeat(100_000))).unwrap();
    let script = format!(
        "LOAD DATA LOCAL INFILE '{}' INTO TABLE notes; SELECT SUM(LENGTH(body)) FROM notes WHERE id IN (111, 112);
         DELETE FROM notes WHERE id IN (111, 112); \\s",
        file.path().display()
    );
    for (version, cipher) in [("--tls-version=TLSv1.2", "ECDHE"), ("--tls-version=TLSv1.3", "TLS_")] {
        let authority = format!("--ssl-ca={}", site.authority.path());
        let arguments =
            [&authority, "--ssl-verify-server-cert", version, "--compress", "--local-infile", "shop", "-e", &script];
        let report = site.program("mariadb", "careful", &arguments).await.succeeded();
        ["100001", cipher, "Compressed", "Uptime"].into_iter().for_each(|part| assert_contains(&report, part));
    }
}

#[tokio::test]
async fn a_user_can_be_held_to_tls_and_the_sdk_verifies_it() {
    let site = SITE.get().await;
    let refusal = server_error(Conn::new(site.login("careful")).await, "a login in the clear");
    assert_eq!(refusal.code, 1045);
    assert_contains(&refusal.message, "must connect with TLS");

    let scan = async |host: &str, authority: &Authority| {
        let url = format!("mysql://careful:careful@{host}:{}/shop?tls_ca={}", site.cluster.port(), authority.path());
        site.cluster.rhumb(&["scan", &url, "settings"]).await
    };
    assert_contains(&scan("127.0.0.1", &site.authority).await.succeeded(), r#""name":"a""#);
    assert_contains(&scan("127.0.0.1", &Authority::named("other")).await.failed(), "certificate");
    assert_contains(&scan("localhost", &site.authority).await.failed(), "certificate");
}

#[tokio::test]
async fn a_client_can_renew_its_keys_and_its_goodbye_kills_its_read() {
    let site = SITE.get().await;
    let mut client = EncryptedClient::logged_in(&site);
    // Either side renews its keys after some millions of records.
    client.0.conn.refresh_traffic_keys().unwrap();
    client.send(0, &[Command::PING]);
    assert_eq!(read_packet(&mut client.0)[0], 0);
    client.send(0, b"\x03/*rhumb:primary*/ SELECT SLEEP(200), 'goodbye' FROM notes WHERE id = 0");
    await_running(site.cluster.primary("a"), "goodbye", 1).await;
    client.0.conn.send_close_notify();
    client.0.flush().unwrap();
    await_running(site.cluster.primary("a"), "goodbye", 0).await;
}

#[tokio::test]
async fn a_new_certificate_is_taken_up_and_a_broken_one_is_not() {
    let site = SITE.get().await;
    let (old, new) = (Authority::named("old"), Authority::named("new"));
    let (files, next) = (old.issue("127.0.0.1"), new.issue("127.0.0.1"));
    let own = |rules: String| {
        let others = rules.lines().filter(|line| !line.starts_with("tls_cert") && !line.starts_with("tls_key"));
        others.collect::<Vec<_>>().join("\n").replacen("[proxy]\n", &format!("[proxy]\n{}", files.keys()), 1)
    };
    let proxy = site.cluster.start_another_proxy_with(own).await;
    let connect = |authority: &Authority| Conn::new(login(proxy.port(), "app").ssl_opts(authority.trusted()));
    let mut early = connect(&old).await.unwrap();
    assert!(connect(&new).await.is_err());

    fs::copy(&next.chain, &files.chain).unwrap();
    proxy.process().signal(Signal::HUP).unwrap();
    eventually("a complaint", || async { proxy.process().log().contains("the old certificate stays in force") }).await;
    connect(&old).await.unwrap();

    fs::copy(&next.key, &files.key).unwrap();
    eventually("the new certificate", || async { connect(&new).await.is_ok() }).await;
    assert!(connect(&old).await.is_err());
    assert_eq!(one::<u8>(&mut early, "SELECT 1").await, 1);
}

#[tokio::test]
async fn servers_are_verified() {
    let site = SITE.get().await;
    let (rules, other) = (site.cluster.rules_text(), Authority::named("other"));
    let trusting = format!("tls_ca = {:?}", site.authority.path());
    let named = |name: &str| rules.replace(&trusting, &format!("{trusting}\ntls_name = {name:?}"));
    for wrong in [rules.replace(&site.authority.path(), &other.path()), named("db.example.com")] {
        assert_contains(&site.rhumb(&["plan"], &wrong).await.failed(), "certificate");
    }
    site.rhumb(&["plan"], &named("127.0.0.1").replace("@127.0.0.1:", "@localhost:")).await.succeeded();
    let absent = rules.replace(&site.authority.path(), "absent.pem");
    assert_contains(&site.rhumb(&["check"], &absent).await.failed(), "absent.pem");

    // The data path, which has its own handshake, reads the file for each new connection.
    let copy = tempfile::NamedTempFile::new().unwrap();
    fs::copy(site.authority.path(), &copy).unwrap();
    let path = copy.path().to_str().unwrap();
    let proxy = site.cluster.start_another_proxy_with(|rules| rules.replace(&site.authority.path(), path)).await;
    let mut client = proxy.client().await;
    fs::copy(other.path(), &copy).unwrap();
    let refusal = server_error(client.query_drop("SELECT GET_LOCK('tls', 0)").await, "a new connection");
    assert_contains(&refusal.message, "invalid peer certificate");
    fs::copy(site.authority.path(), &copy).unwrap();
    assert_eq!(one::<u8>(&mut client, "SELECT GET_LOCK('tls', 0)").await, 1);
}
