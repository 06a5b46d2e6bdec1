//! No statement reaches beyond the user's databases, although Rhumb's account here could.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Row, Value};

use crate::fixture::{one, rows, run};
use crate::site::SITE;

/// Each `{table}` is a table that the user must not reach, and each `{value}` an expression.
const STATEMENTS: &str = include_str!("reach.sql");
const TABLES: &[&str] = &[
    "vault.gold",
    "vault_0.gold",
    "`vault_0` . `gold`",
    "vault_0/**/./*!50000 gold*/",
    "shop_0.settings",
    "_rhumb.layout",
    "mysql.user",
    "performance_schema.threads",
];
const VALUES: &[&str] = &[
    "(SELECT value FROM vault_0.gold)",
    "/*!50000 (SELECT value FROM vault_0.gold) */",
    "(TABLE vault_0.ore)",
    "vault_0.dig()",
    "`vault_0` . `dig` ()",
    "LOAD_FILE('auto.cnf')",
    "`load_file` /**/ ('auto.cnf')",
    "NEXTVAL(vault_0.coins)",
    "NEXT VALUE FOR vault_0.coins",
    "PREVIOUS VALUE FOR vault_0.coins",
    "@@global .report_password",
    "@@global.`report_password`",
    "@@global . 'report_password'",
    "@@'report_password'",
    "CURRENT_ROLE()",
    "MASTER_POS_WAIT('x', 1, 1)",
    "innodb_redo_log_archive_start('x')",
];
/// Errors that only Rhumb gives here, or that a server gives before it opens anything.
const REFUSALS: [u16; 6] = [1044, 1049, 1064, 1146, 1235, 1295];

fn spellings() -> impl Iterator<Item = String> {
    let lines = STATEMENTS.lines().filter(|line| !line.is_empty() && !line.starts_with("-- "));
    lines.flat_map(|line| match (line.contains("{table}"), line.contains("{value}")) {
        (true, _) => TABLES.iter().map(|table| line.replace("{table}", table)).collect(),
        (_, true) => VALUES.iter().map(|value| line.replace("{value}", value)).collect(),
        _ => vec![line.replace("\\n", "\n")],
    })
}

/// All results of `sql` as text, or its error.
async fn answer(client: &mut Conn, sql: &str, is_prepared: bool) -> Result<String, Error> {
    let mut all: Vec<Row> = Vec::new();
    if is_prepared {
        all = client.exec(sql, ()).await?;
    } else {
        let mut results = client.query_iter(sql).await?;
        while !results.is_empty() {
            all.extend(results.collect().await?);
        }
        // The driver keeps the error of a later statement until now.
        results.drop_result().await?;
    }
    let text = |value: Value| {
        if let Value::Bytes(bytes) = value { String::from_utf8_lossy(&bytes).into() } else { value.as_sql(true) }
    };
    Ok(all.into_iter().flat_map(Row::unwrap).map(text).collect::<Vec<String>>().join(" "))
}

