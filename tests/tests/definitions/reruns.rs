//! A change of schema that fails on some shards names them, and the same statement finishes it.

use mysql_async::prelude::Queryable;
use rhumb_tests::Flavour;

use crate::lab::{Lab, SHARDS, error_of, run};

pub const SWAP: &str = "RENAME TABLE t TO spare, u TO t, spare TO u";

/// Has the statement give up on one shard, whose table is in use.
async fn stop_at(lab: &Lab, shard: u32, sql: &str) {
    let (holder, mut client) = (lab.hold(shard).await, lab.client().await);
    run(&mut client, "SET lock_wait_timeout = 1").await;
    let error = error_of(&mut client, sql).await;
    assert!(error.code == 1205 && error.message.contains(&format!("unfinished on shard {shard};")), "{sql}: {error}");
    holder.disconnect().await.unwrap();
}

#[tokio::test]
async fn unnamed_keys_and_constraints_are_added_once() {
    let lab = Lab::new().await;
    let broken_check = if lab.cluster.flavour() == Flavour::MySql { 3819 } else { 4025 };
    for (sql, code, words) in [
        ("ALTER TABLE t ADD UNIQUE (b)", 1062, "UNIQUE KEY"),
        ("ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES city (id)", 1452, "FOREIGN KEY"),
        ("ALTER TABLE t ADD CHECK (a < 2)", broken_check, "CHECK"),
    ] {
        let offenders = if code == 1062 { "(13, 1, 21), (16, 1, 24)" } else { "(13, 2, 0), (16, 2, 0)" };
        lab.run(&format!("SET foreign_key_checks = 0; INSERT INTO t VALUES {offenders}")).await;
        lab.assert_stops(sql, code, "shards 1, 4").await;
        lab.run("DELETE FROM t WHERE id = 13").await;
        lab.assert_stops(sql, code, "shard 4").await;
        lab.run("DELETE FROM t WHERE id = 16").await;
        lab.run(sql).await;
        lab.assert_finished("t", words).await;
    }
}

#[tokio::test]
async fn a_rerun_may_differ_in_spelling_session_and_rows() {
    let lab = Lab::new().await;
    // On a shard that differs, only the journal can tell that the statement has run.
    lab.on_shard(2, "ALTER TABLE t COMMENT 'odd'").await;
    stop_at(&lab, 4, "ALTER TABLE t ADD INDEX (a)").await;
    lab.run("INSERT INTO t VALUES (602, 1, 1)").await;
    let session = "SET sql_mode = 'ANSI', sql_quote_show_create = 0, sql_select_limit = 0, autocommit = 0";
    lab.run(&format!("{session}; /* again */ alter table lab.`t`\n add index(`a`) -- now")).await;
    lab.on_shard(2, "ALTER TABLE t COMMENT ''").await;
    lab.assert_finished("t", "KEY `a").await;
}

#[tokio::test]
async fn renames_are_finished() {
    let lab = Lab::new().await;
    for (sql, table, words) in [
        ("ALTER TABLE t RENAME COLUMN a TO c", "t", "`c` int"),
        ("ALTER TABLE t CHANGE c d BIGINT", "t", "`d` bigint"),
        ("ALTER TABLE t RENAME COLUMN b TO d, RENAME COLUMN d TO b", "t", "`b` bigint"),
        ("CREATE INDEX i ON t (b)", "t", "KEY `i`"),
        ("DROP INDEX i ON t", "t", "KEY "),
        ("RENAME TABLE t TO spare", "spare", "`b` bigint"),
    ] {
        stop_at(&lab, 4, sql).await;
        lab.run(sql).await;
        lab.assert_finished(table, words).await;
    }
}

#[tokio::test]
async fn a_swap_is_finished_and_can_then_be_repeated() {
    let lab = Lab::new().await;
    stop_at(&lab, 1, SWAP).await;
    lab.run(SWAP).await;
    lab.assert_swapped().await;
    lab.run(&format!("{SWAP}; {SWAP} -- twice more")).await;
    lab.assert_swapped().await;
}

#[tokio::test]
async fn an_abandoned_swap_is_forgotten_with_its_tables() {
    stop_at(&Lab::new().await, 4, SWAP).await;
    let lab = Lab::new().await;
    lab.run(SWAP).await;
    lab.assert_swapped().await;
}

