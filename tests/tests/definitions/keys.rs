//! Unique and foreign keys that would not hold across shards are refused, however they are spelled.

use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Shared};

const RULES: &str = r#"
t = { key = "k" }
u = { key = "k" }
parent = { key = "k" }
adopted = { key = "k" }
lenient = { key = "k", unique_per_shard = ["primary", "a", "by_b", "functional_index"] }
lone = { key = "k", shards = "1" }
folded = { key = "k", algorithm = "hash" }
exact = { key = "k", algorithm = "mycat_murmur" }
exact_child = { key = "k", algorithm = "mycat_murmur" }
dated = { key = "k", algorithm = "day_of_month" }
city = { broadcast = true }
copied = { broadcast = true }
"#;

static CLUSTER: Shared<Cluster> = Shared::new(|| Box::pin(start()));

async fn start() -> Cluster {
    let cluster = Cluster::builder(RULES).shards(2).start().await;
    let tables =
        ["CREATE TABLE city (id INT PRIMARY KEY)", "CREATE TABLE parent (k INT PRIMARY KEY, a INT, UNIQUE (a, k))"];
    let adopted = "CREATE TABLE adopted (k INT, a INT PRIMARY KEY, b INT)";
    cluster.on_every_shard(|_| tables.into_iter().chain([adopted]).map(String::from).collect()).await;
    cluster
}

/// Runs a statement a line. One with `!!` must be refused with the words that follow, and any other must work.
async fn run(script: &str) {
    let cluster = CLUSTER.exclusive().await;
    let mut client = cluster.client().await;
    client
        .query_drop("DROP TABLE IF EXISTS t, u, lenient, lone, folded, exact_child, exact, copied, whole")
        .await
        .unwrap();
    for line in script.trim().lines().map(str::trim) {
        match line.split_once(" !! ") {
            None => client.query_drop(line).await.unwrap_or_else(|error| panic!("{line}: {error}")),
            Some((sql, words)) => {
                let error = client.query_drop(sql).await.expect_err(sql).to_string();
                assert!(error.contains("1235") && error.contains(words), "{line}: {error}");
            }
        }
    }
}

#[tokio::test]
async fn a_new_unique_key_needs_the_shard_key_or_the_generated_id() {
    let script = r#"
        CREATE TABLE t (k INT, a INT PRIMARY KEY) !! unique_per_shard = ["PRIMARY"] for t in [databases.shop.tables]
        CREATE TABLE t (k INT, a INT KEY) !! key PRIMARY of t
        CREATE TABLE t (k INT, a INT UNIQUE) !! goes by its first column's
        CREATE TABLE t (k INT, `a``"` INT NOT NULL UNIQUE KEY, b INT UNIQUE) !! = ["a`\"", "b"]
        CREATE TABLE t (k INT, a INT, CONSTRAINT c PRIMARY KEY USING BTREE (a)) !! key PRIMARY of
        CREATE TABLE t (k INT, a INT, CONSTRAINT c UNIQUE (a)) !! key c of
        CREATE TABLE t (k INT, a INT, CONSTRAINT UNIQUE KEY USING BTREE (a DESC)) !! key a of
        CREATE TABLE t (k INT, a INT, CONSTRAINT c UNIQUE INDEX i (a)) !! key i of
        CREATE TABLE t (k INT, a INT, /*!50000 UNIQUE (a), */ b INT) !! key a of
        CREATE TABLE t (k VARCHAR(9), UNIQUE (k(4))) !! lacks the whole of k
        CREATE TABLE t (k INT, UNIQUE ((k DIV 2))) !! key functional_index of
        CREATE TABLE t (k VARCHAR(9), id SERIAL, serial INT, a INT COMMENT 'unique', UNIQUE (a, K(9)), UNIQUE (a, id), KEY (a))
        CREATE TABLE u (id INT SERIAL DEFAULT VALUE, k INT, a INT, PRIMARY KEY (k, a))
        CREATE UNIQUE INDEX i USING BTREE ON u (a) !! key i of u
        CREATE UNIQUE INDEX i ON u (a, k)
        CREATE INDEX j ON u (a)
        ALTER TABLE u ADD UNIQUE (a) !! key a of u
        ALTER TABLE u ADD CONSTRAINT c UNIQUE KEY (a) !! key c of u
        ALTER TABLE u DROP PRIMARY KEY, ADD PRIMARY KEY (a) !! key PRIMARY of u
        ALTER TABLE u ADD COLUMN b INT UNIQUE AFTER a !! key b of u
        ALTER TABLE u ADD (b INT, c INT UNIQUE) !! key c of u
        ALTER TABLE u MODIFY a INT UNIQUE !! key a of u
        ALTER TABLE u CHANGE COLUMN a b INT UNIQUE !! key b of u
        ALTER TABLE u ADD serial INT, ADD b INT AFTER serial, ADD UNIQUE (b, id)
        CREATE TABLE lone (k INT, a INT UNIQUE)
        CREATE TABLE copied (a INT UNIQUE)
        CREATE TABLE whole (a INT UNIQUE)"#;
    run(script).await;
}

