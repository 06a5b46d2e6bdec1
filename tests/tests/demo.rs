//! `rhumb demo`, run as a newcomer runs it.

#[path = "demo/examples.rs"]
mod examples;

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;

use mysql_async::prelude::Queryable;
use rhumb_sandbox::{Port, Process};
use rhumb_tests::{Output, Program, connect, eventually};
use rustix::process::Signal;
use tempfile::TempDir;

/// A demo whose temporary folder is its own, so that leftovers show.
struct Demo {
    process: Process,
    port: u16,
    temporary: TempDir,
    _log_folder: TempDir,
}

impl Demo {
    async fn start_and_wait_for(text: &str) -> Self {
        Self::start_with(&[], text).await
    }

    async fn start_with(flags: &[&str], text: &str) -> Self {
        // The demo claims the port itself.
        let port = Port::free().unwrap().number();
        let (temporary, log_folder) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let tmpdir = format!("TMPDIR={}", temporary.path().display());
        let program = Program::under_test().path().display().to_string();
        let arguments = [&tmpdir, &program, "demo", "--port", &port.to_string()];
        let process = Process::spawn("env", [&arguments, flags].concat(), &log_folder.path().join("log")).unwrap();
        let has_printed = || async { process.log().contains(text).then_some(()).ok_or(()) };
        process.wait_until_ready(has_printed).await.unwrap_or_else(|error| panic!("{error}"));
        Self { process, port, temporary, _log_folder: log_folder }
    }

    /// The printed line that contains `text`.
    fn line_with(&self, text: &str) -> String {
        self.process.log().lines().find(|line| line.contains(text)).expect(text).trim().to_owned()
    }

    fn has_files(&self) -> bool {
        fs::read_dir(self.temporary.path()).unwrap().next().is_some()
    }

    /// The ports of the proxy and the servers, from the rules file.
    fn ports(&self) -> Vec<u16> {
        let folder = fs::read_dir(self.temporary.path()).unwrap().next().unwrap().unwrap().path();
        let rules = fs::read_to_string(folder.join("rules.toml")).unwrap();
        rules.split("127.0.0.1:").skip(1).map(|rest| rest.split('"').next().unwrap().parse().unwrap()).collect()
    }
}

fn is_listening(port: &u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).is_ok()
}

#[tokio::test]
async fn what_it_says_to_try_works_and_ctrl_c_leaves_nothing() {
    let demo = Demo::start_with(&["--traffic"], "Press Ctrl-C").await;
    let mut client = connect(&format!("mysql://app:app@127.0.0.1:{}/shop", demo.port)).await.unwrap();
    let mut rows_of = async |sql: String| client.query::<mysql_async::Row, _>(sql).await.unwrap().len();
    for (table, rows) in [("users", 1_000), ("orders", 5_000), ("task_record", 3_000), ("city", 5)] {
        assert_eq!(rows_of(format!("SELECT * FROM {table}")).await, rows, "{table}");
    }
    for (text, rows) in [("FROM orders", 5), ("SHOW SHARDS", 128), ("USE `", 0), ("FROM users", 8)] {
        assert_eq!(rows_of(demo.line_with(text)).await, rows, "{text}");
    }
    let scanned = Output::of(Command::new("sh").args(["-c", &demo.line_with(" scan ")])).await.succeeded();
    assert_eq!(scanned.lines().count(), 40);

    let console = demo.line_with("Console:");
    let admin = format!("mysql://admin:{}@127.0.0.1:{}", console.rsplit(' ').next().unwrap(), demo.port);
    let has_traffic = || async {
        let hottest = connect(&admin).await.unwrap().query_first("SHOW RHUMB HOT KEYS").await.unwrap();
        hottest.is_some_and(|key: mysql_async::Row| key.get("value") == Some("42".to_owned()))
    };
    eventually("the traffic to make a key hot", has_traffic).await;

    let ports = demo.ports();
    assert!(console.contains(&format!("http://127.0.0.1:{}/", ports[1])), "{console}");
    assert_eq!(ports.len(), 6, "the proxy's two ports and four servers");
    demo.process.signal(Signal::INT).unwrap();
    demo.process.finish().await.unwrap();
    assert!(!demo.has_files());
    assert!(!ports.iter().any(is_listening));
}

#[tokio::test]
async fn sigterm_during_start_up_leaves_nothing() {
    let demo = Demo::start_and_wait_for("Starting").await;
    eventually("the demo's folder", || async { demo.has_files() }).await;
    demo.process.signal(Signal::TERM).unwrap();
    demo.process.finish().await.unwrap();
    assert!(!demo.has_files());
}

#[tokio::test]
async fn even_sigkill_leaves_nothing() {
    let demo = Demo::start_and_wait_for("Loading").await;
    let ports = demo.ports();
    assert!(ports.iter().any(is_listening));
    demo.process.kill();
    eventually("the servers and their folder to go", || async { !demo.has_files() && !ports.iter().any(is_listening) })
        .await;
}

#[tokio::test]
async fn a_busy_port_is_reported_before_any_server_starts() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let output = Program::under_test().run(&["demo", "--port", &port]).await;
    assert_eq!(output.stdout, "");
    let error = output.failed();
    assert!(error.contains(&format!("cannot listen on 127.0.0.1:{port}")) && error.contains("--port"), "{error}");
}