#[tokio::test]
async fn a_shard_with_half_of_the_change_is_not_taken_for_finished() {
    for drifted in [0, 4] {
        let (lab, sql) = (Lab::new().await, "ALTER TABLE t ADD c INT, ADD d INT");
        lab.on_shard(drifted, "ALTER TABLE t ADD c INT").await;
        for _ in 0..2 {
            lab.assert_stops(sql, 1060, &format!("shard {drifted}")).await;
        }
        lab.on_shard(drifted, "ALTER TABLE t DROP c").await;
        lab.run(sql).await;
        lab.assert_finished("t", "`d` int").await;
    }
}

#[tokio::test]
async fn work_by_hand_counts() {
    let lab = Lab::new().await;
    for shard in [0, 1] {
        lab.on_shard(shard, "ALTER TABLE t ADD c INT").await;
    }
    lab.run("ALTER TABLE t ADD c INT").await;
    lab.assert_finished("t", "`c` int").await;

    let sql = "ALTER TABLE t ADD INDEX (a)";
    stop_at(&lab, 4, sql).await;
    lab.on_shard(4, sql).await;
    lab.on_shard(1, "ALTER TABLE t DROP INDEX a").await;
    lab.run(sql).await;
    lab.assert_finished("t", "KEY `a").await;
}

#[tokio::test]
async fn another_change_may_come_between() {
    let (lab, sql) = (Lab::new().await, "ALTER TABLE t ADD INDEX (a)");
    stop_at(&lab, 4, sql).await;
    lab.run("ALTER TABLE t ADD c INT").await;
    lab.run(sql).await;
    lab.assert_finished("t", "KEY `a").await;
}

#[tokio::test]
async fn create_drop_and_truncate_are_finished() {
    let lab = Lab::new().await;
    let create = "CREATE TABLE spare (id INT PRIMARY KEY, CONSTRAINT known FOREIGN KEY (id) REFERENCES city (id))";
    lab.on_shard(4, "CREATE TABLE spare (id BIGINT)").await;
    lab.assert_stops(create, 1050, "shard 4").await;
    assert_eq!(lab.error_of(create).await.code, 1050);
    lab.on_shard(4, "DROP TABLE spare").await;
    lab.run(create).await;
    lab.assert_finished("spare", "`known`").await;

    stop_at(&lab, 4, "TRUNCATE t").await;
    lab.run("INSERT INTO t VALUES (1, 1, 1); TRUNCATE t").await;
    assert_eq!(lab.client().await.query_first("SELECT COUNT(*) FROM t").await.unwrap(), Some(0));

    for _ in 0..2 {
        stop_at(&lab, 4, "DROP TABLE t, whole").await;
    }
    lab.run("DROP TABLE t, whole").await;
    for shard in SHARDS {
        assert_eq!(error_of(&mut lab.shard(shard).await, "SELECT * FROM t").await.code, 1146);
    }
}

#[tokio::test]
async fn mistakes_have_the_effect_that_they_have_on_one_server() {
    let lab = Lab::new().await;
    let (mut client, mut plain) = (lab.client().await, lab.plain_database().await);
    lab.on_shard(4, "ALTER TABLE u COMMENT 'odd'").await;
    for sql in [
        "ALTER TABLE u ADD a INT",
        "ALTER TABLE t ADD c INT, DROP nothing",
        "ALTER TABLE t ADD c VARCHAR(1) DEFAULT 'long'",
        "RENAME TABLE t TO u",
        "CREATE TABLE t (id INT)",
        "DROP TABLE u, nowhere",
    ] {
        assert_eq!(error_of(&mut client, sql).await, error_of(&mut plain, sql).await);
    }
    let has_u = plain.query_drop("SELECT * FROM u").await.is_ok();
    for shard in SHARDS {
        assert_eq!(lab.shard(shard).await.query_drop("SELECT * FROM u").await.is_ok(), has_u, "shard {shard}");
    }
    lab.assert_finished("t", "`b` int").await;
}

#[tokio::test]
async fn rows_and_warnings_are_counted_as_on_one_server() {
    let lab = Lab::new().await;
    let (mut client, mut plain) = (lab.client().await, lab.plain_database().await);
    for sql in
        ["ALTER TABLE t MODIFY a TEXT", "ALTER TABLE city MODIFY id BIGINT", "CREATE TABLE IF NOT EXISTS t (id INT)"]
    {
        let mut replies = Vec::new();
        for conn in [&mut client, &mut plain] {
            run(conn, sql).await;
            replies
                .push((conn.affected_rows(), conn.query::<(String, u16, String), _>("SHOW WARNINGS").await.unwrap()));
        }
        assert_eq!(replies[0], replies[1], "{sql}");
    }
}
