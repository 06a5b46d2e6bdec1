//! Rhumb with no more on the servers than the manual grants it.

use mysql_async::prelude::Queryable;
use rhumb_tests::{Flavour, Server};

use crate::fixture::{error_of, one, rows, run};
use crate::site::{SITE, Site};

const MANUAL: &str = include_str!("../../../docs/security.md");

/// The manual's statements for this kind of server.
fn grants(flavour: Flavour) -> Vec<String> {
    let block = MANUAL.split("```sql\n").find(|block| block.starts_with("CREATE USER")).expect("the manual's grants");
    let other = if flavour == Flavour::MySql { "-- MariaDB" } else { "-- MySQL" };
    let lines: Vec<_> = block.lines().take_while(|line| *line != "```").filter(|line| !line.contains(other)).collect();
    let text = lines.iter().map(|line| line.split("--").next().unwrap()).collect::<Vec<_>>().join(" ");
    text.split(';').map(|sql| sql.trim().replace("rhumb@", "least@")).filter(|sql| !sql.is_empty()).collect()
}

fn with_least_account(site: &Site, rules: String) -> String {
    let account = format!("//{}:{}@", Server::USER, site.cluster.primary("a").password());
    let certificate = site.authority.issue("rhumb").keys();
    rules.replace(&account, "//least:secret@").replace("tls_ca", &format!("{certificate}tls_ca"))
}

/// The account can log in only with a certificate, so each kind of connection that works has shown one.
pub async fn apply_with_the_least(site: &Site) {
    for server in site.servers() {
        let mut admin = server.connect_as_admin().await.unwrap();
        run(&mut admin, "SET sql_log_bin = 0").await;
        for sql in grants(server.flavour()) {
            run(&mut admin, &sql).await;
            if sql.contains(r"`shop\_%`") {
                run(&mut admin, &sql.replace("shop", "vault")).await;
            }
        }
        run(&mut admin, "ALTER USER least@'%' REQUIRE X509").await;
    }
    site.rhumb(&["apply", "--yes"], &with_least_account(site, site.cluster.rules_text())).await.succeeded();
    site.cluster.catch_up().await;
}

#[tokio::test]
async fn the_manuals_privileges_are_enough() {
    let site = SITE.exclusive().await;
    site.rhumb(&["check", "--connect"], &with_least_account(&site, site.cluster.rules_text())).await.succeeded();
    // A server then asks for the whole password again, which travels otherwise within TLS.
    for server in site.servers() {
        run(&mut server.connect_as_admin().await.unwrap(), "FLUSH LOCAL PRIVILEGES").await;
    }
    let proxy = site.cluster.start_another_proxy_with(|rules| with_least_account(&site, rules)).await;
    let mut client = proxy.client().await;
    for sql in [
        "CREATE TABLE colours (id INT PRIMARY KEY, name CHAR(9))",
        "CREATE TABLE made (id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT, FOREIGN KEY (n) REFERENCES colours (id))",
        "CREATE INDEX by_name ON colours (name); ALTER TABLE made ADD note TEXT; ANALYZE TABLE made",
        "INSERT INTO colours VALUES (1, UUID() IS NULL), (2, 'red')",
        "BEGIN; INSERT INTO made (n) VALUES (1), (1), (2), (2); SAVEPOINT s; UPDATE made SET note = 'x'; COMMIT",
        "UPDATE made SET id = id + 101 ORDER BY id LIMIT 1",
        "SELECT NEXT VALUE FOR tickets; SELECT GET_LOCK('least', 0); SHOW CREATE TABLE made; SHOW TABLES",
        "SELECT * FROM made ORDER BY note LIMIT 2 FOR UPDATE; EXPLAIN SELECT * FROM made WHERE id = 1",
    ] {
        run(&mut client, sql).await;
    }
    let gathered = "SELECT COUNT(*) FROM made a JOIN made b ON a.n = b.n WHERE a.note = ?";
    assert_eq!(client.exec_first(gathered, ("x",)).await.unwrap(), Some(8));
    site.cluster.catch_up().await;
    assert_eq!(one::<u8>(&mut proxy.client_of("shop@replica").await, "SELECT COUNT(*) FROM made").await, 4);
    assert_eq!(error_of(&mut client, "INSERT INTO made (n) VALUES (9)").await.code, 1452);
    run(&mut client, "DELETE FROM made; TRUNCATE made; DROP TABLE made; DROP TABLE colours").await;
    assert_eq!(rows::<String>(&mut client, "SHOW TABLES LIKE 'made'").await, [""; 0]);
    let log = proxy.process().log();
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
}
