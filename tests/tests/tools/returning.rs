//! RETURNING beside one plain database. MySQL has none, and so both must refuse it alike.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error};
use rhumb_tests::Flavour;

use crate::{CLUSTER, assert_contains, client, error_of, plain, printed, rows, run};

const TABLES: &str = "DROP TABLE IF EXISTS customers, samples, regions, settings;
    CREATE TABLE customers (id BIGINT AUTO_INCREMENT PRIMARY KEY, name CHAR(4) DEFAULT 'none', share FLOAT);
    CREATE TABLE samples (id INT PRIMARY KEY, n INT);
    CREATE TABLE regions (id INT AUTO_INCREMENT PRIMARY KEY, n INT);
    CREATE TABLE settings (id INT AUTO_INCREMENT PRIMARY KEY, n INT)";

const WRITES: &[&str] = &[
    "INSERT INTO customers (name) VALUES ('a') RETURNING id",
    "INSERT INTO customers (share) VALUES (0.5), (1), (2), (3), (4), (5), (6) RETURNING customers.id, name, share * 2",
    "INSERT INTO customers SET name = 'set' RETURNING *",
    "INSERT INTO customers (name) VALUES ('up') ON DUPLICATE KEY UPDATE id = id RETURNING id AS made",
    "INSERT INTO samples VALUES (7, 1), (2, 2), (5, 3), (4, 4), (3, 5) RETURNING n, id",
    "INSERT INTO samples VALUES (9, 1), (2, 2), (8, 3) ON DUPLICATE KEY UPDATE n = n + 10 RETURNING id, n",
    "INSERT INTO samples VALUES (10, 1), (2, 2) RETURNING id",
    "INSERT IGNORE INTO samples VALUES (2, 0), (3, 0) RETURNING id",
    "REPLACE INTO samples VALUES (3, 30), (1 + 1, 20) RETURNING samples.*",
    "INSERT INTO samples SELECT id + 100, n FROM samples WHERE n < 0 RETURNING id",
    "INSERT INTO regions (n) VALUES (1), (2) RETURNING id, n",
    "INSERT INTO settings (n) VALUES (1), (2) RETURNING id",
    "INSERT INTO settings (n) SELECT n FROM samples WHERE id < 5 ORDER BY id RETURNING id, n",
    "DELETE FROM customers WHERE id = 3 RETURNING customers.name",
    "DELETE FROM samples WHERE n = 20 RETURNING id",
    "DELETE FROM samples WHERE n = 20 RETURNING id",
    "DELETE FROM regions WHERE n = 2 RETURNING *",
    "INSERT INTO samples VALUES (20, 1), (21, 1) RETURNING nothing",
];

/// The columns' names and the rows, or the error's number.
async fn answer(conn: &mut Conn, sql: &str, is_prepared: bool) -> Result<(Vec<String>, Vec<String>), u16> {
    let names = |columns: &[mysql_async::Column]| columns.iter().map(|column| column.name_str().into_owned()).collect();
    let outcome = async {
        if is_prepared {
            let result = conn.exec_iter(sql, ()).await?;
            Ok((names(result.columns_ref()), printed(result.collect_and_drop().await?)))
        } else {
            let result = conn.query_iter(sql).await?;
            Ok((names(result.columns_ref()), printed(result.collect_and_drop().await?)))
        }
    };
    outcome.await.map_err(|error| if let Error::Server(error) = error { error.code } else { panic!("{sql}: {error}") })
}

#[tokio::test]
async fn writes_return_their_rows_in_the_order_given() {
    let cluster = CLUSTER.get().await;
    let (reference, conn) =
        (&mut plain(&cluster, "plain_returned").await, &mut client(&cluster, "tool", "returned").await);
    for is_prepared in [false, true] {
        run(reference, TABLES).await;
        run(conn, TABLES).await;
        for sql in WRITES {
            assert_eq!(answer(conn, sql, is_prepared).await, answer(reference, sql, is_prepared).await, "{sql}");
            let state = "SELECT LAST_INSERT_ID(), (SELECT SUM(id * n) FROM samples), (SELECT SUM(id) FROM customers)";
            assert_eq!(rows(conn, state).await, rows(reference, state).await, "after {sql}");
        }
    }
    if cluster.flavour() == Flavour::MariaDb {
        assert_contains(
            &error_of(conn, "DELETE FROM samples ORDER BY n LIMIT 2 RETURNING id").await.message,
            "FOR UPDATE",
        );
        assert_eq!(rows(conn, "DELETE FROM samples RETURNING id").await.len(), 6);
    }
}
