//! The shell and the dump tool of the server under test.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use rhumb_tests::{Cluster, Flavour, Output, Server};

use crate::{CLUSTER, assert_contains, client, plain, rows, run};

const SHOP: &str = r#"
    CREATE TABLE customers (id BIGINT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20), photo BLOB, seen TIMESTAMP NULL,
        share DOUBLE, flags BIT(4), initial CHAR(1) AS (LEFT(name, 1)));
    CREATE TABLE regions (id INT PRIMARY KEY, name CHAR(8) CHARSET latin1);
    CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, customer_id BIGINT NOT NULL, region INT, details JSON,
        FOREIGN KEY (customer_id) REFERENCES customers (id), FOREIGN KEY (region) REFERENCES regions (id));
    CREATE TABLE samples (id INT PRIMARY KEY);
    CREATE TABLE `odd name` (n INT AUTO_INCREMENT PRIMARY KEY);
    CREATE VIEW even AS SELECT n FROM `odd name` WHERE n % 2 = 0;
    SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
    INSERT INTO customers (id, name, photo, seen, share, flags) VALUES (0, 'zero', NULL, NULL, NULL, NULL),
        (1, 'it''s; \\ 订单 😀', x'00ff275c0a', '2024-02-29 13:14:15', 0.1e0 + 0.2e0, b'101'), (2, '', '', NULL, 1, 0),
        (3, '/*!', NULL, NULL, 1e300, 1), (6, 'six', NULL, NULL, 0, 0), (13, 'x', 'x', NULL, 0, 0), (50, 'gone', 0, NULL, 0, 0);
    DELETE FROM customers WHERE id = 50;
    INSERT INTO regions VALUES (1, 'Malmö');
    INSERT INTO orders (customer_id, region, details) SELECT id, 1, JSON_OBJECT('name', name) FROM customers ORDER BY id;
    INSERT INTO `odd name` VALUES (1), (2)"#;

/// Where a tool connects to.
struct Login {
    port: u16,
    user: &'static str,
    password: String,
}

impl Login {
    fn to_rhumb(cluster: &Cluster) -> Self {
        Self { port: cluster.port(), user: "tool", password: "tool".to_owned() }
    }

    /// The program that came with the server, or else the one on the PATH.
    fn command(&self, cluster: &Cluster, [of_mariadb, of_mysql]: [&str; 2]) -> Command {
        let name = if cluster.flavour() == Flavour::MariaDb { of_mariadb } else { of_mysql };
        let beside = std::env::var_os("RHUMB_MYSQLD").map(|server| PathBuf::from(server).with_file_name(name));
        let mut command = Command::new(beside.filter(|path| path.is_file()).unwrap_or(name.into()));
        command.args(["--no-defaults", "--host=127.0.0.1", "--default-character-set=utf8mb4"]);
        command
            .args([format!("--port={}", self.port), format!("--user={}", self.user)])
            .env("MYSQL_PWD", &self.password);
        command
    }

    async fn dump(&self, cluster: &Cluster, arguments: &[&str]) -> File {
        let (mut command, file) =
            (self.command(cluster, ["mariadb-dump", "mysqldump"]), tempfile::NamedTempFile::new().unwrap());
        let output = Output::of(command.arg("--result-file").arg(file.path()).args(arguments)).await;
        // A dump tool goes on after some errors.
        assert!(output.success && !output.stderr.to_lowercase().contains("error"), "{arguments:?}: {output:?}");
        file.reopen().unwrap()
    }

    async fn shell(&self, cluster: &Cluster, arguments: &[&str], input: File) -> Output {
        Output::of(self.command(cluster, ["mariadb", "mysql"]).args(arguments).stdin(input)).await
    }
}

/// The rows of each physical table.
async fn stored(cluster: &Cluster, database: &str) -> Vec<(String, Vec<String>)> {
    let mut tables = Vec::new();
    for shard in 0..4 {
        let conn = &mut cluster.primary_of(shard).connect().await.unwrap();
        run(conn, &format!("USE {database}_{shard}")).await;
        for table in rows(conn, "SHOW TABLES").await.into_iter().filter(|table| !table.starts_with("_rhumb")) {
            tables.push((format!("{shard}.{table}"), rows(conn, &format!("SELECT * FROM `{table}` ORDER BY 1")).await));
        }
    }
    tables
}

#[tokio::test]
async fn dumps_of_rhumb_and_of_a_plain_database_restore_the_same_rows_on_the_same_shards() {
    let cluster = &*CLUSTER.get().await;
    let (rhumb, conn) = (Login::to_rhumb(cluster), &mut client(cluster, "tool", "dumped").await);
    run(conn, SHOP).await;
    let original = stored(cluster, "dumped").await;
    let check_restore = async |dump: File, what: &str| {
        rhumb.shell(cluster, &["restored"], dump).await.succeeded();
        assert_eq!(stored(cluster, "restored").await, original, "{what}");
        let conn = &mut client(cluster, "tool", "restored").await;
        run(conn, "INSERT INTO customers (name) VALUES ('new')").await;
        assert_eq!(conn.last_insert_id(), Some(51), "{what}");
        run(conn, "DELETE FROM orders").await;
    };
    check_restore(rhumb.dump(cluster, &["dumped"]).await, "default options").await;
    check_restore(rhumb.dump(cluster, &["--single-transaction", "dumped"]).await, "one transaction").await;

    let all = ["--lock-all-tables", "--routines", "--events", "--no-autocommit", "--databases", "dumped"];
    let dump = rhumb.dump(cluster, &all).await;
    run(conn, "DROP TABLE orders").await;
    rhumb.shell(cluster, &[], dump).await.succeeded();
    assert_eq!(stored(cluster, "dumped").await, original);

    let (reference, server) = (&mut plain(cluster, "plain_dumped").await, cluster.primary("a"));
    run(reference, SHOP).await;
    let direct = Login { port: server.port(), user: Server::USER, password: server.password().to_owned() };
    let mut arguments = vec!["plain_dumped"];
    if cluster.flavour() == Flavour::MySql {
        let complaint = rhumb.shell(cluster, &["restored"], direct.dump(cluster, &arguments).await).await.failed();
        assert_contains(&complaint, "--set-gtid-purged=OFF");
        arguments.insert(0, "--set-gtid-purged=OFF");
    }
    check_restore(direct.dump(cluster, &arguments).await, "a plain database").await;

    run(reference, "CREATE TRIGGER t BEFORE INSERT ON customers FOR EACH ROW BEGIN SET NEW.share = 1; END").await;
    arguments.push("customers");
    let complaint = rhumb.shell(cluster, &["restored"], direct.dump(cluster, &arguments).await).await.failed();
    assert_contains(&complaint, "--skip-triggers");
}

#[tokio::test]
async fn the_shell_completes_names_shows_its_status_and_changes_database() {
    let cluster = &*CLUSTER.get().await;
    let mut script = tempfile::tempfile().unwrap();
    let lines =
        "rehash\nuse dumped\nstatus\nwarnings\nSELECT 'in', DATABASE(), 1 / 0;\nconnect viewed\nSHOW DATABASES;\n";
    script.write_all(lines.as_bytes()).and_then(|()| script.rewind()).unwrap();
    let output = Login::to_rhumb(cluster).shell(cluster, &["--auto-rehash", "--named-commands"], script).await;
    assert_eq!(output.stderr, "");
    let report = output.succeeded();
    for part in
        ["Current user:\t\ttool@127.0.0.1", "Uptime:", "in\tdumped\tNULL", "Division by 0", "dumped\nrestored\n"]
    {
        assert_contains(&report, part);
    }
}
