//! OPTIMIZE, ANALYZE and CHECK TABLE.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, from_row};
use rhumb_tests::Flavour;

use crate::lab::{Lab, SHARDS, error_of, run};

type Report = Vec<(String, String, String, String)>;

async fn report(conn: &mut Conn, sql: &str) -> Report {
    conn.query(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
}

/// Each row's Msg_text.
async fn texts(conn: &mut Conn, sql: &str) -> Vec<String> {
    report(conn, sql).await.into_iter().map(|row| row.3).collect()
}

#[tokio::test]
async fn reports_are_those_of_one_database() {
    let lab = Lab::new().await;
    let (mut client, mut plain) = (lab.client().await, lab.plain_database().await);
    let common = [
        "OPTIMIZE TABLE t",
        "optimize no_write_to_binlog tables whole, lab.`t`, city /* all */",
        "ANALYZE LOCAL TABLE u, whole, t",
        "ANALYZE TABLE whole",
        "CHECK TABLE city, whole QUICK",
        "CHECK TABLE t, nowhere, spare, u FOR UPGRADE -- two are missing",
        "CHECK TABLE t EXTENDED CHANGED",
    ];
    let own: &[&str] = match lab.cluster.flavour() {
        Flavour::MariaDb => &[
            "ANALYZE TABLE t PERSISTENT FOR COLUMNS (a, b) INDEXES (), whole, city PERSISTENT FOR ALL",
            "OPTIMIZE TABLE t, whole WAIT 5",
        ],
        Flavour::MySql => &[
            "ANALYZE TABLE t UPDATE HISTOGRAM ON b, nothing, a WITH 4 BUCKETS",
            "ANALYZE TABLE t, whole UPDATE HISTOGRAM ON a",
            "ANALYZE TABLE t DROP HISTOGRAM ON a, b",
        ],
    };
    for &sql in common.iter().chain(own) {
        let mut answers = Vec::new();
        for conn in [&mut client, &mut plain] {
            let rows: Vec<Row> = conn.query(sql).await.unwrap();
            let columns = rows[0].columns_ref().iter().map(|column| (column.name_ref().to_vec(), column.column_type()));
            answers.push((columns.collect::<Vec<_>>(), rows.into_iter().map(from_row).collect::<Report>()));
        }
        assert_eq!(answers[0], answers[1], "{sql}");
    }
    for sql in common {
        assert_eq!(client.exec::<(_, _, _, _), _, _>(sql, ()).await.unwrap(), report(&mut plain, sql).await, "{sql}");
    }
    for sql in ["CHECK TABLE t, t", "OPTIMIZE TABLE", "CHECK TABLE t QUICK, u", "ANALYZE TABLE t SLOWLY"] {
        assert_eq!(error_of(&mut client, sql).await.code, error_of(&mut plain, sql).await.code, "{sql}");
    }
}

#[tokio::test]
async fn every_copy_is_reached() {
    let lab = Lab::new().await;
    for shard in SHARDS {
        lab.on_shard(shard, "ALTER TABLE city STATS_AUTO_RECALC = 0; INSERT INTO city VALUES (2), (3)").await;
    }
    lab.run("ANALYZE TABLE whole, city").await;
    for shard in SHARDS {
        let sql =
            "SELECT n_rows FROM mysql.innodb_table_stats WHERE database_name = DATABASE() AND table_name = 'city'";
        assert_eq!(lab.shard(shard).await.query_first(sql).await.unwrap(), Some(3), "shard {shard}");
    }
}

#[tokio::test]
async fn a_damaged_shard_has_the_last_word() {
    let lab = Lab::new().await;
    lab.on_shard(0, "ALTER TABLE t DISCARD TABLESPACE").await;
    lab.on_shard(4, "DROP TABLE u").await;
    let damaged = texts(&mut lab.shard(0).await, "CHECK TABLE t").await;
    let mut expected: Vec<_> =
        damaged.iter().map(|text| format!("{} (shard 0)", text.replace("lab_0", "lab"))).collect();
    expected.insert(expected.len() - 1, "OK (shards 1-5)".to_owned());
    expected.extend(
        ["Table 'lab.u' doesn't exist (shard 4)", "OK (shards 0-3, 5)", "Operation failed (shard 4)", "OK"]
            .map(str::to_owned),
    );
    assert_eq!(texts(&mut lab.client().await, "CHECK TABLE t, u, city").await, expected);

    assert_eq!(texts(&mut lab.client_of("lab:1").await, "CHECK TABLE t, u").await, ["OK", "OK"]);
    let pinned = texts(&mut lab.client_of("lab:4@replica").await, "CHECK TABLE u").await;
    assert_eq!(pinned, ["Table 'lab.u' doesn't exist", "Operation failed"]);
}

#[tokio::test]
async fn they_commit_the_open_transaction() {
    let lab = Lab::new().await;
    let mut client = lab.client().await;
    for (id, (begin, verb)) in (1..).zip([("BEGIN", "OPTIMIZE"), ("BEGIN", "ANALYZE"), ("SET autocommit = 0", "CHECK")])
    {
        run(&mut client, &format!("{begin}; INSERT INTO u (id) VALUES ({id}); {verb} TABLE t; ROLLBACK")).await;
        assert_eq!(lab.client().await.query_first("SELECT COUNT(*) FROM u").await.unwrap(), Some(id));
    }
}

#[tokio::test]
async fn what_lies_beyond_the_database_or_the_pin_is_refused() {
    let lab = Lab::new().await;
    for (database, sql, words) in [
        ("lab", "ANALYZE SELECT * FROM t", "ANALYZE SELECT is not supported"),
        ("lab", "ANALYZE FORMAT=JSON UPDATE t SET a = 2", "is not supported"),
        ("lab", "CHECK TABLE t, lab_1.t", "Access denied"),
        ("lab", "/*rhumb:shard=6*/ CHECK TABLE t", "shard"),
        ("lab:1", "CHECK TABLE t, whole", "table whole lives on shard 0"),
        ("lab:1@replica", "OPTIMIZE TABLE t", "only CHECK TABLE"),
    ] {
        let error = error_of(&mut lab.client_of(database).await, sql).await;
        assert!(error.message.contains(words), "{sql}: {error}");
    }
}