#[tokio::test]
async fn the_rule_accepts_keys_by_name() {
    let script = r#"
        CREATE TABLE lenient (k INT, id INT PRIMARY KEY, a INT UNIQUE, b INT, UNIQUE By_B (b))
        ALTER TABLE lenient ADD UNIQUE (b, a) !! = ["primary", "a", "by_b", "functional_index", "b"]
        ALTER TABLE lenient RENAME INDEX by_b TO other !! key other of
        CREATE TABLE t LIKE lenient !! of t would hold
        CREATE TABLE t (LIKE lenient) !! of t would hold
        RENAME TABLE lenient TO u, u TO t !! of t would hold
        ALTER TABLE lenient RENAME TO t !! of t would hold
        RENAME TABLE lenient TO u, u TO lenient
        ALTER TABLE lenient DROP PRIMARY KEY, DROP KEY a, DROP INDEX by_b, RENAME TO t"#;
    run(script).await;
}

#[tokio::test]
async fn an_adopted_key_hinders_no_other_change() {
    let script = "
        ALTER TABLE adopted ADD c INT, RENAME COLUMN a TO z
        ALTER TABLE adopted DROP PRIMARY KEY, ADD PRIMARY KEY (b) !! key PRIMARY of
        CREATE TABLE t LIKE adopted !! key PRIMARY of t";
    run(script).await;
}

#[tokio::test]
async fn a_key_on_the_generated_id_needs_it_to_stay_generated() {
    let script = "
        CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, k INT, a INT, UNIQUE pair (a, id))
        ALTER TABLE t MODIFY id INT NOT NULL !! of t would hold
        ALTER TABLE t CHANGE id n BIGINT !! of t would hold
        ALTER TABLE t DROP id !! key pair of
        ALTER TABLE t CHANGE id n BIGINT AUTO_INCREMENT
        ALTER TABLE t RENAME COLUMN n TO id, ADD UNIQUE (id)
        ALTER TABLE t DROP KEY pair, DROP id";
    run(script).await;
}

#[tokio::test]
async fn no_shard_numbers_rows_by_itself() {
    let script = "
        CREATE TABLE t (k INT PRIMARY KEY, id INT NOT NULL, a INT, KEY (id), KEY (a))
        CREATE TABLE copied (a INT)
        INSERT INTO t VALUES (0, 0, NULL), (1, 7, NULL)
        ALTER TABLE t ADD n SERIAL !! from 1
        ALTER TABLE copied ADD n INT AUTO_INCREMENT PRIMARY KEY !! from 1
        ALTER TABLE t MODIFY a INT NOT NULL AUTO_INCREMENT !! NOT NULL first
        ALTER TABLE t MODIFY k INT AUTO_INCREMENT !! NO_AUTO_VALUE_ON_ZERO
        ALTER TABLE t CHANGE id id INT SERIAL DEFAULT VALUE !! NO_AUTO_VALUE_ON_ZERO
        SET sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO')
        ALTER TABLE t MODIFY id INT AUTO_INCREMENT
        INSERT INTO t (k) VALUES (2)
        CREATE TABLE u (k INT, id INT, CHECK (k * 10 + id IN (0, 17, 28)))
        INSERT INTO u SELECT k, id FROM t";
    run(script).await;
}

