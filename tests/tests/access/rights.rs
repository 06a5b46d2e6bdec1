//! Users who may only read, or may not change the schema.

use mysql_async::prelude::Queryable;

use crate::fixture::{error_of, one, run, server_error};
use crate::site::SITE;

const READS: &[&str] = &[
    "SELECT * FROM notes WHERE id = 0",
    "SELECT COUNT(*) FROM notes a JOIN notes b ON a.body = b.body",
    "BEGIN; SELECT * FROM settings; SAVEPOINT s; COMMIT",
    "SET @a = 1, time_zone = '+01:00'; USE shop; SHOW TABLES; DESCRIBE notes; SHOW SHARDS; CHECK TABLE settings",
    "EXPLAIN ROUTE DELETE FROM notes; EXPLAIN DELETE FROM notes WHERE id = 0",
];
const WRITES: &[&str] = &[
    "INSERT INTO notes VALUES (301, 'x')",
    "/*rhumb:shard=1*/ REPLACE notes VALUES (301, 'x')",
    "/*!50000 UPDATE notes SET body = 'y' WHERE id = 301 */",
    "SELECT 1; INSERT IGNORE INTO notes SELECT 301, name FROM settings",
    "SELECT * FROM notes WHERE id = 301 FOR UPDATE",
    "SELECT NEXT VALUE FOR tickets",
    "SET SESSION TRANSACTION READ WRITE; DELETE FROM notes WHERE id = 301",
];
const DEFINITIONS: &[&str] = &[
    "CREATE TABLE mine (id INT)",
    "ALTER TABLE mine ADD n INT",
    "CREATE INDEX by_n ON mine (n)",
    "SELECT 1; /*!50000 TRUNCATE mine */",
    "OPTIMIZE TABLE mine",
    "RENAME TABLE mine TO ours",
    "DROP TABLE ours",
];

#[tokio::test]
async fn each_right_ends_where_the_next_begins() {
    let site = SITE.get().await;
    for (level, user) in ["reader", "writer", "app"].into_iter().enumerate() {
        let mut client = site.client(user).await;
        for (needed, statements) in [READS, WRITES, DEFINITIONS].into_iter().enumerate() {
            for sql in statements {
                if needed <= level {
                    run(&mut client, sql).await;
                } else {
                    let outcome = async { client.query_iter(*sql).await?.drop_result().await }.await;
                    assert_eq!(server_error(outcome, sql).code, 1142, "{user}: {sql}");
                }
            }
        }
    }
}

#[tokio::test]
async fn a_reader_cannot_write_by_a_side_door() {
    let site = SITE.get().await;
    let mut admin = site.cluster.primary("a").connect_as_admin().await.unwrap();
    run(&mut admin, "USE shop_0").await;
    run(&mut admin, "CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM settings; RETURN 1; END").await;
    let proxy = site.proxy_with("").await;
    let mut reader = mysql_async::Conn::new(crate::site::login(proxy.port(), "reader")).await.unwrap();
    assert_eq!(
        server_error(reader.exec_drop("DELETE FROM settings WHERE name = ?", ("a",)).await, "prepared").code,
        1142
    );
    for sql in [
        "/*rhumb:shard=0*/ SELECT wipe()",
        "/*rhumb:shard=0*/ EXPLAIN SELECT * FROM settings WHERE name = `WIPE` ()",
        "LOAD DATA LOCAL INFILE 'absent' REPLACE INTO TABLE settings",
    ] {
        assert_eq!(error_of(&mut reader, sql).await.code, 1142, "{sql}");
    }
    for sql in
        ["SET @a = wipe()", "SHOW TABLES WHERE wipe()", "DO wipe()", "SELECT shop_0.wipe()", "SELECT wipe() INTO @a"]
    {
        error_of(&mut reader, &format!("/*rhumb:shard=0*/ {sql}")).await;
    }
    assert_eq!(one::<u8>(&mut admin, "SELECT COUNT(*) FROM settings").await, 1);
}
