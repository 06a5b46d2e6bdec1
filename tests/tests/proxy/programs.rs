//! Other people's programs, unchanged: the shell, sysbench and a metrics scraper.

use std::process::Command;

use rhumb_tests::{Cluster, Output};

use crate::fixture::{NARROW, SHOP, assert_contains, error_of, fresh_keys, one, run};

async fn shell(cluster: &Cluster, database: &str, script: &str) -> Output {
    let is_installed = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    let mut shell =
        Command::new(["mariadb", "mysql"].into_iter().find(is_installed).expect("a mariadb or mysql shell"));
    shell.args(["--no-defaults", "--host=127.0.0.1", "--user=app", "--password=app", "--skip-column-names"]);
    Output::of(shell.args([&format!("--port={}", cluster.port()), "--execute", script, database])).await
}

async fn sysbench(cluster: &Cluster, workload: &str, arguments: &[&str]) -> String {
    let mut sysbench = Command::new("sysbench");
    sysbench.args([workload, "--db-driver=mysql", "--table-size=1280", "--mysql-host=127.0.0.1"]);
    sysbench.args(["--mysql-user=app", "--mysql-password=app", "--mysql-db=shop"]);
    Output::of(sysbench.arg(format!("--mysql-port={}", cluster.port())).args(arguments)).await.succeeded()
}

/// The number that follows `label` at the start of a line.
fn figure(report: &str, label: &str) -> u64 {
    let word = report.lines().find_map(|line| line.trim().strip_prefix(label)?.split_whitespace().next());
    word.and_then(|word| word.parse().ok()).unwrap_or_else(|| panic!("no {label} in:\n{report}"))
}

#[tokio::test]
async fn the_shell_writes_reads_pins_and_reports_errors() {
    let cluster = SHOP.get().await;
    let [a, b] = fresh_keys();
    let script = format!(
        "INSERT INTO notes VALUES ({a}, 'shell a'), ({b}, 'shell b'); SELECT body FROM notes WHERE user_id = {a};
         USE shop:70; SELECT body FROM notes WHERE body LIKE 'shell%'; USE shop; SELECT COUNT(*) FROM settings;"
    );
    assert_eq!(shell(&cluster, "shop", &script).await.succeeded(), "shell a\nshell b\n0\n");
    let complaint = shell(&cluster, "shop", "SELECT * FROM nowhere").await.failed();
    assert_contains(&complaint, "ERROR 1146 (42S02)");
    assert_contains(&complaint, "shop.nowhere");
}

#[tokio::test]
async fn the_shell_can_leave_a_pin() {
    let cluster = SHOP.get().await;
    assert_eq!(shell(&cluster, "shop:70", "USE shop; SELECT COUNT(*) FROM settings").await.succeeded(), "0\n");
}

#[tokio::test]
async fn sysbench_prepares_selects_and_writes() {
    let cluster = SHOP.get().await;
    sysbench(&cluster, "oltp_read_write", &["--auto-inc=off", "prepare"]).await;
    for shard in [0, 70, 127] {
        let sql = format!("SELECT COUNT(*), SUM(id % 128 = {shard}) FROM sbtest1 FORCE INDEX (k_1)");
        assert_eq!(one::<(u8, u8)>(&mut cluster.shard(shard).await, &sql).await, (10, 10));
    }
    for mode in ["--db-ps-mode=auto", "--db-ps-mode=disable"] {
        let load = |events| [mode, "--threads=8", events, "--time=0", "run"];
        let report = sysbench(&cluster, "oltp_point_select", &load("--events=1000")).await;
        assert_eq!(["read:", "ignored errors:", "reconnects:"].map(|label| figure(&report, label)), [1000, 0, 0]);
        // Its hot rows deadlock on any server, and it then starts the transaction again.
        let report = sysbench(&cluster, "oltp_read_write", &load("--events=40")).await;
        assert_eq!(["transactions:", "reconnects:"].map(|label| figure(&report, label)), [40, 0]);
    }
    // Each transaction deletes a row and inserts it again.
    let sql = "SELECT COUNT(*), COUNT(DISTINCT id) FROM sbtest1";
    assert_eq!(one::<(u32, u32)>(&mut cluster.client().await, sql).await, (1280, 1280));
}

#[tokio::test]
async fn metrics_count_statements_and_errors() {
    let cluster = NARROW.exclusive().await;
    let mut client = cluster.client().await;
    let counts = async || {
        let page = cluster.admin_page("/metrics").await;
        ["rhumb_statements_total", "rhumb_statement_errors_total{kind=\"other\"}"].map(|name| figure(&page, name))
    };
    let [statements, errors] = counts().await;
    run(&mut client, "SELECT 1").await;
    error_of(&mut client, "SELECT nothing").await;
    assert_eq!(counts().await, [statements + 2, errors + 1]);
    for path in ["/healthz", "/readyz"] {
        assert!(cluster.admin_page(path).await.ends_with("ok\n"));
    }
}