#[tokio::test]
async fn a_text_key_counts_only_if_equal_values_share_a_shard() {
    let script = "
        CREATE TABLE folded (k VARCHAR(9) PRIMARY KEY)
        CREATE TABLE exact (k VARCHAR(9) PRIMARY KEY) !! give k a binary collation
        CREATE TABLE exact (k VARCHAR(9) CHARACTER SET latin1 PRIMARY KEY) COLLATE utf8mb4_bin !! letter case
        CREATE TABLE exact (k VARCHAR(9), KEY (k))
        CREATE UNIQUE INDEX i ON exact (k) !! letter case
        CREATE TABLE exact_child (k VARCHAR(9), FOREIGN KEY (k) REFERENCES exact (k)) !! another shard
        DROP TABLE exact
        CREATE TABLE exact (k VARCHAR(9) PRIMARY KEY) CHARSET = utf8mb4 COLLATE = utf8mb4_bin
        CREATE TABLE exact_child (k VARCHAR(9) COLLATE utf8mb4_bin UNIQUE, FOREIGN KEY (k) REFERENCES exact (k))
        DROP TABLE exact_child
        CREATE TABLE exact_child (k VARBINARY(9) PRIMARY KEY)";
    run(script).await;
}

#[tokio::test]
async fn nothing_may_change_the_shard_key_behind_the_proxy() {
    let script = "
        CREATE TABLE dated (k DATETIME ON UPDATE CURRENT_TIMESTAMP) !! without moving
        CREATE TABLE t (k INT, FOREIGN KEY (k) REFERENCES city (id) ON UPDATE CASCADE) !! without moving
        CREATE TABLE t (k INT REFERENCES city (id) ON DELETE SET NULL) !! without moving
        CREATE TABLE t (k INT, a INT, FOREIGN KEY (a, k) REFERENCES parent (a, k) ON UPDATE SET NULL) !! without moving
        CREATE TABLE t (k INT, a INT, FOREIGN KEY (k, a) REFERENCES parent (a, k)) !! another shard
        CREATE TABLE t (k INT, a INT DEFAULT (k) REFERENCES parent (k)) !! another shard
        CREATE TABLE copied (a INT, FOREIGN KEY (a) REFERENCES parent (k)) !! another shard
        CREATE TABLE t (k INT REFERENCES parent (k) ON UPDATE CASCADE, a INT)
        ALTER TABLE t ADD CONSTRAINT c FOREIGN KEY i (k) REFERENCES city (id) ON UPDATE CASCADE !! without moving
        ALTER TABLE t ADD b INT REFERENCES parent (k) !! another shard
        ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES city (id) ON UPDATE CASCADE ON DELETE SET NULL
        ALTER TABLE t ADD FOREIGN KEY (k) REFERENCES city (id) ON DELETE CASCADE
        CREATE TABLE whole (a INT, FOREIGN KEY (a) REFERENCES city (id))
        CREATE TABLE copied (a INT, k INT AS (a + 1))
        CREATE TABLE u LIKE copied !! no such integer column
        ALTER TABLE t NOWAIT DROP k !! table's key
        ALTER TABLE t WAIT 1 ADD UNIQUE (a) !! key a of
        ALTER TABLE t MODIFY t.k TINYINT !! table's key
        ALTER TABLE t CHANGE .k t.other INT !! table's key
        ALTER TABLE t ADD UNIQUE KEY IF NOT EXISTS i (a) !! key i of";
    run(script).await;
}
