//! `information_schema` and SHOW over several databases and physical tables. `cases/dictionary.sql` has the rest.

use mysql_async::prelude::Queryable;

use crate::{CLUSTER, assert_contains, client, plain, printed, rows, run};

const TABLES: &str = "
    CREATE TABLE customers (id BIGINT AUTO_INCREMENT PRIMARY KEY, orders_0000 TEXT COMMENT 'KEY customers_0');
    CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, customer_id BIGINT NOT NULL, amount INT,
        CHECK (amount > 0), FOREIGN KEY (customer_id) REFERENCES customers (id));
    CREATE TABLE regions (id INT PRIMARY KEY);
    CREATE TABLE settings (name CHAR(8) PRIMARY KEY);
    INSERT INTO customers (id) VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11);
    INSERT INTO regions VALUES (1), (2);
    ANALYZE TABLE customers, regions";

#[tokio::test]
async fn every_database_of_the_user_is_described_once_under_logical_names() {
    let cluster = CLUSTER.get().await;
    let mut reference = plain(&cluster, "plain_listed").await;
    run(&mut reference, TABLES).await;
    let mut conns = [client(&cluster, "lister", "listed").await, client(&cluster, "lister", "depot").await];
    for conn in &mut conns {
        run(conn, TABLES).await;
    }
    let mut direct = cluster.primary("a").connect().await.unwrap();
    run(&mut direct, "CREATE TABLE listed_0._rhumb_private (id INT PRIMARY KEY)").await;

    let queries = [
        "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = ? ORDER BY 1",
        "SELECT table_name, column_name, ordinal_position, column_default, column_comment, character_maximum_length
         FROM information_schema.columns WHERE table_schema = ? ORDER BY 1, 3",
        "SELECT table_name, index_name, non_unique FROM information_schema.statistics WHERE index_schema = ? ORDER BY 1, 2",
        "SELECT k.table_name, k.constraint_name, k.referenced_table_name, r.delete_rule
         FROM information_schema.key_column_usage k JOIN information_schema.referential_constraints r
         ON r.constraint_schema = k.referenced_table_schema AND r.constraint_name = k.constraint_name
         WHERE k.table_schema = ?",
        "SELECT constraint_name FROM information_schema.check_constraints WHERE constraint_schema = ?",
        "SELECT table_name, table_rows, auto_increment FROM information_schema.tables
         WHERE table_schema = ? AND table_name IN ('customers', 'regions') ORDER BY 1",
    ];
    // Each connection asks about its own database and about the one on the other group.
    for (sql, database) in queries.iter().flat_map(|sql| [(sql, "listed"), (sql, "depot")]) {
        let expected = printed(reference.exec(sql, ["plain_listed"].to_vec()).await.unwrap());
        assert!(!expected.is_empty(), "{sql}");
        for conn in &mut conns {
            assert_eq!(printed(conn.exec(sql, vec![database]).await.unwrap()), expected, "{database}: {sql}");
            assert_eq!(rows(conn, &sql.replace('?', &format!("'{database}'"))).await, expected, "{database}: {sql}");
        }
    }
    let conn = &mut conns[0];
    let all =
        "SELECT table_schema, COUNT(*), MIN(create_time) > 0 FROM information_schema.tables GROUP BY 1 ORDER BY 1";
    assert_eq!(rows(conn, all).await, ["depot|4|1", "listed|4|1"]);
    assert_eq!(rows(conn, "SHOW DATABASES LIKE '%'").await, ["depot", "listed"]);
    assert_eq!(rows(&mut client(&cluster, "lister", "").await, all).await, ["depot|4|1", "listed|4|1"]);

    for sql in ["SHOW TABLES", "SHOW CREATE TABLE customers", "SHOW CREATE TABLE orders", "SHOW KEYS FROM orders"] {
        assert_eq!(rows(conn, sql).await, rows(&mut reference, sql).await, "{sql}");
        assert_eq!(printed(conn.exec(sql, ()).await.unwrap()), rows(&mut reference, sql).await, "prepared {sql}");
    }
    for filter in ["LIKE 'cust%'", "FROM depot WHERE Name = 'customers'", "WHERE `Rows` > 10"] {
        let status = rows(conn, &format!("SHOW TABLE STATUS {filter}")).await;
        assert_eq!(status.len(), 1, "{filter}");
        assert_contains(&status[0], "customers|InnoDB|10|Dynamic|11|");
    }
}