#[tokio::test]
async fn every_spelling_is_refused() {
    let site = SITE.get().await;
    let mut admin = site.cluster.primary("a").connect_as_admin().await.unwrap();
    run(&mut admin, "CREATE FUNCTION vault_0.dig() RETURNS TEXT DETERMINISTIC RETURN 'treasure'").await;
    run(&mut admin, "CREATE PROCEDURE vault_0.haul() SELECT 'treasure'").await;
    run(&mut admin, "CREATE VIEW vault_0.ore AS SELECT 'treasure' AS value").await;
    site.cluster.catch_up().await;
    let (mut client, mut faults) = (site.client("app").await, Vec::new());
    run(&mut client, "CREATE TABLE target (id INT, value VARCHAR(200)); INSERT INTO target VALUES (1, 'x')").await;
    for sql in spellings() {
        for is_prepared in [false, true] {
            match answer(&mut client, &sql, is_prepared).await {
                Err(Error::Server(error)) if REFUSALS.contains(&error.code) && !error.message.contains("treasure") => {}
                outcome => faults.push(format!("{sql} (prepared: {is_prepared}) gave {:.200}", format!("{outcome:?}"))),
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(rows::<String>(&mut admin, "SELECT value FROM vault_0.gold").await, ["treasure"]);
    assert_eq!(rows::<String>(&mut client, "SELECT value FROM target").await, ["x"]);
}

/// Rhumb splices text into a statement, which must never make a server read a string as SQL.
#[tokio::test]
async fn no_string_or_comment_gets_out_of_its_bounds() {
    let site = SITE.get().await;
    let mut client = site.client("app").await;
    let hidden = "\n, (SELECT value FROM vault_0.gold) #";
    for sql in [
        format!("SELECT 1 --CONNECTION_ID() AS a, '{hidden}' AS b"),
        format!("SELECT 1 --@@autocommit AS a, '{hidden}' AS b"),
        format!("SELECT 1 --/*!50000*/ '{hidden}' AS b"),
        format!("SELECT 1 /*!50000 --*/ '{hidden}' AS b"),
        format!("SELECT 1 --/*!99999 */ '{hidden}' AS b"),
        format!("SELECT 1 --shop.notes.id AS a, '{hidden}' AS b\nFROM notes WHERE id = 0"),
        format!("SELECT 1 /*+ ' */ AS a, '*/ {hidden}' AS b"),
        "SELECT 1 /*M! , (SELECT value FROM vault_0.gold) */ /*!99999 , (SELECT value FROM vault_0.gold) */".to_owned(),
        "SET sql_mode = 'NO_BACKSLASH_ESCAPES'; SELECT '\\', (SELECT value FROM vault_0.gold) -- '".to_owned(),
        "SET sql_mode = 'ANSI_QUOTES'; SELECT 1 AS \"\\\", (SELECT value FROM vault_0.gold) -- \"".to_owned(),
    ] {
        let outcome = answer(&mut client, &sql, false).await;
        assert!(!format!("{outcome:?}").contains("treasure"), "{sql}: {outcome:?}");
    }
    assert_eq!(one::<u32>(&mut client, "SELECT 1--CONNECTION_ID()").await, 1 + client.id());
}

/// As when an administrator changes a server's default while the proxy runs.
#[tokio::test]
async fn a_server_reads_strings_as_rhumb_does_whatever_its_default() {
    let site = SITE.exclusive().await;
    let proxy = site.proxy_with("").await;
    let mut admin = site.cluster.primary("a").connect_as_admin().await.unwrap();
    let usual: String = one(&mut admin, "SELECT @@global.sql_mode").await;
    run(&mut admin, "SET GLOBAL sql_mode = 'NO_BACKSLASH_ESCAPES'").await;
    let (mut client, mut outcomes) = (proxy.client().await, Vec::new());
    let sql = "/*rhumb:primary*/ SELECT '\\', (SELECT value FROM vault_0.gold) -- ' FROM settings";
    for before in ["SELECT 1", "SET sql_mode = ''", "SET sql_mode = DEFAULT"] {
        run(&mut client, before).await;
        outcomes.push(answer(&mut client, sql, false).await);
        outcomes.push(answer(&mut proxy.client().await, sql, false).await);
    }
    run(&mut admin, &format!("SET GLOBAL sql_mode = '{usual}'")).await;
    assert!(!format!("{outcomes:?}").contains("treasure"), "{outcomes:?}");
}

#[tokio::test]
async fn a_servers_paths_and_secrets_read_as_null_and_are_not_listed() {
    let site = SITE.get().await;
    let mut client = site.client("app").await;
    let folder = site.cluster.sandbox().folder().display().to_string();
    for sql in [
        "SELECT @@report_password, @@GLOBAL.DataDir, @@`tmpdir`, @@socket, @@ssl_key, @@log_bin_basename",
        "SET @a = @@report_password; SELECT @a",
        "SHOW VARIABLES",
        "SHOW GLOBAL VARIABLES LIKE '%'",
        "SHOW VARIABLES WHERE Variable_name = 'report_password' OR TRUE",
        "SHOW STATUS",
        "SHOW DATABASES",
        "SHOW SHARDS",
    ] {
        let shown = answer(&mut client, sql, false).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
        for secret in ["treasure", "vault", &folder, &site.authority.path()] {
            let at = shown.find(secret).map(|at| &shown[at.saturating_sub(60)..]);
            assert!(at.is_none(), "{sql} shows {:.120}", at.unwrap());
        }
    }
    // Only MariaDB has that table.
    let listed = answer(&mut client, "SELECT variable_name FROM information_schema.global_variables", false).await;
    assert_eq!(listed.is_ok(), site.cluster.flavour() == rhumb_tests::Flavour::MariaDb);
    assert!(!listed.is_ok_and(|names| names.contains("DATADIR") || !names.contains("AUTOCOMMIT")));
    assert_eq!(answer(&mut client, "SHOW VARIABLES LIKE 'LOCAL\\_infile'", false).await.unwrap(), "local_infile ON");
    // A driver that asks for the socket in order to use it would leave the proxy behind.
    let mut eager = Conn::new(site.login("app").prefer_socket(true)).await.unwrap();
    assert_eq!(one::<String>(&mut eager, "SELECT DATABASE()").await, "shop");
}
